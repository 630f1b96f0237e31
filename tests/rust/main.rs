//! The Rust API on the software agent, with libraries that register nothing.

mod closing;
mod graphs;
mod observer;
mod state;
mod streams;

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use hipstate::{
    Agent, Buffer, ErrorKind, Grid, Kernel, KernelArgument, ProgramState, Result, Stream,
};
use libloading::Library;
use test_support::{Build, repository};

/// A state that has been used before any library is opened. The tests share one process, and so
/// its libraries, and take turns.
fn start(agents: &str) -> (MutexGuard<'static, ()>, ProgramState, Agent) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let state = ProgramState::builder().agents(agents).build().unwrap();
    let agent = state.agents().unwrap()[0].clone();
    assert!(state.code_objects().is_empty());
    (turn, state, agent)
}

/// One of the libraries made of fixtures/src/kernel.cl.
fn fixture(version: u32) -> PathBuf {
    repository(format!("fixtures/libkernel_v{version}.so"))
}

/// The kernel of this name in programs/slow.cl.
fn slow(state: &ProgramState, agent: &Agent, name: &str) -> Kernel {
    let flags =
        ["-O2", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx906", "-nogpulib", "-cl-std=CL2.0"];
    let code =
        Build::new("clang-15").args(flags).input("tests/rust/programs/slow.cl").output("slow.co");
    // SAFETY: it has no constructors.
    unsafe { state.load(std::fs::read(code).unwrap(), agent) }.unwrap().kernel(name).unwrap()
}

/// Queues one work-item, and does not wait.
fn queue(stream: &Stream, kernel: &Kernel, arguments: &[&dyn KernelArgument]) -> Result<()> {
    // SAFETY: the software agent checks every access.
    unsafe { stream.launch(kernel, Grid::covering(1, 1), arguments) }
}

fn open(path: &Path) -> Library {
    // SAFETY: the fixtures have no constructors.
    unsafe { Library::new(path) }.unwrap()
}

fn address(library: &Library, name: &str) -> *mut c_void {
    // SAFETY: only the address is taken.
    *unsafe { library.get(name.as_bytes()) }.unwrap()
}

fn launch(kernel: &Kernel, width: u32, arguments: &[&dyn KernelArgument]) -> Result<()> {
    launch_on(&Stream::new(kernel.executable().agent())?, kernel, width, arguments)
}

fn launch_on(
    stream: &Stream,
    kernel: &Kernel,
    width: u32,
    arguments: &[&dyn KernelArgument],
) -> Result<()> {
    // SAFETY: the software agent checks every access.
    unsafe { stream.launch(kernel, Grid::new([1; 3], [width, 1, 1]), arguments)? };
    stream.synchronize()
}

/// The bias as `add_bias` sees it.
fn bias_of(add_bias: &Kernel) -> Result<i32> {
    let out = Buffer::<i32>::zeroed(add_bias.executable().agent(), 1)?;
    launch(add_bias, 1, &[&out])?;
    Ok(out.to_vec()?[0])
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}
