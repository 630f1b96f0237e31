//! The nodes of a graph. Each value is made once.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::Space;
use crate::state::wave::Reg;
use crate::value::alu::Alu;
use crate::x86::assembler::Words;
use crate::x86::opcodes::Opcode;

pub(crate) type Id = usize;

/// Where a value lies on the host.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    /// A scalar of 32 bits. Whatever takes one takes the low half of a pair too.
    Word,
    Pair,
    Vector,
    /// A comparison's result on AVX-512. On AVX2 that is a vector.
    Mask,
    /// None: the node is there for its effect.
    Effect,
}

/// A comparison of two scalars.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Test {
    pub(crate) alu: Alu,
    pub(crate) wide: bool,
    pub(crate) inverted: bool,
}

/// Where each lane's bytes lie, from a pointer and an index.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Layout {
    /// So many bytes from each lane to the next, throughout the wave. There is no index.
    Linear(i32),
    /// Likewise within each host vector, whose first lane's index is shifted left by `scale`.
    Strided {
        stride: i32,
        scale: u8,
    },
    Scattered {
        scale: u8,
    },
    /// A row of scratch in a wave64. The second half lies 32 times the scalar index further on.
    Rows,
}

/// A move between memory and lanes. Its inputs are the pointer, the index and the lanes that take
/// part, with the pointer in place of any that it lacks, and then what it stores.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Transfer {
    pub(crate) space: Space,
    pub(crate) layout: Layout,
    pub(crate) offset: i32,
    /// Bytes for each lane. If they are over four, each 128 bits of a value hold those of one lane
    /// or two, so that two values or four hold all.
    pub(crate) size: u8,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Work {
    Number(u64),
    /// A scalar register or a pair, as the wave brought it.
    Sgpr(Reg),
    /// The pair at this offset in the context.
    Field(usize),
    Alu(Alu),
    /// A word as a pair, by its sign or else by zeros.
    Extend {
        signed: bool,
    },
    /// Of a pair, or 64 if it is zero.
    LowestBit,
    /// Of a lane mask that is not zero.
    HighestBit,
    /// One if the test holds, or else zero.
    Compare(Test),
    /// The third input if the test holds, or else the fourth.
    Select(Test),
    /// Reads at a pointer.
    Fetch {
        offset: i32,
        size: u8,
        signed: bool,
    },
    /// The word in every lane of a vector that does not vary.
    First,
    /// The word of a vector in the lane that the second input names.
    ReadLane,
    /// A bit for each active lane of a comparison's result.
    Flags,

    Splat(u32),
    /// One of the graph's constant vectors.
    Pattern(usize),
    /// A scalar in every lane.
    Uniform,
    /// A vector register, as the wave brought it.
    Home(Reg),
    /// So many times the lane's number.
    Ramp(u32),
    /// One of the graph's tables, which have a word for each lane.
    Table(usize),
    /// This vector's part of a scalar lane mask: on AVX2 a byte in every lane.
    Bits,
    Compute(Opcode, Option<u8>),
    /// Lanes of the first input, by the low bits of the second. They come from the host vector that
    /// the second names in this one of its lanes.
    Pick(u8),
    /// With which of the values it is, if the lanes take several.
    Load(Transfer, u8),

    /// Checks that a test holds.
    Require(Test),
    /// The sum of two pairs, which it checks to have no carry and not to exceed a third.
    Within,
    /// Checks that a vector is zero.
    Expect,
    /// Checks that no lane of a vector is above the second input, which does not vary.
    Bound,

    Store(Transfer),
    /// A store that goes from one lane of a scalar mask to the next, and takes each word apart. It may
    /// combine its value with what is there.
    Scatter(Transfer, Alu),
    Prefetch(Transfer),
    /// Writes a vector register, in the lanes of the second input if there is one.
    Keep(Reg),
    /// Writes a scalar register, or a pair.
    Commit(Reg, bool),
    /// Writes the first input to the lane that the second names.
    WriteLane(Reg),
}

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) work: Work,
    pub(crate) inputs: SmallVec<[Id; 4]>,
    pub(crate) class: Class,
    /// Whether it is done for each host vector of lanes, or else once for the wave.
    pub(crate) varies: bool,
    /// The earliest stage in which it can be done: see `stages`.
    pub(crate) stage: usize,
    /// About how many cycles the longest chain of vector instructions that ends here takes.
    pub(crate) latency: usize,
    /// Whether it is a part of a load, and best done just before its value is needed.
    pub(crate) is_lazy: bool,
    /// The node whose work it does for the next host vector: see `interleave`.
    pub(crate) twin_of: Option<Id>,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) avx512: bool,
    /// Each comes after its inputs.
    pub(crate) nodes: Vec<Node>,
    pub(crate) patterns: Vec<Words>,
    pub(crate) tables: Vec<[u32; 64]>,
    /// The values that are known to be no denormals.
    pub(crate) flushed: FxHashSet<Id>,
    known: FxHashMap<(Work, Class, [Id; 4]), Id>,
    /// Scalar pairs by their words, and the reverse.
    pub(super) pairs: FxHashMap<[Id; 2], Id>,
    pub(super) words: FxHashMap<Id, [Id; 2]>,
}

impl Layout {
    /// The bytes from each lane of a host vector to the next.
    pub(crate) fn stride(self) -> Option<i32> {
        match self {
            Self::Linear(stride) | Self::Strided { stride, .. } => Some(stride),
            Self::Rows => Some(4),
            Self::Scattered { .. } => None,
        }
    }
}

impl Node {
    /// Whether it gives something only once its loop has ended.
    pub(crate) fn gathers(&self) -> bool {
        self.varies && matches!(self.work, Work::Flags | Work::Expect | Work::Bound)
    }

    pub(crate) fn is_check(&self) -> bool {
        matches!(self.work, Work::Require(_) | Work::Within | Work::Expect | Work::Bound)
    }

    /// Whether it reads an input from memory, lane by lane, if that is a vector.
    pub(crate) fn reads_row(&self, index: usize) -> bool {
        match self.work {
            Work::Load(..) | Work::Store(_) | Work::Prefetch(_) => index == 1,
            Work::ReadLane | Work::Pick(_) | Work::Scatter(..) => true,
            _ => false,
        }
    }
}

fn position_or_push<T: PartialEq>(all: &mut Vec<T>, item: T) -> usize {
    all.iter().position(|it| *it == item).unwrap_or_else(|| {
        all.push(item);
        all.len() - 1
    })
}

impl std::ops::Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    pub(crate) fn new(avx512: bool) -> Self {
        Self { avx512, ..Self::default() }
    }

    /// Empties it, and keeps its room.
    pub(crate) fn clear(&mut self) {
        self.nodes.clear();
        self.patterns.clear();
        self.tables.clear();
        self.flushed.clear();
        self.known.clear();
        self.pairs.clear();
        self.words.clear();
    }

    /// The earliest stage in which a value can be used, or a check relied on.
    pub(crate) fn ready(&self, id: Id) -> usize {
        self[id].stage + usize::from(self[id].gathers())
    }

    pub(crate) fn push(&mut self, work: Work, inputs: &[Id], class: Class) -> Id {
        let (mut stage, mut latency, mut varies) = (0, 0, false);
        for &id in inputs {
            let input = &self[id];
            let is_computed = input.varies && !matches!(input.work, Work::Home(_));
            let waits = if work == Work::ReadLane { is_computed } else { input.gathers() };
            stage = stage.max(input.stage + usize::from(waits));
            varies |= input.varies && !input.gathers();
            latency = latency.max(input.latency);
        }
        if let Work::Pick(_) = work {
            stage = stage.max(self[inputs[0]].stage + 1);
        }
        varies = match work {
            Work::Compute(..) | Work::Expect | Work::Bound => varies,
            Work::Home(_) | Work::Ramp(_) | Work::Bits | Work::Flags | Work::Keep(_) => true,
            Work::Table(_) | Work::Pick(_) => true,
            Work::Load(..) | Work::Store(_) | Work::Prefetch(_) => true,
            _ => false,
        };
        latency = match work {
            Work::Compute(opcode, _) if varies => latency + opcode.latency(),
            _ => 0,
        };
        let inputs = SmallVec::from_slice(inputs);
        self.nodes.push(Node {
            work,
            inputs,
            class,
            varies,
            stage,
            latency,
            is_lazy: false,
            twin_of: None,
        });
        self.nodes.len() - 1
    }

    /// Like `push`, for work that depends on its inputs alone.
    pub(crate) fn value(&mut self, work: Work, inputs: &[Id], class: Class) -> Id {
        let mut key = (work, class, [Id::MAX; 4]);
        key.2[..inputs.len()].copy_from_slice(inputs);
        let next = self.nodes.len();
        let id = *self.known.entry(key).or_insert(next);
        if id == next { self.push(work, inputs, class) } else { id }
    }

    /// Like `push`, for work that relies on checks which are ready in `stage`.
    pub(crate) fn checked(&mut self, work: Work, inputs: &[Id], class: Class, stage: usize) -> Id {
        let id = self.push(work, inputs, class);
        self.nodes[id].stage = self[id].stage.max(stage);
        id
    }

    pub(crate) fn pattern(&mut self, words: Words) -> Id {
        let index = position_or_push(&mut self.patterns, words);
        self.value(Work::Pattern(index), &[], Class::Vector)
    }

    pub(crate) fn table(&mut self, words: [u32; 64]) -> Id {
        let index = position_or_push(&mut self.tables, words);
        self.value(Work::Table(index), &[], Class::Vector)
    }

    /// The inputs of a node, if it is this instruction.
    pub(crate) fn made_by(&self, id: Id, opcode: Opcode, immediate: Option<u8>) -> Option<&[Id]> {
        (self[id].work == Work::Compute(opcode, immediate)).then_some(&self[id].inputs)
    }

    /// The word that a node has in every lane, if it is such a constant.
    pub(crate) fn splat(&self, id: Id) -> Option<u32> {
        if let Work::Splat(word) = self[id].work { Some(word) } else { None }
    }

    /// The input and the amount, if the node is this shift by a constant.
    pub(crate) fn shifted(&self, id: Id, shift: Opcode) -> Option<(Id, u32)> {
        match self[id].work {
            Work::Compute(opcode, Some(amount)) if opcode == shift => {
                Some((self[id].inputs[0], amount.into()))
            }
            _ => None,
        }
    }
}
