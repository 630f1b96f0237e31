//! Kernel arguments that come with their sizes.

use super::grid::Grid;
use crate::agent::Shape;
use crate::error::{Result, error};
use crate::state::Kernel;

/// A value that can be passed to a kernel: plain data, a [`DeviceAddress`](crate::DeviceAddress),
/// or a [`Buffer`](crate::Buffer), which stands for its address.
pub trait KernelArgument {
    /// The bytes that the kernel gets.
    fn bytes(&self) -> &[u8];
}

impl<T: bytemuck::NoUninit> KernelArgument for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

/// Checks a launch, and packs its arguments into zeroed bytes.
#[inline(always)]
pub(super) fn pack<'a>(
    kernel: &Kernel,
    grid: Grid,
    values: impl ExactSizeIterator<Item = &'a [u8]>,
    packed: &mut [u8],
) -> Result<Shape> {
    place(kernel, values, packed).map_err(|error| error.in_kernel(kernel.name()))?;
    grid.check(kernel).map_err(|limit| grid.explain(limit, kernel))
}

/// Puts each value at its parameter's offset.
#[inline(always)]
fn place<'a>(
    kernel: &Kernel,
    values: impl ExactSizeIterator<Item = &'a [u8]>,
    packed: &mut [u8],
) -> Result<()> {
    let parameters = kernel.layout().explicit();
    if values.len() != parameters.len() {
        return Err(error!(
            InvalidArgument,
            "it takes {} arguments, and was given {}",
            parameters.len(),
            values.len()
        ));
    }
    for (number, (parameter, value)) in (1..).zip(parameters.iter().zip(values)) {
        let (size, given) = (parameter.size(), value.len());
        if size != given {
            return Err(error!(
                InvalidArgument,
                "argument {number} takes {size} bytes, and was given {given}"
            ));
        }
        // Known sizes need no call.
        let place = &mut packed[parameter.offset()..];
        match size {
            4 => place[..4].copy_from_slice(value),
            8 => place[..8].copy_from_slice(value),
            _ => place[..size].copy_from_slice(value),
        }
    }
    Ok(())
}
