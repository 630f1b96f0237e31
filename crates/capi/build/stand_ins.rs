//! Builds what `hipstate run` has in place of the rest of ROCm: libraries, tools and a header.

use std::fs;
use std::path::Path;

use crate::calls::{ABIS, function};
use crate::forwarders::{build_assembly, cc, run, source};
use crate::{Result, SONAME as CORE};

const STAND_IN: &str = "libhipstate-stand-in.so";
const RTC: &str = "libhipstate-rtc.so";
const SMI: &str = "libhipstate-smi.so";

/// Each with its source.
const TEXTS: [(&str, &str); 5] = [
    ("bin/amdgpu-arch", "agents.sh"),
    ("bin/offload-arch", "agents.sh"),
    ("bin/rocm_agent_enumerator", "agents.sh"),
    ("bin/rocminfo", "agents.sh"),
    ("include/thrust/detail/config/namespace.h", "thrust_namespace.h"),
];

/// Returns their names.
pub(crate) fn build(out: &Path) -> Result<Vec<&'static str>> {
    build_stand_in(out)?;
    let (newest, is_rtc) = (&ABIS[ABIS.len() - 1], |name: &str| name.starts_with("hiprtc"));
    // By the mark, the core tells it from AMD's.
    let assembly = newest.assembly(is_rtc) + &function("hipstate_private_is_forwarder", "ret");
    build_assembly(out, RTC, &assembly, newest.version_script(is_rtc))?;
    build_assembly(out, SMI, &smi_assembly(), None)?;
    for (name, from) in TEXTS {
        let path = out.join(name);
        fs::create_dir_all(path.parent().unwrap_or(out))?;
        fs::write(path, fs::read(source(&format!("tools/{from}"))?)?)?;
    }
    Ok([STAND_IN, RTC, SMI].into_iter().chain(TEXTS.map(|(name, _)| name)).collect())
}

/// Empty, as `audit/stand_in.c` explains. It links HIP, as the libraries do that it stands in for.
fn build_stand_in(out: &Path) -> Result {
    run(cc(out, "libamdhip64.so").args(["-xc", "/dev/null"]))?;
    fs::write(out.join("stand_in.map"), "ANY {};\n")?;
    let links = ["-Wl,--no-as-needed,--version-script,stand_in.map", "libamdhip64.so", CORE];
    run(cc(out, STAND_IN).args(links).args(["-xc", "/dev/null"]))
}

fn smi_assembly() -> String {
    let names = include_str!("smi_calls.txt").lines().filter(|line| !line.starts_with('#'));
    let call = |name| {
        let body = format!(
            ".pushsection .rodata\n1: .asciz \"{name}\"\n.popsection\n\
             leaq 1b(%rip), %r8\nleaq .Llibrary(%rip), %r9\n\
             jmp *hipstate_private_stand_in@GOTPCREL(%rip)"
        );
        function(name, &body)
    };
    ".section .rodata\n.Llibrary: .asciz \"rocm_smi64\"\n.text\n".to_owned()
        + &names.map(call).collect::<String>()
}

/// The table of libraries, as the auditor's array.
pub(crate) fn families() -> String {
    let rows = include_str!("../src/stand_in/libraries.tsv").lines();
    let row = |row: &str| {
        let columns: Vec<_> = row.split('\t').collect();
        let prefixes = columns[1].split(' ').map(|it| format!("{:?}", it.trim_matches('-')));
        format!("{{{:?}, {{{}}}}},\n", columns[0], prefixes.collect::<Vec<_>>().join(", "))
    };
    rows.filter(|row| !row.starts_with('#')).map(row).collect()
}
