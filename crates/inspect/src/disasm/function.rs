//! A disassembled function, in the same form for every vendor. It serializes as the command's JSON.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use super::loops::{self, Loop};
use super::words::Words;
use crate::json;
use hipstate_format::demangle;

/// A kernel, a device function, or code that no symbol covers.
#[derive(Clone, Debug, Serialize)]
pub struct Function {
    pub(super) name: String,
    pub(super) demangled: String,
    pub(super) kernel: bool,
    /// Whether its addresses are line numbers.
    #[serde(skip)]
    pub(super) is_ptx: bool,
    pub(super) instructions: Vec<Instruction>,
    /// In order. NVIDIA's leave out the padding.
    pub(super) blocks: Vec<Block>,
    pub(super) loops: Vec<Loop>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) registers: Vec<RegisterFile>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Instruction {
    /// For PTX, the line.
    pub(super) address: u64,
    pub(super) text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) label: Option<String>,
    /// The function that it calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) callee: Option<String>,
    #[serde(skip_serializing_if = "Words::is_none")]
    pub(super) encoding: Words,
    /// The innermost frame first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) source: Option<Arc<[Frame]>>,
    /// One for each of [`Function::registers`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) live: Vec<Live>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Frame {
    pub file: String,
    pub line: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
}

/// One register file at one instruction.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct Live {
    pub(super) pressure: usize,
    /// For each register: `^` written, `v` read, `x` both, `:` live, or a space. Trimmed at the end.
    pub(super) marks: String,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct RegisterFile {
    /// What its registers' names start with.
    pub(super) name: String,
    /// The highest pressure.
    pub(super) peak: usize,
    /// For each register, the first and last instruction of each run in which it is live.
    pub(super) ranges: Vec<Vec<[usize; 2]>>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Block {
    pub(super) name: String,
    /// Indexes of its instructions.
    #[serde(flatten)]
    pub(super) range: Range<usize>,
    pub(super) successors: Vec<usize>,
    /// The innermost loop that it is in.
    #[serde(rename = "loop")]
    pub(super) in_loop: Option<usize>,
}

impl Live {
    pub(super) fn new(marks: &str) -> Self {
        let pressure = marks.bytes().filter(|&mark| mark != b' ').count();
        Self { pressure, marks: marks.trim_end().into() }
    }
}

impl Function {
    pub fn json(&self) -> Vec<u8> {
        json::of(self).expect("a function is plain data")
    }

    pub(super) fn new(name: &str, kernel: bool, instructions: Vec<Instruction>) -> Self {
        let (name, demangled) = (name.into(), demangle(name).into());
        let (blocks, loops, registers) = Default::default();
        Self { name, demangled, kernel, is_ptx: false, instructions, blocks, loops, registers }
    }

    /// Cuts the instructions into blocks, given each instruction's successors.
    pub(super) fn find_blocks<I: Iterator<Item = usize>>(&mut self, next: impl Fn(usize) -> I) {
        let count = self.instructions.len();
        let mut starts = vec![0, count];
        for index in (0..count).filter(|&index| !next(index).eq([index + 1])) {
            starts.extend(next(index).chain([index + 1]));
        }
        starts.sort_unstable();
        starts.dedup();
        let block_at = |index| starts.partition_point(|&start| start < index);
        for &[start, end] in starts.array_windows() {
            let mut successors = Vec::new();
            next(end - 1).for_each(|index| successors.push(block_at(index)));
            self.add_block(start..end, successors);
        }
        self.find_loops();
    }

    /// Takes the next block's instructions and successors.
    pub(super) fn add_block(&mut self, range: Range<usize>, successors: Vec<usize>) {
        let label = self.instructions[range.start].label.clone();
        let name = label.unwrap_or_else(|| format!("BB{}", self.blocks.len()));
        self.blocks.push(Block { name, range, successors, in_loop: None });
    }

    /// Once all blocks are there.
    pub(super) fn find_loops(&mut self) {
        let successors: Vec<_> = self.blocks.iter().map(|block| &block.successors[..]).collect();
        let innermost;
        (self.loops, innermost) = loops::find(&successors);
        self.blocks.iter_mut().zip(innermost).for_each(|(block, it)| block.in_loop = it);
    }

    /// Sums up the instructions' marks, which are for files with these names. Drops unused files.
    pub(super) fn set_registers(&mut self, names: &[&str]) {
        let files = names.iter().enumerate().map(|(file, &name)| {
            let mut all = RegisterFile { name: name.into(), peak: 0, ranges: Vec::new() };
            for (index, instruction) in self.instructions.iter_mut().enumerate() {
                instruction.live.resize_with(names.len(), Live::default);
                let Live { pressure, marks } = &instruction.live[file];
                all.peak = all.peak.max(*pressure);
                all.ranges.resize(all.ranges.len().max(marks.len()), Vec::new());
                for (ranges, mark) in all.ranges.iter_mut().zip(marks.bytes()) {
                    match (mark, ranges.last_mut()) {
                        (b' ', _) => {}
                        (b':' | b'v' | b'x', Some([_, last])) if *last + 1 == index => {
                            *last = index
                        }
                        _ => ranges.push([index; 2]),
                    }
                }
            }
            all
        });
        self.registers = files.collect();
        for instruction in &mut self.instructions {
            let mut files = self.registers.iter();
            instruction.live.retain(|_| files.next().is_some_and(|file| file.peak != 0));
        }
        self.registers.retain(|file| file.peak != 0);
    }

    /// Whether any instruction has a source place.
    pub fn has_lines(&self) -> bool {
        self.instructions.iter().any(|instruction| instruction.source.is_some())
    }

    /// A copy without encodings and source places.
    pub fn bare(&self) -> Self {
        let mut bare = self.clone();
        for instruction in &mut bare.instructions {
            (instruction.encoding, instruction.source) = Default::default();
        }
        bare
    }

    /// How many loops the block at `index` is in.
    pub(super) fn depth(&self, index: usize) -> usize {
        self.blocks[index].in_loop.map_or(0, |it| self.loops[it].depth)
    }

    /// Whether the block at `index` is where a loop starts.
    pub(super) fn is_header(&self, index: usize) -> bool {
        self.blocks[index].in_loop.is_some_and(|it| self.loops[it].header == index)
    }

    /// Whether the edge goes to the header of a loop that it comes from.
    pub(super) fn is_back_edge(&self, from: usize, to: usize) -> bool {
        let mut around =
            std::iter::successors(self.blocks[from].in_loop, |&it| self.loops[it].parent);
        self.is_header(to) && around.any(|it| self.loops[it].header == to)
    }
}
