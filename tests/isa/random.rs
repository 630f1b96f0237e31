//! Random kernels give the same results on every target as on the host.
//!
//! `SEEDS=1000..2000 cargo test --test isa many_seeds -- --ignored` tries others.

use std::fs;
use std::path::Path;
use std::process::Command;

use amdgcn::{Dispatch, Isa, PRIVATE_APERTURE, SHARED_APERTURE, Simd};
use test_support::{repository, run};

use crate::decoder::agrees_with_llvm;
use crate::device::{Device, Random, load, pointers};
use crate::generator;

const ITEMS: usize = 128;

/// The compiler's version, its target, a processor that runs that, and the wave size.
type Build = (u32, &'static str, &'static str, usize);

const BUILDS: [Build; 19] = [
    (15, "gfx803", "gfx803", 64),
    (22, "gfx803", "gfx803", 64),
    (15, "gfx900", "gfx900", 64),
    (22, "gfx9-generic", "gfx90c", 64),
    (15, "gfx906", "gfx906", 64),
    (22, "gfx908", "gfx908", 64),
    (15, "gfx90a", "gfx90a", 64),
    (22, "gfx90a", "gfx90a", 64),
    (22, "gfx942", "gfx942", 64),
    (22, "gfx9-4-generic", "gfx942", 64),
    (15, "gfx1030", "gfx1030", 32),
    (22, "gfx1030", "gfx1030", 64),
    (22, "gfx10-3-generic", "gfx1036", 32),
    (22, "gfx1100", "gfx1100", 32),
    (22, "gfx1100", "gfx1100", 64),
    (22, "gfx11-generic", "gfx1151", 32),
    (22, "gfx1150", "gfx1150", 32),
    (22, "gfx906", "gfx906", 64),
    (22, "gfx900", "gfx900", 64),
];

fn compiler(version: u32, folder: &Path, old: bool) -> Command {
    let mut command = Command::new(format!("clang++-{version}"));
    command.current_dir(folder).arg(repository("tests/isa/random.cpp"));
    command.args(["-std=c++17", "-I.", "-w", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"]);
    command.arg(format!("-DOLD_COMPILER={}", u8::from(old)));
    command
}

/// Words with many zeros, ones and extreme exponents among them.
fn input(seed: u64) -> Vec<u32> {
    let mut random = Random(!seed);
    let mut word = |_| {
        let any = random.bits() as u32;
        random.pick(&[any, any, any, any, any >> 20, any & 0x807f_83ff, any | 0x7f00_7800, any & 0xfff0_0000, 0, !0, 1 << 31])
    };
    (0..1024).map(&mut word).collect()
}

/// Returns what differed, and keeps the files if anything did.
fn differences(seed: u64, builds: &[Build], levels: &[&str]) -> Vec<String> {
    let (mut folder, input) = (tempfile::tempdir().unwrap(), input(seed));
    let path = folder.path().to_owned();
    fs::write(path.join("kernel.h"), generator::kernel(seed)).unwrap();
    fs::write(path.join("input"), input.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()).unwrap();
    let (mut on_host, mut differences) = ([None, None], Vec::new());
    for (&(version, target, processor, wave), level) in builds.iter().zip(levels.iter().cycle()) {
        let old = version == 15;
        let want: &Vec<u32> = on_host[usize::from(old)].get_or_insert_with(|| {
            run(compiler(22, &path, old).args(["-o", "host"])).succeeded();
            let text = run(Command::new(path.join("host")).arg(path.join("input"))).succeeded().stdout;
            text.lines().map(|line| line.parse().unwrap()).collect()
        });
        let (object, isa) = (path.join(format!("{version}-{target}-{wave}{level}.co")), Isa::from_name(processor).unwrap());
        let mut build = compiler(version, &path, old);
        build.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-fvisibility=hidden", level, "-o"]).arg(&object);
        build.args([format!("-mcpu={target}"), format!("-DWAVE={wave}")]);
        run(build.args((wave == 64).then_some("-mwavefrontsize64"))).succeeded();
        if builds.len() > 2 {
            agrees_with_llvm(isa, &object);
        }
        let (image, kernel) = load(&object, "kernel.kd");
        for simd in Simd::available() {
            let got = launch(isa, simd, image.clone(), kernel, input.clone());
            if got.as_deref() != Ok(&want[(wave / 64) * ITEMS..][..ITEMS]) {
                folder.disable_cleanup(true);
                let wrong = got.map(|got| got.iter().zip(&want[wave / 64 * ITEMS..]).filter(|(a, b)| a != b).count());
                differences.push(format!("seed {seed}, {simd:?}, {}: {wrong:?}", object.display()));
            }
        }
    }
    differences
}

fn launch(isa: Isa, simd: Simd, image: Vec<u32>, kernel: u64, input: Vec<u32>) -> Result<Vec<u32>, String> {
    let mut device = Device::default();
    let kernel_object = device.allocate(image) + kernel;
    let buffers = [device.allocate(input), device.allocate(vec![0; ITEMS])];
    // gfx803 finds the apertures in the hidden arguments or, before version 5, in the queue.
    let [shared, private] = [SHARED_APERTURE, PRIVATE_APERTURE].map(|base| (base >> 32) as u32);
    let mut arguments = pointers(&buffers);
    arguments[52..54].copy_from_slice(&[private, shared]);
    let dispatch = Dispatch {
        kernel_object,
        grid: [ITEMS as u32, 1, 1],
        workgroup: [ITEMS as u16, 1, 1],
        kernarg_address: device.allocate(arguments),
        queue_address: device.allocate([&[0; 16][..], &[shared, private]].concat()),
        ..Dispatch::default()
    };
    device.run(isa, simd, &dispatch).map_err(|fault| fault.to_string())?;
    Ok(device.words(buffers[1]).to_vec())
}

#[test]
fn one_seed_on_every_target() {
    assert_eq!(differences(0, &BUILDS, &["-O2", "-O3", "-O0", "-O1"]), [""; 0]);
}

#[test]
#[ignore = "full tier"]
fn many_seeds() {
    let seeds = std::env::var("SEEDS").unwrap_or("1..200".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS=FIRST..END");
    let mut failures = 0;
    for seed in first.parse::<usize>().unwrap()..end.parse().unwrap() {
        let level = ["-O2", "-O3", "-O1", "-O2", "-O0"][seed % 5];
        let found = differences(seed as u64, &[BUILDS[seed % BUILDS.len()]], &[level]);
        failures += found.iter().inspect(|difference| eprintln!("{difference}")).count();
    }
    assert_eq!(failures, 0);
}
