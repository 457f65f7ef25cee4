//! macOS's own view: Metal's devices, IOKit's use figures, and RAM.

mod living;
mod processes;

use std::{ffi::CStr, path::PathBuf, ptr};

use objc2_core_foundation::{CFDictionary, CFNumber, CFRetained, CFString, CFType};
use objc2_io_kit::{
    IOObjectRelease, IORegistryEntryCreateCFProperty, IORegistryEntryIDMatching,
    IOServiceGetMatchingService,
};
use objc2_metal::{MTLCopyAllDevices, MTLCreateSystemDefaultDevice, MTLDevice};

pub use self::{
    living::living,
    processes::{mapped_files, running},
};
use super::{Answer, Observation, Question, manifests};
use crate::facts::{
    HostFacts, MetalDevice, Os, ProcessList, Processor, Ram, SourceId, WiredLimitSetting,
};

// Without it a command-line program has no default Metal device.
#[link(name = "CoreGraphics", kind = "framework")]
unsafe extern "C" {}

// SAFETY: this is its type in `mach/vm_page_size.h`, and it is set before `main` runs.
unsafe extern "C" {
    /// The unit of the kernel's page counts. Under Rosetta a process's own pages are smaller.
    safe static vm_kernel_page_size: libc::vm_size_t;
}

pub const SYSTEM_PROBES: &[SourceId] = &[SourceId::Metal];

pub fn host() -> HostFacts {
    HostFacts {
        os: Some(Os::Macos),
        processor: Some(Processor::of_this_program()),
        elevated: is_elevated(),
        wired_limit_setting: Some(wired_limit_setting()),
        ram: ram(),
        ..HostFacts::default()
    }
}

fn wired_limit_setting() -> WiredLimitSetting {
    if sysctl(c"iogpu.wired_limit_mb").is_some() {
        WiredLimitSetting::Mebibytes
    } else if sysctl(c"debug.iogpu.wired_limit").is_some() {
        WiredLimitSetting::Bytes
    } else {
        WiredLimitSetting::Absent
    }
}

pub fn is_elevated() -> bool {
    // SAFETY: neither takes an argument.
    unsafe { libc::geteuid() != libc::getuid() || libc::getegid() != libc::getgid() }
}

pub fn may_have_level_zero() -> bool {
    false
}

pub fn ram() -> Ram {
    let total_bytes = sysctl(c"hw.memsize");
    let pages = page_counts().map(|counts| (counts, vm_kernel_page_size as u64));
    let bytes = |counts: &[u32], page: u64| {
        counts.iter().map(|&count| u64::from(count) * page).sum::<u64>()
    };
    let reclaimable_bytes =
        pages.map(|(it, page)| bytes(&[it.purgeable_count, it.external_page_count], page));
    let occupied = pages.map(|(it, page)| {
        bytes(
            &[
                it.active_count,
                it.inactive_count,
                it.speculative_count,
                it.wire_count,
                it.compressor_page_count,
            ],
            page,
        )
    });
    let used =
        occupied.zip(reclaimable_bytes).map(|(occupied, cache)| occupied.saturating_sub(cache));
    let available_bytes = total_bytes.zip(used).map(|(total, used)| total.saturating_sub(used));
    Ram { total_bytes, available_bytes, reclaimable_bytes, ..Ram::default() }
}

fn sysctl(name: &CStr) -> Option<u64> {
    let (mut value, mut size) = (0_u64, size_of::<u64>());
    // SAFETY: `size` is the value's. A 32-bit reply fills the low half, as Macs are little-endian.
    let status = unsafe {
        libc::sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &mut size, ptr::null_mut(), 0)
    };
    (status == 0).then_some(value)
}

fn page_counts() -> Option<libc::vm_statistics64> {
    // SAFETY: returns a right to the host port. It is taken once, so that it need not be released.
    static HOST: std::sync::LazyLock<u32> =
        std::sync::LazyLock::new(|| unsafe { mach2::mach_init::mach_host_self() });
    // SAFETY: the structure is plain integers, for which zero is valid.
    let mut statistics: libc::vm_statistics64 = unsafe { std::mem::zeroed() };
    let mut count = libc::HOST_VM_INFO64_COUNT;
    // SAFETY: `count` is the structure's size in words.
    let status = unsafe {
        libc::host_statistics64(
            *HOST,
            libc::HOST_VM_INFO64,
            (&raw mut statistics).cast(),
            &mut count,
        )
    };
    (status == libc::KERN_SUCCESS).then_some(statistics)
}

pub fn configuration_folder() -> PathBuf {
    "/etc".into()
}

pub fn manifest_locations(kind: manifests::Kind) -> Vec<PathBuf> {
    let folder = if kind == manifests::Kind::Driver { "icd.d" } else { "implicit_layer.d" };
    let homebrew = ["/opt/homebrew/etc", "/opt/homebrew/share", "/usr/local/etc"];
    let mut locations = manifests::xdg_folders(kind);
    locations.extend(homebrew.map(|base| [base, "vulkan", folder].iter().collect::<PathBuf>()));
    locations
}

pub fn sees_every_process() -> bool {
    true
}

/// No public interface says which process holds Metal's memory, so there is none to name.
pub fn name_processes(_: &mut [ProcessList]) {}

#[derive(Default)]
pub struct Prober {}

impl Prober {
    pub fn observe(&mut self, _: SourceId, _: Question, _: &mut dyn FnMut(Answer)) -> Answer {
        let default = MTLCreateSystemDefaultDevice().map(|device| device.registryID());
        let devices = MTLCopyAllDevices().to_vec().into_iter().map(|device| {
            let registry_id = device.registryID();
            let statistics = performance_statistics(registry_id);
            let figure = |key| {
                let value = statistics.as_ref()?.get(&CFString::from_static_str(key))?;
                u64::try_from(value.downcast_ref::<CFNumber>()?.as_i64()?).ok()
            };
            MetalDevice {
                name: device.name().to_string(),
                registry_id,
                unified_memory: device.hasUnifiedMemory(),
                removable: device.isRemovable(),
                system_default: default == Some(registry_id),
                working_set_bytes: device.recommendedMaxWorkingSetSize(),
                system_in_use_bytes: figure("In use system memory"),
                system_allocated_bytes: figure("Alloc system memory"),
                vram_used_bytes: figure("vramUsedBytes"),
                utilization_percent: figure("Device Utilization %")
                    .and_then(|it| it.try_into().ok()),
            }
        });
        Answer::ok(Observation::Metal(devices.collect()))
    }
}

fn performance_statistics(registry_id: u64) -> Option<CFRetained<CFDictionary<CFString, CFType>>> {
    /// `kIOMainPortDefault`, whose symbol older systems lack.
    const DEFAULT_PORT: libc::mach_port_t = 0;
    // SAFETY: a mutable dictionary is a dictionary, and the look-up consumes it.
    let service = unsafe {
        let matching =
            CFRetained::cast_unchecked::<CFDictionary>(IORegistryEntryIDMatching(registry_id)?);
        IOServiceGetMatchingService(DEFAULT_PORT, Some(matching))
    };
    if service == 0 {
        return None;
    }
    let key = CFString::from_static_str("PerformanceStatistics");
    // SAFETY: the service is live until it is released below.
    let property = unsafe { IORegistryEntryCreateCFProperty(service, Some(&key), None, 0) };
    IOObjectRelease(service);
    let dictionary = property?.downcast::<CFDictionary>().ok()?;
    // SAFETY: a registry dictionary's keys are strings, and its values Core Foundation objects.
    Some(unsafe { CFRetained::cast_unchecked(dictionary) })
}
