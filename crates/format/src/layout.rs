//! Where a kernel's arguments lie in its kernarg segment.

use std::fmt;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::error::{ErrorKind, FormatError};
use super::limits;
use crate::sort;

/// Lists each kind once, with its name from v3 on. The variant's own name is the one in v2.
macro_rules! argument_kinds {
    (explicit { $($explicit:ident $explicit_name:literal,)* }
     hidden { $($hidden:ident $hidden_name:literal,)* }) => {
        /// What an argument is: a value kind of LLVM's `AMDGPUUsage`. It displays as the metadata
        /// of code object v3 and later spells it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ArgumentKind {
            $(#[doc = concat!("`", $explicit_name, "`, which the caller passes.")] $explicit,)*
            $(#[doc = concat!("`", $hidden_name, "`, which the runtime fills in.")] $hidden,)*
        }

        impl ArgumentKind {
            /// Whether the runtime fills it in, and not the caller.
            pub fn is_hidden(self) -> bool {
                matches!(self, $(Self::$hidden)|*)
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$explicit => $explicit_name,)*
                    $(Self::$hidden => $hidden_name,)*
                }
            }

            #[inline]
            pub(super) fn named(name: &[u8]) -> Self {
                let is = |spelt: &str| name == spelt.as_bytes();
                match name {
                    $(_ if is($explicit_name) || is(stringify!($explicit)) => Self::$explicit,)*
                    $(_ if is($hidden_name) || is(stringify!($hidden)) => Self::$hidden,)*
                    _ if name.starts_with(b"hidden_") || name.starts_with(b"Hidden") => {
                        Self::HiddenUnknown
                    }
                    _ => Self::Unknown,
                }
            }
        }
    };
}

argument_kinds! {
    explicit {
        ByValue "by_value",
        GlobalBuffer "global_buffer",
        DynamicSharedPointer "dynamic_shared_pointer",
        Sampler "sampler",
        Image "image",
        Pipe "pipe",
        Queue "queue",
        Unknown "unknown",
    }
    hidden {
        HiddenGlobalOffsetX "hidden_global_offset_x",
        HiddenGlobalOffsetY "hidden_global_offset_y",
        HiddenGlobalOffsetZ "hidden_global_offset_z",
        HiddenNone "hidden_none",
        HiddenPrintfBuffer "hidden_printf_buffer",
        HiddenHostcallBuffer "hidden_hostcall_buffer",
        HiddenDefaultQueue "hidden_default_queue",
        HiddenCompletionAction "hidden_completion_action",
        HiddenMultiGridSyncArg "hidden_multigrid_sync_arg",
        HiddenBlockCountX "hidden_block_count_x",
        HiddenBlockCountY "hidden_block_count_y",
        HiddenBlockCountZ "hidden_block_count_z",
        HiddenGroupSizeX "hidden_group_size_x",
        HiddenGroupSizeY "hidden_group_size_y",
        HiddenGroupSizeZ "hidden_group_size_z",
        HiddenRemainderX "hidden_remainder_x",
        HiddenRemainderY "hidden_remainder_y",
        HiddenRemainderZ "hidden_remainder_z",
        HiddenGridDims "hidden_grid_dims",
        HiddenHeapV1 "hidden_heap_v1",
        HiddenDynamicLdsSize "hidden_dynamic_lds_size",
        HiddenPrivateBase "hidden_private_base",
        HiddenSharedBase "hidden_shared_base",
        HiddenQueuePtr "hidden_queue_ptr",
        HiddenUnknown "hidden_unknown",
    }
}

impl fmt::Display for ArgumentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One argument's place in the kernarg segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    offset: u32,
    size: u32,
    alignment: u32,
    kind: ArgumentKind,
}

impl Serialize for Argument {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Argument", 3)?;
        fields.serialize_field("offset", &self.offset())?;
        fields.serialize_field("size", &self.size())?;
        fields.serialize_field("kind", self.kind().name())?;
        fields.end()
    }
}

impl Argument {
    /// Its offset in bytes.
    pub fn offset(&self) -> usize {
        self.offset as usize
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// Its alignment in code object v2. Later versions record none, and this is the smallest power
    /// of two that leads from the end of the previous argument to this one's offset. No alignment
    /// spans the gaps between some hidden arguments, so place arguments by [`Self::offset`].
    pub fn alignment(&self) -> usize {
        self.alignment as usize
    }

    /// What it is.
    pub fn kind(&self) -> ArgumentKind {
        self.kind
    }

    /// An argument at a recorded offset. [`Layout::new`] works out its alignment.
    pub(super) fn at(offset: u32, size: u32, kind: ArgumentKind) -> Self {
        Self { offset, size, alignment: 0, kind }
    }

    /// An argument that follows `previous` at a recorded alignment.
    pub(super) fn after(
        previous: Option<&Self>,
        alignment: u32,
        size: u32,
        kind: ArgumentKind,
    ) -> Result<Self, ErrorKind> {
        check_alignment("an argument's alignment", alignment)?;
        let offset = previous.map_or(0, Self::end).next_multiple_of(alignment.into());
        ErrorKind::check_limit("an argument's offset", offset, limits::KERNARG_BYTES)?;
        Ok(Self { offset: offset as u32, size, alignment, kind })
    }

    fn end(&self) -> u64 {
        u64::from(self.offset) + u64::from(self.size)
    }
}

/// The kernarg segment of one kernel in one code object.
///
/// Every argument lies inside [`Self::size`], which is at most 1 MiB.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The explicit arguments, then the hidden ones.
    arguments: Vec<Argument>,
    explicit_count: usize,
    explicit_size: u32,
    size: u32,
    alignment: u32,
}

impl Layout {
    /// Where the metadata gives no size or alignment, they follow from the arguments.
    pub(super) fn new(
        mut arguments: Vec<Argument>,
        size: Option<u32>,
        alignment: Option<u32>,
    ) -> Result<Self, ErrorKind> {
        let size = size.map(u64::from).or_else(|| arguments.iter().map(Argument::end).max());
        let size = size.unwrap_or(0);
        ErrorKind::check_limit("the kernarg segment's size", size, limits::KERNARG_BYTES)?;

        let (mut end, mut explicit_count, mut explicit_size) = (0, 0, 0);
        for (index, argument) in arguments.iter_mut().enumerate() {
            if argument.end() > size {
                return Err(ErrorKind::ArgumentOutside { index, end: argument.end(), size });
            }
            if argument.alignment == 0 {
                argument.alignment = smallest_alignment(end, argument.offset);
            }
            end = argument.offset + argument.size;
            if !argument.kind.is_hidden() {
                explicit_count += 1;
                explicit_size = explicit_size.max(end);
            }
        }
        if arguments[..explicit_count].iter().any(|argument| argument.kind.is_hidden()) {
            sort::by_key(&mut arguments, |argument| argument.kind.is_hidden());
        }

        let widest = || arguments.iter().map(|argument| argument.alignment).fold(4, u32::max);
        let alignment = alignment.filter(|&alignment| alignment != 0).unwrap_or_else(widest);
        check_alignment("the kernarg segment's alignment", alignment)?;
        Ok(Self { arguments, explicit_count, explicit_size, size: size as u32, alignment })
    }

    /// Plain values at these offsets and of these sizes.
    #[doc(hidden)]
    pub fn by_value(places: Vec<(u32, u32)>) -> Result<Self, FormatError> {
        let argument = |(offset, size)| Argument::at(offset, size, ArgumentKind::ByValue);
        Self::new(places.into_iter().map(argument).collect(), None, None).map_err(|kind| kind.at(0))
    }

    /// The segment's size in bytes, with the hidden arguments.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The segment's alignment, a power of two.
    pub fn alignment(&self) -> usize {
        self.alignment as usize
    }

    /// The arguments that the caller passes, in the order of the kernel's parameters.
    #[inline]
    pub fn explicit(&self) -> &[Argument] {
        &self.arguments[..self.explicit_count]
    }

    /// The arguments that the runtime fills in.
    pub fn hidden(&self) -> &[Argument] {
        &self.arguments[self.explicit_count..]
    }

    /// Where the last explicit argument ends.
    pub fn explicit_size(&self) -> usize {
        self.explicit_size as usize
    }

    /// The explicit arguments, then the hidden ones.
    #[doc(hidden)]
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    /// The same, without a copy.
    #[doc(hidden)]
    pub fn into_arguments(self) -> Vec<Argument> {
        self.arguments
    }
}

fn check_alignment(what: &'static str, alignment: u32) -> Result<(), ErrorKind> {
    if !alignment.is_power_of_two() {
        return Err(ErrorKind::Invalid { what, value: alignment.into() });
    }
    ErrorKind::check_limit(what, alignment.into(), limits::KERNARG_BYTES)
}

/// The smallest power of two that rounds `end` up to `offset`. Where there is none, the largest
/// that divides `offset`.
fn smallest_alignment(end: u32, offset: u32) -> u32 {
    let spans_gap = (offset.saturating_sub(end) + 1).next_power_of_two();
    spans_gap.min(1 << offset.trailing_zeros().min(31))
}
