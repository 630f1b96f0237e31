//! The decoder against `llvm-objdump`, and `hipstate unsupported`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use amdgcn::decode::Encoding;
use amdgcn::{Instruction, Isa};
use hipstate::inspect::Binary;
use memmap2::Mmap;
use test_support::{Finished, cache, repository, rocsparse_library, run};

const ROCRAND: &str = "/usr/lib/x86_64-linux-gnu/librocrand.so";

/// Requires each instruction in a code object to have LLVM's mnemonic and size, and a meaning.
/// Returns how many there are.
pub(crate) fn agrees_with_llvm(isa: Isa, path: &Path) -> usize {
    let mut llvm =
        Command::new("llvm-objdump-22").arg("-d").arg(path).stdout(Stdio::piped()).spawn().unwrap();
    let mut count = 0;
    for line in BufReader::new(llvm.stdout.take().unwrap()).lines().map(Result::unwrap) {
        let Some((text, encoding)) = line.split_once("// ") else { continue };
        let words = encoding
            .split_whitespace()
            .skip(1)
            .map_while(|word| u32::from_str_radix(word, 16).ok());
        let mut bytes: Vec<_> = words.flat_map(u32::to_le_bytes).collect();
        let (size, name) = (bytes.len(), text.split_whitespace().next().unwrap());
        let name = ["_dpp", "_sdwa", "_e64", "_e32"]
            .iter()
            .fold(name, |name, it| name.trim_end_matches(it));
        bytes.extend([0; Instruction::MAX_SIZE]);
        let padding = name == "s_code_end" || bytes[..size] == [0; 4];
        let ours = Instruction::decode(isa, &bytes)
            .map(|it| (it.mnemonic(), it.size(), executor::is_executable(&it)));
        assert!(padding || ours == Some((name, size, true)), "{isa}: {line}: {ours:?}");
        count += 1;
    }
    assert!(llvm.wait().unwrap().success());
    count
}

fn library_agrees_with_llvm(path: &str, targets: &[&str], at_least: usize) {
    // SAFETY: nothing writes to an installed library.
    let map = unsafe { Mmap::map(&File::open(path).unwrap()) }.unwrap();
    let (binary, file) =
        (Binary::parse(&map).unwrap(), tempfile::NamedTempFile::new_in(cache("")).unwrap());
    for target in targets {
        let (isa, mut count) = (Isa::from_name(target.split(':').next().unwrap()).unwrap(), 0);
        let compare = |code: hipstate::inspect::Extracted| {
            fs::write(&file, code.bytes).unwrap();
            count += agrees_with_llvm(isa, file.path());
            Ok::<_, hipstate::FormatError>(())
        };
        binary.extract(Some(&target.parse().unwrap()), compare).unwrap();
        assert!(count > at_least, "{target}: {count}");
    }
}

const SHIPPED: [&str; 6] = ["gfx803", "gfx900", "gfx906", "gfx908", "gfx90a:xnack-", "gfx1030"];

#[test]
fn rocrand_decodes_as_in_llvm() {
    library_agrees_with_llvm(ROCRAND, &SHIPPED, 40_000);
}

#[test]
#[ignore = "full tier"]
fn rocsparse_decodes_as_in_llvm() {
    library_agrees_with_llvm(&rocsparse_library(), &SHIPPED, 5_000_000);
}

/// Parts of the mnemonics that need a graphics pipeline, GDS, or a trap handler. Images and formats
/// have tests of their own.
#[rustfmt::skip]
const NOT_FOR_KERNELS: &[&str] = &[
    "image", "format", "exp", "interp", "param", "direct", "bvh", "gws_sema", "ordered_count", "_gs_reg", "sendmsg",
    "illegal", "rfe", "setkill", "code_end", "barrier_wait", "setvskip", "fork", "cbranch_join", "screen_partition", "store_lds", "ld_scale",
];

#[test]
fn every_other_opcode_of_the_newest_families_can_be_executed() {
    let mut missing = Vec::new();
    for processor in ["gfx942", "gfx950", "gfx1012", "gfx1201"] {
        let (isa, mut count) = (Isa::from_name(processor).unwrap(), 0);
        for layout in Encoding::ALL.iter().filter_map(|it| it.layout(isa.family().generation())) {
            for opcode in 0..1 << layout.opcode_bits {
                // Every operand is register 0, and a first source is tried as a vector register too.
                let word = layout.prefix | opcode << layout.opcode_shift;
                let forms = [[word, 0], [word, 256], [word | 256 & !layout.mask, 0]].map(|words| {
                    Instruction::decode(
                        isa,
                        &[words.map(u32::to_le_bytes).as_flattened(), &[0; 12]].concat(),
                    )
                });
                let Some(name) = forms[0].as_ref().map(Instruction::mnemonic) else { continue };
                let mut forms = forms.iter().flatten().filter(|it| it.mnemonic() == name);
                let is_exempt =
                    NOT_FOR_KERNELS.iter().any(|it| name.contains(it)) && !name.contains("_exp");
                count += 1;
                if !is_exempt && !forms.any(executor::is_executable) {
                    missing.push(format!("{name} on {processor}"));
                }
            }
        }
        assert!(count > 1200, "{processor}: {count}");
    }
    assert_eq!(missing, [""; 0]);
}

#[test]
fn only_some_of_rdna_1_has_dot_products() {
    let dot = [0xcc16_4000u32, 0x1c02_0100].map(u32::to_le_bytes);
    let has =
        |name| Instruction::decode(Isa::from_name(name).unwrap(), dot.as_flattened()).is_some();
    assert_eq!(["gfx1010", "gfx1011", "gfx1012", "gfx1013"].map(has), [false, true, true, false]);
}

#[track_caller]
fn unsupported(file: &Path, arguments: &[&str], status: i32) -> Finished {
    let finished = run(Command::new(env!("CARGO_BIN_EXE_hipstate"))
        .arg("unsupported")
        .arg(file)
        .args(arguments));
    assert_eq!(finished.status.code(), Some(status), "{finished:#?}");
    finished
}

fn assembled(processor: &str, body: &str) -> tempfile::NamedTempFile {
    let [source, object] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    fs::write(&source, format!(".type f,@function\nf:\n{body}\n.size f,.-f\n")).unwrap();
    let arguments = ["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-mcpu", processor, "-o"];
    run(Command::new("llvm-mc-22").args(arguments).args([object.path(), source.path()]))
        .succeeded();
    object
}

#[test]
fn unsupported_names_and_counts_what_cannot_run() {
    let load = "image_load_pck v0, v0, s[0:7] dmask:1";
    let file = assembled("gfx906", &format!("s_nop 0\n{load}\n{load}\n.long -1\ns_endpgm"));
    let text = unsupported(file.path(), &[], 1).stdout;
    assert!(text.contains("gfx906: 3 of 5 instructions cannot be executed"), "{text}");
    let json: serde_json::Value =
        serde_json::from_str(&unsupported(file.path(), &["--json"], 1).stdout).unwrap();
    assert_eq!(
        json["targets"][0]["unsupported"],
        serde_json::json!({"image_load_pck": 2, ".long": 1})
    );
}

#[test]
fn unsupported_tells_clean_code_from_foreign_targets_and_from_none() {
    let text = unsupported(&repository("fixtures/saxpy"), &["--target", "gfx90a"], 0).stdout;
    assert!(text.contains("instructions can be executed"), "{text}");
    unsupported(&repository("fixtures/hcc_program"), &[], 0);
    let text = unsupported(assembled("gfx802", "s_endpgm").path(), &[], 1).stdout;
    assert!(text.contains("gfx802: the software agent does not run this target"), "{text}");
    unsupported(&repository("fixtures/saxpy"), &["--target", "gfx1151"], 2)
        .said(&["saxpy", "no AMDGPU machine code for gfx1151"]);
}
