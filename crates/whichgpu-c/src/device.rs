//! One GPU, as a ggml backend needs it.

use std::ffi::{CString, c_char};

use whichgpu::{Api, Gpu, Kind};

use crate::boundary::c_string;

/// A byte count that is not known. Test for it before any arithmetic.
pub const WHICHGPU_UNKNOWN_BYTES: u64 = 0xffff_ffff_ffff_ffff;

/// Nothing says which kind it is. Treat a value that you do not know likewise.
pub const WHICHGPU_KIND_UNKNOWN: u32 = 0;
/// It has its own memory.
pub const WHICHGPU_KIND_DISCRETE: u32 = 1;
/// It shares the system's RAM.
pub const WHICHGPU_KIND_INTEGRATED: u32 = 2;
/// Vulkan calls it a virtual GPU.
pub const WHICHGPU_KIND_VIRTUAL: u32 = 3;

/// One physical GPU.
#[repr(C)]
pub struct whichgpu_device {
    /// `sizeof(whichgpu_device)`. On return, how much of it was filled.
    pub size: usize,
    /// ggml's name for it in this environment, such as `Vulkan0`; its id if ggml has none.
    pub name: *const c_char,
    /// The product's name. Outside text: escape it before display.
    pub description: *const c_char,
    /// Its stable id.
    pub id: *const c_char,
    /// The memory that a model can use, or `WHICHGPU_UNKNOWN_BYTES`.
    pub total_bytes: u64,
    /// What is free of it, or `WHICHGPU_UNKNOWN_BYTES`.
    pub free_bytes: u64,
    /// As in Vulkan's `deviceUUID`, if `has_uuid`.
    pub uuid: [u8; 16],
    /// As in Vulkan's `deviceLUID`, if `has_luid`.
    pub luid: [u8; 8],
    /// The PCI address's domain, if `has_pci`.
    pub pci_domain: u32,
    /// Its bus.
    pub pci_bus: u32,
    /// Its device.
    pub pci_device: u32,
    /// Its function.
    pub pci_function: u32,
    /// A `WHICHGPU_KIND_` value.
    pub kind: u32,
    /// The preferred driver's position in `vkEnumeratePhysicalDevices`, or -1.
    pub vulkan_index: i32,
    /// Whether `uuid` is known.
    pub has_uuid: bool,
    /// Whether `luid` is known.
    pub has_luid: bool,
    /// Whether the PCI address is known.
    pub has_pci: bool,
    /// Whether ggml can run on it by some route.
    pub usable: bool,
    /// Zero. It leaves no padding for a later field to fall into.
    pub reserved: u32,
}

/// A GPU with the strings that its structure points to.
pub struct Device {
    gpu: Gpu,
    name: CString,
    description: CString,
    id: CString,
}

impl Device {
    pub fn new(gpu: Gpu) -> Self {
        let name = gpu.views.iter().find_map(|view| view.runtime_name.as_ref()).unwrap_or(&gpu.id);
        Self { name: c_string(name), description: c_string(&gpu.name), id: c_string(&gpu.id), gpu }
    }

    pub fn structure(&self) -> whichgpu_device {
        let gpu = &self.gpu;
        let uuid = gpu
            .uuid
            .as_deref()
            .and_then(|it| uuid::Uuid::try_parse(it.trim_start_matches("GPU-")).ok());
        let luid = gpu
            .luid
            .as_deref()
            .and_then(|it| u64::from_str_radix(it.trim_start_matches("0x"), 16).ok());
        let vulkan = gpu.views.iter().find(|view| view.api == Api::Vulkan);
        whichgpu_device {
            size: size_of::<whichgpu_device>(),
            name: self.name.as_ptr(),
            description: self.description.as_ptr(),
            id: self.id.as_ptr(),
            total_bytes: gpu.memory.total_bytes.unwrap_or(WHICHGPU_UNKNOWN_BYTES),
            free_bytes: gpu.memory.free_bytes.unwrap_or(WHICHGPU_UNKNOWN_BYTES),
            uuid: uuid.unwrap_or_default().into_bytes(),
            luid: luid.unwrap_or(0).to_le_bytes(),
            pci_domain: gpu.pci.map_or(0, |it| it.domain),
            pci_bus: gpu.pci.map_or(0, |it| it.bus.into()),
            pci_device: gpu.pci.map_or(0, |it| it.device.into()),
            pci_function: gpu.pci.map_or(0, |it| it.function.into()),
            kind: match gpu.kind {
                Kind::Discrete => WHICHGPU_KIND_DISCRETE,
                Kind::Integrated => WHICHGPU_KIND_INTEGRATED,
                Kind::Virtual => WHICHGPU_KIND_VIRTUAL,
                _ => WHICHGPU_KIND_UNKNOWN,
            },
            vulkan_index: vulkan.and_then(|view| view.index?.try_into().ok()).unwrap_or(-1),
            has_uuid: uuid.is_some(),
            has_luid: luid.is_some(),
            has_pci: gpu.pci.is_some(),
            usable: gpu.is_usable(),
            reserved: 0,
        }
    }
}
