//! Matrix products on every engine, beside the plainest, which `programs.rs` holds to the
//! host's arithmetic. That uses whole numbers; these are rounded, flushed, infinite and overlapping.

use amdgcn::{Instruction, Isa};

use crate::device::{Device, Random, assemble, engines, launch_one_wave};

/// A lies from v0, B from v8, and C and the result from v16 on.
const REGISTERS: usize = 80;

/// Bits to keep and to set. In every format these give numbers near one, denormals, and anything.
const FILLS: [[u32; 2]; 4] =
    [[0x87bf_87bf, 0x3800_3800], [0x87bf_87bf, 0x3800_3800], [0x8003_8003, 0], [!0, 0]];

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
    // CDNA's broadcasts and lane patterns, and RDNA's signs.
    let [low, high] = [0; 2].map(|_| random.pick(&[0, 0, 0, 1, 2, 3]));
    match is_cdna {
        true => [
            0xd380_0000 | opcode << 16 | (low / 2) << 11 | low.min(1) << 8 | result,
            high << 29 | sources,
        ],
        false => [0xcc00_4000 | opcode << 16 | result, high << 29 | 3 << 27 | sources],
    }
}

#[test]
fn every_engine_gives_the_same_matrix_products() {
    let targets = [
        ("gfx90a", true, 27),
        ("gfx942", true, 46),
        ("gfx950", true, 66),
        ("gfx1100", false, 4),
        ("gfx1100", true, 4),
        ("gfx1201", false, 18),
        ("gfx1201", true, 18),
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
            let (unit, sums) = name.strip_prefix("v_")?.split_once('_')?;
            let is_product = ["mfma", "smfmac", "wmma", "swmmac"].contains(&unit);
            // Where NaNs meet, any may survive. Those of sixteen bits would look like numbers below.
            let is_wide = ["f32", "f64", "i32"].iter().any(|it| sums.starts_with(it));
            (is_product && is_wide).then_some((opcode, name))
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
            let mut results = engines().map(|engine| {
                let mut device = Device::default();
                let words =
                    launch_one_wave(&mut device, isa, wave64, engine, &code, memory.clone());
                (
                    engine,
                    words.unwrap_or_else(|fault| panic!("{name} {product:x?}: {fault}")).to_vec(),
                )
            });
            let (_, want) = results.next().unwrap();
            let is_nan = |bits| !name.contains("_i32") && f32::from_bits(bits).is_nan();
            for (engine, got) in results {
                let differs = |(&got, &want)| got != want && !(is_nan(got) && is_nan(want));
                let first = got.iter().zip(&want).position(differs);
                assert_eq!(first, None, "{name} {product:x?} on {processor} with {engine:?}");
            }
        }
    }
}
