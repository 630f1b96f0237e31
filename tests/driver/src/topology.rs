//! The files that KFD keeps under `/sys/devices/virtual/kfd/kfd/topology`.
//!
//! The CPUs come first, and each GPU hangs off one of them by PCIe.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, process, thread};

use test_support::cache;

use crate::settings::{FIRST_GPU_ID, Gpu, Settings};

const SRAM_ECC: u64 = 1 << 26;
const SVM: u64 = 1 << 27;
const DEBUG_FIRMWARE: u64 = 1 << 29;

const HYPERTRANSPORT: u64 = 1;
const PCIE: u64 = 2;
/// A link's flags: that there are flags, and that it has neither 32-bit nor 64-bit atomics.
const NO_ATOMICS: u64 = 0b1101;

/// Returns the folder for this machine, and writes it first if the cache lacks it.
pub(crate) fn write(settings: &Settings) -> PathBuf {
    let mut files = Files::default();
    files.add("system_properties", &[("platform_oem", 0)]);
    files.0.push(("generation_id".into(), "1\n".into()));
    let cpus = 1 + settings.gpus.iter().map(|gpu| gpu.cpu).max().unwrap_or(0);
    for cpu in 0..cpus {
        let others = (0..cpus).filter(|other| *other != cpu).map(|other| (other, HYPERTRANSPORT));
        // A CPU has a link only to a GPU whose memory it can map.
        let gpus =
            (cpus..).zip(&settings.gpus).filter(|(_, gpu)| settings.large_bar && gpu.cpu == cpu);
        files.cpu(cpu, others.chain(gpus.map(|(node, _)| (node, PCIE))).collect());
    }
    for (index, gpu) in (0..).zip(&settings.gpus) {
        files.gpu(cpus + index, 1 + index, gpu, settings);
    }

    let mut key = DefaultHasher::new();
    files.0.hash(&mut key);
    let folder = cache(format!("topologies/{:016x}", key.finish()));
    if !folder.exists() {
        let unfinished =
            folder.with_extension(format!("{}-{:?}", process::id(), thread::current().id()));
        files.write(&unfinished);
        if fs::rename(&unfinished, &folder).is_err() {
            // Another test was quicker.
            fs::remove_dir_all(unfinished).unwrap();
        }
    }
    folder
}

#[derive(Default)]
struct Files(Vec<(String, String)>);

impl Files {
    fn add(&mut self, path: &str, properties: &[(&str, u64)]) {
        let lines = properties.iter().map(|(name, value)| format!("{name} {value}\n"));
        self.0.push((path.into(), lines.collect()));
    }

    fn part(&mut self, node: u64, part: &str, properties: &[(&str, u64)]) {
        self.add(&format!("nodes/{node}/{part}/properties"), properties);
    }

    fn memory(&mut self, node: u64, heap_type: u64, bytes: u64) {
        let bank = [
            ("heap_type", heap_type),
            ("size_in_bytes", bytes),
            ("width", 64),
            ("mem_clk_max", 1600),
        ];
        self.part(node, "mem_banks/0", &bank);
    }

    fn cache(&mut self, node: u64, level: u64, kibibytes: u64, line: u64, kind: u64) {
        let cache =
            [("level", level), ("size", kibibytes), ("cache_line_size", line), ("type", kind)];
        self.part(node, &format!("caches/{}", level - 1), &cache);
    }

    fn link(&mut self, index: u64, [from, to]: [u64; 2], kind: u64, flags: u64) {
        let link = [
            ("type", kind),
            ("node_from", from),
            ("node_to", to),
            ("weight", 20),
            ("flags", flags),
        ];
        self.part(from, &format!("io_links/{index}"), &link);
    }

    /// `links` are the node at the other end, and the kind.
    fn cpu(&mut self, node: u64, links: Vec<(u64, u64)>) {
        let properties = [
            ("cpu_cores_count", 1),
            ("simd_count", 0),
            ("mem_banks_count", 1),
            ("caches_count", 1),
            ("io_links_count", links.len() as u64),
            ("cpu_core_id_base", 0),
        ];
        self.add(&format!("nodes/{node}/properties"), &properties);
        self.0.push((format!("nodes/{node}/gpu_id"), "0\n".into()));
        self.memory(node, 0, 16 << 30);
        self.cache(node, 1, 32, 64, 5);
        (0..).zip(links).for_each(|(index, (to, kind))| self.link(index, [node, to], kind, 0));
    }

    fn gpu(&mut self, node: u64, number: u64, gpu: &Gpu, settings: &Settings) {
        let [major, minor, stepping] = gpu.version().map(u64::from);
        let doorbell_type = if major >= 9 { 2 } else { 1 };
        // The gfx906 is a Radeon VII, which has none.
        let has_ecc = major == 9 && (minor >= 4 || matches!(stepping, 8 | 10));
        let capability = doorbell_type << 12
            | if has_ecc { SRAM_ECC } else { 0 }
            | if settings.svm { SVM } else { 0 }
            | if settings.recent_kernel && major >= 9 { DEBUG_FIRMWARE } else { 0 };
        let simds_per_cu = if major >= 10 { 2 } else { 4 };
        let properties = [
            ("cpu_cores_count", 0),
            ("simd_count", 8 * simds_per_cu),
            ("mem_banks_count", 1),
            ("caches_count", 2),
            ("io_links_count", 1),
            ("simd_id_base", 0x8000_1000 * number),
            ("max_waves_per_simd", crate::RESIDENT_WAVES as u64 / (8 * simds_per_cu)),
            ("lds_size_in_kb", 64),
            ("wave_front_size", if major >= 10 { 32 } else { 64 }),
            ("array_count", 2),
            ("simd_arrays_per_engine", 1),
            ("cu_per_simd_array", 4),
            ("simd_per_cu", simds_per_cu),
            ("max_slots_scratch_cu", 32),
            ("gfx_target_version", major * 10000 + minor * 100 + stepping),
            ("vendor_id", 0x1002),
            // In no table of the thunk's, which therefore believes `gfx_target_version`.
            ("device_id", 0x7777),
            ("location_id", number << 8),
            ("drm_render_minor", 127 + number),
            ("num_sdma_engines", 2),
            ("num_sdma_queues_per_engine", 8),
            ("num_cp_queues", 24),
            ("num_gws", if major >= 9 { 64 } else { 0 }),
            ("max_engine_clk_fcompute", 1700),
            // Above this, ROCr 6.3 gives gfx94x a second kind of scratch, which no firmware had then.
            ("fw_version", 999),
            ("capability", capability),
            ("unique_id", number),
            ("num_xcc", 1),
        ];
        self.add(&format!("nodes/{node}/properties"), &properties);
        let id = u64::from(FIRST_GPU_ID) + number - 1;
        self.0.push((format!("nodes/{node}/gpu_id"), format!("{id}\n")));
        self.memory(node, if settings.large_bar { 1 } else { 2 }, gpu.memory);
        self.cache(node, 1, 16, gpu.cache_line(), 9);
        self.cache(node, 2, 8192, gpu.cache_line(), 9);
        self.link(0, [node, gpu.cpu], PCIE, if gpu.has_atomics { 0 } else { NO_ATOMICS });
    }

    fn write(&self, folder: &Path) {
        for (path, text) in &self.0 {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
    }
}
