//! NVIDIA's `cuobjdump` as the judge of extracted code, resources and arguments.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use hipstate::FormatError;
use hipstate::inspect::{Binary, Detail, Kernel};
use tempfile::tempdir;
use test_support::{cache, run};

use crate::command::{files_in, saved};

fn cuobjdump(folder: &Path, options: &[&str], file: &Path) -> String {
    let mut command = Command::new(cache("cuobjdump/nvidia/cu13/bin/cuobjdump"));
    run(command.arg("--all-fatbin").args(options).arg(file).current_dir(folder)).succeeded().stdout
}

/// Compares every cubin and PTX text, and every cubin's kernels. Returns how many kernels.
pub(crate) fn assert_agrees(file: &Path) -> usize {
    let bytes = fs::read(file).unwrap();
    let binary = Binary::parse(&bytes).unwrap();
    let (mut cubins, mut texts) = (Vec::new(), Vec::new());
    let sort = |code: hipstate::inspect::Extracted<'_>| {
        match code.name.rsplit('.').next() {
            Some("cubin") => cubins.push(code.bytes.to_vec()),
            Some("ptx") => texts.push(code.bytes.to_vec()),
            _ => {}
        }
        Ok::<_, FormatError>(())
    };
    binary.extract(None, sort).unwrap();

    if file.extension().is_none_or(|extension| extension != "cubin") {
        for (option, ours) in [("--extract-elf", &cubins), ("--extract-ptx", &texts)] {
            let folder = tempdir().unwrap();
            if !ours.is_empty() {
                cuobjdump(folder.path(), &[option, "all"], file);
            }
            let theirs = files_in(folder.path()).into_iter().map(|file| fs::read(file).unwrap());
            let (mut theirs, mut ours) = (theirs.collect::<Vec<_>>(), Vec::from_iter(ours));
            theirs.sort();
            ours.sort();
            assert!(ours.into_iter().eq(&theirs), "{option} of {file:?}");
        }
    }
    cubins.iter().map(|cubin| assert_same_kernels(file, cubin)).sum()
}

fn assert_same_kernels(origin: &Path, cubin: &[u8]) -> usize {
    let report = Binary::parse(cubin).unwrap().report(None, Detail::Kernels).unwrap();
    let kernels = report.kernels.unwrap();
    let ours = kernels.iter().map(|kernel| (&*kernel.name, resources(kernel)));

    let file = saved(cubin);
    let usage = cuobjdump(Path::new("/"), &["--dump-resource-usage"], file.path());
    let functions = usage.split(" Function ").skip(1).map(|it| it.split_once(":\n").unwrap());
    // Only a kernel has a bank of arguments.
    let theirs =
        functions.filter(|(_, fields)| fields.contains("CONSTANT[0]")).map(|(name, it)| {
            let fields = ["REG:", "STACK:", "SHARED:", "CONSTANT[0]:"];
            (name, fields.map(|key| after(it, key).to_owned()))
        });
    assert_eq!(BTreeMap::from_iter(ours), BTreeMap::from_iter(theirs), "{origin:?}");
    kernels.len()
}

fn resources(kernel: &Kernel) -> [String; 4] {
    let stack =
        if kernel.dynamic_stack { "UNKNOWN".into() } else { kernel.scratch_bytes.to_string() };
    let constant = kernel.constant_bytes.unwrap().to_string();
    [kernel.vgprs.to_string(), stack, kernel.lds_bytes.to_string(), constant]
}

/// Compares the arguments and spills of the kernels for one target. Returns how many arguments.
pub(crate) fn assert_same_arguments(file: &Path, target: &str) -> usize {
    let (bytes, mut count) = (fs::read(file).unwrap(), 0);
    let compare = |code: hipstate::inspect::Extracted<'_>| {
        let dump = cuobjdump(Path::new("/"), &["--dump-elf"], saved(code.bytes).path());
        for kernel in Binary::parse(code.bytes)?.report(None, Detail::Kernels)?.kernels.unwrap() {
            let (_, section) = dump.split_once(&format!("\n.nv.info.{}\n", kernel.name)).unwrap();
            let section = section.split("\n.").next().unwrap();
            let number = |line, key| usize::from_str_radix(&after(line, key)[2..], 16).unwrap();
            let records = section.lines().filter(|line| line.contains("Ordinal"));
            let theirs = records
                .map(|it| (number(it, "Ordinal"), (number(it, "Offset"), number(it, "Size"))));
            let ours = kernel.args.iter().map(|arg| (arg.offset(), arg.size())).enumerate();
            assert_eq!(BTreeMap::from_iter(ours), BTreeMap::from_iter(theirs), "{}", kernel.name);
            assert_eq!(kernel.vgpr_spills as usize, section.matches("SpillRefill").count());
            count += kernel.args.len();
        }
        Ok::<_, FormatError>(())
    };
    Binary::parse(&bytes).unwrap().extract(Some(&target.parse().unwrap()), compare).unwrap();
    count
}

/// The word after `key`.
fn after<'a>(text: &'a str, key: &str) -> &'a str {
    let (_, rest) = text.split_once(key).unwrap();
    rest.trim_start_matches([' ', ':']).split_whitespace().next().unwrap()
}
