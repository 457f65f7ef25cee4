//! The macOS probe of a lease's process, on any system. This crate stands in for `libc` and the kernel.
#![allow(non_camel_case_types)]

extern crate self as libc;

#[path = "../src/probe/macos/living.rs"]
mod living;

use std::ffi::c_void;

mod probe {
    pub mod process {
        #[derive(Debug, PartialEq)]
        pub struct Living {
            pub parent: u32,
            pub started: u64,
            pub user: Option<u32>,
        }
    }
}

const CTL_KERN: i32 = 1;
const KERN_PROC: i32 = 14;
const KERN_PROC_PID: i32 = 1;
const SRUN: u32 = 2;
const SZOMB: u32 = 5;

#[repr(C)]
struct timeval {
    tv_sec: i64,
    tv_usec: i32,
}

const OWN_USER: u32 = 501;
const OTHER_USER: u32 = 502;
/// Each one's id, user and state.
const PROCESSES: [(i32, u32, u32); 3] =
    [(700, OWN_USER, SRUN), (800, OTHER_USER, SRUN), (900, OTHER_USER, SZOMB)];

/// Gives a `kinfo_proc`, as `sys/sysctl.h` lays it out, for any user's process.
unsafe fn sysctl(
    name: *mut i32,
    length: u32,
    out: *mut c_void,
    size: *mut usize,
    _new: *mut c_void,
    _new_size: usize,
) -> i32 {
    // SAFETY: the caller gives `length` numbers, and `size` writable bytes.
    let (name, out, size) = unsafe {
        let name = std::slice::from_raw_parts(name, length as usize);
        (name, std::slice::from_raw_parts_mut(out.cast::<u8>(), *size), &mut *size)
    };
    let (&[CTL_KERN, KERN_PROC, KERN_PROC_PID, pid], 648..) = (name, out.len()) else { return -1 };
    *size = 0;
    if let Some(&(_, user, state)) = PROCESSES.iter().find(|it| it.0 == pid) {
        // No field that is left out can be taken for a right one.
        out.fill(0xee);
        let mut write = |at: usize, bytes: &[u8]| out[at..][..bytes.len()].copy_from_slice(bytes);
        write(0, &1_750_000_000_i64.to_ne_bytes());
        write(8, &pid.to_ne_bytes());
        write(36, &[state as u8]);
        write(420, &user.to_ne_bytes());
        write(560, &(pid - 1).to_ne_bytes());
        *size = 648;
    }
    0
}

fn assert_alive(pid: u32, user: u32) {
    let started = 1_750_000_000_000_000 + u64::from(pid);
    let expected = probe::process::Living { parent: pid - 1, started, user: Some(user) };
    assert_eq!(living::living(pid), Some(expected));
}

#[test]
fn another_users_process_is_alive() {
    assert_alive(800, OTHER_USER);
}

#[test]
fn ones_own_process_is_alive() {
    assert_alive(700, OWN_USER);
}

#[test]
fn a_zombie_and_a_process_that_has_gone_are_dead() {
    assert_eq!([900, 1000].map(living::living), [None, None]);
}
