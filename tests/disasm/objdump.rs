//! Our text and words against `llvm-objdump-22`'s, instruction by instruction.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::process::Command;

use hipstate::inspect::{Binary, Detail};
use md5::{Digest, Md5};
use tempfile::NamedTempFile;
use test_support::{clang22, full_cache, hipcc, rocsparse_library, run};

use crate::command::{assembled, disasm, fixture};

/// The text and the words at each address.
type Code = BTreeMap<u64, (String, String)>;

/// With each label turned back into a distance, so that the targets are checked too.
fn ours(file: &Path) -> Code {
    let mut code = Code::new();
    for function in disasm(file, &["--encoding"]).split("\n\n") {
        let (mut labels, mut label, mut rows) = (HashMap::new(), None, Vec::new());
        for line in function.lines() {
            if let Some((address, rest)) =
                line.strip_prefix("  ").and_then(|it| it.split_once(":  "))
            {
                let address = u64::from_str_radix(address, 16).unwrap();
                labels.extend(label.take().map(|label| (label, address)));
                rows.push((address, rest));
            } else {
                label = line.split_once(':').map(|(label, _)| label);
            }
        }
        for (address, rest) in rows {
            let mut parts = rest.split(" // ").map(str::trim_end);
            let (text, words) = (parts.next().unwrap(), parts.next().unwrap());
            let text = match text.rsplit_once(' ').filter(|(_, last)| last.starts_with("BB")) {
                Some((rest, label)) => {
                    format!("{rest} {}", (labels[label].wrapping_sub(address + 4) / 4) as u16)
                }
                None => text.into(),
            };
            code.insert(address, (text, words.into()));
        }
    }
    code
}

fn theirs(file: &Path, wave_size: Option<u32>) -> Code {
    let mut objdump = Command::new("llvm-objdump-22");
    objdump.args(wave_size.map(|lanes| format!("--mattr=+wavefrontsize{lanes}")));
    let listing = run(objdump.arg("-d").arg(file)).succeeded().stdout;
    let rows = listing.lines().filter_map(|line| {
        let (text, comment) = line.strip_prefix('\t')?.split_once("// ")?;
        let (address, words) = comment.split_once(": ")?;
        let words = words.split(['<', ';']).next()?.trim();
        Some((u64::from_str_radix(address, 16).ok()?, (text.trim().into(), words.into())))
    });
    rows.collect()
}

/// Returns how many instructions of each target agree.
#[track_caller]
fn assert_agrees(file: impl AsRef<Path>) -> BTreeMap<String, usize> {
    let bytes = fs::read(&file).unwrap();
    let (mut counts, mut faults) = (BTreeMap::<_, usize>::new(), BTreeMap::new());
    let compare = |code: hipstate::inspect::Extracted<'_>| {
        let kernels = Binary::parse(code.bytes)?.report(None, Detail::Kernels)?.kernels.unwrap();
        let Some(kernel) = kernels.first() else { return Ok(()) };
        let saved = NamedTempFile::new().unwrap();
        fs::write(&saved, code.bytes).unwrap();
        let (mut ours, theirs) = (ours(saved.path()), theirs(saved.path(), Some(kernel.wave_size)));
        *counts.entry(code.target.clone()).or_default() += ours.len();
        for (address, expected) in theirs {
            let found = ours.remove(&address);
            let is_padding = ["BF800000", "BF9F0000", "00000000"].contains(&expected.1.as_str());
            if found.as_ref().map_or(!is_padding, |found| *found != expected) {
                let mnemonic = expected.0.split(' ').next().unwrap().to_string();
                faults.insert(
                    mnemonic,
                    format!("{} {address:x}: {found:?}, not {expected:?}", code.name),
                );
            }
        }
        faults.extend(ours.pop_first().map(|it| (String::new(), format!("only we have {it:x?}"))));
        Ok::<_, hipstate::FormatError>(())
    };
    Binary::parse(&bytes).unwrap().extract(None, compare).unwrap();
    assert!(faults.is_empty(), "{:?}: {:#?}", file.as_ref(), faults.values());
    println!("{:?}: {} instructions: {counts:?}", file.as_ref(), counts.values().sum::<usize>());
    assert!(!counts.is_empty() && counts.values().all(|&count| count > 0));
    counts
}

#[test]
fn fixtures() {
    for name in ["saxpy", "inputs/v3.co", "inputs/v5.co", "inputs/v6.co", "inputs/libtwins.so"] {
        assert_agrees(fixture(name));
    }
}

#[test]
fn rocrand() {
    assert_eq!(assert_agrees("/usr/lib/x86_64-linux-gnu/librocrand.so.1").len(), 7);
}

#[test]
fn scaled_matrix_products() {
    let product = "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[4:11], v[12:15], a[0:3], v20, v21";
    let selectors = ["", "op_sel:[1,0,0] op_sel_hi:[0,1,0]", "op_sel_hi:[1,1,0]"];
    let lines = selectors.map(|it| format!("{product} {it} cbsz:1 blgp:4\n")).concat();
    let file = assembled("gfx950", &format!("{lines}s_endpgm"));
    assert_eq!(theirs(&file, None).len(), 4);
    assert_eq!(ours(&file), theirs(&file, None));
}

/// Reaches the opcodes and modifiers that no compiler here writes. The few words that differ are
/// ones that the manuals forbid, or that LLVM misreads, such as a literal of 0x80 in `v_fmaak_f32`.
#[test]
fn random_words() {
    const SAMPLES: u64 = 10_000;
    for processor in ["gfx803", "gfx906", "gfx950", "gfx1030", "gfx1100", "gfx1201"] {
        let samples = (0..SAMPLES).map(|index| {
            let digest = |salt: u32| Md5::digest(format!("{index} {salt}"));
            let random = |salt| u32::from_le_bytes(*digest(salt).first_chunk().unwrap());
            // Reserved fields are zero, so most bits are cleared.
            let sparse = |salt| random(salt) & random(salt + 1);
            let format = if index % 2 == 0 { 0xc000_0000 } else { 0 };
            let first = (random(0) & 0xffff_0000) | (sparse(1) & 0xffff) | format;
            // A reserved selector in SDWA crashes LLVM.
            let first = if first & 0x1ff == 249 { first ^ 1 } else { first };
            let (second, third) = (sparse(3), sparse(5));
            format!(".type f{index},@function\nf{index}: .long {first}, {second}, {third}, 1, 1\n")
        });
        let file = assembled(processor, &samples.collect::<String>());
        let (ours, theirs) = (ours(&file), theirs(&file, None));
        let is_compute = |text: &str| {
            !["image_", "exp", "s_version", ".long"].iter().any(|it| text.starts_with(it))
        };
        let firsts = theirs.iter().filter(|(address, _)| *address % 20 == 0);
        let valid: Vec<_> =
            firsts.filter(|(_, (text, _))| is_compute(text) && !text.contains("/*")).collect();
        let faults: Vec<_> =
            valid.iter().filter(|(address, it)| ours.get(address) != Some(it)).collect();
        println!("{processor}: {} of {} differ", faults.len(), valid.len());
        assert!(valid.len() > 2000 && faults.len() * 200 < valid.len(), "{processor}: {faults:#?}");
    }
}

const NEWER: &[&str] = &["gfx942", "gfx950", "gfx1100", "gfx1201"];

#[test]
fn clang_22_builds_the_tour() {
    assert_eq!(assert_agrees(fixture("examples/tour.hipfb")).len(), 1 + NEWER.len());
}

#[test]
#[ignore = "full tier"]
fn clang_22_builds_the_programs() {
    for name in ["calls", "globals", "kernargs", "math", "matmul", "printf", "reduce", "streams"] {
        for flags in [&["-O0"][..], &["-O3"], &["-O3", "-mwavefrontsize64", "-ffast-math"]] {
            let build = clang22(NEWER).args(flags).args(["--cuda-device-only", "-c"]);
            let bundle = build.input(format!("tests/programs/{name}.hip")).output(name);
            assert_eq!(assert_agrees(bundle).len(), NEWER.len());
        }
    }
}

#[test]
#[ignore = "full tier"]
fn rocprim() {
    let build = hipcc(&["gfx803", "gfx908", "gfx1010", "gfx1030"]).args(["--genco"]);
    assert_eq!(assert_agrees(build.input("tests/programs/rocprim.hip").output("rocprim")).len(), 4);
}

#[test]
#[ignore = "full tier"]
fn rocsparse() {
    assert_eq!(assert_agrees(rocsparse_library()).len(), 7);
}

#[test]
#[ignore = "full tier"]
fn bitsandbytes_from_rocm_7() {
    let targets = assert_agrees(full_cache("bitsandbytes/bitsandbytes/libbitsandbytes_rocm72.so"));
    assert_eq!(targets.len(), 15);
}
