//! Formats a kernel's `printf`. The message is the format, then 8 bytes for each argument, with
//! every string in place and padded to 8. libc does each conversion, from a specification that has
//! been rebuilt here, so that a format can neither read nor write the host's memory.

use std::ffi::CString;

/// A larger width or precision counts as this.
const MAX_FIELD: i32 = 1 << 16;

struct Arguments<'a>(&'a [u8]);

impl<'a> Arguments<'a> {
    fn word(&mut self) -> Option<u64> {
        let (word, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*word))
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let text = self.0.split(|&byte| byte == 0).next().filter(|_| !self.0.is_empty())?;
        self.0 = self.0.get((text.len() + 1).next_multiple_of(8)..).unwrap_or_default();
        Some(text)
    }
}

/// A conversion that is unknown, or lacks its argument, is left as it was written.
pub(super) fn format(message: &[u8]) -> Vec<u8> {
    let mut arguments = Arguments(message);
    let (mut format, mut text) = (arguments.string().unwrap_or_default(), Vec::new());
    while let Some(&byte) = format.split_off_first() {
        let mut rest = format;
        match (byte == b'%').then(|| convert(&mut rest, &mut arguments)).flatten() {
            Some(converted) => {
                text.extend(converted);
                format = rest;
            }
            None => text.push(byte),
        }
    }
    text
}

fn take<'a>(format: &mut &'a [u8], set: &[u8]) -> &'a str {
    let (run, rest) = format.split_at(format.iter().take_while(|it| set.contains(it)).count());
    *format = rest;
    str::from_utf8(run).unwrap_or_default()
}

fn field(format: &mut &[u8], arguments: &mut Arguments<'_>) -> Option<i32> {
    let value = match take(format, b"*0123456789") {
        "" => 0,
        "*" => arguments.word()? as i32,
        digits => digits.parse().unwrap_or(MAX_FIELD),
    };
    Some(value.clamp(-MAX_FIELD, MAX_FIELD))
}

/// `format` starts after a `%`.
fn convert(format: &mut &[u8], arguments: &mut Arguments<'_>) -> Option<Vec<u8>> {
    let flags = take(format, b"-+ #0");
    let width = field(format, arguments)?;
    let precision = if take(format, b".").is_empty() { -1 } else { field(format, arguments)? };
    let length = take(format, b"hljztL");
    let conversion = char::from(*format.split_off_first()?);

    macro_rules! print {
        ($length:expr, $value:expr) => {{
            let specification = CString::new(format!("%{flags}*.*{}{conversion}", $length)).ok()?;
            let value = $value;
            // SAFETY: the specification takes two `int`s and a value of this type.
            let write = |to: &mut [u8]| unsafe {
                let (start, room) = (to.as_mut_ptr().cast(), to.len());
                libc::snprintf(start, room, specification.as_ptr(), width, precision, value)
            };
            let mut text = vec![0; usize::try_from(write(&mut [])).ok()? + 1];
            write(&mut text);
            text.pop();
            text
        }};
    }
    Some(match (conversion, length) {
        ('%', _) => b"%".into(),
        ('d' | 'i' | 'o' | 'u' | 'x' | 'X', "" | "h" | "hh") => {
            print!(length, arguments.word()? as i32)
        }
        ('d' | 'i' | 'o' | 'u' | 'x' | 'X', _) => print!("ll", arguments.word()?),
        ('c', _) => print!("", arguments.word()? as i32),
        ('p', _) => print!("", arguments.word()? as *const u8),
        ('a' | 'A' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G', _) => {
            print!("", f64::from_bits(arguments.word()?))
        }
        ('s', _) => {
            let text = CString::new(arguments.string()?).ok()?;
            print!("", text.as_ptr())
        }
        ('n', _) => arguments.word().map(|_| Vec::new())?,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    fn printed(format: &str, words: &[u64]) -> String {
        let mut message = format.as_bytes().to_vec();
        message.resize((format.len() + 1).next_multiple_of(8), 0);
        message.extend(words.iter().flat_map(|word| word.to_le_bytes()));
        String::from_utf8(super::format(&message)).unwrap()
    }

    #[test]
    fn widths_and_precisions_come_from_arguments() {
        let words = [(-4i32) as u32 as u64, 7, 2, 1.5f64.to_bits(), 0x1ff];
        assert_eq!(printed("[%*d] %.*f %hhx", &words), "[7   ] 1.50 ff");
    }

    #[test]
    fn a_bad_format_stays_text_and_touches_no_memory() {
        assert_eq!(printed("%n%y %1$s %d %s %", &[8]), "%y %1$s %d %s %");
        assert_eq!(printed("%99999999999d", &[1]).len(), 1 << 16);
    }
}
