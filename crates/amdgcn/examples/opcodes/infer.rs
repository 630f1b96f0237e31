//! Works out an instruction's shape by flipping each of its bits and watching LLVM's text.

use std::collections::HashMap;

use amdgcn::decode::{Encoding, Generation};

use crate::llvm::Llvm;
use crate::seeds::{Seed, ones};
use crate::text::{Line, key};

/// LLVM for one family.
pub(crate) struct Oracle {
    pub(crate) generation: Generation,
    pub(crate) usual: Llvm,
    pub(crate) wave64: Llvm,
    /// Pieces that took many questions, by what their single flips showed.
    pub(crate) known: HashMap<String, String>,
}

impl Oracle {
    pub(crate) fn ask(&self, bits: u128) -> Option<Line> {
        self.usual.text(bits).map(|(size, text)| Line::parse(size, &text))
    }
}

/// The fields of a `Shape`, with its pieces as Rust source.
pub(crate) struct Shape {
    pub(crate) name: String,
    pub(crate) words: usize,
    pub(crate) takes_literal: bool,
    pub(crate) mask: u128,
    pub(crate) value: u128,
    pub(crate) commas: u32,
    pub(crate) pieces: Vec<String>,
}

/// One valid instruction, and what became of it with each bit flipped.
pub(crate) struct Study<'a> {
    pub(crate) oracle: &'a mut Oracle,
    pub(crate) encoding: Encoding,
    pub(crate) bits: u128,
    pub(crate) line: Line,
    pub(crate) flips: Vec<(u32, Line)>,
    /// The bits whose flip was invalid, and which no piece has claimed since.
    pub(crate) fixed: u128,
    /// The modifiers' keys, with the bits that decide them.
    pub(crate) groups: Vec<(Vec<String>, u128)>,
    pub(crate) words: usize,
    pub(crate) takes_literal: bool,
}

/// The shapes of the opcode in `word` for `seed`, which comes after `earlier`.
pub(crate) fn shapes(
    oracle: &mut Oracle,
    encoding: Encoding,
    word: u32,
    seed: &Seed,
    earlier: &[Seed],
) -> Vec<Shape> {
    let layout = encoding.layout(oracle.generation).unwrap();
    let reserved =
        seed.mask | u128::from(layout.mask) | ones(layout.opcode_shift, layout.opcode_bits);
    let start = seed.starts.iter().find_map(|start| {
        let bits = u128::from(word) | seed.value | start & !reserved;
        Some((bits, oracle.ask(bits).filter(|line| line.size >= seed.size)?))
    });
    let Some((bits, line)) = start else { return Vec::new() };

    let (mut flips, mut fixed) = (Vec::new(), 0);
    for bit in (0..128.min(8 * line.size as u32)).filter(|bit| reserved >> bit & 1 == 0) {
        let flipped = bits ^ 1 << bit;
        if earlier.iter().any(|seed| flipped & seed.mask == seed.value) {
            continue;
        }
        match oracle.ask(flipped).filter(|it| it.name == line.name && it.size == line.size) {
            None => fixed |= 1 << bit,
            // Such as an atomic's bit for returning the old value.
            Some(other)
                if other.operands.len() != line.operands.len() && encoding > Encoding::Sop2 =>
            {
                let halves = [0, 1 << bit].map(|value| Seed {
                    mask: seed.mask | 1 << bit,
                    value: seed.value | value,
                    starts: vec![bits],
                    ..seed.clone()
                });
                let of_half = |half| shapes(oracle, encoding, word, half, earlier);
                return halves.iter().flat_map(of_half).collect();
            }
            Some(other) => flips.push((bit, other)),
        }
    }
    let (words, groups) = (line.size / 4, Vec::new());
    let study =
        Study { oracle, encoding, bits, line, flips, fixed, groups, words, takes_literal: false };
    vec![study.shape(seed)]
}

pub(crate) fn bits_of(mask: u128) -> impl Iterator<Item = u32> {
    (0..128).filter(move |bit| mask >> bit & 1 != 0)
}

impl Study<'_> {
    fn shape(mut self, seed: &Seed) -> Shape {
        let (mut pieces, mut commas) = (Vec::new(), 0);
        if self.encoding == Encoding::Sopp || self.line.name == "s_version" {
            let whole = |line: &Line| [line.operand(0), &line.modifiers.join(" ")].concat();
            if self.changing(whole) != 0 || self.line.name == "s_delay_alu" {
                pieces.push(self.immediate(whole));
            }
        } else {
            self.group_modifiers(seed.field);
            for index in 0..self.line.operands.len() {
                commas |= u32::from(self.line.operands[index].1) << index;
                pieces.push(self.operand(index));
            }
            for (keys, mask) in self.ordered_groups() {
                pieces.push(self.modifier(&keys, mask));
            }
        }
        // Older compilers leave the unused destination zero. LLVM prints that, but its C interface refuses.
        if self.encoding == Encoding::Vop3 && self.line.name.starts_with("v_cmpx") {
            self.fixed &= !0xff;
        }
        let mask = seed.mask | self.fixed;
        let Self { words, takes_literal, bits, line, .. } = self;
        Shape { name: line.name, words, takes_literal, mask, value: bits & mask, commas, pieces }
    }

    /// The bits whose flip changes this part of the text.
    pub(crate) fn changing<T: PartialEq>(&self, part: impl Fn(&Line) -> T) -> u128 {
        let usual = part(&self.line);
        self.flips.iter().filter(|(_, line)| part(line) != usual).map(|(bit, _)| 1 << bit).sum()
    }

    /// The same instruction with `value` spread over the bits of `mask`, if that is valid.
    pub(crate) fn with(&self, mask: u128, value: u128) -> Option<Line> {
        let spread: u128 = bits_of(mask).enumerate().map(|(i, bit)| (value >> i & 1) << bit).sum();
        self.oracle.ask(self.bits & !mask | spread).filter(|line| line.name == self.line.name)
    }

    /// Modifiers that share a bit form one group.
    fn group_modifiers(&mut self, field: u128) {
        let lines = [&self.line].into_iter().chain(self.flips.iter().map(|(_, line)| line));
        let mut groups: Vec<(Vec<String>, u128)> = Vec::new();
        for name in lines.flat_map(|line| &line.modifiers).map(|text| key(text).to_string()) {
            if groups.iter().any(|(keys, _)| keys.contains(&name)) {
                continue;
            }
            let mut keys = vec![name];
            let mut mask = self.changing(|line| line.named(&keys));
            if mask & field != 0 {
                mask |= field;
            }
            for (other_keys, other) in
                groups.extract_if(.., |group| group.1 & mask != 0).collect::<Vec<_>>()
            {
                keys.extend(other_keys);
                mask |= other;
            }
            groups.push((keys, mask));
        }
        self.groups = groups;
    }

    fn ordered_groups(&self) -> Vec<(Vec<String>, u128)> {
        // The flip that makes a group show, if it does not already.
        let shown = |keys: &[String]| match self.line.named(keys).is_empty() {
            true => 1 << self.flips.iter().find(|(_, it)| !it.named(keys).is_empty()).unwrap().0,
            false => 0,
        };
        let precedes = |a: &[String], b: &[String]| {
            let line = self.oracle.ask(self.bits ^ shown(a) ^ shown(b))?;
            let place = |keys: &[String]| {
                line.modifiers.iter().position(|text| keys.iter().any(|it| it == key(text)))
            };
            Some(place(a)? < place(b)?)
        };
        let mut ordered: Vec<(Vec<String>, u128)> = Vec::new();
        for group in &self.groups {
            let place = ordered.iter().position(|it| precedes(&group.0, &it.0) == Some(true));
            ordered.insert(place.unwrap_or(ordered.len()), group.clone());
        }
        ordered
    }

    fn modifier(&mut self, keys: &[String], mask: u128) -> String {
        let part = |line: &Line| line.named(keys);
        match keys[0].as_str() {
            "dpp8" => format!("Dpp8({})", mask.trailing_zeros()),
            "offset" if self.line.name == "ds_swizzle_b32" => "Immediate(Swizzle)".into(),
            name if name.starts_with("offset") => self.number(&format!("{name}:"), mask, part),
            // LLVM crashes on the one reserved value of these.
            "dst_sel" | "src0_sel" | "src1_sel" => self.choice(mask, Some(7), part),
            "dst_unused" => self.choice(mask, Some(3), part),
            _ => self.choice(mask, None, part),
        }
    }

    pub(crate) fn number(
        &self,
        prefix: &str,
        mask: u128,
        part: impl Fn(&Line) -> String,
    ) -> String {
        let (low, bits) = (mask.trailing_zeros(), mask.count_ones());
        assert_eq!(mask, ones(low, bits), "{:?}", self.line);
        let text = |value| self.with(mask, value).map_or_else(String::new, |line| part(&line));
        let (signed, hex) = (text(1 << (bits - 1)).contains('-'), text(1).contains("0x"));
        let optional = text(0).is_empty();
        format!(
            "Number {{ prefix: {prefix:?}, low: {low}, bits: {bits}, signed: {signed}, hex: {hex}, optional: {optional} }}"
        )
    }

    /// A table of the text for every value of the bits under `mask`.
    pub(crate) fn choice(
        &mut self,
        mask: u128,
        avoid: Option<u128>,
        part: impl Fn(&Line) -> String,
    ) -> String {
        assert!(mask.count_ones() <= 9, "{mask:#x} of {:?}", self.line);
        self.fixed &= !mask;
        let piece = |study: &Self| {
            let text = |value| {
                let line = (Some(value) != avoid).then(|| study.with(mask, value)).flatten();
                line.map_or("!".into(), |line| part(&line))
            };
            let texts: Vec<_> = (0..1 << mask.count_ones()).map(text).collect();
            format!("Choice({mask:#x}, texts!{texts:?})")
        };
        if mask.count_ones() < 7 { piece(self) } else { self.remembered(mask, &part, piece) }
    }

    /// Makes a costly piece once for all instructions in which it looks alike.
    pub(crate) fn remembered(
        &mut self,
        mask: u128,
        part: impl Fn(&Line) -> String,
        make: impl FnOnce(&Self) -> String,
    ) -> String {
        let flips = self.flips.iter().filter(|(bit, _)| mask >> bit & 1 != 0);
        let looks: Vec<_> = flips.map(|(_, line)| part(line)).collect();
        let key = format!("{mask} {} {looks:?}", part(&self.line));
        if !self.oracle.known.contains_key(&key) {
            let piece = make(self);
            self.oracle.known.insert(key.clone(), piece);
        }
        self.oracle.known[&key].clone()
    }

    /// The 16 bits of SOPP and SOPK.
    pub(crate) fn immediate(&mut self, part: impl Fn(&Line) -> String) -> String {
        self.fixed &= !0xffff;
        let name = self.line.name.clone();
        let text = |study: &Self, value| study.with(0xffff, value).map(|line| part(&line));
        let style = match name.as_str() {
            "s_waitcnt" => "Counters".into(),
            "s_waitcnt_depctr" | "s_wait_alu" => {
                format!("Dependencies {{ hold: {} }}", part(&self.line).contains("hold_cnt"))
            }
            "s_delay_alu" => "Delay".into(),
            _ if ["branch", "s_call", "_loop_"].iter().any(|it| name.contains(it)) => {
                "Branch".into()
            }
            _ if part(&self.line).starts_with("hwreg") => {
                let whole = |id: u128| text(self, id | 31 << 11).unwrap();
                let names: Vec<_> =
                    (0..64).map(|id| whole(id).replace("hwreg(", "").replace(')', "")).collect();
                format!("HardwareRegister(&{names:?})")
            }
            _ => self.remembered(0xffff, &part, |study| {
                let numbered = |text: &str| {
                    text.trim_start_matches("sendmsg(").starts_with(|c: char| c.is_ascii_digit())
                };
                let hex = text(study, 0x1234).is_some_and(|text| text == "0x1234");
                let usual = |value: u128, text: &str| match hex {
                    _ if name.starts_with("s_sendmsg") => numbered(text),
                    true => text == format!("{value:#x}"),
                    false => text == value.to_string(),
                };
                let samples = (0..1024).chain(0xffe0..=0xffff);
                let texts = samples.filter_map(|value| Some((value, text(study, value)?)));
                let others: Vec<_> = texts.filter(|(value, text)| !usual(*value, text)).collect();
                let style = if name.starts_with("s_sendmsg") {
                    "Message"
                } else if hex {
                    "Hex"
                } else {
                    "Decimal"
                };
                format!("{style}(&{others:?})")
            }),
        };
        format!("Immediate({style})")
    }
}
