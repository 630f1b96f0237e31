// The dynamic loader consults this library (through LD_AUDIT) about every library that it looks
// for, so `hipstate run` can put ours in place of AMD's whatever the program's run path says.
//
// It uses no libc: an auditor has a namespace of its own, and would load a second copy.

#define _GNU_SOURCE
#include <limits.h>
#include <link.h>
#include <stddef.h>
#include <sys/syscall.h>

static const char SELF[] = "/libhipstate-audit.so";

// The folder of our libraries, with room for a name after it. The loader's lock guards it.
static char path[PATH_MAX + 64];
static char *folder_end;
static int is_hcc_program;

static long system_call(long number, long first, long second, long third) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third) : "rcx", "r11", "memory");
  return number;
}

// What follows `prefix`, if `text` starts with it.
static const char *after(const char *text, const char *prefix) {
  while (*prefix && *text == *prefix) text++, prefix++;
  return *prefix ? NULL : text;
}

static int equals(const char *text, const char *other) {
  const char *rest = after(text, other);
  return rest && !*rest;
}

static char *append(char *end, const char *text) {
  while ((*end = *text++)) end++;
  return end;
}

static char *ours(const char *name) {
  append(append(folder_end, "/"), name);
  return path;
}

__attribute__((constructor)) static void find_folder(int count, char **arguments, char **environment) {
  (void)count, (void)arguments;
  for (; *environment; environment++) {
    char *end = path;
    for (const char *at = after(*environment, "LD_AUDIT="); at && *at; at++) {
      if (after(at, SELF)) {
        folder_end = end;
        return;
      }
      if (*at == ':') end = path;
      else if (end < path + PATH_MAX) *end++ = *at;
    }
  }
}

// `rest` follows "libamdhip64": perhaps a wheel's hash, then ".so", then perhaps a version.
static char *hip_runtime(const char *rest, const char *name) {
  while (*rest && !after(rest, ".so")) rest++;
  if (!*rest) return (char *)name;
  if (!rest[3]) return ours("libamdhip64.so.6");
  char soname[] = "libamdhip64.so.N";
  soname[sizeof soname - 2] = rest[4];
  if (rest[4] >= '5' && rest[4] <= '7' && (!rest[5] || rest[5] == '.')) return ours(soname);
  static const char refusal[] = "hipstate: only versions 5, 6 and 7 of libamdhip64 are supported\n";
  system_call(SYS_write, 2, (long)refusal, sizeof refusal - 1);
  return NULL;
}

// By the time that the loader turns to its default folders, all other places have failed it.
static int is_in_default_folder(const char *name) {
  static const char folders[][28] = {"/lib/x86_64-linux-gnu/", "/usr/lib/x86_64-linux-gnu/",
                                     "/lib64/", "/usr/lib64/", "/lib/", "/usr/lib/"};
  for (size_t index = 0; index < sizeof folders / sizeof *folders; index++) {
    char candidate[64];
    append(append(candidate, folders[index]), name);
    if (system_call(SYS_access, (long)candidate, 0, 0) == 0) return 1;
  }
  return 0;
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
  (void)cookie;
  const char *base = name, *rest;
  for (const char *at = name; *at; at++)
    if (*at == '/') base = at + 1;
  if (!folder_end) return (char *)name;

  if (stage == LA_SER_ORIG) {
    if ((rest = after(base, "libamdhip64"))) return hip_runtime(rest, name);
    if (equals(base, "libhipstate.so.0")) return ours("libhipstate.so.0");
    if (after(base, "libhip_hcc.so")) return is_hcc_program = 1, ours("libhip_hcc.so");
  }
  // An HCC-era program lists these and imports nothing from them. An empty library will do.
  if (stage == LA_SER_DEFAULT) {
    is_hcc_program |= equals(base, "libhc_am.so") || equals(base, "libmcwamp.so");
    int is_listed = equals(base, "libhc_am.so") || equals(base, "libmcwamp.so") ||
                    (is_hcc_program && equals(base, "libhsa-runtime64.so.1"));
    if (is_listed && !is_in_default_folder(base)) return ours("libhipstate-empty.so");
  }
  return (char *)name;
}
