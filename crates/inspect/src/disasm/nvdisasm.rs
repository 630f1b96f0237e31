//! Cubins, through the release of nvdisasm that suits each.

use std::collections::HashSet;

use super::tools::{self, Tool};
use super::{Error, Function, Options, Wanted, sass};
use crate::parallel;
use hipstate_format::anatomy::Anatomy;
use hipstate_format::{Entry, FormatError};

/// `EI_OSABI` in the cubins that CUDA 12 and older write up to sm_90.
const OLD_DIALECT: u8 = 0x33;
/// With more functions than this, the command line would be too long, and all are read.
const NAMED: usize = 4096;

/// The best nvdisasm for a cubin, and if that gives no graphs or life ranges, the reason.
pub fn choose(cubin: &[u8]) -> Result<(&'static Tool, Option<Error>), Error> {
    let target = Entry::new("".into(), 0, cubin).label();
    let number = target.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
    let (releases, advice) = match cubin.get(7) {
        Some(&OLD_DIALECT) => (
            0..=12,
            "this cubin needs nvdisasm 12 for graphs and life ranges, and before sm_75 for anything; \
             conda-forge's cuda-nvdisasm=12.9 and the CUDA Toolkit 12 have it",
        ),
        _ => (
            if number < 100 { 13 } else { 12 }..=u32::MAX,
            "this cubin needs nvdisasm 13 for graphs and life ranges; \
             `pip install nvidia-cuda-nvdisasm` installs it",
        ),
    };
    let suits = |tool: &&Tool| tool.name == "nvdisasm" && releases.contains(&tool.version[0]);
    if let Some(tool) = tools::installed().iter().find(suits) {
        return Ok((tool, None));
    }
    match tools::newest("nvdisasm") {
        Ok(tool) if number < 75 => Err(Error::Tool(format!("found {tool}, but {advice}"))),
        Ok(tool) => Ok((tool, Some(Error::Tool(format!("found {tool}, but {advice}"))))),
        Err(error) if releases.contains(&13) => Err(error),
        Err(error) => Err(Error::Tool(format!("{error}, but {advice}"))),
    }
}

/// The arguments that keep nvdisasm to the sections with `wanted` functions. `None` if there are none.
pub fn restriction(cubin: &[u8], wanted: Wanted<'_>) -> Result<Option<Vec<String>>, FormatError> {
    let symbols = Anatomy::parse(cubin)?.symbols()?;
    let functions = (1..).zip(&symbols).filter(|(_, it)| it.kind == "FUNC" && it.section != 0);
    let taken = functions.clone().filter(|(_, symbol)| wanted.takes(&symbol.name));
    let sections: HashSet<_> = taken.map(|(_, symbol)| symbol.section).collect();
    let firsts = functions.filter(|(_, it)| it.address == 0 && sections.contains(&it.section));
    let indexes: Vec<_> = firsts.map(|(index, _): (usize, _)| index.to_string()).collect();
    Ok(match indexes.len() {
        0 => None,
        1..=NAMED if !matches!(wanted, Wanted::All) => Some(vec!["-fun".into(), indexes.join(",")]),
        _ => Some(Vec::new()),
    })
}

pub(super) fn read(
    cubin: &[u8],
    wanted: Wanted<'_>,
    options: Options,
) -> Result<Vec<Function>, Error> {
    let Some(restriction) = restriction(cubin, wanted)? else { return Ok(Vec::new()) };
    let (tool, has_graphs) = match choose(cubin)? {
        (_, Some(lack)) if options.graph || options.live => return Err(lack),
        (tool, lack) => (tool, lack.is_none()),
    };
    // It drops line info when it prints life ranges, so those take a run of their own.
    let flags = [("-c", true), ("-hex", options.encoding), ("-gi", options.lines)];
    let runs = [
        (flags.into_iter().filter_map(|(flag, on)| on.then_some(flag)).collect(), true),
        (vec!["-bbcfg", "-poff"], has_graphs),
        (vec!["-c", "-plr", "-lrm", "narrow"], options.live),
    ];
    let outputs = parallel::map(runs, |(flags, needed): (Vec<_>, _)| {
        let mut arguments: Vec<_> = restriction.iter().map(String::as_str).collect();
        arguments.extend(flags);
        arguments.push("-novliw");
        if needed { tool.run(&arguments, cubin) } else { Ok(String::new()) }
    });
    let [listing, graphs, life_ranges] = outputs.try_into().expect("each run has a result");
    let mut functions = sass::functions(&listing?);
    functions.retain(|function| wanted.takes(&function.name));
    sass::add_blocks(&mut functions, &graphs?);
    sass::add_life_ranges(&mut functions, &life_ranges?);
    Ok(functions)
}
