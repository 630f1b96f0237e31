//! Where a split library's archives may be.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use processors::PROCESSORS;

use crate::error::Result;
use crate::limits;
use crate::msgpack::{Cursor, fields};
use crate::target::Target;

/// In a path, it stands for a target.
pub const PLACEHOLDER: &str = "@GFXARCH@";

/// Where a split library looks for its code.
#[derive(Clone, Debug)]
pub struct Reference {
    pub kernel_name: String,
    pub kpack_search_paths: Vec<String>,
}

impl Reference {
    pub fn parse(data: &[u8]) -> Result<Self> {
        let mut map =
            Cursor::new(&data[..data.len().min(super::REFERENCE_BYTES)], "kpack reference");
        fields! {
            map, 1;
            b"kernel_name" => name = map.text(),
            b"kpack_search_paths" => paths = map.list(limits::KPACK_PATHS, |it| it.text().map(String::from)),
        }
        Ok(Self {
            kernel_name: map.required(name, "kernel_name")?.into(),
            kpack_search_paths: map.required(paths, "kpack_search_paths")?,
        })
    }

    /// What the archives call the code of the wrapper with this index.
    pub fn key(&self, index: u64) -> String {
        format!("{}#{index}", self.kernel_name)
    }

    /// The files to try, in order, for a library in `folder`. `variable` reads the environment.
    pub fn paths(
        &self,
        folder: &Path,
        targets: &[String],
        variable: &dyn Fn(&str) -> Option<OsString>,
    ) -> Vec<PathBuf> {
        let set = |name| variable(name).filter(|value| !value.is_empty());
        let list = |name| set(name).map(|list| Vec::from_iter(env::split_paths(&list)));
        if set("ROCM_KPACK_DISABLE").is_some_and(|it| !it.as_encoded_bytes().starts_with(b"0")) {
            return Vec::new();
        }
        if let Some(paths) = list("ROCM_KPACK_PATH") {
            return paths;
        }
        let mut paths = list("ROCM_KPACK_PATH_PREFIX").unwrap_or_default();
        for path in &self.kpack_search_paths {
            if path.contains(PLACEHOLDER) {
                paths.extend(
                    targets.iter().map(|it| folder.join(path.replacen(PLACEHOLDER, it, 1))),
                );
            } else {
                paths.push(folder.join(path));
            }
        }
        paths
    }
}

/// The target IDs of code that `agent` runs, the closest first. With no agent, all that are known.
pub fn spellings(agent: Option<&Target>) -> Vec<String> {
    let processors: Vec<_> = match agent {
        Some(agent) => [agent.processor()].into_iter().chain(agent.family()).collect(),
        None => PROCESSORS.iter().map(|processor| processor.name).collect(),
    };
    let (mut spellings, modes) = (Vec::new(), [Some(true), Some(false), None]);
    for processor in processors {
        for (sramecc, xnack) in modes.iter().flat_map(|&it| modes.map(|xnack| (it, xnack))) {
            let target = Target::new(processor, sramecc, xnack);
            let exists = (target.sramecc(), target.xnack()) == (sramecc, xnack);
            if exists && agent.is_none_or(|agent| agent.accepts(&target).is_ok()) {
                spellings.push(target.to_string());
            }
        }
    }
    spellings
}
