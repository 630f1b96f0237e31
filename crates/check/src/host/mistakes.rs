//! Calls that the runtime refuses, and that no program makes on purpose.

use rustc_hash::FxHashMap;

use super::{HostStack, thread_id};
use crate::checks::Checks;
use crate::finding::{Finding, Key, Kind, counted};
use crate::record::ProvisionalId;

/// By thread, those whose error has not been fetched.
pub(crate) type RefusedLaunches = FxHashMap<i32, FxHashMap<Key, ProvisionalId>>;

impl Checks {
    /// An address in no allocation may be a probe of what kind of memory it is.
    pub fn refused_free(&self, address: u64) {
        let Some(allocation) = self.allocation_at(address) else { return };
        if allocation.is_allocated() && allocation.holds(address, 1) {
            let title = if address == allocation.start { "double free" } else { "interior free" };
            self.report_call(Kind::BadFree, title, "free".into(), address);
        }
    }

    /// For one end of a copy or a fill, unless it is pageable memory.
    pub fn refused_range(&self, address: u64, bytes: u64, writes: bool) {
        let Some(allocation) = self.allocation_at(address) else { return };
        let title = match allocation.is_freed() {
            true => "copy or fill of freed memory",
            // Registered memory has the host's own beside it.
            false if allocation.is_pinned() || allocation.holds_in_one(address, bytes) => return,
            false => "copy or fill outside its allocation",
        };
        let what =
            format!("{} of {}", if writes { "write" } else { "read" }, counted(bytes, "byte"));
        self.report_call(Kind::BadCopy, title, what, address);
    }

    fn report_call(&self, kind: Kind, title: &str, what: String, address: u64) {
        let finding = Finding::new(kind, title, vec![self.host_action(what, &HostStack::here())]);
        self.report(self.located(finding, address));
    }

    /// For a launch whose caller gets no result.
    pub fn refused_launch(&self, cause: String) {
        let actions = vec![self.host_action("launch", &HostStack::here())];
        let finding = Finding {
            note: Some(cause),
            ..Finding::new(Kind::RefusedLaunch, "refused launch that nothing checked", actions)
        };
        let mut all = self.refused_launches.lock();
        let own = all.entry(thread_id()).or_default();
        own.entry(finding.key()).or_insert_with(|| self.report_provisionally(finding));
    }

    pub fn fetched_error(&self) {
        let own = self.refused_launches.lock().remove(&thread_id());
        own.into_iter().flatten().for_each(|(_, id)| self.withdraw(id));
    }
}
