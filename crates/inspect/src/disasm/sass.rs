//! What nvdisasm prints: its listings, its graphs in DOT, and its tables of life ranges.

use std::collections::HashMap;
use std::sync::Arc;

use super::function::{Frame, Function, Instruction, Live};
use super::words::Words;
use hipstate_format::sort;

/// `NAME` from `.type NAME,@function`.
fn declared(line: &str) -> Option<&str> {
    line.trim().strip_prefix(".type")?.trim_start().strip_suffix(",@function")
}

/// The address and the rest of `/*0010*/ EXIT ;`.
fn addressed(line: &str) -> Option<(u64, &str)> {
    let (address, rest) = line.trim_start().strip_prefix("/*")?.split_once("*/")?;
    Some((u64::from_str_radix(address, 16).ok()?, rest))
}

/// What precedes `/* 0x0123 */` at the end of a line, and that word.
fn split_encoding(line: &str) -> (&str, Option<&str>) {
    let parts = line.trim_end().strip_suffix(" */").and_then(|it| it.rsplit_once("/* 0x"));
    let parts = parts.filter(|(_, word)| word.bytes().all(|digit| digit.is_ascii_hexdigit()));
    parts.map_or((line, None), |(text, word)| (text, Some(word)))
}

/// The first place in `//## File "a.h", line 8 inlined at "b.cu", line 25`.
fn frame(line: &str) -> Option<Frame> {
    let (file, rest) = line.trim_start().strip_prefix("//## File \"")?.split_once("\", line ")?;
    let line = rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
    Some(Frame { file: file.into(), line, function: None })
}

pub(super) fn functions(listing: &str) -> Vec<Function> {
    let mut functions = Vec::<Function>::new();
    let (mut label, mut frames, mut source) = (None, Vec::new(), None::<Arc<[Frame]>>);
    for line in listing.lines() {
        if let Some(name) = declared(line) {
            functions.push(Function::new(name, false, Vec::new()));
            (label, source) = (None, None);
        }
        let Some(function) = functions.last_mut() else { continue };
        let (line, word) = split_encoding(line);
        if let Some((address, text)) = addressed(line) {
            if !frames.is_empty() {
                source = Some(frames.drain(..).collect());
            }
            let text = text.trim().trim_end_matches([';', ' ']);
            let target = text.split_once("`(").and_then(|(_, rest)| rest.strip_suffix(')'));
            let calls = text.contains("CAL") && !text.contains("`(.L");
            function.instructions.push(Instruction {
                address,
                text: text.into(),
                label: label.take(),
                callee: target.filter(|_| calls).map(String::from),
                encoding: word.map_or(Words::None, |word| Words::Sass(word.into())),
                source: source.clone(),
                live: Vec::new(),
            });
        } else if let Some(word) = word {
            // From sm_70 on this is an instruction's second half. Before, it schedules the next three.
            let is_wide = function.instructions.iter().rev().take(2).all(|it| it.address % 16 == 0);
            if let Some(last) =
                function.instructions.last_mut().filter(|it| is_wide && it.address % 16 == 0)
                && let Words::Sass(words) = &mut last.encoding
            {
                words.extend([" ", word]);
            }
        } else if let Some(name) =
            line.trim_end().strip_suffix(':').filter(|it| it.starts_with(".L"))
        {
            label = Some(name.into());
        } else {
            frames.extend(frame(line));
            function.kernel |= line.contains("STO_CUDA_ENTRY");
        }
    }
    functions.retain(|function| !function.instructions.is_empty());
    functions
}

/// Functions by name. The same name may be in several sections, and then comes in the same order.
fn by_name(functions: &mut [Function]) -> HashMap<String, Vec<&mut Function>> {
    let mut named = HashMap::<_, Vec<_>>::new();
    for function in functions.iter_mut().rev() {
        named.entry(function.name.clone()).or_default().push(function);
    }
    named
}

fn index_of(function: &Function, address: u64) -> Option<usize> {
    function.instructions.binary_search_by_key(&address, |it| it.address).ok()
}

/// Reads the output of `-bbcfg -poff`, which has a cluster for each function.
pub(super) fn add_blocks(functions: &mut [Function], dot: &str) {
    let mut named = by_name(functions);
    for cluster in dot.split("\nsubgraph \"cluster_").skip(1) {
        let mut lines = cluster.lines();
        let name = lines.next().and_then(|line| line.strip_suffix("\" {"));
        let Some(function) = name.and_then(|name| named.get_mut(name)?.pop()) else { continue };
        let (mut nodes, mut edges, mut node) = (Vec::new(), HashMap::<_, Vec<_>>::new(), "");
        for line in lines {
            if let Some(label) = line.strip_prefix("[label=\"") {
                let mut indexes = label.split("\\l").filter_map(|row| {
                    let address = row.split_once(":\\ ")?.0.rsplit('>').next()?;
                    index_of(function, u64::from_str_radix(address, 16).ok()?)
                });
                if let Some(first) = indexes.next() {
                    nodes.push((first..indexes.max().unwrap_or(0).max(first) + 1, node));
                }
            } else {
                match line.split('"').collect::<Vec<_>>()[..] {
                    ["", name, ""] => node = name,
                    ["", from, _, to, _] => edges.entry(from).or_default().push(to),
                    _ => {}
                }
            }
        }
        sort::by_key(&mut nodes, |(range, _)| range.start);
        let numbers: HashMap<_, _> = (0..).zip(&nodes).map(|(index, it)| (it.1, index)).collect();
        for (range, node) in &nodes {
            let mut successors = Vec::new();
            for to in edges.get(node).map_or(&[][..], Vec::as_slice) {
                successors.extend(numbers.get(to));
            }
            successors.sort_unstable();
            successors.dedup();
            function.add_block(range.clone(), successors);
        }
        function.find_loops();
    }
}

/// Reads the output of `-plr -lrm narrow`: a table beside each section, with a column for each file.
pub(super) fn add_life_ranges(functions: &mut [Function], listing: &str) {
    let mut named = by_name(functions);
    // The files' names, and where in its column each one's marks start.
    let (mut names, mut starts) = (Vec::new(), Vec::new());
    let mut done: Vec<(&mut Function, Vec<&str>)> = Vec::new();
    let mut is_wanted = false;
    for line in listing.lines() {
        let (left, table) = line.rsplit_once("// ").unwrap_or((line, ""));
        let cells = table.split_terminator('|').skip(1);
        if let Some(name) = declared(left) {
            let function = named.get_mut(name).and_then(Vec::pop);
            is_wanted = function.is_some();
            done.extend(function.map(|function| (function, names.clone())));
        } else if table.contains('#') {
            starts = cells.map(|cell| cell.find('#').map_or(0, |at| at + 2)).collect();
        } else if table.contains(|c: char| c.is_ascii_uppercase()) {
            names = cells.map(|cell| prefix(cell.trim())).collect();
        } else if let Some((address, _)) = addressed(left).filter(|_| is_wanted)
            && let Some((function, _)) = done.last_mut()
            && let Some(index) = index_of(function, address)
        {
            let marks = cells.zip(&starts).map(|(cell, &start)| cell.get(start..).unwrap_or(""));
            function.instructions[index].live = marks.map(Live::new).collect();
        }
    }
    done.into_iter().for_each(|(function, names)| function.set_registers(&names));
}

/// How the registers under a heading are spelled.
fn prefix(heading: &str) -> &str {
    match heading {
        "GPR" => "R",
        "PRED" => "P",
        "UGPR" => "UR",
        "UPRED" => "UP",
        other => other,
    }
}
