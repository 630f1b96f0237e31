//! Finds loads that wait for a flag.
//!
//! An atomic load of LDS, or of workgroup scope, is the same instruction as a plain one. But a compiler
//! would have taken a plain one out of a loop that does nothing else.

use amdgcn::Instruction;

/// The longest such loop, and the furthest that a copy of its first round may lie before it.
const REACH: usize = 24;

/// Parts of the mnemonics that test a value, wait or keep a loop's masks, and make no new address.
#[rustfmt::skip]
const IDLE: &[&str] = &[
    "s_wait", "s_nop", "s_sleep", "s_delay", "branch", "_cmp", "_mov_", "_inv", "invl", "readfirstlane", "cndmask",
    "s_or_", "s_xor_", "s_and", "s_cselect", "v_and_",
];

/// `bytes` gives those of the instruction at a place.
pub(crate) fn polls<'a>(code: &[(u32, Instruction)], bytes: impl Fn(u32) -> &'a [u8]) -> Vec<u32> {
    let is_idle = |it: &&(u32, Instruction)| {
        IDLE.iter().any(|part| it.1.mnemonic().contains(part)) && !it.1.mnemonic().contains("cmps")
    };
    let mut polls = Vec::new();
    for (end, (pc, _)) in code.iter().enumerate().filter(|it| it.1.1.mnemonic().contains("branch"))
    {
        let &[low, high, ..] = bytes(*pc) else { continue };
        let target = (pc + 4).wrapping_add_signed(4 * i32::from(i16::from_le_bytes([low, high])));
        let Some(start) = (end.saturating_sub(REACH)..end).find(|&index| code[index].0 == target)
        else {
            continue;
        };
        let mut work = code[start..end].iter().filter(|it| !is_idle(it));
        let (Some((pc, load)), None) = (work.next(), work.next()) else { continue };
        let name = load.mnemonic();
        if load.order().is_none()
            && ["ds_read", "ds_load", "global_load", "flat_load"]
                .iter()
                .any(|it| name.starts_with(it))
        {
            let is_memory = |it: &&(u32, Instruction)| {
                !it.1.mnemonic().starts_with(['s', 'v']) || it.1.mnemonic().starts_with("s_barrier")
            };
            let before = code[start.saturating_sub(REACH)..start].iter().rfind(is_memory);
            polls.extend(before.filter(|it| it.1.mnemonic() == name).map(|it| it.0));
            polls.push(*pc);
        }
    }
    polls
}
