//! What clang's constructors and destructors call. A bundle's handle is its address.

use std::ffi::c_char;

use super::entry::{Call, Plain};
use crate::argument::{In, Out};
use crate::shared::{CONTEXT, devices};
use hipstate_core::process;

/// "HIPF".
pub(super) const WRAPPER_MAGIC: u32 = 0x4849_5046;
/// That of a library whose code is in kpack archives.
const KPACK_MAGIC: u32 = 0x4b50_4948;

#[repr(C)]
pub(super) struct Wrapper {
    pub magic: u32,
    pub version: u32,
    pub bundle: usize,
}

/// A child may have inherited the registry locked, and cannot use what it would register.
fn is_open(bundle: usize) -> bool {
    bundle != 0 && !process::is_forked()
}

pub(super) fn add_bundle(call: Call, wrapper: In<Wrapper>) -> Plain<usize> {
    let bundle = match wrapper.get() {
        Ok(&Wrapper { magic: WRAPPER_MAGIC, version: 1, bundle }) => bundle,
        // All of a split library's wrappers point at the same place.
        Ok(&Wrapper { magic: KPACK_MAGIC, version: 1, .. }) => wrapper.address(),
        _ => {
            call.say("this is not the wrapper of a HIP bundle, so its kernels will not be found");
            return Plain(0);
        }
    };
    if is_open(bundle) {
        // SAFETY: it lies in the library that is registering it.
        unsafe { CONTEXT.state.register_bundle(bundle) };
    }
    Plain(bundle)
}

pub(super) fn remove_bundle(_: Call, bundle: usize) -> Plain<()> {
    if is_open(bundle) {
        CONTEXT.unregister_bundle(bundle);
    }
    Plain(())
}

/// Kernels, variables, textures and surfaces all start with these arguments.
pub(super) fn add_symbol(
    _: Call,
    bundle: usize,
    key: usize,
    _host_name: usize,
    name: In<c_char>,
) -> Plain<()> {
    if is_open(bundle) && !name.is_null() {
        // SAFETY: the name is a literal of the bundle's library.
        unsafe { CONTEXT.state.register_symbol(bundle, key, name.address() as _) };
    }
    Plain(())
}

/// The host's code reads `pointer` with no call to us, so this one registration starts the agents.
pub(super) fn add_managed(
    call: Call,
    bundle: usize,
    pointer: Out<u64>,
    initial: In<u8>,
    name: In<c_char>,
    size: usize,
) -> Plain<()> {
    let (Ok(text), Ok(initial)) = (name.text(), initial.slice(size)) else { return Plain(()) };
    let share = |_| CONTEXT.share_variable(bundle, text.to_string_lossy().into(), initial);
    let shared = is_open(bundle).then(|| devices().and_then(share));
    let address = shared.and_then(|shared| shared.map_err(|error| call.say(error)).ok());
    // With no agent the host still has its variable, in the bytes of the initial value.
    pointer.offer(address.unwrap_or(initial.as_ptr() as u64));
    if let Some(address) = address {
        add_symbol(call, bundle, address as usize, 0, name);
    }
    Plain(())
}
