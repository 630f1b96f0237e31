//! Kernels and device globals, as a report lists them.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;

use super::occupancy::{self, Occupancy};
use super::parallel;
use hipstate_format::nvidia::Contents;
use hipstate_format::{Argument, CodeObject, Entry, FormatError, KernelMetadata};
use hipstate_format::{Symbol, SymbolKind, demangle};

/// One kernel in one code object.
///
/// NVIDIA's registers, shared memory, stack, warp and block go under AMD's names here, with the
/// values that `cuobjdump` prints. PTX has no registers or memory until it is compiled.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Kernel {
    /// Its name as the compiler mangled it.
    pub name: Arc<str>,
    /// Its name as the source spells it.
    pub demangled: Arc<str>,
    /// The target of its code object.
    pub target: Arc<str>,
    /// An index into [`Report::code_objects`](super::Report::code_objects).
    pub code_object: usize,
    /// The bytes of its kernarg segment.
    pub kernarg_size: usize,
    /// The alignment of that segment.
    pub kernarg_alignment: usize,
    /// Its explicit arguments, then its hidden ones.
    pub args: Vec<Argument>,
    /// Vector registers for each work-item. From gfx90a on, this includes the `agprs`.
    pub vgprs: u32,
    /// Accumulation registers for each work-item.
    pub agprs: u32,
    /// Scalar registers for each wave.
    pub sgprs: u32,
    /// How often it spills a vector register. In a cubin, refills count too.
    pub vgpr_spills: u32,
    /// How often it spills a scalar register.
    pub sgpr_spills: u32,
    /// Shared memory for each workgroup, without what a launch adds.
    pub lds_bytes: u32,
    /// Private memory for each work-item, without a dynamic stack.
    pub scratch_bytes: u32,
    /// In a cubin, the size of constant bank 0, which holds the arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub constant_bytes: Option<u64>,
    /// Whether its stack has no size known at compile time.
    pub dynamic_stack: bool,
    /// The work-items in a wave.
    pub wave_size: u32,
    /// The most work-items that a workgroup may have.
    pub max_workgroup_size: u32,
    /// Its machine code without the functions that it calls, if a symbol gives the size.
    pub code_bytes: Option<u64>,
    /// `None` for a processor whose resources we do not know.
    pub occupancy: Option<Occupancy>,
    /// With [`Detail::Instructions`](super::Detail::Instructions), a hash of them.
    #[serde(skip)]
    pub(super) instructions: Option<u64>,
}

/// A variable that a code object defines or needs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Global {
    /// Its name as the compiler mangled it.
    pub name: String,
    /// The target of its code object.
    pub target: Arc<str>,
    /// An index into [`Report::code_objects`](super::Report::code_objects).
    pub code_object: usize,
    /// Whether the code object defines it. Otherwise the runtime binds it to a host variable,
    /// or NVIDIA's device link must supply it.
    pub defined: bool,
    /// Its size in bytes, or zero if undefined.
    pub size: u64,
}

/// The caller fills in `code_object`, and [`demangle_all`] fills in `demangled`.
pub(super) fn list(
    entry: &Entry<'_>,
    object: &CodeObject<'_>,
    metadata: Vec<KernelMetadata<'_>>,
) -> Result<(Vec<Kernel>, Vec<Global>), FormatError> {
    let imports = object.imports()?;
    // Until the link, any undefined symbol may be needed.
    let is_needed = |name| !object.is_linked() || imports.binary_search(&name).is_ok();
    // Globals come first, by name, and then code, by the hash of its name.
    let symbols = object.symbols_by(|symbol| match symbol.kind {
        SymbolKind::KernelDescriptor if symbol.name.ends_with(".kd") => None,
        SymbolKind::KernelDescriptor | SymbolKind::Function => Some(hash(symbol.name)),
        SymbolKind::Undefined { .. } if !is_needed(symbol.name) => None,
        _ => Some(0),
    })?;
    let target: Arc<str> = entry.label().into();
    let kernels = metadata.into_iter().map(|kernel| Kernel {
        code_bytes: code_bytes(object, &symbols, &kernel),
        occupancy: entry.target.as_ref().and_then(|target| occupancy::of(target, &kernel)),
        ..described(kernel, &target)
    });
    let globals = symbols.iter().filter_map(|(_, symbol)| {
        let defined = match symbol.kind {
            SymbolKind::Variable => true,
            SymbolKind::Undefined { .. } => false,
            _ => return None,
        };
        let (name, target) = (symbol.name.into(), target.clone());
        Some(Global { name, target, code_object: 0, defined, size: symbol.size })
    });
    Ok((kernels.collect(), globals.collect()))
}

/// As [`list`], for a cubin or PTX.
pub(super) fn list_nvidia(entry: &Entry<'_>, contents: Contents<'_>) -> (Vec<Kernel>, Vec<Global>) {
    let target: Arc<str> = entry.label().into();
    let kernels = contents.kernels.into_iter().map(|kernel| Kernel {
        constant_bytes: kernel.constant_bytes,
        code_bytes: kernel.code_bytes,
        ..described(kernel.metadata, &target)
    });
    let globals = contents.variables.iter().map(|variable| Global {
        name: variable.name.into(),
        target: target.clone(),
        code_object: 0,
        defined: variable.size.is_some(),
        size: variable.size.unwrap_or(0),
    });
    (kernels.collect(), globals.collect())
}

fn described(kernel: KernelMetadata<'_>, target: &Arc<str>) -> Kernel {
    let name: Arc<str> = kernel.name.as_ref().into();
    Kernel {
        name: name.clone(),
        demangled: name,
        target: target.clone(),
        code_object: 0,
        kernarg_size: kernel.layout.size(),
        kernarg_alignment: kernel.layout.alignment(),
        args: kernel.layout.into_arguments(),
        vgprs: kernel.vgpr_count,
        agprs: kernel.agpr_count,
        sgprs: kernel.sgpr_count,
        vgpr_spills: kernel.vgpr_spill_count,
        sgpr_spills: kernel.sgpr_spill_count,
        lds_bytes: kernel.group_segment_size,
        scratch_bytes: kernel.private_segment_size,
        dynamic_stack: kernel.uses_dynamic_stack,
        wave_size: kernel.wavefront_size,
        max_workgroup_size: kernel.max_flat_workgroup_size,
        constant_bytes: None,
        code_bytes: None,
        occupancy: None,
        instructions: None,
    }
}

/// Never zero.
fn hash(name: &str) -> u64 {
    FxBuildHasher.hash_one(name) | 1
}

fn code_bytes(
    object: &CodeObject<'_>,
    sorted: &[(u64, Symbol<'_>)],
    kernel: &KernelMetadata<'_>,
) -> Option<u64> {
    let name = kernel.symbol.strip_suffix(".kd").unwrap_or(&kernel.symbol);
    let found = sorted.binary_search_by_key(&(hash(name), name), |(hash, it)| (*hash, it.name));
    let (_, symbol) = &sorted[found.ok()?];
    let header = match symbol.kind {
        SymbolKind::KernelDescriptor => object.descriptor_at(symbol).ok()?.entry_offset(),
        _ => 0,
    };
    // Hand-written assembly often leaves the size out.
    symbol.size.checked_sub(header as u64).filter(|&size| size != 0)
}

/// Demangles each name once, and has all kernels of that name share both forms.
pub(super) fn demangle_all(mut kernels: Vec<&mut Kernel>, in_parallel: bool) {
    let (mut indexes, mut names) = (FxHashMap::default(), Vec::new());
    let index = |kernel: &&mut Kernel| {
        *indexes.entry(kernel.name.clone()).or_insert_with(|| {
            names.push(kernel.name.clone());
            names.len() - 1
        })
    };
    let indexes: Vec<_> = kernels.iter().map(index).collect();
    let demangled = |name: &Arc<str>| Arc::<str>::from(demangle(name));
    let demangled = match in_parallel {
        true => parallel::map(&names, demangled),
        false => names.iter().map(demangled).collect(),
    };
    for (kernel, index) in kernels.iter_mut().zip(indexes) {
        (kernel.name, kernel.demangled) = (names[index].clone(), demangled[index].clone());
    }
}
