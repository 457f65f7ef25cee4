//! On Windows a runtime may bring its own HIP, which can list GPUs that the driver's HIP leaves out,
//! and so number them otherwise.

use super::{Steering, rocm::preset_hip_mask};
use crate::{
    Api, Os, Vendor,
    facts::{LoggedDevice, backend::Backend},
    machine::{resolve::names::normalised, survey::Survey},
};

impl Steering<'_> {
    /// The chosen units' numbers in the build's own list, if that has every device that its HIP sees.
    pub(super) fn builds_own_hip_ordinals(&mut self) -> Option<Vec<usize>> {
        let is_unmasked = self.ignores_masks || preset_hip_mask(self.survey).is_none();
        let build = self.build.filter(|_| is_unmasked && self.survey.facts.is_on(Os::Windows))?;
        let rows = rows_of(self.survey, &build.devices).filter(|rows| !rows.is_empty())?;
        for unlisted in self.chosen.iter().filter(|it| !rows.contains(&it.unit.row)) {
            if unlisted.backends[0] == Backend::Rocm {
                let name = &self.gpu(unlisted).name;
                self.warn(format!(
                    "The HIP of {} does not list {name}. Use a Vulkan build.",
                    build.name
                ));
            }
        }
        Some(self.show(Backend::Rocm, |_, it| {
            rows.iter().position(|&row| row == it.unit.row).filter(|_| it.has(Backend::Rocm))
        }))
    }

    pub(super) fn warn_if_another_hip_may_differ(&mut self) {
        let may_use_hip = self.build.is_none_or(|it| it.backends.contains(&Backend::Rocm));
        let left_out = self.survey.rows().find(|(_, card, gpu)| {
            gpu.vendor == Vendor::Amd && card.has(Api::Dxgi) && !card.has(Api::Rocm)
        });
        if let Some((_, _, gpu)) =
            left_out.filter(|_| may_use_hip && self.survey.facts.hip.is_some())
        {
            self.warn(format!(
                "The driver's HIP does not list {}. If the program brings a HIP that does, HIP_VISIBLE_DEVICES may select the wrong GPU: check its log.",
                gpu.name
            ));
        }
    }
}

/// The GPU that each of the build's ROCm devices is, by name. `None` if any cannot be told.
fn rows_of(survey: &Survey, devices: &[LoggedDevice]) -> Option<Vec<usize>> {
    let rocm_devices = devices.iter().filter(|it| it.api == Some(Api::Rocm));
    let names: Vec<_> = rocm_devices.map(|it| normalised(&it.description)).collect();
    let row_of = |(ordinal, name): (usize, &String)| {
        let has_name = |&row: &usize| survey.machine.cards[row].bears_name(name);
        if let [only] = Vec::from_iter((0..survey.gpus.len()).filter(has_name))[..] {
            return Some(only);
        }
        // Cards of one model are taken to keep the order that the driver's HIP gives them.
        let in_order: Vec<_> =
            survey.listings.rocm.all.iter().filter_map(|it| it.row).filter(has_name).collect();
        let among = |names: &[String]| names.iter().filter(|&it| it == name).count();
        (in_order.len() == among(&names)).then(|| in_order[among(&names[..ordinal])])
    };
    names.iter().enumerate().map(row_of).collect()
}
