//! Builds hipstate with cargo and pip, as its users do, and runs it with the build folder gone.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use test_support::{Finished, cache, repository, run, run_within};

use crate::{code_object, prefix, runs_a_hip_program, user};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A repository that holds the working tree, and a folder to build in.
struct Site {
    home: TempDir,
    /// Shared by these tests, which take turns, so that each dependency is compiled once.
    builds: PathBuf,
    _turn: File,
}

impl Site {
    fn new() -> Self {
        let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let turn = File::create(scratch.join("install.lock")).unwrap();
        turn.lock().unwrap();
        let home = TempDir::with_prefix("hipstate-install-").unwrap();
        let site = Self { home, builds: scratch.join("install"), _turn: turn };
        let _ = fs::rename(site.builds.with_extension("gone"), &site.builds);

        let git = |words: &[&str]| {
            let mut git = site.command("git");
            git.env("GIT_DIR", site.origin()).env("GIT_WORK_TREE", repository(""));
            run(git.args(["-c", "user.name=test", "-c", "user.email="]).args(words)).succeeded()
        };
        git(&["init"]);
        git(&["add", "--all", ":/"]);
        git(&["commit", "--no-gpg-sign", "--message", "Snapshot"]);
        site.build(site.command("git").args(["clone", &site.url(), "checkout"]));
        site
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.home.path().join(path)
    }

    /// Cargo names its copies after it.
    fn origin(&self) -> PathBuf {
        self.path(self.home.path().file_name().unwrap())
    }

    fn url(&self) -> String {
        format!("file://{}", self.origin().display())
    }

    /// Optimising would take most of the time, and changes no file's place.
    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = user(self.home.path(), program.as_ref());
        command.env("CARGO_TARGET_DIR", &self.builds).env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        command
    }

    #[track_caller]
    fn build(&self, command: &mut Command) -> Finished {
        run_within(command, Duration::from_secs(7200)).succeeded()
    }

    /// Leaves only what was installed.
    fn clear(&self) {
        let _ = fs::rename(&self.builds, self.builds.with_extension("gone"));
        let mut folders = vec![self.origin(), self.path("checkout")];
        let prefix = self.home.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        for copies in ["git/db", "git/checkouts"] {
            let copies = fs::read_dir(Path::new(env!("CARGO_HOME")).join(copies));
            let copies = copies.into_iter().flatten().map(Result::unwrap);
            let ours = copies
                .filter(|it| it.file_name().to_string_lossy().to_lowercase().starts_with(&prefix));
            folders.extend(ours.map(|it| it.path()));
        }
        folders.into_iter().for_each(|folder| fs::remove_dir_all(folder).unwrap());
    }

    /// A new virtual environment, and the start of a call of its pip.
    fn pip(&self) -> impl Fn() -> Command {
        self.build(self.command("python3").args(["-m", "venv", "venv"]));
        || self.command(self.path("venv/bin/pip"))
    }

    /// The environment is not on PATH, and borrows only IPython from the tests' own.
    fn runs_a_cell(&self) {
        let script = "import glob, sys
sys.path += glob.glob(sys.argv[1] + '/lib/python*/site-packages')
from IPython import InteractiveShell
shell = InteractiveShell.instance()
shell.run_line_magic('load_ext', 'hipstate')
shell.run_cell_magic('cuda', '', open(sys.argv[2]).read())";
        run(user(self.home.path(), self.path("venv/bin/python"))
            .args(["-c", script])
            .args([cache("python"), repository("python/tests/programs/warps.cu")])
            .env("IPYTHONDIR", self.path("ipython")))
        .passed();
    }
}

#[test]
#[ignore = "full tier"]
fn cargo_installs_from_git() {
    let site = Site::new();
    // This one is built just as a user's is.
    let mut cargo = user(site.home.path(), env!("CARGO"));
    cargo.env_remove("CARGO_TARGET_DIR");
    site.build(cargo.args(["install", "--locked", "--root=.", "--git", &site.url(), "hipstate"]));
    site.clear();
    let hipstate = site.path("bin/hipstate");
    runs_a_hip_program(site.home.path(), &hipstate);
    prefix::serves_a_c_program(TempDir::new().unwrap().path(), &hipstate);
    prefix::serves_a_cmake_project(TempDir::new().unwrap().path(), &hipstate);
}

#[test]
#[ignore = "full tier"]
fn cargo_installs_from_the_crates() {
    let site = Site::new();
    let parts = [
        "amdgcn",
        "capi",
        "check",
        "core",
        "embed",
        "executor",
        "format",
        "hsa-sys",
        "inspect",
        "lock",
        "processors",
    ];
    let crates: Vec<_> =
        parts.iter().map(|it| format!("hipstate-{it}")).chain(["hipstate".into()]).collect();
    let mut package = site.command(env!("CARGO"));
    package.current_dir(site.path("checkout")).args(["package", "--no-verify"]);
    site.build(package.args(crates.iter().map(|name| format!("--package={name}"))));

    let mut install = site.command(env!("CARGO"));
    install.args(["install", "--root=.", &format!("--path=checkout/hipstate-{VERSION}")]);
    fs::remove_dir_all(site.path("checkout")).unwrap();
    fs::create_dir(site.path("checkout")).unwrap();
    for name in crates {
        let archive = site.builds.join(format!("package/{name}-{VERSION}.crate"));
        assert!(fs::metadata(&archive).unwrap().len() < 10 << 20, "crates.io would refuse {name}");
        run(site.command("tar").args(["-C", "checkout", "-xmf"]).arg(archive)).succeeded();
        let folder = site.path(format!("checkout/{name}-{VERSION}"));
        assert!(fs::read_to_string(folder.join("LICENSE")).unwrap().contains("MIT"));
        if name != "hipstate" {
            install.arg(format!("--config=patch.crates-io.{name}.path={folder:?}"));
        }
    }
    site.build(&mut install);
    site.clear();
    runs_a_hip_program(site.home.path(), &site.path("bin/hipstate"));
}

#[test]
#[ignore = "full tier"]
fn the_wheel_gives_the_command_and_the_magics() {
    let site = Site::new();
    let pip = site.pip();
    site.build(pip().args(["wheel", "--wheel-dir=wheels", "./checkout"]));
    site.clear();
    site.build(pip().args(["install", "--no-index", "--find-links=wheels", "hipstate"]));
    runs_a_hip_program(site.home.path(), &site.path("venv/bin/hipstate"));
    site.runs_a_cell();
}

#[test]
#[ignore = "full tier"]
fn pip_installs_from_git() {
    let site = Site::new();
    site.build(site.pip()().args(["install", &format!("git+{}", site.url())]));
    site.clear();
    runs_a_hip_program(site.home.path(), &site.path("venv/bin/hipstate"));
    site.runs_a_cell();
}

#[test]
#[ignore = "full tier"]
fn a_crate_depends_on_the_library_alone() {
    let site = Site::new();
    let manifest = format!(
        r#"package = {{ name = "dependent", edition = "2024" }}
bin = [{{ name = "dependent", path = "main.rs" }}]
dependencies.hipstate = {{ git = "{}", default-features = false }}
"#,
        site.url()
    );
    fs::write(site.path("Cargo.toml"), manifest).unwrap();
    fs::copy(repository("tests/install/dependent/main.rs"), site.path("main.rs")).unwrap();
    site.build(site.command(env!("CARGO")).args(["install", "--root=.", "--path=."]));
    let tree = site.build(site.command(env!("CARGO")).args(["tree", "--prefix=none"])).stdout;
    let uses = |name: &str| tree.lines().any(|line| line.split(' ').next() == Some(name));
    assert!(uses("object"), "{tree}");
    for name in ["anyhow", "clap", "clap_complete", "httparse", "indicatif", "serde_json"] {
        assert!(!uses(name), "{name} is in:\n{tree}");
    }
    site.clear();

    let program = site.path("bin/dependent");
    run(user(site.home.path(), &program).arg(code_object())).passed();
    let symbols = run(Command::new("nm").arg(program)).succeeded().stdout;
    assert!(!symbols.contains(" T hip"), "the C entry points have leaked into it");
}

#[test]
fn the_core_with_one_agent_needs_no_executor_and_no_parser_of_arguments() {
    let mut tree = Command::new(env!("CARGO"));
    tree.args(["tree", "--offline", "--package=hipstate-core", "--no-default-features"]);
    tree.args(["--features=hsa", "--edges=normal", "--prefix=none"]).current_dir(repository(""));
    let tree = run(&mut tree).succeeded().stdout;
    assert!(tree.contains("hipstate-hsa-sys"), "{tree}");
    for name in ["hipstate-amdgcn", "hipstate-executor", "hipstate-check", "clap", "rayon"] {
        assert!(!tree.contains(name), "{name} is in:\n{tree}");
    }
}
