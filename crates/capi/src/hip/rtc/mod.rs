//! hipRTC and `hipLink*`, which are forwarded to the machine's own `libhiprtc`. AMD's runtime exports
//! them too, so a program that lists it first binds to these.

mod search;

use std::ffi::{CStr, CString, c_char};
use std::os::unix::ffi::OsStrExt;

use hipstate_core::error::{Result, error};

use super::code::Code;
use super::entry::{Call, Failure, Outcome, Plain, ensure};
use crate::argument::In;
use crate::shared::own_folder;

// The values of `hiprtcResult`.
const SUCCESS: i32 = 0;
const OUT_OF_MEMORY: i32 = 1;
const INVALID_INPUT: i32 = 3;
const INTERNAL_ERROR: i32 = 11;

const ABSENT: &CStr = c"hipRTC is not installed";

/// No call has more than these, and each is an integer or a pointer. A function ignores the surplus.
type Arguments = [usize; 8];

fn pass(call: Call, name: &str, [a, b, c, d, e, f, g, h]: Arguments) -> Result<usize> {
    type Function =
        unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> usize;
    // SAFETY: the arguments are those that the program gave for a function of this name.
    unsafe {
        let function = search::library(call.abi())?.get::<Function>(name.as_bytes());
        let function =
            function.map_err(|cause| error!(Unsupported, "hipRTC is too old: {cause}"))?;
        Ok(function(a, b, c, d, e, f, g, h))
    }
}

fn status(call: Call, arguments: Arguments) -> Plain<i32> {
    let status = pass(call, call.name(), arguments).map_err(|error| call.say(error));
    Plain(status.map_or(INTERNAL_ERROR, |status| status as i32))
}

#[expect(clippy::too_many_arguments, reason = "they are a C function's")]
pub(super) fn forward(
    call: Call,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
) -> Plain<i32> {
    status(call, [a, b, c, d, e, f, g, h])
}

pub(super) fn error_text(call: Call, result: usize) -> Plain<usize> {
    Plain(pass(call, call.name(), [result; 8]).unwrap_or(ABSENT.as_ptr() as usize))
}

/// Adds the headers that `hipstate run` has, after all that are installed.
pub(super) fn compile(
    call: Call,
    program: usize,
    count: i32,
    options: In<*const c_char>,
) -> Plain<i32> {
    let Some(given) = usize::try_from(count).ok().and_then(|count| options.slice(count).ok())
    else {
        return Plain(INVALID_INPUT);
    };
    let headers = own_folder().map(|it| it.join("include")).filter(|it| it.exists());
    let flag = headers
        .and_then(|it| CString::new([b"-idirafter", it.as_os_str().as_bytes()].concat()).ok());
    let all: Vec<_> = given.iter().copied().chain(flag.as_ref().map(|it| it.as_ptr())).collect();
    status(call, [program, all.len(), all.as_ptr() as usize, 0, 0, 0, 0, 0])
}

/// `hipLinkCreate` and its kin are hipRTC's linker under HIP's names and codes.
#[expect(clippy::too_many_arguments, reason = "they are a C function's")]
pub(super) fn link(
    call: Call,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    g: usize,
    h: usize,
) -> Outcome {
    ensure(call.name() != "hipLinkAddData" || c != 0 && d != 0, Code::InvalidImage)?;
    let name = call.name().replacen("hip", "hiprtc", 1);
    match pass(call, &name, [a, b, c, d, e, f, g, h])? as i32 {
        SUCCESS => Ok(()),
        OUT_OF_MEMORY => Err(Failure::from(Code::OutOfMemory)),
        INVALID_INPUT => Err(Code::InvalidValue.into()),
        _ => Err(Code::InvalidConfiguration.into()),
    }
}
