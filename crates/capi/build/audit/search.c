// Puts our libraries in place of AMD's, whatever the program's run path says.

#include "audit.h"

#include <linux/limits.h>

// The folder of our libraries, with room for a name after it. The loader's lock guards it.
static char path[AUDITOR_PATH_SIZE + 64];
static char *folder_end;
static int is_hcc_program;

static const char RUNTIMES[][17] = {"libamdhip64.so.5", "libamdhip64.so.6", "libamdhip64.so.7"};
#define RUNTIME_COUNT (sizeof RUNTIMES / sizeof *RUNTIMES)
static int is_runtime_loaded[RUNTIME_COUNT];
// The last that an object has listed, which the loader may not have come to yet.
static const char *linked_runtime;

int find_folder(char **environment) {
  for (; *environment; environment++) {
    char *end = path;
    for (const char *at = after(*environment, "LD_AUDIT="); at && *at; at++) {
      if (after(at, AUDITOR)) return folder_end = end, 1;
      if (*at == ':') end = path;
      else if (end < path + AUDITOR_PATH_SIZE) *end++ = *at;
    }
  }
  return 0;
}

// The path holds until the next call.
char *ours(const char *name) {
  append(append(folder_end, "/"), name);
  return path;
}

void note_runtime(const struct link_map *library, int is_loaded) {
  for (size_t index = 0; index < RUNTIME_COUNT; index++) {
    if (equals(base_name(library->l_name), RUNTIMES[index])) is_runtime_loaded[index] = is_loaded;
    const char *needed;
    for (size_t at = 0; is_loaded && (needed = dynamic_name(library, DT_NEEDED, at)); at++)
      if (equals(needed, RUNTIMES[index])) linked_runtime = RUNTIMES[index];
  }
}

// On a machine with ROCm, the name without a version leads to the file that the program has already.
static const char *default_runtime(void) {
  for (size_t index = 0; index < RUNTIME_COUNT; index++)
    if (is_runtime_loaded[index]) return RUNTIMES[index];
  return linked_runtime ? linked_runtime : DEFAULT_RUNTIME;
}

// `rest` follows "libamdhip64": perhaps a wheel's hash, then ".so", then perhaps a version.
static char *hip_runtime(const char *rest, const char *name) {
  const char *version = after_first(rest, ".so");
  if (!version) return (char *)name;
  if (!*version) return ours(default_runtime());
  if (version[1] >= '5' && version[1] <= '7' && (!version[2] || version[2] == '.'))
    return ours(RUNTIMES[version[1] - '5']);
  SAY("only versions 5, 6 and 7 of libamdhip64 are supported");
  return NULL;
}

// By the time that the loader turns to its default folders, all other places have failed it.
static int is_in_default_folder(const char *name) {
  static const char folders[][28] = {"/lib/x86_64-linux-gnu/", "/usr/lib/x86_64-linux-gnu/",
                                     "/lib64/", "/usr/lib64/", "/lib/", "/usr/lib/"};
  if (length(name) > NAME_MAX) return 0;
  for (size_t index = 0; index < sizeof folders / sizeof *folders; index++) {
    char candidate[sizeof *folders + NAME_MAX];
    append(append(candidate, folders[index]), name);
    if (system_call(SYS_access, (long)candidate, 0, 0, 0, 0) == 0) return 1;
  }
  return 0;
}

char *substitute(const struct link_map *client, const char *name, unsigned stage) {
  const char *base = base_name(name), *rest;
  // The core looks for AMD's own hipRTC, which may be part of AMD's runtime.
  int is_for_core = client && equals(base_name(client->l_name), CORE);
  if (stage == LA_SER_ORIG && !(is_for_core && base != name)) {
    if ((rest = after(base, "libamdhip64"))) return hip_runtime(rest, name);
    if (equals(base, CORE)) return ours(CORE);
    if (after(base, "libhip_hcc.so")) return is_hcc_program = 1, ours("libhip_hcc.so");
    // AMD's would find no GPU.
    if (after(base, "librocm_smi64") && agents() != GPUS) return stand_in_for(client, name), ours("libhipstate-smi.so");
  }
  if (stage != LA_SER_DEFAULT || is_in_default_folder(base)) return (char *)name;
  // An HCC-era program lists these and imports nothing from them. An empty library will do.
  int is_of_hcc = equals(base, "libhc_am.so") || equals(base, "libmcwamp.so");
  is_hcc_program |= is_of_hcc;
  if (is_of_hcc || (is_hcc_program && equals(base, "libhsa-runtime64.so.1"))) return ours("libhipstate-empty.so");
  // Ours leads to the core, which looks for AMD's in other versions and places.
  if (after(base, "libhiprtc.so") && !is_for_core) return ours("libhipstate-rtc.so");
  char *stand_in = stand_in_for(client, base);
  return stand_in ? stand_in : (char *)name;
}
