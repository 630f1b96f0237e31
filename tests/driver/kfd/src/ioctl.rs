//! KFD's ioctls, by number.

use std::ffi::c_void;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use executor::{PRIVATE_APERTURE, SHARED_APERTURE};
use test_driver::Call;
use test_driver::log::Record;

use crate::gpu::Gpu;
use crate::kfd::Kfd;
use crate::memory::Allocation;
use crate::os::{self, Errno};
use crate::queue::Queue;
use crate::{sharing, uapi};

pub(crate) type Answer = Result<(), Errno>;

/// # Safety
///
/// `argument` points to the structure of that ioctl, whose own pointers are valid too.
pub(crate) unsafe fn answer(kfd: &'static Kfd, number: u8, argument: *mut c_void) -> Answer {
    // SAFETY: each handler takes the structure that `kfd_ioctl.h` gives for its number.
    unsafe {
        match number {
            0x01 => version(kfd, &mut *argument.cast()),
            0x02 => create_queue(kfd, &mut *argument.cast()),
            0x03 => destroy_queue(kfd, *argument.cast()),
            0x05 => clock_counters(&mut *argument.cast()),
            0x08 => create_event(kfd, &mut *argument.cast()),
            0x09 => kfd.events.destroy(*argument.cast()),
            0x0a => kfd.events.set(*argument.cast()),
            0x0b => kfd.events.reset(*argument.cast()),
            0x0c => wait_events(kfd, &mut *argument.cast()),
            0x12 => tile_config(kfd, &mut *argument.cast()),
            0x14 => apertures(kfd, &mut *argument.cast()),
            0x16 => allocate(kfd, &mut *argument.cast()),
            0x17 => free(kfd, *argument.cast()),
            0x18 => map(kfd, &mut *argument.cast()),
            0x19 => unmap(kfd, &mut *argument.cast()),
            0x1a => set_mask(kfd, &*argument.cast()),
            0x1c => sharing::describe(kfd, &mut *argument.cast()),
            0x1d => sharing::import(kfd, &mut *argument.cast()),
            0x1e => attach_barrier(kfd, &mut *argument.cast()),
            0x20 if kfd.settings.svm => share_range(kfd, argument.cast()),
            0x21 => xnack_mode(kfd, &mut *argument.cast()),
            0x23 => available_memory(kfd, &mut *argument.cast()),
            0x24 => sharing::export(kfd, &mut *argument.cast()),
            0x25 if kfd.settings.recent_kernel => runtime_enable(&mut *argument.cast()),
            0x80 => sharing::open_handle(kfd, &mut *argument.cast()),
            0x81 => sharing::make_handle(kfd, &mut *argument.cast()),
            // Memory policy, queue update, scratch address, trap handler and VM.
            0x04 | 0x07 | 0x11 | 0x13 | 0x15 => Ok(()),
            _ => Err(libc::EINVAL),
        }
    }
}

fn version(kfd: &Kfd, version: &mut [u32; 2]) -> Answer {
    *version = [1, if kfd.settings.recent_kernel { 15 } else { 11 }];
    Ok(())
}

fn runtime_enable(arguments: &mut uapi::RuntimeEnable) -> Answer {
    // The kernel dumps the GPU's core itself, so ROCr writes no file of its own.
    arguments.capabilities = 1 << 31;
    Ok(())
}

fn clock_counters(counters: &mut uapi::ClockCounters) -> Answer {
    let now = os::nanoseconds();
    let gpu = now / os::NANOSECONDS_PER_GPU_TICK;
    *counters = uapi::ClockCounters { gpu, cpu: now, system: now, system_frequency: 1_000_000_000 };
    Ok(())
}

/// AMD's HIP sets up image support whether or not a program uses it, and that needs a valid layout.
unsafe fn tile_config(kfd: &Kfd, config: &mut uapi::TileConfig) -> Answer {
    const LINEAR_ALIGNED: u32 = 1 << 2;
    let has_tables = kfd.gpu(config.gpu_id)?.major < 9;
    config.address_config = if has_tables { 0x2201_1003 } else { 0x2a11_4042 };
    config.banks_and_ranks = [2, 0];
    for (index, (len, mode)) in [(32, LINEAR_ALIGNED), (16, 0)].into_iter().enumerate() {
        config.counts[index] = if has_tables { config.counts[index].min(len) } else { 0 };
        // SAFETY: each list has room for the count that came in.
        (0..config.counts[index])
            .for_each(|at| unsafe { *config.lists[index].add(at as usize) = mode });
    }
    Ok(())
}

fn xnack_mode(kfd: &Kfd, mode: &mut i32) -> Answer {
    match *mode {
        ..0 => *mode = kfd.xnack.load(Relaxed),
        wanted => kfd.xnack.store(wanted, Relaxed),
    }
    Ok(())
}

unsafe fn apertures(kfd: &Kfd, arguments: &mut uapi::GetApertures) -> Answer {
    let window = |base| [base, base + u64::from(u32::MAX)];
    for gpu in kfd.gpus.iter().take(arguments.count as usize) {
        let apertures = uapi::Apertures {
            lds: window(SHARED_APERTURE),
            scratch: window(PRIVATE_APERTURE),
            gpuvm: [0x10000, (1 << 47) - 1],
            gpu_id: gpu.id(),
        };
        // SAFETY: the list has room for `count` entries.
        unsafe { arguments.list.add(gpu.index).write(apertures) };
    }
    arguments.count = kfd.gpus.len() as u32;
    Ok(())
}

fn available_memory(kfd: &Kfd, arguments: &mut uapi::AvailableMemory) -> Answer {
    arguments.bytes = kfd.allocations.available(kfd.gpu(arguments.gpu_id)?);
    Ok(())
}

fn allocate(kfd: &Kfd, arguments: &mut uapi::Allocate) -> Answer {
    kfd.admit(Call::Allocate)?;
    let handle = kfd.allocations.create(kfd.gpu(arguments.gpu_id)?, arguments, &kfd.settings)?;
    arguments.handle = handle;
    if arguments.flags & uapi::USERPTR == 0 {
        arguments.offset = handle;
    }
    Ok(())
}

fn free(kfd: &Kfd, handle: u64) -> Answer {
    let allocation = kfd.allocations.get(handle)?;
    if kfd.gpus.iter().any(|gpu| gpu.maps(&allocation)) {
        return Err(libc::EBUSY);
    }
    kfd.allocations.remove(handle);
    Ok(())
}

/// Visits the GPUs that a call names, from where an earlier attempt stopped.
unsafe fn each_gpu(kfd: &Kfd, arguments: &mut uapi::Map, visit: impl Fn(&Gpu) -> Answer) -> Answer {
    while arguments.done < arguments.count {
        // SAFETY: the list has `count` entries.
        visit(kfd.gpu(unsafe { *arguments.gpu_ids.add(arguments.done as usize) })?)?;
        arguments.done += 1;
    }
    Ok(())
}

unsafe fn map(kfd: &Kfd, arguments: &mut uapi::Map) -> Answer {
    kfd.admit(Call::Map)?;
    let allocation = kfd.allocations.get(arguments.handle)?;
    // SAFETY: the caller's promise.
    unsafe { each_gpu(kfd, arguments, |gpu| gpu.map(&allocation, kfd.settings.large_bar)) }
}

unsafe fn unmap(kfd: &Kfd, arguments: &mut uapi::Map) -> Answer {
    let allocation = kfd.allocations.get(arguments.handle)?;
    // SAFETY: the caller's promise.
    unsafe { each_gpu(kfd, arguments, |gpu| gpu.unmap(&allocation)) }
}

unsafe fn share_range(kfd: &Kfd, arguments: *const uapi::Svm) -> Answer {
    // SAFETY: `count` attributes follow the structure.
    let (svm, attributes) = unsafe {
        let first = (&raw const (*arguments).attributes).cast::<[u32; 2]>();
        (&*arguments, slice::from_raw_parts(first, (*arguments).count as usize))
    };
    if svm.operation != uapi::SVM_SET_ATTRIBUTES {
        return Err(libc::EINVAL);
    }
    for [_, id] in attributes.iter().filter(|[kind, _]| uapi::SVM_ACCESS.contains(kind)) {
        kfd.gpu(*id)?.share(Allocation::shared(svm.start, svm.size));
    }
    Ok(())
}

fn create_event(kfd: &Kfd, arguments: &mut uapi::CreateEvent) -> Answer {
    if arguments.page != 0 {
        kfd.events.use_mailboxes(kfd.allocations.get(arguments.page)?);
    }
    kfd.admit(Call::CreateEvent)?;
    let id = kfd.events.create(arguments.kind, arguments.auto_reset != 0)?;
    (arguments.id, arguments.trigger_data) = (id, id);
    if arguments.kind == uapi::SIGNAL_EVENT {
        (arguments.page, arguments.slot) = (uapi::EVENTS_OFFSET, id);
    }
    Ok(())
}

unsafe fn wait_events(kfd: &Kfd, arguments: &mut uapi::WaitEvents) -> Answer {
    // SAFETY: the list has `count` entries.
    let events = unsafe { slice::from_raw_parts_mut(arguments.events, arguments.count as usize) };
    let limit = Duration::from_millis(arguments.milliseconds.into());
    arguments.timed_out = u32::from(!kfd.events.wait(events, arguments.all != 0, limit)?);
    Ok(())
}

fn create_queue(kfd: &'static Kfd, arguments: &mut uapi::CreateQueue) -> Answer {
    // Without SDMA queues ROCr copies with its blit kernels.
    if arguments.kind != uapi::COMPUTE_AQL_QUEUE {
        return Err(libc::EINVAL);
    }
    kfd.admit(Call::CreateQueue)?;
    let gpu = kfd.gpu(arguments.gpu_id)?;
    let mut queues = kfd.queues.lock().unwrap();
    let id = (0..Gpu::DOORBELLS).find(|id| !queues.contains_key(id)).ok_or(libc::ENOMEM)?;
    queues.insert(id, Queue::start(kfd, gpu, id, arguments)?);
    arguments.id = id;
    arguments.doorbell_offset = uapi::DOORBELL_OFFSET | u64::from(gpu.id()) << uapi::GPU_ID_SHIFT;
    // Before gfx9 the thunk works the place within the page out for itself.
    if gpu.major >= 9 {
        arguments.doorbell_offset += gpu.doorbell_offset(id) as u64;
    }
    Ok(())
}

unsafe fn set_mask(kfd: &Kfd, arguments: &uapi::SetMask) -> Answer {
    let &uapi::SetMask { queue, bits, words } = arguments;
    if bits == 0 || !bits.is_multiple_of(32) {
        return Err(libc::EINVAL);
    }
    // SAFETY: the mask has so many bits.
    let words = unsafe { slice::from_raw_parts(words, bits as usize / 32) };
    kfd.log(|| Record::Mask { queue, words: words.into() });
    Ok(())
}

/// Only one queue of a GPU may have the grid-wide barrier (GWS).
fn attach_barrier(kfd: &Kfd, [id, count, first]: &mut [u32; 3]) -> Answer {
    let queues = kfd.queues.lock().unwrap();
    let queue = queues.get(id).ok_or(libc::EINVAL)?;
    let is_rival = |other: &Queue| other.gpu == queue.gpu && other.cooperative.load(Relaxed);
    if *count > 0 && queues.values().any(is_rival) {
        return Err(libc::EBUSY);
    }
    queue.cooperative.store(*count > 0, Relaxed);
    *first = 0;
    Ok(())
}

fn destroy_queue(kfd: &Kfd, id: u32) -> Answer {
    kfd.queues.lock().unwrap().remove(&id).map(drop).ok_or(libc::EINVAL)
}
