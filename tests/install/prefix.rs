//! `hipstate install --prefix`, and the builds that use what it installs.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::tempdir;
use test_support::{Finished, repository, run};

use crate::{HIPSTATE, code_object, runs_a_hip_program, user};

fn install(home: &Path, hipstate: impl AsRef<Path>) -> Finished {
    run(user(home, hipstate.as_ref()).args(["install", "--prefix", "prefix"]))
}

/// Installs, and then moves the prefix, as a package manager would.
fn installed(home: &Path, hipstate: &Path) -> PathBuf {
    install(home, hipstate).succeeded();
    fs::rename(home.join("prefix"), home.join("moved")).unwrap();
    home.join("moved")
}

pub(crate) fn serves_a_c_program(home: &Path, hipstate: &Path) {
    let prefix = installed(home, hipstate);
    let build =
        r#"cc -Wall -Werror "$0" $(pkg-config --cflags --libs hipstate) -Wl,-rpath,"$1" -o client"#;
    run(user(home, "sh")
        .args(["-c", build])
        .args([repository("tests/install/cmake/client.c"), prefix.join("lib")])
        .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")))
    .succeeded();
    run(user(home, home.join("client")).arg(code_object())).passed();

    runs_a_hip_program(home, &prefix.join("bin/hipstate"));
    let mut saxpy = user(home, repository("fixtures/saxpy"));
    run(saxpy.env("LD_LIBRARY_PATH", prefix.join("lib/hipstate"))).passed();
}

pub(crate) fn serves_a_cmake_project(home: &Path, hipstate: &Path) {
    let prefix = installed(home, hipstate);
    for (file, name) in [
        (repository("tests/install/cmake/CMakeLists.txt"), "CMakeLists.txt"),
        (repository("tests/install/cmake/client.c"), "client.c"),
        (repository("fixtures/src/saxpy.hip"), "saxpy.cpp"),
        (code_object(), "triple.hipfb"),
    ] {
        fs::copy(file, home.join(name)).unwrap();
    }
    run(user(home, "cmake")
        .args(["-B", "build"])
        .envs([("CXX", "hipcc"), ("CXXFLAGS", "--offload-arch=gfx90a")])
        .env("CMAKE_PREFIX_PATH", prefix))
    .succeeded();
    run(user(home, "cmake").args(["--build", "build"])).succeeded();
    let tests = run(user(home, "ctest").args(["--test-dir", "build", "--output-on-failure"]));
    assert!(tests.succeeded().stdout.contains("0 tests failed out of 2"));
}

#[test]
fn a_c_program_builds_with_pkg_config() {
    serves_a_c_program(tempdir().unwrap().path(), HIPSTATE.as_ref());
}

#[test]
fn a_cmake_project_runs_its_hip_tests_through_ctest() {
    serves_a_cmake_project(tempdir().unwrap().path(), HIPSTATE.as_ref());
}

#[test]
fn it_installs_beside_another_runtime_and_over_itself() {
    let home = tempdir().unwrap();
    let (home, prefix) = (home.path(), home.path().join("prefix"));
    let theirs = prefix.join("lib/libamdhip64.so.5");
    fs::create_dir_all(prefix.join("lib")).unwrap();
    fs::write(&theirs, "theirs").unwrap();
    install(home, HIPSTATE).succeeded();
    install(home, prefix.join("bin/hipstate")).succeeded();
    assert_eq!(fs::read(theirs).unwrap(), b"theirs");
    runs_a_hip_program(home, &prefix.join("bin/hipstate"));
}

#[test]
fn a_file_in_its_way_stops_it_before_it_writes_anything() {
    let amd = "/usr/lib/x86_64-linux-gnu/libamdhip64.so.5";
    let places = ["lib/hipstate/libamdhip64.so.5", "lib/libhipstate.so", "include/hipstate.h"];
    for (place, is_link) in places.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let home = tempdir().unwrap();
        let (theirs, path) = (home.path().join("theirs"), home.path().join("prefix").join(place));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::copy(amd, &theirs).unwrap();
        if is_link { symlink(&theirs, &path) } else { fs::rename(&theirs, &path) }.unwrap();

        let refused = install(home.path(), HIPSTATE).said(&["nothing was installed", place]);
        assert_eq!(refused.status.code(), Some(2));
        assert!(fs::read(path).unwrap() == fs::read(amd).unwrap());
        assert!(!home.path().join("prefix/bin").exists());
    }
}
