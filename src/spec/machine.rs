//! What the machine allows a job by default, and what the process takes.

use std::sync::LazyLock;
use sysinfo::{MemoryRefreshKind, Process, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

/// The budget is this part of the memory. State is held twice while it is rebuilt, and tables have a budget again.
const SHARE: u64 = 4;
const LEAST_BYTES: u64 = 8 << 20;
/// For a system that does not tell its memory.
const UNKNOWN_BYTES: u64 = 4 << 30;

/// The machine's memory, or what this process's control group allows if that is less.
fn allowed_bytes() -> Option<u64> {
    let only_memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let (mut system, own) = (System::new_with_specifics(only_memory).ok()?, sysinfo::get_current_pid().ok()?);
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
    let group_bytes = system.process(own).and_then(Process::cgroup_limits).map(|limits| limits.total_memory);
    group_bytes.into_iter().chain([system.total_memory()]).filter(|&bytes| bytes > 0).min()
}

pub static MEMORY_BUDGET_BYTES: LazyLock<usize> = LazyLock::new(|| {
    usize::try_from((allowed_bytes().unwrap_or(UNKNOWN_BYTES) / SHARE).max(LEAST_BYTES)).unwrap_or(usize::MAX / 4)
});

/// The memory that this process has in use.
pub fn resident_bytes() -> Option<u64> {
    let (mut system, own) =
        (System::new_with_specifics(RefreshKind::nothing()).ok()?, sysinfo::get_current_pid().ok()?);
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, only_memory);
    system.process(own).map(Process::memory)
}
