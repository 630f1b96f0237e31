//! Whole programs under `hipstate run`, on every kind of target and at both ends of optimisation.

use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use test_support::{
    Build, clang22, clang22_without_library, hipcc, repository, rocsparse_flags, run,
};

/// In `tests/isa/programs`.
const VARIED: [&str; 14] = [
    "fourier",
    "graphs",
    "halves",
    "hashing",
    "images",
    "intrinsics",
    "learning",
    "limits",
    "numbers",
    "science",
    "sorting",
    "stencils",
    "text",
    "waiting",
];

/// In `tests/programs`.
const BASIC: [&str; 9] =
    ["calls", "globals", "kernargs", "math", "matmul", "printf", "reduce", "saxpy", "streams"];

/// The targets of Debian's libraries.
const SHIPPED: [&str; 4] = ["gfx803", "gfx906", "gfx90a", "gfx1030"];

/// What clang 22 builds for, each with a processor that runs it. The second program is in wave64,
/// which the headers of HIP 5.2 refuse on gfx1030 and gfx1031.
const RECENT: [&[(&str, &str)]; 2] = [
    &[
        ("gfx942", "gfx942"),
        ("gfx1100", "gfx1100"),
        ("gfx9-generic", "gfx900"),
        ("gfx10-3-generic", "gfx1032"),
        ("gfx11-generic", "gfx1151"),
    ],
    &[("gfx9-4-generic", "gfx942"), ("gfx1032", "gfx1032"), ("gfx1100", "gfx1100")],
];

/// The same for CDNA 4, RDNA 1 and RDNA 4.
const FAMILIES: [&[(&str, &str)]; 2] = [
    &[("gfx950", "gfx950"), ("gfx1010", "gfx1010"), ("gfx1201", "gfx1201")],
    &[("gfx12-generic", "gfx1200")],
];

fn built(build: Build, name: &str) -> PathBuf {
    let folder = if BASIC.contains(&name) || name.starts_with("roc") { "" } else { "isa/" };
    let build = build.input(format!("tests/{folder}programs/{name}.hip"));
    build.depends_on("tests/isa/programs/common.h").output(name)
}

fn recent(build: Build, wave64: bool) -> Build {
    let flags = ["-mwavefrontsize64", "-D__AMDGCN_WAVEFRONT_SIZE=64"];
    build.args(flags.iter().filter(|_| wave64))
}

fn command(program: &Path, processor: &str, threads: u32) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    command.args(["run", "--agents", &format!("soft:{processor}")]).arg(program);
    command.env("HIPSTATE_THREADS", threads.to_string());
    command
}

/// Runs each program on its processor, and reports all that fail.
fn all_pass(cases: impl Iterator<Item = (PathBuf, &'static str)>) {
    let failures = cases.filter_map(|(program, processor)| {
        let finished = run(&mut command(&program, processor, 3));
        let passed = finished.status.success() && finished.stdout.ends_with("PASS\n");
        (!passed).then(|| format!("{finished:#?}"))
    });
    assert_eq!(failures.inspect(|failure| eprintln!("{failure}")).count(), 0);
}

fn shipped(names: &[&str], level: &str, libraries: &[String]) {
    all_pass(names.iter().flat_map(|name| {
        let program = built(hipcc(&SHIPPED).args([level]).args(libraries), name);
        SHIPPED.map(|processor| (program.clone(), processor))
    }));
}

/// Those that shuffle across the whole wave, which in wave64 on RDNA takes `wave64.h`.
const SHUFFLING: [&str; 4] = ["reduce", "graphs", "intrinsics", "sorting"];

fn newer(lists: [&[(&str, &'static str)]; 2], names: &[&str], level: &str) {
    all_pass(lists.into_iter().zip([false, true]).flat_map(|(cases, wave64)| {
        let targets: Vec<_> = cases.iter().map(|case| case.0).collect();
        names.iter().flat_map(move |name| {
            let mut build = recent(clang22(&targets), wave64).args([level]);
            if wave64 && SHUFFLING.contains(name) {
                build = build.args(["-include"]).input("tests/isa/programs/wave64.h");
            }
            let program = built(build, name);
            cases.iter().map(move |case| (program.clone(), case.1))
        })
    }));
}

#[test]
fn varied_programs_pass_on_one_target_each() {
    let cases = VARIED.iter().zip(SHIPPED.into_iter().cycle());
    all_pass(cases.map(|(name, target)| (built(hipcc(&[target]), name), target)));
}

#[test]
fn varied_programs_pass_on_narrower_hosts() {
    let targets = SHIPPED.into_iter().cycle();
    for (name, target) in VARIED.iter().zip(targets) {
        let program = built(hipcc(&[target]), name);
        for simd in ["baseline", "avx2"] {
            run(command(&program, target, 2).env("HIPSTATE_SIMD", simd)).passed();
        }
    }
}

#[test]
#[ignore = "full tier"]
fn varied_programs_pass_optimised() {
    shipped(&VARIED, "-O2", &[]);
}

#[test]
#[ignore = "full tier"]
fn varied_programs_pass_unoptimised() {
    shipped(&VARIED, "-O0", &[]);
}

#[test]
#[ignore = "full tier"]
fn varied_programs_pass_on_newer_targets() {
    newer(RECENT, &VARIED, "-O2");
}

#[test]
#[ignore = "full tier"]
fn basic_programs_pass_on_shipped_targets() {
    shipped(&BASIC, "-O2", &[]);
    shipped(&BASIC, "-O0", &[]);
}

#[test]
#[ignore = "full tier"]
fn basic_programs_pass_on_newer_targets() {
    newer(RECENT, &BASIC, "-O2");
    newer(RECENT, &BASIC, "-O0");
}

#[test]
#[ignore = "full tier"]
fn programs_pass_on_cdna4_rdna1_and_rdna4() {
    newer(FAMILIES, &BASIC, "-O2");
    newer(FAMILIES, &VARIED, "-O2");
    newer(FAMILIES, &BASIC, "-O0");
}

#[test]
#[ignore = "full tier"]
fn library_programs_pass() {
    for level in ["-O2", "-O0"] {
        shipped(&["rocrand"], level, &["-lrocrand".into()]);
        shipped(&["rocsparse"], level, &rocsparse_flags());
        shipped(&["rocprim"], level, &[]);
    }
}

#[test]
#[ignore = "full tier"]
fn more_of_each_library_passes() {
    shipped(&["sampling"], "-O2", &["-lrocrand".into()]);
    shipped(&["sparse"], "-O2", &rocsparse_flags());
    shipped(&["primitives"], "-O2", &[]);
}

#[test]
fn workgroups_that_wait_for_others_finish_on_any_number_of_threads() {
    let program = built(hipcc(&["gfx1030"]), "waiting");
    for threads in [1, 2, 7] {
        run(&mut command(&program, "gfx1030", threads)).passed();
    }
}

#[test]
fn an_interrupt_stops_a_kernel_that_never_ends() {
    let mut command = command(&built(hipcc(&["gfx1030"]), "waiting"), "gfx1030", 2);
    // A shell starts its background jobs with the signal ignored, and their children inherit that.
    // SAFETY: `signal` is safe between `fork` and `exec`.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    };
    let mut child = command.arg("for ever").stdout(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
    // SAFETY: it signals our own child, which has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGINT));
    assert_eq!(line.unwrap().unwrap(), "spinning");
}

#[test]
fn other_targets_are_refused_by_name() {
    for processor in ["gfx700", "gfx802", "gfx1250"] {
        let finished = run(&mut command(&repository("fixtures/saxpy"), processor, 1));
        assert!(!finished.said(&[&format!("cannot be a {processor}"), "gfx90a"]).status.success());
    }
}

#[test]
fn matrix_products_equal_the_hosts() {
    let cases = [
        ("gfx908", false, "20"),
        ("gfx90a", false, "27"),
        ("gfx942", false, "30"),
        ("gfx950", false, "39"),
        ("gfx1100", false, "5"),
        ("gfx1100", true, "5"),
        ("gfx1201", false, "12"),
        ("gfx1201", true, "12"),
    ];
    for (target, wave64, products) in cases {
        let program = built(recent(clang22_without_library(&[target]), wave64), "matrices");
        run(command(&program, target, 1).arg(products)).passed();
    }
}

#[test]
fn workgroups_have_their_ids_barriers_and_lds_on_gfx12_and_gfx950() {
    let program = built(clang22_without_library(&["gfx950", "gfx1201"]), "workgroups");
    for (processor, lds) in [("gfx950", "160"), ("gfx1201", "64")] {
        run(command(&program, processor, 2).arg(lds)).passed();
    }
    let stuck = run(command(&program, "gfx1201", 2).arg("unsignalled"));
    assert!(!stuck.said(&["s_barrier_wait", "has not signalled"]).status.success());
}

#[test]
fn debians_compiler_builds_for_gfx940_and_gfx1010() {
    let targets = ["gfx940", "gfx1010"];
    let program = built(hipcc(&targets), "intrinsics");
    all_pass(targets.into_iter().map(|target| (program.clone(), target)));
}

#[test]
fn sram_ecc_is_the_agents_or_else_the_codes_or_else_on() {
    let cases = [
        ("gfx906", "gfx906", "12340000\n"),
        ("gfx906", "gfx906:sramecc+", "12340000\n"),
        ("gfx906", "gfx906:sramecc-", "1234ffff\n"),
        ("gfx906:sramecc-", "gfx906", "1234ffff\n"),
    ];
    for (code, agent, word) in cases {
        let program = built(hipcc(&[code]), "half_load");
        assert_eq!(run(&mut command(&program, agent, 1)).succeeded().stdout, word, "{agent}");
    }
}

fn sanitized(program: &Path, processor: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    command.args(["run", "--sanitize", "--agents", &format!("soft:{processor}")]).arg(program);
    command
}

#[test]
fn the_sanitizer_sees_the_part_of_a_buffer_store_that_is_in_range() {
    run(&mut sanitized(&built(hipcc(&["gfx90a"]), "buffer_tail"), "gfx90a")).passed();
}

/// A stack that is too small is named, with or without checks, and the call that it names helps.
fn stack_overflow_is_named(build: Build, processors: &[&str]) {
    let program = built(build, "stack");
    for processor in processors {
        let advice = ["work-item's stack", "hipDeviceSetLimit(hipLimitStackSize"];
        let plain = run(command(&program, processor, 2).args(["500", "1024"]));
        assert!(!plain.said(&advice).status.success());
        let checked = run(sanitized(&program, processor).args(["500", "1024"]));
        assert!(!checked.said(&advice).status.success());
        run(command(&program, processor, 2).args(["500", "100000"])).passed();
    }
}

#[test]
fn a_stack_overflow_says_how_to_raise_the_limit() {
    let targets = ["gfx803", "gfx90a", "gfx1030"];
    for level in ["-O2", "-O0"] {
        stack_overflow_is_named(hipcc(&targets).args([level]), &targets);
    }
}

#[test]
#[ignore = "full tier"]
fn a_stack_overflow_is_named_on_newer_targets() {
    let targets = ["gfx90a", "gfx942", "gfx1100", "gfx1201"];
    for level in ["-O2", "-O0"] {
        stack_overflow_is_named(clang22(&targets).args([level]), &targets);
    }
}
