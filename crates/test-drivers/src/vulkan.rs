//! A Vulkan driver, behind the real loader; or under Windows, the loader with every driver.

use std::{
    ffi::{CStr, c_char, c_void},
    ptr,
};

use ash::vk::{self, Result as Outcome};
use serde_json::Value;

use crate::{items, machine, number, start, text, vulkan_chain, write_text};

/// The first word of a dispatchable handle, which the loader overwrites.
const MAGIC: usize = 0x01cd_c0de;

#[repr(C)]
pub struct Device {
    loader: usize,
    pub facts: Value,
}

#[repr(C)]
struct Instance {
    loader: usize,
    devices: Vec<Device>,
    faults: Vec<String>,
}

/// Each copy of this library is one driver, and is named after it.
#[cfg(unix)]
fn serves(driver: &str) -> bool {
    let mut info: libc::Dl_info = unsafe { std::mem::zeroed() };
    unsafe { libc::dladdr(serves as *const c_void, &mut info) };
    unsafe { CStr::from_ptr(info.dli_fname) }.to_string_lossy().ends_with(&format!("/{driver}.so"))
}

#[cfg(windows)]
fn serves(driver: &str) -> bool {
    let lists = |variable| {
        std::env::var(variable).ok().map(|list| list.contains(&format!("{driver}_icd.json")))
    };
    lists("VK_DRIVER_FILES").unwrap_or(true) && lists("VK_LOADER_DRIVERS_DISABLE") != Some(true)
}

pub unsafe fn fill<T>(
    items: impl ExactSizeIterator<Item = T>,
    count: *mut u32,
    out: *mut T,
) -> Outcome {
    let (all, room) = (items.len(), *count as usize);
    *count = if out.is_null() { all } else { all.min(room) } as u32;
    if !out.is_null() {
        items.take(room).enumerate().for_each(|(at, item)| out.add(at).write(item));
    }
    if *count < all as u32 { Outcome::INCOMPLETE } else { Outcome::SUCCESS }
}

fn packed(version: &Value) -> u32 {
    let part = |at: usize| number(&version[at]) as u32;
    vk::make_api_version(0, part(0), part(1), part(2))
}

unsafe extern "system" fn create(
    _: *const c_void,
    _: *const c_void,
    out: *mut *mut Instance,
) -> Outcome {
    let machine = machine();
    if cfg!(windows)
        && machine["faults"]["layer"].is_string()
        && std::env::var_os("DISABLE_OVERLAY").is_none()
    {
        start("layer");
    }
    let mut instance = Instance { loader: MAGIC, devices: Vec::new(), faults: Vec::new() };
    let mut started = Vec::new();
    for (driver, facts) in
        items(&machine["drivers"]).iter().map(text).zip(items(&machine["vulkan"]["devices"]))
    {
        if serves(driver) {
            if !started.contains(&driver) {
                started.push(driver);
                start(driver);
            }
            instance.faults.push(text(&machine["faults"][driver]).to_owned());
            instance.devices.push(Device { loader: MAGIC, facts: facts.clone() });
        }
    }
    *out = Box::into_raw(Box::new(instance));
    Outcome::SUCCESS
}

unsafe extern "system" fn destroy(instance: *mut Instance, _: *const c_void) {
    crate::stop("vulkan");
    drop(Box::from_raw(instance));
}

unsafe extern "system" fn version(out: *mut u32) -> Outcome {
    *out = packed(&machine()["vulkan"]["loader_version"]);
    Outcome::SUCCESS
}

unsafe fn extension(name: &str) -> vk::ExtensionProperties {
    let mut extension = vk::ExtensionProperties::default().spec_version(1);
    write_text(name, extension.extension_name.as_mut_ptr(), 256);
    extension
}

unsafe extern "system" fn instance_extensions(
    _: *const c_char,
    count: *mut u32,
    out: *mut vk::ExtensionProperties,
) -> Outcome {
    fill([extension("VK_KHR_get_physical_device_properties2")].into_iter(), count, out)
}

unsafe extern "system" fn device_extensions(
    device: &Device,
    _: *const c_char,
    count: *mut u32,
    out: *mut vk::ExtensionProperties,
) -> Outcome {
    fill(items(&device.facts["extensions"]).iter().map(|name| extension(text(name))), count, out)
}

unsafe extern "system" fn devices(
    instance: &mut Instance,
    count: *mut u32,
    out: *mut *mut Device,
) -> Outcome {
    let outcome = fill(instance.devices.iter_mut().map(ptr::from_mut), count, out);
    let has = |fault: &str| instance.faults.iter().any(|it| it == fault);
    match () {
        () if has("incomplete") || has("incomplete-fill") && !out.is_null() => Outcome::INCOMPLETE,
        () if has("error") => Outcome::ERROR_OUT_OF_HOST_MEMORY,
        () => outcome,
    }
}

unsafe extern "system" fn properties(
    Device { facts, .. }: &Device,
    out: &mut vk::PhysicalDeviceProperties,
) {
    let device_type = ["other", "integrated", "discrete", "virtual", "cpu"]
        .iter()
        .position(|it| facts["type"] == *it);
    *out = vk::PhysicalDeviceProperties::default()
        .api_version(packed(&facts["api_version"]))
        .driver_version(number(&facts["driver_version"]) as u32)
        .vendor_id(number(&facts["vendor_id"]) as u32)
        .device_id(number(&facts["device_id"]) as u32)
        .device_type(vk::PhysicalDeviceType::from_raw(device_type.unwrap_or(0) as i32));
    write_text(text(&facts["name"]), out.device_name.as_mut_ptr(), 256);
    out.limits.max_push_constants_size = number(&facts["limits"]["maxPushConstantsSize"]) as u32;
    out.limits.max_compute_shared_memory_size =
        number(&facts["limits"]["maxComputeSharedMemorySize"]) as u32;
}

unsafe extern "system" fn properties2(device: &Device, out: &mut vk::PhysicalDeviceProperties2) {
    properties(device, &mut out.properties);
    vulkan_chain::fill_chain(&device.facts, out.p_next);
}

unsafe extern "system" fn features(_: &Device, out: &mut vk::PhysicalDeviceFeatures) {
    *out = Default::default();
}

unsafe extern "system" fn features2(device: &Device, out: &mut vk::PhysicalDeviceFeatures2) {
    vulkan_chain::fill_chain(&device.facts, out.p_next);
}

unsafe extern "system" fn memory(device: &Device, out: &mut vk::PhysicalDeviceMemoryProperties) {
    *out = Default::default();
    for (index, heap) in items(&device.facts["heaps"]).iter().enumerate() {
        let flags = vk::MemoryHeapFlags::from_raw(number(&heap["device_local"]) as u32);
        out.memory_heaps[index] = vk::MemoryHeap { size: number(&heap["size_bytes"]), flags };
        out.memory_heap_count += 1;
        for flags in items(&heap["memory_types"]) {
            let property_flags = vk::MemoryPropertyFlags::from_raw(number(flags) as u32);
            out.memory_types[out.memory_type_count as usize] =
                vk::MemoryType { property_flags, heap_index: index as u32 };
            out.memory_type_count += 1;
        }
    }
}

unsafe extern "system" fn memory2(device: &Device, out: &mut vk::PhysicalDeviceMemoryProperties2) {
    memory(device, &mut out.memory_properties);
    // Budgets follow the file, so that a monitor sees them change.
    let machine = machine();
    let current = items(&machine["vulkan"]["devices"]).iter().find(|it| {
        ["uuid", "luid", "pci", "driver_id"].iter().all(|key| it[key] == device.facts[key])
    });
    vulkan_chain::fill_chain(current.unwrap_or(&device.facts), out.p_next);
}

unsafe extern "system" fn queues(_: &Device, count: *mut u32, out: *mut vk::QueueFamilyProperties) {
    let _ = fill(
        [vk::QueueFamilyProperties::default().queue_flags(vk::QueueFlags::COMPUTE).queue_count(1)]
            .into_iter(),
        count,
        out,
    );
}

extern "system" fn refuse() -> Outcome {
    Outcome::ERROR_INITIALIZATION_FAILED
}

extern "system" fn nothing() -> *const () {
    ptr::null()
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(
    version: &mut u32,
) -> Outcome {
    *version = (*version).min(5);
    Outcome::SUCCESS
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    _: *mut c_void,
    name: *const c_char,
) -> *const () {
    let is_1_0 = || machine()["vulkan"]["loader_version"][1] == 0;
    match CStr::from_ptr(name).to_string_lossy().trim_end_matches("KHR") {
        newer if (newer == "vkEnumerateInstanceVersion" || newer.ends_with('2')) && is_1_0() => {
            ptr::null()
        }
        "vkCreateInstance" => create as _,
        "vkDestroyInstance" => destroy as _,
        "vkEnumerateInstanceVersion" => version as _,
        "vkEnumerateInstanceExtensionProperties" => instance_extensions as _,
        "vkEnumerateDeviceExtensionProperties" => device_extensions as _,
        "vkEnumeratePhysicalDevices" => devices as _,
        "vkGetPhysicalDeviceProperties" => properties as _,
        "vkGetPhysicalDeviceProperties2" => properties2 as _,
        "vkGetPhysicalDeviceFeatures" => features as _,
        "vkGetPhysicalDeviceFeatures2" => features2 as _,
        "vkGetPhysicalDeviceMemoryProperties" => memory as _,
        "vkGetPhysicalDeviceMemoryProperties2" => memory2 as _,
        "vkGetPhysicalDeviceQueueFamilyProperties" => queues as _,
        "vkGetPhysicalDeviceCooperativeMatrixProperties" => vulkan_chain::shapes as _,
        "vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV" => {
            vulkan_chain::flexible_shapes as _
        }
        "vkGetDeviceProcAddr" => nothing as _,
        // The loader insists that these exist.
        "vkCreateDevice"
        | "vkGetPhysicalDeviceFormatProperties"
        | "vkGetPhysicalDeviceImageFormatProperties"
        | "vkGetPhysicalDeviceSparseImageFormatProperties" => refuse as _,
        _ => ptr::null(),
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetPhysicalDeviceProcAddr(
    instance: *mut c_void,
    name: *const c_char,
) -> *const () {
    let is_shape_query = CStr::from_ptr(name).to_string_lossy().contains("CooperativeMatrix");
    if is_shape_query { vk_icdGetInstanceProcAddr(instance, name) } else { ptr::null() }
}

#[cfg(windows)]
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkGetInstanceProcAddr(
    instance: *mut c_void,
    name: *const c_char,
) -> *const () {
    vk_icdGetInstanceProcAddr(instance, name)
}
