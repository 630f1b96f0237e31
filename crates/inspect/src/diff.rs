//! What changed between two builds: targets, kernels, and each kernel's layout, resources and
//! instructions.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::kernel::Kernel;
use super::report::Report;
use hipstate_format::{Argument, stable_name};

/// The differences between two reports. Kernels are compared on the targets that both have.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// Targets that only the new file has.
    pub added_targets: Vec<String>,
    /// Targets that only the old file has.
    pub removed_targets: Vec<String>,
    /// Kernels that only the new file has.
    pub added_kernels: Vec<KernelDiff>,
    /// Kernels that only the old file has.
    pub removed_kernels: Vec<KernelDiff>,
    /// Kernels that both have, with what differs.
    pub changed_kernels: Vec<KernelDiff>,
}

/// One kernel on one target.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KernelDiff {
    /// See [`Kernel::name`].
    pub name: Arc<str>,
    /// See [`Kernel::demangled`].
    pub demangled: Arc<str>,
    /// See [`Kernel::target`].
    pub target: Arc<str>,
    /// Whether it spills registers now, and did not before.
    pub began_to_spill: bool,
    /// Empty for a kernel that was added or removed.
    pub changes: Vec<Change>,
}

/// One property that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Change {
    /// A count or a size. A flag counts as 0 or 1.
    #[non_exhaustive]
    Number {
        /// The name of the [`Kernel`]'s field.
        field: &'static str,
        /// Its value in the old file.
        old: u64,
        /// Its value in the new file.
        new: u64,
    },
    /// The arguments.
    #[non_exhaustive]
    Layout {
        /// `args`.
        field: &'static str,
        /// Those in the old file.
        old: Vec<hipstate_format::Argument>,
        /// Those in the new file.
        new: Vec<hipstate_format::Argument>,
    },
    /// The instructions of the kernel, of a function that it calls, or the initial value of a
    /// variable that they use. Where code and variables lie does not count.
    #[non_exhaustive]
    Instructions {
        /// `instructions`.
        field: &'static str,
    },
}

impl Diff {
    /// Compares two reports that were made with [`Detail::Instructions`](super::Detail::Instructions),
    /// or with [`Detail::Kernels`](super::Detail::Kernels) to leave the instructions out.
    ///
    /// Where a name occurs in several bundles, kernels that are alike are paired first, so that
    /// a new order of linking is no difference.
    pub fn between(old: &Report, new: &Report) -> Self {
        let [old_targets, new_targets] = [old, new]
            .map(|report| report.targets.iter().map(|row| &*row.target).collect::<HashSet<_>>());
        let missing = |report: &Report, others: &HashSet<&str>| {
            let targets = report.targets.iter().map(|row| &row.target);
            targets.filter(|target| !others.contains(target.as_str())).cloned().collect()
        };
        let mut diff = Self {
            added_targets: missing(new, &old_targets),
            removed_targets: missing(old, &new_targets),
            ..Self::default()
        };

        let mut namesakes = BTreeMap::<_, [Vec<&Kernel>; 2]>::new();
        for (side, report, others) in [(0, old, &new_targets), (1, new, &old_targets)] {
            let kernels = report.kernels.iter().flatten();
            for kernel in kernels.filter(|kernel| others.contains(&*kernel.target)) {
                let key = (stable_name(&kernel.name), &*kernel.target);
                namesakes.entry(key).or_default()[side].push(kernel);
            }
        }
        for [mut old, mut new] in namesakes.into_values() {
            pair_by(&mut old, &mut new, &|it| (&it.args, Some(numbers(it)), it.instructions));
            let mut pairs = pair_by(&mut old, &mut new, &|it| (&it.args, Some(numbers(it)), None));
            pairs.extend(pair_by(&mut old, &mut new, &|it| (&it.args, None, None)));
            pairs.extend(pair_by(&mut old, &mut new, &|_| (&[], None, None)));
            let compared = pairs.into_iter().map(|(old, new)| compare(old, new));
            diff.changed_kernels.extend(compared.filter(|kernel| !kernel.changes.is_empty()));
            diff.removed_kernels.extend(old.into_iter().map(|kernel| compare(kernel, kernel)));
            diff.added_kernels.extend(new.into_iter().map(|kernel| compare(kernel, kernel)));
        }
        diff
    }

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        [&self.added_targets, &self.removed_targets].iter().all(|targets| targets.is_empty())
            && [&self.added_kernels, &self.removed_kernels, &self.changed_kernels]
                .iter()
                .all(|kernels| kernels.is_empty())
    }
}

/// As much as must agree of two kernels' arguments, numbers and instructions.
type Likeness<'a> = (&'a [Argument], Option<[(&'static str, u64); 15]>, Option<u64>);

/// Takes the kernels with equal keys out of both lists, and returns them in pairs.
fn pair_by<'a>(
    old: &mut Vec<&'a Kernel>,
    new: &mut Vec<&'a Kernel>,
    key: &dyn Fn(&'a Kernel) -> Likeness<'a>,
) -> Vec<(&'a Kernel, &'a Kernel)> {
    let mut waiting = FxHashMap::<_, VecDeque<usize>>::default();
    for (index, kernel) in old.iter().enumerate() {
        waiting.entry(key(kernel)).or_default().push_back(index);
    }
    let mut unpaired: Vec<_> = old.drain(..).map(Some).collect();
    let mut pairs = Vec::new();
    new.retain(|&kernel| {
        let index = waiting.get_mut(&key(kernel)).and_then(VecDeque::pop_front);
        pairs.extend(index.and_then(|index| unpaired[index].take()).map(|old| (old, kernel)));
        index.is_none()
    });
    old.extend(unpaired.into_iter().flatten());
    pairs
}

fn numbers(kernel: &Kernel) -> [(&'static str, u64); 15] {
    [
        ("kernarg_size", kernel.kernarg_size as u64),
        ("kernarg_alignment", kernel.kernarg_alignment as u64),
        ("vgprs", kernel.vgprs.into()),
        ("agprs", kernel.agprs.into()),
        ("sgprs", kernel.sgprs.into()),
        ("vgpr_spills", kernel.vgpr_spills.into()),
        ("sgpr_spills", kernel.sgpr_spills.into()),
        ("lds_bytes", kernel.lds_bytes.into()),
        ("scratch_bytes", kernel.scratch_bytes.into()),
        ("constant_bytes", kernel.constant_bytes.unwrap_or(0)),
        ("dynamic_stack", kernel.dynamic_stack.into()),
        ("wave_size", kernel.wave_size.into()),
        ("max_workgroup_size", kernel.max_workgroup_size.into()),
        ("code_bytes", kernel.code_bytes.unwrap_or(0)),
        ("occupancy", kernel.occupancy.map_or(0, |occupancy| occupancy.waves.into())),
    ]
}

fn compare(old: &Kernel, new: &Kernel) -> KernelDiff {
    let mut changes = Vec::new();
    if old.args != new.args {
        changes.push(Change::Layout {
            field: "args",
            old: old.args.clone(),
            new: new.args.clone(),
        });
    }
    for ((field, old), (_, new)) in numbers(old).into_iter().zip(numbers(new)) {
        if old != new {
            changes.push(Change::Number { field, old, new });
        }
    }
    if old.instructions.zip(new.instructions).is_some_and(|(old, new)| old != new) {
        changes.push(Change::Instructions { field: "instructions" });
    }
    let began = |old: u32, new: u32| old == 0 && new != 0;
    KernelDiff {
        name: new.name.clone(),
        demangled: new.demangled.clone(),
        target: new.target.clone(),
        began_to_spill: began(old.vgpr_spills, new.vgpr_spills)
            || began(old.sgpr_spills, new.sgpr_spills),
        changes,
    }
}
