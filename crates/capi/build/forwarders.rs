//! Builds the libraries that stand in for AMD's, and the dynamic loader's auditor.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::calls::ABIS;
use crate::{Result, SONAME as CORE};

const AUDITOR: &str = "libhipstate-audit.so";
const EMPTY: &str = "libhipstate-empty.so";

/// Returns their names. `families` is the auditor's table of ROCm libraries.
pub(crate) fn build(out: &Path, families: &str) -> Result<Vec<&'static str>> {
    // The forwarders need only the name of the real library, which is built later.
    for name in [CORE, EMPTY] {
        run(cc(out, name).args(["-xc", "/dev/null"]))?;
    }
    for abi in &ABIS {
        build_assembly(out, abi.soname, &abi.assembly(|_| true), abi.version_script(|_| true))?;
    }
    fs::write(out.join("families.h"), families)?;
    build_auditor(out)?;
    Ok(ABIS.iter().map(|abi| abi.soname).chain([AUDITOR, EMPTY]).collect())
}

fn build_auditor(out: &Path) -> Result {
    let mut cc = cc(out, AUDITOR);
    for name in ["main", "dynamic", "search", "environment", "hooks", "paths", "stand_in", "tls"] {
        cc.arg(source(&format!("audit/{name}.c"))?);
    }
    run(cc.args(["-I.", "-ffreestanding", "-fvisibility=hidden", "-Wl,-z,defs"]))
}

/// A library whose functions jump into the core.
pub(crate) fn build_assembly(
    out: &Path,
    name: &str,
    assembly: &str,
    versions: Option<String>,
) -> Result {
    let stack = ".section .note.GNU-stack, \"\", @progbits\n";
    fs::write(out.join(format!("{name}.s")), [assembly, stack].concat())?;
    let mut cc = cc(out, name);
    cc.args([&format!("{name}.s"), "-Wl,--push-state,--no-as-needed", CORE, "-Wl,--pop-state"]);
    // `DT_RPATH`, so that no `LD_LIBRARY_PATH` puts another release's core behind it.
    cc.arg("-Wl,-rpath,$ORIGIN,--disable-new-dtags,-z,relro,-z,now");
    if name == "libhip_hcc.so" {
        cc.arg(source("hcc.c")?).args(["-fexceptions", "-lc"]);
    }
    if let Some(script) = versions {
        fs::write(out.join(format!("{name}.map")), script)?;
        cc.arg(format!("-Wl,--version-script,{name}.map"));
    }
    run(&mut cc)
}

pub(crate) fn source(name: &str) -> Result<PathBuf> {
    Ok(env::current_dir()?.join("build").join(name))
}

/// The start of a command that links a shared library with no libc.
pub(crate) fn cc(out: &Path, name: &str) -> Command {
    let mut cc = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    cc.current_dir(out).args(["-shared", "-nostdlib", "-fPIC", "-O2", "-fno-stack-protector"]);
    cc.args(["-o", name, &format!("-Wl,-soname,{name}")]);
    cc
}

pub(crate) fn run(command: &mut Command) -> Result {
    let status = command.status().map_err(|cause| format!("cannot start {command:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?}: {status}").into()) }
}
