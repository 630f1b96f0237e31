//! Which of a file's instructions the software agent cannot execute.

use std::collections::{BTreeMap, HashMap};

use amdgcn::{Instruction, Isa};
use serde::Serialize;

use super::binary::Binary;
use hipstate_format::{CodeObject, FormatError, Target, sort};

/// What the software agent makes of the code for one target.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// The target that the code was built for.
    pub target: String,
    /// Whether the agent runs this target at all. If not, the code is not read.
    pub supported: bool,
    /// How many instructions the functions and kernels hold.
    pub instructions: u64,
    /// How often each that cannot be executed occurs, by mnemonic. Words that are no instruction
    /// count as `.long`.
    pub unsupported: BTreeMap<&'static str, u64>,
}

impl Binary<'_> {
    /// Decodes all code, or that for `target` as in [`Binary::report`]. Sorted by target.
    pub fn coverage(&self, target: Option<&Target>) -> Result<Vec<Coverage>, FormatError> {
        let bundles = self.visit_all(|_, entries| {
            let mut parts = Vec::new();
            for (_, entry) in self.wanted(entries, target) {
                if entry.claims_code_object() {
                    parts.push(of(entry.data).map_err(|it| it.rebase(entry.range.start))?);
                }
            }
            Ok(parts)
        })?;
        Ok(Coverage::sum(bundles.into_iter().flatten()))
    }
}

impl Coverage {
    /// Adds up the parts of each target. Sorted by target.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut parts: Vec<_> = parts.into_iter().collect();
        sort::by(&mut parts, |a, b| a.target.cmp(&b.target));
        parts.dedup_by(|part, sum| {
            let is_same = part.target == sum.target;
            if is_same {
                sum.instructions += part.instructions;
                for (name, count) in &part.unsupported {
                    *sum.unsupported.entry(name).or_default() += count;
                }
            }
            is_same
        });
        parts
    }
}

fn of(data: &[u8]) -> Result<Coverage, FormatError> {
    let object = CodeObject::parse(data)?;
    let target = object.target();
    let isa =
        Isa::from_name(target.processor()).or_else(|| target.members().find_map(Isa::from_name));
    let mut coverage =
        Coverage { target: target.to_string(), supported: isa.is_some(), ..Default::default() };
    let Some(isa) = isa else { return Ok(coverage) };
    let mut executable = HashMap::new();
    for mut code in object.functions()? {
        while !code.is_empty() {
            let instruction = Instruction::decode(isa, code);
            let bytes;
            (bytes, code) =
                code.split_at(instruction.as_ref().map_or(4.min(code.len()), Instruction::size));
            coverage.instructions += 1;
            let name = match instruction {
                Some(it)
                    if *executable.entry(bytes).or_insert_with(|| executor::is_executable(&it)) =>
                {
                    continue;
                }
                Some(it) => it.mnemonic(),
                None => ".long",
            };
            *coverage.unsupported.entry(name).or_default() += 1;
        }
    }
    Ok(coverage)
}
