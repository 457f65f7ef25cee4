//! ggml's Vulkan mask, which takes raw indices in the loader's list.

use super::{Steering, list};
use crate::{
    Os,
    facts::backend::Backend,
    machine::{
        ggml::{routes, vulkan_list},
        survey::unit::Assignment,
    },
};

#[derive(Clone, Copy)]
pub enum VulkanMask {
    Plain,
    /// With this value for no device, in place of an empty one.
    WithNoDeviceAs(&'static str),
    /// The runtime has no Vulkan backend.
    Unused,
}

impl Steering<'_> {
    pub(super) fn set_vulkan_mask(&mut self, style: VulkanMask) {
        let facts = self.survey.facts;
        let no_device = match style {
            VulkanMask::Unused => return,
            VulkanMask::WithNoDeviceAs(value) => value,
            // On Windows an empty variable is no variable.
            VulkanMask::Plain if facts.is_on(Os::Windows) => " ",
            VulkanMask::Plain => "",
        };
        if self.chosen.is_empty() {
            return self.set(vulkan_list::VARIABLE, no_device);
        }
        let is_presumed = |it: &Assignment| {
            it.backends[0] == Backend::Vulkan && self.gpu(it).route(Backend::Vulkan).is_none()
        };
        if self.chosen.iter().any(is_presumed) {
            // Only the runtime sees these devices, and it listed them without a mask of ours.
            self.settings
                .unset
                .extend(self.ignores_masks.then(|| vulkan_list::VARIABLE.to_owned()));
            return;
        }
        let is_whole = |it: &Assignment| it.unit.part.is_none();
        let is_everything = self.chosen.len() == self.survey.gpus.len() && self.may_presume_routes;
        if facts.vulkan_devices().is_empty() && is_everything && self.chosen.iter().all(is_whole) {
            // Nothing needs hiding, and a runtime with its own loader may find what we did not.
            return;
        }
        let has_indices = facts.vulkan.as_ref().is_some_and(|it| !it.unordered);
        if !has_indices && self.chosen.iter().any(|it| it.backends == [Backend::Vulkan]) {
            let is_only_gpu = facts.is_probed() && self.survey.gpus.len() == 1;
            return self.shown.extend(is_only_gpu.then(|| (Backend::Vulkan, vec![0])));
        }
        let indices = self.show(Backend::Vulkan, |steering, it| {
            steering.vulkan_index(it).filter(|_| has_indices && it.has(Backend::Vulkan))
        });
        if !indices.is_empty() && !facts.is_probed() {
            self.warn("The Vulkan indices are vulkaninfo's, and a runtime may see another order.");
        }
        if !indices.is_empty() && facts.vulkan_devices().len() > 1 {
            self.note(
                "The Vulkan indices hold only in this environment: pick again at each launch.",
            );
        }
        self.set(vulkan_list::VARIABLE, list(indices, no_device));
    }

    /// Its entry under the driver that a preset mask chose, or else under its preferred driver.
    fn vulkan_index(&self, assignment: &Assignment) -> Option<usize> {
        let listing = &self.survey.listings.vulkan;
        let is_preset = |index| {
            !self.ignores_masks && listing.variable.is_some() && listing.lists_position(index)
        };
        let entries = self.card(assignment).vulkan_devices();
        let usable = entries.filter(|(_, device)| routes::vulkan_shortfall(device).is_none());
        usable.map(|(index, _)| index).min_by_key(|&index| !is_preset(index))
    }
}
