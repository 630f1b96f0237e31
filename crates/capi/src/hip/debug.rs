//! AMD's variables for debugging: a log of calls, and launches that wait for their kernel.

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::entry::{Call, Outcome};
use super::status;
use crate::argument::{Address, Dim3, In, Out};
use hipstate_core::agent::Extent;
use hipstate_core::error::say;
use hipstate_core::runtime::Node;
use hipstate_core::state::Kernel;
use hipstate_core::tsan;
use hipstate_format::{Escaped, demangle};

/// From these values of `AMD_LOG_LEVEL` on, calls that fail are logged, and then all.
const FAILURES: u8 = 1;
const CALLS: u8 = 3;

/// The level, in the low bits, and the other reasons to watch calls. With none it is 0.
static WATCHING: AtomicU8 = AtomicU8::new(UNREAD);
const LEVEL: u8 = 3;
/// Until the first call, which reads the environment.
const UNREAD: u8 = 4;
const ALWAYS: u8 = 8;

/// What `hipExtEnableLogging` will make the level.
static CHOSEN_LEVEL: AtomicU8 = AtomicU8::new(CALLS);

/// AMD's HIP reads its variables with `atoi`, and takes `true` too.
fn number(name: &str) -> u8 {
    let value = std::env::var(name).unwrap_or_default();
    let number = value.trim().parse::<u64>().unwrap_or((value.trim() == "true").into());
    number.min(CALLS.into()) as u8
}

#[inline(always)]
pub(super) fn is_watching() -> bool {
    WATCHING.load(Relaxed) != 0
}

fn level() -> u8 {
    WATCHING.load(Relaxed) & LEVEL
}

fn set_level(level: u8) {
    WATCHING.update(Relaxed, Relaxed, |old| old & ALWAYS | level);
}

/// A call under way, which ThreadSanitizer does not see.
pub(super) struct Watch {
    /// The call as the log shows it.
    line: Option<Box<str>>,
}

impl Watch {
    #[inline(never)]
    pub(super) fn start(call: Call, arguments: &[&dyn Logged]) -> Self {
        tsan::enter();
        if WATCHING.load(Relaxed) & UNREAD != 0 {
            WATCHING.fetch_or(if tsan::is_present() { ALWAYS } else { 0 }, Relaxed);
            set_level(number("AMD_LOG_LEVEL"));
        }
        let line = (level() > 0).then(|| line_of(call, arguments).into_boxed_str());
        line.iter().filter(|_| level() >= CALLS).for_each(say);
        Self { line }
    }

    #[inline(never)]
    pub(super) fn finish(self, call: Call, status: Option<i32>) {
        let needed = |status: &i32| if *status == 0 { CALLS } else { FAILURES };
        let status = status.filter(|it| level() >= needed(it));
        if let Some((line, status)) = self.line.zip(status) {
            let name = status::name_of(call, status).to_string_lossy();
            say(format_args!("{line} returned {name}"));
        }
        tsan::leave();
    }
}

fn line_of(call: Call, arguments: &[&dyn Logged]) -> String {
    let arguments =
        arguments.iter().map(|argument| fmt::from_fn(|to| argument.log(to)).to_string());
    // SAFETY: it cannot fail.
    let (process, thread) = (std::process::id(), unsafe { libc::gettid() });
    format!("[{process}:{thread}] {}({})", call.plain_name(), Vec::from_iter(arguments).join(", "))
}

/// Names what a launch's handle stood for.
#[inline]
pub(super) fn log_kernel(kernel: &Kernel) {
    if level() >= CALLS {
        say(format_args!("kernel {}", Escaped(&demangle(kernel.name()))));
    }
}

/// Whether `HIP_LAUNCH_BLOCKING` or `AMD_SERIALIZE_KERNEL` asks that a launch wait, and so itself
/// return its kernel's fault. The first launch reads them.
#[inline]
pub(super) fn launches_block() -> bool {
    static BLOCKS: LazyLock<bool> = LazyLock::new(|| {
        let blocks = number("HIP_LAUNCH_BLOCKING") != 0 || number("AMD_SERIALIZE_KERNEL") != 0;
        WATCHING.fetch_or(if blocks { ALWAYS } else { 0 }, Relaxed);
        blocks
    });
    *BLOCKS
}

pub(super) fn choose_level(_: Call, level: usize) -> Outcome {
    CHOSEN_LEVEL.store(level.min(CALLS.into()) as u8, Relaxed);
    Ok(())
}

pub(super) fn enable(_: Call) -> Outcome {
    set_level(CHOSEN_LEVEL.load(Relaxed));
    Ok(())
}

pub(super) fn disable(_: Call) -> Outcome {
    set_level(0);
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
    Dim3: |it| "{{{}, {}, {}}}", it.0[0], it.0[1], it.0[2];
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
