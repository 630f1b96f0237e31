//! The effect of ROCr's own copy and fill kernels, for a GPU that executes nothing.
//!
//! ROCr loads code objects with them, so even such a GPU cannot skip them.

use super::packet::Launch;
use super::stop::Stop;
use crate::gpu::Gpu;

/// `s_waitcnt`, before and since gfx11.
fn is_wait(instruction: u32) -> bool {
    matches!(instruction >> 16, 0xbf8c | 0xbf89)
}

/// The three kernels are told apart by how many two-word loads of their arguments they start with.
pub(super) fn imitate(gpu: &Gpu, launch: &Launch) -> Result<(), Stop> {
    let code = launch.kernel_object + 256;
    let code: [u32; 9] = gpu.read(code).ok_or_else(|| Stop::unmapped(code, "a blit's code"))?;
    let argument = |index: u64| {
        let address = launch.kernarg_address + 8 * index;
        gpu.read::<u64>(address).ok_or_else(|| Stop::unmapped(address, "a blit's argument"))
    };
    // ROCr waits for its blits, so their memory stays mapped.
    let locate = |address, len| {
        gpu.access(address, len, |host| host)
            .ok_or_else(|| Stop::unmapped(address, "a blit's memory"))
    };
    if is_wait(code[4]) {
        let (start, end, value) = (argument(0)?, argument(2)?, argument(3)? as u32);
        let words = locate(start, end - start)?.cast::<u32>();
        // SAFETY: mapped, and ROCr refuses a fill that is not aligned.
        unsafe { std::slice::from_raw_parts_mut(words, (end - start) as usize / 4) }.fill(value);
    } else {
        let (source, destination) = (argument(0)?, argument(1)?);
        let len = argument(if is_wait(code[8]) { 4 } else { 8 })? - source;
        let (source, destination) = (locate(source, len)?, locate(destination, len)?);
        // SAFETY: both ranges are mapped.
        unsafe { source.copy_to(destination, len as usize) };
    }
    Ok(())
}
