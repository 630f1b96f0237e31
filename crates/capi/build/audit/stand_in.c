// Stands in for the ROCm libraries that an object links and the machine lacks.
//
// The loader knows a library by its name, so all clients must share one stand-in, though each may need
// other symbols and versions, and may be opened later. So the stand-in is empty. Instead, before a
// client is relocated, each of its imports becomes a local symbol for a jump into the core. No other
// object sees those, so they hide nothing that is installed.

#include "audit.h"

#define STAND_IN "libhipstate-stand-in.so"
#define MOST_LIBRARIES 128
#define MOST_CALLS 8192
#define JUMP_SIZE 11
#define TEXT(value) #value
#define TEXT_OF(macro) TEXT(macro)

// Generated from src/stand_in/libraries.tsv. A set of them is a mask.
static const struct { char stem[32], prefixes[4][24]; } FAMILIES[] = {
#include "families.h"
};
#define FAMILY_COUNT (sizeof FAMILIES / sizeof *FAMILIES)
_Static_assert(FAMILY_COUNT <= 64, "a mask has 64 bits");

// The names that are stood in for, and the calls. Texts are copies, since a client may be closed.
static const char *absent[MOST_LIBRARIES];
static struct { const char *name, *library; } calls[MOST_CALLS];
static size_t absent_count, call_count;
static char texts[MOST_CALLS * 128], *texts_end;
// What an imported variable, such as a class's type information, stands for.
static char zeros[PAGE] __attribute__((aligned(64)));

// Of the objects that are being loaded together, none of which is relocated yet: the first, and the
// imports that were taken over, which one that is mapped later may turn out to define.
static const struct link_map *first_new;
static struct { const struct link_map *client; Elf64_Sym *symbol, original; } taken[MOST_CALLS];
static size_t taken_count;

// Each jump puts its number in the fifth argument.
extern const char jumps[] __attribute__((visibility("hidden")));
__asm__(".pushsection .text\njumps:\n.set number, 0\n.rept " TEXT_OF(MOST_CALLS) "\n"
        "movl $number, %r8d\n.byte 0xe9\n.long dispatch - . - 4\n.set number, number + 1\n.endr\n.popsection");

__attribute__((used)) static long dispatch(long a, long b, long c, long d, size_t number) {
  long (*answer)(long, long, long, long, const char *, const char *) = in_core("hipstate_private_stand_in");
  return answer(a, b, c, d, calls[number].name, calls[number].library);
}

static const char *keep(const char *text) {
  char *copy = texts_end ? texts_end : texts;
  if (length(text) >= (size_t)(texts + sizeof texts - copy)) return NULL;
  texts_end = append(copy, text) + 1;
  return copy;
}

static uint64_t families_of_file(const char *name) {
  uint64_t families = 0;
  for (size_t index = 0; name && after(name, "lib") && index < FAMILY_COUNT; index++) {
    const char *rest = after(name + 3, FAMILIES[index].stem);
    if (rest && (rest[-1] == '_' || after(rest, ".so"))) families |= 1ull << index;
  }
  return families;
}

// Those with the longest prefix. Of a C++ name, the first identifier counts.
static uint64_t families_of_symbol(const char *name) {
  if (after(name, "_Z")) {
    while (*name && !is_digit(*name)) name++;
    while (is_digit(*name)) name++;
  }
  uint64_t families = 0;
  const char *furthest = name;
  for (size_t index = 0; index < FAMILY_COUNT; index++)
    for (size_t at = 0; at < 4 && *FAMILIES[index].prefixes[at]; at++) {
      const char *rest = after(name, FAMILIES[index].prefixes[at]);
      if (rest && rest > furthest) furthest = rest, families = 0;
      if (rest == furthest) families |= 1ull << index;
    }
  return families;
}

static int is_absent(const char *name) {
  for (size_t index = 0; index < absent_count; index++)
    if (equals(absent[index], name)) return 1;
  return 0;
}

#define NEXT(entry, offset) ((entry)->offset ? (void *)((char *)(entry) + (entry)->offset) : NULL)
#define FOR_EACH_VERSION(client, file, version)                                             \
  for (Elf64_Verneed *file = dynamic_table(client, DT_VERNEED); file; file = NEXT(file, vn_next)) \
    for (Elf64_Vernaux *version = NEXT(file, vn_aux); version; version = NEXT(version, vna_next))

// The library that an import's version names, if it has one.
static const char *versioned_by(const struct link_map *client, size_t index) {
  const uint16_t *versions = dynamic_table(client, DT_VERSYM);
  FOR_EACH_VERSION(client, file, version)
    if (versions && version->vna_other == versions[index]) return (char *)dynamic_table(client, DT_STRTAB) + file->vn_file;
  return NULL;
}

// The library to name for an import with no version, unless the client links one that is there.
static const char *library_for(const struct link_map *client, uint64_t families) {
  const char *listed = NULL;
  for (size_t index = 0; families; index++) {
    const char *name = dynamic_name(client, DT_NEEDED, index);
    // A client may count on what its libraries link in turn.
    if (!name) return listed ? listed : FAMILIES[__builtin_ctzll(families)].stem;
    if (!(families_of_file(name) & families)) continue;
    if (!is_absent(name)) break;
    listed = name;
  }
  return NULL;
}

// Another version of `library`, which some other client has loaded, does not count.
static int is_defined(const struct link_map *object, const char *name, const char *library) {
  while (object->l_prev) object = object->l_prev;
  for (; object; object = object->l_next)
    if (find_symbol(object, name) && !(families_of_file(dynamic_name(object, DT_SONAME, 0)) & families_of_file(library))) return 1;
  return 0;
}

static const char *jump_for(const char *name, const char *library) {
  size_t number = 0;
  while (number < call_count && !(equals(calls[number].name, name) && equals(calls[number].library, library))) number++;
  if (number == MOST_CALLS) return NULL;
  if (number == call_count) {
    if (!(calls[number].name = keep(name)) || !(calls[number].library = keep(library))) return NULL;
    call_count++;
  }
  return jumps + number * JUMP_SIZE;
}

static void take_over(const struct link_map *client, Elf64_Sym *symbol, const char *name, const char *library) {
  int type = ELF64_ST_TYPE(symbol->st_info);
  const char *address = type == STT_OBJECT ? zeros : jump_for(name, library);
  if (!address || taken_count == MOST_CALLS) return (void)SAY("there are too many calls to stand in for");
  taken[taken_count].client = client, taken[taken_count].symbol = symbol, taken[taken_count++].original = *symbol;
  Elf64_Sym local = {symbol->st_name, ELF64_ST_INFO(STB_LOCAL, type), STV_HIDDEN, SHN_ABS, (Elf64_Addr)address, 0};
  overwrite(client, symbol, &local, sizeof local);
}

static void serve(const struct link_map *client) {
  Elf64_Sym *symbols = dynamic_table(client, DT_SYMTAB);
  const char *names = dynamic_table(client, DT_STRTAB);
  for (size_t index = 1, count = symbol_count(client); index < count; index++) {
    Elf64_Sym *symbol = &symbols[index];
    if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) != STB_GLOBAL || ELF64_ST_TYPE(symbol->st_info) == STT_TLS) continue;
    const char *name = names + symbol->st_name, *library = versioned_by(client, index);
    int is_ours = library ? is_absent(library) : (library = library_for(client, families_of_symbol(name))) && !is_defined(client, name, library);
    if (is_ours) take_over(client, symbol, name, library);
  }
  // Each version that it asks for becomes the one without a name, which the stand-in has.
  FOR_EACH_VERSION(client, file, version)
    if (version->vna_name && is_absent(names + file->vn_file)) {
      Elf64_Vernaux nameless = {.vna_other = version->vna_other, .vna_next = version->vna_next};
      overwrite(client, version, &nameless, sizeof nameless);
    }
}

char *stand_in_for(const struct link_map *client, const char *name) {
  // A program that opens a library itself is asking whether it is there.
  const char *needed = NULL;
  for (size_t index = 0; client && (needed = dynamic_name(client, DT_NEEDED, index)) && !equals(needed, name);) index++;
  if (!needed || !families_of_file(name)) return NULL;
  if (!is_absent(name)) {
    if (absent_count == MOST_LIBRARIES || !(absent[absent_count] = keep(name))) return NULL;
    absent_count++;
  }
  for (const struct link_map *object = first_new; object; object = object->l_next) serve(object);
  return ours(STAND_IN);
}

static int is_stand_in(const struct link_map *library) {
  const char *name = dynamic_name(library, DT_SONAME, 0);
  return name && equals(name, STAND_IN);
}

void note_opened(const struct link_map *library) {
  if (!first_new) first_new = library;
  if (!absent_count) return;
  if (is_stand_in(library)) {
    Elf64_Verdef *version = dynamic_table(library, DT_VERDEF);
    Elf64_Verdaux *name = NEXT(version, vd_aux);
    overwrite(library, &version->vd_hash, zeros, sizeof version->vd_hash);
    overwrite(library, &name->vda_name, zeros, sizeof name->vda_name);
  }
  for (size_t index = 0; index < taken_count; index++) {
    const struct link_map *client = taken[index].client;
    Elf64_Sym *symbol = taken[index].symbol, *symbols = dynamic_table(client, DT_SYMTAB);
    if (find_symbol(library, (char *)dynamic_table(client, DT_STRTAB) + symbol->st_name) && !versioned_by(client, symbol - symbols))
      overwrite(client, symbol, &taken[index].original, sizeof *symbol);
  }
  serve(library);
}

// Once the stand-in is gone, the loader looks for its names afresh.
void note_closed(const struct link_map *library) {
  if (absent_count && is_stand_in(library)) absent_count = 0;
}

void note_all_mapped(void) { first_new = NULL, taken_count = 0; }
