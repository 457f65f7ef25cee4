//! CUDA's mask. It is written with UUIDs, as CUDA's numbers follow a rule of its own.

use super::{Steering, list};
use crate::{
    Vendor,
    facts::{SourceId, backend::Backend},
    machine::survey::{listing::CUDA_VARIABLE, unit::Assignment},
};

impl Steering<'_> {
    fn cuda_uuid(&self, assignment: &Assignment) -> Option<String> {
        match self.survey.partition(assignment.unit) {
            Some(slice) if self.survey.is_sliced(assignment.unit.row) => Some(slice.id.clone()),
            _ => self.card(assignment).nvidia_uuid().map(|it| format!("GPU-{it}")),
        }
    }

    pub(super) fn set_cuda_mask(&mut self, wants_numbers: bool) {
        let lacks_uuid = |it: &Assignment| it.has(Backend::Cuda) && self.cuda_uuid(it).is_none();
        let may_have_nvidia =
            self.has_vendor(Vendor::Nvidia) || self.survey.facts.has_lost(SourceId::Nvml);
        if !may_have_nvidia || self.chosen.iter().any(lacks_uuid) {
            return;
        }
        let uuids = self.show(Backend::Cuda, |steering, it| {
            steering.cuda_uuid(it).filter(|_| steering.may_show(it, Backend::Cuda))
        });
        match wants_numbers.then(|| self.numbers_by_address(&uuids)) {
            Some(Some(numbers)) if !numbers.is_empty() => {
                self.set("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
                return self.set(CUDA_VARIABLE, list(numbers, "-1"));
            }
            Some(None) => self
                .warn("Only a UUID selects this for certain, and vLLM before 0.24 crashes on one."),
            _ => {}
        }
        self.set(CUDA_VARIABLE, list(uuids, "-1"));
    }

    /// Each card's number in the order of PCI addresses, if that is NVML's order too.
    fn numbers_by_address(&self, uuids: &[String]) -> Option<Vec<u32>> {
        let nvml = self.survey.facts.nvml.as_ref().filter(|it| it.unopened.is_empty());
        let devices = nvml.map_or(&[][..], |it| &it.devices);
        let is_certain = devices.len() < 2
            || devices.iter().all(|it| it.pci.is_some() && !it.mig_enabled)
                && devices.is_sorted_by_key(|it| it.pci);
        let number = |uuid: &String| {
            let is_it = |own| format!("GPU-{own}") == *uuid;
            Some(devices.iter().find(|it| is_certain && it.uuid.is_some_and(is_it))?.index)
        };
        uuids.iter().map(number).collect()
    }
}
