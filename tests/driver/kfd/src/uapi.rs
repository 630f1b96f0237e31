//! The arguments of KFD's ioctls, as in Linux's `kfd_ioctl.h`, up to the last field that is used.

pub(crate) const VRAM: u32 = 1 << 0;
pub(crate) const USERPTR: u32 = 1 << 2;
pub(crate) const DOORBELL: u32 = 1 << 3;
pub(crate) const AQL_QUEUE_MEMORY: u32 = 1 << 27;
pub(crate) const PUBLIC: u32 = 1 << 29;
pub(crate) const EXECUTABLE: u32 = 1 << 30;
pub(crate) const WRITABLE: u32 = 1 << 31;

pub(crate) const COMPUTE_AQL_QUEUE: u32 = 2;

pub(crate) const SIGNAL_EVENT: u32 = 0;
pub(crate) const HARDWARE_EXCEPTION_EVENT: u32 = 3;
pub(crate) const MEMORY_EVENT: u32 = 8;

/// The top bits of an `mmap` offset say what it maps, and the next ones name the GPU.
pub(crate) const DOORBELL_OFFSET: u64 = 3 << 62;
pub(crate) const EVENTS_OFFSET: u64 = 2 << 62;
pub(crate) const GPU_ID_SHIFT: u32 = 46;

#[repr(C)]
pub(crate) struct CreateQueue {
    pub(crate) ring: u64,
    pub(crate) write_index: u64,
    pub(crate) read_index: u64,
    pub(crate) doorbell_offset: u64,
    _ring_size: u32,
    pub(crate) gpu_id: u32,
    pub(crate) kind: u32,
    _percentage_and_priority: [u32; 2],
    pub(crate) id: u32,
    _end_of_pipe_buffer: [u64; 2],
    pub(crate) save_area: u64,
}

#[repr(C)]
pub(crate) struct ClockCounters {
    pub(crate) gpu: u64,
    pub(crate) cpu: u64,
    pub(crate) system: u64,
    pub(crate) system_frequency: u64,
}

#[repr(C)]
pub(crate) struct Apertures {
    pub(crate) lds: [u64; 2],
    pub(crate) scratch: [u64; 2],
    pub(crate) gpuvm: [u64; 2],
    pub(crate) gpu_id: u32,
}

#[repr(C)]
pub(crate) struct GetApertures {
    pub(crate) list: *mut Apertures,
    pub(crate) count: u32,
}

#[repr(C)]
pub(crate) struct TileConfig {
    pub(crate) lists: [*mut u32; 2],
    pub(crate) counts: [u32; 2],
    pub(crate) gpu_id: u32,
    pub(crate) address_config: u32,
    pub(crate) banks_and_ranks: [u32; 2],
}

#[repr(C)]
pub(crate) struct AvailableMemory {
    pub(crate) bytes: u64,
    pub(crate) gpu_id: u32,
}

#[repr(C)]
pub(crate) struct RuntimeEnable {
    _debugger_data: u64,
    _mode: u32,
    pub(crate) capabilities: u32,
}

#[repr(C)]
pub(crate) struct Allocate {
    pub(crate) address: u64,
    pub(crate) size: u64,
    pub(crate) handle: u64,
    /// For `USERPTR` the host address goes in. Otherwise an offset for `mmap` comes out.
    pub(crate) offset: u64,
    pub(crate) gpu_id: u32,
    pub(crate) flags: u32,
}

pub(crate) const SVM_SET_ATTRIBUTES: u32 = 0;
/// The two attributes that let a GPU, whose ID is the value, reach a range.
pub(crate) const SVM_ACCESS: [u32; 2] = [2, 3];

#[repr(C)]
pub(crate) struct Svm {
    pub(crate) start: u64,
    pub(crate) size: u64,
    pub(crate) operation: u32,
    pub(crate) count: u32,
    /// Each is a kind and a value.
    pub(crate) attributes: [[u32; 2]; 0],
}

#[repr(C)]
pub(crate) struct Map {
    pub(crate) handle: u64,
    pub(crate) gpu_ids: *const u32,
    pub(crate) count: u32,
    pub(crate) done: u32,
}

#[repr(C)]
pub(crate) struct CreateEvent {
    /// The first call passes the handle of the page of mailboxes.
    pub(crate) page: u64,
    pub(crate) trigger_data: u32,
    pub(crate) kind: u32,
    pub(crate) auto_reset: u32,
    _node: u32,
    pub(crate) id: u32,
    pub(crate) slot: u32,
}

/// A union: a memory fault, a hardware exception, or in its first word a signal event's age.
pub(crate) type EventPayload = [u64; 4];

#[repr(C)]
pub(crate) struct EventData {
    pub(crate) payload: EventPayload,
    _extension: u64,
    pub(crate) id: u32,
}

#[repr(C)]
pub(crate) struct WaitEvents {
    pub(crate) events: *mut EventData,
    pub(crate) count: u32,
    pub(crate) all: u32,
    pub(crate) milliseconds: u32,
    pub(crate) timed_out: u32,
}

#[repr(C)]
pub(crate) struct SetMask {
    pub(crate) queue: u32,
    pub(crate) bits: u32,
    pub(crate) words: *const u32,
}

#[repr(C)]
pub(crate) struct DmabufInfo {
    pub(crate) size: u64,
    _metadata: u64,
    pub(crate) metadata_size: u32,
    pub(crate) gpu_id: u32,
    pub(crate) flags: u32,
    pub(crate) file: i32,
}

#[repr(C)]
pub(crate) struct ImportDmabuf {
    pub(crate) address: u64,
    pub(crate) handle: u64,
    _gpu_id: u32,
    pub(crate) file: i32,
}

#[repr(C)]
pub(crate) struct ExportDmabuf {
    pub(crate) handle: u64,
    _flags: u32,
    pub(crate) file: i32,
}

/// This and the next are only in AMD's own build of the driver.
#[repr(C)]
pub(crate) struct ExportHandle {
    pub(crate) handle: u64,
    pub(crate) name: [u32; 4],
    _gpu_id: u32,
    pub(crate) flags: u32,
}

#[repr(C)]
pub(crate) struct ImportHandle {
    pub(crate) handle: u64,
    pub(crate) address: u64,
    pub(crate) offset: u64,
    pub(crate) name: [u32; 4],
    _gpu_id: u32,
    pub(crate) flags: u32,
}
