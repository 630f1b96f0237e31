//! AMD's variables for debugging: a log of calls, and launches that wait for their kernel.

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::{Call, Outcome};
use super::status;
use crate::argument::{Address, In, Out};
use hipstate_core::agent::Extent;
use hipstate_core::error::say;
use hipstate_core::runtime::{Node, Stream};
use hipstate_core::state::Kernel;
use hipstate_format::{Escaped, demangle};

/// From these values of `AMD_LOG_LEVEL` on, calls that fail are logged, and then all.
const FAILURES: u8 = 1;
const CALLS: u8 = 3;
const UNREAD: u8 = u8::MAX;

static LEVEL: AtomicU8 = AtomicU8::new(UNREAD);
/// What `hipExtEnableLogging` will make the level.
static CHOSEN_LEVEL: AtomicU8 = AtomicU8::new(CALLS);

/// AMD's HIP reads its variables with `atoi`, and takes `true` too.
fn number(name: &str) -> u8 {
    let value = std::env::var(name).unwrap_or_default();
    let number = value.trim().parse::<u64>().unwrap_or((value.trim() == "true").into());
    number.min(u64::from(UNREAD) - 1) as u8
}

#[inline(always)]
pub(super) fn may_log() -> bool {
    LEVEL.load(Relaxed) != 0
}

/// Returns the call as the log shows it.
#[cold]
#[inline(never)]
pub(super) fn log_call(call: Call, arguments: &[&dyn Logged]) -> String {
    if LEVEL.load(Relaxed) == UNREAD {
        LEVEL.store(number("AMD_LOG_LEVEL"), Relaxed);
    }
    let arguments =
        arguments.iter().map(|argument| fmt::from_fn(|to| argument.log(to)).to_string());
    // SAFETY: it cannot fail.
    let (process, thread) = (std::process::id(), unsafe { libc::gettid() });
    let line = format!(
        "[{process}:{thread}] {}({})",
        call.plain_name(),
        Vec::from_iter(arguments).join(", ")
    );
    if LEVEL.load(Relaxed) >= CALLS {
        say(&line);
    }
    line
}

#[cold]
#[inline(never)]
pub(super) fn log_return(call: Call, line: String, status: Option<i32>) {
    let needed = |status: &i32| if *status == 0 { CALLS } else { FAILURES };
    if let Some(status) = status.filter(|it| LEVEL.load(Relaxed) >= needed(it)) {
        say(format_args!("{line} returned {}", status::name_of(call, status).to_string_lossy()));
    }
}

/// Names what a launch's handle stood for.
#[inline]
pub(super) fn log_kernel(kernel: &Kernel) {
    if LEVEL.load(Relaxed) >= CALLS {
        say(format_args!("kernel {}", Escaped(&demangle(kernel.name()))));
    }
}

/// Waits if `HIP_LAUNCH_BLOCKING` or `AMD_SERIALIZE_KERNEL` asks for it, so that the launch itself
/// returns its kernel's fault.
#[inline(always)]
pub(super) fn after_launch(stream: &Stream) -> Outcome {
    static BLOCKS: LazyLock<bool> =
        LazyLock::new(|| number("HIP_LAUNCH_BLOCKING") != 0 || number("AMD_SERIALIZE_KERNEL") != 0);
    if *BLOCKS { Ok(stream.synchronize()?) } else { Ok(()) }
}

pub(super) fn choose_level(_: Call, level: usize) -> Outcome {
    CHOSEN_LEVEL.store(level.min(CALLS.into()) as u8, Relaxed);
    Ok(())
}

pub(super) fn enable(_: Call) -> Outcome {
    LEVEL.store(CHOSEN_LEVEL.load(Relaxed), Relaxed);
    Ok(())
}

pub(super) fn disable(_: Call) -> Outcome {
    LEVEL.store(0, Relaxed);
    Ok(())
}

/// An argument of a call, as the log shows it. No pointer is followed.
pub(super) trait Logged {
    fn log(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result;
}

macro_rules! logged {
    ($($type:ty: |$it:ident| $($format:expr),+;)+) => {$(
        impl Logged for $type {
            fn log(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $it = self;
                write!(to, $($format),+)
            }
        }
    )+};
}

logged! {
    u16: |it| "{}", it;
    u32: |it| "{}", it;
    i32: |it| "{}", it;
    f32: |it| "{}", it;
    // Sizes are these, and handles and addresses the next.
    usize: |it| "{}", if *it >> 40 == 0 { it.to_string() } else { format!("{it:#x}") };
    u64: |it| "{:#x}", it;
    Node: |it| "{:#x}", it.0;
    Address: |it| "{:#x}", it.get();
    Extent: |it| "{{{}, {}, {}}}", it.width, it.height, it.depth;
    super::launch::Dim3: |it| "{{{}, {}, {}}}", it.0[0], it.0[1], it.0[2];
    super::context::Context: |it| "{:p}", *it;
    super::location::Location: |it| "{:?}", it;
    super::ipc::Handle: |_it| "a handle";
    Option<super::stream::HostFunction>: |it| "{:?}", it;
    Option<super::stream::Callback>: |it| "{:?}", it;
    super::memory::Pitched: |it| "{{{:#x}, {}, {}, {}}}", it.address, it.pitch, it.width, it.height;
}

impl<T> Logged for In<T> {
    fn log(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "{:#x}", self.address())
    }
}

impl<T> Logged for Out<T> {
    fn log(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "{:#x}", self.address())
    }
}
