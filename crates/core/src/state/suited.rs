//! The target of a plain `soft`: one that the process's code has, be it loaded now or later.

use std::sync::{Arc, OnceLock};

use super::binding::Host;
use super::library::Library;
use super::module::Module;
use super::{ProgramState, nearby};
use crate::agent::{Agent, AgentKind, Properties, Suited, best_target, default_target};
use crate::error::Result;
use hipstate_format::Target;

/// Once it is set, it is the target of every plain `soft`.
pub(super) type Settled = Arc<OnceLock<Target>>;

impl ProgramState {
    pub(super) fn suited(&self) -> Suited {
        if let Some(target) = of_loaded(&self.host) {
            return Suited::Known(self.settled.get_or_init(|| target).clone());
        }
        // The host's libraries hold executables, and those their agents.
        let (host, settled) = (Arc::downgrade(&self.host), self.settled.clone());
        let choose = move || host.upgrade().map_or_else(default_target, |host| of_any(&host));
        Suited::Late(Arc::new(move || settled.get_or_init(&choose).clone()))
    }

    /// For code that is about to be loaded by itself, and may be the first.
    pub(super) fn suit(&self, module: &Module, agent: &Agent) {
        if self.settled.get().is_none() && agent.kind() == AgentKind::Soft {
            let target = best_target(module.targets().into_iter());
            target.inspect(|target| _ = self.settled.set(target.clone()));
        }
    }

    /// What the agents are or would be, before any is hidden, if all are software. It starts none.
    #[doc(hidden)]
    pub fn software_agents(&self) -> Result<Vec<Properties>> {
        let (choice, limits) = self.settings.resolve()?;
        choice
            .software(&limits, || self.settled.get().cloned().unwrap_or_else(|| of_any(&self.host)))
    }
}

fn of_loaded(host: &Host) -> Option<Target> {
    best_target(host.libraries.current().iter().map(|library| targets_of(library)))
}

fn of_any(host: &Host) -> Target {
    let of_nearby = || best_target(nearby::targets(&host.libraries.current()));
    of_loaded(host).or_else(of_nearby).unwrap_or_else(default_target)
}

/// The targets of a library's first readable bundle: a build gives all of its bundles the same.
fn targets_of(library: &Library) -> Vec<Target> {
    let mut each = library.modules().into_iter().filter_map(|module| module.ok()?.targets().ok());
    each.find(|targets| !targets.is_empty()).unwrap_or_default()
}
