//! NVML. Signatures, layouts and codes are those of `nvml.h` in CUDA 13.0.

use std::{
    collections::HashMap,
    ffi::{CStr, c_char, c_void},
    path::PathBuf,
    ptr,
};

use super::{
    Answer, Observation, Question, Sequel,
    library::{Library, buffer_text, call},
    recent::Recent,
};
use crate::facts::{
    ComputeCapability, CudaVersion, MigSlice, NvmlDevice, NvmlError, NvmlFacts, NvmlMemory,
    PciAddress, Sensors, parse_uuid,
};

/// An upper limit on the count that the driver gives, in case it is garbage.
const MAX_DEVICES: u32 = 1024;

type Handle = *mut c_void;
type NvmlResult<T> = Result<T, NvmlError>;

#[repr(C)]
#[derive(Default)]
struct PciInfo {
    legacy_bus_id: [c_char; 16],
    domain: u32,
    bus: u32,
    device: u32,
    /// The device id in the high half, the vendor's in the low.
    ids: u32,
    subsystem_ids: u32,
    bus_id: [c_char; 32],
}

#[repr(C)]
#[derive(Default)]
struct MemoryV1 {
    total: u64,
    free: u64,
    used: u64,
}

#[repr(C)]
#[derive(Default)]
struct MemoryV2 {
    version: u32,
    total: u64,
    reserved: u64,
    free: u64,
    used: u64,
}

#[cfg(target_pointer_width = "64")]
const _: () = assert!(
    size_of::<PciInfo>() == 68 && size_of::<MemoryV1>() == 24 && size_of::<MemoryV2>() == 40
);

macro_rules! nvml {
    ($self:expr, $($rest:tt)*) => {
        call!($self.library, NvmlError::FUNCTION_NOT_FOUND.0, $($rest)*).map_err(NvmlError)
    };
}

// After the macro, which they use.
mod activity;
mod processes;

pub struct Nvml {
    pub(super) library: Library,
    facts: NvmlFacts,
    /// For each of `facts.devices`, its handle and those of its slices.
    handles: Vec<(Handle, Vec<Handle>)>,
    /// Each device's figure, by its handle.
    utilization: HashMap<Handle, Recent<Option<u32>>>,
    sensors: HashMap<Handle, Recent<Sensors>>,
}

fn locations() -> Vec<PathBuf> {
    if cfg!(windows) {
        let older = std::env::var_os("ProgramW6432")
            .map(|it| PathBuf::from(it).join(r"NVIDIA Corporation\NVSMI\nvml.dll"));
        ["nvml.dll".into()].into_iter().chain(older).collect()
    } else {
        super::compute::wsl_first("libnvidia-ml.so.1")
    }
}

impl Nvml {
    pub fn start() -> Result<Self, Box<Answer>> {
        let library = Library::open_first(locations()).map_err(Answer::absent)?;
        let mut facts =
            NvmlFacts { library: library.file_of(c"nvmlInit_v2"), ..NvmlFacts::default() };
        // SAFETY: takes no argument.
        let started = unsafe { call!(library, NvmlError::FUNCTION_NOT_FOUND.0, c"nvmlInit_v2") };
        if let Err(error) = started.map_err(NvmlError) {
            facts.init_error = Some(error);
            let detail = format!("nvmlInit: {error}");
            // The library is often installed on machines that have no such card.
            let answer = if error == NvmlError::DRIVER_NOT_LOADED {
                Answer::absent(detail)
            } else {
                Answer::failed(detail)
            };
            return Err(answer.with(Observation::Nvml(facts)).into());
        }
        let mut nvml = Self {
            library,
            facts,
            handles: Vec::new(),
            utilization: HashMap::new(),
            sensors: HashMap::new(),
        };
        let mut version = [0; 80];
        // SAFETY: the length is the buffer's.
        let read = unsafe {
            nvml!(nvml, c"nvmlSystemGetDriverVersion", version.as_mut_ptr() => *mut c_char, 80 => u32)
        };
        nvml.facts.driver_version = read.ok().map(|()| buffer_text(&version));
        Ok(nvml)
    }

    pub fn observe(&mut self, question: Question) -> Answer {
        let mut count = 0;
        // SAFETY: `count` is writable.
        if let Err(error) = unsafe { nvml!(self, c"nvmlDeviceGetCount_v2", &mut count => *mut u32) }
        {
            return Answer::failed(format!("nvmlDeviceGetCount: {error}")).then(Sequel::Stale);
        }
        if !question.memory_only || count as usize != self.handles.len() + self.facts.unopened.len()
        {
            let earlier = std::mem::take(&mut self.facts.devices);
            self.enumerate(count.min(MAX_DEVICES));
            if !question.skips_bandwidth {
                self.add_memory_buses(&earlier);
            }
        }
        if question.cuda_version {
            self.facts.cuda_version = self.cuda_version();
        }
        let mut facts = self.facts.clone();
        for (device, (handle, slices)) in facts.devices.iter_mut().zip(&self.handles) {
            let memory = self.memory(*handle);
            (device.memory, device.memory_error) = (memory.ok(), memory.err());
            if !memory.is_ok_and(|it| it.total_bytes > 0) {
                device.process_bytes = self.process_bytes(device, *handle);
            }
            for (slice, &handle) in device.mig_slices.iter_mut().zip(slices) {
                slice.memory = self.memory(handle).ok();
            }
        }
        if !question.skips_utilization {
            self.add_utilization(&mut facts.devices);
        }
        if question.sensors {
            self.add_sensors(&mut facts.devices);
        }
        let errors = facts
            .devices
            .iter()
            .filter_map(|it| it.memory_error)
            .chain(facts.unopened.iter().copied());
        let is_stale = { errors }.any(|error| !error.is_refusal());
        let listed = facts.devices.iter().zip(&self.handles).filter(|_| question.processes);
        let processes =
            listed.filter_map(|(device, (handle, _))| self.processes(device, *handle)).collect();
        Answer { processes, ..Answer::ok(Observation::Nvml(facts)) }.then(if is_stale {
            Sequel::Stale
        } else {
            Sequel::Settled
        })
    }

    fn cuda_version(&self) -> Option<CudaVersion> {
        let mut number = 0;
        // SAFETY: `number` is writable.
        unsafe { nvml!(self, c"nvmlSystemGetCudaDriverVersion_v2", &mut number => *mut i32) }
            .ok()?;
        let number = u32::try_from(number).ok().filter(|&it| it > 0)?;
        Some(CudaVersion(number / 1000, number % 1000 / 10))
    }

    fn enumerate(&mut self, count: u32) {
        self.handles.clear();
        self.facts.devices.clear();
        self.facts.unopened.clear();
        for index in 0..count {
            let mut handle = ptr::null_mut();
            // SAFETY: `handle` is writable.
            match unsafe {
                nvml!(self, c"nvmlDeviceGetHandleByIndex_v2", index => u32, &mut handle => *mut Handle)
            } {
                Ok(()) => self.add(index, handle),
                Err(error) => self.facts.unopened.push(error),
            }
        }
    }

    fn add(&mut self, index: u32, handle: Handle) {
        let name = |handle| self.text(c"nvmlDeviceGetName", handle);
        let uuid = |handle| parse_uuid(&self.text(c"nvmlDeviceGetUUID", handle)?);
        let pci = self.pci(handle);
        let slices = self.slices(handle);
        let device = NvmlDevice {
            index,
            name: name(handle),
            uuid: uuid(handle),
            pci: pci.as_ref().and_then(|pci| {
                // The PCI function number is only in the address's text form.
                buffer_text(&pci.bus_id)
                    .parse()
                    .ok()
                    .or(PciAddress::new(pci.domain, pci.bus, pci.device, 0))
            }),
            device_id: pci.map(|pci| pci.ids >> 16),
            compute_capability: self
                .pair(c"nvmlDeviceGetCudaComputeCapability", handle)
                .map(|(major, minor)| ComputeCapability(major, minor)),
            mig_enabled: slices.is_some(),
            mig_slices: slices
                .iter()
                .flatten()
                .map(|&it| MigSlice { uuid: uuid(it), name: name(it), memory: None })
                .collect(),
            ..NvmlDevice::default()
        };
        self.facts.devices.push(device);
        self.handles.push((handle, slices.unwrap_or_default()));
    }

    fn text(&self, function: &CStr, handle: Handle) -> Option<String> {
        let mut buffer = [0; 96];
        // SAFETY: both functions that are passed take a handle, a buffer and its length.
        unsafe {
            nvml!(self, function, handle => Handle, buffer.as_mut_ptr() => *mut c_char, 96 => u32)
        }
        .ok()?;
        Some(buffer_text(&buffer))
    }

    fn pair(&self, function: &CStr, handle: Handle) -> Option<(u32, u32)> {
        let (mut first, mut second) = (0, 0);
        // SAFETY: both functions that are passed take a handle and write two 32-bit integers.
        unsafe {
            nvml!(self, function, handle => Handle, &mut first => *mut u32, &mut second => *mut u32)
        }
        .ok()?;
        Some((first, second))
    }

    fn pci(&self, handle: Handle) -> Option<PciInfo> {
        [c"nvmlDeviceGetPciInfo_v3", c"nvmlDeviceGetPciInfo_v2"].into_iter().find_map(|function| {
            let mut info = PciInfo::default();
            // SAFETY: version 2 fills a prefix of version 3's structure.
            unsafe { nvml!(self, function, handle => Handle, &mut info => *mut PciInfo) }
                .ok()
                .map(|()| info)
        })
    }

    /// `None` when MIG is off.
    fn slices(&self, parent: Handle) -> Option<Vec<Handle>> {
        self.pair(c"nvmlDeviceGetMigMode", parent).filter(|&(current, _)| current == 1)?;
        let mut slots = 0;
        // SAFETY: `slots` is writable, and stays 0 on failure.
        let _ = unsafe {
            nvml!(self, c"nvmlDeviceGetMaxMigDeviceCount", parent => Handle, &mut slots => *mut u32)
        };
        let in_slot = |slot| {
            let mut slice = ptr::null_mut();
            // SAFETY: `slice` is writable. An empty slot is an error.
            unsafe { nvml!(self, c"nvmlDeviceGetMigDeviceHandleByIndex", parent => Handle, slot => u32, &mut slice => *mut Handle) }
                .ok().map(|()| slice)
        };
        Some((0..slots.min(MAX_DEVICES)).filter_map(in_slot).collect())
    }

    fn memory(&self, handle: Handle) -> NvmlResult<NvmlMemory> {
        let mut v2 =
            MemoryV2 { version: size_of::<MemoryV2>() as u32 | 2 << 24, ..MemoryV2::default() };
        // SAFETY: `v2` is writable and states its own version.
        let Err(newer) = (unsafe {
            nvml!(self, c"nvmlDeviceGetMemoryInfo_v2", handle => Handle, &mut v2 => *mut MemoryV2)
        }) else {
            return Ok(NvmlMemory { total_bytes: v2.total, free_bytes: v2.free });
        };
        let mut v1 = MemoryV1::default();
        // SAFETY: `v1` is writable.
        match unsafe {
            nvml!(self, c"nvmlDeviceGetMemoryInfo", handle => Handle, &mut v1 => *mut MemoryV1)
        } {
            Ok(()) => Ok(NvmlMemory { total_bytes: v1.total, free_bytes: v1.free }),
            Err(NvmlError::FUNCTION_NOT_FOUND) => Err(newer),
            Err(older) => Err(older),
        }
    }
}

impl Drop for Nvml {
    fn drop(&mut self) {
        // SAFETY: balances the successful `nvmlInit_v2`; no handle is used afterwards.
        let _ = unsafe { nvml!(self, c"nvmlShutdown") };
    }
}
