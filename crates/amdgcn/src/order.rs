//! Which instructions order memory accesses.

use crate::Instruction;
use crate::decode::{Form, Generation, Operand, Scope};

/// The part that an instruction can have in ordering the memory accesses of different waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Earlier stores reach the whole device: a wait for them, or on gfx940 to gfx950 a write-back.
    Release,
    /// Later loads see what has reached the whole device: an invalidation. Every full fence of
    /// that scope has one.
    Acquire,
    /// A load that bypasses the cache, or an atomic that returns the old value.
    SyncRead,
}

impl Instruction {
    /// Its part in ordering memory accesses, by "Memory Model" in LLVM's AMDGPUUsage.
    pub fn order(&self) -> Option<Order> {
        let family = self.isa.family();
        let (generation, writes_back) = (family.generation(), family.extends_gfx940());
        let sync_read =
            |bypasses: bool| (bypasses && !self.name.contains("store"), Order::SyncRead);
        let (holds, order) = match (&self.form, self.name) {
            (Form::Scalar(wait), "s_waitcnt") => {
                let vector_count = wait.immediate & 0xc00f;
                (
                    generation < Generation::Gfx10 && !writes_back && vector_count == 0,
                    Order::Release,
                )
            }
            (Form::Scalar(wait), "s_waitcnt_vscnt") => {
                (wait.immediate == 0 && matches!(wait.dst, Operand::Null), Order::Release)
            }
            (Form::Scalar(wait), "s_wait_storecnt") => (wait.immediate == 0, Order::Release),
            (Form::Scalar(wait), "s_wait_storecnt_dscnt") => {
                (wait.immediate & 0x3f00 == 0, Order::Release)
            }
            (_, "s_wait_idle") => (generation == Generation::Gfx12, Order::Release),
            (Form::Flat(it), "global_inv" | "global_wbinv") => {
                (it.flags.scope >= Some(Scope::Device), Order::Acquire)
            }
            // The wait that follows is the release.
            (_, "global_wb") => return None,
            (Form::Buffer(it), "buffer_wbl2") => (writes_back && it.flags.sc1, Order::Release),
            (Form::Buffer(it), "buffer_inv") => (it.flags.sc1, Order::Acquire),
            (_, "buffer_wbinvl1" | "buffer_wbinvl1_vol" | "buffer_gl1_inv") => {
                (true, Order::Acquire)
            }
            (Form::Buffer(it), _) => sync_read(it.flags.glc || it.flags.sc1),
            (Form::Flat(it), _) => sync_read(it.flags.glc || it.flags.sc1),
            (Form::ScalarMemory(it), _) => sync_read(it.glc),
            (Form::Lds(_), name) => (is_returning(name), Order::SyncRead),
            _ => return None,
        };
        holds.then_some(order)
    }
}

fn is_returning(name: &str) -> bool {
    ["rtn", "append", "consume"].iter().any(|part| name.contains(part))
}
