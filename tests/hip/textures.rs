//! Arrays, textures and surfaces, and the instructions that they compile to.

use std::fs;
use std::process::Command;

use test_driver::Rocr;
use test_support::{clang22, clang22_without_library, full_cache, hipcc, run};

use crate::abi::{amds, assert_answers_alike, linked};
use crate::{On, hcc, hipstate, machine, source, under};

fn sampling(build: test_support::Build) -> test_support::Build {
    build.depends_on(source("textures.h")).input(source("textures.hip"))
}

/// The HSA agent's descriptors are ROCr's, so there the executor reads what hipstate did not write.
#[test]
fn textures_give_what_the_host_computes() {
    let gpus = ["gfx803", "gfx900", "gfx90a", "gfx1030"];
    let program = sampling(hipcc(&gpus)).output("textures");
    for gpu in gpus {
        for on in On::BOTH {
            assert_eq!(on.run(&[gpu], &program, &[]).passed().stderr, "", "{gpu} on {on:?}");
        }
    }
    // Here AMD's HIP makes the arrays, and copies to them with kernels of its own.
    for gpu in ["gfx900", "gfx1030"] {
        run(machine(&[gpu]).amd_hip().apply(Command::new(&program).arg("common"))).passed();
    }
    let mut checked = hipstate();
    checked.args(["run", "--sanitize", "--agents", "soft:gfx1030", "--"]).arg(&program);
    run(&mut checked).passed();
}

#[test]
#[ignore = "full tier"]
fn they_do_with_a_newer_compiler_and_rocr() {
    let gpus = ["gfx1010", "gfx1100", "gfx1201"];
    let program = sampling(clang22(&gpus)).output("textures");
    for gpu in gpus {
        On::Soft.run(&[gpu], &program, &[]).passed();
        run(machine(&[gpu]).rocr(Rocr::V6).apply(&mut under("hsa", &program))).passed();
    }
}

/// LLVM encodes each form, and lays out its address.
#[test]
fn every_form_of_instruction_reads_its_operands() {
    let gpus = ["gfx803", "gfx900", "gfx1030", "gfx1100", "gfx1201"];
    let build = clang22_without_library(&gpus).depends_on(source("textures.h"));
    let program = build.input(source("texel_instructions.hip")).output("texel_instructions");
    for gpu in gpus {
        On::Soft.run(&[gpu], &program, &[]).passed();
    }
}

#[test]
fn references_are_bound_and_mistakes_are_found() {
    let build = || hipcc(&["gfx90a"]).depends_on(source("textures.h"));
    let build = || build().input(source("texture_references.hip"));
    let (program, module) =
        (build().output("references"), build().args(["--genco"]).output("code"));
    for on in On::BOTH {
        on.run(&["gfx90a"], &program, &[module.as_ref()]).passed();
    }
    let freed = On::Soft.run(&["gfx90a"], &program, &["freed".as_ref()]);
    freed.said(&["invalid read of 4 bytes", "buffer_load_format"]);
    let mut checked = hipstate();
    checked.args(["run", "--sanitize", "--agents", "soft:gfx90a", "--"]).arg(&program);
    run(checked.arg("careless")).said(&["uninitialised read", "read_unwritten", "race", "collide"]);
}

/// `fatal` are the calls on which AMD's crashes, or does what it should not.
fn assert_codes_alike(rocr: Rocr, fatal: &[&str]) {
    let program = linked("texture_codes.c", &amds(rocr)).output("texture_codes");
    assert_answers_alike(rocr, "gfx90a", &program, fatal);
    let all = On::Soft.run(&["gfx90a"], &program, &[]).succeeded().stdout;
    for call in fatal {
        let line = all.lines().find(|line| line.starts_with(call)).expect(call);
        assert!(line.contains(": hipError"), "{line}");
    }
    let without = On::Soft.run(&["gfx942"], program, &[]).said(&["gfx942 has no image hardware"]);
    let first =
        "images = 0\nwidest = 0\nhipMallocArray(&array, &floats, 8L, 4L, 0): hipErrorNotSupported";
    assert!(without.stdout.starts_with(first), "{}", without.stdout);
}

#[test]
fn bad_arguments_get_the_codes_of_5_2() {
    assert_codes_alike(
        Rocr::V5,
        &["hipMallocArray(NONE", "hipFreeArray(freed)", "hipDestroyTextureObject(gone)"],
    );
}

#[test]
#[ignore = "full tier"]
fn bad_arguments_get_the_codes_of_6_3() {
    assert_codes_alike(Rocr::V6, &["hipDestroyTextureObject(gone)"]);
}

#[test]
#[ignore = "full tier"]
fn a_program_of_hcc_has_textures_and_surfaces() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    fs::copy(hcc::hcc().input(source("hcc_textures.cpp")).output("program"), &program).unwrap();
    // As in `hcc`, the run path would bring the ROCr of its day.
    run(Command::new(full_cache("debian/usr/bin/patchelf")).arg("--remove-rpath").arg(&program))
        .succeeded();
    for on in On::BOTH {
        on.run(&["gfx900"], &program, &[]).passed();
    }
}
