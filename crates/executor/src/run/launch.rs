//! A kernel's descriptor, and the state that it asks each wave to start in.
//!
//! See "Kernel Descriptor" and "Initial Kernel Execution State" in LLVM's AMDGPUUsage. The fields
//! used here lie at the same offsets in a version 2 `amd_kernel_code_t`.

use amdgcn::decode::Generation;

use super::code::Code;
use crate::state::memory::Memory;
use crate::state::resource::PRIVATE_RESOURCE;
use crate::state::wave::{Reg, Wave, join};
use crate::value::allocation::Allocation;
use crate::value::lanes::Row;
use crate::value::mode::Mode;
use crate::value::simd::for_each_simd;
use crate::{Dispatch, FaultKind};

const MAX_WORK_ITEMS: u64 = 1024;
const MAX_PRIVATE: u32 = 256 << 10;
/// Up to 31 user SGPRs, and five that the hardware adds.
const INITIAL_SGPRS: usize = 36;
/// The first of the three trap registers in which gfx12 gives the workgroup's ids.
const TTMP7: Reg = Reg::sgpr(115);

pub(crate) struct Launch {
    pub(crate) entry: u64,
    pub(crate) mode: Mode,
    /// The grid in workgroups.
    pub(crate) groups: [u32; 3],
    /// Both are rounded up as the hardware does, since compilers rely on it when they widen loads.
    pub(crate) lds_size: u32,
    pub(crate) private_size: u32,
    grid: [u32; 3],
    workgroup: [u32; 3],
    sgprs: [u32; INITIAL_SGPRS],
    many_sgprs: bool,
    /// Where each of the workgroup's ids goes, and then the word of information about it.
    system_sgprs: [Reg; 4],
    /// If the ids go to trap registers instead, the bits that y and z may take of theirs.
    trap_ids: Option<u32>,
    id_layout: IdLayout,
    halves: usize,
    allocation: Allocation,
    prepare: unsafe fn(&Start, &mut Wave, u32),
}

/// Which work-item ids a wave gets, and whether they share `v0`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct IdLayout {
    dimensions: usize,
    packed: bool,
}

/// What the waves of one shape of workgroup start with, ready to copy.
#[derive(Default)]
pub(crate) struct WaveStates {
    key: ([u32; 3], IdLayout, u32),
    waves: Vec<WaveState>,
}

struct WaveState {
    /// The work-item ids of each half.
    ids: [[Row; 3]; 2],
    exec: u64,
    /// The word about the workgroup, and what gfx12 has in a trap register instead.
    information: [u32; 2],
}

/// The place of the `index`th cell in a box of this size.
pub(crate) fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [x, y] = [size[0], size[1]].map(u64::from);
    [index % x, index / x % y, index / x / y].map(|it| it as u32)
}

fn read_words(memory: &mut Memory, address: u64, words: &mut [u32]) -> Result<(), FaultKind> {
    for (word, offset) in words.iter_mut().zip((0..).step_by(4)) {
        *word = memory.read_word(address.wrapping_add(offset))?;
    }
    Ok(())
}

impl Launch {
    pub(crate) fn new(
        code: &Code,
        dispatch: &Dispatch,
        memory: &mut Memory,
    ) -> Result<Self, FaultKind> {
        let (family, mut descriptor) = (code.isa.family(), [0; 16]);
        read_words(memory, dispatch.kernel_object, &mut descriptor)?;
        let [lds, private, _, _, entry_low, entry_high, .., rsrc3, rsrc1, rsrc2, properties, _] =
            descriptor;
        let lds = lds.max(dispatch.group_segment_size);
        let private = private.max(dispatch.private_segment_size);
        let workgroup = dispatch.workgroup.map(u32::from);
        let work_items: u64 = dispatch.workgroup.map(u64::from).iter().product();
        let require = |holds: bool, cause| holds.then_some(()).ok_or(FaultKind::BadDispatch(cause));
        require(
            (1..=MAX_WORK_ITEMS).contains(&work_items),
            "a workgroup has 1 to 1024 work-items",
        )?;
        require(
            lds <= code.isa.processor().workgroup_lds(),
            "a workgroup has at most 64 KiB of LDS, or 160 KiB on gfx950",
        )?;
        require(private <= MAX_PRIVATE, "a work-item has at most 256 KiB of scratch")?;
        let groups = [0, 1, 2].map(|axis| dispatch.grid[axis].div_ceil(workgroup[axis]));
        let count: u128 = groups.map(u128::from).iter().product();
        require(count < 1 << 62, "a grid has fewer than 2^62 workgroups")?;
        let gfx12 = family.generation() == Generation::Gfx12;
        require(
            !gfx12 || groups[1].max(groups[2]) <= 1 << 16,
            "a grid on gfx12 has at most 65,536 workgroups in y and in z",
        )?;

        let rdna = family.generation() >= Generation::Gfx10;
        let wave32 = rdna && properties & 1 << 10 != 0;
        let allocation = Allocation::new(code.isa, !wave32, rsrc1, rsrc3);
        let mut launch = Self {
            entry: dispatch.kernel_object.wrapping_add(join([entry_low, entry_high])),
            mode: Mode::initial(rsrc1, !wave32, allocation)
                .of_family(family)
                .with_sramecc(code.sramecc),
            groups,
            lds_size: lds.next_multiple_of(family.lds_step()),
            private_size: private.next_multiple_of(16),
            grid: dispatch.grid,
            workgroup,
            sgprs: [0; INITIAL_SGPRS],
            many_sgprs: false,
            system_sgprs: [Reg::SINK; 4],
            // Compilers read y unmasked unless they have asked for z.
            trap_ids: gfx12.then_some(if rsrc2 & 1 << 9 != 0 { !0 } else { 0xffff }),
            id_layout: IdLayout {
                dimensions: (rsrc2 as usize >> 11 & 3).min(2) + 1,
                packed: family.has_unified_registers() || family.generation() >= Generation::Gfx11,
            },
            halves: if wave32 { 1 } else { 2 },
            allocation,
            prepare: [baseline, avx2, avx512][code.simd as usize],
        };
        let filled = launch.fill_user_sgprs(properties, dispatch);
        let (preloaded, first_preloaded) = (properties as usize >> 16 & 0x7f, properties >> 23);
        if family.has_unified_registers() && preloaded != 0 {
            let words = launch.sgprs.get_mut(filled..filled + preloaded);
            let words = words.ok_or(FaultKind::BadDispatch("too many preloaded arguments"))?;
            let address = dispatch.kernarg_address.wrapping_add(4 * u64::from(first_preloaded));
            read_words(memory, address, words)?;
            // The first 256 bytes are for firmware that does not preload.
            launch.entry = launch.entry.wrapping_add(256);
        }
        // The scratch wave offset comes last, and stays zero: each wave has its own scratch.
        let count = (rsrc2 >> 1 & 31) + (rsrc2 & 0x781).count_ones();
        launch.many_sgprs = (count as usize).max(filled + preloaded) > 16;
        let enabled = (0..4).filter(|index| rsrc2 >> (7 + index) & 1 != 0);
        for (index, sgpr) in enabled.zip(rsrc2 as u8 >> 1 & 31..) {
            launch.system_sgprs[index] = Reg::sgpr(sgpr);
        }
        if gfx12 {
            launch.system_sgprs = [TTMP7.plus(2), TTMP7, Reg::SINK, TTMP7.plus(1)];
        }
        Ok(launch)
    }

    /// Returns how many it filled.
    fn fill_user_sgprs(&mut self, properties: u32, dispatch: &Dispatch) -> usize {
        let words = |value: u64| [value as u32, (value >> 32) as u32];
        let values: [&[u32]; 10] = [
            &PRIVATE_RESOURCE,
            &words(dispatch.packet_address),
            &words(dispatch.queue_address),
            &words(dispatch.kernarg_address),
            &words(dispatch.dispatch_id),
            // Flat scratch needs no base, since private addresses count from the wave's scratch.
            &[0, self.private_size],
            &[self.private_size],
            &self.groups[..1],
            &self.groups[1..2],
            &self.groups[2..],
        ];
        let enabled = values.iter().enumerate().filter(|(bit, _)| properties >> bit & 1 != 0);
        let words = enabled.flat_map(|(_, words)| words.iter());
        self.sgprs.iter_mut().zip(words).map(|(sgpr, word)| *sgpr = *word).count()
    }

    pub(crate) fn wave_size(&self) -> u32 {
        if self.mode.wave64() { 64 } else { 32 }
    }

    /// The size of a workgroup, which is smaller at the far edges of some grids.
    pub(crate) fn shape(&self, id: [u32; 3]) -> [u32; 3] {
        [0, 1, 2]
            .map(|axis| self.workgroup[axis].min(self.grid[axis] - id[axis] * self.workgroup[axis]))
    }

    /// What the waves of one workgroup start with.
    #[inline]
    pub(crate) fn group<'a>(
        &'a self,
        id @ [x, y, z]: [u32; 3],
        shape: [u32; 3],
        states: &'a mut WaveStates,
    ) -> Start<'a> {
        if states.key != (shape, self.id_layout, self.wave_size()) {
            states.fill(shape, self.id_layout, self.wave_size());
        }
        let id = self.trap_ids.map_or(id, |bits| [x, (z << 16 | y) & bits, 0]);
        Start { launch: self, states: &states.waves, id, waves: states.waves.len() as u32 }
    }
}

pub(crate) struct Start<'a> {
    launch: &'a Launch,
    states: &'a [WaveState],
    /// The words that go to `Launch::system_sgprs`.
    id: [u32; 3],
    pub(crate) waves: u32,
}

impl Start<'_> {
    /// Sets the registers of the workgroup's `index`th wave.
    #[inline(always)]
    pub(crate) fn prepare(&self, wave: &mut Wave, index: u32) {
        // SAFETY: it is for a `Simd` that the CPU has.
        unsafe { (self.launch.prepare)(self, wave, index) }
    }
}

/// Rows are copied with the vectors that will read them, since a load stalls on several narrower stores.
macro_rules! prepare {
    ($(#[$attribute:meta])* $name:ident, $lanes:ty) => {
        $(#[$attribute])*
        unsafe fn $name(start: &Start, wave: &mut Wave, index: u32) {
            prepare(start, wave, index)
        }
    };
}

for_each_simd!(prepare);

#[inline(always)]
fn prepare(start: &Start, wave: &mut Wave, index: u32) {
    let (launch, state) = (start.launch, &start.states[index as usize]);
    (wave.halves, wave.allocation) = (launch.halves, launch.allocation);
    // Most kernels have no more than sixteen.
    *wave.sgprs_mut::<16>(Reg::sgpr(0)) = *launch.sgprs.first_chunk().expect("sixteen");
    if launch.many_sgprs {
        wave.sgprs[16..INITIAL_SGPRS].copy_from_slice(&launch.sgprs[16..]);
    }
    let ([x, y, z], information) =
        (start.id, state.information[usize::from(launch.trap_ids.is_some())]);
    for (reg, value) in launch.system_sgprs.into_iter().zip([x, y, z, information]) {
        wave.set32(reg, value);
    }
    *wave.sgprs_mut(Reg::SIGNALLED) = [0, 0, index];
    wave.set64(Reg::EXEC, state.exec);
    let has_three = !launch.id_layout.packed && launch.id_layout.dimensions > 1;
    for (half, ids) in state.ids.iter().enumerate() {
        if half < launch.halves {
            let rows = wave.rows_mut(Reg::vgpr(0), half);
            rows[0] = ids[0];
            if has_three {
                (rows[1], rows[2]) = (ids[1], ids[2]);
            }
        }
    }
}

impl WaveStates {
    #[cold]
    fn fill(&mut self, shape: [u32; 3], layout: IdLayout, size: u32) {
        let (work_items, mut place) = (shape.iter().product::<u32>(), [0; 3]);
        let count = work_items.div_ceil(size);
        self.key = (shape, layout, size);
        self.waves.clear();
        for index in 0..count {
            let mut ids = [[Row::default(); 3]; 2];
            for lane in 0..size as usize {
                for (axis, id) in place.into_iter().enumerate().take(layout.dimensions) {
                    let (register, shift) = if layout.packed { (0, 10 * axis) } else { (axis, 0) };
                    ids[lane / 32][register].0[lane % 32] |= id << shift;
                }
                advance(&mut place, shape);
            }
            let exec = !0 >> (64 - size.min(work_items - index * size));
            let information = [u32::from(index == 0) << 31 | index << 20 | count, index << 25];
            self.waves.push(WaveState { ids, exec, information });
        }
    }
}

/// Steps to the next cell of a box, and from the last to the first.
#[inline]
pub(crate) fn advance(place: &mut [u32; 3], size: [u32; 3]) {
    for (place, size) in place.iter_mut().zip(size) {
        *place += 1;
        if *place < size {
            return;
        }
        *place = 0;
    }
}
