//! Code that a program has opened itself, and that is loaded for each agent when that first needs it.

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::module::Module;
use super::{Executable, ProgramState};
use crate::agent::Agent;
use crate::error::Result;
use crate::sync::Lock;

/// What HIP calls a library. Its `__managed__` variables are the same on every agent.
pub struct OpenedCode {
    module: Arc<Module>,
    /// Held through the first load, which makes those variables.
    has_variables: Lock<bool>,
}

impl OpenedCode {
    /// Nothing is read or loaded yet.
    pub fn new(path: &Path, code: Bytes) -> Self {
        Self { module: Module::new(path, code), has_variables: Lock::new(false) }
    }

    /// # Safety
    ///
    /// As for [`ProgramState::load`].
    pub unsafe fn executable(&self, state: &ProgramState, agent: &Agent) -> Result<Executable> {
        state.check(agent)?;
        let mut has_variables = self.has_variables.lock();
        let executable = state.executable(&self.module, None, agent)?;
        if !std::mem::replace(&mut *has_variables, true) {
            *self.module.managed.lock() = executable.managed_variables();
        }
        drop(has_variables);
        // SAFETY: the same promise.
        unsafe { executable.initialize() }.map(|()| executable)
    }
}
