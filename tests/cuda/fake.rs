//! The fake driver, loaded into this process.

use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::sync::LazyLock;

use hipstate::{Agent, ProgramState};
use test_support::{Build, cache, cc};

pub(crate) fn nvcc() -> Build {
    Build::new(cache("cuda13/nvidia/cu13/bin/nvcc"))
}

pub(crate) fn driver() -> PathBuf {
    cc().args(["-shared", "-fPIC", "-Werror", "-Wl,-soname,libcuda.so.1", "-isystem"])
        .args([cache("cuda13/nvidia/cu13/include")])
        .input("tests/cuda/programs/fake_driver.c")
        .output("libcuda.so.1")
}

/// Once it is loaded, its SONAME leads to it and to no other driver.
pub(crate) static DRIVER: LazyLock<libloading::Library> =
    // SAFETY: it has no constructor.
    LazyLock::new(|| unsafe { libloading::Library::new(driver()) }.unwrap());

/// A state of its own, and its agent for `target`.
pub(crate) fn start(target: &str) -> (ProgramState, Agent) {
    LazyLock::force(&DRIVER);
    let state = ProgramState::builder().agents("cuda").build().unwrap();
    let agent = state.agents().unwrap().iter().find(|it| it.target().processor() == target);
    let agent = agent.unwrap().clone();
    (state, agent)
}

/// What this thread had the driver do since it last asked.
pub(crate) fn journal() -> String {
    // SAFETY: that is the function's type, and it gives a C string.
    unsafe {
        let ask = DRIVER.get::<extern "C" fn() -> *const c_char>(b"fake_journal").unwrap();
        CStr::from_ptr(ask()).to_str().unwrap().into()
    }
}

#[track_caller]
pub(crate) fn assert_fails<T: std::fmt::Debug>(
    result: hipstate::Result<T>,
    kind: hipstate::ErrorKind,
    parts: &[&str],
) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}
