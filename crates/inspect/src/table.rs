//! A file's kernels, ready to be searched and sorted, as the web page shows them.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, Hash};
use std::io;

use rustc_hash::FxBuildHasher;
use serde::Serialize;

use crate::disasm::fits;
use crate::{Gpu, Kernel, Report, entries_for, file_name, json, parallel};
use hipstate_format::{FormatError, Target, cards, sort};

/// The rows in one page of the table.
const ROWS: usize = 100;
/// How many names a thread searches at a time.
const BATCH: usize = 256;

pub struct KernelTable {
    /// Without its kernels and globals.
    pub report: Report,
    /// One for each code object.
    pub labels: Vec<Label>,
    kernels: Vec<Kernel>,
    /// Each distinct name in both forms and in lower case, sorted.
    names: Vec<String>,
    /// Each kernel's index in `names`.
    ranks: Vec<usize>,
}

#[derive(Serialize)]
pub struct Label {
    /// Its target, a slash and a digest of its kernels' names, none of which a rebuild for other
    /// targets changes.
    key: String,
    /// What `extract` calls it.
    pub file_name: String,
}

/// What the table is asked for.
pub struct Search<'a> {
    /// Words that must all be in a kernel's name. `*` stands for any text.
    pub words: &'a str,
    /// One of the file's targets, or any target or card as `inspect` takes it. Empty for all.
    pub target: &'a str,
    /// A column's key in the JSON.
    pub sort: &'a str,
    pub descending: bool,
    pub page: usize,
}

#[derive(Serialize)]
pub struct Page<'a> {
    /// The target that was filtered by, and whether the file has code for it.
    filter: Option<(String, bool)>,
    total: usize,
    page: usize,
    pages: usize,
    rows: Vec<&'a Kernel>,
}

impl Page<'_> {
    pub fn json(&self) -> io::Result<Vec<u8>> {
        json::of(self)
    }
}

impl KernelTable {
    /// Of a report that lists its kernels.
    pub fn new(mut report: Report) -> Self {
        let kernels = report.kernels.take().unwrap_or_default();
        report.globals = None;
        let (mut indexes, mut distinct) = (HashMap::<&str, usize>::new(), Vec::new());
        let mut ranks = Vec::with_capacity(kernels.len());
        for kernel in &kernels {
            let index = *indexes.entry(&kernel.name).or_insert(distinct.len());
            distinct.extend((index == distinct.len()).then_some(kernel));
            ranks.push(index);
        }
        let mut names =
            parallel::map(&distinct, |it| format!("{}\n{}", it.demangled, it.name).to_lowercase());
        // A template's name starts with its return type, which the table leaves out.
        let keys = names.iter().map(|text| text.trim_start_matches("void ")).zip(&distinct);
        let keys: Vec<_> = keys.map(|(text, kernel)| (text, &kernel.name)).collect();
        let (mut order, mut places) = (Vec::from_iter(0..keys.len()), vec![0; keys.len()]);
        sort::by_key(&mut order, |&index| keys[index]);
        order.iter().enumerate().for_each(|(rank, &index)| places[index] = rank);
        ranks.iter_mut().for_each(|index| *index = places[*index]);
        let names = order.iter().map(|&index| std::mem::take(&mut names[index])).collect();
        Self { labels: labels(&report, &kernels), report, kernels, names, ranks }
    }

    /// The report, with the labels, sentences on what was not read, and some cards of each target.
    pub fn summary_json(&self) -> io::Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Summary<'a, Cards> {
            report: &'a Report,
            labels: &'a [Label],
            cards: Vec<Cards>,
            unread: Vec<String>,
        }
        let Report { targets, kpack, remarks, .. } = &self.report;
        let cards =
            targets.iter().map(|row| cards::examples(Target::lenient(&row.target).processor()));
        let unread = kpack.iter().map(ToString::to_string).chain(remarks.iter().cloned());
        let (cards, unread): (Vec<_>, Vec<_>) = (cards.collect(), unread.collect());
        json::of(&Summary { report: &self.report, labels: &self.labels, cards, unread })
    }

    /// Which code objects are for `target`, and what to call that.
    fn filter(&self, target: &str) -> Result<(Vec<bool>, Option<String>), FormatError> {
        let objects = &self.report.code_objects;
        if target.is_empty() || self.report.targets.iter().any(|row| row.target == target) {
            let wanted = objects.iter().map(|it| target.is_empty() || it.target == target);
            return Ok((wanted.collect(), None));
        }
        let gpu: Gpu = target.parse()?;
        let mut wanted = Vec::new();
        for bundle in objects.chunk_by(|a, b| a.bundle == b.bundle) {
            let (entries, start) =
                (Vec::from_iter(bundle.iter().map(|it| it.entry.clone())), wanted.len());
            wanted.resize(start + bundle.len(), false);
            entries_for(&entries, &gpu.target).iter().for_each(|(at, _)| wanted[start + at] = true);
        }
        Ok((wanted, Some(gpu.to_string())))
    }

    pub fn search(&self, search: &Search<'_>) -> Result<Page<'_>, FormatError> {
        let (wanted, filter) = self.filter(search.target)?;
        let words = search.words.to_lowercase();
        let words: Vec<_> = words.split_whitespace().collect();
        let has = |names: &str, word| names.split('\n').any(|name| fits(word, name));
        let has_all = |names: &String| words.iter().all(|it| has(names, it));
        let fits =
            parallel::map(self.names.chunks(BATCH), |it| Vec::from_iter(it.iter().map(has_all)));
        let fits = fits.concat();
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
        let pages = found.len().div_ceil(ROWS).max(1);
        let page = search.page.min(pages - 1);
        // Only that page needs to be in order.
        let (first, end) = (page * ROWS, found.len().min((page + 1) * ROWS));
        if first < end {
            found.select_nth_unstable(end - 1);
            found[..end].select_nth_unstable(first);
        }
        sort::by(&mut found[first..end], Ord::cmp);
        let rows = found[first..end].iter().map(|&(.., index)| &self.kernels[index]);
        let filter = filter.map(|name| (name, wanted.contains(&true)));
        Ok(Page { filter, total: found.len(), page, pages, rows: rows.collect() })
    }

    /// The index of the code object with this key. If its kernels have changed, that is the only one
    /// for its target, or the only one for its target with the kernel `name`.
    pub fn find(&self, key: &str, name: &str) -> Result<usize, String> {
        if let Some(index) = self.labels.iter().position(|label| label.key == key) {
            return Ok(index);
        }
        let target = key.rsplit_once('/').map_or(key, |(target, _)| target);
        let mut objects =
            (0..).zip(&self.report.code_objects).filter(|(_, it)| it.target == target);
        let mut holders =
            self.kernels.iter().filter(|it| *it.name == *name && *it.target == *target);
        match (objects.next(), objects.next(), holders.next(), holders.next()) {
            (None, ..) => Err(format!("this file has no code for {target}")),
            (Some((index, _)), None, ..) => Ok(index),
            (.., Some(kernel), None) => Ok(kernel.code_object),
            _ => Err(format!("this file has other code objects for {target}, but not that one")),
        }
    }

    /// The kernels with this mangled name, in all code objects.
    pub fn named(&self, name: &str) -> Vec<&Kernel> {
        self.kernels.iter().filter(|kernel| *kernel.name == *name).collect()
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

/// A short name for a value, which is the same in every run.
fn digest(value: impl Hash) -> String {
    format!("{:010x}", FxBuildHasher.hash_one(value) >> 24)
}

/// The same of a file's bytes, or of what tells its builds apart.
#[inline(never)]
pub fn digest_of(bytes: &[u8]) -> String {
    digest(bytes)
}
