//! Lists of strings with no pointer for each.
//!
//! The dynamic loader fixes every pointer in a table when a process starts. In these tables that
//! would be fifteen thousand, on a hundred pages that no other process can then share.

/// The strings one after another, and where each ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Texts(pub(crate) &'static str, pub(crate) &'static [u32]);

impl Texts {
    pub(crate) fn get(self, index: usize) -> &'static str {
        let start = index.checked_sub(1).map_or(0, |before| self.1[before]);
        &self.0[start as usize..self.1[index] as usize]
    }
}

pub(crate) const fn ends<const N: usize>(texts: [&str; N]) -> [u32; N] {
    let (mut ends, mut end, mut index) = ([0; N], 0, 0);
    while index < N {
        end += texts[index].len() as u32;
        ends[index] = end;
        index += 1;
    }
    ends
}

macro_rules! texts {
    ($($text:literal),*) => {
        $crate::texts::Texts(concat!($($text),*), &$crate::texts::ends([$($text),*]))
    };
}
pub(crate) use texts;
