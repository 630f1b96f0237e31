//! Finds the module that holds a kernel or a variable, with no help from registration.

use std::borrow::Cow;
use std::sync::Arc;

use super::library::{Libraries, Library};
use super::module::{Module, Names};
use crate::agent::Agent;
use crate::error::{Error, ErrorKind, Result, error};
use hipstate_format::nvidia::source_name;
use hipstate_format::{demangle, sort};

/// Where a device symbol is defined.
#[derive(Clone)]
pub(super) struct Definition {
    pub(super) library: Option<Arc<Library>>,
    pub(super) module: Arc<Module>,
    pub(super) name: String,
}

/// What a search met, and the first damage, which may have hidden what it looked for.
#[derive(Default)]
struct Search {
    /// Each with whether its code says that it is static.
    found: Vec<(Definition, bool)>,
    /// The first code that leaves the name for the host to define.
    importer: Option<Definition>,
    damage: Option<Error>,
}

impl Search {
    fn visit(&mut self, library: &Arc<Library>, name: &str, agent: &Agent) {
        for module in library.modules() {
            match module.and_then(|module| Ok((module.names(agent)?, module))) {
                Ok((names, module)) => self.add(library, &module, &names, name),
                Err(error) => self.damage = self.damage.take().or(Some(error)),
            }
        }
    }

    fn add(&mut self, library: &Arc<Library>, module: &Arc<Module>, names: &Names, name: &str) {
        let definition = || Definition {
            library: Some(library.clone()),
            module: module.clone(),
            name: name.into(),
        };
        self.found.extend(names.exact.get(name).map(|&is_static| (definition(), is_static)));
        if self.importer.is_none() && names.imports.contains(name) {
            self.importer = Some(definition());
        }
    }

    /// nvcc mangles what has internal linkage one way for the host, and another for the GPU.
    fn visit_respelled(
        &mut self,
        library: &Arc<Library>,
        module: &Arc<Module>,
        host_names: &[String],
        agent: &Agent,
    ) {
        let Some(Ok(names)) = module.is_nvidia().then(|| module.names(agent)) else { return };
        for name in host_names.iter().flat_map(|name| names.spelled(&source_name(name))) {
            self.add(library, module, &names, name);
        }
    }

    /// `is_static` says whether copies of one name are different things.
    fn conclude(
        mut self,
        name: &str,
        is_static: impl Fn(&Definition) -> bool,
    ) -> Result<Definition> {
        let Some((first, _)) = self.found.first() else {
            let missing = format!("no GPU code in this process defines {}", demangle(name));
            return self.importer.ok_or(match self.damage {
                Some(damage) if damage.kind() == ErrorKind::InvalidCode => damage.context(missing),
                Some(damage) => error!(NotFound, "{missing}; {damage}"),
                None => error!(NotFound, "{missing}"),
            });
        };
        let is_copy = |(other, is_static): &(Definition, bool)| {
            !is_static && other.name == first.name && other.module.path == first.module.path
        };
        if self.found.len() > 1 && (!self.found.iter().all(is_copy) || is_static(first)) {
            let describe = |(it, _): &(Definition, _)| {
                format!("{} in {}", demangle(&it.name), it.module.path.display())
            };
            let candidates: Vec<_> = self.found.iter().map(describe).collect();
            return Err(error!(Ambiguous, "nothing tells these apart: {}", candidates.join(", ")));
        }
        Ok(self.found.swap_remove(0).0)
    }
}

pub(super) fn by_name(libraries: &Libraries, name: &str, agent: &Agent) -> Result<Definition> {
    let mut search = Search::default();
    libraries.current().iter().for_each(|library| search.visit(library, name, agent));
    search.conclude(name, |_| has_internal_linkage(name))
}

/// By the host's stand-in: a kernel's function, stub or handle, or a variable's shadow.
pub(super) fn by_address(
    libraries: &Libraries,
    address: usize,
    agent: &Agent,
) -> Result<Definition> {
    let (library, names) = names_at(libraries, address)?;
    let mut search = Search::default();
    let beside = library.symbols_at(address)?.iter().find_map(|it| library.module_beside(it));
    if let Some(module) = beside {
        let defined = module.names(agent)?;
        names.iter().for_each(|name| search.add(&library, &module, &defined, name));
        if search.found.is_empty() {
            search.visit_respelled(&library, &module, &names, agent);
        }
    }
    if search.found.is_empty() {
        names.iter().for_each(|name| search.visit(&library, name, agent));
        // Another source file's static kernel may have the very name of an external one.
        if search.found.iter().any(|(_, is_static)| !is_static) {
            search.found.retain(|(_, is_static)| !is_static);
        }
    }
    if search.found.is_empty() {
        for module in library.modules().iter().flatten() {
            search.visit_respelled(&library, module, &names, agent);
        }
    }
    // A non-PIE executable holds its own stand-in for what a library defines.
    if search.found.is_empty() && library.symbols_at(address)?.iter().any(|it| it.is_dynamic) {
        for other in libraries.current().iter().filter(|other| !Arc::ptr_eq(other, &library)) {
            if search.found.is_empty() {
                names.iter().for_each(|name| search.visit(other, name, agent));
            }
        }
    }
    search.conclude(&names[0], |found| {
        let twins = library.symbols_named(&found.name).iter().filter(|it| !it.is_dynamic).count();
        twins > 1 || has_internal_linkage(&found.name)
    })
}

/// The device names that the host's symbols at `address` stand for. There is at least one.
pub(super) fn names_at(
    libraries: &Libraries,
    address: usize,
) -> Result<(Arc<Library>, Vec<String>)> {
    let library = libraries.containing(address);
    let library = library.ok_or_else(|| error!(NotFound, "{address:#x} is in no loaded object"))?;
    let symbols = library.symbols_at(address)?.iter();
    let mut names: Vec<_> =
        symbols.map(|it| without_stub(&String::from_utf8_lossy(&it.name)).into_owned()).collect();
    sort::by(&mut names, Ord::cmp);
    names.dedup();
    if names.is_empty() {
        let path = library.path().display();
        return Err(if library.file()?.is_stripped() {
            error!(
                NotFound,
                "{address:#x} has no name, since {path} was stripped; keep its symbols, or link it with -rdynamic"
            )
        } else {
            error!(NotFound, "{path} has no function or variable at {address:#x}")
        });
    }
    Ok((library, names))
}

/// The kernel that a launch stub is for. A mangled identifier starts with its length.
fn without_stub(name: &str) -> Cow<'_, str> {
    const STUB: &str = "__device_stub__";
    let Some((before, after)) = name.split_once(STUB) else { return name.into() };
    // An enclosing name may end in digits too, so take the shortest number that can be the length.
    let splits = (0..before.len())
        .rev()
        .map_while(|at| Some((at, before.get(at..)?.parse::<usize>().ok()?)));
    match splits.into_iter().find(|&(_, length)| length > STUB.len()) {
        Some((at, length)) => format!("{}{}{after}", &before[..at], length - STUB.len()).into(),
        None if before.is_empty() => after.into(),
        None => name.into(),
    }
}

/// Whether a mangled name is `static`, or in an unnamed namespace.
fn has_internal_linkage(name: &str) -> bool {
    let Some(mut rest) = name.strip_prefix("_ZN") else {
        return name.starts_with("_ZL") || name.contains("_GLOBAL__N");
    };
    loop {
        let identifier = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = rest[..rest.len() - identifier.len()].parse::<usize>();
        match length.ok().and_then(|length| identifier.get(length..)) {
            Some(next) => rest = next,
            None => return rest.starts_with('L') || name.contains("_GLOBAL__N"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stubs_give_their_kernels_names() {
        for (stub, kernel) in [
            ("__device_stub__saxpy", "saxpy"),
            ("_Z20__device_stub__saxpyifPfS_", "_Z5saxpyifPfS_"),
            ("_ZN2v216__device_stub__kEv", "_ZN2v21kEv"),
            ("_Z5saxpyifPfS_", "_Z5saxpyifPfS_"),
        ] {
            assert_eq!(without_stub(stub), kernel);
        }
    }

    #[test]
    fn static_names_are_told_from_external_ones() {
        for name in ["_ZL4fillPi", "_ZN2nsL4fillEPi", "_ZN12_GLOBAL__N_14fillEPi"] {
            assert!(has_internal_linkage(name), "{name}");
        }
        for name in ["fill", "_Z4fillILi3EEvPi", "_ZN2ns4LookEPi", "_ZN2ns4fillILi3EEEvPi"] {
            assert!(!has_internal_linkage(name), "{name}");
        }
    }
}
