//! Pointers as C callers pass them. Only a call through the C ABI makes one, and its caller
//! promises that it is null or valid, so the functions behind the entry points can be safe.
//!
//! The promise covers the length and the type that the call's contract gives a pointer. So what is
//! passed to `slice`, `at` and `cast` must come from that contract: the compiler cannot check it, and
//! these types must not leave this crate.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::slice;

/// The largest address space of an x86-64 process. A longer array is commonly a negative count.
const MOST_BYTES: usize = 1 << 56;

/// An address that the caller gave, of its own memory or of an agent's. It stands for as many bytes as
/// the call's other arguments say.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Address(u64);

impl Address {
    pub(super) fn get(self) -> u64 {
        self.0
    }
}

/// HIP's `dim3`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Dim3(pub [u32; 3]);

/// A pointer was null, or an array longer than any can be.
pub(super) struct Null;

/// Where a result goes.
#[repr(transparent)]
pub(super) struct Out<T>(*mut T);

impl<T> Out<T> {
    /// # Safety
    ///
    /// It must be an argument that the C caller passed as such a pointer.
    pub(super) unsafe fn from_address(address: usize) -> Self {
        Self(address as *mut T)
    }

    pub(super) fn address(&self) -> usize {
        self.0 as usize
    }

    pub(super) fn null() -> Self {
        Self(std::ptr::null_mut())
    }

    /// # Safety
    ///
    /// `place` must be valid for as long as the result is used.
    pub(super) unsafe fn new(place: *mut T) -> Self {
        Self(place)
    }

    pub(super) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// For a check that must come before any work.
    pub(super) fn require(&self) -> Result<(), Null> {
        if self.is_null() { Err(Null) } else { Ok(()) }
    }

    pub(super) fn set(&self, value: T) -> Result<(), Null> {
        self.require()?;
        self.offer(value);
        Ok(())
    }

    /// For a result that the caller may decline.
    pub(super) fn offer(&self, value: T) {
        if !self.is_null() {
            // SAFETY: see the module.
            unsafe { self.0.write_unaligned(value) };
        }
    }

    /// The same place, where another argument says what type it has.
    pub(super) fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }

    /// An element of the array that starts here.
    pub(super) fn at(&self, index: usize) -> Self {
        Self(if self.is_null() { self.0 } else { self.0.wrapping_add(index) })
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits, and a terminator. Returns whether all of it did.
    pub(super) fn set_text(&self, text: &str, capacity: usize) -> Result<bool, Null> {
        let length = text.len().min(capacity.checked_sub(1).ok_or(Null)?);
        let bytes = text.bytes().take(length).chain([0]);
        bytes.enumerate().try_for_each(|(index, byte)| self.at(index).set(byte))?;
        Ok(length == text.len())
    }
}

/// A value or an array to read.
#[repr(transparent)]
pub(super) struct In<T>(*const T);

impl<T> Copy for In<T> {}

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> In<T> {
    pub(super) fn null() -> Self {
        Self(std::ptr::null())
    }

    pub(super) fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Passes on a value that came in a larger one. The result must not outlive it.
    pub(super) fn of(value: &T) -> Self {
        Self(value)
    }

    pub(super) fn address(&self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub(super) fn get(&self) -> Result<&T, Null> {
        // SAFETY: see the module.
        unsafe { self.0.as_ref() }.ok_or(Null)
    }

    /// The array, whose length another argument gives. An empty one may be null.
    #[inline]
    pub(super) fn slice(&self, length: usize) -> Result<&[T], Null> {
        match length {
            0 => Ok(&[]),
            _ if self.is_null() || length > MOST_BYTES / size_of::<T>() => Err(Null),
            // SAFETY: see the module.
            _ => Ok(unsafe { slice::from_raw_parts(self.0, length) }),
        }
    }

    /// The same place, where another argument says what type it has.
    pub(super) fn cast<U>(&self) -> In<U> {
        In(self.0.cast())
    }
}

impl In<c_char> {
    pub(super) fn text(&self) -> Result<&CStr, Null> {
        self.get()?;
        // SAFETY: see the module.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }

    pub(super) fn path(&self) -> Result<&Path, Null> {
        Ok(Path::new(OsStr::from_bytes(self.text()?.to_bytes())))
    }
}

/// For an argument that is both read and written.
impl<T> From<&Out<T>> for In<T> {
    fn from(place: &Out<T>) -> Self {
        Self(place.0)
    }
}

#[cfg(test)]
mod tests {
    use super::In;

    #[test]
    fn a_negative_count_makes_no_slice() {
        let values = [1u64, 2];
        let array = In(values.as_ptr());
        assert_eq!(array.slice(2).ok(), Some(&values[..]));
        for count in [-1, isize::MIN, 1 << 61] {
            assert!(array.slice(count as usize).is_err(), "{count}");
        }
    }
}
