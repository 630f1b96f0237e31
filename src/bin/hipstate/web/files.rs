//! The files that the page may show: those that were named, the examples, and uploads.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{self, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

use super::catalog::Catalog;
use super::http::Failure;
use hipstate_inspect::table::digest_of;
use hipstate_inspect::walk::{self, Mapper, Walker};
use hipstate_inspect::{Archives, Compatibility, Gpu};

/// The most bytes in one upload. The page checks this too, before it sends any.
pub(super) const UPLOAD_BYTES: u64 = 2 << 30;
/// The oldest uploads are dropped to keep within these.
const ALL_UPLOADS_BYTES: u64 = 4 << 30;
const UPLOADS: usize = 32;

const EXAMPLES: [(&str, &[u8]); 2] = [
    ("tour.hipfb", include_bytes!("../../../../fixtures/examples/tour.hipfb")),
    ("tour.fatbin", include_bytes!("../../../../fixtures/examples/tour.fatbin")),
];

pub(super) type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

enum Source {
    Named(PathBuf),
    Example(Bytes),
    /// A file without a name, which the system removes however we end.
    Upload(Bytes),
}

pub(super) struct Item {
    /// A named file's absolute path, or else what it is and its name.
    id: String,
    name: String,
    source: Source,
    /// With the build that it was read from.
    read: Mutex<Option<(String, Arc<Catalog>)>>,
}

#[derive(Serialize)]
pub(super) struct Listed {
    id: String,
    name: String,
    source: &'static str,
    /// Changes whenever the file does. `None` while it is absent.
    build: Option<String>,
}

pub(super) struct Files {
    items: Mutex<Vec<Arc<Item>>>,
    /// Uploads take turns, so that only one at a time is beyond the limit on all.
    uploading: Mutex<()>,
    map: Mapper,
}

impl Files {
    pub(super) fn new(paths: Vec<PathBuf>, map: Mapper) -> Self {
        let files = Self { items: Mutex::default(), uploading: Mutex::default(), map };
        for path in paths {
            let id = path::absolute(&path).as_ref().unwrap_or(&path).to_string_lossy().into();
            files.add(id, path.to_string_lossy().into(), Source::Named(path), None);
        }
        for (name, bytes) in EXAMPLES {
            files.add(
                format!("example/{name}"),
                name.into(),
                Source::Example(Arc::new(bytes)),
                None,
            );
        }
        files
    }

    fn add(&self, id: String, name: String, source: Source, catalog: Option<Catalog>) {
        let mut items = self.items.lock();
        let read = Mutex::new(catalog.map(|it| (String::new(), Arc::new(it))));
        items.retain(|item| item.id != id);
        items.push(Arc::new(Item { id, name, source, read }));

        let (mut count, mut bytes) = (0, 0);
        items.reverse();
        items.retain(|item| {
            let Source::Upload(upload) = &item.source else { return true };
            (count, bytes) = (count + 1, bytes + (**upload).as_ref().len() as u64);
            count <= UPLOADS && bytes <= ALL_UPLOADS_BYTES
        });
        items.reverse();
    }

    pub(super) fn list(&self) -> Vec<Listed> {
        let listed = |item: &Arc<Item>| {
            let (source, build) = match &item.source {
                Source::Named(path) => ("named", fs::metadata(path).ok().as_ref().map(build_of)),
                Source::Example(_) => ("example", Some(String::new())),
                Source::Upload(_) => ("upload", Some(String::new())),
            };
            Listed { id: item.id.clone(), name: item.name.clone(), source, build }
        };
        self.items.lock().iter().map(listed).collect()
    }

    /// Keeps `length` bytes of `body` if they are a file that can be read, and returns its ID.
    pub(super) fn upload(
        &self,
        name: String,
        length: u64,
        body: impl Read,
    ) -> Result<String, Failure> {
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
        let catalog = Catalog::read(bytes.clone(), |_| Ok(Archives::default()))?;
        let id = format!("upload/{}/{name}", digest_of((*bytes).as_ref()));
        self.add(id.clone(), name, Source::Upload(bytes), Some(catalog));
        Ok(id)
    }

    pub(super) fn find(&self, id: &str) -> Result<Arc<Item>, Failure> {
        let item = self.items.lock().iter().find(|item| item.id == id).cloned();
        item.ok_or_else(|| Failure(404, "this file is no longer open".into()))
    }

    /// Reads the file when it is first asked for, and again whenever it has been rebuilt. It must
    /// still be the `expected` build, unless that is empty.
    pub(super) fn open(&self, item: &Item, expected: &str) -> Result<Arc<Catalog>, Failure> {
        let (build, bytes) = match &item.source {
            Source::Named(path) => {
                let file = walk::open(path).map_err(|cause| Failure(422, cause.to_string()))?;
                (build_of(&file.metadata()?), Err(file))
            }
            Source::Example(bytes) | Source::Upload(bytes) => (String::new(), Ok(bytes.clone())),
        };
        if !expected.is_empty() && expected != build {
            return Err(Failure(409, "the file has changed".into()));
        }
        let mut read = item.read.lock();
        if let Some((_, catalog)) = read.as_ref().filter(|(known, _)| *known == build) {
            return Ok(catalog.clone());
        }
        let bytes = bytes.or_else(|file| (self.map)(&file).map(|map| Arc::new(map) as Bytes))?;
        let catalog = Arc::new(Catalog::read(bytes, |binary| match &item.source {
            Source::Named(path) => walk::archives_of(binary, path, self.map),
            Source::Example(_) | Source::Upload(_) => Ok(Archives::default()),
        })?);
        *read = Some((build, catalog.clone()));
        Ok(catalog)
    }

    /// What `hipstate compat` answers. An upload must not lead the server to other files, so only a
    /// named file's libraries are read.
    pub(super) fn compatibility(&self, item: &Item, gpu: Gpu) -> Result<Compatibility, Failure> {
        match &item.source {
            Source::Named(path) => {
                let walker = Walker { map: self.map, watch: |binary, _| binary, libraries: true };
                Ok(walker.compatibility(path, &[gpu])?.0.remove(0))
            }
            Source::Example(bytes) | Source::Upload(bytes) => {
                Ok(walk::compatibility_of((**bytes).as_ref(), gpu)?)
            }
        }
    }
}

fn build_of(file: &Metadata) -> String {
    digest_of(
        format!("{:?}", (file.ino(), file.size(), file.ctime(), file.ctime_nsec())).as_bytes(),
    )
}
