// What the loader calls, always under its lock. See rtld-audit(7).

#include "audit.h"

#define EXPORTED __attribute__((visibility("default")))

// An auditor that LD_AUDIT does not name knows no folder, and does nothing.
static int is_active;
static enum { BEFORE_PROGRAM, STARTING, RUNNING } phase;

__attribute__((constructor)) static void start(int count, char **arguments, char **environment) {
  (void)count;
  if (!(is_active = find_folder(environment))) return;
  remember_program(environment);
  remember_start(arguments, environment);
  remember_environment(environment);
}

EXPORTED unsigned la_version(unsigned version) {
  return !is_active ? 0 : version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORTED char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
  return substitute((const struct link_map *)*cookie, name, stage);
}

// The library is mapped, and not yet relocated. Returning 0 leaves the binding of symbols alone.
EXPORTED unsigned la_objopen(struct link_map *library, Lmid_t namespace, uintptr_t *cookie) {
  *cookie = namespace == LM_ID_BASE ? (uintptr_t)library : 0;
  if (!*cookie) return 0;
  const char *name = base_name(library->l_name);
  if (phase == BEFORE_PROGRAM) phase = STARTING;
  else if (phase == STARTING) make_room_for_tls(library);
  if (equals(name, "libc.so.6")) hook_libc(library), wrap_paths(library);
  if (equals(name, CORE)) note_core(library, 1);
  note_runtime(library, 1);
  note_opened(library);
  return 0;
}

EXPORTED unsigned la_objclose(uintptr_t *cookie) {
  const struct link_map *library = (const struct link_map *)*cookie;
  if (!library) return 0;
  if (equals(base_name(library->l_name), CORE)) note_core(library, 0);
  note_runtime(library, 0);
  note_closed(library);
  return 0;
}

EXPORTED void la_activity(uintptr_t *cookie, unsigned activity) {
  (void)cookie;
  if (activity == LA_ACT_CONSISTENT) note_all_mapped();
  if (phase == STARTING && activity == LA_ACT_CONSISTENT) phase = RUNNING;
}
