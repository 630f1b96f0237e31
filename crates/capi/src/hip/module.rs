//! Code that the program loads itself, from a file or from memory.

use std::collections::HashMap;
use std::ffi::c_char;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::code::Code;
use super::entry::{Call, Failure, Outcome, ensure};
use super::function::FUNCTIONS;
use super::registration::{WRAPPER_MAGIC, Wrapper};
use super::thread::current_device;
use crate::argument::{In, Out};
use crate::handles::Handles;
use crate::shared::{CONTEXT, variable};
use hipstate_core::error::{ErrorKind, Result};
use hipstate_core::state::{Executable, Global, image};
use hipstate_core::sync::Lock;

pub(super) const IMAGE_NAME: &str = "the image in memory";

static MODULES: Handles<Arc<Module>> = Handles::new();

struct Module {
    executable: Executable,
    /// The handles given out, by the kernel's name.
    functions: Lock<HashMap<String, u64>>,
}

fn add(call: Call, handle: Out<u64>, path: &Path, code: Result<Bytes>) -> Outcome {
    let agent = &current_device()?.agent;
    let corrupt = call.code(Code::InvalidKernelFile, Code::InvalidImage);
    // SAFETY: HIP's caller vouches for the code that it loads.
    let executable = code.and_then(|code| unsafe { CONTEXT.state.load_named(path, code, agent) });
    let executable = executable.map_err(Failure::recode(ErrorKind::InvalidCode, corrupt))?;
    Ok(handle.set(adopt(executable))?)
}

pub(super) fn adopt(executable: Executable) -> u64 {
    MODULES.insert(Arc::new(Module { executable, functions: Lock::default() }))
}

/// Makes its handle and those of its functions invalid.
pub(super) fn forget(handle: u64) -> Option<Executable> {
    let module = MODULES.remove(handle)?;
    module.functions.lock().values().for_each(|&function| drop(FUNCTIONS.remove(function)));
    Some(module.executable.clone())
}

pub(super) fn load_file(call: Call, handle: Out<u64>, path: In<c_char>) -> Outcome {
    handle.require()?;
    let path = path.path()?;
    ensure(path != Path::new(""), Code::InvalidValue)?;
    add(call, handle, path, image::read(path))
}

/// No length comes with the image, so its own headers give it.
pub(super) fn load_image(call: Call, handle: Out<u64>, image: In<u32>) -> Outcome {
    handle.require()?;
    let path = Path::new(IMAGE_NAME);
    add(call, handle, path, image::copy(path, image_address(image)?))
}

/// Looks through a fat binary's wrapper.
pub(super) fn image_address(image: In<u32>) -> Outcome<usize> {
    Ok(match image.cast::<[u8; 4]>().get()? {
        start if *start == WRAPPER_MAGIC.to_le_bytes() => image.cast::<Wrapper>().get()?.bundle,
        _ => image.address(),
    })
}

/// Waits for the device, since the module's destructors must run after its kernels.
pub(super) fn unload(call: Call, handle: u64) -> Outcome {
    let executable = forget(handle).ok_or(call.code(Code::NotFound, Code::InvalidHandle))?;
    Ok(CONTEXT.device_of(executable.agent()).wait()?)
}

pub(super) fn function_count(_: Call, count: Out<u32>, handle: u64) -> Outcome {
    let module = MODULES.get(handle).ok_or(Code::InvalidHandle)?;
    Ok(count.set(module.executable.kernel_names().count() as u32)?)
}

/// Programs probe for kernels, so a missing one is only a code.
pub(super) fn function(call: Call, function: Out<u64>, handle: u64, name: In<c_char>) -> Outcome {
    let name = name.text()?.to_string_lossy();
    function.require()?;
    ensure(!name.is_empty(), call.code(Code::NotFound, Code::InvalidValue))?;
    let module = MODULES.get(handle).ok_or(call.code(Code::NotFound, Code::InvalidHandle))?;
    let kernel = module.executable.kernel(&name);
    let kernel = kernel.map_err(Failure::only_code(ErrorKind::NotFound, Code::NotFound))?;
    let mut functions = module.functions.lock();
    Ok(function.set(*functions.entry(name.into()).or_insert_with(|| FUNCTIONS.insert(kernel)))?)
}

pub(super) fn global(
    call: Call,
    address: Out<u64>,
    size: Out<usize>,
    handle: u64,
    name: In<c_char>,
) -> Outcome {
    let name = name.text()?.to_string_lossy();
    let is_wanted = !address.is_null() || !size.is_null() || call.is_before_6();
    ensure(is_wanted && !name.is_empty(), Code::InvalidValue)?;
    let global = find_global(call, handle, &name)?;
    address.offer(global.address.get());
    size.offer(global.size);
    Ok(())
}

pub(super) fn find_global(call: Call, handle: u64, name: &str) -> Outcome<Global> {
    let module = MODULES.get(handle).ok_or(call.code(Code::NotFound, Code::InvalidHandle))?;
    variable(&module.executable, name).map_err(Failure::recode(ErrorKind::NotFound, Code::NotFound))
}
