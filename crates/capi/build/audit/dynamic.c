// Reads and changes the dynamic tables of an object that the loader has mapped.

#include "audit.h"

#include <sys/mman.h>

#define HIDDEN_VERSION 0x8000

struct gnu_hash {
  uint32_t bucket_count, first_symbol, filter_size, filter_shift;
  uint64_t filter[];
};

// A program that is not position-independent has no header at its base.
static const Elf64_Phdr *program_segments;
static size_t program_segment_count;

void remember_program(char **environment) {
  while (*environment) environment++;
  for (const Elf64_auxv_t *entry = (void *)(environment + 1); entry->a_type != AT_NULL; entry++) {
    if (entry->a_type == AT_PHDR) program_segments = (void *)entry->a_un.a_val;
    if (entry->a_type == AT_PHNUM) program_segment_count = entry->a_un.a_val;
  }
}

void *dynamic_table(const struct link_map *library, Elf64_Sxword tag) {
  for (const Elf64_Dyn *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
    Elf64_Addr address = entry->d_un.d_ptr;
    // The loader relocates only some entries, and only where they are writable.
    if (entry->d_tag == tag) return (void *)(address < library->l_addr ? address + library->l_addr : address);
  }
  return NULL;
}

const char *dynamic_name(const struct link_map *library, Elf64_Sxword tag, size_t index) {
  for (const Elf64_Dyn *entry = library->l_ld; entry && entry->d_tag != DT_NULL; entry++)
    if (entry->d_tag == tag && !index--) return (char *)dynamic_table(library, DT_STRTAB) + entry->d_un.d_val;
  return NULL;
}

static const uint32_t *buckets_of(const struct gnu_hash *table) { return (void *)(table->filter + table->filter_size); }

// One more than the highest index of a symbol in a table of relocations.
static size_t relocated_count(const struct link_map *library, Elf64_Sxword tag, Elf64_Sxword size_tag) {
  const Elf64_Rela *table = dynamic_table(library, tag);
  size_t count = 0;
  for (const Elf64_Dyn *entry = library->l_ld; table && entry->d_tag != DT_NULL; entry++)
    for (size_t at = 0; entry->d_tag == size_tag && at < entry->d_un.d_val / sizeof *table; at++)
      if (ELF64_R_SYM(table[at].r_info) >= count) count = ELF64_R_SYM(table[at].r_info) + 1;
  return count;
}

size_t symbol_count(const struct link_map *library) {
  const uint32_t *old_table = dynamic_table(library, DT_HASH);
  const struct gnu_hash *table = dynamic_table(library, DT_GNU_HASH);
  if (old_table || !table) return old_table ? old_table[1] : 0;
  const uint32_t *buckets = buckets_of(table), *chains = buckets + table->bucket_count;
  uint32_t last = 0;
  for (uint32_t index = 0; index < table->bucket_count; index++)
    if (buckets[index] > last) last = buckets[index];
  if (!last) {
    // With nothing exported, GNU ld's table does not tell.
    size_t of_data = relocated_count(library, DT_RELA, DT_RELASZ), of_calls = relocated_count(library, DT_JMPREL, DT_PLTRELSZ);
    return of_data > of_calls ? of_data : of_calls;
  }
  while (!(chains[last - table->first_symbol] & 1)) last++;
  return last + 1;
}

Elf64_Sym *find_symbol(const struct link_map *library, const char *name) {
  Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB), *found = NULL;
  const char *names = dynamic_table(library, DT_STRTAB);
  const uint16_t *versions = dynamic_table(library, DT_VERSYM);
  const struct gnu_hash *table = dynamic_table(library, DT_GNU_HASH);
  if (!table || !table->bucket_count) return NULL;
  const uint32_t *buckets = buckets_of(table), *chains = buckets + table->bucket_count;
  uint32_t hash = 5381;
  for (const char *at = name; *at; at++) hash = hash * 33 + (unsigned char)*at;
  for (uint32_t index = buckets[hash % table->bucket_count]; index; index++) {
    Elf64_Sym *symbol = &symbols[index];
    int is_export = symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL;
    int is_better = !found || !(versions && versions[index] & HIDDEN_VERSION);
    if (is_export && is_better && equals(names + symbol->st_name, name)) found = symbol;
    if (chains[index - table->first_symbol] & 1) break;
  }
  return found;
}

void *find(const struct link_map *library, const char *name) {
  const Elf64_Sym *symbol = find_symbol(library, name);
  return symbol ? (void *)(library->l_addr + symbol->st_value) : NULL;
}

static int protection_at(const struct link_map *library, const void *place) {
  const Elf64_Ehdr *header = (void *)library->l_addr;
  const Elf64_Phdr *segments = header ? (void *)(library->l_addr + header->e_phoff) : program_segments;
  for (size_t index = 0; index < (header ? header->e_phnum : program_segment_count); index++) {
    const Elf64_Phdr *segment = &segments[index];
    if (segment->p_type == PT_LOAD && (uintptr_t)place - library->l_addr - segment->p_vaddr < segment->p_memsz)
      return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
  }
  return -1;
}

int set_writable(const struct link_map *library, void *place, size_t size, int is_writable) {
  // Code stays executable throughout, since a policy might not let it become so again.
  long protection = protection_at(library, place), start = (long)place & -PAGE, span = (long)place + size - start;
  return protection >= 0 && system_call(SYS_mprotect, start, span, protection | (is_writable ? PROT_WRITE : 0), 0, 0) == 0;
}

int overwrite(const struct link_map *library, void *place, const void *bytes, size_t size) {
  if (!set_writable(library, place, size, 1)) return 0;
  for (size_t at = 0; at < size; at++) ((volatile char *)place)[at] = ((const char *)bytes)[at];
  set_writable(library, place, size, 0);
  return 1;
}
