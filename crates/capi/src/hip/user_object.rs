//! Objects of the program's own that graphs keep alive.

use std::sync::{Arc, OnceLock, Weak};

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::graph;
use super::stream::HostFunction;
use crate::argument::Out;
use crate::handles::Handles;
use hipstate_core::sync::Lock;

const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE: u32 = 1;

static OBJECTS: Handles<Weak<Object>> = Handles::new();

struct Object {
    destructor: HostFunction,
    data: usize,
    handle: OnceLock<u64>,
    /// The program's own references, through which it keeps itself alive.
    own: Lock<Option<References>>,
}

/// So many references to one object.
struct References(Arc<Object>, u64);

impl Drop for Object {
    fn drop(&mut self) {
        self.handle.get().map(|&handle| OBJECTS.remove(handle));
        // SAFETY: HIP's caller gave a function that takes this data.
        unsafe { (self.destructor)(self.data) };
    }
}

impl Object {
    /// Returns false, and changes nothing, if the program has too few.
    fn add_own(self: &Arc<Self>, change: i64) -> bool {
        let mut own = self.own.lock();
        let count = own.as_ref().map_or(0, |it| it.1).checked_add_signed(change);
        count.map(|count| *own = (count > 0).then(|| References(self.clone(), count))).is_some()
    }
}

fn check_count(count: u32) -> Outcome {
    ensure((1..=i32::MAX as u32).contains(&count), Code::InvalidValue)
}

/// As in AMD's HIP, one that has been destroyed is no error, and nor is giving up too many references.
fn find(handle: u64, count: u32) -> Outcome<Option<Arc<Object>>> {
    ensure(handle != 0, Code::InvalidValue).and(check_count(count))?;
    Ok(OBJECTS.get(handle).and_then(|object| object.upgrade()))
}

pub(super) fn create(
    _: Call,
    handle: Out<u64>,
    data: usize,
    destructor: Option<HostFunction>,
    count: u32,
    flags: u32,
) -> Outcome {
    ensure(!handle.is_null() && flags == NO_DESTRUCTOR_SYNC, Code::InvalidValue)?;
    check_count(count)?;
    let destructor = destructor.ok_or(Code::InvalidValue)?;
    let object =
        Arc::new(Object { destructor, data, handle: OnceLock::new(), own: Lock::default() });
    object.add_own(count.into());
    Ok(handle.set(*object.handle.get_or_init(|| OBJECTS.insert(Arc::downgrade(&object))))?)
}

pub(super) fn retain(_: Call, handle: u64, count: u32) -> Outcome {
    find(handle, count).map(|object| _ = object.map(|it| it.add_own(count.into())))
}

pub(super) fn release(_: Call, handle: u64, count: u32) -> Outcome {
    find(handle, count).map(|object| _ = object.map(|it| it.add_own(-i64::from(count))))
}

pub(super) fn retain_in_graph(_: Call, graph: u64, handle: u64, count: u32, flags: u32) -> Outcome {
    ensure(flags <= MOVE, Code::InvalidValue)?;
    let (graph, Some(object)) = (graph::find(graph)?, find(handle, count)?) else { return Ok(()) };
    if flags == MOVE {
        object.add_own(-i64::from(count));
    }
    graph.retain(Arc::new(References(object, count.into())));
    Ok(())
}

pub(super) fn release_in_graph(_: Call, graph: u64, handle: u64, count: u32) -> Outcome {
    let (graph, Some(object)) = (graph::find(graph)?, find(handle, count)?) else { return Ok(()) };
    let mut held = 0;
    let _released = graph.release(|retained| {
        let references = retained.downcast_ref::<References>();
        references.filter(|it| Arc::ptr_eq(&it.0, &object)).map(|it| held += it.1).is_some()
    });
    let left = held.checked_sub(count.into()).unwrap_or(held);
    if left > 0 {
        graph.retain(Arc::new(References(object, left)));
    }
    Ok(())
}
