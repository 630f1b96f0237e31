//! An indexed file, and the walk over its bundles that every report shares.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::kpack::Kpack;
use super::parallel;
use hipstate_format::{Container, Content, Entry, FormatError, Gap, GpuCode, Target, select, sort};

/// An executable, shared library, object, static archive, kpack archive, bundle, code object, fat binary, cubin or
/// PTX file. A fat binary counts as a bundle, and its cubins and PTX as code objects.
///
/// Its reports read only the bytes that they need, so map a large file instead of reading it.
/// They work on rayon's current pool.
pub struct Binary<'data> {
    #[doc(hidden)]
    pub code: GpuCode<'data>,
    pub(super) kpack: Vec<Kpack>,
    only: Vec<Target>,
    progress: Box<dyn Fn(Range<usize>) + Send + Sync + 'data>,
}

impl<'data> Binary<'data> {
    /// Finds the bundles, and checks their headers.
    pub fn parse(bytes: &'data [u8]) -> Result<Self, FormatError> {
        let code = GpuCode::parse(bytes)?;
        let kpack = code.kpack.iter().map(Kpack::of).collect();
        Ok(Self { code, kpack, only: Vec::new(), progress: Box::new(|_| {}) })
    }

    /// Has `done` called with each bundle's range of bytes once a report has finished with it,
    /// from any thread. Use it to show progress, or to release the pages of a mapped file.
    pub fn on_progress(mut self, done: impl Fn(Range<usize>) + Send + Sync + 'data) -> Self {
        self.progress = Box::new(done);
        self
    }

    /// Narrows reports, coverage and extraction to the code for any of `targets`, where they are
    /// given no target of their own.
    pub fn only(mut self, targets: impl IntoIterator<Item = Target>) -> Self {
        self.only = targets.into_iter().collect();
        self
    }

    /// The length of all bundles as stored, which is what the ranges of progress add up to.
    pub fn stored_bytes(&self) -> usize {
        self.code.containers.iter().map(|container| container.range.len()).sum()
    }

    /// Where the code is, if it was split out.
    pub fn kpack(&self) -> Vec<Kpack> {
        self.kpack.clone()
    }

    /// Sentences on GPU code that the file may hold, but that no report covers.
    pub fn remarks(&self) -> Vec<String> {
        self.code.gaps.iter().map(remark).collect()
    }

    /// Sentences on split code and the remarks, each with whether code that runs may hide behind it.
    pub(super) fn omissions(&self) -> impl Iterator<Item = (String, bool)> {
        let split = self.kpack.iter().map(|kpack| (kpack.to_string(), kpack.hides_code()));
        split.chain(self.code.gaps.iter().map(|gap| (remark(gap), *gap == Gap::BitcodeMember)))
    }

    /// The entries of one bundle that are wanted, with their indexes.
    pub(super) fn wanted<'a, 'e>(
        &self,
        entries: &'a [Entry<'e>],
        target: Option<&Target>,
    ) -> Vec<(usize, &'a Entry<'e>)> {
        let targets = target.map_or(&self.only[..], std::slice::from_ref);
        if targets.is_empty() {
            return entries.iter().enumerate().collect();
        }
        let mut wanted = Vec::new();
        targets.iter().for_each(|target| wanted.append(&mut entries_for(entries, target)));
        sort::by_key(&mut wanted, |it| it.0);
        wanted.dedup_by_key(|it| it.0);
        wanted
    }

    /// Visits one bundle's entries.
    pub(super) fn visit<T>(
        &self,
        container: &Container<'_>,
        visit: impl FnOnce(&[Entry<'_>]) -> T,
    ) -> Result<T, FormatError> {
        let result = container.with_entries(visit);
        (self.progress)(container.range.clone());
        result
    }

    /// Visits all bundles in parallel, with their indexes. `visit` gives offsets in the unpacked
    /// bundle. Of several errors, the first in the file is returned.
    pub(super) fn visit_all<T: Send>(
        &self,
        visit: impl Fn(usize, &[Entry<'_>]) -> Result<T, FormatError> + Sync,
    ) -> Result<Vec<T>, FormatError> {
        let first_failed = AtomicUsize::new(usize::MAX);
        let results =
            parallel::map(self.code.containers.iter().enumerate(), |(index, container)| {
                (index < first_failed.load(Ordering::Relaxed)).then(|| {
                    self.visit(container, |entries| visit(index, entries))
                        .and_then(|result| result.map_err(|error| container.locate(error)))
                        .inspect_err(|_| _ = first_failed.fetch_min(index, Ordering::Relaxed))
                })
            });
        let mut all = Vec::with_capacity(results.len());
        for result in results.into_iter().flatten() {
            all.push(result?);
        }
        Ok(all)
    }
}

fn remark(gap: &Gap) -> String {
    match gap {
        Gap::NoContents(section) => {
            format!("{section} has no contents, as in a file of debug information")
        }
        Gap::BitcodeMember => "members in LLVM bitcode (-flto) are not searched".into(),
    }
}

impl fmt::Debug for Binary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Binary")
            .field("bundles", &self.code.containers.len())
            .finish_non_exhaustive()
    }
}

/// The entries of one bundle that someone asking for `wanted` means, with their indexes: those of
/// its processor in any mode that it allows, or failing that those of its generic family.
/// `sm_90` takes in `sm_90a`, and failing both it means what that GPU would load.
pub fn entries_for<'a, 'data>(
    entries: &'a [Entry<'data>],
    wanted: &Target,
) -> Vec<(usize, &'a Entry<'data>)> {
    let all = entries.iter().enumerate();
    if let Some(arch) = wanted.nvidia() {
        let fits =
            |code: &Target| code == wanted || code.nvidia().is_some_and(|it| it.plain() == arch);
        let is_code = |entry: &Entry<'_>| entry.content != Content::Lto;
        let named =
            all.clone().filter(|(_, it)| is_code(it) && it.target.as_ref().is_some_and(fits));
        let named: Vec<_> = named.collect();
        return match select(entries, wanted) {
            Ok(best) if named.is_empty() && arch.real => {
                all.filter(|&(_, entry)| std::ptr::eq(entry, best)).collect()
            }
            _ => named,
        };
    }
    let agree = |a: Option<bool>, b: Option<bool>| a.is_none() || b.is_none() || a == b;
    let of = |processor: &str| -> Vec<_> {
        let fits = |code: &Target| {
            code.processor() == processor
                && agree(code.xnack(), wanted.xnack())
                && agree(code.sramecc(), wanted.sramecc())
        };
        all.clone().filter(|(_, entry)| entry.target.as_ref().is_some_and(fits)).collect()
    };
    let native = of(wanted.processor());
    wanted.family().filter(|_| native.is_empty()).map_or(native, of)
}
