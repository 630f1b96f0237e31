//! Machine code for reading: listings, control-flow graphs and life ranges, for both vendors.

mod amd;
mod function;
mod graph;
mod layout;
mod loops;
pub mod nvdisasm;
mod ptx;
mod sass;
mod text;
pub mod tools;
mod words;

pub use function::Function;
pub use graph::{Drawing, Style, svg};

use std::ops::ControlFlow;

use crate::parallel;
use hipstate_format::{Content, FormatError, demangle};

/// What to find out beyond the text and the blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Each instruction's words.
    pub encoding: bool,
    /// Each instruction's source place and inline frames.
    pub lines: bool,
    /// Each register's life ranges.
    pub live: bool,
    /// Whether it is an error to lack the tool that finds a cubin's blocks.
    pub graph: bool,
}

/// Which functions to read.
#[derive(Clone, Copy, Debug)]
pub enum Wanted<'a> {
    /// All, and code that no symbol covers.
    All,
    /// The one with this mangled name.
    Named(&'a str),
    /// Those whose mangled or demangled name has this in it, where `*` stands for any text.
    Matching(&'a str),
}

impl Wanted<'_> {
    fn takes(self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Named(wanted) => name == wanted,
            Self::Matching(pattern) => fits(pattern, name) || fits(pattern, &demangle(name)),
        }
    }
}

/// Whether `name` has `pattern` in it, where `*` stands for any text.
pub fn fits(pattern: &str, name: &str) -> bool {
    pattern.split('*').try_fold(name, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

/// Why there is no listing or no graph.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The code object is corrupt.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// It is sound, but no code that we can read. Other code objects may be.
    #[error("{0}")]
    Unsupported(String),
    /// One of NVIDIA's tools is missing, or has failed.
    #[error("{0}")]
    Tool(String),
    /// It is past a limit.
    #[error("{0}")]
    TooLarge(String),
}

/// What to make of each function.
#[derive(Clone, Copy, Debug)]
pub enum Form<'a> {
    Listing,
    Json,
    Dot { target: &'a str },
    Whole,
}

/// A function in the [`Form`] that was asked for.
pub enum Rendered {
    Text(Vec<u8>),
    Whole(Box<Function>),
}

/// Reads the `wanted` functions of a code object, a cubin or PTX, and renders them on every core.
/// `receive` gets them in order, each with whether it has source lines, so only a few are in memory
/// at once.
pub fn disassemble<E: From<Error>>(
    code: &[u8],
    wanted: Wanted<'_>,
    options: Options,
    form: Form<'_>,
    mut receive: impl FnMut(Rendered, bool) -> Result<(), E>,
) -> Result<(), E> {
    let mut outcome = Ok(());
    read(code, wanted, options, form, &mut |(rendered, has_lines)| {
        outcome = receive(rendered, has_lines);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    outcome
}

fn read(
    code: &[u8],
    wanted: Wanted<'_>,
    options: Options,
    form: Form<'_>,
    receive: &mut dyn FnMut((Rendered, bool)) -> ControlFlow<()>,
) -> Result<(), Error> {
    let render = |function: Function| {
        let has_lines = options.lines && function.has_lines();
        let rendered = match form {
            Form::Listing => Rendered::Text(function.listing().into()),
            Form::Json => Rendered::Text(function.json()),
            Form::Dot { target } => Rendered::Text(function.dot(target, Style::Full).into()),
            Form::Whole => Rendered::Whole(Box::new(function)),
        };
        (rendered, has_lines)
    };
    let unread = |what: &str| Err(Error::Unsupported(format!("it is {what}")));
    let functions = match Content::of(code) {
        Content::CodeObject(_) => return amd::read(code, wanted, options, render, receive),
        Content::Cubin { .. } => nvdisasm::read(code, wanted, options)?,
        Content::Ptx { .. } => ptx::read(code, wanted, options),
        Content::Bitcode => return unread("LLVM bitcode, which llvm-dis reads"),
        Content::Spirv => return unread("SPIR-V, which spirv-dis reads"),
        Content::Empty => return unread("empty"),
        Content::Lto | Content::Unknown => return unread("not machine code in a known format"),
    };
    _ = functions.into_iter().map(render).try_for_each(receive);
    Ok(())
}

/// One SVG document of functions, each with its target, laid out on every core.
pub fn svg_of(functions: Vec<(String, Function)>) -> Result<String, Error> {
    let mut drawings = Vec::new();
    for drawing in parallel::map(&functions, |(target, it)| it.draw(target, Style::Full)) {
        drawings.push(drawing?);
    }
    Ok(svg(&drawings))
}

/// The text of `code`, if it is PTX.
pub fn ptx_text(code: &[u8]) -> Option<String> {
    matches!(Content::of(code), Content::Ptx { .. }).then(|| ptx::text(code))
}
