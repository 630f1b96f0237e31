//! Compares what `inspect` reads with what `llvm-readelf --notes` prints.

use std::path::Path;
use std::process::Command;

use hipstate::inspect::{Binary, Detail, Kernel};
use serde_yaml::Value;
use test_support::run;

use crate::command::saved;

#[derive(Debug, PartialEq)]
struct Facts {
    name: String,
    /// Offset, size, and the kind in lower case without underscores, as in every version.
    args: Vec<(u64, u64, String)>,
    /// In the order of [`KEYS`].
    numbers: [u64; 10],
}

/// Each number's key from v3 on, and in v2.
const KEYS: [(&str, &str); 10] = [
    (".kernarg_segment_size", "KernargSegmentSize"),
    (".kernarg_segment_align", "KernargSegmentAlign"),
    (".vgpr_count", "NumVGPRs"),
    (".agpr_count", ""),
    (".sgpr_count", "NumSGPRs"),
    (".vgpr_spill_count", "NumSpilledVGPRs"),
    (".sgpr_spill_count", "NumSpilledSGPRs"),
    (".group_segment_fixed_size", "GroupSegmentFixedSize"),
    (".private_segment_fixed_size", "PrivateSegmentFixedSize"),
    (".wavefront_size", "WavefrontSize"),
];

/// Returns how many kernels were compared.
pub(crate) fn assert_agrees(file: &Path) -> usize {
    let bytes = std::fs::read(file).unwrap();
    let binary = Binary::parse(&bytes).unwrap();
    let kernels = binary.report(None, Detail::Kernels).unwrap().kernels.unwrap();
    let mut ours = kernels.iter().map(facts);
    binary
        .extract(None, |code| {
            if code.name.ends_with(".co") {
                for theirs in notes(saved(code.bytes).path()) {
                    assert_eq!(ours.next(), Some(theirs), "{} of {file:?}", code.name);
                }
            }
            Ok::<_, hipstate::FormatError>(())
        })
        .unwrap();
    assert_eq!(ours.next(), None, "{file:?}");
    kernels.len()
}

fn plain(kind: &str) -> String {
    kind.replace('_', "").to_lowercase()
}

fn facts(kernel: &Kernel) -> Facts {
    let args = kernel.args.iter();
    Facts {
        name: kernel.name.to_string(),
        args: args
            .map(|arg| (arg.offset() as u64, arg.size() as u64, plain(&arg.kind().to_string())))
            .collect(),
        numbers: [
            kernel.kernarg_size as u32,
            kernel.kernarg_alignment as u32,
            kernel.vgprs,
            kernel.agprs,
            kernel.sgprs,
            kernel.vgpr_spills,
            kernel.sgpr_spills,
            kernel.lds_bytes,
            kernel.scratch_bytes,
            kernel.wave_size,
        ]
        .map(u64::from),
    }
}

fn notes(code_object: &Path) -> Vec<Facts> {
    let printed = run(Command::new("llvm-readelf-22").arg("--notes").arg(code_object)).succeeded();
    let mut kernels = Vec::new();
    for document in printed.stdout.split(" ---\n").skip(1) {
        let note: Value = serde_yaml::from_str(document.split_once("\n...").unwrap().0).unwrap();
        kernels.extend(items(either(&note, "amdhsa.kernels", "Kernels")).iter().map(printed_facts));
    }
    kernels
}

fn printed_facts(kernel: &Value) -> Facts {
    let mut end = 0_u64;
    let args = items(either(kernel, ".args", "Args")).iter().map(|arg| {
        let aligned = || end.next_multiple_of(arg["Align"].as_u64().unwrap());
        let offset = arg[".offset"].as_u64().unwrap_or_else(aligned);
        let size = either(arg, ".size", "Size").as_u64().unwrap();
        end = offset + size;
        (offset, size, plain(either(arg, ".value_kind", "ValueKind").as_str().unwrap()))
    });
    let properties = kernel.get("CodeProps").unwrap_or(kernel);
    Facts {
        name: either(kernel, ".name", "Name").as_str().unwrap().into(),
        args: args.collect(),
        numbers: KEYS.map(|(new, old)| either(properties, new, old).as_u64().unwrap_or(0)),
    }
}

fn either<'a>(map: &'a Value, new: &str, old: &str) -> &'a Value {
    map.get(new).unwrap_or(&map[old])
}

fn items(list: &Value) -> &[Value] {
    list.as_sequence().map_or(&[], Vec::as_slice)
}
