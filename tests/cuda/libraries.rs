//! Libraries built by nvcc, and the host addresses in them.

use std::ffi::{CString, c_char, c_void};
use std::path::{Path, PathBuf};

use test_support::Build;

/// The names in `programs/names.h` that each of its two source files has a copy of.
pub(crate) const TWIN_KERNELS: [&str; 5] =
    ["static_kernel", "static_template", "nested_kernel", "unnamed_kernel", "half_static"];
pub(crate) const TWIN_VARIABLES: [&str; 3] =
    ["static_variable", "nested_variable", "unnamed_variable"];

pub(crate) struct Library(libloading::Library);

impl Library {
    pub(crate) fn open(path: &Path) -> Self {
        // SAFETY: the tests' own libraries do nothing untoward when they are loaded.
        Self(unsafe { libloading::Library::new(path) }.unwrap())
    }

    /// Of something in `programs/kernels.cu`.
    pub(crate) fn address(&self, name: &str) -> *const c_void {
        self.ask("address_of", name)
    }

    /// Of something in `programs/names.h`.
    pub(crate) fn address_in(&self, unit: i32, name: &str) -> *const c_void {
        self.ask(&format!("address_in_{unit}"), name)
    }

    fn ask(&self, function: &str, name: &str) -> *const c_void {
        let name = CString::new(name).unwrap();
        // SAFETY: that is the type of all three functions.
        let address = unsafe {
            let ask =
                self.0.get::<extern "C" fn(*const c_char) -> *const c_void>(function.as_ref());
            ask.unwrap()(name.as_ptr())
        };
        assert!(!address.is_null(), "{name:?}");
        address
    }
}

fn shared(nvcc: Build, flags: &[&str]) -> Build {
    nvcc.args(["-shared", "-Xcompiler=-fPIC"]).args(flags)
}

pub(crate) fn kernels(nvcc: Build, flags: &[&str]) -> PathBuf {
    shared(nvcc, flags).input("tests/cuda/programs/kernels.cu").output("libkernels.so")
}

pub(crate) fn names(nvcc: Build, flags: &[&str]) -> PathBuf {
    shared(nvcc, flags)
        .depends_on("tests/cuda/programs/names.h")
        .input("tests/cuda/programs/names1.cu")
        .input("tests/cuda/programs/names2.cu")
        .output("libnames.so")
}
