//! Binds the globals that a code object leaves undefined to variables of the host.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::library::{Libraries, Library};
use super::pins::Pins;
use crate::agent::{Agent, Binding, Bindings, DeviceAddress, HostGlobals, HostRange};
use crate::error::{Result, error, say};
use crate::process::HostSymbol;
use crate::sync::Lock;
use hipstate_format::demangle;

/// Linux maps nothing this low, and ROCr cannot bind a name to 0.
const NOWHERE: DeviceAddress = DeviceAddress::new(0x1000);

/// The host's side of the process: its libraries, and what an embedder has defined.
#[derive(Default)]
pub(super) struct Host {
    pub(super) libraries: Libraries,
    pub(super) defined: Lock<FxHashMap<String, HostRange>>,
    pins: Pins,
    /// Set by the first launch that may use a pin.
    waiter: Arc<OnceLock<fn()>>,
}

impl HostGlobals for Host {
    fn check(&self) {
        self.libraries.current();
    }

    fn set_waiter(&self, wait: fn()) {
        self.waiter.get_or_init(|| wait);
    }
}

impl Host {
    /// Finds `name` as the dynamic loader would for `own`, and failing that among the symbols that
    /// were not exported.
    pub(super) fn symbol(
        &self,
        name: &str,
        own: Option<&Arc<Library>>,
    ) -> Result<(Arc<Library>, HostSymbol)> {
        let libraries = self.libraries.current();
        let find = |library: &Arc<Library>, wanted: fn(&HostSymbol) -> bool| {
            let mut symbols = library.symbols_named(name);
            symbols.retain(wanted);
            let first = symbols.first()?.clone();
            if !first.is_global && symbols.iter().any(|it| it.address != first.address) {
                let (path, name) = (library.path().display(), demangle(name));
                return Some(Err(error!(Ambiguous, "{path} has several symbols called {name}")));
            }
            Some(Ok((library.clone(), first)))
        };
        (libraries.first().and_then(|executable| find(executable, |it| it.is_dynamic)))
            .or_else(|| find(own?, |_| true))
            .or_else(|| libraries.iter().find_map(|library| find(library, |it| it.is_global)))
            .or_else(|| libraries.iter().find_map(|library| find(library, |_| true)))
            .unwrap_or_else(|| Err(error!(NotFound, "no loaded object defines {}", demangle(name))))
    }

    pub(super) fn bind(
        self: &Arc<Self>,
        names: &[&str],
        own: Option<&Arc<Library>>,
        path: &Path,
        agent: &Agent,
    ) -> Result<Bindings> {
        let mut globals = Vec::new();
        for &name in names {
            let (address, size) = self.place(name, own, path, agent)?;
            globals.push(Binding { name: name.into(), address, size });
        }
        Ok(Bindings { globals, owner: (!names.is_empty()).then(|| self.clone() as _) })
    }

    fn place(
        &self,
        name: &str,
        own: Option<&Arc<Library>>,
        path: &Path,
        agent: &Agent,
    ) -> Result<(DeviceAddress, usize)> {
        let defined = self.defined.lock().get(name).copied();
        if let Some(range) = defined {
            // SAFETY: the embedder promised that it stays.
            return Ok((unsafe { self.pins.pin(range, agent)? }, range.size));
        }
        let variable = self.symbol(name, own).and_then(|(library, symbol)| {
            if symbol.is_function || symbol.size == 0 {
                return Err(error!(NotFound, "the host's {} is no variable", demangle(name)));
            }
            Ok((library, symbol))
        });
        match variable {
            Ok((library, HostSymbol { address, size, .. })) => {
                let range =
                    HostRange { address, size, writable: library.object.is_writable(address) };
                let waiter = self.waiter.clone();
                library.guard_pins(move || waiter.get().into_iter().for_each(|wait| wait()));
                // SAFETY: closing the library clears its pins and waits for the kernels. One that
                // gives no notice of that is looked for before each launch, whose caller must not
                // close it meanwhile.
                let pinned = unsafe { library.pins.pin(range, agent) };
                let explain = |error: crate::Error| {
                    error.context(format_args!("cannot pin {}", demangle(name)))
                };
                Ok((pinned.map_err(explain)?, size))
            }
            // The kernels that run may never touch it.
            Err(cause) => {
                say(format_args!(
                    "warning: {}, so a kernel that touches it will fault",
                    cause.in_file(path)
                ));
                Ok((NOWHERE, 0))
            }
        }
    }
}
