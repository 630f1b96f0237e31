//! The line tables of a code object or of a host's file, and the frames that reports make of them.

use std::sync::Arc;

use hipstate_format::LineTables;
use self_cell::self_cell;

use crate::finding::{Action, Frame};
use crate::record::Source;

pub(crate) type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

type MaybeLineTables<'a> = Option<LineTables<'a>>;

self_cell!(
    /// An ELF file, and the line tables that borrow from it.
    pub(crate) struct Lines {
        owner: Bytes,
        #[not_covariant]
        dependent: MaybeLineTables,
    }
);

impl Lines {
    pub(crate) fn parse(file: Bytes) -> Self {
        Self::new(file, |file| LineTables::of((**file).as_ref()))
    }

    pub(crate) fn file(&self) -> &[u8] {
        (**self.borrow_owner()).as_ref()
    }

    /// From the innermost inlined function.
    pub(crate) fn frames(&self, address: u64) -> Vec<hipstate_format::Frame> {
        self.with_dependent(|_, it| it.as_ref().map_or_else(Vec::new, |it| it.frames(address)))
    }
}

impl Frame {
    /// The frames that line tables give for this one, with whether the user wrote each.
    pub(crate) fn with_lines(self, lines: Vec<hipstate_format::Frame>) -> Vec<(Self, bool)> {
        let outermost = lines.len();
        let frames =
            lines.into_iter().zip(1..).filter(|it| it.0.line != 0).map(|(line, number)| {
                let is_users = line.is_users();
                // Line tables alone have no mangled names, and may have none for a function itself.
                let function = if number == outermost && !self.function.contains('/') {
                    self.function.clone()
                } else {
                    line.function
                };
                let source = Some(Source { file: line.file, line: line.line, column: line.column });
                (Self { function, offset: self.offset, source }, is_users)
            });
        let frames = Vec::from_iter(frames);
        if frames.is_empty() { vec![(self, false)] } else { frames }
    }
}

impl Action {
    /// Each frame comes with whether the user wrote it.
    pub(crate) fn new(what: String, frames: Vec<(Frame, bool)>) -> Self {
        let own = frames.iter().position(|it| it.1).unwrap_or(0);
        let mut stack = Vec::from_iter(frames.into_iter().map(|it| it.0));
        if stack.is_empty() {
            stack.push(Frame { function: "?".into(), offset: 0, source: None });
        }
        Self { what, stack, own, lane: None }
    }
}
