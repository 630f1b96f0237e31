//! Each vector opcode on every engine, beside the plainest, which `programs.rs` and `table.rs` hold to
//! the host and the manuals. Here values are rounded, flushed, infinite or NaNs, and registers overlap.

use amdgcn::{Instruction, Isa};

use crate::device::{Random, assemble, on_every_engine};

/// A lies from v0, B from v8, and C and the result from v16 on.
const REGISTERS: usize = 80;

/// Bits to keep and to set. In every format these give numbers near one, denormals, and anything.
/// The last gives integers that are about to overflow.
const FILLS: [[u32; 2]; 5] = [
    [0x87bf_87bf, 0x3800_3800],
    [0x87bf_87bf, 0x3800_3800],
    [0x8003_8003, 0],
    [!0, 0],
    [0x3fff, 0x7fff_c000],
];

/// The code that loads the registers from memory, and the code that stores them there.
fn surroundings(isa: Isa, wave64: bool) -> Vec<Vec<u32>> {
    let each = |line: fn(usize) -> String| (0..REGISTERS).map(line).collect::<String>();
    let loads = each(|n| format!("global_load_dword v{n}, v100, s[0:1] offset:{}\n", 4 * n));
    let stores = each(|n| format!("global_store_dword v100, v{n}, s[0:1] offset:{}\n", 4 * n));
    let address = format!("v_mul_u32_u24 v100, {}, v0\n", 4 * REGISTERS);
    assemble(isa, wave64, &[address + &loads, stores + "s_endpgm"])
}

/// VOP3P, with the result and the addend as operands are numbered.
fn encoded(
    is_cdna: bool,
    opcode: u32,
    [result, addend]: [u32; 2],
    random: &mut Random,
) -> [u32; 2] {
    let sources = addend << 18 | (256 + 8) << 9 | 256;
    // CDNA's broadcasts and lane patterns, and RDNA's signs, halves and clamps.
    let [low, high] = [0; 2].map(|_| random.pick(&[0, 0, 0, 1, 2, 3]));
    match is_cdna {
        true => [
            0xd380_0000 | opcode << 16 | (low / 2) << 11 | low.min(1) << 8 | result,
            high << 29 | sources,
        ],
        false => [
            0xcc00_4000 | opcode << 16 | (low / 2) << 15 | (low & 1) << 13 | result,
            high << 29 | 3 << 27 | sources,
        ],
    }
}

#[test]
fn every_engine_gives_the_same_matrix_products() {
    let targets = [
        ("gfx90a", true, 27),
        ("gfx942", true, 46),
        ("gfx950", true, 66),
        ("gfx1100", false, 6),
        ("gfx1100", true, 6),
        ("gfx1201", false, 22),
        ("gfx1201", true, 22),
    ];
    // In place, apart, overlapping each way, over the factors, and from the constant 1.0.
    let places = [[16, 272], [16, 272], [16, 304], [16, 274], [18, 272], [0, 304], [16, 242]];
    let mut random = Random(1);
    for (processor, wave64, products) in targets {
        let (isa, is_cdna) = (Isa::from_name(processor).unwrap(), processor.starts_with("gfx9"));
        let around = surroundings(isa, wave64);
        let name = |opcode| {
            let words = encoded(is_cdna, opcode, [16, 272], &mut Random(0));
            let name = Instruction::decode(isa, bytemuck::cast_slice(&words))?.mnemonic();
            let (unit, _) = name.strip_prefix("v_")?.split_once('_')?;
            ["mfma", "smfmac", "wmma", "swmmac"].contains(&unit).then_some((opcode, name))
        };
        let names: Vec<_> = (0..128).filter_map(name).collect();
        assert_eq!(names.len(), products, "{processor}");
        for ((opcode, name), place) in names.iter().flat_map(|it| places.map(|place| (*it, place)))
        {
            // A sparse product takes its positions from there.
            let place = if name.contains("mac_") { [place[0], 304] } else { place };
            let product = encoded(is_cdna, opcode, place, &mut random);
            let code = [&around[0][..], &product, &around[1]].concat();
            let fills = [0; 3].map(|_| random.pick(&FILLS));
            let word = |index: usize| {
                let [kept, set] = fills[(index % REGISTERS / 8).min(2)];
                random.bits() as u32 & kept | set
            };
            let memory: Vec<_> = (0..64 * REGISTERS).map(word).collect();
            let outcome = on_every_engine(isa, wave64, &code, &memory, name);
            outcome.unwrap_or_else(|fault| panic!("{name} {product:x?}: {fault}"));
        }
    }
}

/// Zeros, ones, infinities, denormals and NaNs of both kinds, in each format. The second word has the
/// bits that are left to chance.
const SPECIAL: [[u32; 2]; 9] = [
    [0, 0x8000_8000],
    [0, 0x8003_8003],
    [0x3f80_3c00, 0x8001_8001],
    [0x7f80_0000, 0x8000_0000],
    [0x7ff0_0000, 0x8000_0000],
    [0x7c00_7c00, 0x8000_8000],
    [0x7f80_7f80, 0x807f_807f],
    [0x7ff0_7c00, 0x800f_83ff],
    [0, !0],
];

#[test]
fn every_engine_gives_the_same_bits_for_special_values() {
    let mut random = Random(2);
    let word = |_| {
        let [set, free] = random.pick(&SPECIAL);
        set | random.bits() as u32 & free
    };
    let values: Vec<_> = (0..1 << 16).map(word).collect();
    let targets = [("gfx900", 390), ("gfx950", 550), ("gfx1030", 410), ("gfx1201", 460)];
    for (processor, least) in targets {
        let (isa, wave64) = (Isa::from_name(processor).unwrap(), processor.starts_with("gfx9"));
        let (around, mut ran) = (surroundings(isa, wave64), 0);
        // VOP3 and VOP3P, with a source's number where an instruction has that source.
        let [plain, packed] = if wave64 { [0xd000, 0xd380] } else { [0xd400, 0xcc00] };
        let firsts = (0..896).map(|it| plain + it).chain((0..128).map(|it| packed + it));
        for (first, result) in firsts.flat_map(|it| [0, 8, 16, 24].map(|result| (it, result))) {
            let each = [272 << 18 | 264 << 9 | 256, 4 << 18 | 264 << 9 | 256, 264 << 9 | 256, 256];
            let decoded = each.into_iter().find_map(|sources| {
                let words = [first << 16 | result, sources];
                Some((words, Instruction::decode(isa, bytemuck::cast_slice(&words))?.mnemonic()))
            });
            let Some((words, name)) = decoded else { continue };
            let code = [&around[0][..], &words, &around[1]].concat();
            let memory = &values[random.below(values.len() / 2)..][..64 * REGISTERS];
            ran += usize::from(on_every_engine(isa, wave64, &code, memory, name).is_ok());
        }
        assert!(ran > 4 * least, "only {ran} ran on {processor}");
    }
}
