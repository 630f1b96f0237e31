// Keeps the programs that a process starts on hipstate, whatever environment it gives them.

#include "audit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define AUDIT "LD_AUDIT="
#define AGENTS "HIPSTATE_AGENTS="
#define ANY_TARGET "HCC_AMDGPU_TARGET=gfx90a"
#define JOURNAL "HIPSTATE_JOURNAL="
// The child of posix_spawn has 32 KiB of stack to spare.
#define MOST_STACK 8192

// Copies from the start of the process, which may overwrite the originals with its title.
static char auditor[AUDITOR_PATH_SIZE + sizeof AUDITOR], rocminfo[AUDITOR_PATH_SIZE + sizeof AUDITOR];
// The variables that start with HIPSTATE_, one after another.
static char *settings, *settings_end;
static size_t setting_count;
static const char *journal;

static long allocate(size_t size) {
  return system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void remember_environment(char **environment) {
  append(auditor, ours(base_name(AUDITOR)));
  append(rocminfo, ours("bin/rocminfo"));
  size_t size = 0;
  for (char **entry = environment; *entry; entry++)
    if (after(*entry, "HIPSTATE_")) size += length(*entry) + 1;
  if (!size) return;
  long memory = allocate(size);
  if (memory < 0) SAY("out of memory"), system_call(SYS_exit_group, 127, 0, 0, 0, 0);
  settings = settings_end = (char *)memory;
  for (; *environment; environment++) {
    if (!after(*environment, "HIPSTATE_")) continue;
    if (!journal && after(*environment, JOURNAL) && !equals(*environment, JOURNAL)) journal = settings_end;
    settings_end = append(settings_end, *environment) + 1;
    setting_count++;
  }
}

int is_checked(void) { return journal != NULL; }

enum agents agents(void) {
  const char *list = "";
  for (const char *entry = settings; entry != settings_end && !*list; entry += length(entry) + 1)
    if (after(entry, AGENTS)) list = after(entry, AGENTS);
  int has_words = 0;
  for (int is_start = 1; *list; list++) {
    if (*list == ',') is_start = 1;
    if (*list == ',' || *list == ' ' || !is_start) continue;
    // Of hsa, cuda and soft, the first letter tells.
    if ((*list | 32) != 's') return GPUS;
    has_words = 1, is_start = 0;
  }
  return has_words ? LISTED_SOFTWARE : system_call(SYS_access, (long)"/dev/kfd", F_OK, 0, 0, 0) ? DEFAULT_SOFTWARE : GPUS;
}

// The value of the variable that `entry` sets.
static const char *value_in(char *const *environment, const char *entry) {
  for (; *environment; environment++)
    for (size_t at = 0; entry[at] && entry[at] == (*environment)[at]; at++)
      if (entry[at] == '=') return *environment + at + 1;
  return NULL;
}

// `out` has room for the pointers, and `text` for a new LD_AUDIT, if one is wanted.
static void restore(const char **out, char *text, char *const *environment) {
  for (char *const *entry = environment; *entry; entry++)
    if (!equals(*entry, JOURNAL) && !(text && after(*entry, AUDIT))) *out++ = *entry;
  for (const char *entry = settings; entry != settings_end; entry += length(entry) + 1) {
    const char *value = value_in(environment, entry);
    if (entry == journal ? !value || !*value : text && !value) *out++ = entry;
  }
  if (text) {
    const char *others = value_in(environment, AUDIT);
    *out++ = text;
    text = append(text, AUDIT);
    if (others && *others) text = append(append(text, others), ":");
    append(text, auditor);
  }
  *out = NULL;
}

// Programs learn hipcc's include path by preprocessing nothing. Given no target it takes the agent's,
// and fails if that is newer than its compiler.
static int asks_for_include_path(const char *path, char *const *arguments) {
  int is_preprocessing = 0, is_empty = 0;
  for (int is_hipcc = path && arguments && equals(base_name(path), "hipcc"); is_hipcc && *arguments; arguments++)
    is_preprocessing |= equals(*arguments, "-E"), is_empty |= equals(*arguments, "/dev/null");
  return is_preprocessing && is_empty;
}

static long call_kernel(int folder, const char *path, char *const *arguments, const void *environment, int flags) {
  if (folder == AT_FDCWD && !flags) return system_call(SYS_execve, (long)path, (long)arguments, (long)environment, 0, 0);
  return system_call(SYS_execveat, folder, (long)path, (long)arguments, (long)environment, flags);
}

// As the system call execveat. It may run in the child of vfork, and so changes nothing of ours.
long execute(int folder, const char *path, char *const *arguments, char *const *environment, int flags) {
  char *const empty[] = {NULL};
  if (!environment) environment = empty;
  const char *auditors = value_in(environment, AUDIT), *its_journal = value_in(environment, JOURNAL);
  int is_leaving = auditors && !*auditors && !journal;
  int lacks_auditor = !is_leaving && !(auditors && after_first(auditors, AUDITOR));
  int lacks_journal = journal && !(its_journal && *its_journal);

  // As another user, or under another root, the loader would complain and go on without us.
  if ((journal || lacks_auditor) && system_call(SYS_access, (long)auditor, R_OK, 0, 0, 0) < 0) {
    if (journal) return SAY("a program would run unchecked, since it cannot read hipstate's libraries"), -EPERM;
    lacks_auditor = 0;
  }
  // AMD's asks ROCr, which knows nothing of the software agents.
  if (!is_leaving && path && folder == AT_FDCWD && equals(base_name(path), "rocminfo") && agents() != GPUS &&
      !system_call(SYS_access, (long)path, X_OK, 0, 0, 0) && !system_call(SYS_access, (long)rocminfo, X_OK, 0, 0, 0))
    path = rocminfo;
  int lacks_target = asks_for_include_path(path, arguments) && !value_in(environment, ANY_TARGET);
  if (!lacks_auditor && !lacks_journal && !lacks_target) return call_kernel(folder, path, arguments, environment, flags);

  size_t count = setting_count + 3;
  for (char *const *entry = environment; *entry; entry++) count++;
  size_t words = count + (sizeof AUDIT + (auditors ? length(auditors) : 0) + sizeof auditor) / sizeof(char *) + 1;
  size_t size = words * sizeof(char *);
  const char *stack[size <= MOST_STACK ? words : 1], **copy = stack;
  if (size > MOST_STACK) {
    long memory = allocate(size);
    if (memory < 0) return memory;
    copy = (const char **)memory;
  }
  copy[0] = ANY_TARGET;
  restore(copy + lacks_target, lacks_auditor ? (char *)(copy + count) : NULL, environment);
  long failure = call_kernel(folder, path, arguments, copy, flags);
  if (copy != stack) system_call(SYS_munmap, (long)copy, size, 0, 0, 0);
  return failure;
}
