//! What people ship: wheels, folders, and programs with the libraries that they link.

use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use test_support::run;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::command::{
    HIPSTATE, assert_has, bytes, column, files_in, fixture, hipstate, json, saved, text,
};
use crate::limits::capped;
use test_support::forge;

pub(crate) fn cc(arguments: &[&str]) {
    run(Command::new("cc").args(arguments)).succeeded();
}

fn folder(files: &[(&str, Vec<u8>)]) -> TempDir {
    let folder = tempdir().unwrap();
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    folder
}

fn wheel(files: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in files {
        writer.start_file(*name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        writer.write_all(contents).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn lines(arguments: &[&str], status: i32) -> Value {
    let printed = hipstate(&[arguments, &["--json"]].concat(), status).stdout;
    printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// Runs `check` on the files as a folder, as a wheel, and as a wheel in a folder.
fn in_each_form(files: &[(&str, Vec<u8>)], check: impl Fn(&str)) {
    let (unpacked, dist) = (folder(files), tempdir().unwrap());
    let packed = dist.path().join("pkg.whl");
    let mut python = Command::new("python3");
    run(python.args(["-m", "zipfile", "-c", text(&packed), "pkg"]).current_dir(&unpacked))
        .succeeded();
    [text(&unpacked), text(&packed), text(&dist)].into_iter().for_each(check);
}

#[test]
fn a_package_runs_where_all_its_libraries_do() {
    let files = [
        ("pkg/__init__.py", b"import os\n".into()),
        ("pkg/empty", Vec::new()),
        ("pkg/host.so", fs::read("/bin/true").unwrap()),
        ("pkg/old.so", b"\x7fELF\x01\x01\x01 of 32 bits".into()),
        ("pkg/lib/a.so", bytes("saxpy")),
        ("pkg/lib/intel.so", forge::library("__CLANG_OFFLOAD_BUNDLE__sycl-spir64", b"code")),
        ("pkg/lib/b.so", bytes("inputs/libtwins.so")),
        ("pkg/lib/cuda.so", bytes("nvidia/libtwins.so")),
    ];
    in_each_form(&files, |path| {
        let answers = lines(&["compat", path, "--target=MI250,gfx803", "--target=H100"], 1);
        assert_eq!(column(&answers, "verdict"), json!(["conditional", "no", "conditional"]));
        let printed = hipstate(&["compat", path, "--target=gfx803"], 1).stdout;
        assert_has(
            &printed,
            &["in 2 of 3 bundles", "pkg/lib/b.so", "not counted: ", "pkg/lib/cuda.so"],
        );
        assert!(!printed.contains("a.so\n    "), "{printed}");

        let listed = column(&lines(&["inspect", path], 0), "file");
        let names =
            listed.as_array().unwrap().iter().map(|it| it.as_str().unwrap().rsplit('/').next());
        assert_eq!(Vec::from_iter(names.flatten()), ["a.so", "b.so", "cuda.so", "intel.so"]);
        let coverage = json(&["unsupported", path, "--target=gfx1030"], 0);
        assert_eq!(column(&coverage["targets"], "target"), json!(["gfx1030"]));
    });
}

#[test]
fn bare_code_for_each_target_is_judged_together() {
    let mut files = vec![
        ("pkg/one.co", bytes("inputs/v4.co")),
        ("pkg/two.co", bytes("inputs/v5.co")),
        ("pkg/gfx900/other.co", bytes("inputs/v3.co")),
    ];
    in_each_form(&files, |path| {
        let answers = lines(&["compat", path, "--target=gfx90a,gfx1100,gfx942"], 1);
        assert_eq!(column(&answers, "verdict"), json!(["yes", "yes", "no"]));
    });
    files.push(("pkg/unrelated.hipfb", bytes("inputs/old.hipfb")));
    let printed = hipstate(&["compat", text(&folder(&files)), "--target=gfx1100"], 1).stdout;
    assert_has(&printed, &["in 1 of 2 bundles", "unrelated.hipfb"]);
}

#[test]
fn a_bad_member_is_reported_and_is_no_yes() {
    let files = [("pkg/a.so", bytes("saxpy")), ("pkg/cut.so", bytes("saxpy")[..999].into())];
    in_each_form(&files, |path| {
        let finished =
            hipstate(&["compat", path, "--target=gfx90a"], 2).said(&["pkg/cut.so: at offset"]);
        assert_has(&finished.stdout, &["cannot tell"]);
        assert_has(&hipstate(&["inspect", path], 2).stdout, &["pkg/a.so: 1 bundle"]);
    });
}

#[test]
fn a_file_without_gpu_code_among_others_is_no_failure() {
    hipstate(&["compat", "/bin/true", "saxpy", "src", "--target=gfx90a"], 0);
    hipstate(&["unsupported", "/bin/true", "saxpy", "--target=gfx90a"], 0);
    hipstate(&["compat", "/bin/true", "src", "--target=gfx90a"], 1);
    assert_eq!(hipstate(&["inspect", "src"], 0).stdout, "src: no GPU code\n");
}

#[test]
fn links_in_a_folder_are_followed_once() {
    let root = folder(&[("lib/a.so.1", bytes("saxpy"))]);
    let at = |name: &str| root.path().join(name);
    for (to, name) in
        [("a.so.1", "lib/a.so"), ("..", "lib/up"), ("lib", "lib64"), ("gone", "x"), ("y", "y")]
    {
        symlink(to, at(name)).unwrap();
    }
    symlink(fixture("inputs/libtwins.so"), at("z.so")).unwrap();
    fs::hard_link(at("lib/a.so.1"), at("copy.so")).unwrap();
    run(Command::new("mkfifo").arg(at("pipe"))).succeeded();
    let answer = json(&["compat", text(&root), "--target=gfx90a"], 0);
    assert_eq!(column(&answer["bundles"], "file"), json!(["copy.so", "z.so", "z.so"]));
}

#[test]
fn a_members_name_stays_text() {
    let names = ["../../up.so", "/root.so", "\x1b[2J.so"];
    let root = folder(&[("a/b/pkg.whl", wheel(&names.map(|name| (name, bytes("saxpy")))))]);
    let path = root.path().join("a/b/pkg.whl");
    for (command, status) in [("inspect", 0), ("compat", 1)] {
        let printed = hipstate(&[command, text(&path), "--target=gfx942"], status).stdout;
        assert_has(&printed, &["../../up.so", "\\u{1b}[2J.so"]);
    }
    assert!(files_in(root.path()).is_empty());
    hipstate(&["diff", text(&path), "saxpy"], 2).said(&["a wheel"]);
}

#[test]
fn a_member_that_cannot_be_trusted_is_named_with_the_cause() {
    let good = wheel(&[("a.so", bytes("saxpy"))]);
    let directory = good.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
    let flipped = |offset: usize, bits: u8| {
        let mut wheel = good.clone();
        wheel[offset] ^= bits;
        saved(&wheel)
    };
    for (offset, bits, cause) in
        [(8, 1, "encrypted"), (10, 4, "compression method"), (16, 1, "checksum")]
    {
        capped(text(&flipped(directory + offset, bits)), 2).said(&["a.so: ", cause]);
    }
    // The two counts of members, near the end.
    let mut short = good.clone();
    for back in [12, 14] {
        short[good.len() - back] = 2;
    }
    capped(text(&saved(&short)), 2).said(&["lacks members"]);
}

#[test]
fn a_wheel_has_the_limits_of_a_bundle() {
    let good = wheel(&[("a.so", bytes("saxpy"))]);
    let claiming = |size: u32| {
        let mut wheel = good.clone();
        let directory = wheel.windows(4).rposition(|it| it == b"PK\x01\x02").unwrap();
        wheel[directory + 24..][..4].copy_from_slice(&size.to_le_bytes());
        saved(&wheel)
    };
    capped(text(&claiming(4_000_000_000)), 2).said(&["a.so: ", "past the limit"]);
    capped(text(&claiming(200 << 20)), 2).said(&["a.so: "]);
    capped(text(&claiming(9000)), 2).said(&["a.so: "]);
    capped(text(&saved(&good[..good.len() / 2])), 2);

    let nested = (0..8).fold(good.clone(), |inner, _| wheel(&[("a.whl", inner)]));
    capped(text(&saved(&nested)), 2).said(&["nesting of archives"]);
    let large = forge::patched(forge::compressed(3, forge::ZSTD, b"text"), 16, 200 << 20);
    let many = wheel(&["a", "b", "c"].map(|name| (name, large.clone())));
    capped(text(&saved(&many)), 2).said(&["unpacked size of the wheel"]);
}

/// `bin/app` links `lib/libmiddle.so`, which links `lib/libtwins.so`. Each gets its `flags`.
fn program(app_flags: &[&str], middle_flags: &[&str]) -> TempDir {
    let source = b"int main(void) { return 0; }".to_vec();
    let root = folder(&[("bin/a.c", source), ("lib/libtwins.so", bytes("inputs/libtwins.so"))]);
    let [source, lib, middle, app] =
        ["bin/a.c", "lib", "lib/libmiddle.so", "bin/app"].map(|it| root.path().join(it));
    let common = [text(&source), "-L", text(&lib), "-Wl,--no-as-needed,--allow-shlib-undefined"];
    cc(&[&common[..], middle_flags, &["-shared", "-ltwins", "-o", text(&middle)]].concat());
    cc(&[&common[..], app_flags, &["-lmiddle", "-o", text(&app)]].concat());
    root
}

fn verdicts(file: &Path, search_path: &Path) -> Value {
    let mut command = Command::new(HIPSTATE);
    command.args(["compat", "--json", "--target=gfx90a,gfx942"]).arg(file);
    let printed = run(command.env("LD_LIBRARY_PATH", search_path)).stdout;
    printed.lines().map(|it| serde_json::from_str::<Value>(it).unwrap()["verdict"].take()).collect()
}

#[test]
fn libraries_are_found_where_the_loader_finds_them() {
    let (runpath, rpath) = (
        "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib",
        "-Wl,--disable-new-dtags,-rpath,${ORIGIN}/../lib",
    );
    let cases: [(&[&str], &[&str], bool); 5] = [
        (&[runpath], &[runpath], false),
        (&[rpath], &[], false),
        // Unlike RPATH, RUNPATH does not serve the libraries' own needs.
        (&[runpath], &[], false),
        (&[], &[], true),
        (&[], &[], false),
    ];
    let mut outcomes = Vec::new();
    for (app_flags, middle_flags, by_variable) in cases {
        let root = program(app_flags, middle_flags);
        let app = root.path().join("link");
        symlink("bin/app", &app).unwrap();
        let search_path = if by_variable { root.path().join("lib") } else { "".into() };
        let mut loader = Command::new(&app);
        let traced =
            run(loader.env("LD_TRACE_LOADED_OBJECTS", "1").env("LD_LIBRARY_PATH", &search_path));
        let is_found = !traced.stdout.contains("not found");
        let expected = if is_found { ["yes", "no"] } else { ["unknown"; 2] };
        assert_eq!(verdicts(&app, &search_path), json!(expected), "{}", traced.stdout);
        outcomes.push(is_found);
    }
    assert_eq!(outcomes, [true, true, false, true, false]);
}

#[test]
fn a_linked_library_is_named_and_a_missing_one_too() {
    let root = program(&["-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib"], &[]);
    let [app, twins] = ["bin/app", "lib/libtwins.so"].map(|it| root.path().join(it));
    let app = text(&app);
    assert_has(&hipstate(&["compat", app, "--target=gfx942"], 1).stdout, &[text(&twins)]);
    assert_eq!(column(&json(&["inspect", app], 0)["libraries"], "file"), json!([text(&twins)]));
    assert_eq!(
        json(&["compat", app, "--target=gfx90a", "--no-libraries"], 1)["verdict"],
        "no_code"
    );
    assert_eq!(
        json(&["compat", text(&root), "--target=gfx90a"], 0)["bundles"].as_array().unwrap().len(),
        2
    );

    fs::remove_file(twins).unwrap();
    let printed = hipstate(&["compat", app, "saxpy", "--target=gfx90a"], 1).stdout;
    assert_has(&printed, &["cannot tell", "libmiddle.so links libtwins.so, which was not found"]);
    hipstate(&["inspect", app], 0).said(&["libtwins.so, which was not found"]);

    let middle = fs::read(root.path().join("lib/libmiddle.so")).unwrap();
    let packed = saved(&wheel(&[("middle.so", middle), ("own.so", bytes("saxpy"))]));
    let answer = json(&["compat", text(&packed), "--target=gfx90a"], 0);
    assert_eq!(answer["verdict"], "conditional");
    assert_has(answer["summary"].as_str().unwrap(), &["libtwins.so"]);
}

#[test]
fn a_library_of_the_system_counts() {
    let root = folder(&[("a.c", b"int main(void) { return 0; }".into())]);
    let [source, app] = ["a.c", "app"].map(|it| root.path().join(it));
    cc(&[text(&source), "-Wl,--no-as-needed", "-l:librocrand.so.1", "-o", text(&app)]);
    assert_eq!(verdicts(&app, "".as_ref()), json!(["yes", "no"]));
}
