//! Where a backlog's commands lie.
//!
//! The thread that gives them and the one that runs them pass every cache line between their cores,
//! so a launch is stored in few bytes, and its arguments right behind those of the last.

use std::collections::VecDeque;
use std::mem;

use crate::agent::Shape;
use crate::runtime::command::{Command, Launch};
use crate::state::Kernel;

#[derive(Default)]
pub(super) struct Fifo {
    /// A launch, or else the next of `others`.
    order: VecDeque<Option<(Kernel, Shape)>>,
    arguments: VecDeque<u8>,
    others: VecDeque<Command>,
    /// For the arguments of the launch that runs next.
    spare: Vec<u8>,
}

impl Fifo {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.order.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub(super) fn starts_with_launch(&self) -> bool {
        matches!(self.order.front(), Some(Some(_)))
    }

    /// `arguments` are as long as the kernel's explicit ones.
    pub(super) fn push_launch(&mut self, kernel: &Kernel, shape: &Shape, arguments: &[u8]) {
        self.arguments.extend(arguments);
        self.order.push_back(Some((kernel.clone(), *shape)));
    }

    pub(super) fn push(&mut self, command: Command) {
        self.others.push_back(command);
        self.order.push_back(None);
    }

    pub(super) fn pop(&mut self) -> Option<Command> {
        let Some((kernel, shape)) = self.order.pop_front()? else { return self.others.pop_front() };
        let (mut arguments, size) = (mem::take(&mut self.spare), kernel.layout().explicit_size());
        let (front, back) = self.arguments.as_slices();
        let in_front = size.min(front.len());
        arguments.clear();
        arguments.extend_from_slice(&front[..in_front]);
        arguments.extend_from_slice(&back[..size - in_front]);
        self.arguments.drain(..size);
        Some(Command::Launch(Launch { kernel, shape, arguments }))
    }

    /// Takes a launch's buffer back, so that the next allocates nothing.
    pub(super) fn reuse(&mut self, buffer: Vec<u8>) {
        self.spare = buffer;
    }
}
