//! What `--sanitize` and `advise` cost beside a plain run, on the cases of `benches/kernels` and two
//! with fences. Run `scripts/setup --full` first.
//!
//! `cargo bench --bench check -- [TARGET...] [CASE...]`; the names choose among the defaults.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use test_support::kernel_cases::{KERNELS, LIBRARIES, TARGETS, chosen};
use test_support::run;

const FENCED: [&str; 2] = ["fenced_saxpy", "last_sums"];

/// Leaves the program's output in a file, since `advise` does not show it.
const SHELL: [&str; 3] = ["sh", "-c", "exec \"$0\" \"$1\" > printed"];

/// Returns the launch's least times in milliseconds, on the CPU and on the wall clock, and the process's
/// peak memory in MiB.
fn measure(folder: &Path, target: &str, threads: &str, arguments: &[&str]) -> [f64; 3] {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    command.args(arguments).current_dir(folder).env("HIPSTATE_AGENTS", format!("soft:{target}"));
    run(command.env("HIPSTATE_THREADS", threads)).succeeded();
    let printed = fs::read_to_string(folder.join("printed")).unwrap();
    let figure = |key| printed.split_whitespace().find_map(|it| it.strip_prefix(key)?.parse().ok());
    ["cpu=", "wall=", "mib="].map(|key| figure(key).expect(key))
}

/// Returns the ratios of `--sanitize` and `advise` on the CPU, and of the former on the wall clock.
fn compare(program: &Path, target: &str, case: &str) -> [f64; 3] {
    let (folder, program) = (TempDir::new().unwrap(), program.to_str().unwrap());
    let folder = folder.path();
    let launched = |threads, options: &[&str]| {
        measure(folder, target, threads, &[&["run"], options, &SHELL, &[program, case]].concat())
    };
    // Each buffer is uploaded once, whole.
    let plain = launched("1", &["--trace=trace.json"]);
    let trace: Value =
        serde_json::from_slice(&fs::read(folder.join("trace.json")).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let uploads = events.iter().filter(|it| it["name"] == "host to device");
    let device =
        uploads.map(|it| it["args"]["bytes"].as_f64().unwrap()).sum::<f64>() / f64::from(1 << 20);
    let kernel = &events.iter().rfind(|it| it["cat"] == "kernel").unwrap()["name"];
    let conf = json!({
        "cmd": "sh", "args": [SHELL[1], SHELL[2], program], "input_file": "inputs", "tests": 1, "kernels": [kernel],
    });
    fs::write(folder.join("conf.yaml"), conf.to_string()).unwrap();
    fs::write(folder.join("inputs"), case).unwrap();

    let checks = [
        launched("2", &["--sanitize"]),
        measure(folder, target, "1", &["advise", "--schedules=1"]),
    ];
    let time = launched("1", &[])[0].min(plain[0]);
    let wall = checks[0][1] / launched("2", &[])[1];
    print!("{case:14}{time:10.1}{device:12.1}");
    for [checked, _, peak] in checks {
        print!("{:10.1}x{:11.1}", checked / time, (peak - plain[2]).max(0.0));
    }
    println!("{wall:18.1}x");
    [checks[0][0] / time, checks[1][0] / time, wall]
}

fn main() {
    let suites = [
        ("kernels/bench", &KERNELS[..]),
        ("kernels/libraries", &LIBRARIES),
        ("check/fenced", &FENCED),
    ];
    for target in chosen(&TARGETS, &[&TARGETS]) {
        println!(
            "\n{target:14}  plain ms  device MiB   sanitize  extra MiB     advise  extra MiB  sanitize, 2 cores"
        );
        let mut ratios = Vec::new();
        for (source, cases) in suites {
            for case in chosen(cases, &suites.map(|suite| suite.1)) {
                ratios.push(compare(&test_support::kernel_cases::built(source), target, case));
            }
        }
        let mean = |check: usize| {
            (ratios.iter().map(|it| it[check].ln()).sum::<f64>() / ratios.len() as f64).exp()
        };
        println!("{:36}{:10.1}x{:21.1}x{:29.1}x", "geometric mean", mean(0), mean(1), mean(2));
    }
}
