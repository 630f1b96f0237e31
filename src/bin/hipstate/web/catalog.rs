//! One open file: its table of kernels, and its code objects and functions as they are asked for.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::files::Bytes;
use super::http::Failure;
use hipstate_inspect::disasm::Function;
use hipstate_inspect::table::KernelTable;
use hipstate_inspect::{Archives, Binary, Detail, walk};

pub(super) struct Catalog {
    bytes: Bytes,
    archives: Archives,
    pub(super) table: KernelTable,
    code: Recent<usize, Vec<u8>>,
    /// By code object, name, and whether it has life ranges.
    pub(super) functions: Recent<(usize, String, bool), Function>,
}

impl Catalog {
    pub(super) fn read(
        bytes: Bytes,
        archives_of: impl FnOnce(&Binary<'_>) -> Result<Archives, walk::Error>,
    ) -> Result<Self, walk::Error> {
        let binary = Binary::parse((*bytes).as_ref())?;
        let archives = archives_of(&binary)?;
        let report = binary.with_archives(&archives).report(None, Detail::Kernels)?;
        Ok(Self {
            bytes,
            archives,
            table: KernelTable::new(report),
            code: Recent::default(),
            functions: Recent::default(),
        })
    }

    /// The unpacked bytes of the report's code object at `index`.
    pub(super) fn code(&self, index: usize) -> Result<Arc<Vec<u8>>, Failure> {
        self.code.get(index, || {
            let all = &self.table.report.code_objects;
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
