//! Turns chosen units into the variables that make a runtime use them and no others. Every
//! backend's mask is set at once, since a card that is hidden from one comes back through another.

mod cuda;
mod hip_on_windows;
pub mod inherited;
mod rocm;
mod sycl;
mod vulkan;

use std::collections::BTreeSet;

pub use self::{rocm::RocmMask, vulkan::VulkanMask};
use super::build::Build;
use crate::{
    Gpu, Vendor,
    facts::{Variables, backend::Backend},
    machine::{
        resolve::Card,
        survey::{
            Survey,
            listing::{CUDA_VARIABLE, HIP_VARIABLE, ROCR_VARIABLE},
            sycl::AFFINITY_VARIABLE,
            unit::Assignment,
        },
    },
    report::SettingsFile,
};

#[derive(Default)]
pub struct Settings {
    pub environment: Variables,
    /// The variables to remove.
    pub unset: BTreeSet<String>,
    pub arguments: Vec<String>,
    /// For the end of the command, where no variable will do.
    pub appended: Vec<String>,
    pub file: Option<SettingsFile>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// The settings for one launch, while they are being made.
pub struct Steering<'l> {
    pub survey: &'l Survey<'l>,
    pub chosen: &'l [Assignment],
    /// What the runtime said that it can drive, if it was asked.
    pub build: Option<&'l Build>,
    /// Whether masks that are already set may be widened.
    pub ignores_masks: bool,
    /// The one backend that may be used, if only one may.
    pub only_backend: Option<Backend>,
    /// Whether a backend may be shown a GPU to which no route through it was seen.
    pub may_presume_routes: bool,
    pub settings: Settings,
    /// Each backend's devices under the settings, in order, as places in `chosen`.
    pub shown: Vec<(Backend, Vec<usize>)>,
}

/// How a runtime wants the masks written.
#[derive(Clone, Copy)]
pub struct MaskStyle {
    pub rocm: RocmMask,
    pub vulkan: VulkanMask,
    /// Whether CUDA's mask has numbers, where they are certain, in place of UUIDs.
    pub numbers_for_cuda: bool,
    /// Whether SYCL's own selector is set, beside Level Zero's mask.
    pub selector_for_sycl: bool,
}

impl MaskStyle {
    pub const GGML: Self = Self {
        rocm: RocmMask::Rocr,
        vulkan: VulkanMask::Plain,
        numbers_for_cuda: false,
        selector_for_sycl: true,
    };
}

/// A comma-separated list, or `none` for an empty one.
fn list(items: impl IntoIterator<Item = impl ToString>, none: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { none.to_owned() } else { items.join(",") }
}

impl<'l> Steering<'l> {
    pub fn set_masks(&mut self, style: MaskStyle) {
        if self.chosen.is_empty() {
            return self.hide_everything(style);
        }
        self.set_cuda_mask(style.numbers_for_cuda);
        self.set_rocm_masks(style.rocm);
        self.set_sycl_masks(style.selector_for_sycl);
        self.set_vulkan_mask(style.vulkan);
        self.note_metal_device();
    }

    /// Whatever vendors were seen, since discovery may have missed a GPU.
    fn hide_everything(&mut self, style: MaskStyle) {
        for mask in [CUDA_VARIABLE, HIP_VARIABLE, ROCR_VARIABLE, AFFINITY_VARIABLE] {
            self.set(mask, "-1");
        }
        self.set_vulkan_mask(style.vulkan);
    }

    pub fn warn_of_renumbering(&mut self, setting: &str) {
        self.warn(format!(
            "Your {setting} is kept, but the GPUs are renumbered: it now counts only among the \
             chosen ones, from 0."
        ));
    }

    /// Sets no mask, so that the command's own names for devices mean what they would without us.
    pub fn keep_numbering(&mut self) {
        let places = 0..self.chosen.len();
        self.shown.extend(places.map(|place| (self.chosen[place].backends[0], vec![place])));
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.settings.unset.remove(name);
        self.settings.environment.insert(name.to_owned(), value.into());
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.settings.warnings.push(warning.into());
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.settings.notes.push(note.into());
    }

    pub fn gpu(&self, assignment: &Assignment) -> &'l Gpu {
        &self.survey.gpus[assignment.unit.row]
    }

    pub fn card(&self, assignment: &Assignment) -> &'l Card<'l> {
        &self.survey.machine.cards[assignment.unit.row]
    }

    /// The backends that will list the unit at this place in `chosen`.
    pub fn backends_showing(&self, place: usize) -> impl Iterator<Item = Backend> {
        self.shown.iter().filter(move |(_, places)| places.contains(&place)).map(|(it, _)| *it)
    }

    /// A chosen unit that no backend will list, if there is one.
    pub fn unreachable(&self) -> Option<&'l Assignment> {
        let is_unlisted = |&place: &usize| self.backends_showing(place).next().is_none();
        (0..self.chosen.len()).find(is_unlisted).map(|place| &self.chosen[place])
    }

    fn has_vendor(&self, vendor: Vendor) -> bool {
        self.survey.gpus.iter().any(|gpu| gpu.vendor == vendor)
    }

    /// Notes which chosen units a backend will list, and gives their tokens for its mask, in order.
    fn show<I: IntoIterator>(
        &mut self,
        backend: Backend,
        tokens: impl Fn(&Self, &Assignment) -> I,
    ) -> Vec<I::Item> {
        let each =
            self.chosen.iter().enumerate().flat_map(|(place, it)| {
                tokens(self, it).into_iter().map(move |token| (place, token))
            });
        let (places, tokens) = each.unzip();
        self.shown.push((backend, places));
        tokens
    }

    /// Whether the backend may be shown this unit. A route that was never seen may still exist:
    /// NVML can be missing where CUDA is not, and a dump shows only Vulkan.
    fn may_show(&self, assignment: &Assignment, backend: Backend) -> bool {
        let mask = self
            .survey
            .listings
            .of(backend)
            .filter(|it| it.variable.is_some() && !self.ignores_masks);
        assignment.has(backend)
            || self.may_presume_routes
                && self.gpu(assignment).route(backend).is_none()
                && mask.is_none_or(|it| it.shows_unit(assignment.unit) == Some(true))
    }

    fn note_metal_device(&mut self) {
        let is_stray = |it: &&Assignment| {
            it.has(Backend::Metal)
                && self.card(it).metal().is_some_and(|device| !device.system_default)
        };
        if let Some(stray) = self.chosen.iter().find(is_stray) {
            self.warn(format!(
                "ggml's Metal backend takes the system's default GPU, and no variable can steer it \
                 to {}. Attaching the main display to that GPU does.",
                self.gpu(stray).name,
            ));
        }
        self.show(Backend::Metal, |_, it| it.has(Backend::Metal).then_some(()));
    }
}
