//! Finds the device, and opens it with the features that the kernels need.

use std::collections::BTreeMap;

use ash::vk;

use super::{Vulkan, context::Context, fault};
use crate::{
    facts::{VulkanDevice, extension},
    probe::{
        Question,
        compute_test::{EXCHANGE_WORDS, Fault, Kernel, VulkanIdentity},
        vulkan::Instance,
    },
};

type Listed = (vk::PhysicalDevice, VulkanDevice);

fn unavailable(why: &str) -> Fault {
    Fault::Unavailable(why.to_owned())
}

pub fn open(identity: &VulkanIdentity, position: usize) -> Result<Vulkan, Fault> {
    let mut instance = Instance::create().map_err(|_| unavailable("Vulkan does not start"))?;
    instance.observe(Question::default());
    let (gpu, device) = find(&instance.devices, identity, position)
        .ok_or_else(|| unavailable("Vulkan no longer lists this GPU"))?;
    let allowed = instance.allowed(&device);
    if !allowed.since(2) {
        return Err(unavailable("the test needs Vulkan 1.2, as ggml does"));
    }
    let raw = &instance.raw;
    let mut offered = vk::PhysicalDeviceVulkan12Features::default();
    let mut query = vk::PhysicalDeviceFeatures2::default().push_next(&mut offered);
    // SAFETY: the handle is this instance's, and Vulkan 1.2 is there.
    unsafe { raw.get_physical_device_features2(gpu, &mut query) };

    let is_1_3 = allowed.since(3);
    let has_fp16 = device.features.float16 == Some(true);
    let has_dot = device.features.integer_dot == Some(true);
    let matrix = matrix_kernel(&device)
        .filter(|_| has_fp16 && is_1_3 && offered.vulkan_memory_model == vk::TRUE);

    let mut core = vk::PhysicalDeviceVulkan12Features::default()
        .shader_float16(has_fp16)
        .vulkan_memory_model(matrix.is_some());
    let mut dot = vk::PhysicalDeviceShaderIntegerDotProductFeatures::default()
        .shader_integer_dot_product(true);
    let mut matrices =
        vk::PhysicalDeviceCooperativeMatrixFeaturesKHR::default().cooperative_matrix(true);
    let mut subgroups = vk::PhysicalDeviceSubgroupSizeControlFeatures::default()
        .subgroup_size_control(true)
        .compute_full_subgroups(true);
    let mut info = vk::DeviceCreateInfo::default().push_next(&mut core);
    if has_dot {
        info = info.push_next(&mut dot);
    }
    if matrix.is_some() {
        info = info.push_next(&mut matrices).push_next(&mut subgroups);
    }
    let extensions = [
        (has_dot && !is_1_3, ash::khr::shader_integer_dot_product::NAME),
        (matrix.is_some(), ash::khr::cooperative_matrix::NAME),
        (allowed.by("VK_KHR_portability_subset"), ash::khr::portability_subset::NAME),
    ];
    let extensions: Vec<_> = extensions.iter().filter(|it| it.0).map(|it| it.1.as_ptr()).collect();

    let (family, clock_bits) = compute_family(raw, gpu)?;
    let queues =
        [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[0.5])];
    let info = info.queue_create_infos(&queues).enabled_extension_names(&extensions);
    // SAFETY: the structures outlive the call, and ask only for what the device offers.
    let logical =
        unsafe { raw.create_device(gpu, &info, None) }.map_err(fault("vkCreateDevice"))?;

    let kernels = [
        Some(Kernel::Fp32),
        has_fp16.then_some(Kernel::Fp16),
        has_dot.then_some(Kernel::IntegerDot),
        matrix,
    ];
    let mut context = Context::new(instance, gpu, logical, family);
    context.clock_bits = clock_bits;
    context.largest_allocation =
        [device.limits.allocation, device.limits.buffer].into_iter().flatten().min();
    context.prepare(family)?;
    let kernels = kernels.into_iter().flatten().collect();
    Ok(Vulkan { context, kernels, buffers: BTreeMap::new() })
}

fn find(devices: &[Listed], identity: &VulkanIdentity, position: usize) -> Option<Listed> {
    let is_alike = |it: &&Listed| *identity == (&it.1).into();
    let mut alike = devices.iter().filter(is_alike);
    let only = alike.next().filter(|_| alike.next().is_none());
    only.or(devices.get(position).filter(is_alike)).cloned()
}

/// The first shape of the kind that ggml uses: half-precision factors, and single-precision sums.
fn matrix_kernel(device: &VulkanDevice) -> Option<Kernel> {
    let features = &device.features;
    let needed = [
        device.has(extension::MATRIX),
        features.matrix,
        features.subgroup_size_control,
        features.full_subgroups,
    ];
    let fits = |side: u32| side > 0 && u64::from(side).pow(2) <= EXCHANGE_WORDS as u64 / 2;
    let shape = device.matrix_shapes.iter().flatten().find(|it| {
        it.types == ["f16", "f16", "f32", "f32"]
            && it.scope == "subgroup"
            && [it.m, it.n, it.k].into_iter().all(fits)
    })?;
    (needed == [Some(true); 4]).then_some(Kernel::Matrix { m: shape.m, n: shape.n, k: shape.k })
}

/// A queue family that computes, and the bits of its clock. One that does no graphics comes first,
/// as it does for ggml, since it does not hold up the desktop.
fn compute_family(instance: &ash::Instance, gpu: vk::PhysicalDevice) -> Result<(u32, u32), Fault> {
    // SAFETY: the handle is this instance's.
    let families = unsafe { instance.get_physical_device_queue_family_properties(gpu) };
    (0..)
        .zip(families)
        .filter(|(_, it)| it.queue_flags.contains(vk::QueueFlags::COMPUTE))
        .min_by_key(|(_, it)| {
            (it.timestamp_valid_bits == 0, it.queue_flags.contains(vk::QueueFlags::GRAPHICS))
        })
        .map(|(index, it)| (index, it.timestamp_valid_bits))
        .ok_or_else(|| Fault::Failed("the device has no queue that computes".to_owned()))
}
