//! Stand-ins for NVML, CUDA and HIP. An NVML handle is 100 for the first device, 200 for the
//! second, and so on. The first device's MIG slices are 101, 102 and so on.

use std::{
    ffi::{CStr, c_char},
    sync::atomic::{AtomicU32, Ordering},
};

use serde_json::{Value, json};

use crate::{address, digits, items, machine, number, start, stop, text, write_text};

const NOT_SUPPORTED: u32 = 3;
const NOT_FOUND: u32 = 6;
const INSUFFICIENT_SIZE: u32 = 7;
const GPU_IS_LOST: u32 = 15;

fn with_device(handle: usize, read: impl FnOnce(&Value) -> u32) -> u32 {
    let machine = machine();
    let card = &machine["nvml"]["devices"][handle / 100 - 1];
    let device =
        if handle.is_multiple_of(100) { card } else { &card["mig_slices"][handle % 100 - 1] };
    if device.is_null() { GPU_IS_LOST } else { read(device) }
}

/// Defines an export that succeeds once its body has run with the device's facts.
macro_rules! getters {
    ($($name:ident($device:ident, $handle:ident $(, $argument:ident: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($handle: usize $(, $argument: $type)*) -> u32 {
            with_device($handle, |$device| {
                $body;
                0
            })
        }
    )*};
}

getters! {
    nvmlDeviceGetName(device, handle, out: *mut c_char, room: u32) {
        write_text(text(&device["name"]), out, room as usize)
    }
    nvmlDeviceGetUUID(device, handle, out: *mut c_char, room: u32) {
        let prefix = if handle.is_multiple_of(100) { "GPU" } else { "MIG" };
        write_text(&format!("{prefix}-{}", text(&device["uuid"])), out, room as usize)
    }
    nvmlDeviceGetPciInfo_v3(device, handle, out: *mut u32) {
        let parts = address(&device["pci"]);
        let ids = (number(&device["device_id"]) as u32) << 16 | 0x10de;
        out.add(4).copy_from([parts[0], parts[1], parts[2], ids].as_ptr(), 4);
        write_text(&format!("{:08X}:{:02X}:{:02X}.0", parts[0], parts[1], parts[2]), out.add(9).cast(), 32)
    }
    nvmlDeviceGetCudaComputeCapability(device, handle, major: *mut i32, minor: *mut i32) {
        (*major, *minor) = (number(&device["compute_capability"][0]) as i32, number(&device["compute_capability"][1]) as i32)
    }
    nvmlDeviceGetMigMode(device, handle, current: *mut u32, pending: *mut u32) {
        (*current, *pending) = (number(&device["mig_enabled"]) as u32, 0)
    }
    nvmlDeviceGetMaxMigDeviceCount(_device, handle, out: *mut u32) {
        *out = 7
    }
}

/// Leaves the file `<machine>.<name>`, by which a test sees that a figure was asked for.
fn note_slow_call(name: &str) {
    let _ = std::fs::write(format!("{}.{name}", std::env::var("STAND_IN_MACHINE").unwrap()), "");
}

/// Writes the figure at `pointer` in the device's facts, or refuses if there is none.
unsafe fn figure(handle: usize, pointer: &str, out: *mut u32) -> u32 {
    with_device(handle, |device| {
        device.pointer(pointer).and_then(Value::as_u64).map_or(NOT_SUPPORTED, |figure| {
            *out = figure as u32;
            0
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetUtilizationRates(handle: usize, out: *mut u32) -> u32 {
    note_slow_call("utilization");
    static READINGS: AtomicU32 = AtomicU32::new(0);
    *out.add(1) = 1;
    // The real figure is for a period that has ended, so it shows work for a while afterwards.
    if machine()["faults"]["nvml"] == "just-used" && READINGS.fetch_add(1, Ordering::Relaxed) < 3 {
        *out = 50;
        return 0;
    }
    figure(handle, "/utilization_percent", out)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetTemperature(
    handle: usize,
    sensor: u32,
    out: *mut u32,
) -> u32 {
    let outcome =
        if sensor == 0 { figure(handle, "/sensors/millidegrees", out) } else { NOT_SUPPORTED };
    *out /= 1000;
    outcome
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetPowerUsage(handle: usize, out: *mut u32) -> u32 {
    note_slow_call("power");
    figure(handle, "/sensors/milliwatts", out)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetMemoryBusWidth(handle: usize, out: *mut u32) -> u32 {
    note_slow_call("bandwidth");
    figure(handle, "/memory_bus/width_bits", out)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetMaxClockInfo(
    handle: usize,
    clock: u32,
    out: *mut u32,
) -> u32 {
    const MEMORY: u32 = 2;
    if clock == MEMORY { figure(handle, "/memory_bus/clock_mhz", out) } else { NOT_SUPPORTED }
}

/// Defines an export that gives one figure of the device's `link`.
macro_rules! link_figures {
    ($($name:ident $key:literal)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(handle: usize, out: *mut u32) -> u32 {
            figure(handle, concat!("/link/", $key), out)
        }
    )*};
}

link_figures! {
    nvmlDeviceGetCurrPcieLinkWidth "width"
    nvmlDeviceGetCurrPcieLinkGeneration "generation"
    nvmlDeviceGetMaxPcieLinkWidth "max_width"
    nvmlDeviceGetGpuMaxPcieLinkGeneration "card_generation"
    nvmlDeviceGetMaxPcieLinkGeneration "slot_generation"
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlInit_v2() -> u32 {
    start("nvml");
    number(&machine()["nvml"]["init_error"]) as u32
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlShutdown() -> u32 {
    stop("nvml");
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlSystemGetDriverVersion(out: *mut c_char, room: u32) -> u32 {
    write_text(text(&machine()["nvml"]["driver_version"]), out, room as usize);
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlSystemGetCudaDriverVersion_v2(out: *mut i32) -> u32 {
    const LIBRARY_NOT_FOUND: u32 = 12;
    let version = &machine()["nvml"]["cuda_version"];
    let Some((major, minor)) = version[0].as_i64().zip(version[1].as_i64()) else {
        return LIBRARY_NOT_FOUND;
    };
    *out = (major * 1000 + minor * 10) as i32;
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetCount_v2(out: *mut u32) -> u32 {
    *out = items(&machine()["nvml"]["devices"]).len() as u32;
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetHandleByIndex_v2(index: u32, out: *mut usize) -> u32 {
    *out = (index as usize + 1) * 100;
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetHandleByPciBusId_v2(
    id: *const c_char,
    out: *mut usize,
) -> u32 {
    let wanted = address(&CStr::from_ptr(id).to_string_lossy().into());
    let machine = machine();
    let index =
        items(&machine["nvml"]["devices"]).iter().position(|it| address(&it["pci"]) == wanted);
    index.map_or(NOT_FOUND, |index| nvmlDeviceGetHandleByIndex_v2(index as u32, out))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetMigDeviceHandleByIndex(
    parent: usize,
    slot: u32,
    out: *mut usize,
) -> u32 {
    *out = parent + slot as usize + 1;
    if with_device(*out, |_| 0) == 0 { 0 } else { NOT_FOUND }
}

/// What live processes have "allocated" on a device. Each is an empty file in the folder
/// `<machine>.allocations`, named `GPU-<uuid>.<pid>.<bytes>`.
fn allocations(device: &Value) -> Vec<Value> {
    let folder = std::env::var("STAND_IN_MACHINE").unwrap() + ".allocations";
    let allocation = |file: std::fs::DirEntry| {
        let name = file.file_name().into_string().ok()?;
        let (pid, bytes) =
            name.strip_prefix(&format!("GPU-{}.", text(&device["uuid"])))?.split_once('.')?;
        std::fs::read_to_string(format!("/proc/{pid}/stat"))
            .ok()
            .filter(|it| !it.contains(") Z "))?;
        Some(json!({"pid": pid.parse::<u32>().ok()?, "bytes": bytes.parse::<u64>().ok()?}))
    };
    std::fs::read_dir(folder).into_iter().flatten().flatten().filter_map(allocation).collect()
}

/// Writes the total and the free figure into `out`, at the 64-bit offsets `total` and `free`.
unsafe fn memory(handle: usize, out: *mut u64, total: usize, free: usize) -> u32 {
    with_device(handle, |device| {
        if device["memory"].is_null() {
            return device["memory_error"].as_u64().map_or(NOT_SUPPORTED, |code| code as u32);
        }
        let allocated = allocations(device).iter().map(|it| number(&it["bytes"])).sum();
        *out.add(total) = number(&device["memory"]["total_bytes"]);
        *out.add(free) = number(&device["memory"]["free_bytes"]).saturating_sub(allocated);
        0
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetMemoryInfo(handle: usize, out: *mut u64) -> u32 {
    memory(handle, out, 0, 1)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetMemoryInfo_v2(handle: usize, out: *mut u64) -> u32 {
    const VERSION_MISMATCH: u32 = 25;
    let is_understood =
        *out.cast::<u32>() == 0x0200_0028 && machine()["faults"]["nvml"] != "v1-only";
    if is_understood { memory(handle, out, 1, 3) } else { VERSION_MISMATCH }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetComputeRunningProcesses_v3(
    handle: usize,
    count: *mut u32,
    out: *mut u64,
) -> u32 {
    running(handle, |process| process["computes"] != false, count, out)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn nvmlDeviceGetGraphicsRunningProcesses_v3(
    handle: usize,
    count: *mut u32,
    out: *mut u64,
) -> u32 {
    running(handle, |process| process["draws"] == true, count, out)
}

unsafe fn running(
    handle: usize,
    is_listed: fn(&&Value) -> bool,
    count: *mut u32,
    out: *mut u64,
) -> u32 {
    let machine = machine();
    let allocated = allocations(&machine["nvml"]["devices"][handle / 100 - 1]);
    let processes: Vec<_> =
        items(&machine["processes"]).iter().chain(&allocated).filter(is_listed).collect();
    if (count.replace(processes.len() as u32) as usize) < processes.len() {
        return INSUFFICIENT_SIZE;
    }
    for (at, process) in processes.iter().enumerate() {
        let words = if machine["faults"]["nvml"] == "long-records" { 4 } else { 3 };
        // Under Windows' WDDM the driver knows no process's size.
        let bytes = if cfg!(windows) { u64::MAX } else { number(&process["bytes"]) };
        let record = [number(&process["pid"]), bytes, u64::MAX, 0];
        out.add(at * words).copy_from(record.as_ptr(), words);
    }
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetConfComputeMemSizeInfo() -> u32 {
    NOT_SUPPORTED
}

/// The drivers that write long process records lack this one.
#[unsafe(no_mangle)]
pub extern "C" fn nvmlDeviceGetRunningProcessDetailList() -> u32 {
    NOT_SUPPORTED
}

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(_: u32) -> u32 {
    start("cuda");
    number(&machine()["cuda"]["init_error"]) as u32
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetCount(out: *mut i32) -> u32 {
    *out = items(&machine()["cuda"]["order"]).len() as i32;
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGet(out: *mut i32, ordinal: i32) -> u32 {
    *out = ordinal;
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetUuid(out: *mut [u8; 16], device: i32) -> u32 {
    *out = digits(&machine()["cuda"]["order"][device as usize]).to_be_bytes();
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(out: *mut c_char, room: i32, device: i32) -> u32 {
    write_text(text(&machine()["cuda"]["devices"][device as usize]["name"]), out, room as usize);
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetAttribute(out: *mut i32, attribute: u32, device: i32) -> u32 {
    const INVALID_VALUE: u32 = 1;
    let machine = machine();
    let capability = &machine["cuda"]["devices"][device as usize]["compute_capability"];
    match attribute {
        75 | 76 => *out = number(&capability[attribute as usize - 75]) as i32,
        _ => return INVALID_VALUE,
    }
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipGetDeviceCount(out: *mut i32) -> u32 {
    *out = items(&machine()["hip"]).len() as i32;
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipDeviceGetPCIBusId(out: *mut c_char, room: i32, device: i32) -> u32 {
    write_text(text(&machine()["hip"][device as usize]), out, room as usize);
    0
}
