//! One physical device's identity, limits and heaps.

use std::ptr;

use ash::vk;
use uuid::Uuid;

use super::{Instance, enumerate, newer};
use crate::{
    facts::{DeviceType, DriverId, Heap, Luid, PciAddress, Version, VulkanDevice, extension},
    probe::library::buffer_text,
};

/// Which structures a device may be asked for, given its Vulkan version and extensions.
pub struct Allowed<'a> {
    /// The version that both the loader and the device have.
    version: Version,
    device: &'a VulkanDevice,
}

impl Allowed<'_> {
    pub fn by(&self, extension: &str) -> bool {
        self.device.has(extension) == Some(true)
    }

    pub fn since(&self, minor: u32) -> bool {
        self.version >= Version(1, minor, 0)
    }

    pub fn since_or_by(&self, minor: u32, extension: &str) -> bool {
        self.since(minor) || self.by(extension)
    }
}

/// Declares each structure as an `Option` that is `Some` if allowed, and chains those to `$head`.
macro_rules! chain {
    ($head:ident: $($name:ident: $type:ty where $allowed:expr,)*) => {$(
        let mut $name = $allowed.then(<$type>::default);
        if let Some(structure) = &mut $name {
            $head = $head.push_next(structure);
        }
    )*};
}

pub(super) use chain;

impl Instance {
    pub fn allowed<'a>(&self, device: &'a VulkanDevice) -> Allowed<'a> {
        Allowed {
            version: device.api_version.unwrap_or(Version(1, 0, 0)).min(self.usable_version),
            device,
        }
    }

    /// Fails only if the list of extensions never ends.
    pub(super) fn describe(&self, handle: vk::PhysicalDevice) -> Result<VulkanDevice, vk::Result> {
        // SAFETY: the handle is this instance's.
        let basics = unsafe { self.raw.get_physical_device_properties(handle) };
        let list = self.raw.fp_v1_0().enumerate_device_extension_properties;
        // SAFETY: as above, and `enumerate` passes a count that fits the buffer.
        let extensions = match enumerate(Default::default(), |count, out| unsafe {
            list(handle, ptr::null(), count, out)
        }) {
            Err(vk::Result::INCOMPLETE) => return Err(vk::Result::INCOMPLETE),
            listed => listed.ok(),
        };
        let mut device = VulkanDevice {
            name: buffer_text(&basics.device_name),
            device_type: Some(DeviceType::from_raw(basics.device_type.as_raw() as u64)),
            vendor_id: Some(basics.vendor_id),
            device_id: Some(basics.device_id),
            api_version: Some(Version::unpack(basics.api_version)),
            driver_version: Some(basics.driver_version),
            extensions: extensions
                .map(|all| all.iter().map(|it| buffer_text(&it.extension_name)).collect()),
            ..VulkanDevice::default()
        };
        device.limits.push_constants = Some(basics.limits.max_push_constants_size.into());
        device.limits.workgroup_memory = Some(basics.limits.max_compute_shared_memory_size.into());
        if self.allowed(&device).since(1) {
            self.read_identity(handle, &mut device);
            self.read_features(handle, &mut device);
            self.read_limits(handle, &mut device);
            self.read_shapes(handle, &mut device);
        }
        device.heaps = self.heaps(handle, &device);
        Ok(device)
    }

    fn read_identity(&self, handle: vk::PhysicalDevice, device: &mut VulkanDevice) {
        let allowed = self.allowed(device);
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut query = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
        chain!(query:
            driver: vk::PhysicalDeviceDriverProperties where allowed.since_or_by(2, "VK_KHR_driver_properties"),
            bus: vk::PhysicalDevicePCIBusInfoPropertiesEXT where allowed.by("VK_EXT_pci_bus_info"),
            drm: vk::PhysicalDeviceDrmPropertiesEXT where allowed.by("VK_EXT_physical_device_drm"),
        );
        // SAFETY: Vulkan 1.1 is there, and the chain holds only what the device allows.
        unsafe { self.raw.get_physical_device_properties2(handle, &mut query) };
        device.uuid = Some(Uuid::from_bytes(ids.device_uuid));
        device.luid = (ids.device_luid_valid != 0).then(|| Luid::from_bytes(ids.device_luid));
        device.pci = bus.and_then(|it| {
            PciAddress::new(it.pci_domain, it.pci_bus, it.pci_device, it.pci_function)
        });
        device.render_minor =
            drm.filter(|it| it.has_render != 0).and_then(|it| it.render_minor.try_into().ok());
        device.driver_id =
            driver.map(|it| DriverId(it.driver_id.as_raw() as u32)).filter(|id| id.0 != 0);
        device.driver_name = driver.map(|it| buffer_text(&it.driver_name));
        device.driver_info = driver.map(|it| buffer_text(&it.driver_info));
    }

    fn read_limits(&self, handle: vk::PhysicalDevice, device: &mut VulkanDevice) {
        let allowed = self.allowed(device);
        let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
        let mut allocation = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut query = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut subgroup)
            .push_next(&mut allocation);
        chain!(query:
            floats: vk::PhysicalDeviceFloatControlsProperties where allowed.since_or_by(2, "VK_KHR_shader_float_controls"),
            buffer: vk::PhysicalDeviceMaintenance4Properties where allowed.since_or_by(3, extension::MAINTENANCE4),
            sizes: vk::PhysicalDeviceSubgroupSizeControlProperties where allowed.since_or_by(3, extension::SIZE_CONTROL),
            dot: vk::PhysicalDeviceShaderIntegerDotProductProperties where allowed.since_or_by(3, extension::INTEGER_DOT),
            amd: vk::PhysicalDeviceShaderCorePropertiesAMD where allowed.by(extension::AMD_CORE_PROPERTIES),
            nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV where allowed.by(extension::SM_BUILTINS),
            matrix2: newer::Matrix2Properties where allowed.by(extension::MATRIX2),
        );
        // SAFETY: Vulkan 1.1 is there, and the chain holds only what the device allows.
        unsafe { self.raw.get_physical_device_properties2(handle, &mut query) };
        let (limits, features) = (&mut device.limits, &mut device.features);
        limits.subgroup_size = Some(subgroup.subgroup_size.into());
        limits.subgroup_stages = Some(subgroup.supported_stages.as_raw().into());
        limits.subgroup_operations = Some(subgroup.supported_operations.as_raw().into());
        limits.allocation = Some(allocation.max_memory_allocation_size);
        limits.buffer = buffer.map(|it| it.max_buffer_size);
        limits.min_subgroup_size = sizes.map(|it| it.min_subgroup_size.into());
        limits.max_subgroup_size = sizes.map(|it| it.max_subgroup_size.into());
        limits.required_size_stages =
            sizes.map(|it| it.required_subgroup_size_stages.as_raw().into());
        limits.wavefronts_per_simd = amd.map(|it| it.wavefronts_per_simd.into());
        limits.warps_per_sm = nvidia.map(|it| it.shader_warps_per_sm.into());
        limits.flexible_max_dimension = matrix2.map(|it| it.words[1].into());
        features.rounding_rte_float16 = floats.map(|it| it.shader_rounding_mode_rte_float16 != 0);
        features.signed_dot_accelerated =
            dot.map(|it| it.integer_dot_product4x8_bit_packed_signed_accelerated != 0);
        features.mixed_dot_accelerated =
            dot.map(|it| it.integer_dot_product4x8_bit_packed_mixed_signedness_accelerated != 0);
    }

    pub(super) fn heaps(&self, handle: vk::PhysicalDevice, device: &VulkanDevice) -> Vec<Heap> {
        let allowed = self.allowed(device);
        let has_budget = allowed.since(1) && allowed.by(extension::MEMORY_BUDGET);
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let memory = if has_budget {
            let mut query = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
            // SAFETY: Vulkan 1.1 and the extension are there.
            unsafe { self.raw.get_physical_device_memory_properties2(handle, &mut query) };
            query.memory_properties
        } else {
            // SAFETY: the handle is this instance's.
            unsafe { self.raw.get_physical_device_memory_properties(handle) }
        };
        // A faulty driver may give counts that are larger than the arrays.
        let types = || memory.memory_types.iter().take(memory.memory_type_count as usize);
        let heaps = memory.memory_heaps.iter().take(memory.memory_heap_count as usize).enumerate();
        heaps
            .map(|(index, heap)| Heap {
                size_bytes: heap.size,
                device_local: Some(heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL)),
                memory_types: types()
                    .filter(|it| it.heap_index as usize == index)
                    .map(|it| it.property_flags.as_raw())
                    .collect(),
                budget_bytes: has_budget.then(|| budget.heap_budget[index]),
                usage_bytes: has_budget.then(|| budget.heap_usage[index]),
            })
            .collect()
    }
}
