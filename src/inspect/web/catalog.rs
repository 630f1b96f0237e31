//! One open file: its report, its kernels ready to be searched and sorted, and its code objects.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use serde::Serialize;

use super::files::Bytes;
use super::http::Failure;
use crate::format::FormatError;
use crate::inspect::disasm::Function;
use crate::inspect::{Binary, Detail, Kernel, Report};

/// The rows in one page of the table.
const ROWS: usize = 100;

pub(super) struct Catalog {
    bytes: Bytes,
    /// Without its kernels and globals.
    pub(super) report: Report,
    kernels: Vec<Kernel>,
    /// Each distinct name in both forms and in lower case, sorted.
    names: Vec<String>,
    /// Each kernel's index in `names`.
    ranks: Vec<usize>,
    code: Recent<usize, Vec<u8>>,
    /// By code object, name, and whether it has life ranges.
    pub(super) functions: Recent<(usize, String, bool), Function>,
}

/// What the table is asked for.
pub(super) struct Search<'a> {
    /// Words that must all be in a kernel's name.
    pub(super) words: &'a str,
    /// Empty for all.
    pub(super) target: &'a str,
    /// A column's key in the JSON.
    pub(super) sort: &'a str,
    pub(super) descending: bool,
    pub(super) page: usize,
}

#[derive(Serialize)]
pub(super) struct Page<'a> {
    total: usize,
    page: usize,
    pages: usize,
    rows: Vec<&'a Kernel>,
}

impl Catalog {
    pub(super) fn read(bytes: Bytes) -> Result<Self, FormatError> {
        let mut report = Binary::parse((*bytes).as_ref())?.report(None, Detail::Kernels)?;
        let kernels = report.kernels.take().unwrap_or_default();
        report.globals = None;
        let distinct: HashMap<_, _> = kernels.iter().map(|it| (&it.name, &it.demangled)).collect();
        let lowered = distinct
            .par_iter()
            .map(|(name, demangled)| (format!("{demangled}\n{name}").to_lowercase(), *name));
        let mut names: Vec<_> = lowered.collect();
        // A template's name starts with its return type, which the table leaves out.
        names.par_sort_unstable_by(|(a, first), (b, second)| {
            let [a, b] = [a, b].map(|text| text.trim_start_matches("void "));
            (a, first).cmp(&(b, second))
        });
        let places: HashMap<_, _> =
            (0..).zip(&names).map(|(rank, (_, name))| (*name, rank)).collect();
        let ranks = kernels.iter().map(|kernel| places[&kernel.name]).collect();
        let names = names.into_iter().map(|(text, _)| text).collect();
        Ok(Self {
            bytes,
            report,
            kernels,
            names,
            ranks,
            code: Recent::default(),
            functions: Recent::default(),
        })
    }

    pub(super) fn binary(&self) -> Result<Binary<'_>, FormatError> {
        Binary::parse((*self.bytes).as_ref())
    }

    pub(super) fn search(&self, search: &Search<'_>) -> Page<'_> {
        let words = search.words.to_lowercase();
        let words: Vec<_> = words.split_whitespace().collect();
        let fits: Vec<_> =
            self.names.par_iter().map(|name| words.iter().all(|it| name.contains(it))).collect();
        let column: fn(&Kernel) -> u64 = match search.sort {
            "vgprs" => |it| it.vgprs.into(),
            "sgprs" => |it| it.sgprs.into(),
            "spills" => |it| u64::from(it.vgpr_spills) + u64::from(it.sgpr_spills),
            "lds_bytes" => |it| it.lds_bytes.into(),
            "scratch_bytes" => |it| it.scratch_bytes.into(),
            "kernarg_size" => |it| it.kernarg_size as u64,
            "code_bytes" => |it| it.code_bytes.unwrap_or(0),
            "occupancy" => |it| it.occupancy.as_ref().map_or(0, |occupancy| occupancy.waves.into()),
            _ => |_| 0,
        };
        let targets: HashMap<_, _> =
            (0..).zip(&self.report.targets).map(|(at, it)| (&*it.target, at)).collect();
        let targets: Vec<u64> =
            self.report.code_objects.iter().map(|it| targets[&*it.target]).collect();
        let found = self.kernels.iter().zip(&self.ranks).enumerate().filter_map(
            |(index, (kernel, &rank))| {
                let target = targets[kernel.code_object];
                let key = match search.sort {
                    "target" => target,
                    "" | "name" => rank as u64,
                    _ => column(kernel),
                };
                let is_wanted =
                    fits[rank] && (search.target.is_empty() || *kernel.target == *search.target);
                is_wanted.then_some((
                    if search.descending { !key } else { key },
                    rank,
                    target,
                    index,
                ))
            },
        );
        let mut found: Vec<_> = found.collect();
        found.sort_unstable();
        let pages = found.len().div_ceil(ROWS).max(1);
        let page = search.page.min(pages - 1);
        let rows =
            found.iter().skip(page * ROWS).take(ROWS).map(|&(.., index)| &self.kernels[index]);
        Page { total: found.len(), page, pages, rows: rows.collect() }
    }

    /// The kernels with this mangled name, in all code objects.
    pub(super) fn named(&self, name: &str) -> Vec<&Kernel> {
        self.kernels.iter().filter(|kernel| *kernel.name == *name).collect()
    }

    /// The unpacked bytes of the report's code object at `index`.
    pub(super) fn code(&self, index: usize) -> Result<Arc<Vec<u8>>, Failure> {
        self.code.get(index, || {
            let all = &self.report.code_objects;
            let bundle = all.get(index).ok_or_else(|| Failure::absent("code object"))?.bundle;
            let place = index - all.partition_point(|it| it.bundle < bundle);
            let binary = self.binary()?;
            let code = binary.code.containers.get(bundle).map(|container| {
                container
                    .with_entries(|entries| entries.get(place).map(|it| it.unpack().map(Vec::from)))
            });
            Ok(code.transpose()?.flatten().ok_or_else(|| Failure::absent("code object"))??)
        })
    }
}

/// The last few results of some work.
pub(super) struct Recent<K, V>(Mutex<VecDeque<(K, Arc<V>)>>);

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V> Recent<K, V> {
    const KEPT: usize = 4;

    pub(super) fn get(
        &self,
        key: K,
        make: impl FnOnce() -> Result<V, Failure>,
    ) -> Result<Arc<V>, Failure> {
        if let Some((_, value)) = self.0.lock().iter().find(|(known, _)| *known == key) {
            return Ok(value.clone());
        }
        let value = Arc::new(make()?);
        let mut kept = self.0.lock();
        kept.truncate(Self::KEPT - 1);
        kept.push_front((key, value.clone()));
        Ok(value)
    }
}
