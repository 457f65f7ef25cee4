//! The figures of `docs/performance.md` that are measured inside one process.
//!
//! Files given as arguments are timed as imports.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use serde_json::json;
use whichgpu::{Options, Recording};

fn main() -> Result<(), whichgpu::Error> {
    whichgpu::enable_workers();
    refresh();
    scaling()?;
    logs();
    for file in std::env::args().skip(1).filter(|it| !it.starts_with('-')) {
        Recording::open(&file)?;
        println!(
            "importing {file}: {:.2?}",
            median(30, || Recording::open(&file).map(|it| it.report()))
        );
    }
    Ok(())
}

fn median<T>(runs: usize, mut work: impl FnMut() -> T) -> Duration {
    let timed = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed()
    };
    let mut times: Vec<_> = (0..runs).map(timed).collect();
    times.sort();
    times[runs / 2]
}

fn refresh() {
    let mut monitor = Options::new().monitor();
    match monitor.refresh().gpus.len() as u32 {
        0 => println!("one refresh: not measured, as there is no GPU"),
        gpus => {
            println!("one refresh, per GPU: {:.1?}", median(20_000, || monitor.refresh()) / gpus)
        }
    }
}

/// Identical cards, each listed by the kernel, NVML and two Vulkan drivers.
fn machine(entries: usize) -> Result<Recording, whichgpu::Error> {
    let cards = || {
        (1..=entries / 4)
            .map(|n| (format!("0000:{n:02x}:00.0"), format!("00000000-0000-0000-0000-{n:012x}")))
    };
    let kernel = cards().map(|(pci, _)| json!({"pci": pci, "vendor_id": 0x10de, "device_id": 0x2204, "driver": "nvidia"}));
    let nvml = cards().map(|(pci, uuid)| json!({"pci": pci, "uuid": uuid, "memory": {"total_bytes": 2, "free_bytes": 1}}));
    let vulkan = cards().flat_map(|(pci, uuid)| {
        [(4, uuid.clone()), (24, uuid.replacen('0', "1", 1))].map(|(driver, uuid)| {
            json!({"name": "Card", "type": "discrete", "vendor_id": 0x10de, "device_id": 0x2204, "driver_id": driver,
                "pci": pci, "uuid": uuid, "features": {"storageBuffer16BitAccess": true}})
        })
    });
    let facts = json!({"origin": "recording", "host": {}, "sources": [], "linux": {"devices": Vec::from_iter(kernel)},
        "nvml": {"devices": Vec::from_iter(nvml)}, "vulkan": {"devices": Vec::from_iter(vulkan)}});
    let recording = Recording::read(
        json!({"whichgpu_recording": 1, "written_by": "", "facts": facts}).to_string().as_bytes(),
    )?;
    assert_eq!(recording.report().gpus.len(), entries / 4);
    Ok(recording)
}

fn scaling() -> Result<(), whichgpu::Error> {
    let [small, large] = [machine(64)?, machine(640)?].map(|it| median(200, || it.report()));
    println!(
        "resolving 640 entries against 64: {large:.2?} / {small:.2?} = {:.1}",
        large.div_duration_f64(small)
    );
    Ok(())
}

fn logs() {
    let prefix = "Mar 09 08:12:04 host llama-server[1873]: ";
    let start = format!(
        "{prefix}ggml_vulkan: Found 1 Vulkan devices:\n\
         {prefix}ggml_vulkan: 0 = Card (radv) | uma: 0 | fp16: 1 | warp size: 32 | matrix cores: none\n\
         {prefix}llama_prepare_model_devices: using device Vulkan0 (Card) (0000:03:00.0) - 100 MiB free\n"
    );
    let serving = format!(
        "{prefix}slot update_slots: id 0 | task 7 | prompt processing progress, n_past = 2048\n"
    );
    for (what, run) in [
        ("a restart every 1,000 lines", start.clone() + &serving.repeat(1000)),
        ("only device lines", start),
    ] {
        let log = run.repeat((200 << 20) / run.len());
        let read = || {
            assert_eq!(
                Recording::read(log.as_bytes()).map(|it| it.report().gpus.len()).ok(),
                Some(1)
            )
        };
        println!("a 200 MiB log, {what}: {:.2?}", median(3, read));
    }
}
