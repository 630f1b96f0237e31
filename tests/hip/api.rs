//! The HIP API, by self-checking programs on both agents.

use std::path::PathBuf;

use test_support::{Build, clang22, hip7_client, hipcc, run};

use crate::{On, build, machine, source};

const TWO: [&str; 2] = ["gfx90a"; 2];

#[test]
fn every_kind_of_memory_is_copied_and_filled() {
    let program = build("memory").output("memory");
    for on in On::BOTH {
        assert_eq!(on.run(&TWO, &program, &[]).passed().stderr, "");
    }
}

#[test]
fn streams_and_events_keep_their_order() {
    let program = build("order").args(["-pthread"]).output("order");
    for on in On::BOTH {
        assert_eq!(on.run(&TWO, &program, &[]).passed().stderr, "");
    }
}

#[test]
fn later_launches_are_taken_and_refused_as_the_first_is() {
    for version in ["-mcode-object-version=4", "-mcode-object-version=5"] {
        for on in On::BOTH {
            on.run(&["gfx90a"], build("warm").args([version]).output("warm"), &[]).passed();
        }
    }
}

#[test]
fn streams_wait_for_values_and_have_pools_masks_and_shared_barriers() {
    for on in On::BOTH {
        on.run(&TWO, build("streaming").output("streaming"), &[]).passed();
    }
}

#[test]
fn a_per_thread_default_stream_is_honoured() {
    let build = hipcc(&["gfx90a"]).args(["-fgpu-default-stream=per-thread"]);
    let program = build.input("tests/programs/saxpy.hip").output("saxpy");
    On::Soft.run(&["gfx90a"], program, &[]).passed();
}

/// A bundle, a bare code object and a compressed bundle.
fn modules() -> [PathBuf; 3] {
    let bundle = hipcc(&["gfx906", "gfx90a"]).args(["--genco"]).input(source("module_kernels.hip"));
    let bundle = bundle.output("kernels.hipfb");
    let bundler = |flags: &[&str], input: &PathBuf, name| {
        // The bundler has no `-o`.
        let script =
            "out=${*: -1}; exec clang-offload-bundler-22 \"${@:1:$#-2}\" --output=\"$out\"";
        let input = format!("--input={}", input.display());
        let build = Build::new("bash").args(["-c", script, "-", "--type=o"]).args(flags);
        build.args([input]).output(name)
    };
    let target = "--targets=hipv4-amdgcn-amd-amdhsa--gfx90a";
    let bare = bundler(&["--unbundle", target], &bundle, "kernels.co");
    let with_host = "--targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a";
    let compressed =
        bundler(&["--compress", with_host, "--input=/dev/null"], &bare, "kernels.ccob");
    assert!(std::fs::read(&compressed).unwrap().starts_with(b"CCOB"));
    [bundle, bare, compressed]
}

#[test]
fn modules_load_from_files_and_from_memory() {
    let (program, modules) = (build("modules").output("modules"), modules());
    for on in On::BOTH {
        on.run(&["gfx90a"], &program, &modules.each_ref().map(|it| it.as_os_str()))
            .passed()
            .said(&["kernel place: it takes 16 bytes of arguments and was given 4"]);
    }
    // The program expects nothing that AMD's own HIP does not do.
    let mut on_amd = std::process::Command::new(program);
    run(machine(&["gfx90a"]).apply(on_amd.args(&modules[..2]))).passed();
}

#[test]
#[ignore = "full tier"]
fn the_calls_of_hip_6_and_7_work() {
    let (program, [module, ..]) = (hip7_client("gfx90a", &source("newer.hip")), modules());
    let dot = tempfile::NamedTempFile::new().unwrap();
    On::Soft.run(&TWO, program, &[module.as_ref(), dot.path().as_ref()]).passed();
}

#[test]
fn init_and_fini_kernels_run() {
    let module = build("lifetime").args(["--genco", "-fgpu-allow-device-init"]).output("module");
    let program = build("lifetime_host").output("host");
    for on in On::BOTH {
        on.run(&["gfx90a"], &program, &[module.as_ref()]).passed();
    }
}

fn services(on: On, gpu: &str, program: &PathBuf) {
    on.run(&[gpu], program, &["malloc".as_ref()]).passed();
    on.run(&[gpu], program, &["cooperative".as_ref()]).passed();
    let said = ["services.hip:", "insist(int): Device-side assertion `threadIdx.x < limit' failed"];
    on.run(&[gpu], program, &["assert".as_ref()]).passed().said(&said);
}

#[test]
fn kernels_allocate_assert_and_cooperate() {
    let program = build("services").output("services");
    On::BOTH.into_iter().for_each(|on| services(on, "gfx90a", &program));
}

/// Their device library keeps the heap behind a hidden argument, and has no hardware barrier.
#[test]
#[ignore = "full tier"]
fn kernels_of_newer_compilers_do_too() {
    let program = clang22(&["gfx942", "gfx1100"]).input(source("services.hip")).output("services");
    ["gfx942", "gfx1100"].into_iter().for_each(|gpu| services(On::Soft, gpu, &program));
}

#[test]
#[ignore = "full tier"]
fn a_program_with_compressed_bundles_runs() {
    let build =
        clang22(&["gfx90a", "gfx1100"]).args(["--offload-compress", "-mcode-object-version=4"]);
    let program = build.input("tests/programs/globals.hip").output("globals");
    assert!(std::fs::read(&program).unwrap().windows(4).any(|bytes| bytes == b"CCOB"));
    for on in On::BOTH {
        on.run(&["gfx90a"], &program, &[]).passed();
    }
}
