//! What ROCm SMI says of the software agents. They have no sensors, so most of its calls stay
//! unsupported, as some are on any card.

use std::ffi::CStr;

use hipstate_core::agent::Properties;

use super::topology::{VENDOR_ID, agents, unique_id};
use crate::argument::{Null, Out};
use crate::shared::CONTEXT;

const SUCCESS: isize = 0;
const INVALID_ARGUMENTS: isize = 1;
const INSUFFICIENT_SIZE: isize = 11;
/// Video memory, and the part of it that the host sees.
const DEVICE_MEMORY: [u32; 2] = [0, 1];

/// The status of a call that is answered.
pub(super) fn answer(name: &str, first: usize, second: &Out<u8>, third: &Out<u8>) -> Option<isize> {
    let call = name.strip_prefix("rsmi_")?;
    let agents = Some(agents()).filter(|agents| !agents.is_empty())?;
    let written = match call {
        "init" | "shut_down" => Ok(true),
        "num_monitor_devices" => {
            // SAFETY: the caller passed a pointer to a count.
            unsafe { Out::from_address(first) }.set(agents.len() as u32).map(|()| true)
        }
        "status_string" => {
            second.cast().set(status_text(first as u32 as isize).as_ptr()).map(|()| true)
        }
        _ => match agents.get(first as u32 as usize) {
            Some(agent) => {
                describe(call.strip_prefix("dev_")?, agent, first as u32, second, third)?
            }
            None if call.starts_with("dev_") => Err(Null),
            None => return None,
        },
    };
    Some(written.map_or(INVALID_ARGUMENTS, |fits| if fits { SUCCESS } else { INSUFFICIENT_SIZE }))
}

/// Returns whether the answer fitted.
fn describe(
    call: &str,
    agent: &Properties,
    index: u32,
    second: &Out<u8>,
    third: &Out<u8>,
) -> Option<Result<bool, Null>> {
    let (card, capacity) = (&agent.card, third.address() as u32 as usize);
    let written = match call {
        "name_get" | "brand_get" | "market_name_get" => {
            return Some(second.set_text(&agent.name, capacity));
        }
        "vendor_name_get" => return Some(second.set_text("hipstate", capacity)),
        "vendor_id_get" => second.cast().set(VENDOR_ID),
        "id_get" => second.cast().set(0u16),
        "unique_id_get" => second.cast().set(unique_id(agent)),
        "guid_get" => second.cast().set(u64::from(index + 1)),
        "node_id_get" => second.cast().set(index + 1),
        "pci_id_get" => {
            second.cast().set(u64::from(card.pci_domain) << 32 | u64::from(card.pci_location))
        }
        "target_graphics_version_get" => {
            let digits = agent.target.processor().strip_prefix("gfx")?;
            second.cast().set(u64::from_str_radix(digits, 16).ok()?)
        }
        "memory_total_get" if DEVICE_MEMORY.contains(&(second.address() as u32)) => {
            third.cast().set(agent.memory_size as u64)
        }
        "memory_usage_get" if DEVICE_MEMORY.contains(&(second.address() as u32)) => {
            third.cast().set(used_memory(agent) as u64)
        }
        _ => return None,
    };
    Some(written.map(|()| true))
}

/// As for `hipMemGetInfo`, only this process counts.
fn used_memory(agent: &Properties) -> usize {
    let mut started = CONTEXT.devices().iter().map(|device| device.agent.backend());
    let backend = started.find(|it| it.properties().card.uuid == agent.card.uuid);
    backend.map_or(0, |backend| agent.memory_size - backend.free_memory())
}

fn status_text(status: isize) -> &'static CStr {
    match status {
        SUCCESS => c"RSMI_STATUS_SUCCESS",
        INVALID_ARGUMENTS => c"RSMI_STATUS_INVALID_ARGS",
        INSUFFICIENT_SIZE => c"RSMI_STATUS_INSUFFICIENT_SIZE",
        _ => c"RSMI_STATUS_NOT_SUPPORTED: a software agent has no such thing",
    }
}
