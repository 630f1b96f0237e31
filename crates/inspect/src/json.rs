//! JSON in ASCII alone, which is safe on a terminal.

use std::io::{self, Write};

use hipstate_format::anatomy::SymbolRow;
use serde::Serialize;

use crate::{Compatibility, Diff, Global, Kernel, Report, parallel};

/// How many kernels a thread writes at a time.
const BATCH: usize = 128;

/// Any value. Generic code is compiled with its caller, which the command does not optimise, so
/// values that can be large have functions of their own below.
pub fn of(value: &(impl Serialize + ?Sized)) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut text, AsciiJson))?;
    Ok(text)
}

macro_rules! instances {
    ($($name:ident: $type:ty),*) => {$(
        #[inline(never)]
        pub fn $name(value: &$type) -> io::Result<Vec<u8>> {
            of(value)
        }
    )*};
}

instances!(
    of_compatibility: Compatibility, of_diff: Diff, of_globals: [Global],
    of_kernels: [&Kernel], of_report: Report, of_symbols: [SymbolRow], of_text: str
);

/// What lies between the braces of an object.
pub fn members(object: &[u8]) -> &[u8] {
    &object[1..object.len() - 1]
}

/// JSON may hold DEL and the C1 control characters raw, and a terminal would act on them.
struct AsciiJson;

impl serde_json::ser::Formatter for AsciiJson {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().max() < Some(0x7f) {
            return out.write_all(text.as_bytes());
        }
        text.encode_utf16().try_for_each(|unit| match unit {
            ..0x7f => out.write_all(&[unit as u8]),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }
}

/// Writes kernels as an array, on every core. They are nearly all of a listing, and serde takes four
/// times as long to write the same bytes.
pub fn write_kernels(out: &mut dyn Write, parts: &[Vec<Kernel>]) -> io::Result<()> {
    let mut kernels = Vec::new();
    parts.iter().for_each(|part| kernels.extend(part));
    let mut texts = vec![Vec::new(); 4 * rayon_core::current_num_threads()];
    let mut first_comma = 1;
    out.write_all(b"[")?;
    for round in kernels.chunks(BATCH * texts.len()) {
        let filled = parallel::map(round.chunks(BATCH).zip(&mut texts), |(batch, text)| {
            batch.iter().try_for_each(|kernel| append(text, kernel)).map(|()| text)
        });
        for text in filled {
            let text = text?;
            out.write_all(&text[std::mem::take(&mut first_comma)..])?;
            text.clear();
        }
    }
    out.write_all(b"]")
}

/// A comma, and the kernel.
fn append(text: &mut Vec<u8>, kernel: &Kernel) -> io::Result<()> {
    macro_rules! fields {
        ($write:path; $of:ident: $($field:ident),*) => {$(
            text.extend(concat!(",\"", stringify!($field), "\":").as_bytes());
            $write(&mut *text, &$of.$field)?;
        )*};
    }
    text.extend(b",{\"name\":");
    string(text, &kernel.name)?;
    fields!(string; kernel: demangled, target);
    fields!(serde_json::to_writer; kernel: code_object, kernarg_size, kernarg_alignment);
    text.extend(b",\"args\":[");
    for (index, argument) in kernel.args.iter().enumerate() {
        text.extend((index > 0).then_some(b','));
        text.extend(b"{\"offset\":");
        number(text, argument.offset())?;
        text.extend(b",\"size\":");
        number(text, argument.size())?;
        text.extend(b",\"kind\":\"");
        text.extend(argument.kind().name().as_bytes());
        text.extend(b"\"}");
    }
    text.push(b']');
    fields!(serde_json::to_writer; kernel: vgprs, agprs, sgprs, vgpr_spills, sgpr_spills, lds_bytes, scratch_bytes);
    if kernel.constant_bytes.is_some() {
        fields!(serde_json::to_writer; kernel: constant_bytes);
    }
    fields!(serde_json::to_writer; kernel: dynamic_stack, wave_size, max_workgroup_size, code_bytes, occupancy);
    text.push(b'}');
    Ok(())
}

#[inline(always)]
fn number(text: &mut Vec<u8>, value: usize) -> io::Result<()> {
    match value {
        ..10 => text.push(b'0' + value as u8),
        10..100 => text.extend([value / 10, value % 10].map(|digit| b'0' + digit as u8)),
        _ => serde_json::to_writer(text, &value)?,
    }
    Ok(())
}

fn string(text: &mut Vec<u8>, value: &str) -> io::Result<()> {
    // With no early exit, this is checked many bytes at a time.
    let is_plain = |byte| matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\');
    if !value.bytes().fold(true, |plain, byte| plain & is_plain(byte)) {
        return text.write_all(&of(value)?);
    }
    text.push(b'"');
    text.extend(value.as_bytes());
    text.push(b'"');
    Ok(())
}
