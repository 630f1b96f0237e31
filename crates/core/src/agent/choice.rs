//! Which agents to start: the list that a user gives, and the default.

use std::cell::LazyCell;
use std::str::FromStr;
use std::sync::Arc;

use super::{Agent, AgentKind, Backend, Observer, Properties, cuda, hsa, soft, visible};
use crate::error::{Error, Result, error, say};
use hipstate_format::{Gpu, Target};

/// Chooses a target when something first depends on it.
pub(crate) type LateTarget = Arc<dyn Fn() -> Target + Send + Sync>;

/// The target of a plain `soft`.
pub(crate) enum Suited {
    Known(Target),
    /// The process has no code yet.
    Late(LateTarget),
}

/// A parsed list of agents. The empty one means the default.
#[derive(Clone, Debug, Default)]
pub(crate) struct Choice(Vec<Item>);

#[derive(Clone, Debug, PartialEq)]
enum Item {
    Hsa,
    Cuda,
    Soft(Option<Gpu>),
}

impl FromStr for Choice {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let mut items = Vec::new();
        for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let item = word.parse()?;
            // Each `soft` is one more agent, but the machine's GPUs exist once.
            if matches!(item, Item::Soft(_)) || !items.contains(&item) {
                items.push(item);
            }
        }
        Ok(Self(items))
    }
}

impl FromStr for Item {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let lowercase = word.to_ascii_lowercase();
        match lowercase.split_once(':') {
            None if lowercase == "hsa" => Ok(Self::Hsa),
            None if lowercase == "cuda" => Ok(Self::Cuda),
            None if lowercase == "soft" => Ok(Self::Soft(None)),
            Some(("soft", target)) => {
                let written = &word[word.len() - target.len()..];
                let gpu: Gpu =
                    written.parse().map_err(|cause| error!(InvalidArgument, "{cause}"))?;
                soft::isa(&gpu.target)?;
                Ok(Self::Soft(Some(gpu)))
            }
            _ => Err(error!(
                InvalidArgument,
                "`{word}` is not an agent; the agents are hsa, cuda, soft and soft:TARGET"
            )),
        }
    }
}

/// A choice whose vendor runtime is open, so that starting it needs nothing of the dynamic loader.
pub(crate) struct Prepared<'a> {
    choice: &'a Choice,
    hsa: Option<Result<&'static hsa::Runtime>>,
    cuda: Option<Result<&'static cuda::Driver>>,
}

impl Choice {
    /// Maps ROCr if it is going to be used, but starts nothing.
    pub(crate) fn preload(&self) {
        if self.0.contains(&Item::Hsa) || self.0.is_empty() && hsa::Runtime::has_driver() {
            hsa::Runtime::preload();
        }
    }

    /// What the agents would be, if all are software. It starts nothing.
    pub(crate) fn software(
        &self,
        limits: &soft::Limits,
        suited: impl Fn() -> Target,
    ) -> Result<Vec<Properties>> {
        let is_default = self.0.is_empty() && !hsa::Runtime::has_driver();
        let items = if is_default { &[Item::Soft(None)] } else { &self.0[..] };
        let platform = soft::Platform::new(limits, None);
        let describe = |item: &Item| match item {
            Item::Soft(gpu) => {
                let target = gpu.as_ref().map_or_else(&suited, |gpu| gpu.target.clone());
                Ok(platform.agent(target, None)?.properties().clone())
            }
            _ => Err(error!(NoAgent, "not all of the agents are software")),
        };
        items.iter().map(describe).collect()
    }

    /// Opens the vendor's runtime if it may be needed. No lock of ours may be held.
    pub(crate) fn prepare(&self, carries_nvidia_code: impl FnOnce() -> bool) -> Prepared<'_> {
        let wants_hsa = self.0.is_empty() || self.0.contains(&Item::Hsa);
        let hsa = wants_hsa.then(hsa::Runtime::open);
        let wants_cuda = match &self.0[..] {
            [] => matches!(hsa, Some(Err(_))) && carries_nvidia_code(),
            items => items.contains(&Item::Cuda),
        };
        Prepared { choice: self, hsa, cuda: wants_cuda.then(cuda::Driver::open) }
    }
}

impl Prepared<'_> {
    /// Starts the agents. With no `observer`, they get the checks that the environment asks for.
    pub(crate) fn start(
        self,
        limits: &soft::Limits,
        observer: Option<Arc<dyn Observer>>,
        suited: impl FnOnce() -> Suited,
    ) -> Result<Vec<Agent>> {
        #[cfg(feature = "check")]
        let observer = observer.or_else(super::checks::from_environment);
        let platform = LazyCell::new(|| soft::Platform::new(limits, observer.clone()));
        let suited = LazyCell::new(suited);
        let soft = |target: Option<&Target>| match target {
            Some(target) => platform.agent(target.clone(), None),
            None => match &*suited {
                Suited::Known(target) => platform.agent(target.clone(), None),
                Suited::Late(choose) => {
                    platform.agent(soft::default_target(), Some(choose.clone()))
                }
            },
        };
        let mut backends: Vec<Box<dyn Backend>> = Vec::new();
        match (&self.choice.0[..], &self.hsa, &self.cuda) {
            ([], Some(Ok(runtime)), _) => backends.extend(runtime.agents()),
            ([], _, Some(Ok(driver))) => backends.extend(driver.agents()),
            ([], Some(Err(absence)), cuda) => {
                let agent = soft(None)?;
                let target = match &*suited {
                    Suited::Known(target) => format!(" as {target}"),
                    Suited::Late(_) => String::new(),
                };
                let also = cuda.iter().filter_map(|cuda| cuda.as_ref().err());
                let also: String = also.map(|absence| format!(", and {absence}")).collect();
                say(format_args!("running on the CPU{target}, since {absence}{also}"));
                backends.push(agent);
            }
            (items, hsa, cuda) => {
                for item in items {
                    match item {
                        Item::Soft(gpu) => {
                            if let Some(Gpu { target, card: Some(card), .. }) = gpu {
                                say(format_args!("{card} is {}", target.processor()));
                            }
                            backends.push(soft(gpu.as_ref().map(|gpu| &gpu.target))?);
                        }
                        Item::Cuda => {
                            let driver = cuda.clone().transpose()?;
                            backends.extend(driver.into_iter().flat_map(cuda::Driver::agents));
                        }
                        Item::Hsa => {
                            let runtime = hsa.clone().transpose()?;
                            backends.extend(runtime.into_iter().flat_map(hsa::Runtime::agents));
                        }
                    }
                }
            }
        }
        let is_all_software = backends.iter().all(|it| it.properties().kind == AgentKind::Soft);
        observer.iter().try_for_each(|it| it.started(is_all_software))?;
        // Beside GPUs they have no number that a scheduler could mean.
        if is_all_software {
            for variables in [visible::OF_ROCR, visible::OF_HIP] {
                let all = backends.into_iter().map(Some).collect();
                backends = visible::choose(variables, all, |it| it.properties())
                    .map_err(|error| error.context("the list of software agents is hidden"))?;
            }
        }
        Ok(backends
            .into_iter()
            .enumerate()
            .map(|(index, it)| Agent::new(index, it, observer.clone()))
            .collect())
    }
}
