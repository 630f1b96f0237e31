//! The software agent beside plain C, PoCL and OpenBLAS. Run `scripts/setup --full` first.
//!
//! `cargo bench --bench kernels -- [TARGET...] [CASE...]`; the names choose among the defaults.
//! The case `families` compares newer targets with older ones, and `gemm` has targets of its own.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use executor::Simd;
use tempfile::TempDir;
use test_support::kernel_cases::{
    KERNELS, LIBRARIES, TARGETS, built, built_by, built_for_pocl, chosen,
};
use test_support::{clang22, full_cache, repository, run};

/// What a case printed, by name: see `race.h`.
type Figures = HashMap<String, f64>;

fn measure(program: &Path, target: &str, threads: u32, case: &str) -> Figures {
    measure_with(&paths()[0], &[program], target, threads, case)
}

fn measure_with(simd: &str, program: &[&Path], target: &str, threads: u32, case: &str) -> Figures {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    command.args(["run", "--agents", &format!("soft:{target}")]).args(program).arg(case);
    figures(command.env("HIPSTATE_THREADS", threads.to_string()).env("HIPSTATE_SIMD", simd))
}

fn figures(command: &mut Command) -> Figures {
    let output = run(command).passed().stdout;
    let pairs = output.split_whitespace().filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
}

/// The values of `HIPSTATE_SIMD` to measure, widest first: the one that is set, or else the tuned
/// ones that this CPU has.
fn paths() -> Vec<String> {
    let names = Simd::available().map(|simd| format!("{simd:?}").to_lowercase());
    let mut names: Vec<_> = names.collect();
    match std::env::var("HIPSTATE_SIMD") {
        Ok(name) if names.contains(&name) => return vec![name],
        Ok(name) => panic!("HIPSTATE_SIMD is {name:?}, and this CPU has {names:?}"),
        Err(_) => names.reverse(),
    }
    names.truncate((names.len() - 1).max(1));
    names
}

/// A case's time over its twin's, on one thread.
fn ratio(figures: &Figures) -> f64 {
    figures["cpu"] / figures["twin_cpu"]
}

fn on_pocl(case: &str) -> Figures {
    // PoCL's cache does not notice that an included file has changed.
    let cache = TempDir::new().unwrap();
    let mut command = Command::new(built_for_pocl());
    command.arg(case).current_dir(repository("benches/kernels"));
    figures(command.env("POCL_CPU_MAX_CU_COUNT", "1").env("POCL_CACHE_DIR", cache.path()))
}

fn columns(ratios: &[f64]) -> String {
    ratios.iter().map(|it| format!("{it:9.1}x")).collect()
}

fn heading(title: &str, peer: &str, more: &str) {
    let paths: String = paths().iter().map(|name| format!("{name:>10}")).collect();
    println!("\n{title:14}  agent ms{peer:>10}   two threads{paths}{more:>10}");
}

/// Prints a case's row, and returns its ratios: one for each path, and then PoCL's if it has one.
fn row(label: &str, program: &[&Path], target: &str, case: &str) -> Vec<f64> {
    let on = |simd: &String, threads| measure_with(simd, program, target, threads, case);
    let mut runs: Vec<_> = paths().iter().map(|simd| on(simd, 1)).collect();
    runs.extend(KERNELS.contains(&case).then(|| on_pocl(case)));
    let ratios: Vec<_> = runs.iter().map(ratio).collect();
    let (agent, native) = (runs[0]["cpu"], runs[0]["twin_cpu"]);
    let gain = runs[0]["wall"] / on(&paths()[0], 2)["wall"];
    println!("{label:14}{agent:10.2}{native:10.2}{gain:13.2}x{}", columns(&ratios));
    ratios
}

fn table(program: &Path, target: &str, cases: &[&str]) {
    let (vectorised, scalar): (Vec<&str>, _) = cases.iter().partition(|it| **it != "histogram");
    let rows: Vec<_> = vectorised.iter().map(|case| row(case, &[program], target, case)).collect();
    if rows.len() > 1 {
        let product = |column: usize| rows.iter().map(|it| it[column]).product::<f64>();
        let means = (0..rows[0].len()).map(|column| product(column).powf(1.0 / rows.len() as f64));
        println!("{:48}{}", "geometric mean", columns(&means.collect::<Vec<_>>()));
    }
    // The C compiler cannot vectorise these twins, so they would flatter the mean.
    for case in scalar {
        row(case, &[program], target, case);
    }
}

/// Triton's products on matrix instructions, beside OpenBLAS's `sgemm`.
fn gemm() {
    let python = full_cache("stacks/triton/bin/python");
    let script = repository("benches/kernels/gemm.py");
    heading("Triton", "sgemm ms", "");
    for (target, case) in
        [("gfx942", "f32"), ("gfx942", "f16"), ("gfx1100", "f16"), ("gfx1201", "f16")]
    {
        row(&format!("{target} {case}"), &[&python, &script], target, case);
    }
}

fn overheads(kernels: &Path, libraries: &Path, target: &str) {
    let empty = measure(kernels, target, 2, "empty");
    println!("an empty launch and its wait: {:.2} wake-ups", empty["wall"] / empty["twin_wall"]);
    println!("CPU time in an idle second: {:.2} ms", measure(kernels, target, 2, "idle")["cpu"]);
    let [once, tenfold] = ["saxpy", "saxpy_tenfold"].map(|case| measure(kernels, target, 1, case));
    println!("ten times the grid: {:.1} times as long", tenfold["cpu"] / once["cpu"]);
    let [small, large] = ["grid", "grid_tenfold"].map(|it| measure(kernels, target, 2, it)["mib"]);
    println!("peak memory for a grid, and for ten times it: {small:.1} and {large:.1} MiB");
    let sparse = measure(libraries, target, 2, "rocsparse_tiny")["mib"];
    println!("peak memory for one rocSPARSE kernel: {sparse:.1} MiB");
}

/// The agent's time on each family over its time on the nearest older one, with the same compiler.
fn families() {
    const PAIRS: [[&str; 2]; 3] =
        [["gfx950", "gfx942"], ["gfx1010", "gfx1030"], ["gfx1201", "gfx1100"]];
    let program = built_by(clang22(PAIRS.as_flattened()), "kernels/bench");
    let columns = |ratios: [f64; 3]| ratios.map(|it| format!("{it:17.2}x")).concat();
    println!("\n{:14}{}", "", PAIRS.map(|[new, old]| format!("{new:>10}/{old:7}")).concat());
    let mut means = [1.0; 3];
    for case in KERNELS {
        let ratios = PAIRS.map(|pair| {
            let [new, old] = pair.map(|target| measure(&program, target, 1, case)["cpu"]);
            new / old
        });
        println!("{case:14}{}", columns(ratios));
        for (mean, ratio) in means.iter_mut().zip(ratios) {
            *mean *= ratio.powf(1.0 / KERNELS.len() as f64);
        }
    }
    println!("geometric mean{}", columns(means));
}

fn main() {
    let cases = |names| chosen(names, &[&KERNELS, &LIBRARIES, &["overheads", "families", "gemm"]]);
    if !cases(&["gemm"]).is_empty() {
        gemm();
    }
    if !cases(&["families"]).is_empty() {
        families();
    }
    if [&KERNELS[..], &LIBRARIES, &["overheads"]].iter().all(|names| cases(names).is_empty()) {
        return;
    }
    let (kernels, libraries) = (built("kernels/bench"), || built("kernels/libraries"));
    for target in chosen(&TARGETS, &[&TARGETS]) {
        heading(target, "native ms", "PoCL");
        table(&kernels, target, &cases(&KERNELS));
        for case in cases(&LIBRARIES) {
            row(case, &[&libraries()], target, case);
        }
        if !cases(&["overheads"]).is_empty() {
            overheads(&kernels, &libraries(), target);
        }
    }
}
