//! The shape of a copy or a fill, in up to three dimensions.

/// `width` bytes in each of `height` rows in each of `depth` slices.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub depth: usize,
}

/// Where an extent lies: its first byte, and the steps from row to row and from slice to slice.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub address: u64,
    pitch: usize,
    slice_pitch: usize,
}

impl Extent {
    pub fn linear(width: usize) -> Self {
        Self { width, height: 1, depth: 1 }
    }

    pub fn bytes(&self) -> usize {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }

    /// The same bytes in one row, if they have no gaps in any of `spans`.
    pub(crate) fn merged(self, spans: &[Span]) -> Self {
        let is_dense = |span: &Span| span.reach(self) == Some(self.bytes());
        if spans.iter().all(is_dense) { Self::linear(self.bytes()) } else { self }
    }

    /// Where each row starts in each of `spans`.
    pub(crate) fn rows<const N: usize>(self, spans: [Span; N]) -> impl Iterator<Item = [u64; N]> {
        let (mut slice, mut row) = (0, 0);
        std::iter::from_fn(move || {
            if slice == self.depth || self.height == 0 {
                return None;
            }
            let starts =
                spans.map(|it| it.address + (row * it.pitch + slice * it.slice_pitch) as u64);
            (slice, row) = if row + 1 == self.height { (slice + 1, 0) } else { (slice, row + 1) };
            Some(starts)
        })
    }
}

impl Span {
    pub fn linear(address: u64) -> Self {
        Self { address, pitch: 0, slice_pitch: 0 }
    }

    /// With these steps, which the caller knows to hold its extent.
    pub fn strided(address: u64, pitch: usize, slice_pitch: usize) -> Self {
        Self { address, pitch, slice_pitch }
    }

    /// In memory whose slices have `height` rows of `pitch` bytes, unless the rows or the slices of
    /// `extent` would overlap there.
    pub fn pitched(address: u64, pitch: usize, height: usize, extent: Extent) -> Option<Self> {
        let fits = extent.width <= pitch && (extent.depth <= 1 || extent.height <= height);
        let span = Self { address, pitch, slice_pitch: pitch.saturating_mul(height) };
        (fits || extent.bytes() == 0).then_some(span)
    }

    /// The same, from byte `x` of row `y` of slice `z` on.
    pub fn at(self, [x, y, z]: [usize; 3]) -> Option<Self> {
        let rows = self.pitch.checked_mul(y)?;
        let offset = self.slice_pitch.checked_mul(z)?.checked_add(rows)?.checked_add(x)?;
        Some(Self { address: self.address.checked_add(offset as u64)?, ..self })
    }

    /// From the first byte to past the last of an extent that is not empty.
    pub(crate) fn reach(&self, extent: Extent) -> Option<usize> {
        let end = self.at([extent.width, extent.height - 1, extent.depth - 1])?;
        Some((end.address - self.address) as usize)
    }

    /// The steps from row to row and from slice to slice.
    #[cfg(feature = "hsa")]
    pub(crate) fn pitches(&self) -> [usize; 2] {
        [self.pitch, self.slice_pitch]
    }

    pub(crate) fn moved_to(self, address: u64) -> Self {
        Self { address, ..self }
    }
}

/// Repeats `pattern` over `size` bytes.
///
/// # Safety
///
/// The host must be free to write them.
pub unsafe fn fill_host(to: u64, pattern: [u8; 4], size: usize) {
    // SAFETY: the caller's promise.
    let (words, rest) =
        unsafe { std::slice::from_raw_parts_mut(to as *mut u8, size) }.as_chunks_mut();
    words.fill(pattern);
    rest.copy_from_slice(&pattern[..rest.len()]);
}
