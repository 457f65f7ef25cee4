//! The identifiers that join one source's entry to another's.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Error;

/// A PCI address. JSON and `Display` give it as `0000:01:00.0`.
///
/// ```
/// let address: whichgpu::PciAddress = "00000000:C1:00.0".parse()?;
/// assert_eq!((address.bus, address.to_string().as_str()), (0xc1, "0000:c1:00.0"));
/// # Ok::<(), whichgpu::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PciAddress {
    /// The domain, or segment.
    pub domain: u32,
    /// The bus.
    pub bus: u8,
    /// The device, below 32.
    pub device: u8,
    /// The function, below 8.
    pub function: u8,
}

impl PciAddress {
    /// The address with these parts, if each is in range.
    pub fn new(domain: u32, bus: u32, device: u32, function: u32) -> Option<Self> {
        let below = |part: u32, limit| (part < limit).then_some(part as u8);
        Some(Self {
            domain,
            bus: below(bus, 256)?,
            device: below(device, 32)?,
            function: below(function, 8)?,
        })
    }

    /// `0000:00:00.0` is the host bridge, so a driver that reports it means "unknown".
    pub(crate) fn is_plausible(&self) -> bool {
        (self.domain, self.bus, self.device, self.function) != (0, 0, 0, 0)
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}.{:x}", self.domain, self.bus, self.device, self.function)
    }
}

impl FromStr for PciAddress {
    type Err = Error;

    /// Reads an address with or without its domain, in either letter case.
    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let hex = |part| u32::from_str_radix(part, 16).ok();
            let (rest, function) = text.rsplit_once('.')?;
            let (rest, device) = rest.rsplit_once(':')?;
            let (domain, bus) = rest.split_once(':').unwrap_or(("0", rest));
            Self::new(hex(domain)?, hex(bus)?, hex(device)?, hex(function)?)
        };
        parse().ok_or_else(|| Error::argument(format!("`{text}` is not a PCI address")))
    }
}

impl From<PciAddress> for String {
    fn from(address: PciAddress) -> Self {
        address.to_string()
    }
}

impl TryFrom<String> for PciAddress {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

/// Windows' locally unique id of an adapter, high part first. It does not survive a reboot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Luid(pub u64);

impl Luid {
    /// From the structure's memory image, as Vulkan gives it.
    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(u64::from_le_bytes(bytes))
    }
}

impl From<Luid> for String {
    fn from(luid: Luid) -> Self {
        format!("0x{:016x}", luid.0)
    }
}

impl TryFrom<String> for Luid {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(text.trim_start_matches("0x"), 16).map(Self)
    }
}

/// Reads a UUID with or without NVIDIA's `GPU-` or `MIG-` prefix.
pub fn parse_uuid(text: &str) -> Option<uuid::Uuid> {
    let bare = text.strip_prefix("GPU-").or_else(|| text.strip_prefix("MIG-")).unwrap_or(text);
    uuid::Uuid::try_parse(bare).ok()
}

/// PCI vendor ids.
pub mod vendor_id {
    pub const AMD: u32 = 0x1002;
    pub const APPLE: u32 = 0x106b;
    pub const INTEL: u32 = 0x8086;
    pub const MICROSOFT: u32 = 0x1414;
    pub const NVIDIA: u32 = 0x10de;
    pub const QUALCOMM: u32 = 0x5143;
    pub const VIRTIO: u32 = 0x1af4;
}
