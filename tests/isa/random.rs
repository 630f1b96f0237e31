//! Random kernels give the same results on every target as on the host.
//!
//! `SEEDS=1000..2000 cargo test --test isa many_seeds -- --ignored` tries others. To cut a failure
//! down, `KERNEL=FILE` puts an edited `kernel.h` in place of the seed's.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use amdgcn::Isa;
use executor::{Dispatch, PRIVATE_APERTURE, SHARED_APERTURE};
use tempfile::TempDir;
use test_support::{repository, run};

use crate::device::{Device, Engine, Random, engines, load, pointers, words};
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

/// Those of CDNA 4, RDNA 1 and RDNA 4. They stand apart so that each seed above keeps its build.
const FAMILIES: [&[Build]; 3] = [
    &[(22, "gfx950", "gfx950", 64)],
    &[
        (22, "gfx1010", "gfx1010", 32),
        (15, "gfx1012", "gfx1012", 32),
        (22, "gfx10-1-generic", "gfx1013", 64),
    ],
    &[
        (22, "gfx1201", "gfx1201", 32),
        (22, "gfx12-generic", "gfx1200", 32),
        (22, "gfx1200", "gfx1200", 64),
    ],
];

/// Words with many zeros, ones and extreme exponents among them.
pub(crate) fn input(seed: u64) -> Vec<u32> {
    let mut random = Random(!seed);
    let mut word = |_| {
        let any = random.bits() as u32;
        random.pick(&[
            any,
            any,
            any,
            any,
            any >> 20,
            any & 0x807f_83ff,
            any | 0x7f00_7800,
            any & 0xfff0_0000,
            0,
            !0,
            1 << 31,
        ])
    };
    (0..1024).map(&mut word).collect()
}

/// One seed's files.
struct Trial {
    folder: TempDir,
    input: Vec<u32>,
    /// The host's results, by the definitions that they were built with.
    wanted: HashMap<[String; 2], Vec<u32>>,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let (folder, input) = (tempfile::tempdir().unwrap(), input(seed));
        let edited = std::env::var_os("KERNEL").map(|path| fs::read_to_string(path).unwrap());
        let kernel = edited.unwrap_or_else(|| generator::kernel(seed));
        fs::write(folder.path().join("kernel.h"), kernel).unwrap();
        let bytes: Vec<_> = input.iter().flat_map(|word| word.to_le_bytes()).collect();
        fs::write(folder.path().join("input"), bytes).unwrap();
        Self { folder, input, wanted: HashMap::new() }
    }

    /// The code object, and the host's results.
    fn build(&mut self, build: Build, level: &str, trail: bool) -> (PathBuf, Vec<u32>) {
        let ((version, target, _, wave), folder) = (build, self.folder.path());
        let definitions = [("OLD_COMPILER", version == 15), ("TRAIL", trail)]
            .map(|(name, value)| format!("-D{name}={}", u8::from(value)));
        let compiler = |version| {
            let mut command = Command::new(format!("clang++-{version}"));
            command.current_dir(folder).arg(repository("tests/isa/random.cpp")).args(&definitions);
            command.args(
                "-std=c++17 -I. -w -fwrapv -fno-strict-aliasing -ffp-contract=off".split(' '),
            );
            command
        };
        let wanted = self.wanted.entry(definitions.clone()).or_insert_with(|| {
            run(compiler(22).args(["-fuse-ld=lld", "-o", "host"])).succeeded();
            let mut host = Command::new(folder.join("host"));
            run(host.args(["input", "output"]).current_dir(folder)).succeeded();
            words(&fs::read(folder.join("output")).unwrap())
        });
        let object = folder.join(format!("{version}-{target}-{wave}{level}-{trail}.co"));
        let mut device = compiler(version);
        device.args(["--target=amdgcn-amd-amdhsa", "-nogpulib", "-fvisibility=hidden", level]);
        device.args([format!("-mcpu={target}"), format!("-DWAVE={wave}")]).arg("-o").arg(&object);
        if target == "gfx803" {
            // It flushes denormals unless told otherwise, and with version 5 clang 22 reads the
            // apertures through a null pointer in functions that are not kernels.
            device.args(["-Xclang", "-fdenormal-fp-math-f32=ieee", "-mcode-object-version=4"]);
        }
        run(device.args((wave == 64).then_some("-mwavefrontsize64"))).succeeded();
        (object, wanted.chunks(wanted.len() / 2).nth(wave / 64).unwrap().into())
    }

    /// What differs from the host, if anything. Then the files are kept.
    fn difference(&mut self, build: Build, level: &str, trail: bool) -> Option<String> {
        let (object, wanted) = self.build(build, level, trail);
        let (isa, (image, kernel)) = (Isa::from_name(build.2).unwrap(), load(&object, "kernel.kd"));
        let (engine, got) = engines()
            .map(|engine| (engine, launch(isa, engine, &image, kernel, &self.input, wanted.len())))
            .find(|(_, got)| got.as_ref() != Ok(&wanted))?;
        self.folder.disable_cleanup(true);
        let cause = match got {
            Err(fault) => fault,
            Ok(got) if trail => first_wrong_value(&got, &wanted),
            Ok(_) => self.difference(build, level, true).unwrap_or("right with a trail".into()),
        };
        Some(format!("{} with {engine:?}: {cause}", object.display()))
    }
}

/// The earliest wrong value in any work-item's trail, after the few that came before it.
fn first_wrong_value(got: &[u32], wanted: &[u32]) -> String {
    let length = got.len() / ITEMS;
    let wrong = got.chunks(length).zip(wanted.chunks(length)).filter_map(|(got, wanted)| {
        let [got, wanted] = [got, wanted].map(|trail| trail[1..].as_chunks::<3>().0);
        let at = got.iter().zip(wanted).position(|(got, wanted)| got != wanted)?;
        Some((at, &got[at.saturating_sub(4)..=at], wanted[at]))
    });
    let show = |[number, low, high]: [u32; 3]| format!("V({number}) = {high:x}_{low:08x}");
    wrong.min().map_or("only the hash differs".into(), |(_, got, wanted)| {
        let got: Vec<_> = got.iter().copied().map(show).collect();
        format!("{}, but the host has {}", got.join(", "), show(wanted))
    })
}

fn launch(
    isa: Isa,
    engine: Engine,
    image: &[u32],
    kernel: u64,
    input: &[u32],
    outputs: usize,
) -> Result<Vec<u32>, String> {
    let mut device = Device::default();
    let kernel_object = device.allocate(image.into()) + kernel;
    let buffers = [device.allocate(input.into()), device.allocate(vec![0; outputs])];
    // gfx803 finds the apertures in the queue.
    let [shared, private] = [SHARED_APERTURE, PRIVATE_APERTURE].map(|base| (base >> 32) as u32);
    let dispatch = Dispatch {
        kernel_object,
        grid: [ITEMS as u32, 1, 1],
        workgroup: [ITEMS as u16, 1, 1],
        kernarg_address: device.allocate(pointers(&buffers)),
        // Private arrays that move to LDS are placed by the size of the workgroup.
        packet_address: device.allocate(vec![0, 1 << 16 | ITEMS as u32, 1, ITEMS as u32, 1, 1]),
        queue_address: device.allocate([&[0; 16][..], &[shared, private]].concat()),
        ..Dispatch::default()
    };
    device.run(isa, engine, &dispatch).map_err(|fault| fault.to_string())?;
    Ok(device.words(buffers[1]).to_vec())
}

#[test]
fn one_seed_on_every_target() {
    let mut trial = Trial::new(0);
    let builds = BUILDS.into_iter().chain(FAMILIES.concat());
    for (build, level) in builds.zip(["-O2", "-O3", "-O0", "-O1"].iter().cycle()) {
        assert_eq!(trial.difference(build, level, false), None);
    }
}

/// Each seed has its own level, and its own build from each list.
fn try_seeds(lists: &[&[Build]], seeds: impl IntoIterator<Item = usize>) {
    let differences = seeds.into_iter().filter(|&seed| {
        let level = ["-O2", "-O3", "-O1", "-O2", "-O0"][seed % 5];
        let mut trial = Trial::new(seed as u64);
        let found =
            lists.iter().filter_map(|it| trial.difference(it[seed % it.len()], level, false));
        found.inspect(|found| eprintln!("seed {seed}: {found}")).count() != 0
    });
    assert_eq!(differences.collect::<Vec<_>>(), [0; 0]);
}

#[test]
fn seeds_that_once_differed() {
    try_seeds(
        &[&BUILDS],
        [
            15, 168, 203, 267, 273, 395, 628, 666, 680, 701, 812, 1026, 1157, 1292, 1307, 1341,
            1407, 1443, 1448, 1575, 1600, 1748, 1781, 1790, 1808, 1901, 1970,
        ],
    );
}

fn chosen_seeds(usual: &str) -> Vec<usize> {
    let seeds = std::env::var("SEEDS").unwrap_or(usual.into());
    let each = seeds.split(',').flat_map(|range| {
        let (first, end) = range.split_once("..").unwrap_or((range, ""));
        let first: usize = first.parse().expect("SEEDS=FIRST..END,SEED");
        first..end.parse().unwrap_or(first + 1)
    });
    each.collect()
}

#[test]
#[ignore = "full tier"]
fn many_seeds() {
    try_seeds(&[&BUILDS], chosen_seeds("1..200"));
}

#[test]
#[ignore = "full tier"]
fn seeds_on_cdna4_rdna1_and_rdna4() {
    try_seeds(&FAMILIES, chosen_seeds("1..40"));
}
