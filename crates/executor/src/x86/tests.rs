//! The assembler against the decoder of `iced-x86`.

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind};

use super::assembler::{Assembler, Binary, Condition, Place, Shift};
use super::opcodes::*;

fn decoded(avx512: bool, code: impl FnOnce(&mut Assembler)) -> Vec<Instruction> {
    let mut asm = Assembler::new(avx512);
    code(&mut asm);
    let (length, image) = (asm.offset(), asm.finish());
    Decoder::new(64, &image[..length], DecoderOptions::NONE).into_iter().collect()
}

fn text(avx512: bool, code: impl FnOnce(&mut Assembler)) -> String {
    let format = |instruction: &Instruction| {
        let mut text = String::new();
        IntelFormatter::new().format(instruction, &mut text);
        text
    };
    decoded(avx512, code).iter().map(format).collect::<Vec<_>>().join("; ")
}

/// Those that take a register and memory, and a second register if there is a `+`. After a bar comes
/// AVX-512's name.
const OPCODES: [(Opcode, &str); 48] = [
    (LOAD, "vmovups"),
    (STORE, "vmovups"),
    (BROADCAST, "vpbroadcastd"),
    (BROADCAST_SHORT, "vpbroadcastw"),
    (BROADCAST_BYTE, "vpbroadcastb"),
    (LOAD_QUARTER, "vmovups"),
    (STORE_QUARTER, "vmovups"),
    (STORE_HALF, "vmovups"),
    (SET_PAIR, "vmovq"),
    (GET_PAIR, "vmovq"),
    (SET_FIRST, "vmovd"),
    (GET_FIRST, "vmovd"),
    (SET_SECOND_PAIR, "+vmovhps"),
    (GET_SECOND_PAIR, "vmovhps"),
    (ADD, "+vpaddd"),
    (SUB, "+vpsubd"),
    (AND, "+vpand|vpandd"),
    (OR, "+vpor|vpord"),
    (XOR, "+vpxor|vpxord"),
    (MUL, "+vpmulld"),
    (MUL_EVEN, "+vpmuludq"),
    (SHL, "+vpsllvd"),
    (SHR, "+vpsrlvd"),
    (SAR, "+vpsravd"),
    (DOT_SHORTS, "+vpmaddwd"),
    (MIN_SIGNED, "+vpminsd"),
    (MAX_SIGNED, "+vpmaxsd"),
    (MIN_UNSIGNED, "+vpminud"),
    (MAX_UNSIGNED, "+vpmaxud"),
    (PERMUTE, "+vpermd"),
    (SHUFFLE_BYTES, "+vpshufb"),
    (UNPACK_LOW, "+vpunpckldq"),
    (UNPACK_HIGH, "+vpunpckhdq"),
    (WIDEN_BYTES, "vpmovzxbd"),
    (WIDEN_SHORTS, "vpmovzxwd"),
    (FADD, "+vaddps"),
    (FSUB, "+vsubps"),
    (FMUL, "+vmulps"),
    (FDIV, "+vdivps"),
    (FSQRT, "vsqrtps"),
    (FMA, "+vfmadd231ps"),
    (DADD, "+vaddpd"),
    (DMUL, "+vmulpd"),
    (DDIV, "+vdivpd"),
    (DSQRT, "vsqrtpd"),
    (DFMA, "+vfmadd231pd"),
    (WIDEN_F16, "vcvtph2ps"),
    (WIDEN_F32, "vcvtps2pd"),
];

#[test]
fn vector_instructions_have_their_names_and_operands() {
    let offsets = [0, 1, -4, 64, 127, 128, -128, -129, 8128, 8192, -8192, 0x2_0780, i32::MIN];
    let places = (0..16).flat_map(|base| offsets.map(|offset| Place::At(base, offset)));
    // `rsp` cannot be an index.
    let indexed = |(place, n): (Place, u8)| [place, place.indexed(5 + n % 11, n % 4)];
    let places: Vec<_> = places.zip(0..).flat_map(indexed).collect();
    for (avx512, (opcode, names)) in
        [false, true].into_iter().flat_map(|it| OPCODES.map(|op| (it, op)))
    {
        let (has_first, names) = (names.starts_with('+'), names.trim_start_matches('+'));
        let name = if avx512 { names.rsplit('|').next() } else { names.split('|').next() };
        for (&place, n) in places.iter().zip(0..) {
            let numbers = [n * 7, n * 3 + 1].map(|it: usize| it % (16 << usize::from(avx512)));
            let (register, first) =
                (numbers[0] as u8, if has_first { numbers[1] as u8 } else { 0 });
            let [it] = decoded(avx512, |asm| asm.vector(opcode, register, first, place))[..] else {
                panic!("{names} is not one instruction")
            };
            assert_eq!(Some(&*format!("{:?}", it.mnemonic()).to_lowercase()), name);
            let registers = (0..it.op_count()).filter(|&n| it.op_kind(n) == OpKind::Register);
            let registers: Vec<_> = registers.map(|n| it.op_register(n).number()).collect();
            assert_eq!(registers, numbers[..1 + usize::from(has_first)], "{names}");
            let mut found =
                Place::At(it.memory_base().number() as u8, it.memory_displacement32() as i32);
            if it.memory_index() != iced_x86::Register::None {
                found = found.indexed(
                    it.memory_index().number() as u8,
                    it.memory_index_scale().ilog2() as u8,
                );
            }
            assert!(found == place, "{names} has another place in case {n}");
        }
    }
}

#[test]
fn parts_of_vectors_move() {
    let at = Place::At(10, 64).indexed(1, 2);
    for (avx512, register) in [(false, 9), (true, 25)] {
        for (byte, size, name, index) in [(12, 4, 'd', 3), (6, 2, 'w', 3), (8, 1, 'b', 8)] {
            let (xmm, place) = (format!("xmm{register}"), "[r10+rcx*4+40h]");
            let [inserts, extracts] = [
                text(avx512, |asm| asm.insert(register, byte, size, at)),
                text(avx512, |asm| asm.extract(at, register, byte, size)),
            ];
            assert_eq!(inserts, format!("vpinsr{name} {xmm},{xmm},{place},{index}"));
            assert_eq!(extracts, format!("vpextr{name} {place},{xmm},{index}"));
        }
    }
    let quarter = |asm: &mut Assembler| asm.masked(INSERT_QUARTER, [9, 9, 0], at, &[1]);
    assert_eq!(text(false, quarter), "vinsertf128 ymm9,ymm9,[r10+rcx*4+40h],1");
    assert_eq!(text(true, quarter), "vinsertf32x4 zmm9,zmm9,[r10+rcx*4+40h],1");
    assert_eq!(
        text(true, |asm| asm.masked(STORE, [17, 0, 3], at, &[])),
        "vmovups [r10+rcx*4+40h]{k3},zmm17"
    );
    assert_eq!(
        text(true, |asm| asm.masked(SAR_BY, [4, 20, 0], 27.into(), &[3])),
        "vpsrad zmm20,zmm27,3"
    );
    assert_eq!(
        text(false, |asm| asm.vector(FMA.replacing_first_factor(), 1, 2, 11)),
        "vfmadd132ps ymm1,ymm2,ymm11"
    );
    assert_eq!(
        text(false, |asm| asm.vector(FMA.replacing_second_factor(), 1, 2, 11)),
        "vfmadd213ps ymm1,ymm2,ymm11"
    );
}

#[test]
fn general_instructions_read_as_meant() {
    type Case = (fn(&mut Assembler), &'static str);
    let cases: [Case; 16] = [
        (|asm| asm.set(9, 1 << 40), "mov r9,10000000000h"),
        (|asm| asm.set(7, u32::MAX.into()), "mov edi,0FFFFFFFFh"),
        (|asm| asm.binary(true, Binary::Sub, 8, Place::At(2, 300)), "sub r8,[rdx+12Ch]"),
        (|asm| asm.update(false, Binary::Xor, Place::At(10, 0), 7), "xor [r10],edi"),
        (|asm| asm.immediate(true, Binary::Compare, 11, -129), "cmp r11,0FFFFFFFFFFFFFF7Fh"),
        (|asm| asm.store_immediate(false, Place::At(6, 8), 5), "mov dword ptr [rsi+8],5"),
        (|asm| asm.store_part(1, Place::At(0, 0), 7), "mov [rax],dil"),
        (|asm| asm.store_part(2, Place::At(10, 0), 7), "mov [r10],di"),
        (|asm| asm.extend(4, true, 1, 9.into()), "movsxd rcx,r9d"),
        (|asm| asm.extend(2, true, 8, Place::At(1, 0)), "movsx r8d,word ptr [rcx]"),
        (|asm| asm.shift(true, Shift::RightSigned, 10, 33), "sar r10,21h"),
        (|asm| asm.multiply_by(0, 9, -68), "imul rax,r9,0FFFFFFFFFFFFFFBCh"),
        (|asm| asm.set_if(Condition::LESS.not(), 11), "setge al; movzx r11d,al"),
        (|asm| asm.highest_bit(false, 1, 8.into()), "lzcnt ecx,r8d; xor ecx,1Fh"),
        (|asm| asm.clear_lowest_bit(8), "blsr r8,r8"),
        (|asm| asm.vector(Opcode { wide: true, ..AND_NOT }, 7, 11, 1), "andn rdi,r11,rcx"),
    ];
    for (code, wanted) in cases {
        assert_eq!([false, true].map(|avx512| text(avx512, code)), [wanted; 2]);
    }
}
