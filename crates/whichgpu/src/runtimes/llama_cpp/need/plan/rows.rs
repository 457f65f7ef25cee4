//! What a layout takes on each unit, with the parts that llama.cpp's own table leaves out.

use super::Planner;
use crate::runtimes::{
    allocation::Layout,
    invocation::Setting,
    llama_cpp::{
        need::{
            ADAPTERS_PART, DRAFT, DRAFT_ALLOWANCE, PROJECTOR_PART, fit_params::Row, sizer::Size,
        },
        options::*,
    },
    wishes::DeviceName,
};

impl Planner<'_> {
    /// The places of the units that one of the user's options names.
    fn places_named_by(&self, setting: Setting) -> Vec<usize> {
        let names = DeviceName::all_in(self.sizer.invocation.text(setting).unwrap_or_default());
        let budgets = &self.brief.budgets;
        names
            .iter()
            .filter_map(|name| budgets.iter().position(|it| it.names.contains(name)))
            .collect()
    }

    pub(super) fn projector_on(&self, place: usize) -> u64 {
        let own = self.places_named_by(PROJECTOR_DEVICE).first().copied().unwrap_or(0);
        if place == own { self.need.part(PROJECTOR_PART) } else { 0 }
    }

    /// The projector and the adapters, if they are on this unit.
    pub(super) fn files_on(&self, place: usize) -> u64 {
        self.projector_on(place) + if place == 0 { self.need.part(ADAPTERS_PART) } else { 0 }
    }

    /// A unit's part of a draft that has no row there, where the unit has `part` of the model's
    /// `whole`. If the draft's devices are named, each of them is allowed all of it.
    pub(super) fn draft_on(&self, place: usize, sized: u64, part: u64, whole: u64) -> u64 {
        let draft = sized + self.need.part(DRAFT_ALLOWANCE);
        match &self.places_named_by(DRAFT_DEVICE)[..] {
            [] => (u128::from(draft) * u128::from(part) / u128::from(whole.max(1))) as u64,
            named if named.contains(&place) => draft,
            _ => 0,
        }
    }

    /// The same before the model has been divided.
    pub(super) fn likely_draft_on(&self, place: usize) -> u64 {
        self.draft_on(place, self.need.part(DRAFT), 1, self.for_layers().len() as u64)
    }

    /// What stays free of ggml's buffers on a unit with layers: the overhead, or the user's margin.
    pub(super) fn headroom(&self, place: usize) -> u64 {
        let margin = users_margin(self.sizer.invocation, place);
        self.need.overhead.max(margin.filter(|_| !self.need.lacks_allowances).unwrap_or(0))
    }

    /// What a layout takes on each unit.
    pub(super) fn rows(&self, layout: &Layout, size: &Size) -> Result<Vec<u64>, String> {
        let (invocation, count) = (self.sizer.invocation, self.for_layers().len());
        // A device that the user's split gives nothing is listed, and is none of the units.
        let unused =
            if size.main.devices.len() > count { weightless(invocation) } else { Vec::new() };
        let (draft_rows, named_draft) = match invocation.has(DRAFT_DEVICE) {
            true => (&[][..], size.draft.on_gpus().total()),
            false => (&size.draft.devices[..], 0),
        };
        let with_draft = |(place, &row): (usize, &Row)| {
            (place, row + draft_rows.get(place).copied().unwrap_or_default())
        };
        let listed = size.main.devices.iter().enumerate().map(with_draft);
        let devices: Vec<_> = listed.filter(|it| !unused.contains(&it.0)).map(|it| it.1).collect();
        let mut rows: Vec<_> = devices.iter().map(|it| it.total()).collect();
        if invocation.text(SPLIT_MODE) == Some("tensor") && rows.len() == 1 {
            // It gives one row for all of its devices.
            let typed =
                invocation.text(TENSOR_SPLIT).into_iter().flat_map(|it| it.split([',', '/']));
            let mut weights: Vec<f64> = typed
                .filter_map(|it| it.parse().ok())
                .chain(layout.split.iter().map(|&it| it as f64))
                .collect();
            weights.resize(count, 0.0);
            let (all, sum) = (devices[0], weights.iter().sum::<f64>().max(f64::MIN_POSITIVE));
            rows = weights
                .iter()
                .map(|it| ((all.model + all.context) as f64 * it / sum) as u64 + all.compute)
                .collect();
        }
        if rows.len() < count || devices.iter().skip(count).any(|it| it.model > 0) {
            return Err(format!("llama.cpp plans for {} devices, and not for {count}", rows.len()));
        }
        rows.truncate(count);
        rows.resize(self.brief.budgets.len(), 0);
        let sum = rows.iter().sum();
        let whole = |(place, &row): (usize, &u64)| {
            let has_layers = place < count && devices.get(place).is_none_or(|it| it.model > 0);
            row + self.draft_on(place, named_draft, row, sum)
                + self.files_on(place)
                + if has_layers { self.headroom(place) } else { self.need.overhead }
        };
        Ok(rows.iter().enumerate().map(whole).collect())
    }

    /// What each budget has left, which is negative where it is overrun.
    pub(super) fn spare(&self, rows: &[u64]) -> Vec<i128> {
        let pairs = rows.iter().zip(&self.brief.budgets);
        pairs.map(|(&row, budget)| i128::from(budget.bytes) - i128::from(row)).collect()
    }
}
