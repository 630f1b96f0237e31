//! The last error of each thread, and the names of errors.

use std::ffi::{CStr, c_char};
use std::ptr;

use super::code::{self, Code};
use super::entry::{Abi, Call, Outcome, Plain};
use super::thread::local;
use crate::argument::Out;
use crate::shared::CONTEXT;

/// Remembers how a call ended, and gives the number that it returns.
pub(super) fn record(abi: Abi, code: Code) -> i32 {
    local().last_call.set(code);
    if !matches!(code, Code::Success | Code::NotReady) {
        local().last_failure.set(code);
    }
    number(abi, code)
}

#[inline]
pub(super) fn number(abi: Abi, code: Code) -> i32 {
    if abi == Abi::Hcc { code::hcc_number(code) } else { code as i32 }
}

/// Before 7.0, a call that succeeds hides the failure before it.
pub(super) fn peek(call: Call) -> Plain<i32> {
    let last =
        if call.abi() == Abi::V7 { local().last_failure.get() } else { local().last_call.get() };
    fetch(call, last)
}

fn fetch(call: Call, last: Code) -> Plain<i32> {
    if last != Code::Success {
        CONTEXT.observer().inspect(|it| it.fetched_error());
    }
    Plain(number(call.abi(), last))
}

pub(super) fn take(call: Call) -> Plain<i32> {
    let last = peek(call);
    local().last_call.set(Code::Success);
    local().last_failure.set(Code::Success);
    last
}

pub(super) fn take_last_call(call: Call) -> Plain<i32> {
    fetch(call, local().last_call.replace(Code::Success))
}

/// A C string that lasts.
#[repr(transparent)]
pub(super) struct Text(pub *const c_char);

impl Default for Text {
    fn default() -> Self {
        Self(ptr::null())
    }
}

fn describe(call: Call, number: i32) -> (&'static CStr, &'static CStr) {
    if call.abi() == Abi::V7 && number == code::INVALID_CLUSTER_SIZE as i32 {
        return (c"hipErrorInvalidClusterSize", c"invalid cluster size");
    }
    let is_known = call.abi() == Abi::V7 || !(911..999).contains(&number);
    code::describe(number).filter(|_| is_known).unwrap_or((c"hipErrorUnknown", c"unknown error"))
}

pub(super) fn name_of(call: Call, number: i32) -> &'static CStr {
    if call.abi() == Abi::Hcc { code::hcc_name(number) } else { describe(call, number).0 }
}

pub(super) fn name(call: Call, number: i32) -> Plain<Text> {
    Plain(Text(name_of(call, number).as_ptr()))
}

/// Up to 5.2, an error's text is its name.
pub(super) fn text(call: Call, number: i32) -> Plain<Text> {
    if call.abi() <= Abi::V5 {
        name(call, number)
    } else {
        Plain(Text(describe(call, number).1.as_ptr()))
    }
}

pub(super) fn driver_name(call: Call, number: i32, name: Out<*const c_char>) -> Outcome {
    name.set(describe(call, number).0.as_ptr())?;
    Ok(code::describe(number).map(drop).ok_or(Code::InvalidValue)?)
}

pub(super) fn driver_text(call: Call, number: i32, text: Out<*const c_char>) -> Outcome {
    text.set(describe(call, number).1.as_ptr())?;
    Ok(code::describe(number).map(drop).ok_or(Code::InvalidValue)?)
}

/// It is there for a debugger to stop in, and does nothing in AMD's HIP either.
pub(super) fn on_error(_: Call) -> Plain<()> {
    Plain(())
}
