//! The UUIDs that are not opaque. The layouts are those in Mesa's source, and hold for AMD's and
//! Intel's own drivers in vulkan.gpuinfo.org's reports (CC BY 4.0).

use uuid::Uuid;

use super::{PciAddress, vendor_id};

/// AMD's and Intel's drivers spell the PCI address in the UUID, which is all there is on Windows.
pub fn address_in_uuid(vendor: Option<u32>, uuid: Uuid) -> Option<PciAddress> {
    match vendor? {
        vendor_id::AMD => {
            let (words, _) = uuid.as_bytes().as_chunks::<4>();
            let word = |at: usize| u32::from_le_bytes(words[at]);
            PciAddress::new(word(0), word(1), word(2), word(3)).filter(PciAddress::is_plausible)
        }
        vendor_id::INTEL => intel_address(uuid),
        _ => None,
    }
}

/// Intel's layout: vendor, device, revision and domain as `u16`, then bus, device and function.
pub fn intel_device_id(uuid: Uuid) -> Option<u32> {
    let bytes = uuid.as_bytes();
    (bytes[..2] == [0x86, 0x80] && bytes[11..15] == [0; 4])
        .then(|| u16::from_le_bytes([bytes[2], bytes[3]]).into())
}

pub fn intel_address(uuid: Uuid) -> Option<PciAddress> {
    intel_device_id(uuid)?;
    let bytes = uuid.as_bytes();
    let domain = u16::from_le_bytes([bytes[6], bytes[7]]);
    PciAddress::new(domain.into(), bytes[8].into(), bytes[9].into(), bytes[10].into())
        .filter(PciAddress::is_plausible)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_uuid_of_the_right_layout_gives_an_address() {
        let address = |vendor, uuid: &str| {
            address_in_uuid(Some(vendor), uuid.parse().unwrap()).map(|it| it.to_string())
        };
        let (amd, intel) = (vendor_id::AMD, vendor_id::INTEL);
        assert_eq!(address(amd, "00000000-c100-0000-0000-000000000000").unwrap(), "0000:c1:00.0");
        assert_eq!(address(intel, "86808531-0600-0000-0002-000000000000").unwrap(), "0000:00:02.0");
        assert_eq!(address(intel, "8680689a-0100-0000-0000-000000000000"), None);
        assert_eq!(address(amd, "2c7f6f85-4d7a-00e1-1300-96550dcca361"), None);
    }
}
