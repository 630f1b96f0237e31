//! Kernel arguments that come with their sizes.

use std::slice;

use super::grid::Grid;
use crate::agent::Shape;
use crate::error::{Result, error};
use crate::state::Kernel;
use hipstate_format::Layout;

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
        put(packed, parameter.offset(), value);
    }
    Ok(())
}

/// The same for HIP's array of pointers. Returns false if one of them is null.
///
/// # Safety
///
/// `pointers` is null or has a pointer for each parameter, which is null or points to its value.
#[inline(always)]
pub(super) unsafe fn place_pointed(
    layout: &Layout,
    pointers: *const *const u8,
    packed: &mut [u8],
) -> bool {
    if pointers.is_null() {
        return layout.explicit().is_empty();
    }
    for (index, parameter) in layout.explicit().iter().enumerate() {
        // SAFETY: the caller's promise.
        let value = unsafe { *pointers.add(index) };
        if value.is_null() {
            return false;
        }
        // SAFETY: likewise.
        put(packed, parameter.offset(), unsafe { slice::from_raw_parts(value, parameter.size()) });
    }
    true
}

/// Known sizes need no call.
#[inline(always)]
fn put(packed: &mut [u8], offset: usize, value: &[u8]) {
    let place = &mut packed[offset..offset + value.len()];
    if let (Ok(place), Ok(value)) = (<&mut [u8; 8]>::try_from(&mut *place), value.try_into()) {
        *place = value;
    } else if let (Ok(place), Ok(value)) = (<&mut [u8; 4]>::try_from(&mut *place), value.try_into())
    {
        *place = value;
    } else {
        place.copy_from_slice(value);
    }
}
