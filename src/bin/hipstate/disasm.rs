//! `hipstate disasm`: a file's machine code as listings, graphs or JSON.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use hipstate::inspect::{Escaped, Extracted};
use hipstate_inspect::disasm::{self, Error, Form, Function, Options, Rendered, Wanted};

use crate::input;
use crate::output::{self, FINDING, shown};
use crate::targets::Targets;

/// The most functions in one SVG document.
const DRAWINGS: usize = 200;

/// How much text is gathered for one write.
const PENDING_BYTES: usize = 32 << 10;

/// Disassemble a file's GPU code, with source lines, life ranges or control-flow graphs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipstate disasm ./saxpy --target gfx90a --lines
  hipstate disasm libtrain.so --kernel 'gemm*' --cfg svg > gemm.svg")]
pub(crate) struct Args {
    /// The file to read
    file: PathBuf,
    /// Show only the code for these targets, such as MI300X, gfx90a, sm_90 or compute_90
    #[arg(long)]
    target: Vec<Targets>,
    /// Show only functions with this in their mangled or demangled name; * stands for any text
    #[arg(long, value_name = "PATTERN")]
    kernel: Option<String>,
    /// Show each instruction's words
    #[arg(long)]
    encoding: bool,
    /// Show source lines and inline frames
    #[arg(long)]
    lines: bool,
    /// Show each register's life ranges, and how many are live at each instruction
    #[arg(long)]
    live: bool,
    /// Print control-flow graphs instead of listings
    #[arg(long, value_name = "FORMAT", conflicts_with = "json")]
    cfg: Option<Graph>,
    /// Print one line of JSON for each function
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Graph {
    Dot,
    Svg,
}

/// What has been shown so far.
#[derive(Default)]
struct Shown {
    code_objects: usize,
    functions: usize,
    has_lines: bool,
    /// With their targets. None is laid out until it is known that there are not too many.
    to_draw: Vec<(String, Function)>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let mut so_far = Shown::default();
    let (targets, mut unread) = (Targets::explained(&args.target), Vec::new());
    let lack = input::with_binary(&args.file, |binary| {
        let binary = binary.only(targets.targets());
        binary.extract(None, |code| {
            so_far.code_objects += 1;
            match show(&args, &code, &mut so_far) {
                Err(error) if matches!(error.downcast_ref(), Some(Error::Unsupported(_))) => {
                    unread.push(format!("{}: {error}", code.name));
                    Ok(())
                }
                result => result.with_context(|| code.name.clone()),
            }
        })?;
        Ok(match &args.kernel {
            _ if binary.stored_bytes() == 0 => {
                output::without_bundles(&binary.kpack(), &binary.remarks())
            }
            _ if !targets.is_empty() && so_far.code_objects == 0 => {
                format!("no code for {targets}; `hipstate inspect` lists the targets")
            }
            Some(pattern) => format!(
                "no function matches `{}`; `hipstate inspect --kernels` lists the kernels",
                Escaped(pattern)
            ),
            _ => "its code objects have no functions".into(),
        })
    })?;

    let file = shown(&args.file);
    if !unread.is_empty() && unread.len() == so_far.code_objects {
        bail!("{file}: {}", unread[0]);
    }
    unread.iter().for_each(|cause| output::warn(format_args!("{file}: skipped {cause}")));
    if so_far.functions == 0 {
        output::warn(format_args!("{file}: {lack}"));
        return Ok(ExitCode::from(FINDING));
    }
    if args.lines && !so_far.has_lines {
        let advice = "build with -gline-tables-only, or with nvcc's -lineinfo";
        output::warn(format_args!("{file}: this code has no source lines; {advice}"));
    }
    if !so_far.to_draw.is_empty() {
        let svg = disasm::svg_of(so_far.to_draw).context(file)?;
        output::print(|out| out.write_all(svg.as_bytes()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn show(args: &Args, code: &Extracted<'_>, so_far: &mut Shown) -> Result<()> {
    let Args { encoding, lines, live, cfg, json, .. } = *args;
    let (name, target) = (&code.name, &code.target);
    let mut heading = (cfg.is_none() && !json).then(|| {
        format!(
            "{}// {target}, code object {name}\n",
            if so_far.functions == 0 { "" } else { "\n" }
        )
    });
    // A whole module of PTX reads best as it was written, with its declarations.
    if let Some(heading) = heading.as_ref().filter(|_| args.kernel.is_none() && !lines)
        && let Some(text) = disasm::ptx_text(code.bytes)
    {
        so_far.functions += 1;
        return output::print(|out| write!(out, "{heading}{text}"));
    }

    // With nobody reading, the rest is only checked, so that bad code still sets the status.
    let wanted = match output::is_closed() {
        true => Wanted::Named(""),
        false => args.kernel.as_deref().map_or(Wanted::All, Wanted::Matching),
    };
    let options = Options { encoding, lines, live, graph: cfg.is_some() };
    let form = match cfg {
        Some(Graph::Dot) => Form::Dot { target },
        Some(Graph::Svg) => Form::Whole,
        None if json => Form::Json,
        None => Form::Listing,
    };
    let head = [
        ("file", output::path(&args.file)),
        ("target", target.as_str().into()),
        ("code_object", name.as_str().into()),
    ];
    let mut pending = Vec::new();
    let outcome = disasm::disassemble(code.bytes, wanted, options, form, |rendered, has_lines| {
        so_far.functions += 1;
        so_far.has_lines |= has_lines;
        match rendered {
            Rendered::Text(object) if json => output::json(&mut pending, &head, &object)?,
            Rendered::Text(text) => {
                pending.extend_from_slice(heading.take().unwrap_or_default().as_bytes());
                pending.extend_from_slice(&text);
            }
            Rendered::Whole(function) => {
                ensure!(
                    so_far.functions <= DRAWINGS,
                    "more than {DRAWINGS} functions for one SVG; choose some with --kernel and --target"
                );
                so_far.to_draw.push((target.clone(), *function));
            }
        }
        if pending.len() >= PENDING_BYTES {
            output::print(|out| out.write_all(&pending))?;
            pending.clear();
        }
        Ok(())
    });
    output::print(|out| out.write_all(&pending)).and(outcome)
}
