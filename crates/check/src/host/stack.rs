//! The host's call stacks: return addresses while it runs, and names and lines for a report.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use hipstate_format::function_at;
use memmap2::Mmap;
use rustc_hash::FxHashMap;

use super::objects::{Object, loaded_objects};
use crate::checks::Checks;
use crate::finding::{Action, Frame};
use crate::lines::Lines;

/// With hipstate's own, of which an unoptimised build has twenty.
const MAX_FRAMES: usize = 48;
/// Parts of the names of what lies between the program's call and the runtime.
const GLUE: [&str; 4] = ["__device_stub__", "8hipstate", "hipstate_core", "hipstate_check"];

// The unwinder that Rust links. glibc's `backtrace` would call `dlopen`, under the runtime's locks.
unsafe extern "C" {
    fn _Unwind_Backtrace(each: Step, argument: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

type Step = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;

#[derive(Clone)]
pub(crate) struct HostStack(Arc<[u64]>);

impl HostStack {
    pub(crate) fn here() -> Self {
        unsafe extern "C" fn add(context: *mut c_void, all: *mut c_void) -> c_int {
            // SAFETY: the unwinder passes its context, and the list below.
            let (address, all) = unsafe { (_Unwind_GetIP(context), &mut *all.cast::<Vec<u64>>()) };
            // The byte before a return address is the call's.
            all.extend((address as u64).checked_sub(1));
            c_int::from(all.len() >= MAX_FRAMES)
        }

        let mut all = Vec::with_capacity(MAX_FRAMES);
        // SAFETY: the callback takes the pointer for what it is.
        unsafe { _Unwind_Backtrace(add, (&raw mut all).cast()) };
        Self(Vec::<u64>::into(all))
    }
}

#[derive(Default)]
pub(crate) struct Symbols {
    files: HashMap<PathBuf, Option<Lines>>,
    /// The frames at each address, with whether the user wrote them.
    known: FxHashMap<u64, Vec<(Frame, bool)>>,
}

impl Symbols {
    /// There are none in hipstate's own library.
    fn frames(&mut self, address: u64, objects: &[Object]) -> Vec<(Frame, bool)> {
        let Some(index) = objects.iter().position(|it| it.addresses.contains(&address)) else {
            return Vec::new();
        };
        let object @ Object { path, bias, .. } = &objects[index];
        if index != 0 && object.has_this_crate() {
            return Vec::new();
        }
        // SAFETY: the process runs code from this file, and so already needs it to stay as it is.
        let open =
            || Some(Lines::parse(Arc::new(unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?)));
        let lines = self.files.entry(path.clone()).or_insert_with(open).as_ref();
        let offset = address.wrapping_sub(*bias);
        let symbol = lines.and_then(|it| function_at(it.file(), offset));
        let (start, function) = symbol.unwrap_or_else(|| (0, path.to_string_lossy().into()));
        let bare = Frame { function, offset: offset - start, source: None };
        bare.with_lines(lines.map_or_else(Vec::new, |it| it.frames(offset)))
    }
}

impl Checks {
    /// `what` the host did there.
    pub(crate) fn host_action(&self, what: impl Into<String>, stack: &HostStack) -> Action {
        let (objects, symbols) = (loaded_objects(), &mut *self.symbols.lock());
        let mut frames = Vec::new();
        for &address in stack.0.iter() {
            if !symbols.known.contains_key(&address) {
                let found = symbols.frames(address, &objects);
                symbols.known.insert(address, found);
            }
            frames.extend_from_slice(&symbols.known[&address]);
        }
        frames.truncate(
            frames.iter().position(|it| it.0.function == "main").map_or(usize::MAX, |at| at + 1),
        );
        let glue =
            frames.iter().rposition(|it| GLUE.iter().any(|part| it.0.function.contains(part)));
        frames.drain(..glue.map_or(0, |at| at + 1));
        Action::new(what.into(), frames)
    }
}
