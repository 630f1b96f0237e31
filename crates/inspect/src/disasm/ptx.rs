//! PTX, which is text already: cut into functions, with the blocks that its labels and branches make.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use super::function::{Frame, Function, Instruction};
use super::{Options, Wanted};
use hipstate_format::Escaped;

/// How many inline frames an instruction shows.
const FRAMES: usize = 64;

/// The text, safe to print, without the NULs that may end it.
pub(super) fn text(code: &[u8]) -> String {
    let text = String::from_utf8_lossy(code);
    let mut safe = String::new();
    for line in text.trim_end_matches('\0').lines() {
        for (index, part) in line.split('\t').enumerate() {
            safe.extend((index > 0).then_some('\t'));
            _ = write!(safe, "{}", Escaped(part));
        }
        safe.push('\n');
    }
    safe
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_$%".contains(c)
}

/// The statements and labels, each with the line on which it starts, and with `{` and `}` alone.
fn statements(text: &str) -> Vec<(u64, String)> {
    let (mut all, mut current, mut start) = (Vec::new(), String::new(), 0);
    let (mut in_comment, mut braces) = (false, 0_usize);
    for (number, line) in (1..).zip(text.lines()) {
        let (mut characters, mut in_string) = (line.chars().peekable(), false);
        while let Some(c) = characters.next() {
            in_string ^= c == '"' && !in_comment;
            if current.is_empty() {
                start = number;
            }
            let mut finish = |text: &mut String| {
                if !text.is_empty() {
                    all.push((start, std::mem::take(text).trim_end().into()));
                }
            };
            match c {
                _ if in_comment => in_comment = c != '*' || characters.next_if_eq(&'/').is_none(),
                _ if in_string => current.push(c),
                '/' if characters.peek() == Some(&'/') => break,
                '/' if characters.next_if_eq(&'*').is_some() => in_comment = true,
                ';' => finish(&mut current),
                ':' if characters.peek() != Some(&':')
                    && current.trim_end().chars().rev().all(is_name) =>
                {
                    current.push(c);
                    finish(&mut current);
                }
                // Braces also enclose vectors and initial values.
                '{' if !current.is_empty()
                    && (!current.starts_with('.') || braces > 0 || current.ends_with("= ")) =>
                {
                    braces += 1;
                    current.push(c);
                }
                '}' if braces > 0 => {
                    braces -= 1;
                    current.push(c);
                }
                '{' | '}' => [&mut current, &mut c.to_string()].into_iter().for_each(finish),
                _ if !c.is_whitespace() => current.push(c),
                _ => {
                    current.extend((!current.is_empty() && !current.ends_with(' ')).then_some(' '))
                }
            }
        }
        // These end with their line.
        if [".loc ", ".file ", ".version ", ".target ", ".address_size "]
            .iter()
            .any(|it| current.starts_with(it))
        {
            all.push((start, std::mem::take(&mut current)));
        }
        current.extend((!current.is_empty() && !current.ends_with(' ')).then_some(' '));
    }
    all
}

/// The name in a function's header, and whether it is a kernel.
fn declared(header: &str) -> Option<(&str, bool)> {
    let kernel = header.split_once(".entry ");
    let (_, mut rest) = kernel.or_else(|| header.split_once(".func"))?;
    if rest.trim_start().starts_with('(') {
        rest = rest.split_once(')')?.1;
    }
    Some((rest.trim_start().split(|c| !is_name(c)).next()?, kernel.is_some()))
}

pub(super) fn read(code: &[u8], wanted: Wanted<'_>, options: Options) -> Vec<Function> {
    let statements = statements(&String::from_utf8_lossy(code));
    let files = statements.iter().filter_map(|(_, text)| {
        let (number, rest) = text.strip_prefix(".file ")?.split_once(" \"")?;
        Some((number, rest.split_once('"')?.0))
    });
    let mut places = Places { files: files.collect(), seen: HashMap::new() };
    let (mut functions, mut rest) = (Vec::new(), statements.iter().peekable());
    while let Some((_, header)) = rest.next() {
        let Some((name, kernel)) = declared(header) else { continue };
        if rest.next_if(|(_, text)| text == "{").is_none() {
            continue;
        }
        let (mut instructions, mut labels) = (Vec::new(), HashMap::new());
        let (mut depth, mut label, mut source) = (1, None, None);
        while let Some((line, text)) = rest.next_if(|_| depth > 0) {
            if let Some(place) = text.strip_prefix(".loc ") {
                source = options.lines.then(|| places.frames(place)).flatten();
            } else if let Some(name) = text.strip_suffix(':') {
                labels.insert(name, instructions.len());
                label = Some(name.into());
            } else if text == "{" || text == "}" {
                depth += if text == "{" { 1 } else { -1 };
            } else {
                let (text, label, source) = (text.clone(), label.take(), source.clone());
                instructions.push(Instruction {
                    address: *line,
                    text,
                    label,
                    source,
                    ..Instruction::default()
                });
            }
        }
        if wanted.takes(name) {
            let next: Vec<_> =
                (0..instructions.len()).map(|it| successors(&instructions, &labels, it)).collect();
            let mut function =
                Function { is_ptx: true, ..Function::new(name, kernel, instructions) };
            function.find_blocks(|index| next[index].iter().copied());
            functions.push(function);
        }
    }
    functions
}

fn successors(all: &[Instruction], labels: &HashMap<&str, usize>, index: usize) -> Vec<usize> {
    let mut words = all[index].text.split([' ', ',']).filter(|word| !word.is_empty()).peekable();
    let is_guarded = words.next_if(|word| word.starts_with('@')).is_some();
    let label = |name| labels.get(name).copied();
    let mut next = Vec::new();
    match words.next().and_then(|name| name.split('.').next()) {
        Some("bra") => next.extend(words.filter_map(label)),
        Some("brx") => {
            if let Some(table) = words.next_back().and_then(label).and_then(|at| all.get(at)) {
                next.extend(table.text.split([' ', ',']).filter_map(label));
            }
        }
        Some("ret" | "exit" | "trap") => {}
        _ => next.push(index + 1),
    }
    next.extend(is_guarded.then_some(index + 1));
    next.retain(|&to| to < all.len());
    next.sort_unstable();
    next.dedup();
    next
}

struct Places<'a> {
    files: HashMap<&'a str, &'a str>,
    /// The frames of each file, line and column so far, which is how `inlined_at` names them.
    seen: HashMap<&'a str, Arc<[Frame]>>,
}

impl<'a> Places<'a> {
    /// Reads `1 8 3, function_name NAME, inlined_at 1 25 5`.
    fn frames(&mut self, directive: &'a str) -> Option<Arc<[Frame]>> {
        let place = directive.split(',').next()?.trim();
        let mut numbers = place.split(' ');
        let file = (*self.files.get(numbers.next()?)?).into();
        let frame = Frame { file, line: numbers.next()?.parse().ok()?, function: None };
        let outer =
            directive.split_once("inlined_at ").and_then(|(_, it)| self.seen.get(it.trim()));
        let mut frames = vec![frame];
        frames.extend_from_slice(outer.map_or(&[], |it| &it[..it.len().min(FRAMES - 1)]));
        let frames = Arc::from(frames);
        self.seen.insert(place, Arc::clone(&frames));
        Some(frames)
    }
}
