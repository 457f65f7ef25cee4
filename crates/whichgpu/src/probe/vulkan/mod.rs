//! Vulkan, through the loader. The instance is created as ggml creates its own, so that both see
//! the devices in the same order. No logical device is created.

mod device;
mod features;
mod newer;
mod shapes;

use std::{ffi::CStr, path::PathBuf, ptr};

use ash::vk;

use super::{Answer, Observation, Question, Sequel, library::Library};
use crate::facts::{Version, VulkanDevice, VulkanFacts};

/// ash turns a missing function into a panic, so these are checked first.
const REQUIRED: [&CStr; 5] = [
    c"vkDestroyInstance",
    c"vkEnumeratePhysicalDevices",
    c"vkEnumerateDeviceExtensionProperties",
    c"vkGetPhysicalDeviceProperties",
    c"vkGetPhysicalDeviceMemoryProperties",
];
const REQUIRED_SINCE_1_1: [&CStr; 3] = [
    c"vkGetPhysicalDeviceProperties2",
    c"vkGetPhysicalDeviceFeatures2",
    c"vkGetPhysicalDeviceMemoryProperties2",
];

pub struct Instance {
    entry: ash::Entry,
    pub raw: ash::Instance,
    loader_version: Version,
    /// The loader's version, or 1.0 if it lacks that version's functions.
    usable_version: Version,
    /// As they were last observed.
    pub devices: Vec<(vk::PhysicalDevice, VulkanDevice)>,
}

fn loader_locations() -> Vec<PathBuf> {
    if cfg!(windows) {
        vec!["vulkan-1.dll".into()]
    } else if cfg!(target_os = "macos") {
        let sdk = std::env::var_os("VULKAN_SDK").map(|root| PathBuf::from(root).join("lib"));
        let name = PathBuf::from("libvulkan.1.dylib");
        let in_sdk = sdk.filter(|folder| folder.is_absolute()).map(|folder| folder.join(&name));
        in_sdk.into_iter().chain([name]).collect()
    } else {
        vec!["libvulkan.so.1".into(), "libvulkan.so".into()]
    }
}

fn failure(loader_version: Version, operation: &str, error: vk::Result) -> Answer {
    let facts = VulkanFacts { loader_version: Some(loader_version), ..VulkanFacts::default() };
    let (why, sequel) = match error {
        vk::Result::INCOMPLETE => ("returns VK_INCOMPLETE for ever".to_owned(), Sequel::Endless),
        vk::Result::ERROR_INCOMPATIBLE_DRIVER => {
            ("found no driver (ERROR_INCOMPATIBLE_DRIVER)".to_owned(), Sequel::Stale)
        }
        other => (format!("failed with {other:?}"), Sequel::Suspect),
    };
    Answer::failed(format!("{operation} {why}")).with(Observation::Vulkan(facts)).then(sequel)
}

impl Instance {
    pub fn create() -> Result<Self, Box<Answer>> {
        let library = Library::open_first(loader_locations()).map_err(Answer::absent)?;
        // SAFETY: the type is the specification's for this name.
        let lookup =
            unsafe { library.function::<vk::PFN_vkGetInstanceProcAddr>(c"vkGetInstanceProcAddr") };
        let can_create = |lookup: &vk::PFN_vkGetInstanceProcAddr| {
            // SAFETY: global commands are looked up with a null instance.
            unsafe { lookup(vk::Instance::null(), c"vkCreateInstance".as_ptr()) }.is_some()
        };
        let get_instance_proc_addr = lookup
            .filter(can_create)
            .ok_or_else(|| Answer::failed("the loader lacks vkCreateInstance"))?;
        // SAFETY: the function is the loader's, which is never unloaded.
        let entry = unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }) };
        // SAFETY: ash checks that the function exists; a 1.0 loader lacks it.
        let packed = unsafe { entry.try_enumerate_instance_version() }
            .ok()
            .flatten()
            .unwrap_or(vk::API_VERSION_1_0);
        let loader_version = Version::unpack(packed);

        let application = vk::ApplicationInfo::default()
            .application_name(c"ggml-vulkan")
            .application_version(1)
            .api_version(packed);
        let plain = vk::InstanceCreateInfo::default().application_info(&application);
        let portability = [ash::khr::portability_enumeration::NAME.as_ptr()];
        let portable = plain
            .flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR)
            .enabled_extension_names(&portability);
        // SAFETY: the structures outlive the call.
        let create = |info| unsafe { entry.create_instance(info, None) };
        let created = if cfg!(target_vendor = "apple") {
            create(&portable).or_else(|_| create(&plain))
        } else {
            create(&plain)
        };
        let raw = created.map_err(|error| failure(loader_version, "vkCreateInstance", error))?;

        let exists = |name: &CStr| {
            // SAFETY: the instance is live.
            unsafe { entry.get_instance_proc_addr(raw.handle(), name.as_ptr()) }.is_some()
        };
        if let Some(missing) = REQUIRED.into_iter().find(|name| !exists(name)) {
            return Err(
                Answer::failed(format!("the loader lacks {}", missing.to_string_lossy())).into()
            );
        }
        let usable_version = if REQUIRED_SINCE_1_1.into_iter().all(exists) {
            loader_version
        } else {
            Version(1, 0, 0)
        };
        Ok(Self { entry, raw, loader_version, usable_version, devices: Vec::new() })
    }

    pub fn observe(&mut self, question: Question) -> Answer {
        match self.update(question) {
            Ok(()) => Answer::ok(Observation::Vulkan(VulkanFacts {
                loader_version: Some(self.loader_version),
                devices: self.devices.iter().map(|(_, device)| device.clone()).collect(),
                ..VulkanFacts::default()
            })),
            Err((operation, error)) => failure(self.loader_version, operation, error),
        }
    }

    fn update(&mut self, question: Question) -> Result<(), (&'static str, vk::Result)> {
        let list = self.raw.fp_v1_0().enumerate_physical_devices;
        // SAFETY: the instance is live, and `enumerate` passes a count that fits the buffer.
        let handles = enumerate(vk::PhysicalDevice::null(), |count, out| unsafe {
            list(self.raw.handle(), count, out)
        })
        .map_err(|error| ("vkEnumeratePhysicalDevices", error))?;
        let mut devices = std::mem::take(&mut self.devices);
        if question.memory_only && devices.iter().map(|(handle, _)| handle).eq(&handles) {
            for (handle, device) in &mut devices {
                device.heaps = self.heaps(*handle, device);
            }
        } else {
            let describe = |handle| Ok((handle, self.describe(handle)?));
            devices = handles
                .into_iter()
                .map(describe)
                .collect::<Result<_, _>>()
                .map_err(|error| ("vkEnumerateDeviceExtensionProperties", error))?;
        }
        self.devices = devices;
        Ok(())
    }

    /// An extension's function.
    ///
    /// # Safety
    ///
    /// `F` must be the function's pointer type.
    unsafe fn function<F: Copy>(&self, name: &CStr) -> Option<F> {
        // SAFETY: the instance is live, and the caller vouches for the type.
        unsafe {
            self.entry
                .get_instance_proc_addr(self.raw.handle(), name.as_ptr())
                .map(|it| std::mem::transmute_copy(&it))
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: nothing was created from the instance, and it is not used again.
        unsafe { self.raw.destroy_instance(None) };
    }
}

/// Reads a Vulkan list: asks for its length, then for its items. ash's own helper is not used, as
/// it retries for ever if a driver keeps returning `VK_INCOMPLETE`.
fn enumerate<T: Clone>(
    blank: T,
    call: impl Fn(&mut u32, *mut T) -> vk::Result,
) -> Result<Vec<T>, vk::Result> {
    const ATTEMPTS: usize = 8;
    const MAX_ITEMS: u32 = 1 << 14;
    for _ in 0..ATTEMPTS {
        let mut count = 0;
        let mut outcome = call(&mut count, ptr::null_mut());
        count = count.min(MAX_ITEMS);
        let mut items = vec![blank.clone(); count as usize];
        if outcome == vk::Result::SUCCESS && count > 0 {
            outcome = call(&mut count, items.as_mut_ptr());
        }
        if outcome != vk::Result::INCOMPLETE {
            items.truncate(count as usize);
            return outcome.result_with_success(items);
        }
    }
    Err(vk::Result::INCOMPLETE)
}
