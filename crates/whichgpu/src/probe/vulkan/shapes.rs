//! Cooperative-matrix shapes.

use std::ffi::CStr;

use ash::vk;

use super::{Instance, enumerate, newer::FlexibleDimensions};
use crate::facts::{Shape, VulkanDevice, extension};

impl Instance {
    pub(super) fn read_shapes(&self, handle: vk::PhysicalDevice, device: &mut VulkanDevice) {
        if device.has(extension::MATRIX) == Some(true) {
            let name = c"vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR";
            // SAFETY: this is the structure that the function fills.
            let listed = unsafe { self.list::<vk::CooperativeMatrixPropertiesKHR>(name, handle) };
            let shape = |it: vk::CooperativeMatrixPropertiesKHR| Shape {
                m: it.m_size,
                n: it.n_size,
                k: it.k_size,
                types: [it.a_type, it.b_type, it.c_type, it.result_type]
                    .map(|it| component(it.as_raw() as u32)),
                saturating: it.saturating_accumulation != 0,
                scope: scope(it.scope.as_raw() as u32),
                invocations: None,
            };
            device.matrix_shapes = listed.map(|all| all.into_iter().map(shape).collect());
        }
        if device.has(extension::MATRIX2) == Some(true) {
            let name = c"vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV";
            // SAFETY: this is the structure that the function fills.
            let listed = unsafe { self.list::<FlexibleDimensions>(name, handle) };
            let shape = |entry: FlexibleDimensions| {
                let [m, n, k, a, b, c, result, saturating, in_scope, invocations] = entry.words;
                let types = [a, b, c, result].map(component);
                Shape {
                    m,
                    n,
                    k,
                    types,
                    saturating: saturating != 0,
                    scope: scope(in_scope),
                    invocations: Some(invocations),
                }
            };
            device.flexible_shapes = listed.map(|all| all.into_iter().map(shape).collect());
        }
    }

    /// # Safety
    ///
    /// The named function must take a physical device, a count and an array of `T`.
    unsafe fn list<T: Clone + Default>(
        &self,
        name: &CStr,
        handle: vk::PhysicalDevice,
    ) -> Option<Vec<T>> {
        type List<T> =
            unsafe extern "system" fn(vk::PhysicalDevice, *mut u32, *mut T) -> vk::Result;
        // SAFETY: the caller vouches for the type.
        let list = unsafe { self.function::<List<T>>(name) }?;
        // SAFETY: the handle is this instance's, and `enumerate` passes a count that fits the buffer.
        enumerate(T::default(), |count, out| unsafe { list(handle, count, out) }).ok()
    }
}

/// `VkComponentTypeKHR`.
fn component(raw: u32) -> String {
    const CORE: [&str; 11] =
        ["f16", "f32", "f64", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64"];
    let name = match raw {
        1_000_141_000 => Some("bf16"),
        1_000_491_002 => Some("e4m3"),
        1_000_491_003 => Some("e5m2"),
        _ => CORE.get(raw as usize).copied(),
    };
    name.map_or_else(|| format!("type-{raw}"), str::to_owned)
}

/// `VkScopeKHR`.
fn scope(raw: u32) -> String {
    match raw {
        1 => "device".to_owned(),
        2 => "workgroup".to_owned(),
        3 => "subgroup".to_owned(),
        other => format!("scope-{other}"),
    }
}
