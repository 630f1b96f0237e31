//! `HIP_VISIBLE_DEVICES`, with which users and job schedulers pick and order a machine's GPUs.

use std::env;

use super::Properties;
use crate::error::{Result, error};

/// The first that is set counts. Empty, it hides every GPU, as it does from HIP 6.
pub(super) const OF_HIP: &[&str] = &["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
/// What ROCr applies first, by itself.
pub(super) const OF_ROCR: &[&str] = &["ROCR_VISIBLE_DEVICES"];

/// Applies one of `variables` to `all`, which has a gap for each GPU that cannot be used.
pub(super) fn choose<T>(
    variables: &[&str],
    mut all: Vec<Option<T>>,
    properties: impl Fn(&T) -> &Properties,
) -> Result<Vec<T>> {
    let listed: Vec<_> = all.iter().map(|gpu| gpu.as_ref().map(&properties)).collect();
    let mut chosen = Vec::new();
    for index in indices(variables, &listed)? {
        chosen.extend(all[index].take());
    }
    Ok(chosen)
}

fn indices(variables: &[&str], all: &[Option<&Properties>]) -> Result<Vec<usize>> {
    let list = |name| env::var_os(name).map(|list| (name, list));
    let Some((name, list)) = variables.iter().find_map(list) else {
        return Ok((0..all.len()).collect());
    };
    // A word is a number, or `GPU-` and the start of a UUID.
    let find = |word: &str| match word.strip_prefix("GPU-") {
        None => word.parse().ok().filter(|index| *index < all.len()),
        Some(start) => all
            .iter()
            .position(|gpu| gpu.is_some_and(|it| it.card.uuid.starts_with(start.as_bytes()))),
    };
    // The list ends at the first word that names no GPU, so that `-1` hides them all.
    let words = list.to_string_lossy();
    let mut chosen = Vec::new();
    chosen.extend(words.split(',').map_while(|word| find(word.trim())));
    if chosen.iter().all(|&index| all[index].is_none()) {
        return Err(error!(NoAgent, "{name}={words} names none of the {} that it has", all.len()));
    }
    Ok(chosen)
}
