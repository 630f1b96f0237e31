//! What a launch and a start-up cost on the host: hipstate against AMD's HIP 5.2.3 and 6.3.3, and
//! against ROCr with no HIP.
//!
//! One binary runs on every runtime, in turn and round after round, over a simulated driver that
//! only counts dispatches. Needs `scripts/setup --full`. An argument selects workloads by name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use test_driver::{Driver, Rocr};
use test_support::{Build, hipcc, repository, run};

const TARGET: &str = "gfx90a";
const ROUNDS: usize = 11;
const UNLAUNCHED: u32 = 4000;

#[derive(Clone, Copy, PartialEq)]
enum Runtime {
    Amd(Rocr),
    Hsa(Rocr),
    Software,
    /// Another program, which has two of the workloads.
    Bare(Rocr),
}

const RUNTIMES: [(Runtime, &str); 7] = [
    (Runtime::Amd(Rocr::V5), "HIP 5.2.3"),
    (Runtime::Amd(Rocr::V6), "HIP 6.3.3"),
    (Runtime::Hsa(Rocr::V5), "hipstate, ROCr 5.2.3"),
    (Runtime::Hsa(Rocr::V6), "hipstate, ROCr 6.3.3"),
    (Runtime::Software, "hipstate, software agent"),
    (Runtime::Bare(Rocr::V5), "ROCr 5.2.3 alone"),
    (Runtime::Bare(Rocr::V6), "ROCr 6.3.3 alone"),
];

struct Workload {
    name: &'static str,
    build: fn() -> Build,
    mode: &'static str,
}

impl Workload {
    fn has_floor(&self) -> bool {
        matches!(self.name, "Warm launch" | "First launch")
    }
}

const WORKLOADS: [Workload; 9] = [
    Workload { name: "Warm launch", build: plain, mode: "warm" },
    Workload { name: "Two threads", build: plain, mode: "threads" },
    Workload { name: "1,000 kernels", build: plain, mode: "graph" },
    Workload { name: "First launch", build: plain, mode: "first" },
    Workload { name: "4,000 more kernels in a library", build: with_library, mode: "first" },
    Workload { name: "4,000 more in the same code object", build: with_neighbours, mode: "first" },
    Workload { name: "Linked with rocSPARSE", build: with_rocsparse, mode: "first" },
    Workload { name: "Opening 4,000 kernels before first use", build: plain, mode: "early" },
    Workload { name: "Opening them after it", build: plain, mode: "late" },
];

/// What the program prints, what to call it, and the size of its unit.
const FIGURES: [(&str, &str, f64); 11] = [
    ("empty", "no arguments, ns", 1.0),
    ("saxpy", "five arguments, ns", 1.0),
    ("stream", "five arguments on a created stream, ns", 1.0),
    ("one", "one alone, ns", 1.0),
    ("two", "both at once, ns per launch of either", 1.0),
    ("launched", "one by one, ns for each", 1.0),
    ("replayed", "as a graph, ns for each", 1.0),
    ("finished", "time from process start, ms", 1e6),
    ("cpu", "CPU time, ms", 1e6),
    ("peak", "peak memory, MiB", 1024.0),
    ("opened", "`dlopen`, ms", 1e6),
];

fn plain() -> Build {
    let build = hipcc(&[TARGET]).input("benches/launch.hip").depends_on("benches/figures.h");
    build.args(["-pthread", "-Wl,--no-as-needed"])
}

fn bare() -> PathBuf {
    let build = Build::new("c++").input("benches/bare.cpp").depends_on("benches/figures.h");
    build.args(["-O2", "-lhsa-runtime64"]).output("bare")
}

fn bare_kernel() -> PathBuf {
    let build = Build::new("clang-15").args(["-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O2"]);
    build.args([format!("-mcpu={TARGET}")]).input("benches/bare.cl").output("bare.co")
}

fn unlaunched(build: Build) -> Build {
    build.args([format!("-DKERNELS={UNLAUNCHED}")])
}

fn library() -> PathBuf {
    let library = unlaunched(hipcc(&[TARGET])).input("benches/unlaunched.hip");
    library.args(["-fPIC", "-shared"]).output("libunlaunched.so")
}

fn with_library() -> Build {
    plain().args([format!("-Wl,{}", library().display())])
}

fn with_neighbours() -> Build {
    // As one word, since hipcc puts `-x hip` before a word that ends in `.hip`.
    let source = "benches/unlaunched.hip";
    let include = format!("-include{}", repository(source).display());
    unlaunched(plain()).args([include]).depends_on(source)
}

fn with_rocsparse() -> Build {
    plain().args(test_support::rocsparse_flags())
}

/// Programs find hipstate's libraries as they find AMD's, with no launcher in between.
fn install() -> PathBuf {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("overhead");
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    run(command.args(["install", "--prefix"]).arg(&prefix)).succeeded();
    prefix.join("lib/hipstate")
}

/// Runs the program once, and returns its figures by name.
fn measure(runtime: Runtime, program: &Path, mode: &str, ours: &Path) -> BTreeMap<String, i64> {
    let mut command = Command::new(program);
    command.arg(mode).env_remove("LD_LIBRARY_PATH");
    if matches!(mode, "early" | "late") {
        command.arg(library());
    }
    let driver = Driver::new().gpu(TARGET).count_only();
    let (driver, agents) = match runtime {
        Runtime::Amd(rocr) => (Some(driver.rocr(rocr).amd_hip()), None),
        Runtime::Hsa(rocr) => (Some(driver.rocr(rocr)), Some("hsa")),
        Runtime::Software => (None, Some("soft")),
        Runtime::Bare(rocr) => {
            command.args((mode == "warm").then(bare_kernel));
            (Some(driver.rocr(rocr)), None)
        }
    };
    if let Some(agents) = agents {
        command.env("LD_LIBRARY_PATH", ours).env("HIPSTATE_AGENTS", agents);
    }
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join("overhead.log");
    fs::write(&log, "").unwrap();
    if let Some(driver) = &driver {
        driver.clone().log_to(&log).apply(&mut command);
    }

    let start = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    let lines = str::from_utf8(&output.stdout).unwrap().lines();
    let mut figures: BTreeMap<String, i64> = (lines.filter_map(|line| line.split_once(' ')))
        .map(|(name, value)| (name.into(), value.parse().unwrap()))
        .collect();
    figures.entry("finished".into()).and_modify(|time| *time -= start);

    if driver.is_some() {
        let dispatches = test_driver::Log::read(&log).summary().dispatches;
        assert_eq!(dispatches as i64, figures["launches"], "{command:?} lost launches");
    }
    figures
}

fn median(mut samples: Vec<i64>) -> Option<f64> {
    samples.sort_unstable();
    samples.get(samples.len() / 2).map(|middle| *middle as f64)
}

fn main() {
    let wanted =
        env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let (ours, bare) = (install(), bare());
    let names = RUNTIMES.map(|(_, name)| name).join(" | ");
    println!("Medians of {ROUNDS} interleaved rounds. The ratios are the better HIP's figure over");
    println!("hipstate's, on ROCr 5.2.3 and on 6.3.3.\n");
    println!("| | {names} | Ratios |\n|{}", " --- |".repeat(RUNTIMES.len() + 2));

    for workload in WORKLOADS.iter().filter(|workload| workload.name.contains(&wanted)) {
        let program = (workload.build)().output("launch");
        let on = |(runtime, _)| match runtime {
            Runtime::Bare(_) if !workload.has_floor() => BTreeMap::new(),
            Runtime::Bare(_) => measure(runtime, &bare, workload.mode, &ours),
            _ => measure(runtime, &program, workload.mode, &ours),
        };
        // The first round fills the page cache.
        let rounds: Vec<_> = (0..=ROUNDS).map(|_| RUNTIMES.map(on)).skip(1).collect();
        for (key, figure, unit) in FIGURES {
            let of = |runtime: usize| {
                median(rounds.iter().filter_map(|round| round[runtime].get(key).copied()).collect())
            };
            let medians: Vec<_> = (0..RUNTIMES.len()).map(of).collect();
            let [Some(amd5), Some(amd6), Some(ours5), Some(ours6), ..] = medians[..] else {
                continue;
            };
            let decimals = usize::from(unit > 1.0);
            let cell = |it: &Option<f64>| it.map(|it| format!("{:.decimals$}", it / unit));
            let cells: Vec<_> = medians.iter().map(|it| cell(it).unwrap_or_default()).collect();
            let (name, cells) = (workload.name, cells.join(" | "));
            let ratios = [ours5, ours6].map(|ours| amd5.min(amd6) / ours);
            println!("| {name}: {figure} | {cells} | {:.1}×, {:.1}× |", ratios[0], ratios[1]);
        }
    }
    println!("\nLoad: {}", fs::read_to_string("/proc/loadavg").unwrap().trim());
}
