//! What can be learnt about a kernel from the GPU's memory alone.

use std::ffi::CStr;

use test_driver::STACK_CAP;

use super::stop::{Denied, Stop};
use crate::gpu::Gpu;

const ELF_MAGIC: u32 = u32::from_le_bytes(*b"\x7fELF");
const PT_DYNAMIC: u32 = 2;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_STRSZ: u64 = 10;

/// The fields of a kernel descriptor, or of the older `amd_kernel_code_t`.
pub(super) struct Kernel {
    pub(super) group_segment_size: u32,
    pub(super) private_segment_size: u32,
    pub(super) kernarg_size: u32,
    pub(super) wave_size: u32,
    /// One of ROCr's own kernels, whose header has no version and whose code follows at once.
    pub(super) is_blit: bool,
}

impl Kernel {
    pub(super) fn read(gpu: &Gpu, address: u64) -> Result<Self, Stop> {
        let unmapped = || Stop::unmapped(address, "the kernel object");
        if !gpu.with(address, |image| Some(image.is_executable())).ok_or_else(unmapped)? {
            let reason = format!("the kernel object at {address:#x} is not executable");
            return Err(Stop::MemoryFault(address, Denied::NoExecute, reason));
        }
        let words: [u32; 16] = gpu.read(address).ok_or_else(unmapped)?;
        // A descriptor lies in another segment than its code, so never 256 bytes before it.
        let is_kernel_code = words[4..6] == [256, 0];
        let (group_segment_size, private_segment_size, kernarg_size) = if is_kernel_code {
            let [private, group, _, kernargs] = gpu.read(address + 60).ok_or_else(unmapped)?;
            (group, private, kernargs)
        } else {
            let has_dynamic_stack = words[14] & 1 << 11 != 0;
            (words[0], if has_dynamic_stack { words[1].min(STACK_CAP) } else { words[1] }, words[2])
        };
        Ok(Self {
            group_segment_size,
            private_segment_size,
            kernarg_size,
            wave_size: if gpu.major >= 10 && words[14] & 1 << 10 != 0 { 32 } else { 64 },
            is_blit: is_kernel_code && words[..4] == [0; 4],
        })
    }
}

/// The symbol of a kernel object, without `.kd`, from the loaded image that holds it.
pub(super) fn name(gpu: &Gpu, address: u64) -> Option<String> {
    let first = gpu.with(address, |image| Some(image.start))?;
    let mut pages = (first / 4096..=address / 4096).rev().map(|page| page * 4096);
    let base = pages.find(|page| gpu.read(*page) == Some(ELF_MAGIC))?;

    let headers = base + gpu.read::<u64>(base + 32)?;
    let count: u16 = gpu.read(base + 56)?;
    let mut headers = (0..u64::from(count)).map(|index| headers + 56 * index);
    let dynamic = headers.find(|header| gpu.read(*header) == Some(PT_DYNAMIC))?;
    let dynamic = base + gpu.read::<u64>(dynamic + 16)?;
    let entry = |wanted| {
        let entries = (0..).map_while(|index| gpu.read::<[u64; 2]>(dynamic + 16 * index));
        Some(entries.take_while(|[tag, _]| *tag != 0).find(|[tag, _]| *tag == wanted)?[1])
    };

    // Linkers put the names after the symbols.
    let (symbols, names, len) = (entry(DT_SYMTAB)?, entry(DT_STRTAB)?, entry(DT_STRSZ)?);
    let mut symbols = (base + symbols..base + names).step_by(24);
    let symbol = symbols.find(|symbol| gpu.read(symbol + 8) == Some(address - base))?;
    let offset = u64::from(gpu.read::<u32>(symbol)?);
    let text = gpu.read_bytes(base + names + offset, len.checked_sub(offset)?.min(1 << 16))?;
    let name = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
    Some(name.strip_suffix(".kd").unwrap_or(&name).into())
}
