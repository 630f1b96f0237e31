//! What each fuzz target does with its bytes. `fuzz/run` seeds and runs them.

use std::fmt::Display;

use hipstate_format::{self as format, CodeObject, FormatError, SymbolKind, Target};
use hipstate_inspect::{Binary, Detail, Diff};
use test_support::forge;

/// Any file, through every report.
pub fn file(data: &[u8]) {
    thread_local! {
        static THIS_THREAD: rayon::ThreadPool =
            rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().unwrap();
    }
    THIS_THREAD.with(|_| ());
    let Some(binary) = printable(Binary::parse(data)) else { return };
    for target in ["gfx90a", "sm_89"] {
        printable(binary.compatibility(&Target::lenient(target)));
    }
    printable(binary.extract(None, |code| {
        assert!(!code.name.contains('/') && !code.name.starts_with('.'));
        Ok::<_, FormatError>(())
    }));
    let Some(report) = printable(binary.report(None, Detail::Instructions)) else { return };
    assert!(Diff::between(&report, &report).is_empty());
    for kernel in report.kernels.iter().flatten() {
        assert!(kernel.args.iter().all(|arg| arg.offset() + arg.size() <= kernel.kernarg_size));
    }
}

/// A section of bundles.
pub fn bundle(data: &[u8]) {
    file(&forge::library(".hip_fatbin", data));
}

/// A library's data, which is searched for code.
pub fn embedded(data: &[u8]) {
    file(&forge::library(".rodata", data));
}

/// A compressed bundle, and a plain one behind a hash that fits.
pub fn compressed(data: &[u8]) {
    for (_, bundle) in format::bundles(data).filter_map(printable) {
        printable(bundle.unpack());
    }
    file(&forge::compressed(3, forge::ZSTD, data));
}

/// A section of the new offload driver.
pub fn offload_binary(data: &[u8]) {
    file(&forge::library(".llvm.offloading", data));
}

/// A split library's reference to its archives.
pub fn kpack(data: &[u8]) {
    file(&forge::library(".rocm_kpack_ref", data));
}

/// An archive, and a table of contents behind a header that fits.
pub fn kpack_archive(data: &[u8]) {
    file(data);
    file(&[&b"KPAK\x01\0\0\0"[..], &16u64.to_le_bytes(), data].concat());
}

/// What a loader reads of a code object.
pub fn code_object(data: &[u8]) {
    let Some(object) = printable(CodeObject::parse(data)) else { return };
    assert_printable(object.target());
    printable(object.segments());
    printable(object.relocations());
    printable(object.kernels());
    for symbol in printable(object.symbols()).iter().flatten() {
        if symbol.kind == SymbolKind::KernelDescriptor {
            printable(object.descriptor_at(symbol));
        }
    }
}

/// A code object's DWARF.
pub fn lines(data: &[u8]) {
    for address in [0, 0x1900, 0x1a10, 0x1b10, 0x2010] {
        format::source_line(data, address).map(assert_printable);
    }
}

/// The metadata of code object v3 and later.
pub fn msgpack(data: &[u8]) {
    file(&forge::with_msgpack(data));
}

/// The metadata of code object v2.
pub fn yaml(data: &[u8]) {
    file(&forge::with_yaml(data));
}

/// A section of fat binaries.
pub fn fatbin(data: &[u8]) {
    file(&forge::library(".nv_fatbin", data));
}

/// A cubin, whatever its header says.
pub fn cubin(data: &[u8]) {
    printable(format::nvidia::Cubin::parse(data)).map(|cubin| cubin.arch());
    file(&forge::fatbin(&[(forge::CUBIN, 0, data)]));
}

/// PTX text.
pub fn ptx(data: &[u8]) {
    file(&forge::fatbin(&[(forge::PTX, 0, data)]));
}

/// A target from a file or from a person.
pub fn target(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    Target::lenient(&text).version();
    assert_printable(Target::lenient(&text));
    if let Some(target) = printable(text.parse::<Target>()) {
        assert_eq!(target.to_string().parse(), Ok(target));
    }
}

/// A mangled name, and its end nested in itself, which is what makes a parser backtrack.
pub fn demangle(data: &[u8]) {
    format::demangle(&String::from_utf8_lossy(data));
    format::nvidia::portable_name(&String::from_utf8_lossy(data));
    let unit = String::from_utf8_lossy(&data[data.len().saturating_sub(8)..]);
    format::demangle(&format!("_Z1f{}", unit.repeat(40)));
}

fn printable<T>(result: Result<T, FormatError>) -> Option<T> {
    result.map_err(assert_printable).ok()
}

fn assert_printable(text: impl Display) {
    assert!(!text.to_string().contains(char::is_control));
}
