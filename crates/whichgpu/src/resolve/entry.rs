//! One source's listing of one device, in the terms that all sources share.

use uuid::Uuid;

use super::quirks::{self, UuidScope};
use crate::facts::{
    Adapter, Api, DriverId, Facts, KfdNode, LinuxDevice, LoggedDevice, Luid, MetalDevice,
    NvmlDevice, PciAddress, VulkanDevice, vendor_id,
};

#[derive(Clone, Copy, Debug)]
pub enum Detail<'a> {
    Linux(&'a LinuxDevice),
    Kfd(&'a KfdNode),
    Dxgi(&'a Adapter),
    Hip,
    Metal(&'a MetalDevice),
    Nvml(&'a NvmlDevice),
    Vulkan(&'a VulkanDevice),
    Logged(&'a LoggedDevice),
}

#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub detail: Detail<'a>,
    pub api: Api,
    /// Its place in its source's list in the facts.
    pub position: usize,
    pub name: Option<&'a str>,
    pub driver: Option<&'a str>,
    pub driver_id: Option<DriverId>,
    pub vendor_id: Option<u32>,
    pub device_id: Option<u32>,
    pub pci: Option<PciAddress>,
    /// An address that may lack its domain: D3DKMT's, or one spelt in a UUID.
    pub inferred_pci: Option<PciAddress>,
    pub uuid: Option<Uuid>,
    pub uuid_scope: UuidScope,
    pub luid: Option<Luid>,
    pub render_minor: Option<u32>,
}

/// How far a source's count of cards is believed, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Authority {
    System,
    Management,
    NativeDriver,
    TranslationLayer,
}

/// Whoever made a list. One lister's entries are different devices unless shown otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lister<'a> {
    pub authority: Authority,
    api: Api,
    driver_id: Option<DriverId>,
    driver: Option<&'a str>,
    version: Option<u32>,
}

impl<'a> Entry<'a> {
    fn new(api: Api, position: usize, detail: Detail<'a>) -> Self {
        Self {
            detail,
            api,
            position,
            name: None,
            driver: None,
            driver_id: None,
            vendor_id: None,
            device_id: None,
            pci: None,
            inferred_pci: None,
            uuid: None,
            uuid_scope: UuidScope::NvidiaBoard,
            luid: None,
            render_minor: None,
        }
    }

    pub fn is_layered(&self) -> bool {
        quirks::is_translation_layer(self.driver_id)
    }

    pub fn lister(&self) -> Lister<'a> {
        let (authority, driver, version) = match self.detail {
            Detail::Linux(_) | Detail::Dxgi(_) | Detail::Metal(_) => {
                (Authority::System, None, None)
            }
            Detail::Nvml(_) | Detail::Kfd(_) | Detail::Hip => (Authority::Management, None, None),
            _ if self.is_layered() => (Authority::TranslationLayer, None, None),
            Detail::Vulkan(device) => (Authority::NativeDriver, None, device.driver_version),
            Detail::Logged(_) => (Authority::NativeDriver, self.driver, None),
        };
        Lister { authority, api: self.api, driver_id: self.driver_id, driver, version }
    }

    /// Which entry a GPU takes its name and UUID from: lower first.
    pub fn preference(&self) -> (u8, u8) {
        let tier = match (self.api, self.detail) {
            (Api::Vulkan, _) if !self.is_layered() => 0,
            (Api::Nvml | Api::Metal, _) => 1,
            (_, Detail::Logged(_)) if !self.is_layered() => 2,
            (Api::Vulkan, _) => 3,
            (Api::Linux | Api::Dxgi, _) => 4,
            _ => 5,
        };
        (tier, quirks::ggml_driver_rank(self.vendor_id, self.driver_id).unwrap_or(u8::MAX))
    }

    /// A UUID that tells this card from an identical one.
    pub fn unit_uuid(&self) -> Option<Uuid> {
        self.uuid.filter(|_| self.uuid_scope != UuidScope::Model)
    }

    pub fn nvidia_uuid(&self) -> Option<Uuid> {
        self.uuid.filter(|_| self.uuid_scope == UuidScope::NvidiaBoard)
    }

    pub fn label(&self) -> String {
        self.name
            .map_or_else(|| format!("{} device {}", self.api.title(), self.position), str::to_owned)
    }

    fn from_linux(position: usize, device: &'a LinuxDevice) -> Self {
        Self {
            name: device.name.as_deref(),
            driver: device.driver.as_deref(),
            vendor_id: device.vendor_id,
            device_id: device.device_id,
            pci: device.pci,
            uuid: device.nvidia_uuid,
            render_minor: device.render_minor,
            ..Self::new(Api::Linux, position, Detail::Linux(device))
        }
    }

    fn from_kfd(position: usize, node: &'a KfdNode, devices: &[LinuxDevice]) -> Self {
        // A partition puts its number in the function; a virtual function really has one.
        let is_listed = |address| devices.iter().any(|device| device.pci == Some(address));
        let whole = |address| {
            if is_listed(address) { address } else { PciAddress { function: 0, ..address } }
        };
        Self {
            vendor_id: Some(vendor_id::AMD),
            device_id: node.device_id,
            pci: node.location.map(whole),
            render_minor: node.render_minor,
            ..Self::new(Api::Rocm, position, Detail::Kfd(node))
        }
    }

    fn from_dxgi(position: usize, adapter: &'a Adapter) -> Self {
        Self {
            name: Some(&adapter.name),
            vendor_id: Some(adapter.vendor_id),
            device_id: Some(adapter.device_id),
            inferred_pci: adapter.pci,
            luid: adapter.luid,
            ..Self::new(Api::Dxgi, position, Detail::Dxgi(adapter))
        }
    }

    fn from_metal(position: usize, device: &'a MetalDevice) -> Self {
        Self {
            name: Some(&device.name),
            vendor_id: vendor_in_name(&device.name),
            // MoltenVK's LUID is the registry id, most significant byte first.
            luid: Some(Luid::from_bytes(device.registry_id.to_be_bytes())),
            ..Self::new(Api::Metal, position, Detail::Metal(device))
        }
    }

    fn from_nvml(position: usize, device: &'a NvmlDevice) -> Self {
        Self {
            name: device.name.as_deref(),
            driver: Some("NVIDIA"),
            vendor_id: Some(vendor_id::NVIDIA),
            device_id: device.device_id,
            pci: device.pci,
            uuid: device.uuid,
            ..Self::new(Api::Nvml, position, Detail::Nvml(device))
        }
    }

    pub fn from_vulkan(position: usize, device: &'a VulkanDevice) -> Self {
        let driver_id = quirks::driver_of(device);
        Self {
            name: Some(&device.name),
            driver: device.driver_name.as_deref(),
            driver_id,
            vendor_id: device.vendor_id,
            device_id: device.device_id,
            pci: device.pci,
            luid: device.luid,
            render_minor: device.render_minor,
            ..Self::new(Api::Vulkan, position, Detail::Vulkan(device))
        }
        .with_driver_uuid(device.uuid)
    }

    pub fn from_log(position: usize, device: &'a LoggedDevice) -> Self {
        let api = device.api.unwrap_or(Api::Other);
        let driver_id = (device.driver.as_deref().and_then(DriverId::from_driver_name))
            .or_else(|| quirks::driver_in_device_name(&device.description));
        let vendor_id = match (api, driver_id) {
            (Api::Cuda, _) | (_, Some(DriverId::NVIDIA | DriverId::NVK)) => Some(vendor_id::NVIDIA),
            (Api::Rocm, _) | (_, Some(DriverId::RADV)) => Some(vendor_id::AMD),
            _ => vendor_in_name(&device.description),
        };
        let entry = Self {
            name: Some(&device.description),
            driver: device.driver.as_deref(),
            driver_id,
            vendor_id,
            pci: device.pci,
            ..Self::new(api, position, Detail::Logged(device))
        };
        match api {
            Api::Cuda => Self { uuid: device.uuid, ..entry },
            _ => entry.with_driver_uuid(device.uuid),
        }
    }

    fn with_driver_uuid(self, uuid: Option<Uuid>) -> Self {
        let Some(uuid) = uuid else { return self };
        // An unnamed driver is NVIDIA's own if it is too old for NVK, or comes from a log.
        let presumed = (self.vendor_id == Some(vendor_id::NVIDIA)).then_some(DriverId::NVIDIA);
        let spells_address = !self.is_layered() && self.driver_id != Some(DriverId::VENUS);
        Self {
            uuid: Some(uuid),
            uuid_scope: quirks::uuid_scope(self.driver_id.or(presumed), uuid),
            inferred_pci: crate::facts::address_in_uuid(self.vendor_id, uuid)
                .filter(|_| spells_address),
            ..self
        }
    }

    /// Drivers fill what they do not know with zeros.
    fn without_blanks(self) -> Self {
        Self {
            name: self.name.filter(|name| !name.trim().is_empty()),
            driver: self.driver.filter(|name| !name.is_empty()),
            device_id: self.device_id.filter(|&id| id != 0),
            pci: self.pci.filter(PciAddress::is_plausible),
            inferred_pci: self.inferred_pci.filter(PciAddress::is_plausible),
            uuid: self.uuid.filter(|uuid| !uuid.is_nil()),
            luid: self.luid.filter(|luid| luid.0 != 0),
            ..self
        }
    }
}

/// For Metal and logs, which give no vendor id.
fn vendor_in_name(name: &str) -> Option<u32> {
    let name = super::names::unwrapped(name).to_ascii_lowercase();
    Some(match name.split(|c: char| !c.is_ascii_alphabetic()).next()? {
        "nvidia" | "geforce" => vendor_id::NVIDIA,
        "amd" | "radeon" => vendor_id::AMD,
        "intel" => vendor_id::INTEL,
        "apple" => vendor_id::APPLE,
        "qualcomm" | "adreno" => vendor_id::QUALCOMM,
        _ => return None,
    })
}

/// Every entry in the facts.
pub fn collect<'a>(facts: &'a Facts) -> Vec<Entry<'a>> {
    fn each<'a, T>(
        list: impl IntoIterator<Item = &'a T>,
        make: impl Fn(usize, &'a T) -> Entry<'a>,
    ) -> impl Iterator<Item = Entry<'a>>
    where
        T: 'a,
    {
        list.into_iter().enumerate().map(move |(position, item)| make(position, item))
    }
    let nvml = facts.nvml.as_ref().map_or(&[][..], |nvml| &nvml.devices);
    let kfd_nodes = facts.linux.iter().flat_map(|linux| &linux.kfd_nodes);
    let from_hip = |position, pci: &Option<PciAddress>| Entry {
        vendor_id: Some(vendor_id::AMD),
        inferred_pci: *pci,
        ..Entry::new(Api::Rocm, position, Detail::Hip)
    };
    // Under MIG, Vulkan and CUDA give a slice's UUID; the card is its parent.
    let slices: std::collections::HashMap<_, _> = (nvml.iter())
        .flat_map(|parent| parent.mig_slices.iter().filter_map(|slice| slice.uuid.zip(parent.uuid)))
        .collect();
    let on_parent = |entry: Entry<'a>| Entry {
        uuid: entry.uuid.map(|uuid| *slices.get(&uuid).unwrap_or(&uuid)),
        ..entry
    };
    each(facts.linux_devices(), Entry::from_linux)
        .chain(each(kfd_nodes, |at, node| Entry::from_kfd(at, node, facts.linux_devices())))
        .chain(each(facts.dxgi.iter().flatten(), Entry::from_dxgi))
        .chain(each(facts.hip.iter().flatten(), from_hip))
        .chain(each(facts.metal.iter().flatten(), Entry::from_metal))
        .chain(each(nvml, Entry::from_nvml))
        .chain(each(facts.vulkan_devices(), Entry::from_vulkan).map(on_parent))
        .chain(each(facts.log.iter().flat_map(|log| &log.devices), Entry::from_log))
        .map(Entry::without_blanks)
        .collect()
}
