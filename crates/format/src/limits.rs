//! What the parsers refuse. Each limit lies well above real files, and `docs/inspection.md`
//! states them.

/// Entries in one bundle or fat binary.
pub(crate) const ENTRIES: u64 = 4096;
/// Bytes in an entry's ID.
pub(crate) const ID_BYTES: u64 = 1024;
/// Bytes in the name of an archive's member.
pub const MEMBER_NAME_BYTES: u64 = 4096;
/// Levels of archives inside archives.
pub const ARCHIVE_NESTING: u64 = 4;
/// Stretches of a file's data that start as code does, but are none.
pub(crate) const EMBEDDED_MISSES: u64 = 4096;
/// Tags in a host file's dynamic section.
pub(crate) const DYNAMIC_TAGS: u64 = 4096;
/// Bytes in its search path for libraries.
pub(crate) const SEARCH_PATH_BYTES: u64 = 1 << 20;
/// Bytes in one unpacked bundle.
pub const UNPACKED_BYTES: u64 = 16 << 30;
/// Kernels in one MessagePack note, and kernels and variables in one PTX text.
pub(crate) const KERNELS: usize = 1 << 18;
/// Arguments of one kernel.
pub(crate) const ARGUMENTS: usize = 1 << 14;
/// Search paths in a kpack reference.
pub(crate) const KPACK_PATHS: usize = 1024;
/// Bytes in a kpack archive's table of contents.
pub(crate) const KPACK_TABLE_BYTES: u64 = 16 << 20;
/// Bytes in a kernarg segment.
pub(crate) const KERNARG_BYTES: u64 = 1 << 20;
/// Levels of arrays and maps in MessagePack.
pub(crate) const NESTING: usize = 32;
/// Bytes in one YAML note.
pub(crate) const YAML_BYTES: u64 = 32 << 20;
/// Marks in one YAML note that may start a node.
pub(crate) const YAML_NODES: u64 = 2 << 20;
/// Brackets in one YAML note that may hold further brackets.
pub(crate) const YAML_BRACKETS: u64 = 256;
/// Bytes in a name that is demangled.
pub(crate) const MANGLED_BYTES: usize = 16 << 10;
/// Bytes in a demangled name.
pub(crate) const DEMANGLED_BYTES: usize = 64 << 10;
/// Levels of the grammar in a name that is demangled.
pub(crate) const MANGLED_NESTING: u32 = 160;

/// Bytes that a compressed bundle, or a whole file, of `stored` bytes may unpack to.
pub fn unpacked_bytes(stored: usize) -> u64 {
    (stored as u64).saturating_mul(1024).saturating_add(256 << 20)
}

/// Kernels in a code object of `size` bytes. Each needs a descriptor of 64.
pub(crate) fn kernels(size: usize) -> u64 {
    size as u64 / 64
}

/// Bytes of symbol names read from a code object of `size` bytes. Names may share their tails,
/// so their sum can pass the size of the file.
pub(crate) fn name_bytes(size: usize) -> u64 {
    (size as u64).saturating_mul(16)
}
