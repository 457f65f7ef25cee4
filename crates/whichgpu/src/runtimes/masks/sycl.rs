//! The masks of Level Zero and SYCL.

use super::{Steering, list};
use crate::{
    Vendor,
    facts::{SourceId, backend::Backend},
    machine::survey::sycl::{AFFINITY_VARIABLE, SELECTOR_VARIABLE, has_one_numbering},
};

impl Steering<'_> {
    /// With `wants_selector`, SYCL is also kept from listing each GPU again through OpenCL.
    pub(super) fn set_sycl_masks(&mut self, wants_selector: bool) {
        let (facts, all) = (self.survey.facts, &self.survey.listings.sycl.all);
        if all.is_empty() {
            // Its numbers are not known, so its GPUs can only be hidden all together.
            let is_lost = facts.has_lost(SourceId::LevelZero);
            if is_lost && self.chosen.iter().all(|it| self.gpu(it).vendor != Vendor::Intel) {
                self.set(AFFINITY_VARIABLE, "-1");
            }
            return;
        }
        // The driver keeps its own order, whatever the mask's.
        let shown = all.iter().filter_map(|slot| {
            let place = self
                .chosen
                .iter()
                .position(|it| it.has(Backend::Sycl) && slot.overlaps(it.unit))?;
            Some((place, slot.position))
        });
        let (places, numbers): (Vec<_>, Vec<_>) = shown.unzip();
        self.shown.push((Backend::Sycl, places));
        let selected = if has_one_numbering(facts) || numbers.is_empty() {
            self.set(AFFINITY_VARIABLE, list(&numbers, "-1"));
            // A selector that is already set would now count among other devices.
            let is_needed = wants_selector || facts.variable(SELECTOR_VARIABLE).is_some();
            if is_needed { (0..numbers.len()).collect() } else { Vec::new() }
        } else {
            // Only the selector counts across drivers. A preset affinity mask leaves no GPU to
            // choose here, unless masks are ignored.
            if facts.variable(AFFINITY_VARIABLE).is_some() {
                self.settings.unset.insert(AFFINITY_VARIABLE.to_owned());
            }
            numbers
        };
        if !selected.is_empty() {
            let terms: Vec<_> =
                selected.iter().map(|number| format!("level_zero:{number}")).collect();
            self.set(SELECTOR_VARIABLE, terms.join(";"));
        }
    }
}
