//! Whether a process is alive, and whose it is. `tests/macos.rs` runs this file on a stand-in kernel.

use std::{mem::offset_of, ptr};

use crate::probe::process::Living;

/// The parts of `kinfo_proc`, from `sys/sysctl.h`, that are used.
#[repr(C)]
struct KernelProcess {
    /// `kp_proc.p_starttime`.
    started: libc::timeval,
    _to_state: [u8; 20],
    /// `kp_proc.p_stat`.
    state: u8,
    _to_user: [u8; 383],
    /// `kp_eproc.e_ucred.cr_uid`.
    user: u32,
    _to_parent: [u8; 136],
    /// `kp_eproc.e_ppid`.
    parent: u32,
    _rest: [u8; 84],
}

const _: () = assert!(
    offset_of!(KernelProcess, state) == 36
        && offset_of!(KernelProcess, user) == 420
        && offset_of!(KernelProcess, parent) == 560
        && size_of::<KernelProcess>() == 648
);

/// `sysctl` answers for every user's processes, and `proc_pidinfo` only for one's own.
pub fn living(pid: u32) -> Option<Living> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid.try_into().ok()?];
    // SAFETY: the structure is plain integers, for which zero is valid.
    let mut process: KernelProcess = unsafe { std::mem::zeroed() };
    let mut size = size_of_val(&process);
    // SAFETY: the name has four numbers, and `size` is the structure's.
    let status = unsafe {
        libc::sysctl(name.as_mut_ptr(), 4, (&raw mut process).cast(), &mut size, ptr::null_mut(), 0)
    };
    // Asking for a process that does not exist succeeds, with an empty reply.
    let exists = status == 0 && size == size_of_val(&process);
    let (seconds, microseconds) = (process.started.tv_sec as u64, process.started.tv_usec as u64);
    (exists && u32::from(process.state) != libc::SZOMB).then(|| Living {
        parent: process.parent,
        // It is the time of day, so it tells boots apart too.
        started: seconds.wrapping_mul(1_000_000).wrapping_add(microseconds),
        user: Some(process.user),
    })
}
