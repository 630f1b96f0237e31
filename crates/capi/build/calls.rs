//! `calls.tsv` as Rust, as assembly and as version scripts.
//!
//! The core exports one table of functions for each ABI. A symbol of that ABI's library is a jump
//! through its slot, so arguments and results pass untouched, whatever their types.

use std::collections::BTreeMap;

const TABLE: &str = include_str!("../src/hip/calls.tsv");

pub(crate) struct Abi {
    letter: char,
    pub soname: &'static str,
}

/// In the order of the core's `Abi`.
pub(crate) const ABIS: [Abi; 4] = [
    Abi { letter: 'h', soname: "libhip_hcc.so" },
    Abi { letter: '5', soname: "libamdhip64.so.5" },
    Abi { letter: '6', soname: "libamdhip64.so.6" },
    Abi { letter: '7', soname: "libamdhip64.so.7" },
];

struct Row {
    name: &'static str,
    version: &'static str,
    abis: &'static str,
    function: &'static str,
}

impl Row {
    fn is_supported(&self) -> bool {
        !self.function.starts_with('-')
    }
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
    let mut rust = format!("const NAMES: &[&str] = &{names:?};\n");
    for (number, abi) in ABIS.iter().enumerate() {
        let slot = |(index, row): (usize, Row)| {
            let id = index << 3 | usize::from(row.name.ends_with("_spt")) << 2 | number;
            format!("slot::<{id}, _, _>(&{})", row.function)
        };
        let supported = abi.rows().filter(|(_, row)| row.is_supported()).map(slot);
        let first = format!("slot::<{number}, _, _>(&entry::unsupported)");
        let slots: Vec<_> = [first].into_iter().chain(supported).collect();
        let (table, count, slots) = (abi.table(), slots.len(), slots.join(",\n"));
        rust += &format!("#[unsafe(no_mangle)]\nstatic {table}: [Slot; {count}] = [{slots}];\n");
    }
    rust
}

impl Abi {
    fn rows(&self) -> impl Iterator<Item = (usize, Row)> {
        rows().enumerate().filter(|(_, row)| row.abis.contains(self.letter))
    }

    /// Its name holds a hash of the rows, so that a library never jumps through another release's.
    fn table(&self) -> String {
        let hash = TABLE.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31) ^ u32::from(byte));
        format!("hipstate_private_{}_{hash:08x}", self.letter)
    }

    /// For the calls whose names are `wanted`.
    pub(crate) fn assembly(&self, wanted: impl Fn(&str) -> bool) -> String {
        let load = format!("movq {}@GOTPCREL(%rip), %r11", self.table());
        let mut text =
            String::from(".section .rodata\n.Lno: .asciz \"not supported by hipstate\"\n.text\n");
        let mut slots = 1..;
        for (_, row @ Row { name, .. }) in self.rows() {
            let body = match row.function {
                "-" => format!(
                    ".pushsection .rodata\n1: .asciz \"{name}\"\n.popsection\n\
                     leaq 1b(%rip), %rdi\n{load}\njmp *(%r11)"
                ),
                "-text" => "leaq .Lno(%rip), %rax\nret".into(),
                _ => format!("{load}\njmp *{}(%r11)", slots.next().unwrap_or(0) * 8),
            };
            if !wanted(name) {
                continue;
            }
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
