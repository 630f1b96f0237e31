//! One open file: its report, its kernels ready to be searched and sorted, and its code objects.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::json;

use super::files::{Bytes, digest};
use super::http::{Failure, Reply};
use hipstate_format::{Target, cards};
use hipstate_inspect::disasm::{Function, fits};
use hipstate_inspect::entries_for;
use hipstate_inspect::file_name;
use hipstate_inspect::{Archives, Binary, Detail, Gpu, Kernel, Report, walk};

/// The rows in one page of the table.
const ROWS: usize = 100;

pub(super) struct Catalog {
    bytes: Bytes,
    archives: Archives,
    /// Without its kernels and globals.
    pub(super) report: Report,
    /// One for each code object.
    pub(super) labels: Vec<Label>,
    kernels: Vec<Kernel>,
    /// Each distinct name in both forms and in lower case, sorted.
    names: Vec<String>,
    /// Each kernel's index in `names`.
    ranks: Vec<usize>,
    code: Recent<usize, Vec<u8>>,
    /// By code object, name, and whether it has life ranges.
    pub(super) functions: Recent<(usize, String, bool), Function>,
}

#[derive(Serialize)]
pub(super) struct Label {
    /// Its target, a slash and a digest of its kernels' names, none of which a rebuild for other
    /// targets changes.
    key: String,
    /// What `extract` calls it.
    pub(super) file_name: String,
}

/// What the table is asked for.
pub(super) struct Search<'a> {
    /// Words that must all be in a kernel's name. `*` stands for any text.
    pub(super) words: &'a str,
    /// One of the file's targets, or any target or card as `inspect` takes it. Empty for all.
    pub(super) target: &'a str,
    /// A column's key in the JSON.
    pub(super) sort: &'a str,
    pub(super) descending: bool,
    pub(super) page: usize,
}

#[derive(Serialize)]
pub(super) struct Page<'a> {
    /// The target that was filtered by, and whether the file has code for it.
    filter: Option<(String, bool)>,
    total: usize,
    page: usize,
    pages: usize,
    rows: Vec<&'a Kernel>,
}

impl Catalog {
    pub(super) fn read(
        bytes: Bytes,
        archives_of: impl FnOnce(&Binary<'_>) -> Result<Archives, walk::Error>,
    ) -> Result<Self, walk::Error> {
        let binary = Binary::parse((*bytes).as_ref())?;
        let archives = archives_of(&binary)?;
        let mut report = binary.with_archives(&archives).report(None, Detail::Kernels)?;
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
            archives,
            labels: labels(&report, &kernels),
            report,
            kernels,
            names,
            ranks,
            code: Recent::default(),
            functions: Recent::default(),
        })
    }

    /// The report, with the labels, sentences on what was not read, and some cards of each target.
    pub(super) fn report(&self) -> Result<Reply, Failure> {
        let Report { targets, kpack, remarks, .. } = &self.report;
        let cards =
            targets.iter().map(|row| cards::examples(Target::lenient(&row.target).processor()));
        let unread = kpack.iter().map(ToString::to_string).chain(remarks.iter().cloned());
        let (cards, unread): (Vec<_>, Vec<_>) = (cards.collect(), unread.collect());
        Reply::json(
            &json!({"report": self.report, "labels": self.labels, "cards": cards, "unread": unread}),
        )
    }

    /// The index of the code object with this key. If its kernels have changed, that is the only one
    /// for its target, or the only one for its target with the kernel `name`.
    pub(super) fn find(&self, key: &str, name: &str) -> Result<usize, Failure> {
        if let Some(index) = self.labels.iter().position(|label| label.key == key) {
            return Ok(index);
        }
        let target = key.rsplit_once('/').map_or(key, |(target, _)| target);
        let objects = (0..).zip(&self.report.code_objects).filter(|(_, it)| it.target == target);
        let objects: Vec<_> = objects.map(|(index, _)| index).collect();
        let holders = self.named(name).into_iter().filter(|kernel| *kernel.target == *target);
        match (&objects[..], &holders.collect::<Vec<_>>()[..]) {
            ([], _) => Err(Failure(404, format!("this file has no code for {target}"))),
            (&[index], _) => Ok(index),
            (_, [kernel]) => Ok(kernel.code_object),
            _ => Err(Failure(
                404,
                format!("this file has other code objects for {target}, but not that one"),
            )),
        }
    }

    /// Which code objects are for `target`, and what to call that.
    fn filter(&self, target: &str) -> Result<(Vec<bool>, Option<String>), Failure> {
        let objects = &self.report.code_objects;
        if target.is_empty() || self.report.targets.iter().any(|row| row.target == target) {
            let wanted = objects.iter().map(|it| target.is_empty() || it.target == target);
            return Ok((wanted.collect(), None));
        }
        let gpu: Gpu = target.parse().map_err(|cause| Failure(400, format!("{cause}")))?;
        let mut wanted = Vec::new();
        for bundle in objects.chunk_by(|a, b| a.bundle == b.bundle) {
            let (entries, start) =
                (Vec::from_iter(bundle.iter().map(|it| it.entry.clone())), wanted.len());
            wanted.resize(start + bundle.len(), false);
            entries_for(&entries, &gpu.target).iter().for_each(|(at, _)| wanted[start + at] = true);
        }
        Ok((wanted, Some(gpu.to_string())))
    }

    pub(super) fn search(&self, search: &Search<'_>) -> Result<Page<'_>, Failure> {
        let (wanted, filter) = self.filter(search.target)?;
        let words = search.words.to_lowercase();
        let words: Vec<_> = words.split_whitespace().collect();
        let has = |names: &str, word| names.split('\n').any(|name| fits(word, name));
        let fits: Vec<_> =
            self.names.par_iter().map(|names| words.iter().all(|it| has(names, it))).collect();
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
                (fits[rank] && wanted[kernel.code_object]).then_some((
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
        let filter = filter.map(|name| (name, wanted.contains(&true)));
        Ok(Page { filter, total: found.len(), page, pages, rows: rows.collect() })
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
            let binary = Binary::parse((*self.bytes).as_ref())?.with_archives(&self.archives);
            let code = binary.code.containers.get(bundle).map(|container| {
                container
                    .with_entries(|entries| entries.get(place).map(|it| it.unpack().map(Vec::from)))
            });
            Ok(code.transpose()?.flatten().ok_or_else(|| Failure::absent("code object"))??)
        })
    }
}

fn labels(report: &Report, kernels: &[Kernel]) -> Vec<Label> {
    let mut names = vec![BTreeSet::new(); report.code_objects.len()];
    kernels.iter().for_each(|kernel| _ = names[kernel.code_object].insert(&kernel.name));
    let bundles = report.code_objects.chunk_by(|a, b| a.bundle == b.bundle);
    let mut twins = HashMap::<_, usize>::new();
    let objects = bundles.flat_map(|objects| objects.iter().enumerate()).zip(names);
    let labels = objects.map(|((place, object), names)| {
        let identity = (&object.target, digest((&report.bundles[object.bundle].member, names)));
        let earlier = twins.entry(identity.clone()).and_modify(|count| *count += 1).or_default();
        let key = format!("{}/{}", object.target, digest((identity.1, *earlier)));
        Label { key, file_name: file_name(object.bundle, place, &object.entry) }
    });
    labels.collect()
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
