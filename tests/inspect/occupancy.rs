//! Processors and occupancy, against what LLVM computes for each processor that it knows.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use hipstate::inspect::{Binary, Detail};
use test_support::run;

use crate::command::saved;

/// The highest VGPR, the highest SGPR, and the bytes of LDS of each kernel.
const DEMANDS: [(u32, u32, u32); 14] = [
    (0, 0, 0),
    (24, 0, 0),
    (40, 0, 0),
    (64, 0, 0),
    (96, 0, 0),
    (128, 0, 0),
    (200, 0, 0),
    (255, 0, 0),
    (0, 60, 0),
    (0, 84, 0),
    (0, 95, 0),
    (0, 0, 9000),
    (0, 0, 20_000),
    (0, 0, 32_768),
];

fn module() -> String {
    let mut ir = String::from("attributes #0 = { \"amdgpu-flat-work-group-size\"=\"256,256\" }\n");
    for (i, (vgpr, sgpr, lds)) in DEMANDS.into_iter().enumerate() {
        let (define, use_lds) = match lds {
            0 => Default::default(),
            _ => (
                format!("@lds{i} = addrspace(3) global [{lds} x i8] poison"),
                format!("store volatile i8 0, ptr addrspace(3) @lds{i}"),
            ),
        };
        let clobber = format!("call void asm sideeffect \"\", \"~{{v{vgpr}}},~{{s{sgpr}}}\"()");
        writeln!(
            ir,
            "{define} define amdgpu_kernel void @k{i}() #0 {{ {clobber} {use_lds} ret void }}"
        )
        .unwrap();
    }
    ir
}

fn llc() -> Command {
    let mut llc = Command::new("llc-22");
    llc.arg("-mtriple=amdgcn-amd-amdhsa");
    llc
}

#[test]
fn every_processor_and_its_occupancy_equal_llvms() {
    let help = run(llc().args(["-mcpu=help", "/dev/null", "-o", "/dev/null"])).stderr;
    let words = help.lines().filter(|line| line.contains("- Select the gfx"));
    let processors: Vec<_> = words.filter_map(|line| line.split_whitespace().next()).collect();
    assert!(processors.len() > 40, "{help}");

    let (source, object) = (saved(module().as_bytes()), saved(&[]));
    let mut differences = Vec::new();
    for processor in processors {
        let remarks = run(llc()
            .args([&format!("-mcpu={processor}"), "-filetype=obj"])
            .arg("-pass-remarks-analysis=kernel-resource-usage")
            .args([source.path(), "-o".as_ref(), object.path()]))
        .succeeded()
        .stderr;
        let theirs = remarks.lines().filter_map(|line| line.split_once("Occupancy [waves/SIMD]: "));
        let theirs: Vec<_> = theirs.map(|(_, waves)| waves.parse::<u32>().ok()).collect();

        let code = fs::read(object.path()).unwrap();
        let report = Binary::parse(&code).unwrap().report(None, Detail::Kernels).unwrap();
        assert_eq!(report.targets[0].target, processor);
        assert_eq!(processor.parse::<hipstate::Target>().unwrap().processor(), processor);
        let kernels = report.kernels.unwrap();
        let ours: Vec<_> = kernels.iter().map(|k| k.occupancy.map(|fit| fit.waves)).collect();
        if ours != theirs {
            differences.push(format!("{processor}: {ours:?}, and LLVM has {theirs:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n").replace("Some", ""));
}
