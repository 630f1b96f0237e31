//! `calls.tsv` as Rust, as assembly and as version scripts.
//!
//! The core exports a table with a function for each row. A symbol of an ABI's library is a jump
//! through its slot, which says in the first floating-point argument who is calling. So integers,
//! the stack and results pass untouched, whatever their types.

use std::collections::BTreeMap;

const TABLE: &str = include_str!("../src/hip/calls.tsv");
const DISPATCHER: &str = "hipstate_private_dispatch";

pub(crate) struct Abi {
    /// In the core's `Abi`.
    number: usize,
    letter: char,
    pub soname: &'static str,
}

/// Oldest first.
pub(crate) const ABIS: [Abi; 4] = [
    Abi { number: 0, letter: 'h', soname: "libhip_hcc.so" },
    Abi { number: 1, letter: '5', soname: "libamdhip64.so.5" },
    Abi { number: 2, letter: '6', soname: "libamdhip64.so.6" },
    Abi { number: 3, letter: '7', soname: "libamdhip64.so.7" },
];

struct Row {
    name: &'static str,
    version: &'static str,
    abis: &'static str,
    function: &'static str,
}

fn rows() -> impl Iterator<Item = Row> {
    TABLE.lines().filter(|line| !line.starts_with('#')).map(|line| {
        let columns: Vec<_> = line.split('\t').collect();
        let [name, version, abis, function] = columns[..] else { panic!("a bad row: {line}") };
        Row { name, version, abis, function: function.trim_start_matches('~') }
    })
}

pub(crate) fn rust_tables() -> String {
    let names: Vec<_> = rows().map(|row| row.name).collect();
    let slot = |row: Row| match row.function.starts_with('-') {
        true => "slot(&entry::unsupported),\n".into(),
        false => format!("slot(&{}),\n", row.function),
    };
    let (table, count, slots) = (table(), names.len(), String::from_iter(rows().map(slot)));
    format!(
        "const NAMES: &[&str] = &{names:?};\n\
         #[unsafe(no_mangle)]\nstatic {table}: [Slot; {count}] = [{slots}];\n"
    )
}

/// Its name holds a hash of the rows, so that a library never jumps through another release's.
fn table() -> String {
    let hash = TABLE.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31) ^ u32::from(byte));
    format!("hipstate_private_calls_{hash:08x}")
}

/// Jumps to the function of the `Call` in `eax`, with that before the floating-point arguments.
fn dispatcher() -> String {
    let shifts = (0..7).rev().map(|from| format!("movaps %xmm{from}, %xmm{}\n", from + 1));
    let (shifts, table) = (String::from_iter(shifts), table());
    let body = format!(
        "{shifts}movd %eax, %xmm0\nshrl $3, %eax\n\
         movq {table}@GOTPCREL(%rip), %r11\njmp *(%r11,%rax,8)"
    );
    format!(".hidden {DISPATCHER}\n{}", function(DISPATCHER, &body))
}

impl Abi {
    fn rows(&self) -> impl Iterator<Item = (usize, Row)> {
        rows().enumerate().filter(|(_, row)| row.abis.contains(self.letter))
    }

    /// For the calls whose names are `wanted`.
    pub(crate) fn assembly(&self, wanted: impl Fn(&str) -> bool) -> String {
        let mut text =
            String::from(".section .rodata\n.Lno: .asciz \"not supported by hipstate\"\n.text\n");
        text += &dispatcher();
        for (index, row @ Row { name, .. }) in self.rows().filter(|(_, it)| wanted(it.name)) {
            let call = index << 3 | usize::from(name.ends_with("_spt")) << 2 | self.number;
            let body = match row.function {
                "-text" => "leaq .Lno(%rip), %rax\nret".into(),
                _ => format!("movl ${call}, %eax\njmp {DISPATCHER}"),
            };
            if name.starts_with("hipstate_") {
                text += &format!(".hidden {name}\n");
            }
            text += &function(name, &body);
        }
        text
    }

    /// The HCC era had no versions.
    pub(crate) fn version_script(&self, wanted: impl Fn(&str) -> bool) -> Option<String> {
        let mut versions = BTreeMap::<_, String>::new();
        for (_, Row { name, version, .. }) in self.rows().filter(|(_, it)| wanted(it.name)) {
            *versions.entry(version).or_default() += &format!("{name};\n");
        }
        let node = |(version, names)| format!("hip_{version} {{ global:\n{names}}};\n");
        (self.letter != 'h').then(|| versions.into_iter().map(node).collect())
    }
}

pub(crate) fn function(name: &str, body: &str) -> String {
    format!(
        ".p2align 4\n.globl {name}\n.type {name}, @function\n{name}:\n\
         .cfi_startproc\n{body}\n.cfi_endproc\n.size {name}, . - {name}\n"
    )
}
