//! One code object in one HSA executable.

use std::ffi::CString;
use std::sync::Arc;
use std::{ptr, slice};

use bytes::Bytes;
use hsa_sys::*;

use super::gpu::Gpu;
use super::health::Health;
use super::runtime::{Runtime, call, check, exit_began, is_in_service, output};
use crate::agent::{Binding, Bindings, DeviceAddress, Image, LoadedKernel};
use crate::error::{Error, ErrorKind, Result, error};
use hipstate_format::Interface;

/// The executable goes first, then the reader, then the bytes that the reader points to.
pub(super) struct HsaImage {
    runtime: &'static Runtime,
    agent: hsa_agent_t,
    executable: hsa_executable_t,
    reader: hsa_code_object_reader_t,
    code: Bytes,
    bindings: Bindings,
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| error!(InvalidCode, "the symbol {name} has a NUL in its name"))
}

/// Loads one of the agent's own code objects, and finds these kernels in it.
pub(super) fn own<const N: usize>(
    runtime: &'static Runtime,
    gpu: &Gpu,
    code: Vec<u8>,
    names: [&str; N],
) -> Result<[LoadedKernel; N]> {
    let (code, bindings) = (Bytes::from(code), Bindings { globals: Vec::new(), owner: None });
    let image = Arc::new(HsaImage::load(runtime, gpu, 0, code.clone(), bindings)?);
    let all = Interface::of(&code)?.kernels;
    let mut kernels = Vec::new();
    for metadata in names.iter().filter_map(|name| all.iter().find(|it| it.name == *name)) {
        let (descriptor, metadata) =
            (image.kernel(&metadata.symbol)?, metadata.clone().into_owned());
        kernels.push(LoadedKernel::new(image.clone(), descriptor, metadata));
    }
    kernels.try_into().map_err(|_| error!(InvalidCode, "the agent's code lacks one of {names:?}"))
}

impl HsaImage {
    /// Fills the executable `given`, which stays its owner's, or else makes one.
    pub(super) fn load(
        runtime: &'static Runtime,
        gpu: &Gpu,
        given: u64,
        code: Bytes,
        bindings: Bindings,
    ) -> Result<Self> {
        // ROCr uploads the code with a kernel, and would wait for ever on a GPU that has stopped.
        Health::default().check()?;
        let (executable, reader) = (hsa_executable_t { handle: given }, Default::default());
        let mut image = Self { runtime, agent: gpu.handle, executable, reader, code, bindings };
        let built = image.build(gpu.profile);
        if given != 0 {
            image.executable.handle = 0;
        }
        built.map_err(|cause| match cause.kind() {
            ErrorKind::OutOfMemory => cause,
            _ if exit_began() => error!(
                InvalidCode,
                "the process is exiting, and AMD's HSA runtime loads no more code: {cause}"
            ),
            _ => error!(InvalidCode, "AMD's HSA runtime refuses the code object: {cause}"),
        })?;
        Ok(image)
    }

    fn build(&mut self, profile: hsa_profile_t) -> Result<()> {
        let Self { runtime: Runtime { api, .. }, agent, executable, reader, code, bindings } = self;
        let (no_options, rounding) = (ptr::null(), HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT);
        // SAFETY: `self` keeps the bytes and the globals for as long as the handles.
        unsafe {
            call!(
                api,
                hsa_code_object_reader_create_from_memory(code.as_ptr().cast(), code.len(), reader)
            )?;
            if executable.handle == 0 {
                call!(api, hsa_executable_create_alt(profile, rounding, no_options, executable))?;
            }
            for Binding { name, address, .. } in &bindings.globals {
                let (name, address) = (c_name(name)?, address.get() as *mut _);
                call!(
                    api,
                    hsa_executable_agent_global_variable_define(
                        *executable,
                        *agent,
                        name.as_ptr(),
                        address
                    )
                )?;
            }
            call!(
                api,
                hsa_executable_load_agent_code_object(
                    *executable,
                    *agent,
                    *reader,
                    no_options,
                    ptr::null_mut()
                )
            )?;
            call!(api, hsa_executable_freeze(*executable, no_options))
        }
    }

    fn symbol(&self, name: &str, attribute: hsa_executable_symbol_info_t) -> Result<DeviceAddress> {
        let (api, c_name) = (&self.runtime.api, c_name(name)?);
        let mut symbol = hsa_executable_symbol_t::default();
        // SAFETY: both attributes that are asked for are 64-bit addresses.
        unsafe {
            call!(
                api,
                hsa_executable_get_symbol_by_name(
                    self.executable,
                    c_name.as_ptr(),
                    &self.agent,
                    &mut symbol
                )
            )
            .and_then(|()| {
                output(|to| call!(api, hsa_executable_symbol_get_info(symbol, attribute, to)))
            })
            .map(DeviceAddress::new)
            .map_err(|cause: Error| error!(NotFound, "symbol {name}: {cause}"))
        }
    }
}

impl Image for HsaImage {
    fn kernel(&self, symbol: &str) -> Result<DeviceAddress> {
        self.symbol(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
    }

    fn variable(&self, symbol: &str) -> Result<DeviceAddress> {
        self.symbol(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)
    }

    fn read(&self, address: DeviceAddress, size: usize) -> Result<Vec<u8>> {
        let query = self.runtime.loader.hsa_ven_amd_loader_query_host_address;
        let query = query.ok_or_else(|| error!(Unsupported, "ROCr lacks the loader extension"))?;
        let on_host = |address: DeviceAddress| {
            let mut host = ptr::null();
            // SAFETY: ROCr checks the address.
            let status = unsafe { query(address.get() as *const _, &mut host) };
            check(&self.runtime.api, "hsa_ven_amd_loader_query_host_address", status)
                .map(|()| host as usize)
        };
        let last = size.saturating_sub(1);
        let start = on_host(address)?;
        if on_host(address.byte_add(last))? != start + last {
            return Err(error!(InvalidCode, "{address:?} is too near the end of the loaded code"));
        }
        // SAFETY: both ends lie in one segment's host copy, which lives as long as the executable.
        Ok(unsafe { slice::from_raw_parts(start as *const u8, size) }.to_vec())
    }
}

impl Drop for HsaImage {
    fn drop(&mut self) {
        if !is_in_service() {
            return;
        }
        let api = &self.runtime.api;
        // SAFETY: queues hold the image until its dispatches are done.
        unsafe {
            if self.executable.handle != 0 {
                api.hsa_executable_destroy(self.executable);
            }
            if self.reader.handle != 0 {
                api.hsa_code_object_reader_destroy(self.reader);
            }
        }
    }
}
