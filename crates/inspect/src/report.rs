//! What a file holds: its bundles, targets and code objects, and on request its kernels.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use serde::Serialize;

use super::binary::Binary;
use super::kernel::{self, Global, Kernel};
use super::kpack::Kpack;
use super::parallel;
use hipstate_format::nvidia::Contents;
use hipstate_format::{Container, Content, Entry, Escaped, FormatError, Target, sort};

/// How much a [`Report`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// Kernels and arguments are only counted.
    Counts,
    /// Every kernel and global is listed.
    Kernels,
    /// Each kernel's instructions are read as well, for a [`Diff`](super::Diff).
    Instructions,
}

/// The GPU code in a file.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// One row for each target, oldest processor first.
    pub targets: Vec<TargetSummary>,
    /// All bundles, whichever target was asked for, in the order of the file.
    pub bundles: Vec<Bundle>,
    /// In the order of the file.
    pub code_objects: Vec<CodeObject>,
    /// See [`Binary::kpack`].
    pub kpack: Vec<Kpack>,
    /// See [`Binary::remarks`].
    pub remarks: Vec<String>,
    /// With [`Detail::Kernels`], every code object's kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernels: Option<Vec<Kernel>>,
    /// With [`Detail::Kernels`], every code object's variables.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub globals: Option<Vec<Global>>,
}

/// The sums over one target's code objects.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct TargetSummary {
    /// As in [`CodeObject::target`].
    pub target: String,
    /// How many there are, of any format.
    pub code_objects: usize,
    /// Their unpacked size.
    pub bytes: usize,
    /// Their size in the file. A compressed bundle's size is shared out by unpacked size.
    pub stored_bytes: usize,
    /// How many kernels they define.
    pub kernels: usize,
    /// How many arguments those take, hidden ones included.
    pub args: usize,
    /// Each [`CodeObject::format`] that occurs.
    pub formats: BTreeSet<&'static str>,
    /// Each [`CodeObject::version`] that occurs.
    pub versions: BTreeSet<u8>,
}

/// One translation unit's code for all its targets. A bare code object counts as a bundle, and so
/// do the device sections of an unlinked object together.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bundle {
    /// Where it starts in the file.
    pub offset: usize,
    /// The archive member that holds it.
    pub member: Option<Arc<str>>,
    /// The ELF section that holds it. For embedded code, only if that is a usual one.
    pub section: Option<&'static str>,
    /// Whether the program keeps it as data, to load it by itself.
    pub embedded: bool,
    /// Where it lies, such as `offset 0x2000 (.hip_fatbin of blas.o)`. It is safe to print.
    pub place: String,
    /// `zlib`, `zstd` or `lz4`, if it is compressed, or else if one of its code objects is.
    pub compression: Option<&'static str>,
    /// Its unpacked size.
    pub bytes: usize,
    /// Its size in the file.
    pub stored_bytes: usize,
}

/// One bundle's code for one target.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CodeObject {
    /// An index into [`Report::bundles`].
    pub bundle: usize,
    /// The target in its ELF header, or else in its ID, or else the whole ID.
    pub target: String,
    /// Its ID as the bundle spells it.
    pub id: String,
    /// `elf`, `cubin` or `ptx`, whose kernels are read, or else `bitcode`, `spirv`, `lto`, `empty`
    /// or `unknown`.
    pub format: &'static str,
    /// The code object version, for `elf`.
    pub version: Option<u8>,
    /// Where it starts in the file, unless it is compressed.
    pub offset: Option<usize>,
    /// Its unpacked size.
    pub bytes: usize,
    /// Its size in the file, as in [`TargetSummary::stored_bytes`].
    pub stored_bytes: usize,
    /// How many kernels it defines.
    pub kernels: usize,
    /// How many arguments those take, hidden ones included.
    pub args: usize,
    /// Its header, by which the page filters.
    #[cfg(feature = "tools")]
    #[serde(skip)]
    #[doc(hidden)]
    pub entry: Entry<'static>,
}

impl Bundle {
    pub(super) fn of(container: &Container<'_>) -> Self {
        let embedded = container.embedded.as_ref();
        let holders = [
            embedded.and_then(|it| it.symbol.as_deref()),
            embedded.and_then(|it| it.section.as_deref()).or(container.section),
            container.member.as_deref(),
        ];
        let holders = holders.into_iter().flatten().collect::<Vec<_>>().join(" of ");
        let mut place = format!("offset {:#x}", container.range.start);
        if !holders.is_empty() {
            place += &format!(" ({})", Escaped(&holders));
        }
        Self {
            place,
            embedded: embedded.is_some(),
            offset: container.range.start,
            member: container.member.clone(),
            section: container.section,
            compression: container.compression(),
            bytes: container.unpacked_len(),
            stored_bytes: container.stored_len(),
        }
    }
}

impl CodeObject {
    /// All that the container says of it.
    fn of(bundle: usize, container: &Container<'_>, entry: &Entry<'_>, bytes: usize) -> Self {
        let (mut stored_bytes, is_packed_whole) = (entry.data.len(), container.is_packed_whole());
        if is_packed_whole {
            let weighted = bytes as u128 * container.stored_len() as u128;
            stored_bytes = (weighted / container.unpacked_len().max(1) as u128) as usize;
        }
        let is_plain = !is_packed_whole && entry.packing.is_none();
        Self {
            bundle,
            target: entry.label(),
            id: entry.id.to_string(),
            format: format_name(entry.content),
            version: None,
            offset: is_plain.then_some(container.range.start + entry.range.start),
            bytes,
            stored_bytes: if is_plain { bytes } else { stored_bytes },
            kernels: 0,
            args: 0,
            #[cfg(feature = "tools")]
            entry: entry.header(),
        }
    }
}

/// What was read from one entry.
struct Reading {
    code_object: CodeObject,
    kernels: Vec<Kernel>,
    globals: Vec<Global>,
}

impl Binary<'_> {
    /// Reads the metadata of every code object, or of those for `target`.
    ///
    /// `gfx90a` takes in its code in every mode, and `gfx90a:xnack-` the code that does not
    /// contradict it. In a bundle that has no such code, generic code for the processor counts.
    /// Likewise `sm_90` takes in `sm_90a`, and failing both means what that GPU would load.
    pub fn report(&self, target: Option<&Target>, detail: Detail) -> Result<Report, FormatError> {
        let (mut report, parts) = self.report_in_parts(target, detail)?;
        if let Some(kernels) = &mut report.kernels {
            kernels.reserve_exact(parts.iter().map(Vec::len).sum());
            parts.into_iter().for_each(|part| kernels.extend(part));
        }
        Ok(report)
    }

    /// The same, with each code object's kernels left apart, since joining them takes one thread.
    #[doc(hidden)]
    pub fn report_in_parts(
        &self,
        target: Option<&Target>,
        detail: Detail,
    ) -> Result<(Report, Vec<Vec<Kernel>>), FormatError> {
        let bundles: Vec<_> = self.code.containers.iter().map(Bundle::of).collect();
        let readings = self.visit_all(|index, entries| {
            let container = &self.code.containers[index];
            let read = |&(_, entry): &(usize, &Entry<'_>)| {
                let code = entry.unpack()?;
                let listed = CodeObject::of(index, container, entry, code.len());
                read(listed, entry, &code, detail).map_err(|error| entry.locate(error))
            };
            let wanted = self.wanted(entries, target);
            // A thread that waits for others takes on further bundles, and would keep this one
            // unpacked meanwhile.
            let in_parallel = !container.is_packed_whole();
            let mut readings = Vec::new();
            if in_parallel {
                for reading in parallel::map(&wanted, read) {
                    readings.push(reading?);
                }
            } else {
                for entry in &wanted {
                    readings.push(read(entry)?);
                }
            }
            // A bundle's targets have the same kernels.
            let mut kernels = Vec::new();
            readings.iter_mut().for_each(|reading| kernels.extend(&mut reading.kernels));
            kernel::demangle_all(kernels, in_parallel);
            Ok(readings)
        })?;

        let (mut code_objects, mut parts, mut globals) = (Vec::new(), Vec::new(), Vec::new());
        for mut reading in readings.into_iter().flatten() {
            let code_object = code_objects.len();
            code_objects.push(reading.code_object);
            reading.kernels.iter_mut().for_each(|kernel| kernel.code_object = code_object);
            parts.push(reading.kernels);
            globals.extend(reading.globals.into_iter().map(|g| Global { code_object, ..g }));
        }
        let targets = summarize(&code_objects);
        let (kpack, remarks) = (self.kpack(), self.remarks());
        let (kernels, globals) =
            (detail != Detail::Counts).then_some((Vec::new(), globals)).unzip();
        Ok((Report { targets, bundles, code_objects, kpack, remarks, kernels, globals }, parts))
    }
}

fn read(
    mut code_object: CodeObject,
    entry: &Entry<'_>,
    code: &[u8],
    detail: Detail,
) -> Result<Reading, FormatError> {
    let (mut kernels, mut globals) = (Vec::new(), Vec::new());
    if entry.claims_code_object() {
        let object = hipstate_format::CodeObject::parse(code)?;
        let metadata = object.kernels()?;
        code_object.version = Some(object.version());
        code_object.kernels = metadata.len();
        code_object.args = metadata.iter().map(|kernel| kernel.layout.arguments().len()).sum();
        if detail != Detail::Counts {
            (kernels, globals) = kernel::list(entry, &object, metadata)?;
        }
    } else if entry.content.is_nvidia() {
        let contents = Contents::of(code)?;
        let layouts = contents.kernels.iter().map(|kernel| &kernel.metadata.layout);
        code_object.kernels = layouts.len();
        code_object.args = layouts.map(|layout| layout.arguments().len()).sum();
        if detail != Detail::Counts {
            (kernels, globals) = kernel::list_nvidia(entry, contents);
        }
    }
    if detail == Detail::Instructions && !kernels.is_empty() {
        let hashes = hipstate_format::fingerprints(code)?;
        for kernel in &mut kernels {
            kernel.instructions = hashes.get(&*kernel.name).copied();
        }
    }
    Ok(Reading { code_object, kernels, globals })
}

fn format_name(content: Content) -> &'static str {
    match content {
        Content::CodeObject(_) => "elf",
        Content::Bitcode => "bitcode",
        Content::Spirv => "spirv",
        Content::Cubin { .. } => "cubin",
        Content::Ptx { .. } => "ptx",
        Content::Lto => "lto",
        Content::Empty => "empty",
        Content::Unknown => "unknown",
    }
}

fn summarize(code_objects: &[CodeObject]) -> Vec<TargetSummary> {
    let (mut rows, mut places) = (Vec::<TargetSummary>::new(), HashMap::<&str, usize>::new());
    for object in code_objects {
        let place = *places.entry(&object.target).or_insert(rows.len());
        if place == rows.len() {
            rows.push(TargetSummary { target: object.target.clone(), ..Default::default() });
        }
        let row = &mut rows[place];
        row.code_objects += 1;
        row.bytes += object.bytes;
        row.stored_bytes += object.stored_bytes;
        row.kernels += object.kernels;
        row.args += object.args;
        row.formats.insert(object.format);
        row.versions.extend(object.version);
    }
    let age = |row: &TargetSummary| {
        let target = Target::lenient(&row.target);
        (target.version().ok_or(()), target.nvidia().map(|arch| (!arch.real, arch)))
    };
    sort::by(&mut rows, |a, b| (age(a), &a.target).cmp(&(age(b), &b.target)));
    rows
}
