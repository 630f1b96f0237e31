//! What all C callers in the process share. It is never destroyed, so that the host's last
//! destructor can still use it.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use super::exit;
use super::handles::Handles;
use hipstate_core::error::Result;
use hipstate_core::process;
use hipstate_core::runtime::{Context, Device, Stream};
use hipstate_core::state::{Executable, Global, ProgramState};

pub(super) static CONTEXT: LazyLock<Context> = LazyLock::new(|| {
    // SAFETY: HIP runs the constructors of device globals when it loads their code.
    Context::new(unsafe { ProgramState::running_constructors() })
});
pub(super) static STREAMS: Handles<Arc<Stream>> = Handles::new();

/// The vendor's runtime must be older than the host's static objects, to outlive their destructors.
#[used]
#[unsafe(link_section = ".init_array")]
static PRELOAD: extern "C" fn() = {
    extern "C" fn preload() {
        exit::watch_status();
        ProgramState::builder().preload();
    }
    preload
};

/// The first call starts the agents.
#[inline]
pub(super) fn devices() -> Result<&'static [Device]> {
    match CONTEXT.devices() {
        [] => start(),
        devices => Ok(devices),
    }
}

#[cold]
fn start() -> Result<&'static [Device]> {
    CONTEXT.start().inspect(|_| exit::watch_work(&CONTEXT))
}

/// Finds a variable, and makes its address known as device memory.
pub(super) fn variable(executable: &Executable, name: &str) -> Result<Global> {
    CONTEXT.variable(executable, name)
}

/// The folder of this library, where `hipstate run` has unpacked its other files.
pub(super) fn own_folder() -> Option<PathBuf> {
    Some(process::path_at(own_folder as *const () as usize)?.parent()?.into())
}
