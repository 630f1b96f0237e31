//! The software agent beside plain C. Run `scripts/setup --full` first.
//!
//! `cargo bench --bench kernels -- [TARGET...] [CASE...]`; the names choose among the defaults.

mod programs;

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;

use programs::{KERNELS, LIBRARIES, TARGETS, built, chosen};
use test_support::run;

/// What a case printed, by name: see `race.h`.
type Figures = HashMap<String, f64>;

fn measure(program: &Path, target: &str, threads: u32, case: &str) -> Figures {
    measure_with("avx512", program, target, threads, case)
}

fn measure_with(simd: &str, program: &Path, target: &str, threads: u32, case: &str) -> Figures {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    command.args(["run", "--agents", &format!("soft:{target}")]).arg(program).arg(case);
    command.env("HIPSTATE_THREADS", threads.to_string()).env("HIPSTATE_SIMD", simd);
    let output = run(&mut command).passed().stdout;
    let pairs = output.split_whitespace().filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.into(), value.parse().unwrap())).collect()
}

fn table(program: &Path, target: &str, cases: &[&str]) {
    let mut products = [1.0; 2];
    for case in cases {
        let [one, two] = [1, 2].map(|threads| measure(program, target, threads, case));
        let narrow = measure_with("avx2", program, target, 1, case);
        let [ratio, avx2] = [&one, &narrow].map(|it| it["cpu"] / it["twin_cpu"]);
        let (agent, native, gain) = (one["cpu"], one["twin_cpu"], one["wall"] / two["wall"]);
        println!("{case:14}{agent:10.2}{native:10.2}{ratio:9.1}x{avx2:9.1}x{gain:13.2}x");
        products = [products[0] * ratio, products[1] * avx2];
    }
    if cases.len() > 1 {
        let [mean, avx2] = products.map(|it| it.powf(1.0 / cases.len() as f64));
        println!("{:34}{mean:9.1}x{avx2:9.1}x", "geometric mean");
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

fn main() {
    let (kernels, libraries) = (built("kernels/bench"), || built("kernels/libraries"));
    let cases = |names| chosen(names, &[&KERNELS, &LIBRARIES, &["overheads"]]);
    for target in chosen(&TARGETS, &[&TARGETS]) {
        println!("\n{target:14}  agent ms native ms     ratio      AVX2   two threads");
        table(&kernels, target, &cases(&KERNELS));
        if !cases(&LIBRARIES).is_empty() {
            table(&libraries(), target, &cases(&LIBRARIES));
        }
        if !cases(&["overheads"]).is_empty() {
            overheads(&kernels, &libraries(), target);
        }
    }
}
