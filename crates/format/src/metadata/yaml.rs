//! The YAML metadata of code object v2 (`AMDGPUUsage`, "Code Object V2 Metadata").

use std::collections::HashSet;

use serde::Deserialize;

use super::{KernelKind, KernelMetadata, MAX_FLAT_WORKGROUP_SIZE, WAVEFRONT_SIZE};
use super::{in_kernel, printf_formats, stated_or};
use crate::elf::until_nul;
use crate::error::{ErrorKind, FormatError, Result};
use crate::layout::{Argument, ArgumentKind, Layout};
use crate::limits;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Note {
    kernels: Vec<Kernel>,
    printf: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Kernel {
    name: String,
    #[serde(default)]
    args: Vec<Arg>,
    #[serde(default)]
    code_props: CodeProps,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Arg {
    size: u32,
    align: u32,
    #[serde(default)]
    value_kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct CodeProps {
    kernarg_segment_size: Option<u32>,
    kernarg_segment_align: Option<u32>,
    group_segment_fixed_size: u32,
    private_segment_fixed_size: u32,
    is_dynamic_call_stack: bool,
    max_flat_work_group_size: u32,
    wavefront_size: u32,
    #[serde(rename = "NumSGPRs")]
    sgprs: u32,
    #[serde(rename = "NumVGPRs")]
    vgprs: u32,
    #[serde(rename = "NumSpilledSGPRs")]
    spilled_sgprs: u32,
    #[serde(rename = "NumSpilledVGPRs")]
    spilled_vgprs: u32,
}

/// Appends the kernels of one note.
pub(crate) fn read(note: &[u8], kernels: &mut Vec<KernelMetadata<'_>>) -> Result<()> {
    let text = until_nul(note, u64::MAX);
    ErrorKind::check_limit("the YAML metadata's size", text.len() as u64, limits::YAML_BYTES)
        .map_err(|kind| kind.at(0))?;
    // The YAML reader keeps some hundred bytes for every node.
    let nodes = text.iter().filter(|byte| b",:-?[{".contains(byte)).count();
    ErrorKind::check_limit("the number of YAML nodes", nodes as u64, limits::YAML_NODES)
        .map_err(|kind| kind.at(0))?;
    refuse_expansion(text)?;
    refuse_deep_brackets(text)?;
    let note: Note = serde_yaml::from_slice(text)
        .map_err(|cause| bad_yaml(&cause, cause.location().map_or(0, |place| place.index())))?;
    let formats = printf_formats(&note.printf);
    for kernel in note.kernels {
        let layout = layout(&kernel).map_err(|cause| in_kernel(&kernel.name, cause))?;
        let props = kernel.code_props;
        kernels.push(KernelMetadata {
            // `SymbolName` says `NAME@kd`, but no such symbol exists.
            symbol: kernel.name.clone().into(),
            name: kernel.name.into(),
            kind: KernelKind::Normal,
            layout,
            group_segment_size: props.group_segment_fixed_size,
            private_segment_size: props.private_segment_fixed_size,
            uses_dynamic_stack: props.is_dynamic_call_stack,
            has_uniform_workgroups: false,
            max_flat_workgroup_size: stated_or(
                props.max_flat_work_group_size,
                MAX_FLAT_WORKGROUP_SIZE,
            ),
            wavefront_size: stated_or(props.wavefront_size, WAVEFRONT_SIZE),
            sgpr_count: props.sgprs,
            vgpr_count: props.vgprs,
            agpr_count: 0,
            sgpr_spill_count: props.spilled_sgprs,
            vgpr_spill_count: props.spilled_vgprs,
            printf_formats: formats.clone(),
        });
    }
    Ok(())
}

fn layout(kernel: &Kernel) -> Result<Layout, ErrorKind> {
    let mut arguments = Vec::with_capacity(kernel.args.len());
    for arg in &kernel.args {
        let kind = ArgumentKind::named(arg.value_kind.as_bytes());
        arguments.push(Argument::after(arguments.last(), arg.align, arg.size, kind)?);
    }
    let props = &kernel.code_props;
    Layout::new(arguments, props.kernarg_segment_size, props.kernarg_segment_align)
}

fn bad_yaml(cause: impl std::fmt::Display, offset: usize) -> FormatError {
    ErrorKind::malformed("YAML metadata", cause).at(offset)
}

/// Aliases and tag shorthands let a short text stand for a huge one, and no compiler writes them.
/// Without a second parser we cannot tell what is quoted, so any `*x` after an `&x` counts.
fn refuse_expansion(text: &[u8]) -> Result<()> {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let mut anchors = HashSet::new();
    for (position, byte) in text.iter().enumerate() {
        let rest = &text[position + 1..];
        let name = || &rest[..rest.iter().take_while(|byte| in_name(byte)).count()];
        match byte {
            b'&' if !name().is_empty() => _ = anchors.insert(name()),
            b'*' if anchors.contains(name()) => {
                return Err(bad_yaml("aliases are not allowed", position));
            }
            b'%' if rest.starts_with(b"TAG") => {
                return Err(bad_yaml("tag directives are not allowed", position));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The YAML scanner spends time on every open bracket at every token. A bracket counts as closed
/// only if nothing before the closing one could have quoted it.
fn refuse_deep_brackets(text: &[u8]) -> Result<()> {
    let (mut open, mut innermost_is_plain) = (0, false);
    for (position, byte) in text.iter().enumerate() {
        match byte {
            b'[' | b'{' => {
                (open, innermost_is_plain) = (open + 1, true);
                ErrorKind::check_limit("the nesting of YAML brackets", open, limits::YAML_BRACKETS)
                    .map_err(|kind| kind.at(position))?;
            }
            b']' | b'}' if innermost_is_plain => (open, innermost_is_plain) = (open - 1, false),
            b'\'' | b'"' | b'#' | b'!' => innermost_is_plain = false,
            _ => {}
        }
    }
    Ok(())
}
