//! The files that the page may show: those that were named, the examples, and uploads.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

use super::Mapper;
use super::catalog::Catalog;
use super::http::Failure;

/// The most bytes in one upload. The page checks this too, before it sends any.
pub(super) const UPLOAD_BYTES: u64 = 2 << 30;
/// The oldest uploads are dropped to keep within these.
const ALL_UPLOADS_BYTES: u64 = 4 << 30;
const UPLOADS: usize = 32;

const EXAMPLES: [(&str, &[u8]); 2] = [
    ("tour.hipfb", include_bytes!("../../../fixtures/examples/tour.hipfb")),
    ("tour.fatbin", include_bytes!("../../../fixtures/examples/tour.fatbin")),
];

pub(super) type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

enum Source {
    Named(PathBuf),
    Example(Bytes),
    /// A file without a name, which the system removes however we end.
    Upload(Bytes),
}

/// A file's inode, size and time of change.
type Stamp = [i64; 4];

struct Item {
    id: usize,
    name: String,
    source: Source,
    read: Mutex<Option<(Stamp, Arc<Catalog>)>>,
}

#[derive(Serialize)]
pub(super) struct Listed {
    id: usize,
    name: String,
    source: &'static str,
}

pub(super) struct Files {
    /// With the next ID.
    items: Mutex<(Vec<Arc<Item>>, usize)>,
    /// Uploads take turns, so that only one at a time is beyond the limit on all.
    uploading: Mutex<()>,
    map: Mapper,
}

impl Files {
    pub(super) fn new(paths: Vec<PathBuf>, map: Mapper) -> Self {
        let files = Self { items: Mutex::default(), uploading: Mutex::default(), map };
        for path in paths {
            files.add(path.to_string_lossy().into(), Source::Named(path), None);
        }
        for (name, bytes) in EXAMPLES {
            files.add(name.into(), Source::Example(Arc::new(bytes)), None);
        }
        files
    }

    fn add(&self, name: String, source: Source, catalog: Option<Catalog>) -> usize {
        let (items, next) = &mut *self.items.lock();
        let read = Mutex::new(catalog.map(|it| (Stamp::default(), Arc::new(it))));
        items.push(Arc::new(Item { id: *next, name, source, read }));
        *next += 1;

        let (mut count, mut bytes) = (0, 0);
        items.reverse();
        items.retain(|item| {
            let Source::Upload(upload) = &item.source else { return true };
            (count, bytes) = (count + 1, bytes + (**upload).as_ref().len() as u64);
            count <= UPLOADS && bytes <= ALL_UPLOADS_BYTES
        });
        items.reverse();
        *next - 1
    }

    pub(super) fn list(&self) -> Vec<Listed> {
        let listed = |item: &Arc<Item>| Listed {
            id: item.id,
            name: item.name.clone(),
            source: match item.source {
                Source::Named(_) => "named",
                Source::Example(_) => "example",
                Source::Upload(_) => "upload",
            },
        };
        self.items.lock().0.iter().map(listed).collect()
    }

    /// Keeps `length` bytes of `body` if they are a file that can be read, and returns its ID.
    pub(super) fn upload(
        &self,
        name: String,
        length: u64,
        body: impl Read,
    ) -> Result<usize, Failure> {
        if length > UPLOAD_BYTES {
            let advice = "name the file on the command line instead";
            return Err(Failure(413, format!("an upload may have {UPLOAD_BYTES} bytes; {advice}")));
        }
        let _turn = self.uploading.lock();
        let mut file = tempfile::tempfile()?;
        if io::copy(&mut body.take(length), &mut file)? != length {
            return Err(Failure(400, "the upload was cut short".into()));
        }
        let bytes: Bytes = Arc::new((self.map)(&file)?);
        let catalog = Catalog::read(bytes.clone())?;
        Ok(self.add(name, Source::Upload(bytes), Some(catalog)))
    }

    /// Reads the file when it is first asked for, and again whenever it has been rebuilt.
    pub(super) fn open(&self, id: usize) -> Result<Arc<Catalog>, Failure> {
        let item = self.items.lock().0.iter().find(|item| item.id == id).cloned();
        let item = item.ok_or_else(|| Failure(404, "this file is no longer open".into()))?;
        let mut stamp = Stamp::default();
        if let Source::Named(path) = &item.source {
            let now = fs::metadata(path)?;
            if !now.is_file() {
                return Err(Failure(422, "not a regular file".into()));
            }
            stamp = [now.ino() as i64, now.size() as i64, now.ctime(), now.ctime_nsec()];
        }
        let mut read = item.read.lock();
        if let Some((_, catalog)) = read.as_ref().filter(|(known, _)| *known == stamp) {
            return Ok(catalog.clone());
        }
        let catalog = Arc::new(Catalog::read(match &item.source {
            Source::Named(path) => Arc::new((self.map)(&File::open(path)?)?),
            Source::Example(bytes) | Source::Upload(bytes) => bytes.clone(),
        })?);
        *read = Some((stamp, catalog.clone()));
        Ok(catalog)
    }
}
