//! kpack: code that is kept outside its library, in an archive for each target. AMD's `shared/kpack`
//! in rocm-systems defines it.
//!
//! Each of the library's wrappers has its own magic and index, and all point at one [`Reference`].

mod archive;
mod search;

pub use archive::{Archive, Item};
pub use search::{PLACEHOLDER, Reference, spellings};

pub const MAGIC: &[u8] = b"KPAK";
pub const REFERENCE_SECTION: &str = ".rocm_kpack_ref";
pub const WRAPPER_SECTION: &str = ".hipFatBinSegment";
pub const WRAPPER_BYTES: usize = 24;
/// A reference has no length, and AMD's runtime reads no more of one than this.
pub const REFERENCE_BYTES: usize = 64 << 10;

/// What stands for one translation unit's bundle in a split library.
#[derive(Clone, Copy, Debug)]
pub struct Wrapper {
    /// The address of the reference, once it is relocated.
    pub reference: u64,
    pub index: u64,
}

impl Wrapper {
    /// The one that starts `data`, unless that is the wrapper of a bundle, or none.
    pub fn parse(data: &[u8]) -> Option<Self> {
        let (fields, _) = data.strip_prefix(b"HIPK\x01\0\0\0")?.as_chunks();
        let [reference, index] = fields.first_chunk()?.map(u64::from_le_bytes);
        Some(Self { reference, index })
    }

    /// Those in a section of wrappers, with their offsets.
    pub fn all(section: &[u8]) -> impl Iterator<Item = (usize, Self)> {
        let each = section.chunks(WRAPPER_BYTES).enumerate();
        each.filter_map(|(at, bytes)| Some((at * WRAPPER_BYTES, Self::parse(bytes)?)))
    }
}
