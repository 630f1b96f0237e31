//! Clients of ROCm libraries that the machine lacks. Each is linked against a library that the test
//! makes, which is then removed. Version 90 of them is installed nowhere.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use test_support::{Finished, run};

use crate::{c_program, under};

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::create_dir(folder.0.path().join("rocm")).unwrap();
        folder
    }

    fn compile(&self, name: &str, source: &str, flags: &str) -> PathBuf {
        fs::write(self.0.path().join("source.c"), source).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-w", "-std=gnu89", "source.c", "-Wl,--no-as-needed", "-Lrocm", "-o", name]);
        run(cc.args(flags.split_whitespace()).current_dir(&self.0)).succeeded();
        self.0.path().join(name)
    }

    /// Its functions return 0.
    fn library(&self, stem: &str, version: Option<&str>, functions: &str) {
        let source = functions.split(' ').map(|name| format!("int {name}() {{ return 0; }}\n"));
        let mut flags = format!("-shared -fPIC -Wl,-soname,lib{stem}.so.90");
        if let Some(version) = version {
            fs::write(self.0.path().join("map"), format!("{version} {{ *; }};")).unwrap();
            flags += " -Wl,--version-script,map";
        }
        self.compile(&format!("rocm/lib{stem}.so.90"), &source.collect::<String>(), &flags);
    }

    fn client(&self, name: &str, result: &str, stems: &[&str]) -> PathBuf {
        let libraries = stems.iter().map(|stem| format!(" -l:lib{stem}.so.90"));
        let flags =
            "-shared -fPIC -Wl,-rpath,$ORIGIN/rocm".to_owned() + &libraries.collect::<String>();
        self.compile(name, &format!("int work() {{ return {result}; }}"), &flags)
    }

    fn remove(&self, stem: &str) {
        fs::remove_file(self.0.path().join(format!("rocm/lib{stem}.so.90"))).unwrap();
    }
}

fn opened(libraries: &[&PathBuf]) -> Finished {
    run(under(&[], c_program("opener", &[])).args(libraries))
}

#[test]
fn a_program_starts_and_probes_in_silence_however_it_was_linked() {
    let folder = Folder::new();
    folder.library("rocblas", None, "rocblas_create_handle rocblas_sgemm rocblas_status_to_string");
    folder.library("roctx64", Some("ROCTX_4.1"), "roctxMarkA");
    let source = r#"char *rocblas_status_to_string(); int rocblas_create_handle();
        int (*volatile create)() = rocblas_create_handle;
        int main(int count) {
          printf("%d %d %s\n", create(0), roctxMarkA(""), rocblas_status_to_string(2));
          return count > 1 ? rocblas_sgemm() : 0;
        }"#;
    let ways =
        ["-Wl,-z,now", "-Wl,-z,lazy", "-no-pie -fno-pie", "-fno-plt", "-Wl,--hash-style=sysv"];
    let link = |(index, way)| {
        let flags = format!("{way} -l:librocblas.so.90 -l:libroctx64.so.90");
        folder.compile(&format!("program{index}"), source, &flags)
    };
    for program in ways.into_iter().enumerate().map(link) {
        let finished = run(&mut under(&[], program)).succeeded();
        assert!(finished.stdout.starts_with("2 -1 the library is not installed"), "{finished:?}");
        assert_eq!(finished.stderr, "");
    }
}

#[test]
fn a_compute_call_names_itself_and_fails_the_run() {
    let folder = Folder::new();
    let computing = [
        ("hipblas", "hipBLAS", 1, "hipblasSgemm hipblasSetMatrixAsync hipblasSgetrfBatched"),
        ("rocsparse", "rocSPARSE", 2, "rocsparse_create_identity_permutation rocsparse_spmv"),
        ("hipfft", "hipFFT", 7, "hipfftExecC2C"),
        ("rccl", "RCCL", 2, "ncclAllReduce"),
        ("hipblaslt", "hipBLASLt", 1, "hipblasLtMatmul _ZN13hipblaslt_ext11GroupedGemm3runEv"),
    ];
    for (stem, product, status, functions) in computing {
        folder.library(stem, None, functions);
        let client =
            |name: &str| folder.client(&format!("{name}.so"), &format!("{name}()"), &[stem]);
        let clients: Vec<_> = functions.split(' ').map(|name| (name, client(name))).collect();
        folder.remove(stem);
        for (name, client) in clients {
            let name = if name.starts_with('_') { "hipblaslt_ext::GroupedGemm::run" } else { name };
            let finished = opened(&[&client]).said(&[name, product, &format!("lib{stem}.so.90")]);
            assert_eq!((finished.status.code(), finished.stdout), (Some(1), format!("{status}\n")));
        }
    }
}

#[test]
fn clients_that_are_opened_in_turn_each_get_their_symbols_and_versions() {
    let folder = Folder::new();
    folder.library("hipsolver", Some("OLD"), "hipsolverCreate");
    let first = folder.client("first.so", "hipsolverCreate()", &["hipsolver"]);
    folder.library("hipsolver", Some("NEW"), "hipsolverDnSgetrf_bufferSize");
    let second = folder.client("second.so", "hipsolverDnSgetrf_bufferSize()", &["hipsolver"]);
    // It counts on what the real library links: rocBLAS and HIP.
    let third = folder.client("third.so", "rocblas_set_workspace() + hipInit(0)", &["hipsolver"]);
    let finished = opened(&[&"libhipsolver.so.90".into()]).said(&["cannot open"]);
    assert_eq!(finished.stdout, "-99\n");
    folder.remove("hipsolver");
    let finished = opened(&[&first, &second, &third]).succeeded();
    assert_eq!((&*finished.stdout, &*finished.stderr), ("1\n1\n2\n", ""));
}

#[test]
fn what_is_installed_wins() {
    let folder = Folder::new();
    folder.library("hipblas", None, "hipblasCreate");
    folder.library("rocblas", None, "rocblas_sgemm");
    folder.library("helper", None, "hipblasHelper");
    folder.library("other", None, "other");
    let result = "hipblasCreate() + 10 * rocblas_sgemm() + 100 * hipblasHelper()";
    let before = folder.client("before.so", result, &["hipblas", "rocblas", "helper"]);
    let after = folder.client("after.so", result, &["helper", "rocblas", "hipblas"]);
    let stranger = folder.client("stranger.so", "other()", &["hipblas", "other"]);
    assert_eq!(opened(&[&before]).succeeded().stdout, "0\n");
    folder.remove("hipblas");
    folder.remove("other");
    // A client that fails to load takes the stand-in with it.
    for client in [&before, &after] {
        let finished = opened(&[&stranger, client]).succeeded().said(&["libother.so.90"]);
        assert_eq!(finished.stdout, "-99\n1\n");
    }
}

#[test]
fn a_program_that_gives_up_after_a_probe_is_told_what_it_lacks() {
    let folder = Folder::new();
    folder.library("MIOpen", None, "miopenCreate");
    let program =
        folder.compile("program", "main() { return miopenCreate(); }", "-l:libMIOpen.so.90");
    run(&mut under(&[], program)).said(&["not installed: MIOpen (libMIOpen.so.90)"]);
}

/// The loader comes to the stand-in's own libraries before those of the client that follows it.
#[test]
fn a_stand_in_brings_no_other_version_of_hip() {
    let folder = Folder::new();
    folder.library("roctx64", None, "roctxMarkA");
    let source = "int work() { int version; hipRuntimeGetVersion(&version); return version; }";
    let client = folder.compile("client.so", source, "-shared -fPIC -l:libamdhip64.so.5");
    let flags = format!("-l:libroctx64.so.90 {}", client.display());
    let program = folder.compile("program", "main() { return work() / 10000000; }", &flags);
    assert_eq!(run(&mut under(&[], program)).status.code(), Some(5));
}
