//! Whether anything outside a kernel could still change what it reads.

use std::collections::BTreeSet;
use std::fs;

pub(crate) fn thread_id() -> i32 {
    // SAFETY: the call only returns a number.
    unsafe { libc::gettid() }
}

/// Whether each thread but these waits, with no time limit, for another thread of this process.
pub(crate) fn are_all_blocked(except: &BTreeSet<i32>) -> bool {
    let is_blocked = |task: fs::DirEntry| {
        if except.contains(&task.file_name().to_str()?.parse().ok()?) {
            return Some(true);
        }
        let call = fs::read_to_string(task.path().join("syscall")).ok()?;
        let &[number, _, operation, _, timeout, ..] = &Vec::from_iter(call.split(' '))[..] else {
            return None;
        };
        let operation = i32::from_str_radix(operation.strip_prefix("0x")?, 16).ok()?;
        // `pthread_join` waits on a futex that is not private, as does a semaphore between processes.
        let is_private =
            operation & libc::FUTEX_PRIVATE_FLAG != 0 || is_thread(call.split(' ').nth(3)?);
        Some(number.parse() == Ok(libc::SYS_futex) && is_private && timeout == "0x0")
    };
    let Ok(mut tasks) = fs::read_dir("/proc/self/task") else { return false };
    tasks.all(|task| task.ok().and_then(is_blocked) == Some(true))
}

/// Whether a number such as `0x1f3` is the id of one of this process's threads.
fn is_thread(number: &str) -> bool {
    let id = u32::from_str_radix(number.trim_start_matches("0x"), 16);
    id.is_ok_and(|id| fs::exists(format!("/proc/self/task/{id}")).unwrap_or(false))
}

/// Whether another process may have `address` mapped.
pub(crate) fn is_shared(address: u64) -> bool {
    let rights = |line: &str| {
        let ((start, end), rest) =
            line.split_once(' ').and_then(|it| Some((it.0.split_once('-')?, it.1)))?;
        let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).unwrap_or(0));
        (start..end).contains(&address).then(|| rest.as_bytes().get(3) != Some(&b'p'))
    };
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().find_map(rights).unwrap_or(true)
}
