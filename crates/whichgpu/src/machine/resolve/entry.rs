//! An entry is one device as one source lists it, in fields that all sources share.

use uuid::Uuid;

use super::{
    Detail,
    quirks::{self, UuidScope},
};
use crate::{
    Evidence,
    facts::{Api, DriverId, Luid, PciAddress, vendor_id},
};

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
    /// An address that may lack its PCI domain: one from Windows' D3DKMT, or one encoded in a UUID.
    pub inferred_pci: Option<PciAddress>,
    pub uuid: Option<Uuid>,
    pub uuid_scope: UuidScope,
    pub luid: Option<Luid>,
    pub render_minor: Option<u32>,
    /// It is an SR-IOV virtual function, and `pci` is the address of the GPU that it is part of.
    pub is_virtual_function: bool,
    /// What it was matched to other entries by, if they have no identifier in common.
    pub(super) eliminated_by: Option<Evidence>,
}

/// How far a source is trusted to list each card exactly once, most trusted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Authority {
    System,
    Management,
    NativeDriver,
    TranslationLayer,
}

/// The source that listed an entry; for Vulkan, the driver. Two entries from one lister are taken
/// for different devices unless an identifier shows otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lister<'a> {
    pub authority: Authority,
    pub(super) api: Api,
    pub(super) driver_id: Option<DriverId>,
    pub(super) driver: Option<&'a str>,
    pub(super) version: Option<u32>,
}

impl<'a> Entry<'a> {
    pub(super) fn new(api: Api, position: usize, detail: Detail<'a>) -> Self {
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
            is_virtual_function: false,
            eliminated_by: None,
        }
    }

    pub fn is_layered(&self) -> bool {
        quirks::is_translation_layer(self.driver_id)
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

    pub(super) fn with_driver_uuid(self, uuid: Option<Uuid>) -> Self {
        let Some(uuid) = uuid else { return self };
        // An NVIDIA card's driver goes unnamed only in a log, or in a dump older than NVK. It is
        // taken for NVIDIA's own.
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

    /// This entry as a virtual function of the GPU at `parent`. Its own address, node and UUID
    /// would make it a GPU of its own.
    pub(super) fn into_function_of(self, parent: PciAddress) -> Self {
        Self {
            pci: Some(parent),
            inferred_pci: None,
            render_minor: None,
            uuid_scope: UuidScope::Model,
            is_virtual_function: true,
            ..self
        }
    }

    /// Drivers fill what they do not know with zeros or empty text. This turns those into `None`.
    pub(super) fn without_blanks(self) -> Self {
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
