//! What all C callers in the process share. It is never destroyed, so that the host's last
//! destructor can still use it.

use std::sync::{Arc, LazyLock, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use super::handles::Handles;
use crate::agent::{Agent, Place};
use crate::error::{Result, error, say};
use crate::process;
use crate::runtime::{self, Allocation, Allocations, Device, Kind, Lane, Sequence};
use crate::state::{Executable, Global, ProgramState};

pub(super) static STATE: LazyLock<ProgramState> = LazyLock::new(ProgramState::new);
pub(super) static ALLOCATIONS: LazyLock<Allocations> = LazyLock::new(Allocations::default);
pub(super) static STREAMS: Handles<Arc<Lane>> = Handles::new();
static DEVICES: OnceLock<Vec<Device>> = OnceLock::new();

/// How long `exit` waits for work in flight. A kernel may never end, and the host must.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

/// The vendor's runtime must be older than the host's static objects, to outlive their destructors.
#[used]
#[unsafe(link_section = ".init_array")]
static PRELOAD: extern "C" fn() = {
    extern "C" fn preload() {
        ProgramState::builder().preload();
    }
    preload
};

/// The first call starts the agents.
#[inline]
pub(super) fn devices() -> Result<&'static [Device]> {
    DEVICES.get().map_or_else(start, |devices| Ok(devices))
}

#[cold]
fn start() -> Result<&'static [Device]> {
    let agents = STATE.agents()?;
    ALLOCATIONS.adopt_from(agents);
    Ok(DEVICES.get_or_init(|| {
        // SAFETY: the library is never unloaded. Registered after the vendor's runtime was opened,
        // the handler runs before that runtime's destructors.
        unsafe { libc::atexit(at_exit) };
        agents.iter().map(Device::new).collect()
    }))
}

/// Lets kernels finish their output, and tells of failures that the program never asked about.
extern "C" fn at_exit() {
    if process::is_forked() {
        return;
    }
    let start = Instant::now();
    let settle = |sequence: &Arc<Sequence>| {
        while !sequence.is_idle()? && start.elapsed() < EXIT_PATIENCE {
            thread::sleep(Duration::from_micros(200));
        }
        sequence.take_error()
    };
    let failures = Sequence::all().into_iter().filter_map(|sequence| settle(&sequence).err());
    let mut failures: Vec<_> = failures.map(|error| error.to_string()).collect();
    // A GPU's fault stops every stream.
    failures.dedup();
    failures.into_iter().for_each(say);
}

/// `size` is not 0.
pub(super) fn allocate(device: &Device, kind: Kind, size: usize, flags: u32) -> Result<u64> {
    let place = if kind == Kind::Device { Place::Device } else { Place::Host };
    let memory = Arc::new(device.agent.backend().allocate(size, place)?);
    // Held so that a peer that is enabled meanwhile finds the allocation in the table.
    let peers = device.peers.lock();
    if kind == Kind::Device && !peers.is_empty() {
        let peers: Vec<_> = peers.iter().map(Agent::backend).collect();
        device.agent.backend().share(&memory, &peers)?;
    }
    let address = memory.address.get();
    match ALLOCATIONS.insert(Allocation::new(kind, &device.agent, memory, flags)) {
        Ok(()) => Ok(address),
        Err(_) => Err(error!(
            Runtime,
            "{address:#x} is still registered, though the program has released that memory"
        )),
    }
}

/// Waits for all work that may use the allocation, and gives it up. Dropping it frees it.
pub(super) fn free(address: u64, kinds: &[Kind]) -> Result<Option<Arc<Allocation>>> {
    let found = ALLOCATIONS.find(address);
    let Some((allocation, 0)) = found.filter(|(it, _)| kinds.contains(&it.kind)) else {
        return Ok(None);
    };
    let peers = devices()?[allocation.agent.index()].peers.lock().clone();
    let is_user = |agent: &Agent| {
        allocation.kind != Kind::Device || *agent == allocation.agent || peers.contains(agent)
    };
    runtime::wait_for(is_user)?;
    Ok(ALLOCATIONS.remove(address, kinds))
}

/// Finds a variable, and makes its address known as device memory.
pub(super) fn variable(executable: &Executable, name: &str) -> Result<Global> {
    executable.global(name).inspect(|&global| ALLOCATIONS.insert_symbol(executable, global))
}
