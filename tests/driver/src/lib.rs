//! Runs a program on AMD's own ROCr over a simulated kernel driver.
//!
//! The driver is the library in `kfd/`, which [`Driver::apply`] preloads into the program.
//!
//! ```no_run
//! # use std::process::Command;
//! # use test_driver::{Driver, Rocr};
//! let driver = Driver::new().gpu("gfx90a").gpu("gfx906").rocr(Rocr::V6);
//! let (finished, log) = driver.run(&mut Command::new("./saxpy"));
//! finished.passed();
//! assert_eq!(log.dispatches_of("saxpy").len(), 2);
//! ```

pub mod log;
pub mod settings;
mod topology;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{env, fs};

pub use log::Log;
pub use settings::{Call, Failure};
use settings::{Gpu, Settings};
use test_support::{Finished, full_cache};

/// The exit status of a program that did something which would corrupt a real GPU's work.
pub const VIOLATION: i32 = 70;

/// How many waves a simulated GPU holds, and says that it does. A runtime sizes its buffers by it.
pub const RESIDENT_WAVES: usize = 256;

/// The most scratch that HIP 6.3.3 gives a kernel with a dynamic stack, whatever it declares.
pub const STACK_CAP: u32 = 16 << 10;

/// A release of ROCr, with a kernel driver of its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rocr {
    /// Debian's 5.2.3, on KFD 1.11.
    #[default]
    V5,
    /// conda-forge's 6.3.3, on KFD 1.15. Full tier only.
    V6,
}

impl Rocr {
    /// The folder of this release's ROCr and HIP.
    pub fn libraries(self) -> PathBuf {
        match self {
            Self::V5 => "/usr/lib/x86_64-linux-gnu".into(),
            Self::V6 => full_cache("rocm63/lib"),
        }
    }
}

/// A simulated machine. It starts with no GPU.
#[derive(Clone, Debug, Default)]
pub struct Driver {
    settings: Settings,
    rocr: Rocr,
    amd_hip: bool,
}

impl Driver {
    /// Debian's ROCr, and no GPU yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a GPU with 16 GiB, such as `gfx90a`.
    pub fn gpu(mut self, processor: &str) -> Self {
        self.settings.gpus.push(Gpu {
            processor: processor.into(),
            memory: 16 << 30,
            cpu: 0,
            has_atomics: true,
        });
        self
    }

    /// Changes the memory of the GPU added last.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.settings.gpus.last_mut().expect("a GPU").memory = bytes;
        self
    }

    /// Hangs the GPU added last off a second CPU, which is a NUMA node of its own.
    pub fn on_second_cpu(mut self) -> Self {
        self.settings.gpus.last_mut().expect("a GPU").cpu = 1;
        self
    }

    /// Puts the GPU added last in a slot that carries no atomic operations.
    pub fn without_atomics(mut self) -> Self {
        self.settings.gpus.last_mut().expect("a GPU").has_atomics = false;
        self
    }

    /// Offers shared virtual memory, with which ROCr keeps no record of locked memory.
    pub fn svm(mut self) -> Self {
        self.settings.svm = true;
        self
    }

    /// Makes memory executable only on request, as ROCr does after 6.3, and has the GPU check that
    /// kernargs are.
    pub fn executable_kernargs(mut self) -> Self {
        self.settings.executable_kernargs = true;
        self
    }

    /// Lets the host and the other GPUs reach each GPU's memory.
    pub fn large_bar(mut self) -> Self {
        self.settings.large_bar = true;
        self
    }

    /// Chooses the release of ROCr.
    pub fn rocr(mut self, rocr: Rocr) -> Self {
        self.settings.recent_kernel = rocr == Rocr::V6;
        self.rocr = rocr;
        self
    }

    /// Runs programs that Debian's hipcc built on the HIP of ROCr's own release.
    pub fn amd_hip(mut self) -> Self {
        self.amd_hip = true;
        self
    }

    /// Counts dispatches without running them. Only ROCr's own copies and fills take effect.
    pub fn count_only(mut self) -> Self {
        self.settings.count_only = true;
        self
    }

    /// Holds each dispatch back, so that the host runs far ahead of the GPU.
    pub fn lag(mut self, lag: Duration) -> Self {
        self.settings.lag = lag;
        self
    }

    /// Makes something go wrong.
    pub fn inject(mut self, failure: Failure) -> Self {
        self.settings.failures.push(failure);
        self
    }

    /// Appends the log to a file, which may be `/dev/stderr`.
    pub fn log_to(mut self, file: impl AsRef<Path>) -> Self {
        self.settings.log = Some(file.as_ref().into());
        self
    }

    /// Makes `command`, and whatever it starts, run on this machine.
    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let settings =
            Settings { topology: topology::write(&self.settings), ..self.settings.clone() };
        command.env(settings::VARIABLE, serde_json::to_string(&settings).unwrap());
        append(command, "LD_PRELOAD", &library());
        command.env("HSA_TOOLS_LIB", library());
        if self.rocr != Rocr::V5 {
            let folder = self.rocr.libraries();
            assert!(folder.exists(), "{folder:?} is missing; has scripts/setup --full run?");
            append(command, "LD_LIBRARY_PATH", &folder);
            if self.amd_hip {
                append(command, "LD_LIBRARY_PATH", &hip6_under_the_old_name());
            }
        }
        command
    }

    /// Runs `command` on this machine, and returns what the driver saw too.
    #[track_caller]
    pub fn run(&self, command: &mut Command) -> (Finished, Log) {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let run = RUNS.fetch_add(1, Ordering::Relaxed);
        let file = env::temp_dir().join(format!("simulated-kfd-{}-{run}.log", process::id()));
        fs::write(&file, "").unwrap();
        let finished = test_support::run(self.clone().log_to(&file).apply(command));
        let log = Log::read(&file);
        fs::remove_file(file).unwrap();
        (finished, log)
    }
}

/// Cargo leaves the library in `deps`, with the tests and benchmarks and next to `examples`.
fn library() -> PathBuf {
    let library =
        env::current_exe().unwrap().ancestors().nth(2).unwrap().join("deps/libsimulated_kfd.so");
    assert!(library.exists(), "{library:?} is missing; is simulated-kfd a dev-dependency?");
    library
}

/// HIP 6 keeps every symbol version of HIP 5, so only its file name is in the way.
fn hip6_under_the_old_name() -> PathBuf {
    let folder = full_cache("hip6-as-hip5");
    fs::create_dir_all(&folder).unwrap();
    let made = symlink("../rocm63/lib/libamdhip64.so.6", folder.join("libamdhip64.so.5"));
    assert!(made.err().is_none_or(|error| error.kind() == ErrorKind::AlreadyExists));
    folder
}

fn append(command: &mut Command, variable: &str, path: &Path) {
    let given = command.get_envs().find(|(name, _)| *name == variable).and_then(|(_, value)| value);
    let mut list = given.map(OsString::from).unwrap_or_default();
    if !list.is_empty() {
        list.push(":");
    }
    list.push(path);
    command.env(variable, list);
}
