// Replaces the four functions of libc through which a process execs or ends.
//
// Each gets a jump written over its start, before any of libc has run. Rebinding their symbols would
// miss libc's own calls (system, popen, posix_spawn, execl, quick_exit) and all code that is built
// without a PLT, as Rust is. LD_PRELOAD would miss the former, and stops AddressSanitizer.

#include "audit.h"

#include <errno.h>
#include <fcntl.h>

static int *(*errno_location)(void);
static const struct link_map *loaded_core;
static int (*exit_status)(int);
// The core's constructor sets it. Until then the core may not be called, and may yet be unloaded.
static const volatile char *is_core_ready;

static int fail_with(long failure) { return *errno_location() = -failure, -1; }

static int our_execveat(int folder, const char *path, char *const *arguments, char *const *environment, int flags) {
  return fail_with(execute(folder, path, arguments, environment, flags));
}

static int our_execve(const char *path, char *const *arguments, char *const *environment) {
  return our_execveat(AT_FDCWD, path, arguments, environment, 0);
}

static int our_fexecve(int file, char *const *arguments, char *const *environment) {
  if (file < 0 || !arguments || !environment) return fail_with(-EINVAL);
  return our_execveat(file, "", arguments, environment, AT_EMPTY_PATH);
}

static void our_exit(int status) {
  const volatile char *is_ready = is_core_ready;
  if (status % 256 == 0 && is_ready && *is_ready) status = exit_status(status);
  for (;;) system_call(SYS_exit_group, status, 0, 0, 0, 0);
}

// Returns whether libc is left without a function of its own by that name.
static int replace(const struct link_map *libc, const char *name, void *function) {
  struct __attribute__((packed)) {
    uint32_t endbr64;
    uint16_t movabs_rax;
    void *target;
    uint16_t jmp_rax;
  } jump = {0xfa1e0ff3, 0xb848, function, 0xe0ff};
  const Elf64_Sym *symbol = find_symbol(libc, name);
  return !symbol || (symbol->st_size >= sizeof jump && overwrite(libc, find(libc, name), &jump, sizeof jump));
}

void hook_libc(const struct link_map *libc) {
  errno_location = find(libc, "__errno_location");
  int is_hooked = errno_location && replace(libc, "execve", our_execve) && replace(libc, "execveat", our_execveat) &&
                  replace(libc, "fexecve", our_fexecve) && replace(libc, "_exit", our_exit);
  if (!is_hooked && is_checked()) SAY("libc's code cannot be changed here, so a child whose environment is cleared is not checked");
}

void note_core(const struct link_map *core, int is_loaded) {
  if (is_core_ready && *is_core_ready) return;
  loaded_core = is_loaded ? core : NULL;
  exit_status = is_loaded ? find(core, "hipstate_private_exit_status") : NULL;
  is_core_ready = exit_status ? find(core, "hipstate_private_is_ready") : NULL;
}

void *in_core(const char *name) { return loaded_core ? find(loaded_core, name) : NULL; }
