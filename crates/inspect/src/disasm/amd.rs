//! AMD code objects, through our own decoder.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use amdgcn::{Control, Dialect, File, Liveness};

use super::function::{Frame, Function, Instruction, Live};
use super::words::Words;
use super::{Error, Options, Wanted};
use crate::parallel;
use hipstate_format::anatomy::{Anatomy, Routine};
use hipstate_format::{CodeObject, LineTables, demangle};

/// Functions are read in parallel, about this many bytes of code at a time.
const BATCH: usize = 256 << 10;
/// The largest function, and the largest with life ranges, which take up to 1 KiB an instruction.
const FUNCTION_BYTES: usize = 64 << 20;
const LIVE_BYTES: usize = 4 << 20;
/// How many inline frames an instruction shows.
const FRAMES: usize = 64;

const FILES: [(&str, File); 3] =
    [("v", File::Vector), ("a", File::Accumulator), ("s", File::Scalar)];

pub(super) fn read<T: Send>(
    code: &[u8],
    wanted: Wanted<'_>,
    options: Options,
    render: impl Fn(Function) -> T + Sync,
    mut receive: impl FnMut(T) -> ControlFlow<()>,
) -> Result<(), Error> {
    let reader = Reader::new(code, options)?;
    let is_chosen = parallel::map(&reader.routines, |routine| match routine.name {
        Some(name) => wanted.takes(name),
        None => !is_padding(routine.code) && wanted.takes(&unnamed(routine)),
    });
    let chosen = reader.routines.iter().zip(is_chosen).filter_map(|(it, is)| is.then_some(it));
    let chosen: Vec<_> = chosen.collect();
    let limit = if options.live { LIVE_BYTES } else { FUNCTION_BYTES };
    if let Some(Routine { address, code, .. }) = chosen.iter().find(|it| it.code.len() > limit) {
        let size = code.len();
        let cause = format!("the function at {address:#x} has {size} bytes; the limit is {limit}");
        return Err(Error::TooLarge(cause));
    }

    let places = options.lines.then(|| LineTables::of(code)).flatten();
    let mut rest = &chosen[..];
    while !rest.is_empty() {
        let mut bytes = 0;
        let fills = |routine: &&Routine<'_>| {
            bytes += routine.code.len();
            bytes >= if options.live { BATCH / 4 } else { BATCH }
        };
        let batch;
        (batch, rest) = rest.split_at(rest.iter().position(fills).map_or(rest.len(), |it| it + 1));
        let results = match &places {
            None => parallel::map(batch, |routine| render(reader.function(routine))),
            // The line tables fill in as they are read, so one thread does that.
            Some(places) => {
                let mut functions = parallel::map(batch, |routine| reader.function(routine));
                functions.iter_mut().for_each(|function| add_places(function, places));
                parallel::map(functions, &render)
            }
        };
        if results.into_iter().try_for_each(&mut receive).is_break() {
            break;
        }
    }
    Ok(())
}

fn unnamed(routine: &Routine<'_>) -> String {
    format!("code_at_{:x}", routine.address)
}

/// Whether it is only what is put between functions: zeros, `s_nop 0` and `s_code_end`.
fn is_padding(code: &[u8]) -> bool {
    code.chunks(4)
        .all(|word| matches!(word, [0, 0, 0x80 | 0x9f, 0xbf]) || word.iter().all(|&it| it == 0))
}

struct Reader<'data> {
    routines: Vec<Routine<'data>>,
    names: HashMap<u64, &'data str>,
    /// With the kernels' wave size, which device functions must share.
    dialect: Dialect,
    options: Options,
}

impl<'data> Reader<'data> {
    fn new(code: &'data [u8], options: Options) -> Result<Self, Error> {
        let target = CodeObject::parse(code)?.target();
        let mut dialect = Dialect::from_name(target.processor()).ok_or_else(|| {
            Error::Unsupported(format!(
                "the instructions of {target} are not known; try llvm-objdump"
            ))
        })?;
        let routines = Anatomy::parse(code)?.routines()?;
        if let Some(lanes) = routines.iter().find_map(|routine| routine.wave_size) {
            dialect = dialect.with_wave_size(lanes);
        }
        let names = routines.iter().filter_map(|it| Some((it.address, it.name?))).collect();
        Ok(Self { routines, names, dialect, options })
    }

    fn function(&self, routine: &Routine<'_>) -> Function {
        let dialect = routine.wave_size.map_or(self.dialect, |it| self.dialect.with_wave_size(it));
        let flow = amdgcn::Function::decode(dialect, routine.code);
        let steps = flow.steps();
        let instructions = steps.iter().map(|step| Instruction {
            address: routine.address.wrapping_add(step.offset as u64),
            ..Instruction::default()
        });
        let name = routine.name.map_or_else(|| unnamed(routine), String::from);
        let mut function =
            Function::new(&name, routine.wave_size.is_some(), instructions.collect());
        function.find_blocks(|index| flow.successors(index));

        let Function { instructions, blocks, kernel, .. } = &mut function;
        let mut text = String::new();
        for (index, step) in steps.iter().enumerate() {
            let (inside, target) = match step.control {
                Control::Branch(to) | Control::Jump(to) => (flow.step_at(to), Some(to)),
                Control::Call(to) => (None, to),
                _ => (None, None),
            };
            // A branch to the very next instruction starts no block, and keeps its number.
            let block =
                inside.and_then(|to| blocks.binary_search_by_key(&to, |it| it.range.start).ok());
            let label = block.map(|block| &blocks[block].name);
            if let Some((to, label)) = inside.zip(label) {
                instructions[to].label.get_or_insert_with(|| label.clone());
            }
            let bytes = &routine.code[step.offset..][..step.size];
            text.clear();
            match &step.statement {
                Some(statement) => statement.write(&mut text, label.map(String::as_str)),
                None if step.size == 4 => {
                    text = format!(".long 0x{}", Words::amd(bytes)).to_lowercase()
                }
                None => text = format!(".byte {:#04x}", bytes[0]),
            }
            let instruction = &mut instructions[index];
            instruction.text = text.clone();
            instruction.callee = target.filter(|_| inside.is_none()).and_then(|to| {
                self.names.get(&routine.address.wrapping_add_signed(to)).map(|&name| name.into())
            });
            if self.options.encoding {
                instruction.encoding = Words::amd(bytes);
            }
        }
        if self.options.live {
            for (instruction, live) in instructions.iter_mut().zip(flow.liveness(*kernel)) {
                instruction.live = FILES.iter().map(|&(_, file)| marks(&live, file)).collect();
            }
            function.set_registers(&FILES.map(|(name, _)| name));
        }
        function
    }
}

fn marks(live: &Liveness, file: File) -> Live {
    let (mut marks, mut length) = ([b' '; 256], 0);
    let Liveness { reads, writes, before } = *live;
    for (set, mark) in [(before, b':'), (reads, b'v'), (writes, b'^'), (reads & writes, b'x')] {
        for number in set.numbers(file) {
            (marks[number], length) = (mark, length.max(number + 1));
        }
    }
    Live::new(&String::from_utf8_lossy(&marks[..length]))
}

fn add_places(function: &mut Function, places: &LineTables<'_>) {
    let (mut key, mut last_key, mut last) = (Vec::new(), Vec::new(), None);
    for instruction in &mut function.instructions {
        key.clear();
        places.visit(instruction.address, FRAMES, &mut |it| {
            key.push((it.file, it.line, it.function))
        });
        if key != last_key {
            let frames = key.iter().map(|&(file, line, name)| {
                let function = name.map(|name| demangle(&String::from_utf8_lossy(name)).into());
                Frame { file: file.into(), line, function }
            });
            last = (!key.is_empty()).then(|| frames.collect::<Arc<_>>());
            std::mem::swap(&mut key, &mut last_key);
        }
        instruction.source = last.clone();
    }
}
