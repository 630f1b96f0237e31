//! MessagePack, with a limit on nesting and errors that carry an offset.

use std::io::Cursor;

use serde::Deserialize;

use super::error::{ErrorKind, Result};
use super::limits;

/// Reads the value that starts `data`. Errors call it `what`.
pub(super) fn parse<'data, T: Deserialize<'data>>(
    data: &'data [u8],
    what: &'static str,
) -> Result<T> {
    let mut borrowing = rmp_serde::Deserializer::from_read_ref(data);
    borrowing.set_max_depth(limits::NESTING);
    T::deserialize(&mut borrowing).map_err(|cause| {
        // Only the copying reader can tell how far it came.
        let mut copying = rmp_serde::Deserializer::new(Cursor::new(data));
        copying.set_max_depth(limits::NESTING);
        let _ = T::deserialize(&mut copying);
        ErrorKind::malformed(what, cause).at(copying.position() as usize)
    })
}
