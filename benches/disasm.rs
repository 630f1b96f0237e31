//! `hipstate disasm` beside `llvm-objdump-22` on whole code objects, the growth of a graph's layout,
//! and the page's table of kernels.
//! Run `scripts/setup --full` first.

use std::fs;
use std::process::Command;
use std::time::Instant;

const HIPSTATE: &str = env!("CARGO_BIN_EXE_hipstate");
use test_support::{compare::compare, full_cache, hipcc, rocsparse_library, run};

const ROCRAND: &str = "/usr/lib/x86_64-linux-gnu/librocrand.so.1";

/// Kernels with ten times the branches, which leave for one place or each for their own.
fn graphs() {
    let build = hipcc(&["gfx90a"]).args(["--genco"]).input("benches/branches.hip");
    let code = build.output("branches.co");
    for kernel in ["exits", "nested"] {
        let names = [150, 15].map(|count| format!("{kernel}_{count}_"));
        let [many, few] = names.each_ref().map(|name| {
            [HIPSTATE, "disasm", code.to_str().unwrap(), "--cfg=svg", "--kernel", name]
        });
        compare(&format!("--cfg svg, {kernel}"), &[("150 branches", &many), ("15", &few)]);
    }
}

fn main() {
    graphs();
    let rocsparse = rocsparse_library();
    let current = full_cache("bitsandbytes/bitsandbytes/libbitsandbytes_rocm72.so");
    for (title, library, target) in [
        ("rocRAND", ROCRAND, "gfx90a:xnack-"),
        ("rocSPARSE", &rocsparse, "gfx1030"),
        ("bitsandbytes", current.to_str().unwrap(), "gfx1201"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut extract = Command::new(HIPSTATE);
        extract.args(["extract", library, "--target", target, "--output"]).arg(folder.path());
        let files = run(&mut extract).succeeded().stdout;
        let largest = files.lines().max_by_key(|file| fs::metadata(file).unwrap().len()).unwrap();
        // LLVM always prints the encodings.
        let ours = [HIPSTATE, "disasm", "--encoding", largest];
        compare(
            &format!("{title}, {target}"),
            &[
                ("llvm-objdump-22 -d", &["llvm-objdump-22", "-d", largest]),
                ("disasm --encoding", &ours),
                ("  on one thread", &[&["env", "RAYON_NUM_THREADS=1"], &ours[..]].concat()),
                ("  with --live", &[&ours[..], &["--live"]].concat()),
            ],
        );
    }

    println!("\nThe table of rocSPARSE's kernels, ms");
    let server = test_support::server::serve(&[rocsparse.as_ref()]);
    for (title, query) in [("first page", ""), ("search", "q=csrmv+double"), ("sort", "sort=vgprs")]
    {
        let start = Instant::now();
        server.json(&format!("/api/kernels?file={rocsparse}&{query}"));
        println!("{title:28}{:10.1}", start.elapsed().as_secs_f64() * 1e3);
    }
}
