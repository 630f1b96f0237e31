//! The one wrapper that every HIP call goes through. It tells the function which ABI is calling,
//! stops panics, explains failures, and keeps the last error.

use std::any::Any;
use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, mem, thread};

use super::code::Code;
use super::debug::{self, Logged};
use super::status;
use super::thread::local;
use crate::argument::Null;
use crate::shared::CONTEXT;
use hipstate_core::error::{Error, ErrorKind, Rule, error, panicked, say};
use hipstate_core::process;
use hipstate_format::demangle;

/// In the order of their release, which `build/calls.rs` has too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Abi {
    Hcc,
    V5,
    V6,
    V7,
}

/// Which symbol of which library was called: its row, whether it ends in `_spt`, and its ABI. The
/// top bit says that it has come through `watched`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Call(u32);

impl Call {
    const WATCHED: u32 = 1 << 31;

    /// Whether it is logged, hidden from ThreadSanitizer, or in some other way not to be hurried.
    #[inline]
    pub(super) fn is_watched(self) -> bool {
        self.0 & Self::WATCHED != 0
    }

    #[inline]
    pub(super) fn abi(self) -> Abi {
        [Abi::Hcc, Abi::V5, Abi::V6, Abi::V7][self.0 as usize & 3]
    }

    /// 6.0 began to check more, and changed many codes.
    #[inline]
    pub(super) fn is_before_6(self) -> bool {
        self.abi() <= Abi::V5
    }

    /// The code for one mistake, before 6.0 and since.
    pub(super) fn code(self, before_6: Code, since: Code) -> Code {
        if self.is_before_6() { before_6 } else { since }
    }

    /// The same, before 7.0 and since.
    pub(super) fn code_since_7(self, before_7: Code, since: Code) -> Code {
        if self.abi() == Abi::V7 { since } else { before_7 }
    }

    /// Whether the null stream means the calling thread's own.
    #[inline]
    pub(super) fn is_per_thread(self) -> bool {
        self.0 & 4 != 0
    }

    /// The symbol.
    pub(super) fn name(self) -> &'static str {
        super::NAMES[(self.0 & !Self::WATCHED) as usize >> 3]
    }

    /// Explains what a bare code cannot. A loop that fails the same way each time is told once.
    #[cold]
    pub(super) fn say(self, message: impl fmt::Display) {
        say_once(format!("{}: {message}", self.plain_name()));
    }

    pub(super) fn plain_name(self) -> String {
        demangle(self.name()).split('(').next().unwrap_or_default().into()
    }
}

fn say_once(line: String) {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&line);
    if LAST.swap(hash, Ordering::Relaxed) != hash {
        say(line);
    }
}

pub(super) type Outcome<T = ()> = Result<T, Failure>;

pub(super) struct Failure {
    pub code: Code,
    pub cause: Option<Error>,
}

impl Failure {
    /// For a handle that names no `what`. A null one needs no explaining.
    #[cold]
    pub(super) fn stale(what: &str, handle: u64, code: Code) -> Self {
        let cause = error!(InvalidArgument, "{handle:#x} is no {what}, or has been destroyed");
        Self { code, cause: (handle != 0).then_some(cause) }
    }

    pub(super) fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// Gives errors of one kind the code that this call has for them.
    pub(super) fn recode(kind: ErrorKind, code: Code) -> impl Fn(Error) -> Self {
        move |error| if error.kind() == kind { Self { code, ..error.into() } } else { error.into() }
    }

    /// As `recode`, for what programs try on purpose, and so get no message about.
    pub(super) fn only_code(kind: ErrorKind, code: Code) -> impl Fn(Error) -> Self {
        move |error| if error.kind() == kind { code.into() } else { error.into() }
    }
}

impl Code {
    /// This code, with a message.
    pub(super) fn because(self, cause: Error) -> Failure {
        Failure { code: self, cause: Some(cause) }
    }
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self { code, cause: None }
    }
}

impl From<Null> for Failure {
    fn from(_: Null) -> Self {
        Code::InvalidValue.into()
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::InvalidArgument => Code::InvalidValue,
            ErrorKind::InvalidLaunch => Code::InvalidConfiguration,
            ErrorKind::NoAgent => Code::NoDevice,
            ErrorKind::NotFound | ErrorKind::Ambiguous => Code::InvalidDeviceFunction,
            ErrorKind::NoCodeForTarget => Code::NoBinaryForGpu,
            ErrorKind::InvalidCode => Code::InvalidImage,
            ErrorKind::Unreadable => Code::FileNotFound,
            // Programs try large sizes on purpose, and the code says it all.
            ErrorKind::OutOfMemory => return Code::OutOfMemory.into(),
            ErrorKind::BadAddress => Code::IllegalAddress,
            ErrorKind::Assertion => Code::Assert,
            ErrorKind::KernelFailed => Code::LaunchFailure,
            ErrorKind::Unsupported => Code::NotSupported,
            ErrorKind::Forked => Code::NotInitialized,
            _ => error.rule().map_or(Code::Unknown, code_of),
        };
        Self { code, cause: Some(error) }
    }
}

fn code_of(rule: Rule) -> Code {
    match rule {
        Rule::IllegalState => Code::IllegalState,
        Rule::CaptureUnsupported => Code::StreamCaptureUnsupported,
        Rule::CaptureInvalidated => Code::StreamCaptureInvalidated,
        Rule::CaptureMerge => Code::StreamCaptureMerge,
        Rule::CaptureUnmatched => Code::StreamCaptureUnmatched,
        Rule::CaptureUnjoined => Code::StreamCaptureUnjoined,
        Rule::CaptureImplicit => Code::StreamCaptureImplicit,
        Rule::CaptureWrongThread => Code::StreamCaptureWrongThread,
        Rule::CapturedEvent => Code::CapturedEvent,
        Rule::OwnHandle => Code::InvalidContext,
        Rule::StaleHandle => Code::InvalidDevicePointer,
    }
}

/// Fails with `code` unless `condition` holds.
#[inline]
pub(super) fn ensure(condition: bool, code: Code) -> Outcome {
    if condition { Ok(()) } else { Err(code.into()) }
}

/// The result of a call that returns no status, and leaves the last error alone.
pub(super) struct Plain<T>(pub T);

/// What a function behind an entry point may return.
pub(super) trait Reply: Sized {
    type Returned;

    fn enter(call: Call, body: impl FnOnce() -> Self) -> Self::Returned;

    /// The status in it, if it is one.
    fn status(_: &Self::Returned) -> Option<i32> {
        None
    }
}

impl Reply for Outcome {
    type Returned = i32;

    #[inline(always)]
    fn enter(call: Call, body: impl FnOnce() -> Self) -> i32 {
        if process::is_forked() {
            return report_fork(call);
        }
        // Looked up first, so that the function's own look-up merges with it.
        let last_call = &local().last_call;
        status_of(call, last_call, panic::catch_unwind(AssertUnwindSafe(body)))
    }

    fn status(returned: &i32) -> Option<i32> {
        Some(*returned)
    }
}

/// Not generic, since hundreds of calls share it.
#[inline]
fn status_of(call: Call, last_call: &Cell<Code>, outcome: thread::Result<Outcome>) -> i32 {
    match outcome {
        Ok(Ok(())) => {
            last_call.set(Code::Success);
            0
        }
        Ok(Err(failure)) => report(call, failure),
        Err(payload) => report_panic(call, payload),
    }
}

#[cold]
#[inline(never)]
fn report(call: Call, failure: Failure) -> i32 {
    if let Some(cause) = failure.cause {
        if cause.is_fault() {
            CONTEXT.note_fault_seen();
        }
        call.say(cause);
    }
    status::record(call.abi(), failure.code)
}

#[cold]
#[inline(never)]
fn report_fork(call: Call) -> i32 {
    report(call, process::forked().into())
}

#[cold]
#[inline(never)]
fn report_panic(call: Call, _: Box<dyn Any + Send>) -> i32 {
    report(call, panicked().into())
}

impl<T: Default> Reply for Plain<T> {
    type Returned = T;

    fn enter(_: Call, body: impl FnOnce() -> Self) -> T {
        panic::catch_unwind(AssertUnwindSafe(body)).map(|plain| plain.0).unwrap_or_default()
    }
}

pub(super) fn unsupported(call: Call) -> Plain<i32> {
    say_once(format!("{} is not supported", demangle(call.name())));
    Plain(status::record(call.abi(), Code::NotSupported))
}

/// The address of a C function.
#[repr(transparent)]
pub(super) struct Slot(*const ());

// SAFETY: code is immutable.
unsafe impl Sync for Slot {}

/// A C function that calls `function` with its own arguments. The first, a `Call`, comes as the bits
/// of an `f32`, so that a library can add it without moving the integers and the stack.
pub(super) const fn slot<Arguments, F: Entry<Arguments>>(_function: &F) -> Slot {
    assert!(size_of::<F>() == 0, "only the name of a function can be called by its type");
    F::SLOT
}

pub(super) trait Entry<Arguments> {
    const SLOT: Slot;
}

/// Implements `Entry` for functions of these arguments, and of fewer.
macro_rules! entries {
    (@one $($name:ident $type:ident)*) => {
        impl<F, R, $($type: Logged),*> Entry<($($type,)*)> for F
        where
            F: Fn(Call, $($type),*) -> R + Copy,
            R: Reply,
        {
            const SLOT: Slot = {
                #[inline(never)]
                #[allow(clippy::too_many_arguments)]
                extern "C" fn enter<F, R, $($type: Logged),*>(call: f32, $($name: $type),*) -> R::Returned
                where
                    F: Fn(Call, $($type),*) -> R + Copy,
                    R: Reply,
                {
                    let call = Call(call.to_bits());
                    if debug::is_watching() && !call.is_watched() {
                        return watched::<R, $($type),*>($($name,)* call, enter::<F, R, $($type),*>);
                    }
                    // SAFETY: `slot` was shown a value of this type, which has no bytes.
                    let function: F = unsafe { mem::zeroed() };
                    R::enter(call, #[inline(always)] move || function(call, $($name),*))
                }

                /// Apart, so that only here must the arguments have addresses.
                #[cold]
                #[inline(never)]
                #[allow(clippy::too_many_arguments)]
                extern "C" fn watched<R: Reply, $($type: Logged),*>(
                    $($name: $type,)*
                    call: Call,
                    enter: extern "C" fn(f32, $($type),*) -> R::Returned,
                ) -> R::Returned {
                    let watch = debug::Watch::start(call, &[$(&$name),*]);
                    let returned = enter(f32::from_bits(call.0 | Call::WATCHED), $($name),*);
                    watch.finish(call, R::status(&returned));
                    returned
                }
                Slot(enter::<F, R, $($type),*> as *const ())
            };
        }
    };
    () => { entries!(@one); };
    ($name:ident $type:ident $($rest:tt)*) => {
        entries!(@one $name $type $($rest)*);
        entries!($($rest)*);
    };
}

entries!(a A b B c C d D e E g G h H i I j J k K l L m M n N o O);
