//! Which Vulkan devices ggml lists, and in what order (`ggml_vk_instance_init`). This is a model of
//! its behaviour, faults included, and not our opinion.

use crate::{
    facts::{DeviceType, DriverId, VulkanDevice},
    machine::resolve::{offer, quirks},
};

pub const VARIABLE: &str = "GGML_VK_VISIBLE_DEVICES";

/// The places of `Vulkan0`, `Vulkan1` and so on in Vulkan's own list. `None` if the facts do not say.
pub fn default_list(devices: &[VulkanDevice]) -> Option<Vec<usize>> {
    let mut list: Vec<usize> = Vec::new();
    for (index, device) in devices.iter().enumerate() {
        if !matches!(device.device_type?, DeviceType::Discrete | DeviceType::Integrated)
            || !offer::storage_16bit(device)?
        {
            continue;
        }
        // When a better driver replaces its twin, ggml appends it, so Vulkan's order is kept.
        if let Some(place) = list.iter().position(|&other| are_twins(device, &devices[other])) {
            let twin = &devices[list[place]];
            if priority(twin.vendor_id, device) >= priority(twin.vendor_id, twin) {
                continue;
            }
            list.remove(place);
        }
        list.push(index);
    }
    let last_resort = || {
        devices.iter().position(|it| it.device_type != Some(DeviceType::Cpu)).into_iter().collect()
    };
    Some(if list.is_empty() { last_resort() } else { list })
}

/// Whether ggml takes two devices for one GPU.
fn are_twins(a: &VulkanDevice, b: &VulkanDevice) -> bool {
    let share_an_id = a.uuid.is_some() && a.uuid == b.uuid || a.luid.is_some() && a.luid == b.luid;
    share_an_id && [a.driver_id, b.driver_id] != [Some(DriverId::MOLTENVK); 2]
}

/// Which of two drivers for one GPU ggml keeps: the lower. Dozen beats any driver that is not in ggml's table.
fn priority(vendor: Option<u32>, device: &VulkanDevice) -> u8 {
    match device.driver_id {
        Some(DriverId::DOZEN) => 100,
        driver => quirks::ggml_driver_rank(vendor, driver).unwrap_or(u8::MAX),
    }
}

/// The numbers that C++'s `>>` reads from the variable, and the text at which it stops.
pub fn parse_mask(value: &str) -> (Vec<u64>, &str) {
    let mut numbers = Vec::new();
    let mut rest = value;
    loop {
        rest = rest.trim_start_matches(|c: char| c == ',' || c.is_ascii_whitespace());
        let unsigned = rest.strip_prefix(['+', '-']).unwrap_or(rest);
        let tail = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
        let Ok(number) = unsigned[..unsigned.len() - tail.len()].parse::<u64>() else {
            return (numbers, rest);
        };
        numbers.push(if rest.starts_with('-') { number.wrapping_neg() } else { number });
        rest = tail;
    }
}

#[cfg(test)]
mod tests {
    use super::parse_mask;

    #[test]
    fn the_mask_is_read_as_libstdcxx_reads_it() {
        for (value, numbers, rest) in [
            ("2,0", &[2, 0][..], ""),
            ("2 ,,0 ", &[2, 0], ""),
            (" ", &[], ""),
            ("GPU-1", &[], "GPU-1"),
            ("1,abc,0", &[1], "abc,0"),
            ("0;1", &[0], ";1"),
            ("12ab-34", &[12], "ab-34"),
            ("-1", &[u64::MAX], ""),
        ] {
            assert_eq!(parse_mask(value), (numbers.to_vec(), rest), "{value}");
        }
    }
}
