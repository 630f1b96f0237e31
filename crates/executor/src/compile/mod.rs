//! Compiles a block that has run often to x86-64.
//!
//! The block is cut into segments: runs of operations under one EXEC, in which no branch is taken.
//! Each becomes a graph for waves whose lanes are all active, or one for the others, or both. Its code
//! replaces the handler of the segment's first operation. So compiled and interpreted code mix
//! freely, and whatever is not known here is simply left as it was.
//!
//! Compiled code finds no fault, and takes for granted what the operations' profiles say. When one of
//! its checks fails it has changed nothing yet, and the interpreter runs the segment instead. That
//! adds to the profiles, and if it keeps happening the block is compiled again.
//!
//! Vector meanings are not written again: `ir::trace` runs them to get their nodes.

mod access;
mod address;
mod block;
mod emit;
mod live;
mod locate;
mod scalar;
mod segment;
mod shuffle;
mod step;
mod table;

use memmap2::{Mmap, MmapMut};

use self::block::Block;
use crate::op::{Handler, Op};

/// How often a block is compiled at most.
const ATTEMPTS: usize = 12;

/// The most operations in a segment, and fewer if that takes more room than the context has.
const LENGTHS: [usize; 3] = [512, 64, 8];

/// What a block keeps of its compilation.
#[derive(Default)]
pub(crate) struct Compiled {
    /// The interpreter's handlers, and the profiles that the newest code relies on.
    handlers: Vec<Handler>,
    profiles: Vec<u32>,
    /// Another thread may be running any of them.
    images: Vec<Mmap>,
}

impl Compiled {
    /// Compiles a block in place, unless nothing new is known of it or the system gives no executable
    /// memory. `target` gives the block where a branch leads.
    ///
    /// # Safety
    ///
    /// `ops` must be a whole block, always the same one, for waves of so many `halves` and for a CPU
    /// with these vectors. It must neither move nor run once `self` is dropped.
    pub(crate) unsafe fn update<'a>(
        &mut self,
        ops: &'a [Op],
        avx512: bool,
        halves: usize,
        target: impl FnMut(&Op) -> Option<&'a [Op]>,
    ) {
        let profiles = || ops.iter().map(|op| op.profile.bits());
        if self.images.len() == ATTEMPTS || profiles().eq(self.profiles.iter().copied()) {
            return;
        } else if self.handlers.is_empty() {
            self.handlers = ops.iter().map(Op::handler).collect();
        }
        self.profiles = profiles().collect();
        let is_last = self.images.len() + 1 == ATTEMPTS;
        let block =
            Block::new(ops, &self.handlers, live::futures(ops, halves, target), halves, is_last);
        let Some((code, entries)) = LENGTHS.iter().find_map(|&it| block.compile(avx512, it)) else {
            return;
        };
        let Some(memory) = executable(&code) else { return };
        for ((op, &own), entry) in ops.iter().zip(&self.handlers).zip(entries) {
            // SAFETY: the code there follows the handlers' convention, and stays mapped.
            let compiled =
                |at: usize| unsafe { std::mem::transmute::<*const u8, Handler>(&memory[at]) };
            op.replace_handler(entry.map_or(own, compiled));
        }
        self.images.push(memory);
    }
}

fn executable(code: &[u8]) -> Option<Mmap> {
    let mut memory = MmapMut::map_anon(code.len()).ok()?;
    memory.copy_from_slice(code);
    memory.make_exec().ok()
}
