//! One thread's view of global memory, LDS and scratch, which checks every address.

use std::mem::offset_of;
use std::ptr;

use crate::{FaultKind, Machine, Region, Space};

/// Spare bytes around LDS and after scratch, where the inactive lanes of a vector may lie.
pub(crate) const PADDING: usize = 256;

const WINDOWS: usize = 256;
const NO_REGION: Region = Region { start: 0, len: 0, host: ptr::null_mut(), writable: false };

/// At most 2 GiB of a region, so that 32-bit offsets reach all of it.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) start: u64,
    pub(crate) host: *mut u8,
    /// How many bytes can be read, and how many written.
    pub(crate) room: [u64; 2],
}

impl Window {
    /// The highest offset from which it holds `extent` bytes.
    #[inline(always)]
    pub(crate) fn last(&self, extent: u32, write: bool) -> Option<u32> {
        (self.room[usize::from(write)] as u32).checked_sub(extent)
    }

    /// Where `size` bytes lie on the host, if it holds them all.
    #[inline(always)]
    pub(crate) fn find(&self, address: u64, size: u32, write: bool) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        let holds = offset.saturating_add(size.into()) <= self.room[usize::from(write)];
        holds.then(|| self.host.wrapping_add(offset as usize))
    }
}

const NO_WINDOW: Window = Window { start: 0, host: ptr::null_mut(), room: [0; 2] };

/// One thread's view of memory.
pub(crate) struct Memory<'a> {
    pub(crate) machine: &'a mut dyn Machine,
    /// What each instruction reached last.
    windows: [Window; WINDOWS],
    /// The most recently used first.
    regions: [Region; 8],
    lds: Window,
    /// For each half of the wave and each word, a row of 32 lanes. The room is one lane's.
    scratch: Window,
    /// How many lanes the scratch is for.
    lanes: usize,
}

impl<'a> Memory<'a> {
    pub(crate) fn new(machine: &'a mut dyn Machine) -> Self {
        Self {
            machine,
            windows: [NO_WINDOW; WINDOWS],
            regions: [NO_REGION; 8],
            lds: NO_WINDOW,
            scratch: NO_WINDOW,
            lanes: 0,
        }
    }

    /// Sets the LDS, and how much scratch each of a wave's `lanes` has.
    ///
    /// # Safety
    ///
    /// Whenever LDS is accessed, `lds_size` bytes must lie at `lds`, with the [`PADDING`] on both
    /// sides, for this thread alone. Scratch must not be accessed before the next [`Self::enter_wave`].
    #[inline]
    pub(crate) unsafe fn enter_group(
        &mut self,
        lds: *mut u8,
        lds_size: u32,
        private_size: u32,
        lanes: u32,
    ) {
        self.lds = Window { start: 0, host: lds, room: [lds_size.into(); 2] };
        (self.scratch.room, self.lanes) = ([private_size.into(); 2], lanes as usize);
    }

    /// # Safety
    ///
    /// Whenever scratch is accessed, that of all lanes and the [`PADDING`] must lie at `scratch` for
    /// this thread alone, aligned like a row.
    #[inline]
    pub(crate) unsafe fn enter_wave(&mut self, scratch: *mut u8) {
        self.scratch.host = scratch;
    }

    /// The LDS, and the scratch of all lanes, of the wave that was last entered.
    #[inline(always)]
    pub(crate) fn local(&self) -> [*const [u8]; 2] {
        let bytes = |window: &Window, lanes: usize| {
            ptr::slice_from_raw_parts(window.host.cast_const(), window.room[0] as usize * lanes)
        };
        [bytes(&self.lds, 1), bytes(&self.scratch, self.lanes)]
    }

    #[inline]
    fn region(&mut self, address: u64) -> Option<Region> {
        let holds = |region: &Region| address.wrapping_sub(region.start) < region.len;
        if !holds(&self.regions[0]) {
            let known = self.regions.iter().position(holds);
            let region = known.map(|index| self.regions[index]);
            let region = region.or_else(|| self.machine.region(address).filter(holds))?;
            self.regions.copy_within(..known.unwrap_or(7), 1);
            self.regions[0] = region;
        }
        Some(self.regions[0])
    }

    /// Where compiled code finds the window of a space, or in global memory that of a site.
    pub(crate) fn window_offset(space: Space, site: u8) -> usize {
        match space {
            Space::Global => offset_of!(Self, windows) + usize::from(site) * size_of::<Window>(),
            Space::Lds => offset_of!(Self, lds),
            Space::Private => offset_of!(Self, scratch),
        }
    }

    #[inline(always)]
    pub(crate) fn lds(&self) -> &Window {
        &self.lds
    }

    #[inline(always)]
    pub(crate) fn scratch(&self) -> &Window {
        &self.scratch
    }

    #[inline(always)]
    pub(crate) fn window(&self, site: u8) -> &Window {
        &self.windows[usize::from(site)]
    }

    /// Moves a site's window to around `address`. Returns whether it moved.
    pub(crate) fn aim(&mut self, site: u8, address: u64) -> bool {
        let Some(region) = self.region(address) else { return false };
        let start = match region.len >> 31 {
            0 => region.start,
            _ => region.start.max((address >> 29 << 29).saturating_sub(1 << 30)),
        };
        let len = (region.len - (start - region.start)).min(i32::MAX as u64);
        let room = [len, if region.writable { len } else { 0 }];
        let host = region.host.wrapping_add((start - region.start) as usize);
        let old =
            std::mem::replace(&mut self.windows[usize::from(site)], Window { start, host, room });
        (old.start, old.room) != (start, room)
    }

    /// Where `size` bytes lie on the host, if they lie together and the lane may use them.
    #[inline]
    pub(crate) fn find(
        &mut self,
        space: Space,
        address: u64,
        size: u32,
        lane: usize,
        write: bool,
    ) -> Option<*mut u8> {
        let end = address.checked_add(size.into())?;
        match space {
            Space::Global => {
                let region = self.region(address)?;
                let allowed = end - region.start <= region.len && (region.writable || !write);
                allowed.then(|| region.host.wrapping_add((address - region.start) as usize))
            }
            Space::Lds => self.lds.find(address, size, write),
            Space::Private => {
                let (word, byte) = (address as usize / 4, address as usize % 4);
                let allowed =
                    lane < self.lanes && end <= self.scratch.room[0] && byte + size as usize <= 4;
                allowed.then(|| {
                    self.scratch_of(lane / 32).wrapping_add(128 * word + 4 * (lane % 32) + byte)
                })
            }
        }
    }

    #[inline(always)]
    pub(crate) fn scratch_of(&self, half: usize) -> *mut u8 {
        self.scratch.host.wrapping_add(half * 32 * self.scratch.room[0] as usize)
    }

    /// Reads or writes one lane's bytes, which a write may spoil. Eight aligned ones move as one.
    #[inline]
    pub(crate) fn transfer(
        &mut self,
        space: Space,
        address: u64,
        lane: usize,
        bytes: &mut [u8],
        write: bool,
    ) -> Result<(), FaultKind> {
        let size = bytes.len() as u32;
        if let Some(host) = self.find(space, address, size, lane, write) {
            let (from, to) =
                if write { (bytes.as_mut_ptr(), host) } else { (host, bytes.as_mut_ptr()) };
            // SAFETY: `find` checked the one, and the other is `bytes`.
            unsafe {
                match size {
                    4 => to.cast::<u32>().write_unaligned(from.cast::<u32>().read_unaligned()),
                    8 => to.cast::<u64>().write_unaligned(from.cast::<u64>().read_unaligned()),
                    _ => ptr::copy_nonoverlapping(from, to, bytes.len()),
                }
            }
            return Ok(());
        }
        let fault = FaultKind::BadAddress { space, address, size, write };
        // Past the LDS, reads give zero and writes are dropped. Tuned code relies on both.
        let width = if space == Space::Lds { u32::MAX.into() } else { u64::MAX };
        if space == Space::Lds
            && (self.lds.room[0]..=width + 1 - u64::from(size)).contains(&address)
        {
            bytes.fill(0);
            return Ok(());
        } else if size == 1 {
            return Err(fault);
        }
        let step = if size > 4 { 4 } else { 1 };
        for (piece, offset) in bytes.chunks_mut(step).zip((0..).step_by(step)) {
            self.transfer(space, address.wrapping_add(offset) & width, lane, piece, write)
                .or(Err(fault))?;
        }
        Ok(())
    }

    pub(crate) fn read_word(&mut self, address: u64) -> Result<u32, FaultKind> {
        let mut bytes = [0; 4];
        self.transfer(Space::Global, address, 0, &mut bytes, false)?;
        Ok(u32::from_le_bytes(bytes))
    }

    /// Fills as many whole words of `bytes` as can be read, and returns their length.
    pub(crate) fn read_prefix(&mut self, address: u64, bytes: &mut [u8]) -> usize {
        let words = bytes.chunks_exact_mut(4).zip((0..).step_by(4));
        let read = words
            .map(|(word, offset)| self.transfer(Space::Global, address + offset, 0, word, false));
        4 * read.take_while(Result::is_ok).count()
    }
}
