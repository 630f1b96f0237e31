//! Puts a lane's `printf` together from its packets, and writes it to the host's C streams, so
//! that it keeps its place among the host's own output.

use rustc_hash::FxHashMap;

use super::printf;
use crate::error::{Result, error};

// A packet's first word has these flags, 3 bits of length at bit 5, and the message's number above.
const BEGIN: u64 = 1;
const END: u64 = 2;
/// In the message's own first word.
const TO_STANDARD_ERROR: u8 = 1;
/// The rest of a longer message is dropped.
const MAX_BYTES: usize = 16 << 20;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

#[derive(Default)]
pub(super) struct Messages {
    unfinished: FxHashMap<u64, Vec<u8>>,
    count: u64,
    has_written: bool,
}

impl Messages {
    /// Returns the first word for the next packet, or after the last what `printf` returns.
    pub(super) fn receive(
        &mut self,
        [mut descriptor, words @ ..]: [u64; 8],
        on_assertion: impl Fn(),
    ) -> Result<u64> {
        if descriptor & BEGIN != 0 {
            self.count += 1;
            self.unfinished.insert(self.count, Vec::new());
            descriptor = self.count << 8 | descriptor & 0xff & !BEGIN;
        }
        let number = descriptor >> 8;
        let stray = || error!(KernelFailed, "a kernel went on with a printf that it never began");
        let message = self.unfinished.get_mut(&number).ok_or_else(stray)?;
        if message.len() < MAX_BYTES {
            message.extend(bytemuck::cast_slice::<_, u8>(&words[..descriptor as usize >> 5 & 7]));
        }
        if descriptor & END == 0 {
            return Ok(descriptor);
        }
        let message = self.unfinished.remove(&number).unwrap_or_default();
        let Some(([control, ..], rest)) = message.split_first_chunk::<8>() else { return Ok(0) };
        let text = printf::format(rest);
        // HIP's headers write nothing else there.
        let is_assertion = control & TO_STANDARD_ERROR != 0;
        is_assertion.then(on_assertion);
        self.has_written = true;
        // SAFETY: the streams are libc's, and the bytes the vector's.
        unsafe {
            let stream = if is_assertion { stderr } else { stdout };
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
        }
        Ok(text.len() as u64)
    }

    /// So that a kernel that never ends has still shown its output.
    pub(super) fn flush(&mut self) {
        if std::mem::take(&mut self.has_written) {
            // SAFETY: the stream is libc's.
            unsafe { libc::fflush(stdout) };
        }
    }
}
