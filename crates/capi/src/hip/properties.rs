//! What a device says of itself: one table, read as an attribute or laid out as `hipDeviceProp_t`.

use super::code::Code;
use super::device::pci_address;
use super::entry::{Abi, Call, Outcome};
use super::thread::device;
use crate::argument::{In, Out};
use crate::shared::devices;
use hipstate_core::runtime::{Device, MAX_IMAGE_DEPTH, MAX_IMAGE_SIDE};

/// The layouts of `hipDeviceProp_t`.
#[derive(Clone, Copy)]
enum Layout {
    Hcc,
    R0000,
    R0600,
}

/// The fact is not an attribute, or not in that layout.
const NO: usize = usize::MAX;
const INT: usize = 4;
const SIZE: usize = 8;

struct Fact {
    attribute: usize,
    /// By layout.
    offsets: [usize; 3],
    width: usize,
    value: u64,
}

/// `hipDeviceArch_t`: all but funnel shift, `__syncthreads_count`, surfaces and dynamic parallelism.
const ARCH_BITS: u64 = 0b0_1001_0111_1111_1111;

/// The bytes of a texture over linear memory, as far as an `int` can say.
pub(super) const MAX_LINEAR_TEXTURE: u32 = i32::MAX as u32;

#[rustfmt::skip]
fn facts(abi: Abi, device: &Device) -> Vec<Fact> {
    let (agent, [domain, bus, slot, _]) = (&device.agent, pci_address(device));
    let properties = agent.properties();
    let card = &properties.card;
    let nvidia = agent.target().nvidia().map(|arch| (arch.number / 10, arch.number % 10, 0));
    let (major, minor, stepping) = nvidia.or(agent.target().version()).unwrap_or_default();
    let (memory, shared) = (agent.memory_size() as u64, properties.shared_memory_size);
    let (workgroup, clock) = (properties.max_workgroup_size, card.clock_mhz * 1000);
    let resident = properties.waves_per_compute_unit * properties.wave_size;
    let most = i32::MAX as u32;
    let (depth, rows) = if nvidia.is_some() { (64, 65_535) } else { (workgroup, most) };
    // A compute unit or a workgroup processor has four SIMDs. Before 7.0 AMD's HIP took each to
    // have only the 256 registers that an instruction can name.
    let vgprs = agent.target().resources().map(|it| it.vgprs);
    let registers = vgprs.filter(|_| abi == Abi::V7).unwrap_or(256) * 64 * 4;
    let addressable = match (major, minor) {
        _ if nvidia.is_some() => 255,
        (9, _) => vgprs.unwrap_or(256),
        (12, 5..) => 1024,
        _ => 256,
    };
    let smallest_block = if abi == Abi::V7 { properties.wave_size } else { workgroup };
    let spans_devices = properties.cooperative && nvidia.is_none();
    let physical = card.physical_compute_units.unwrap_or(properties.compute_units);
    let has_images = agent.texture_unit().is_ok();
    let [side, deep, linear] = [MAX_IMAGE_SIDE as u32, MAX_IMAGE_DEPTH as u32, MAX_LINEAR_TEXTURE]
        .map(|most| most * u32::from(has_images));

    macro_rules! facts {
        ($($attribute:expr, $offsets:expr, $width:expr, $value:expr;)+) => {
            vec![$(Fact { attribute: $attribute, offsets: $offsets, width: $width, value: $value.into() }),+]
        };
    }
    facts! {
        84,    [256, 256, 288],  SIZE, memory;                  // totalGlobalMem
        74,    [264, 264, 296],  SIZE, shared;                  // sharedMemPerBlock
        71,    [272, 272, 304],  INT,  registers;               // regsPerBlock
        87,    [276, 276, 308],  INT,  properties.wave_size;
        56,    [280, 280, 320],  INT,  workgroup;               // maxThreadsPerBlock
        26,    [284, 284, 324],  INT,  workgroup;               // maxThreadsDim
        27,    [288, 288, 328],  INT,  workgroup;
        28,    [292, 292, 332],  INT,  depth;
        29,    [296, 296, 336],  INT,  most;                    // maxGridSize
        30,    [300, 300, 340],  INT,  rows;
        31,    [304, 304, 344],  INT,  rows;
        5,     [308, 308, 348],  INT,  clock;
        60,    [312, 312, 608],  INT,  card.memory_clock_mhz * 1000;
        59,    [316, 316, 612],  INT,  card.memory_bus_bits;
        83,    [320, 320, 352],  SIZE, memory.min(most.into()); // totalConstMem
        23,    [328, 328, 360],  INT,  major;
        61,    [332, 332, 364],  INT,  minor;
        63,    [336, 336, 388],  INT,  properties.compute_units;
        19,    [340, 340, 616],  INT,  card.l2_size;
        57,    [344, 344, 624],  INT,  resident;                // maxThreadsPerMultiProcessor
        6,     [348, 348, 404],  INT,  0u32;                    // computeMode
        10000, [352, 352, 1424], INT,  1_000_000u32;            // clockInstructionRate
        NO,    [356, 356, 1428], INT,  ARCH_BITS;
        8,     [360, 360, 576],  INT,  true;                    // concurrentKernels
        69,    [364, 364, 592],  INT,  domain;
        67,    [368, 368, 584],  INT,  bus;
        68,    [372, 372, 588],  INT,  slot;
        10002, [376, 376, 1416], SIZE, shared;                  // maxSharedMemoryPerMultiProcessor
        17,    [384, 384, 656],  INT,  false;                   // isMultiGpuBoard
        3,     [388, 388, 400],  INT,  true;                    // canMapHostMemory
        10003, [392, 392, NO],   INT,  major * 100 + minor * 10 + stepping; // gcnArch
        16,    [396, 652, 396],  INT,  card.integrated;
        10,    [400, 656, 688],   INT,  properties.cooperative;
        11,    [404, 660, 692],   INT,  spans_devices;                 // cooperativeMultiDeviceLaunch
        58,    [NO, 712, 312],   SIZE, most;                    // memPitch
        81,    [NO, 720, 368],   SIZE, 256u32;                  // textureAlignment
        82,    [NO, 728, 376],   SIZE, 256u32;                  // texturePitchAlignment
        10014, [NO; 3],          INT,  has_images;
        39,    [408, 668, 408],  INT,  side;                    // maxTexture1D
        41,    [NO, 664, 416],   INT,  linear;                  // maxTexture1DLinear
        42,    [NO, NO, 412],    INT,  side;                    // maxTexture1DMipmap
        43,    [412, 672, 420],  INT,  side;                    // maxTexture2D
        44,    [416, 676, 424],  INT,  side;
        49,    [420, 680, 456],  INT,  side;                    // maxTexture3D
        50,    [424, 684, 460],  INT,  side;
        51,    [428, 688, 464],  INT,  deep;
        40,    [NO, NO, 484],    INT,  side;                    // maxTexture1DLayered
        NO,    [NO, NO, 488],    INT,  deep;
        46,    [NO, NO, 492],    INT,  side;                    // maxTexture2DLayered
        NO,    [NO, NO, 496],    INT,  side;
        NO,    [NO, NO, 500],    INT,  deep;
        32,    [NO, NO, 512],    INT,  side;                    // maxSurface1D
        34,    [NO, NO, 516],    INT,  side;                    // maxSurface2D
        NO,    [NO, NO, 520],    INT,  side;
        36,    [NO, NO, 524],    INT,  side;                    // maxSurface3D
        NO,    [NO, NO, 528],    INT,  side;
        NO,    [NO, NO, 532],    INT,  deep;
        33,    [NO, NO, 536],    INT,  side;                    // maxSurface1DLayered
        NO,    [NO, NO, 540],    INT,  deep;
        35,    [NO, NO, 544],    INT,  side;                    // maxSurface2DLayered
        NO,    [NO, NO, 548],    INT,  side;
        NO,    [NO, NO, 552],    INT,  deep;
        79,    [NO, NO, 568],    SIZE, 256u32;                  // surfaceAlignment
        10012, [NO, 768, 1468],  INT,  card.revision;
        24,    [NO, 772, 652],   INT,  true;                    // managedMemory
        13,    [NO, 776, 708],   INT,  false;                   // directManagedMemAccessFromHost
        9,     [NO, 780, 676],   INT,  true;                    // concurrentManagedAccess
        12,    [NO, NO, 384],    INT,  true;                    // deviceOverlap
        2,     [NO, NO, 600],    INT,  1u32;                    // asyncEngineCount
        85,    [NO, NO, 604],    INT,  true;                    // unifiedAddressing
        78,    [NO, NO, 628],    INT,  true;                    // streamPrioritiesSupported
        14,    [NO, NO, 632],    INT,  true;                    // globalL1CacheSupported
        20,    [NO, NO, 636],    INT,  true;                    // localL1CacheSupported
        76,    [NO, NO, 640],    SIZE, shared;                  // sharedMemPerMultiprocessor
        72,    [NO, NO, 648],    INT,  registers;               // regsPerMultiprocessor
        15,    [NO, NO, 664],    INT,  !card.lacks_host_atomics;
        75,    [NO, NO, 696],    SIZE, shared;                  // sharedMemPerBlockOptin
        25,    [NO, NO, 712],    INT,  resident / smallest_block; // maxBlocksPerMultiProcessor
        90,    [NO, NO, 728],    INT,  true;                    // hostRegisterSupported
        88,    [NO, NO, 744],    INT,  true;                    // memoryPoolsSupported
        10015, [NO; 3],          INT,  physical;
        10016, [NO; 3],          INT,  !card.lacks_fine_grained_memory;
        10017, [NO; 3],          INT,  card.wall_clock_khz.unwrap_or(100_000);
        10018, [NO; 3],          INT,  card.xccs.unwrap_or(1);
        10019, [NO; 3],          INT,  addressable;             // VGPRs of a work-item
        10020, [NO; 3],          INT,  card.chip_id;
        10021, [NO; 3],          INT,  card.has_expert_scheduling;
        92,    [NO; 3],          INT,  card.numa_node;
        10011, [NO, 764, 1464],  INT,  card.has_large_bar;
        10005, [NO, 696, 1432],  SIZE, card.hdp_registers[0] as u64;
        10006, [NO, 704, 1440],  SIZE, card.hdp_registers[1] as u64;
        4,     [NO, NO, 684],    INT,  card.integrated;         // canUseHostPointerForRegisteredMem
        62,    [NO, NO, 660],    INT,  slot;                    // multiGpuBoardGroupID
        10007, [NO, 748, 1448],  INT,  spans_devices;           // cooperativeMultiDeviceUnmatchedFunc
        10008, [NO, 752, 1452],  INT,  spans_devices;
        10009, [NO, 756, 1456],  INT,  spans_devices;
        10010, [NO, 760, 1460],  INT,  spans_devices;
        89,    [NO; 3],          INT,  agent.backend().virtual_memory().is_ok();
        91,    [NO, NO, 760],    INT,  1u32;                    // pools are shared by descriptors
        NO,    [NO, NO, 768],    INT,  true;                    // ipcEventSupported
        10013, [NO; 3],          INT,  true;                    // a stream can wait for a value
        70,    [NO, NO, 620],    INT,  card.l2_size;            // persistingL2CacheMaxSize
    }
}

/// Attributes that exist and are 0: no ECC report, watchdog, pageable access, cubemaps or the like.
fn is_absent(attribute: usize) -> bool {
    matches!(attribute, 0 | 1 | 7 | 18 | 22 | 37 | 38 | 45 | 47 | 48 | 52..=54 | 65 | 66 | 73 | 77)
        || matches!(attribute, 80 | 93..=95 | 10022)
}

/// Attributes that are pointers.
const HDP_REGISTERS: [usize; 2] = [10005, 10006];

/// Today's number for each attribute of the HCC era.
const HCC_ATTRIBUTES: [usize; 34] = [
    56, 26, 27, 28, 29, 30, 31, 74, 83, 87, 71, 5, 60, 59, 63, 6, 19, 57, 23, 61, 8, 67, 68, 10002,
    17, 16, 10, 11, 39, 43, 44, 49, 50, 51,
];

pub(super) fn attribute(call: Call, value: Out<i32>, attribute: u32, number: i32) -> Outcome {
    value.require()?;
    let facts = facts(call.abi(), device(number)?);
    let attribute = match call.abi() {
        Abi::Hcc => *HCC_ATTRIBUTES.get(attribute as usize).ok_or(Code::InvalidValue)?,
        _ => attribute as usize,
    };
    let fact = facts.iter().find(|fact| fact.attribute == attribute).map(|fact| fact.value);
    let fact = fact.or(is_absent(attribute).then_some(0)).ok_or(Code::InvalidValue)?;
    if HDP_REGISTERS.contains(&attribute) {
        return Ok(value.cast().set(fact)?);
    }
    Ok(value.set(fact.try_into().unwrap_or(i32::MAX))?)
}

impl Layout {
    fn original(call: Call) -> Self {
        if call.abi() == Abi::Hcc { Self::Hcc } else { Self::R0000 }
    }

    fn size(self) -> usize {
        [432, 792, 1472][self as usize]
    }

    fn write(self, call: Call, properties: Out<u8>, number: i32) -> Outcome {
        properties.require()?;
        let device = device(number)?;
        let mut bytes = vec![0; self.size()];
        let mut put = |offsets: [usize; 3], value: &[u8]| {
            if let Some(place) = bytes.get_mut(offsets[self as usize]..) {
                let length = value.len().min(255);
                place[..length].copy_from_slice(&value[..length]);
            }
        };
        put([0; 3], device.agent.name().as_bytes());
        put([NO, 396, 1160], device.agent.target().to_string().as_bytes());
        put([NO, NO, 256], &device.agent.properties().card.uuid);
        for fact in facts(call.abi(), device) {
            put(fact.offsets, &fact.value.to_le_bytes()[..fact.width]);
        }
        Ok(bytes.iter().enumerate().try_for_each(|(at, &byte)| properties.at(at).set(byte))?)
    }

    /// The first of the devices that fall short of `wanted` in the fewest of its numbers.
    fn choose(self, call: Call, number: Out<i32>, wanted: In<u8>) -> Outcome {
        let wanted = wanted.slice(self.size())?;
        let falls_short = |fact: &&Fact| {
            let bytes = wanted.get(fact.offsets[self as usize]..).map(|it| &it[..fact.width]);
            let asked = bytes.unwrap_or_default().iter().rev().fold(0, |n, &it| n << 8 | it as u64);
            fact.value < asked
        };
        let shortfall = |it: &&Device| facts(call.abi(), it).iter().filter(falls_short).count();
        let best = devices()?.iter().min_by_key(shortfall);
        Ok(number.set(best.map_or(0, |device| device.agent.index() as i32))?)
    }
}

pub(super) fn get(call: Call, properties: Out<u8>, number: i32) -> Outcome {
    Layout::original(call).write(call, properties, number)
}

pub(super) fn get_r0600(call: Call, properties: Out<u8>, number: i32) -> Outcome {
    Layout::R0600.write(call, properties, number)
}

pub(super) fn choose(call: Call, number: Out<i32>, wanted: In<u8>) -> Outcome {
    Layout::original(call).choose(call, number, wanted)
}

pub(super) fn choose_r0600(call: Call, number: Out<i32>, wanted: In<u8>) -> Outcome {
    Layout::R0600.choose(call, number, wanted)
}
