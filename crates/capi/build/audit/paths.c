// Shows a process the files by which programs look for a GPU and its runtime: the kernel driver's,
// if the agents are software, and a libamdhip64.so in a folder of LD_LIBRARY_PATH.
//
// The functions of libc that take a path get a wrapper, through libc's own table of symbols. That
// reaches code without a PLT and `dlsym` too, and leaves the functions themselves as they are.

#include "audit.h"

#include <dlfcn.h>

// `hipstate run` adds its folder to LD_LIBRARY_PATH. The loader, which does not use libc, finds nothing there.
#define RUNTIME "/hipstate/lib/libamdhip64.so"
#define LONGEST_REST 128

static const char DRIVER_FOLDERS[][2][26] = {
    {"/sys/class/kfd", "/kfd"}, {"/sys/devices/virtual/kfd", "/kfd"}, {"/sys/module/amdgpu", "/amdgpu"}};

static char runtime[AUDITOR_PATH_SIZE + 32], core[AUDITOR_PATH_SIZE + 32];
static void *(*open_library)(Lmid_t, const char *, int);

// The core writes the driver's files, since only it knows what the agents are.
static const char *topology(void) {
  if (!open_library || !open_library(LM_ID_BASE, core, RTLD_NOW)) return NULL;
  const char *(*folder)(void) = in_core("hipstate_private_topology");
  return folder ? folder() : NULL;
}

static const char *real_path(const char *path, char *buffer) {
  if (equals(path, RUNTIME)) return runtime;
  // Under the default list the core has yet to learn, by this file, that there is no GPU.
  if (equals(path, "/dev/kfd")) return agents() == LISTED_SOFTWARE ? "/dev/null" : path;
  for (size_t index = 0; index < sizeof DRIVER_FOLDERS / sizeof *DRIVER_FOLDERS; index++) {
    const char *rest = after(path, DRIVER_FOLDERS[index][0]), *folder;
    if (!rest || (*rest && *rest != '/') || length(rest) > LONGEST_REST || agents() == GPUS || !(folder = topology())) continue;
    if (length(folder) > AUDITOR_PATH_SIZE + 64) break;
    append(append(append(buffer, folder), DRIVER_FOLDERS[index][1]), rest);
    return buffer;
  }
  return path;
}

static inline int may_be_shown(const char *path) {
  return path && (after(path, "/sys/") || after(path, "/dev/kfd") || after(path, "/hipstate/"));
}

typedef long Function(long, long, long, long, long);

__attribute__((noinline)) static long call_with_real_path(long a, long b, long c, long d, long e, Function *function, int is_second) {
  char buffer[AUDITOR_PATH_SIZE + 64 + 16 + LONGEST_REST];
  return is_second ? function(a, (long)real_path((char *)b, buffer), c, d, e) : function((long)real_path((char *)a, buffer), b, c, d, e);
}

// Each with whether the path is its second argument.
#define FUNCTIONS(X)                                                                                          \
  X(access, 0) X(eaccess, 0) X(euidaccess, 0) X(faccessat, 1) X(chdir, 0) X(fopen, 0) X(fopen64, 0)           \
  X(open, 0) X(open64, 0) X(__open_2, 0) X(__open64_2, 0) X(openat, 1) X(openat64, 1) X(__openat_2, 1)        \
  X(__openat64_2, 1) X(opendir, 0) X(scandir, 0) X(scandir64, 0) X(realpath, 0) X(__realpath_chk, 0)          \
  X(stat, 0) X(stat64, 0) X(lstat, 0) X(lstat64, 0) X(fstatat, 1) X(fstatat64, 1) X(statx, 1) X(readlink, 0)  \
  X(__xstat, 1) X(__xstat64, 1) X(__lxstat, 1) X(__lxstat64, 1) X(getxattr, 0) X(lgetxattr, 0)

#define WRAPPER(name, is_second)                                                                    \
  static Function *original_##name;                                                                 \
  static long wrapped_##name(long a, long b, long c, long d, long e) {                              \
    if (!may_be_shown((char *)(is_second ? b : a))) return original_##name(a, b, c, d, e);          \
    return call_with_real_path(a, b, c, d, e, original_##name, is_second);                          \
  }
FUNCTIONS(WRAPPER)

static void wrap(const struct link_map *libc, const char *name, Function *wrapper, Function **original) {
  Elf64_Sym *symbol = find_symbol(libc, name);
  if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return;
  *original = (Function *)(libc->l_addr + symbol->st_value);
  symbol->st_value = (Elf64_Addr)wrapper - libc->l_addr;
}

void wrap_paths(const struct link_map *libc) {
  append(runtime, ours(DEFAULT_RUNTIME));
  append(core, ours(CORE));
  open_library = find(libc, "dlmopen");
  // Once for the whole table, since every process pays for this.
  Elf64_Sym *symbols = dynamic_table(libc, DT_SYMTAB);
  size_t size = symbol_count(libc) * sizeof *symbols;
  if (!set_writable(libc, symbols, size, 1)) return;
#define WRAP(name, is_second) wrap(libc, #name, wrapped_##name, &original_##name);
  FUNCTIONS(WRAP)
  set_writable(libc, symbols, size, 0);
}
