//! Programs built by the real HCC 2.7, on `libhip_hcc.so`.

use std::fs;
use std::process::Command;

use test_support::{Build, PREFIX, full_cache, repository, run};

use crate::abi::exports;
use crate::{On, hipstate, source, under};

#[test]
fn the_fixture_runs_on_both_agents() {
    for (on, gpu) in [(On::Soft, "gfx900"), (On::Soft, "gfx906"), (On::Hsa, "gfx900")] {
        assert_eq!(on.run(&[gpu], repository("fixtures/hcc_program"), &[]).passed().stderr, "");
    }
}

#[test]
fn a_real_rocr_is_not_hidden() {
    let listing =
        run(under("soft", "ldd").arg(repository("fixtures/hcc_program"))).succeeded().stdout;
    assert!(listing.contains("linux-gnu/libhsa-runtime64.so.1"), "{listing}");
    assert!(listing.contains("libhc_am.so") && !listing.contains("not found"), "{listing}");
}

#[test]
fn a_failed_lookup_throws_the_whole_message() {
    let program = repository("fixtures/hcc_program");
    let said = ["std::runtime_error", "fill<float>", "gfx900", "--offload-arch=gfx1030"];
    On::Soft.run(&["gfx1030"], &program, &[]).said(&said);

    let folder = tempfile::tempdir().unwrap();
    let stripped = folder.path().join("stripped");
    run(Command::new("strip").arg(program).arg("-o").arg(&stripped)).succeeded();
    On::Soft.run(&["gfx906"], stripped, &[]).said(&["std::runtime_error", "was stripped"]);
}

pub(crate) fn hcc() -> Build {
    let root = full_cache("hcc").display().to_string();
    let roots = ["HIP_PATH", "HCC_HOME", "ROCM_PATH", "ROCM_ROOT", "HSA_PATH"];
    Build::new("env")
        .args(roots.map(|name| format!("{name}={root}")))
        .args([format!("PATH={root}/bin:/usr/bin:/bin"), format!("DEVICE_LIB_PATH={root}/lib")])
        .args(["HIP_PLATFORM=hcc", "hipcc", "-O2", "--amdgpu-target=gfx900", "-include", "memory"])
}

#[test]
#[ignore = "full tier"]
fn a_program_and_its_library_share_one_state() {
    let library =
        hcc().args(["-shared", "-fPIC"]).input(source("hcc_library.cpp")).output("libtally.so");
    let program =
        hcc().input(source("hcc_client.cpp")).input(&library).args(["-ldl"]).output("client");
    // HCC's run path would bring the ROCr of its day, which the simulated driver does not serve.
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("client");
    fs::copy(program, &copy).unwrap();
    run(Command::new(full_cache("debian/usr/bin/patchelf")).arg("--remove-rpath").arg(&copy))
        .succeeded();

    let mut extract = hipstate();
    extract.args(["extract", "--target", "gfx900", "--output"]).arg(folder.path().join("code"));
    run(extract.arg(repository("fixtures/libkernel_v3.so"))).succeeded();
    let code = fs::read_dir(folder.path().join("code")).unwrap().next().unwrap().unwrap().path();
    for on in On::BOTH {
        on.run(&["gfx900"], &copy, &[code.as_ref()]).passed();
    }
}

#[test]
#[ignore = "full tier"]
fn every_c_function_of_that_era_is_exported() {
    let mut missing = exports(&full_cache("hcc/lib/libhip_hcc.so"));
    let ours = exports(&PREFIX.join("lib/hipstate/libhip_hcc.so"));
    assert!(missing.contains("hipMalloc"));
    missing.retain(|name| name.trim_start_matches('_').starts_with("hip") && !ours.contains(name));
    assert!(missing.is_empty(), "{missing:?}");
}
