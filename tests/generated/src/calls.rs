//! `docs/hip-calls.md`, from the table that the libraries are built from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use test_support::repository;

const PREAMBLE: &str = "\
# HIP calls

<!-- Generated from crates/capi/src/hip/calls.tsv by `cargo run -p generated`. -->

Every function that hipstate's stand-ins for AMD's libraries export. `hcc` is `libhip_hcc.so`, and
5, 6 and 7 are the versions of `libamdhip64.so`. A call's per-thread-stream twin (`_spt`) and its C++
overloads share its row when they behave as it does.

- **works**: it does what HIP documents, within the [limits](compatibility.md).
- **ignored**: a hint. Its arguments are checked, it succeeds, and nothing changes.
- **missing**: it is there so that programs link and load. It returns `hipErrorNotSupported`, and
  names itself on standard error.

| Missing | Why |
| --- | --- |
| `hipGraphics*`, `hipGL*`, and external memory and semaphores | They share memory with OpenGL or Vulkan on the same card |
| Profiler and tracer callbacks, `hipApiName`, `amd_dbgapi_*` | They are the hooks of AMD's own tools, which know its internals |
| `hipHcc*`, `hipModuleGetFunctionEx` | They take or give objects of HCC's own runtime |
| `__hipGetPCH` | It gives AMD's precompiled header to an old hipRTC |
| `hipMemMapArrayAsync` | It is for sparse arrays, which AMD's HIP lacks too |
| `hipMemGetHandleForAddressRange` | It gives a dma-buf to a network card's driver |
";

const STATUSES: [&str; 3] = ["works", "ignored", "missing"];

/// The name that a programmer writes.
fn plain(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params();
    let demangled = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    let demangled = demangled.and_then(|it| it.demangle_with_options(&options).ok());
    demangled.unwrap_or_else(|| symbol.trim_end_matches("_spt").into())
}

pub(crate) fn generate() -> String {
    let table = fs::read_to_string(repository("crates/capi/src/hip/calls.tsv")).unwrap();
    let mut calls = BTreeMap::<_, BTreeSet<char>>::new();
    for line in table.lines().filter(|it| !it.starts_with('#') && !it.starts_with("hipstate_")) {
        let columns: Vec<_> = line.split('\t').collect();
        let status = ["~", "-"].iter().position(|mark| columns[3].starts_with(mark));
        let key = (status.map_or(0, |at| at + 1), plain(columns[0]));
        calls.entry(key).or_default().extend(columns[2].chars());
    }
    let count = |status| calls.keys().filter(|(it, _)| *it == status).count();
    let mut page = format!(
        "{PREAMBLE}\n{} calls work, {} are ignored and {} are missing.\n\n\
         | Call | Status | Libraries |\n| --- | --- | --- |\n",
        count(0),
        count(1),
        count(2)
    );
    for ((status, name), abis) in &calls {
        let abis = String::from_iter(abis.iter().flat_map(|abi| [*abi, ' '])).replace('h', "hcc");
        page += &format!("| `{name}` | {} | {abis}|\n", STATUSES[*status]);
    }
    page
}
