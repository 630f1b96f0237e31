//! `hipstate agents`: what programs would run on.

use std::process::ExitCode;

use anyhow::Result;
use hipstate::inspect::Escaped;
use hipstate::{Agent, ProgramState};
use hipstate_inspect::json;
use serde_json::json;

use crate::output;

/// List the agents that programs would run on
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipstate agents
  hipstate agents --agents hsa,soft:gfx1030 --json")]
pub(crate) struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct Choice {
    /// A comma-separated list of hsa, cuda, soft and soft:TARGET, in place of HIPSTATE_AGENTS
    /// [default: the GPUs, or else soft]
    #[arg(long, value_name = "LIST")]
    pub agents: Option<String>,
}

impl Choice {
    /// Checks the list and the environment, and starts nothing.
    pub(crate) fn state(&self) -> Result<ProgramState> {
        let builder = ProgramState::builder();
        Ok(self.agents.iter().fold(builder, |builder, list| builder.agents(list)).build()?)
    }
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let state = args.choice.state()?;
    let agents = state.agents()?;
    output::print(|out| {
        if args.json {
            let agents: Vec<_> = agents.iter().map(to_json).collect();
            return output::json(out, &[], &json::of(&json!({ "agents": agents }))?);
        }
        let header = ["device", "kind", "target", "name", "compute units", "wave", "memory"];
        let rows: Vec<_> =
            [header.map(String::from)].into_iter().chain(agents.iter().map(row)).collect();
        output::table(out, 4, &rows)
    })?;
    Ok(ExitCode::SUCCESS)
}

fn row(agent: &Agent) -> [String; 7] {
    [
        agent.index().to_string(),
        agent.kind().to_string(),
        agent.target().to_string(),
        Escaped(agent.name()).to_string(),
        agent.compute_units().to_string(),
        agent.wave_size().to_string(),
        output::size(agent.memory_size()),
    ]
}

fn to_json(agent: &Agent) -> serde_json::Value {
    json!({
        "device": agent.index(),
        "kind": agent.kind().to_string(),
        "target": agent.target().to_string(),
        "name": agent.name(),
        "compute_units": agent.compute_units(),
        "wave_size": agent.wave_size(),
        "memory_bytes": agent.memory_size(),
    })
}
