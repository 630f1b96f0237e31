//! Turns a graph's tasks into the commands of a few streams, its branches.
//!
//! A task stays in the branch of one that it follows, where it can, and an edge between two branches
//! is a record and a wait. So whatever watches streams sees a graph's work and its order too.

use std::sync::Arc;

use super::Action;
use super::exec::Task;
use crate::agent::Agent;
use crate::error::{Result, error};
use crate::runtime::command::{Command, Launch};
use crate::runtime::context::Context;
use crate::runtime::stream::Stream;
use crate::runtime::transfer::When;
use hipstate_format::sort;

/// For each agent, as many as AMD's HIP uses.
const BRANCHES: usize = 4;
/// Tasks that share a branch look ordered, which would hide their races from an observer.
const OBSERVED_BRANCHES: usize = 64;

pub(super) struct Plan {
    /// Each one's agent. The first is the stream that the graph is launched in.
    branches: Vec<Agent>,
    /// Each with its branch, in the order of submission.
    steps: Vec<(usize, Step)>,
    records: usize,
    memory_tasks: Vec<usize>,
}

enum Step {
    Launches(Arc<[Arc<Launch>]>),
    /// Any other, by its place.
    Task(usize),
    /// Records are numbered as they are made.
    Record,
    Wait(usize),
}

/// A branch while tasks are dealt out.
struct Branch {
    agent: Agent,
    last: Option<usize>,
    /// The latest task of each other branch that it has waited for.
    awaited: Vec<Option<usize>>,
}

/// Where a task runs, and the tasks of other branches that it must wait for first.
struct Placement {
    branch: usize,
    waits: Vec<usize>,
    is_awaited: bool,
}

fn place(tasks: &[Task], own: &Agent) -> (Vec<Agent>, Vec<Placement>) {
    let most = if own.observer().is_some() { OBSERVED_BRANCHES } else { BRANCHES };
    let branch_on = |agent: &Agent| Branch { agent: agent.clone(), last: None, awaited: vec![] };
    let (mut branches, mut placements) = (vec![branch_on(own)], Vec::<Placement>::new());
    for (place, task) in tasks.iter().enumerate() {
        let agent = task.action().agent();
        let continued = task.dependencies.iter().filter_map(|&dependency| {
            let branch = placements[dependency].branch;
            let Branch { agent: its_agent, last, .. } = &branches[branch];
            (*last == Some(dependency) && agent.is_none_or(|it| it == its_agent)).then_some(branch)
        });
        let branch = continued.min().unwrap_or_else(|| {
            let agent = agent.unwrap_or(own);
            let suited = (0..branches.len()).filter(|&it| branches[it].agent == *agent);
            let stalest = suited.clone().min_by_key(|&it| branches[it].last);
            let is_full = suited.count() >= most;
            stalest.filter(|&it| is_full || branches[it].last.is_none()).unwrap_or_else(|| {
                branches.push(branch_on(agent));
                branches.len() - 1
            })
        });
        let count = branches.len();
        let Branch { last, awaited, .. } = &mut branches[branch];
        *last = Some(place);
        awaited.resize(count, None);
        let mut waits = task.dependencies.clone();
        sort::by(&mut waits, Ord::cmp);
        waits.reverse();
        waits.retain(|&dependency| {
            let Placement { branch: other, is_awaited, .. } = &mut placements[dependency];
            let is_new = *other != branch && awaited[*other] < Some(dependency);
            if is_new {
                (awaited[*other], *is_awaited) = (Some(dependency), true);
            }
            is_new
        });
        placements.push(Placement { branch, waits, is_awaited: false });
    }
    (branches.into_iter().map(|it| it.agent).collect(), placements)
}

impl Plan {
    /// # Safety
    ///
    /// As for `Executable::initialize`, for the code of each kernel.
    pub(super) unsafe fn new(tasks: &[Task], stream: &Stream) -> Result<Self> {
        let (branches, placements) = place(tasks, stream.agent());
        // Launches gather until something else is to follow them in their branch.
        let mut gathered = vec![Vec::new(); branches.len()];
        let mut plan = Self { branches, steps: vec![], records: 0, memory_tasks: vec![] };
        let (mut records, is_unobserved) =
            (vec![0; tasks.len()], stream.agent().observer().is_none());
        for (place, (task, placement)) in tasks.iter().zip(placements).enumerate() {
            let (branch, launches) = (placement.branch, &mut gathered[placement.branch]);
            for dependency in placement.waits {
                plan.add(branch, launches, Some(Step::Wait(records[dependency])));
            }
            if let Action::Launch(launch) = task.action() {
                // SAFETY: the same promise.
                unsafe { launch.kernel.executable().initialize() }?;
            }
            match task.action() {
                Action::Empty => {}
                Action::Allocate(_) | Action::Free(_) => plan.memory_tasks.push(place),
                Action::Launch(it) if is_unobserved && !it.kernel.has_host_globals() => {
                    launches.push(it.clone());
                }
                _ => plan.add(branch, launches, Some(Step::Task(place))),
            }
            if placement.is_awaited {
                plan.add(branch, launches, Some(Step::Record));
                records[place] = plan.records;
                plan.records += 1;
            }
        }
        gathered.iter_mut().enumerate().for_each(|(branch, rest)| plan.add(branch, rest, None));
        Ok(plan)
    }

    fn add(&mut self, branch: usize, before: &mut Vec<Arc<Launch>>, step: Option<Step>) {
        let launches = (!before.is_empty()).then(|| Step::Launches(before.drain(..).collect()));
        self.steps.extend(launches.into_iter().chain(step).map(|step| (branch, step)));
    }

    pub(super) fn is_for(&self, stream: &Stream) -> bool {
        self.branches[0] == *stream.agent()
    }

    pub(super) fn memory_tasks(&self) -> impl Iterator<Item = usize> + Clone {
        self.memory_tasks.iter().copied()
    }

    /// # Safety
    ///
    /// As for `GraphExec::launch`.
    pub(super) unsafe fn submit(
        &self,
        tasks: &[Task],
        stream: &Stream,
        context: Option<&Context>,
    ) -> Result<()> {
        let others = stream.fork(&self.branches[1..], context)?;
        let mut records = Vec::with_capacity(self.records);
        let outcome = self.steps.iter().try_for_each(|(branch, step)| {
            let stream = branch.checked_sub(1).map_or(stream, |other| &others[other]);
            match step {
                Step::Launches(launches) => stream.submit(Command::Launches(launches.clone())),
                // SAFETY: the same promise.
                Step::Task(place) => unsafe { submit(tasks[*place].action(), stream, context) },
                Step::Record => stream.record_end().map(|record| records.push(record)),
                Step::Wait(record) => stream.submit(Command::Wait(records[*record].clone())),
            }
        });
        outcome.and(stream.join_branches(&others))
    }
}

/// # Safety
///
/// As for `GraphExec::launch`.
unsafe fn submit(action: &Action, stream: &Stream, context: Option<&Context>) -> Result<()> {
    let context = || context.ok_or_else(|| error!(InvalidArgument, "the graph is a HIP program's"));
    match action {
        // SAFETY: the same promise.
        Action::Launch(launch) => unsafe { stream.launch_again(launch) },
        // SAFETY: likewise.
        &Action::Copy { spans, extent, on_device } => unsafe {
            context()?.copy(stream, spans, extent, on_device, When::InOrder)
        },
        Action::BufferCopy(copy) => stream.submit(Command::Copy((**copy).clone())),
        &Action::Fill { to, pattern, extent } => {
            context()?.fill(stream, to, pattern, extent, When::InOrder)
        }
        Action::HostCall(function) => stream.submit(Command::HostCall(function.clone())),
        Action::Record(event) => stream.record(event),
        Action::Wait(event) => stream.wait_outside_capture(event),
        Action::Values(operations) => context()?.submit_values(stream, operations),
        Action::Empty | Action::Child(_) | Action::Allocate(_) | Action::Free(_) => Ok(()),
    }
}
