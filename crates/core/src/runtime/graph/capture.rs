//! Capture: streams that add their work to a graph instead of running it.
//!
//! A capture begins and ends in its origin. Another stream joins it by waiting for an event that was
//! recorded in it. A call that cannot be captured invalidates it, so that no graph is wrong in silence.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};
use std::{mem, ptr};

use super::{Graph, GraphMemory, Node, Operation};
use crate::error::{Error, Result, Rule};
use crate::process;
use crate::runtime::context::Context;
use crate::runtime::stream::Stream;
use crate::sync::Lock;
use hipstate_format::sort;

/// Whose calls a capture forbids, of those that are unsafe beside one. A thread has a mode too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CaptureMode {
    Global,
    ThreadLocal,
    Relaxed,
}

thread_local! {
    static THREAD_MODE: Cell<CaptureMode> = const { Cell::new(CaptureMode::Global) };
}

impl CaptureMode {
    /// Makes it the calling thread's, and returns the one before.
    pub fn exchange(self) -> Self {
        THREAD_MODE.replace(self)
    }
}

pub struct Capture {
    pub id: u64,
    pub graph: Graph,
    mode: CaptureMode,
    thread: libc::pthread_t,
    is_invalidated: AtomicBool,
    /// Those of its streams, the origin's first. There are none once it has ended.
    slots: Lock<Vec<Arc<Slot>>>,
}

/// A stream's part in a capture.
#[derive(Default)]
pub(in crate::runtime) struct Slot {
    is_capturing: AtomicBool,
    member: Lock<Option<Member>>,
}

struct Member {
    capture: Arc<Capture>,
    is_blocking: bool,
    /// What the stream's next node will follow.
    dependencies: Vec<Node>,
    /// What the stream has freed, and so may allocate again.
    freed: Vec<Arc<GraphMemory>>,
}

/// What an event stands for that was recorded in a capture.
#[derive(Clone)]
pub(in crate::runtime) struct CapturedRecord {
    capture: Weak<Capture>,
    nodes: Vec<Node>,
}

/// The captures of a context that may not have ended.
#[derive(Default)]
pub(in crate::runtime) struct Captures {
    is_any: AtomicBool,
    list: Lock<Vec<Weak<Capture>>>,
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it cannot fail.
    unsafe { libc::pthread_self() }
}

fn not_capturing() -> Error {
    Rule::IllegalState.broken("the stream is not being captured")
}

impl Capture {
    pub fn is_invalidated(&self) -> bool {
        self.is_invalidated.load(Relaxed)
    }

    pub(in crate::runtime) fn invalidate(&self, rule: Rule, cause: &str) -> Error {
        self.is_invalidated.store(true, Relaxed);
        rule.broken(cause)
    }

    fn check(&self) -> Result<()> {
        if self.is_invalidated() {
            let cause = "an earlier call could not be captured, and has invalidated the capture";
            return Err(Rule::CaptureInvalidated.broken(cause));
        }
        Ok(())
    }

    fn is_over(&self) -> bool {
        self.slots.lock().is_empty()
    }

    fn has_origin(&self, slot: &Slot) -> bool {
        self.slots.lock().first().is_some_and(|it| ptr::eq(&**it, slot))
    }

    /// Lets all of its streams run again, and returns the last nodes of each.
    fn dissolve(&self) -> Vec<Vec<Node>> {
        let slots = mem::take(&mut *self.slots.lock());
        let leave = |slot: &Arc<Slot>| {
            let member = slot.member.lock().take();
            slot.is_capturing.store(false, Release);
            Some(member?.dependencies)
        };
        slots.iter().filter_map(leave).collect()
    }
}

impl CapturedRecord {
    /// Its capture, unless that has ended.
    pub(in crate::runtime) fn capture(&self) -> Option<Arc<Capture>> {
        self.capture.upgrade().filter(|it| !it.is_over())
    }
}

impl Stream {
    /// Makes a graph of what `work` gives this stream, none of which runs. Another stream takes part
    /// once it waits for an event that was recorded meanwhile, and must be waited for in turn.
    ///
    /// `work` must not synchronize or download on a stream that takes part.
    pub fn capture(&self, work: impl FnOnce() -> Result<()>) -> Result<Graph> {
        self.begin_capture(CaptureMode::Relaxed, Graph::new())?;
        let outcome = work();
        outcome.and(self.end_capture())
    }
}

#[doc(hidden)]
impl Stream {
    #[inline(always)]
    pub fn is_capturing(&self) -> bool {
        self.slot.is_capturing.load(Acquire)
    }

    pub fn begin_capture(&self, mode: CaptureMode, graph: Graph) -> Result<Arc<Capture>> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        process::check_not_forked()?;
        let (id, thread) = (NEXT.fetch_add(1, Relaxed), this_thread());
        let (is_invalidated, slots) = Default::default();
        let capture = Arc::new(Capture { id, graph, mode, thread, is_invalidated, slots });
        self.join(&capture).map(|()| capture)
    }

    fn join(&self, capture: &Arc<Capture>) -> Result<()> {
        let mut member = self.slot.member.lock();
        if member.is_some() {
            return Err(Rule::IllegalState.broken("the stream is being captured already"));
        }
        let (is_blocking, (dependencies, freed)) = (!self.is_non_blocking(), Default::default());
        *member = Some(Member { capture: capture.clone(), is_blocking, dependencies, freed });
        self.slot.is_capturing.store(true, Release);
        drop(member);
        capture.slots.lock().push(Arc::clone(&self.slot));
        Ok(())
    }

    pub fn end_capture(&self) -> Result<Graph> {
        let capture = self.capturing().ok_or_else(not_capturing)?;
        if !capture.has_origin(&self.slot) {
            return Err(Rule::CaptureUnmatched.broken("the capture began in another stream"));
        } else if capture.mode != CaptureMode::Relaxed && capture.thread != this_thread() {
            return Err(Rule::CaptureWrongThread.broken("the capture began in another thread"));
        }
        let mut ends = capture.dissolve().into_iter();
        capture.check()?;
        let mut own = ends.next().unwrap_or_default();
        sort::by(&mut own, Ord::cmp);
        let is_leaf = |node| capture.graph.dependents(node).is_ok_and(|it| it.is_empty());
        if ends.flatten().any(|node| own.binary_search(&node).is_err() && is_leaf(node)) {
            let cause = "the capture's origin has not waited for all the work of its other streams";
            return Err(Rule::CaptureUnjoined.broken(cause));
        }
        Ok(capture.graph.share())
    }

    /// For a stream that is going away.
    pub(in crate::runtime) fn abandon_capture(&self) {
        self.capturing().filter(|it| it.has_origin(&self.slot)).inspect(|it| _ = it.dissolve());
    }

    pub fn capturing(&self) -> Option<Arc<Capture>> {
        self.is_capturing().then(|| self.as_member(|it| Ok(it.capture.clone())).ok())?
    }

    fn as_member<T>(&self, work: impl FnOnce(&mut Member) -> Result<T>) -> Result<T> {
        work(self.slot.member.lock().as_mut().ok_or_else(not_capturing)?)
    }

    /// Adds a node behind the stream's last ones.
    pub fn capture_operation(&self, operation: Operation) -> Result<()> {
        self.as_member(|member| {
            member.capture.check()?;
            let node = member.capture.graph.add(&member.dependencies, operation)?;
            member.dependencies.clear();
            member.dependencies.push(node);
            Ok(())
        })
    }

    /// The nodes that the next one will follow. They stay in place until the stream's next call.
    pub fn capture_dependencies(&self) -> Result<*const [Node]> {
        self.as_member(|member| Ok(ptr::from_ref(member.dependencies.as_slice())))
    }

    /// Makes the next node follow `nodes` as well, or instead.
    pub fn follow_nodes(&self, nodes: Vec<Node>, is_instead: bool) -> Result<()> {
        self.as_member(|Member { capture, dependencies, freed, .. }| {
            capture.check()?;
            nodes.iter().try_for_each(|&node| capture.graph.operation(node).map(drop))?;
            if is_instead {
                dependencies.clear();
                freed.clear();
            }
            dependencies.extend(nodes);
            sort::by(dependencies, Ord::cmp);
            dependencies.dedup();
            Ok(())
        })
    }

    /// Fails, and invalidates the capture, if the stream is in one.
    #[inline]
    pub fn refuse_in_capture(&self, cause: &str) -> Result<()> {
        self.capturing().map_or(Ok(()), |it| Err(it.invalidate(Rule::CaptureUnsupported, cause)))
    }

    pub(in crate::runtime) fn captured_record(&self) -> Result<CapturedRecord> {
        self.as_member(|Member { capture, dependencies, .. }| {
            capture.check()?;
            Ok(CapturedRecord { capture: Arc::downgrade(capture), nodes: dependencies.clone() })
        })
    }

    /// Joins `capture`, which is that of `record`, and follows the record.
    pub(in crate::runtime) fn follow_captured(
        &self,
        capture: &Arc<Capture>,
        record: CapturedRecord,
    ) -> Result<()> {
        match self.capturing() {
            Some(own) if Arc::ptr_eq(&own, capture) => {}
            Some(own) => {
                let cause = "the event was recorded in another capture";
                capture.invalidate(Rule::CaptureMerge, cause);
                return Err(own.invalidate(Rule::CaptureMerge, cause));
            }
            None if self.is_null() => {
                let cause = "the null stream cannot join a capture";
                return Err(capture.invalidate(Rule::CaptureImplicit, cause));
            }
            None => capture.check().and_then(|()| self.join(capture))?,
        }
        self.follow_nodes(record.nodes, false)
    }

    /// Lets `work` add to what the stream has freed in this capture, or take from that.
    pub(super) fn with_freed<T>(
        &self,
        work: impl FnOnce(&mut Vec<Arc<GraphMemory>>) -> T,
    ) -> Result<T> {
        self.as_member(|member| Ok(work(&mut member.freed)))
    }
}

impl Context {
    pub fn begin_capture(&self, stream: &Stream, mode: CaptureMode, graph: Graph) -> Result<()> {
        if stream.is_null() {
            return Err(Rule::CaptureUnsupported.broken("the null stream cannot be captured"));
        }
        let capture = stream.begin_capture(mode, graph)?;
        self.captures();
        let mut list = self.captures.list.lock();
        list.push(Arc::downgrade(&capture));
        self.captures.is_any.store(true, Release);
        Ok(())
    }

    /// Those that have not ended.
    #[inline]
    fn captures(&self) -> Vec<Arc<Capture>> {
        if !self.captures.is_any.load(Acquire) {
            return Vec::new();
        }
        let mut list = self.captures.list.lock();
        let all: Vec<_> = list.iter().filter_map(Weak::upgrade).collect();
        let open: Vec<_> = all.iter().filter(|it| !it.is_over()).cloned().collect();
        *list = open.iter().map(Arc::downgrade).collect();
        self.captures.is_any.store(!open.is_empty(), Release);
        drop(list);
        open
    }

    /// Refuses a call that the modes of the captures and of this thread forbid, such as `hipMalloc`.
    /// Before 6.0, that `invalidates` nothing.
    #[inline]
    pub fn check_unsafe_call(&self, invalidates: bool) -> Result<()> {
        let forbids = |capture: &Capture| match (THREAD_MODE.get(), capture.mode) {
            (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
            (CaptureMode::Global, CaptureMode::Global) => true,
            _ => capture.thread == this_thread(),
        };
        let cause = "this call is not allowed during a capture, unless its mode is relaxed";
        self.refuse(forbids, invalidates, Rule::CaptureUnsupported, cause)
    }

    /// Refuses a call that would wait for the device, whatever the modes. Before 6.0 only a global
    /// capture did so, and that was not invalidated.
    #[inline]
    pub fn check_waiting_call(&self, rule: Rule, is_before_6: bool) -> Result<()> {
        let forbids = |capture: &Capture| !is_before_6 || capture.mode == CaptureMode::Global;
        let cause = "this call waits for the device, and so is not allowed during a capture";
        self.refuse(forbids, !is_before_6, rule, cause)
    }

    /// Refuses a question about the null stream, while a stream that it waits for is being captured.
    pub fn check_null_stream(&self) -> Result<()> {
        let forbids = |capture: &Capture| {
            let slots = capture.slots.lock().clone();
            slots.iter().any(|slot| slot.member.lock().as_ref().is_some_and(|it| it.is_blocking))
        };
        let cause = "the null stream waits for a stream that is being captured";
        self.refuse(forbids, false, Rule::CaptureImplicit, cause)
    }

    #[inline]
    fn refuse(
        &self,
        forbids: impl Fn(&Capture) -> bool,
        invalidates: bool,
        rule: Rule,
        cause: &str,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for capture in self.captures().iter().filter(|it| forbids(it)) {
            capture.is_invalidated.fetch_or(invalidates, Relaxed);
            outcome = Err(rule.broken(cause));
        }
        outcome
    }
}
