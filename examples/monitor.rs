//! Prints each GPU's free memory when it changes, until interrupted.
//!
//! `cargo run -p whichgpu-examples --bin monitor`

use std::{collections::BTreeMap, thread, time::Duration};

fn main() {
    whichgpu::enable_workers();
    let mut monitor = whichgpu::Options::new().monitor();
    let mut before = None;
    loop {
        let gpus = monitor.refresh().gpus.into_iter();
        let free_mib: BTreeMap<_, _> =
            gpus.map(|gpu| (gpu.id, gpu.memory.free_bytes.map(|it| it >> 20))).collect();
        if before.as_ref() != Some(&free_mib) {
            println!("free MiB: {free_mib:?}");
        }
        before = Some(free_mib);
        thread::sleep(Duration::from_millis(500));
    }
}
