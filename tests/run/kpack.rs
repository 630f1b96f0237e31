//! A library whose code is in kpack archives, at run time and offline, against the same library whole.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hipstate::inspect::Binary;
use hipstate::{ErrorKind, FormatError, ProgramState};
use object::{Object, ObjectSection};
use serde_json::{Value, json};
use tempfile::TempDir;
use test_support::server::{at, serve};
use test_support::{Finished, forge, hipcc, run};

use crate::{HIPSTATE, c_program, on};

const NAME: &str = "lib/libunits.so";
const TARGETS: [&str; 3] = ["gfx1030", "gfx90a:xnack+", "gfx90a:xnack-"];

/// Two translation units.
fn whole() -> PathBuf {
    let build = hipcc(&TARGETS).args(["-shared", "-fPIC"]).input("tests/run/programs/units.hip");
    build.input("tests/run/programs/plugin.hip").output("libunits.so")
}

/// A prefix with the split library in `lib`, and its archives in `.kpack`.
struct Prefix {
    folder: TempDir,
    /// The key, the target and the bytes of each code object.
    code: Vec<(String, String, Vec<u8>)>,
}

impl Prefix {
    fn new() -> Self {
        let (mut bytes, mut code) = (fs::read(whole()).unwrap(), Vec::new());
        let binary = Binary::parse(&bytes).unwrap();
        let bundles = binary.report(None, hipstate::inspect::Detail::Counts).unwrap().bundles;
        let keep = |it: hipstate::inspect::Extracted<'_>| {
            code.push((format!("{NAME}#{}", &it.name[..1]), it.target, it.bytes.into()));
            Ok::<_, FormatError>(())
        };
        binary.extract(None, keep).unwrap();
        drop(binary);
        let file = object::File::parse(&*bytes).unwrap();
        let wrappers = file.section_by_name(".hipFatBinSegment").unwrap().file_range().unwrap().0;

        let paths = ["../.kpack/units_@GFXARCH@.kpack"];
        let reference = json!({"kernel_name": NAME, "kpack_search_paths": paths});
        let reference = rmp_serde::to_vec(&reference).unwrap();
        for (index, bundle) in bundles.iter().enumerate() {
            let wrapper = wrappers as usize + 24 * index;
            bytes[wrapper..][..4].copy_from_slice(b"HIPK");
            bytes[wrapper + 16] = index as u8;
            bytes[bundle.offset..][..bundle.stored_bytes].fill(0);
            bytes[bundle.offset..][..reference.len()].copy_from_slice(&reference);
        }
        let prefix = Self { folder: TempDir::new().unwrap(), code };
        ["lib", ".kpack"].iter().for_each(|name| fs::create_dir(prefix.path(name)).unwrap());
        fs::write(prefix.path(NAME), bytes).unwrap();
        let rename = "--rename-section=.hip_fatbin=.rocm_kpack_ref";
        run(Command::new("llvm-objcopy-22").arg(rename).arg(prefix.path(NAME))).succeeded();
        TARGETS.iter().for_each(|target| prefix.pack(target, |_, its| its == *target));
        prefix
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn archive(&self, target: &str) -> PathBuf {
        self.path(&format!(".kpack/units_{target}.kpack"))
    }

    /// That of gfx1030 is not compressed.
    fn pack(&self, target: &str, is_chosen: impl Fn(&str, &str) -> bool) {
        let chosen = self.code.iter().filter(|(key, target, _)| is_chosen(key, target));
        let code: Vec<_> = chosen.map(|(key, target, code)| (&**key, &**target, &**code)).collect();
        fs::write(self.archive(target), forge::kpack(&code, target != "gfx1030")).unwrap();
    }

    fn command(&self, agents: &str) -> Command {
        let mut command = on(agents, c_program("opener", &[]));
        command.arg(self.path(NAME));
        command
    }
}

fn offline(verb: &str, file: &Path, more: &[&str]) -> Finished {
    run(Command::new(HIPSTATE).arg(verb).arg(file).args(more))
}

fn targets_in(file: &Path) -> Vec<Value> {
    let printed = offline("inspect", file, &["--json"]).succeeded().stdout;
    let reports = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
    let rows = reports.flat_map(|it| it.unwrap()["targets"].as_array().unwrap().clone());
    rows.map(|row| json!([row["target"], row["code_objects"], row["bytes"], row["kernels"]]))
        .collect()
}

#[test]
fn each_agent_runs_its_own_code_of_each_unit() {
    let prefix = Prefix::new();
    for agents in ["soft:gfx90a,soft:gfx1030,soft:gfx90a:xnack+", "soft"] {
        let expected = run(on(agents, c_program("opener", &[])).arg(whole())).succeeded().stdout;
        assert!(expected.starts_with(if agents == "soft" { "192" } else { "480" }), "{expected}");
        assert_eq!(run(&mut prefix.command(agents)).succeeded().stdout, expected);
    }
    TARGETS[1..].iter().for_each(|target| fs::remove_file(prefix.archive(target)).unwrap());
    assert_eq!(run(&mut prefix.command("soft")).succeeded().stdout, "96\n");
}

#[test]
fn the_search_goes_on_past_archives_that_are_corrupt_or_hold_only_a_part() {
    let prefix = Prefix::new();
    fs::write(prefix.archive("gfx90a:sramecc+:xnack-"), b"KPAK\x01").unwrap();
    prefix.pack(TARGETS[2], |key, target| key.ends_with('0') && target == TARGETS[2]);
    prefix.pack("gfx90a", |key, target| key.ends_with('1') && target == TARGETS[2]);
    assert_eq!(run(&mut prefix.command("soft:gfx90a")).succeeded().stdout, "192\n");
}

#[test]
fn a_missing_archive_is_named_and_the_environment_can_supply_it() {
    let prefix = Prefix::new();
    let moved = prefix.path("moved");
    fs::rename(prefix.archive("gfx1030"), &moved).unwrap();
    let failed = run(&mut prefix.command("soft:gfx1030"));
    let failed = failed.said(&["units_gfx1030.kpack: no such file", "installed for gfx90a"]);
    assert_eq!(failed.stdout, "-200\n");
    for variable in ["ROCM_KPACK_PATH", "ROCM_KPACK_PATH_PREFIX"] {
        assert_eq!(run(prefix.command("soft:gfx1030").env(variable, &moved)).stdout, "96\n");
    }
    assert_eq!(run(prefix.command("soft:gfx90a").env("ROCM_KPACK_PATH", &moved)).stdout, "-200\n");
    run(prefix.command("soft:gfx90a").env("ROCM_KPACK_DISABLE", "1")).said(&["KPACK_DISABLE"]);
}

#[test]
fn only_what_is_launched_is_unpacked() {
    let mut prefix = Prefix::new();
    prefix.code.push((format!("{NAME}#2"), TARGETS[2].into(), vec![7; 4096]));
    prefix.pack(TARGETS[2], |_, target| target == TARGETS[2]);
    let mut bytes = fs::read(prefix.archive(TARGETS[2])).unwrap();
    let last_frame = bytes.windows(4).rposition(|it| it == [0x28, 0xb5, 0x2f, 0xfd]).unwrap();
    bytes[last_frame] = 0;
    fs::write(prefix.archive(TARGETS[2]), bytes).unwrap();
    assert_eq!(run(&mut prefix.command("soft:gfx90a")).succeeded().stdout, "192\n");
    offline("inspect", &prefix.archive(TARGETS[2]), &[]).said(&["zstd stream is corrupt"]);
}

#[test]
fn the_program_state_finds_it_without_registration() {
    let prefix = Prefix::new();
    // SAFETY: its constructors only register, with AMD's runtime, which is never started.
    let _library = unsafe { libloading::Library::new(prefix.path(NAME)) }.unwrap();
    let state = ProgramState::builder().agents("soft:gfx1030,soft:gfx906").build().unwrap();
    let kernel =
        |index| state.kernel_by_name("_Z13add_wave_sizePi", &state.agents().unwrap()[index]);
    kernel(0).unwrap();
    assert_eq!(kernel(1).unwrap_err().kind(), ErrorKind::InvalidCode);
    let blobs = state.code_objects().into_iter().flatten();
    assert_eq!(blobs.filter(|it| it.library().ends_with(NAME)).count(), prefix.code.len());
}

#[test]
fn offline_it_reads_as_the_whole_library_does() {
    let prefix = Prefix::new();
    let (split, expected) = (prefix.path(NAME), targets_in(&whole()));
    let other = TempDir::new().unwrap();
    let wheel = other.path().join("units.whl");
    let mut zip = Command::new("python3");
    zip.args(["-m", "zipfile", "-c"])
        .arg(&wheel)
        .args([".kpack", "lib"])
        .current_dir(&prefix.folder);
    run(&mut zip).succeeded();
    for file in [&split, prefix.folder.path(), &wheel] {
        assert_eq!(targets_in(file), expected, "{file:?}");
        for (target, status) in [("gfx1030", 0), ("gfx90a", 0), ("gfx906", 1)] {
            assert_eq!(offline("compat", file, &["--target", target]).status.code(), Some(status));
        }
    }
    assert_eq!(targets_in(&prefix.path(".kpack")).len(), TARGETS.len());
    offline("compat", &prefix.path(".kpack"), &["--target", "gfx1030"]).succeeded();
    offline("diff", &whole(), &[split.to_str().unwrap()]).succeeded();
    for file in [&split, &prefix.archive("gfx1030")] {
        let text = offline("disasm", file, &["--target", "gfx1030"]).succeeded().stdout;
        assert!(text.contains("add_wave_size") && text.contains("s_endpgm"));
    }
    let written = offline("extract", &split, &["-o", other.path().to_str().unwrap()]).succeeded();
    let mut extracted: Vec<_> = written.stdout.lines().map(|it| fs::read(it).unwrap()).collect();
    let mut packed: Vec<_> = prefix.code.iter().map(|it| it.2.clone()).collect();
    extracted.sort();
    packed.sort();
    assert!(extracted == packed);
}

#[test]
fn the_page_follows_a_named_library() {
    let prefix = Prefix::new();
    let (server, file) = (serve(&[&prefix.path(NAME)]), at(&prefix.path(NAME)));
    let labels = server.json(&format!("/api/report?{file}"))["labels"].take();
    let download = |label: &Value| {
        let object = label["key"].as_str().unwrap().replace('+', "%2B");
        server.send("GET", &format!("/api/download?{file}&object={object}"), b"").1
    };
    let served: BTreeSet<_> = labels.as_array().unwrap().iter().map(download).collect();
    assert!(served == prefix.code.iter().map(|it| it.2.clone()).collect());
}

#[test]
fn offline_what_is_missing_or_corrupt_never_passes() {
    let prefix = Prefix::new();
    let split = prefix.path(NAME);
    TARGETS
        .iter()
        .for_each(|it| prefix.pack(it, |key, target| key.ends_with('0') && target == *it));
    let partial = offline("compat", &split, &["--target", "gfx1030"]);
    assert!(
        partial.status.code() == Some(1) && partial.stdout.contains("without 1 of its bundles")
    );

    fs::write(prefix.archive("gfx1030"), b"KPAK\x02\0\0\0\0\0\0\0\0\0\0\0").unwrap();
    let corrupt = offline("inspect", &split, &[]).said(&["units_gfx1030.kpack", "version 2"]);
    assert_eq!(corrupt.status.code(), Some(2));

    fs::remove_dir_all(prefix.path(".kpack")).unwrap();
    let tried = prefix.archive("@GFXARCH@").display().to_string();
    assert!(!offline("disasm", &split, &[]).said(&[&tried]).status.success());
}

#[test]
fn a_damaged_archive_is_refused_and_never_panics() {
    let code = [("a#0", "gfx90a", &[1; 100][..]), ("a#1", "gfx90a", &[2; 50])];
    for archive in [false, true].map(|is_zstd| forge::kpack(&code, is_zstd)) {
        let read = |bytes: &[u8]| Binary::parse(bytes)?.extract(None, |_| Ok::<_, FormatError>(()));
        read(&archive).unwrap();
        for at in 0..archive.len() {
            assert!(read(&archive[..at]).is_err(), "{at}");
            for byte in [0, 0x7f, 0xcf, 0xdd, 0xff] {
                let _ = read(&[&archive[..at], &[byte], &archive[at + 1..]].concat());
            }
        }
    }
    // Many names for one large frame.
    let listed = json!({"gfx90a": {"ordinal": 0, "original_size": 100 << 20}});
    let toc = Value::from_iter((0..100).map(|index| (format!("a#{index}"), listed.clone())));
    let table = json!({"toc": toc, "gfx_arches": ["gfx90a"], "compression_scheme": "zstd-per-kernel",
        "zstd_offset": 64, "zstd_size": 8});
    let error = Binary::parse(&forge::kpack_of(&[1, 0, 0, 0, 0, 0, 0, 0], &table)).unwrap_err();
    assert!(error.to_string().contains("past the limit"), "{error}");
}
