//! Finds a kernel's loads of its own arguments, which every wave makes and no check needs to see.

use amdgcn::decode::{Form, Operand};
use amdgcn::{Control, File, Registers};

use crate::program::Program;

/// The user SGPRs that a descriptor's first flags ask for: the scratch buffer, and then the addresses of
/// the packet, the queue and the arguments.
const USER_SGPRS: [u8; 4] = [4, 2, 2, 2];

/// `properties` is the descriptor's `KERNEL_CODE_PROPERTIES`, and `size` that of the arguments.
pub(crate) fn argument_loads(program: &Program, entry: u32, properties: u8, size: u32) -> Vec<u32> {
    let flow = program.flow(entry, program.isa.wave_size()).filter(|it| it.0 == entry);
    let Some((_, flow)) = flow else { return Vec::new() };
    let (steps, is_on) = (flow.0.steps(), |flag: usize| properties >> flag & 1 != 0);
    let first = |flag| (0..flag).filter(|&it| is_on(it)).map(|it| USER_SGPRS[it]).sum::<u8>();
    let pointers =
        [(1, 64), (3, size)].map(|(flag, size)| is_on(flag).then(|| (first(flag), size)));
    // Before that, nothing has run but what lies earlier.
    let looped =
        (0..steps.len()).flat_map(|from| flow.0.successors(from).filter(move |&to| to <= from));
    let called = steps.iter().position(|it| matches!(it.control, Control::Call(_)));
    let end = looped.chain(called).min().unwrap_or(steps.len());

    let (mut written, mut loads) = (Registers::default(), Vec::new());
    for (step, live) in steps[..end].iter().zip(&flow.1) {
        let pc = entry + step.offset as u32;
        if let Some(instruction) = program.instruction(pc)
            && let Form::ScalarMemory(load) = &instruction.form
            && instruction.mnemonic().starts_with("s_load")
            && instruction.order().is_none()
            && live.reads.numbers(File::Scalar).count() == 2
        {
            let is_within = |&(number, size): &(u8, u32)| {
                load.base == Operand::Sgpr(number)
                    && load.scalar_offset == Operand::Null
                    && u32::try_from(load.offset).is_ok_and(|it| it < size)
                    && written & live.reads == Registers::default()
            };
            loads.extend(pointers.iter().flatten().any(is_within).then_some(pc));
        }
        written = written | live.writes;
    }
    loads
}
