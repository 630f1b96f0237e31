//! A function as a listing for the terminal.

use std::fmt::{self, Write};

use super::function::{Frame, Function, Instruction};
use crate::format::{Escaped, demangle};

/// The column at which comments start, unless the instruction reaches past it.
const COMMENTS: usize = 64;
/// Life ranges line up after all instructions that end before this column.
const LONGEST: usize = 160;

/// How addresses are written, and in how many columns.
#[derive(Clone, Copy)]
enum Digits {
    Decimal(usize),
    Hex(usize),
}

impl Function {
    /// The listing, with whatever was asked for. It is safe to print.
    pub fn listing(&self) -> String {
        let mut out = String::with_capacity(64 * self.instructions.len());
        self.write(&mut out).expect("a string takes any text");
        out
    }

    fn write(&self, out: &mut String) -> fmt::Result {
        writeln!(out)?;
        if self.demangled != self.name {
            writeln!(out, "// {}", Escaped(&self.demangled))?;
        }
        writeln!(out, "{}:", Escaped(&self.name))?;
        let last = self.instructions.last().map_or(0, |it| it.address);
        let digits = match self.is_ptx {
            true => Digits::Decimal(last.max(1000).ilog10() as usize + 1),
            false => Digits::Hex((last | 0x1000).ilog2() as usize / 4 + 1),
        };
        let mut column = 0;
        if !self.registers.is_empty() {
            let mut line = String::new();
            for instruction in &self.instructions {
                line.clear();
                statement(&mut line, instruction, digits)?;
                column = column.max(line.len().min(LONGEST) + 1);
            }
            self.write_ruler(out, column)?;
        }

        let mut blocks = self.blocks.iter().enumerate().peekable();
        let mut source = None;
        for (index, instruction) in self.instructions.iter().enumerate() {
            let block = blocks.next_if(|(_, block)| block.range.start == index).map(|it| it.0);
            if let Some(label) = &instruction.label {
                write!(out, "{}:", Escaped(label))?;
                if let Some(block) = block.filter(|&block| self.is_header(block)) {
                    write!(out, "  // a loop at depth {}", self.depth(block))?;
                }
                out.push('\n');
            }
            if instruction.source.is_some() && instruction.source.as_ref() != source {
                source = instruction.source.as_ref();
                for (depth, frame) in source.into_iter().flat_map(|it| it.iter().enumerate()) {
                    writeln!(out, "  // {}{frame}", if depth == 0 { "" } else { "  inlined at " })?;
                }
            }
            let start = out.len();
            statement(out, instruction, digits)?;
            if !self.registers.is_empty() {
                pad(out, start + column);
                out.push_str("//");
                for (file, live) in self.registers.iter().zip(&instruction.live) {
                    write!(
                        out,
                        " {:3} {:width$} |",
                        live.pressure,
                        live.marks,
                        width = file.ranges.len()
                    )?;
                }
            }
            out.push('\n');
        }
        Ok(())
    }

    /// Each file's name and peak, over its registers' numbers written downwards.
    fn write_ruler(&self, out: &mut String, column: usize) -> fmt::Result {
        let peaks =
            self.registers.iter().map(|file| format!("{} {}", file.peak, Escaped(&file.name)));
        writeln!(out, "  // most live at once: {}", peaks.collect::<Vec<_>>().join(", "))?;
        let most = self.registers.iter().map(|file| file.ranges.len()).max().unwrap_or(0);
        for weight in [100, 10, 1].into_iter().filter(|&weight| weight == 1 || most > weight) {
            write!(out, "{:column$}//", "")?;
            for file in &self.registers {
                write!(out, " {:>3} ", Escaped(if weight == 1 { &file.name } else { "" }))?;
                out.extend((0..file.ranges.len()).map(|number| match number / weight {
                    0 if weight > 1 => ' ',
                    digit => char::from(b'0' + (digit % 10) as u8),
                }));
                out.push_str(" |");
            }
            out.push('\n');
        }
        Ok(())
    }
}

fn statement(out: &mut String, instruction: &Instruction, digits: Digits) -> fmt::Result {
    let start = out.len();
    out.push_str("  ");
    match digits {
        Digits::Decimal(width) => write!(out, "{:width$}", instruction.address)?,
        Digits::Hex(width) => {
            for digit in (0..width).rev().map(|place| instruction.address >> (4 * place) & 15) {
                out.push(char::from(b"0123456789abcdef"[digit as usize] & 0x7f));
            }
        }
    }
    out.push_str(":  ");
    if instruction.text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~')) {
        out.push_str(&instruction.text);
    } else {
        write!(out, "{}", Escaped(&instruction.text))?;
    }
    let callee = instruction.callee.as_ref().map(|name| Escaped(&demangle(name)).to_string());
    for comment in [&instruction.encoding].into_iter().chain(&callee).filter(|it| !it.is_empty()) {
        pad(out, start + COMMENTS);
        out.extend([" // ", comment]);
    }
    Ok(())
}

fn pad(out: &mut String, length: usize) {
    const SPACES: &str = "                                                                ";
    while out.len() < length {
        out.push_str(&SPACES[..SPACES.len().min(length - out.len())]);
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", Escaped(&self.file), self.line)?;
        self.function.iter().try_for_each(|name| write!(f, " in {}", Escaped(name)))
    }
}
