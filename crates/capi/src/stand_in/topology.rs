//! The files that AMD's kernel driver would have in sysfs, if the software agents were its GPUs.

use std::ffi::{CString, c_char};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io, ptr, thread};

use hipstate_core::agent::Properties;
use hipstate_core::error::{Error, contain, say};

use crate::shared::{CONTEXT, own_folder};

pub(super) const VENDOR_ID: u16 = 0x1002;
const FIRST_RENDER_MINOR: usize = 128;
/// The kind of heap that the host can see all of.
const PUBLIC_FRAME_BUFFER: u32 = 1;

/// None, if the process would run on a GPU.
pub(super) fn agents() -> &'static [Properties] {
    static AGENTS: OnceLock<Vec<Properties>> = OnceLock::new();
    AGENTS.get_or_init(|| CONTEXT.state.software_agents().unwrap_or_default())
}

pub(super) fn unique_id(agent: &Properties) -> u64 {
    u64::from_str_radix(&String::from_utf8_lossy(&agent.card.uuid), 16).unwrap_or(0)
}

/// The folder that holds `kfd` and `amdgpu`, or null.
#[unsafe(no_mangle)]
extern "C" fn hipstate_private_topology() -> *const c_char {
    static FOLDER: OnceLock<Option<CString>> = OnceLock::new();
    let make = || {
        let cache = own_folder().filter(|_| !agents().is_empty())?;
        let unwritten = |cause| say(format_args!("cannot show the agents in sysfs: {cause}"));
        CString::new(
            write(&cache, &files(agents())).map_err(unwritten).ok()?.into_os_string().into_vec(),
        )
        .ok()
    };
    let folder = contain(|| Ok::<_, Error>(FOLDER.get_or_init(make).as_ref()));
    folder.ok().flatten().map_or(ptr::null(), |folder| folder.as_ptr())
}

/// Into a folder that is named by its contents, and appears whole.
fn write(cache: &Path, files: &[(String, String)]) -> io::Result<PathBuf> {
    let key = BuildHasherDefault::<DefaultHasher>::default().hash_one(files);
    let folder = cache.join(format!("sysfs/{key:016x}"));
    if folder.exists() {
        return Ok(folder);
    }
    let unfinished = folder.with_extension(std::process::id().to_string());
    for (name, text) in files {
        let path = unfinished.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&unfinished))?;
        fs::write(path, format!("{text}\n"))?;
    }
    // Another process may have been first.
    fs::rename(&unfinished, &folder).or_else(|_| fs::remove_dir_all(&unfinished))?;
    Ok(folder)
}

/// Node 0 is the CPU.
fn files(agents: &[Properties]) -> Vec<(String, String)> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let host = format!(
        "cpu_cores_count {cores}\nsimd_count 0\nmem_banks_count 0\ngfx_target_version 0\nvendor_id 0\ndevice_id 0"
    );
    let mut files = vec![
        ("amdgpu/initstate".into(), "live".into()),
        ("kfd/kfd/topology/generation_id".into(), "1".into()),
    ];
    let mut add = |node: usize, name: &str, text: String| {
        files.push((format!("kfd/kfd/topology/nodes/{node}/{name}"), text));
    };
    add(0, "gpu_id", "0".into());
    add(0, "name", String::new());
    add(0, "properties", host);
    for (node, agent) in (1..).zip(agents) {
        let bank = format!("heap_type {PUBLIC_FRAME_BUFFER}\nsize_in_bytes {}", agent.memory_size);
        add(node, "gpu_id", node.to_string());
        add(node, "name", agent.name.clone());
        add(node, "properties", properties(agent, node));
        add(node, "mem_banks/0/properties", bank);
    }
    files
}

fn properties(agent: &Properties, node: usize) -> String {
    let (major, minor, stepping) = agent.target.version().unwrap_or_default();
    // On RDNA, what HIP counts as a compute unit is two of the driver's.
    let (simds, simds_per_unit) = (agent.compute_units * 4, agent.wave_size / 16);
    let lines: [(&str, u64); 17] = [
        ("cpu_cores_count", 0),
        ("simd_count", simds.into()),
        ("mem_banks_count", 1),
        ("caches_count", 0),
        ("io_links_count", 0),
        ("max_waves_per_simd", (agent.waves_per_compute_unit / 4).into()),
        ("lds_size_in_kb", (agent.shared_memory_size >> 10).into()),
        ("wave_front_size", agent.wave_size.into()),
        ("simd_per_cu", simds_per_unit.into()),
        ("gfx_target_version", (major * 10_000 + minor * 100 + stepping).into()),
        ("vendor_id", VENDOR_ID.into()),
        ("device_id", 0),
        ("location_id", agent.card.pci_location.into()),
        ("domain", agent.card.pci_domain.into()),
        ("drm_render_minor", (FIRST_RENDER_MINOR + node - 1) as u64),
        ("unique_id", unique_id(agent)),
        ("max_engine_clk_fcompute", agent.card.clock_mhz.into()),
    ];
    lines.map(|(name, value)| format!("{name} {value}")).join("\n")
}
