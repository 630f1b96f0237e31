//! `HIP_VISIBLE_DEVICES`, with which users and job schedulers pick and order a machine's GPUs.

use std::env;

use super::gpu::Gpu;
use crate::error::{Result, error};

/// The first that is set counts. Empty, it hides every GPU, as it does from HIP 6.
const VARIABLES: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

/// `all` is in ROCr's order, with a gap for each GPU that we cannot use.
pub(super) fn choose(mut all: Vec<Option<Gpu>>) -> Result<Vec<Gpu>> {
    let list = |name| env::var_os(name).map(|list| (name, list));
    let Some((name, list)) = VARIABLES.into_iter().find_map(list) else {
        return Ok(all.into_iter().flatten().collect());
    };
    // The list ends at the first word that names no GPU, so that `-1` hides them all.
    let words = list.to_string_lossy();
    let indices: Vec<_> = words.split(',').map_while(|word| find(word.trim(), &all)).collect();
    let chosen: Vec<_> = indices.into_iter().filter_map(|index| all[index].take()).collect();
    if chosen.is_empty() {
        return Err(error!(NoAgent, "{name}={words} names none of the {} that it has", all.len()));
    }
    Ok(chosen)
}

/// A word is a number, or `GPU-` and the start of a UUID.
fn find(word: &str, all: &[Option<Gpu>]) -> Option<usize> {
    let Some(start) = word.strip_prefix("GPU-") else {
        return word.parse().ok().filter(|index| *index < all.len());
    };
    let is_named = |gpu: &Gpu| gpu.properties.card.uuid.starts_with(start.as_bytes());
    all.iter().position(|gpu| gpu.as_ref().is_some_and(is_named))
}
