//! An implicit layer that misbehaves as the machine says, and otherwise passes calls on.

use std::{
    ffi::{CStr, c_char, c_void},
    mem::transmute,
    sync::Mutex,
};

use ash::vk;

use crate::{machine, start};

type Lookup = unsafe extern "system" fn(vk::Instance, *const c_char) -> *const ();
type Create = unsafe extern "system" fn(
    *const vk::InstanceCreateInfo,
    *const c_void,
    *mut vk::Instance,
) -> vk::Result;

/// `VkLayerInstanceLink` and the start of `VkLayerInstanceCreateInfo`, from `vk_layer.h`.
#[repr(C)]
struct Link {
    next: *mut Link,
    lookup: Lookup,
}

#[repr(C)]
struct LoaderInfo {
    structure_type: vk::StructureType,
    next: *mut LoaderInfo,
    function: u32,
    link: *mut Link,
}

static NEXT: Mutex<Option<Lookup>> = Mutex::new(None);

unsafe extern "system" fn create(
    info: *const vk::InstanceCreateInfo,
    allocator: *const c_void,
    out: *mut vk::Instance,
) -> vk::Result {
    start("layer");
    let mut loader = (*info).p_next as *mut LoaderInfo;
    while (*loader).structure_type != vk::StructureType::LOADER_INSTANCE_CREATE_INFO
        || (*loader).function != 0
    {
        loader = (*loader).next;
    }
    let lookup = (*(*loader).link).lookup;
    (*loader).link = (*(*loader).link).next;
    *NEXT.lock().unwrap() = Some(lookup);
    transmute::<*const (), Create>(lookup(vk::Instance::null(), c"vkCreateInstance".as_ptr()))(
        info, allocator, out,
    )
}

extern "system" fn never_done() -> vk::Result {
    vk::Result::INCOMPLETE
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn overlayGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> *const () {
    let next = *NEXT.lock().unwrap();
    match CStr::from_ptr(name).to_bytes() {
        b"vkGetInstanceProcAddr" => overlayGetInstanceProcAddr as _,
        b"vkCreateInstance" => create as _,
        b"vkEnumeratePhysicalDevices" if machine()["faults"]["layer"] == "incomplete" => {
            never_done as _
        }
        _ => next.map_or(std::ptr::null(), |next| next(instance, name)),
    }
}
