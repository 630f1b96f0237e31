// The auditor: the library that `hipstate run` names in LD_AUDIT, and that the dynamic loader then
// consults in every process of the run.
//
// It uses no libc: an auditor has a namespace of its own, and would load a second copy.

#pragma once
#define _GNU_SOURCE
#include <link.h>
#include <stddef.h>
#include <sys/syscall.h>

#define AUDITOR "/libhipstate-audit.so"
#define CORE "libhipstate.so.0"
// The loader ignores an auditor whose path does not fit in this.
#define AUDITOR_PATH_SIZE 255
#define DEFAULT_RUNTIME "libamdhip64.so.6"
#define PAGE 4096

// dynamic.c
void remember_program(char **environment);
void *dynamic_table(const struct link_map *library, Elf64_Sxword tag);
// The text of the `index`th entry with this tag.
const char *dynamic_name(const struct link_map *library, Elf64_Sxword tag, size_t index);
size_t symbol_count(const struct link_map *library);
// An export, in its default version if it has one, and its address.
Elf64_Sym *find_symbol(const struct link_map *library, const char *name);
void *find(const struct link_map *library, const char *name);
// Makes a part of one segment writable, or again as it was mapped. Returns whether it could.
int set_writable(const struct link_map *library, void *place, size_t size, int is_writable);
// For a library that is not relocated yet. Returns whether it could be changed.
int overwrite(const struct link_map *library, void *place, const void *bytes, size_t size);

// search.c
int find_folder(char **environment);
char *ours(const char *name);
char *substitute(const struct link_map *client, const char *name, unsigned stage);
void note_runtime(const struct link_map *library, int is_loaded);

// environment.c
void remember_environment(char **environment);
int is_checked(void);
enum agents { GPUS, LISTED_SOFTWARE, DEFAULT_SOFTWARE } agents(void);
long execute(int folder, const char *path, char *const *arguments, char *const *environment, int flags);

// hooks.c
void hook_libc(const struct link_map *libc);
void note_core(const struct link_map *core, int is_loaded);
// The address of one of the core's exports, if the core is loaded.
void *in_core(const char *name);

// paths.c
void wrap_paths(const struct link_map *libc);

// stand_in.c
// Returns the library to load in place of `name`, if that is ROCm's and `client` links it.
char *stand_in_for(const struct link_map *client, const char *name);
void note_opened(const struct link_map *library);
void note_closed(const struct link_map *library);
void note_all_mapped(void);

// tls.c
void remember_start(char **arguments, char **environment);
void make_room_for_tls(const struct link_map *library);

// A failure is a negative errno.
static inline long system_call(long number, long a, long b, long c, long d, long e) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}

#define SAY(text) system_call(SYS_write, 2, (long)"hipstate: " text "\n", sizeof "hipstate: " text, 0, 0)

// What follows `prefix`, if `text` starts with it.
static inline const char *after(const char *text, const char *prefix) {
  while (*prefix && *text == *prefix) text++, prefix++;
  return *prefix ? NULL : text;
}

// What follows the first `part` in `text`.
static inline const char *after_first(const char *text, const char *part) {
  while (*text && !after(text, part)) text++;
  return after(text, part);
}

static inline int equals(const char *text, const char *other) {
  const char *rest = after(text, other);
  return rest && !*rest;
}

static inline int is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static inline size_t length(const char *text) {
  size_t count = 0;
  while (text[count]) count++;
  return count;
}

// Returns the new end, where it has put a zero.
static inline char *append(char *end, const char *text) {
  while ((*end = *text++)) end++;
  return end;
}

static inline const char *base_name(const char *path) {
  for (const char *at = path; *at; at++)
    if (*at == '/') path = at + 1;
  return path;
}
