//! Memory as a dma-buf: in other processes, and at addresses that libdrm maps it to.
//!
//! A file in memory stands for the dma-buf. Its name says whose memory it is.

use std::ffi::{CString, c_int, c_ulong};
use std::fs::{self, File};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::process;
use std::sync::Arc;

use crate::ioctl::Answer;
use crate::kfd::Kfd;
use crate::memory::{Allocation, PAGE};
use crate::os::Errno;
use crate::uapi;

const PREFIX: &str = "simulated-dmabuf";

const READABLE: u64 = 2;
const WRITABLE: u64 = 4;
const MAP: u32 = 1;
const GEM_MMAP: c_ulong = 1;

pub(crate) struct Dmabuf {
    pub(crate) file: File,
    pub(crate) len: u64,
    pub(crate) owner: usize,
    pub(crate) flags: u32,
}

impl Dmabuf {
    pub(crate) fn create(len: u64, owner: usize, flags: u32) -> Result<File, Errno> {
        let name = CString::new(format!("{PREFIX} {owner} {flags} ")).unwrap();
        // SAFETY: the name is a C string, and the descriptor is a new one.
        let file = match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
            ..0 => return Err(libc::EMFILE),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.set_len(len).map(|()| file).map_err(|_| libc::ENOMEM)
    }

    fn of(descriptor: c_int) -> Result<Self, Errno> {
        let read = || {
            let link = fs::read_link(format!("/proc/self/fd/{descriptor}")).ok()?;
            let mut words = link.to_str()?.split_once(PREFIX)?.1.split_whitespace();
            let (owner, flags) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            // SAFETY: it has just been seen to be open.
            let file = File::from(
                unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned().ok()?,
            );
            Some(Self { len: file.metadata().ok()?.len(), file, owner, flags })
        };
        read().ok_or(libc::EINVAL)
    }
}

pub(crate) fn export(kfd: &Kfd, arguments: &mut uapi::ExportDmabuf) -> Answer {
    let file = kfd.allocations.get(arguments.handle)?.file()?.try_clone();
    arguments.file = file.map_err(|_| libc::EMFILE)?.into_raw_fd();
    Ok(())
}

pub(crate) fn describe(kfd: &Kfd, arguments: &mut uapi::DmabufInfo) -> Answer {
    let Dmabuf { len, owner, flags, .. } = Dmabuf::of(arguments.file)?;
    (arguments.size, arguments.metadata_size, arguments.flags) = (len, 0, flags);
    arguments.gpu_id = kfd.gpus.get(owner).ok_or(libc::EINVAL)?.id();
    Ok(())
}

pub(crate) fn import(kfd: &Kfd, arguments: &mut uapi::ImportDmabuf) -> Answer {
    let allocation = Allocation::imported(arguments.address, Dmabuf::of(arguments.file)?)?;
    arguments.handle = kfd.allocations.add(allocation);
    Ok(())
}

/// The handle names the process, its descriptor, that file, and flags that the thunk wants back.
pub(crate) fn make_handle(kfd: &Kfd, arguments: &mut uapi::ExportHandle) -> Answer {
    let allocation = kfd.allocations.get(arguments.handle)?;
    let file = allocation.file()?;
    let inode = file.metadata().map_err(|_| libc::EIO)?.ino() as u32;
    arguments.name = [process::id(), file.as_raw_fd() as u32, inode, arguments.flags];
    Ok(())
}

pub(crate) fn open_handle(kfd: &Kfd, arguments: &mut uapi::ImportHandle) -> Answer {
    let [process, descriptor, inode, flags] = arguments.name;
    let path = format!("/proc/{process}/fd/{descriptor}");
    fs::metadata(&path).ok().filter(|it| it.ino() as u32 == inode).ok_or(libc::EINVAL)?;
    let file = File::options().read(true).write(true).open(path).map_err(|_| libc::EINVAL)?;
    let allocation = Allocation::imported(arguments.address, Dmabuf::of(file.as_raw_fd())?)?;
    (arguments.handle, arguments.flags) = (kfd.allocations.add(allocation), flags);
    arguments.offset = arguments.handle;
    Ok(())
}

/// What an `amdgpu_bo_handle` points to.
struct Buffer {
    gpu: usize,
    handle: u64,
}

#[repr(C)]
struct Imported {
    buffer: *mut Buffer,
    len: u64,
}

/// A device is its GPU's number plus one.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_import(
    device: usize,
    _kind: u32,
    file: c_int,
    result: &mut Imported,
) -> c_int {
    let imported = Dmabuf::of(file).and_then(|dmabuf| Allocation::imported(0, dmabuf));
    imported.map_or_else(
        |error| -error,
        |allocation| {
            let (len, handle) = (allocation.len, Kfd::get().allocations.add(allocation));
            *result = Imported {
                buffer: Box::into_raw(Box::new(Buffer { gpu: device - 1, handle })),
                len,
            };
            0
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_free(buffer: Box<Buffer>) -> c_int {
    Kfd::get().allocations.remove(buffer.handle);
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_export(buffer: &Buffer, _kind: u32, name: &mut u32) -> c_int {
    *name = (buffer.handle / PAGE) as u32;
    0
}

/// Turns the name that `amdgpu_bo_export` gave into an offset for `mmap`.
#[unsafe(no_mangle)]
extern "C" fn drmCommandWriteRead(_: c_int, command: c_ulong, word: &mut u64, _: c_ulong) -> c_int {
    if command != GEM_MMAP {
        return -libc::EINVAL;
    }
    *word = u64::from(*word as u32) * PAGE;
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_va_op(
    buffer: &Buffer,
    offset: u64,
    len: u64,
    address: u64,
    flags: u64,
    operation: u32,
) -> c_int {
    let (kfd, gpu) = (Kfd::get(), &Kfd::get().gpus[buffer.gpu]);
    let apply = || {
        let whole = kfd.allocations.get(buffer.handle)?;
        let view = Arc::new(whole.view(offset, len, address, flags & WRITABLE != 0)?);
        match operation {
            MAP if flags & READABLE == 0 => Ok(()),
            MAP => gpu.map(&view, kfd.settings.large_bar),
            // What was mapped with no rights is not in the page table.
            _ => gpu.unmap(&view).or(Ok(())),
        }
    };
    apply().map_or_else(|error| -error, |()| 0)
}
