//! The MessagePack metadata of code object v3 and later (`AMDGPUUsage`, "Code Object V3 Metadata").

use super::{KernelKind, KernelMetadata, MAX_FLAT_WORKGROUP_SIZE, WAVEFRONT_SIZE};
use super::{in_kernel, printf_formats, stated_or};
use crate::error::Result;
use crate::layout::{Argument, ArgumentKind, Layout};
use crate::limits;
use crate::msgpack::{Cursor, fields};
use crate::target::Target;

const WHAT: &str = "MessagePack metadata";

/// Appends the kernels of one note.
pub(crate) fn read<'data>(note: &'data [u8], all: &mut Vec<KernelMetadata<'data>>) -> Result<()> {
    let (mut note, mut last) = (Cursor::new(note, WHAT), None);
    fields! {
        note, 1;
        b"amdhsa.kernels" => kernels = note.list(limits::KERNELS, |map| kernel(map, &mut last)),
        // They need not be UTF-8.
        b"amdhsa.printf" => printf = note.list(limits::KERNELS, Cursor::bytes),
    }
    let mut kernels = kernels.unwrap_or_default();
    let formats = printf_formats(&printf.unwrap_or_default());
    kernels.iter_mut().for_each(|kernel| kernel.printf_formats = formats.clone());
    all.append(&mut kernels);
    Ok(())
}

/// `last` has the previous kernel's arguments, which the instances of a template often share.
fn kernel<'data>(
    map: &mut Cursor<'data>,
    last: &mut Option<(&'data [u8], Vec<Argument>)>,
) -> Result<KernelMetadata<'data>> {
    fields! {
        map, 3;
        b".name" => name = map.text(),
        b".symbol" => symbol = map.text(),
        b".kind" => kind = map.bytes(),
        b".args" => arguments = map.repeated(last, |it| it.list(limits::ARGUMENTS, argument)),
        b".kernarg_segment_size" => size = map.u32_or_nil(),
        b".kernarg_segment_align" => alignment = map.u32_or_nil(),
        b".group_segment_fixed_size" => group_segment_size = map.u32(),
        b".private_segment_fixed_size" => private_segment_size = map.u32(),
        b".uses_dynamic_stack" => uses_dynamic_stack = map.bool(),
        b".max_flat_workgroup_size" => largest_workgroup = map.u32(),
        b".uniform_work_group_size" => is_uniform = map.u32(),
        b".wavefront_size" => wavefront_size = map.u32(),
        b".sgpr_count" => sgpr_count = map.u32(),
        b".vgpr_count" => vgpr_count = map.u32(),
        b".agpr_count" => agpr_count = map.u32(),
        b".sgpr_spill_count" => sgpr_spill_count = map.u32(),
        b".vgpr_spill_count" => vgpr_spill_count = map.u32(),
    }
    let name = map.required(name, ".name")?;
    let layout = Layout::new(arguments.unwrap_or_default(), size.flatten(), alignment.flatten());
    Ok(KernelMetadata {
        name: name.into(),
        symbol: map.required(symbol, ".symbol")?.into(),
        kind: match kind {
            Some(b"init") => KernelKind::Init,
            Some(b"fini") => KernelKind::Fini,
            _ => KernelKind::Normal,
        },
        layout: layout.map_err(|cause| in_kernel(name, cause))?,
        group_segment_size: group_segment_size.unwrap_or(0),
        private_segment_size: private_segment_size.unwrap_or(0),
        uses_dynamic_stack: uses_dynamic_stack.unwrap_or(false),
        max_flat_workgroup_size: stated_or(largest_workgroup.unwrap_or(0), MAX_FLAT_WORKGROUP_SIZE),
        has_uniform_workgroups: is_uniform == Some(1),
        wavefront_size: stated_or(wavefront_size.unwrap_or(0), WAVEFRONT_SIZE),
        sgpr_count: sgpr_count.unwrap_or(0),
        vgpr_count: vgpr_count.unwrap_or(0),
        agpr_count: agpr_count.unwrap_or(0),
        sgpr_spill_count: sgpr_spill_count.unwrap_or(0),
        vgpr_spill_count: vgpr_spill_count.unwrap_or(0),
        printf_formats: None,
    })
}

#[inline(always)]
fn argument(map: &mut Cursor<'_>) -> Result<Argument> {
    fields! {
        map, 5;
        b".offset" => offset = map.u32(),
        b".size" => size = map.u32(),
        b".value_kind" => kind = map.bytes(),
    }
    let kind = ArgumentKind::named(map.required(kind, ".value_kind")?);
    Ok(Argument::at(map.required(offset, ".offset")?, map.required(size, ".size")?, kind))
}

/// The target that a note of v4 or later names.
pub(crate) fn target(note: &[u8]) -> Option<Target> {
    let named = |mut note: Cursor<'_>| {
        fields! { note, 1; b"amdhsa.target" => target = note.text(), }
        Ok(target.filter(|name| !name.is_empty()).map(Target::lenient))
    };
    named(Cursor::new(note, WHAT)).ok()?
}
