//! Libraries: modules that belong to no device, and are loaded for each when it first needs them.

use std::ffi::{CString, c_char};
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;

use super::code::Code;
use super::entry::{Call, Failure, Outcome, ensure};
use super::thread::{current_device, device};
use super::{function, module};
use crate::argument::{In, Out};
use crate::handles::Handles;
use crate::shared::{CONTEXT, devices, variable};
use hipstate_core::agent::Agent;
use hipstate_core::error::{ErrorKind, Result};
use hipstate_core::runtime::Kind;
use hipstate_core::state::{Executable, Kernel, OpenedCode, image};
use hipstate_core::sync::Lock;
use rustc_hash::FxHashMap;

static LIBRARIES: Handles<Arc<Library>> = Handles::new();
pub(super) static KERNELS: Handles<Arc<LibraryKernel>> = Handles::new();

struct Library {
    code: OpenedCode,
    /// The handles given out: of kernels by name, and of modules by device.
    kernels: Lock<FxHashMap<String, u64>>,
    modules: Lock<FxHashMap<usize, u64>>,
}

/// A `hipKernel_t`, which serves as a `hipFunction_t` on any device.
pub(super) struct LibraryKernel {
    library: (u64, Weak<Library>),
    name: CString,
    /// By device.
    loaded: Box<[OnceLock<Kernel>]>,
}

impl Library {
    fn on(&self, agent: &Agent) -> Outcome<Executable> {
        // SAFETY: HIP's caller vouches for the code that it loads.
        Ok(unsafe { self.code.executable(&CONTEXT.state, agent) }?)
    }

    fn here(&self) -> Outcome<Executable> {
        self.on(&current_device()?.agent)
    }

    fn kernel(self: &Arc<Self>, handle: u64, name: &str) -> Outcome<u64> {
        let loaded = devices()?.iter().map(|_| OnceLock::new()).collect();
        let (library, text) = ((handle, Arc::downgrade(self)), CString::new(name));
        let kernel = LibraryKernel { library, name: text.map_err(|_| Code::NotFound)?, loaded };
        Ok(*self.kernels.lock().entry(name.into()).or_insert_with(|| KERNELS.insert(kernel.into())))
    }
}

impl LibraryKernel {
    pub(super) fn on(&self, agent: &Agent) -> Outcome<Kernel> {
        let slot = &self.loaded[agent.index()];
        if let Some(kernel) = slot.get() {
            return Ok(kernel.clone());
        }
        let library = self.library.1.upgrade().ok_or(Code::InvalidHandle)?;
        let kernel = library.on(agent)?.kernel(&self.name.to_string_lossy())?;
        Ok(slot.get_or_init(|| kernel).clone())
    }
}

fn find(handle: u64, unknown: Code) -> Outcome<Arc<Library>> {
    LIBRARIES.get(handle).ok_or_else(|| Failure::stale("library", handle, unknown))
}

fn find_kernel(handle: u64) -> Outcome<Arc<LibraryKernel>> {
    ensure(handle != 0, Code::InvalidValue)?;
    KERNELS.get(handle).ok_or_else(|| Failure::stale("kernel", handle, Code::InvalidHandle))
}

/// Options for a compiler are refused, as in AMD's HIP. Those for the library are hints.
fn add(handle: Out<u64>, path: &Path, code: Result<Bytes>, compiler_options: u32) -> Outcome {
    ensure(!handle.is_null() && compiler_options == 0, Code::InvalidValue)?;
    let code = code.map_err(Failure::recode(ErrorKind::Unreadable, Code::InvalidValue))?;
    let (kernels, modules) = Default::default();
    let library = Library { code: OpenedCode::new(path, code), kernels, modules };
    Ok(handle.set(LIBRARIES.insert(library.into()))?)
}

pub(super) fn load_image(
    _: Call,
    handle: Out<u64>,
    image: In<u32>,
    _: usize,
    _: usize,
    compiler_options: u32,
) -> Outcome {
    let path = Path::new(module::IMAGE_NAME);
    add(handle, path, image::copy(path, module::image_address(image)?), compiler_options)
}

pub(super) fn load_file(
    _: Call,
    handle: Out<u64>,
    path: In<c_char>,
    _: usize,
    _: usize,
    compiler_options: u32,
) -> Outcome {
    let path = path.path()?;
    add(handle, path, image::read(path), compiler_options)
}

/// Work in flight keeps the code that it needs.
pub(super) fn unload(_: Call, handle: u64) -> Outcome {
    let library = find(handle, Code::InvalidHandle)?;
    LIBRARIES.remove(handle);
    library.kernels.lock().values().for_each(|&kernel| drop(KERNELS.remove(kernel)));
    library.modules.lock().values().for_each(|&module| drop(module::forget(module)));
    Ok(())
}

pub(super) fn kernel_count(_: Call, count: Out<u32>, handle: u64) -> Outcome {
    Ok(count.set(find(handle, Code::InvalidValue)?.here()?.kernel_names().count() as u32)?)
}

/// Programs probe for kernels, so a missing one is only a code.
pub(super) fn kernel(_: Call, kernel: Out<u64>, handle: u64, name: In<c_char>) -> Outcome {
    let (library, name) = (find(handle, Code::InvalidValue)?, name.text()?.to_string_lossy());
    kernel.require()?;
    let found = library.here()?.kernel(&name);
    found.map_err(Failure::only_code(ErrorKind::NotFound, Code::NotFound))?;
    Ok(kernel.set(library.kernel(handle, &name)?)?)
}

pub(super) fn kernels(_: Call, kernels: Out<u64>, room: u32, handle: u64) -> Outcome {
    kernels.require()?;
    let library = find(handle, Code::InvalidValue)?;
    for (index, name) in library.here()?.kernel_names().take(room as usize).enumerate() {
        kernels.at(index).set(library.kernel(handle, name)?)?;
    }
    Ok(())
}

fn give_variable(
    [address, size]: [Out<u64>; 2],
    handle: u64,
    name: In<c_char>,
    kind: Option<Kind>,
) -> Outcome {
    let name = name.text()?.to_string_lossy();
    ensure(!(name.is_empty() || address.is_null() && size.is_null()), Code::InvalidValue)?;
    let global = variable(&find(handle, Code::InvalidHandle)?.here()?, &name)
        .map_err(Failure::recode(ErrorKind::NotFound, Code::NotFound))?;
    let is_of =
        |kind| CONTEXT.locate(global.address.get()).is_some_and(|it| it.backing.kind == kind);
    ensure(kind.is_none_or(is_of), Code::NotFound)?;
    address.offer(global.address.get());
    size.offer(global.size as u64);
    Ok(())
}

pub(super) fn global(
    _: Call,
    at: Out<u64>,
    size: Out<u64>,
    handle: u64,
    name: In<c_char>,
) -> Outcome {
    give_variable([at, size], handle, name, None)
}

pub(super) fn managed(
    _: Call,
    at: Out<u64>,
    size: Out<u64>,
    handle: u64,
    name: In<c_char>,
) -> Outcome {
    give_variable([at, size], handle, name, Some(Kind::Managed))
}

/// Its code on the current device, as a module that lasts as long as it does.
pub(super) fn module(_: Call, module: Out<u64>, handle: u64) -> Outcome {
    module.require()?;
    let library = find(handle, Code::InvalidHandle)?;
    let (executable, mut modules) = (library.here()?, library.modules.lock());
    let known = modules.entry(executable.agent().index());
    Ok(module.set(*known.or_insert_with(|| module::adopt(executable)))?)
}

pub(super) fn of_kernel(_: Call, library: Out<u64>, kernel: u64) -> Outcome {
    Ok(library.set(find_kernel(kernel)?.library.0)?)
}

pub(super) fn kernel_name(_: Call, name: Out<*const c_char>, kernel: u64) -> Outcome {
    Ok(name.set(find_kernel(kernel)?.name.as_ptr())?)
}

pub(super) fn function(_: Call, function: Out<u64>, kernel: u64) -> Outcome {
    find_kernel(kernel)?;
    Ok(function.set(kernel)?)
}

pub(super) fn parameter(
    _: Call,
    kernel: u64,
    index: usize,
    offset: Out<usize>,
    size: Out<usize>,
) -> Outcome {
    ensure(kernel != 0, Code::InvalidValue)?;
    let kernel = function::kernel(kernel)?;
    let parameter = kernel.layout().explicit().get(index).ok_or(Code::InvalidValue)?;
    size.offer(parameter.size());
    Ok(offset.set(parameter.offset())?)
}

pub(super) fn attribute(_: Call, value: Out<u32>, which: u32, kernel: u64, number: i32) -> Outcome {
    value.require()?;
    let kernel = find_kernel(kernel).map_err(|it| it.with_code(Code::InvalidHandle))?;
    Ok(value.set(function::attribute_of(&kernel.on(&device(number)?.agent)?, which)?)?)
}

pub(super) fn set_attribute(_: Call, which: u32, value: i32, kernel: u64, number: i32) -> Outcome {
    function::check_attribute(&find_kernel(kernel)?.on(&device(number)?.agent)?, which, value)
}
