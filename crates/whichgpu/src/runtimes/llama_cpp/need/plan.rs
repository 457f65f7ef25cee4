//! Makes llama.cpp plan within budgets, and checks its plan against them. Its fit aims at what is
//! free less a margin, and can exit 0 with a plan that overruns a card, so the check is not optional.

use std::ffi::OsString;

use super::{
    ADAPTERS_PART, DRAFT, DRAFT_ALLOWANCE, PROJECTOR_PART, USERS_MARGIN,
    extras::PROJECTOR_BUFFERS,
    fit_params::{FitParams, Row},
    host_bytes,
    rebalance::rebalanced,
    sizer::{Size, Sizer, words},
    spill,
};
use crate::{
    runtimes::{
        allocation::{Layout, SpillCost},
        asking::{Asking, HAS_FAILED},
        invocation::Setting,
        llama_cpp::{build, fitting::settings_of, options::*},
        need::{Brief, Budget, Control, LEFT_FREE, ModelNeed, Plan},
        wishes::DeviceName,
    },
    util::{
        size::{GIB, MIB},
        threads::side_by_side,
    },
};

/// How often a plan is made, with wider margins or another split, while it overruns a budget.
const MOST_TRIES: usize = 3;

struct Planner<'p> {
    sizer: Sizer<'p>,
    need: &'p ModelNeed,
    brief: &'p Brief,
}

/// `None` if the model does not fit the budgets, or would have nothing on a GPU.
pub fn plan(asking: &Asking, need: &ModelNeed) -> Result<Option<Plan>, String> {
    let binary = build::binary(asking)?;
    let plan_with = |shortcut: &[OsString]| {
        let fit_params = FitParams::beside(&binary, asking)?;
        let (tool, arguments) =
            (super::tool(asking, &binary), [&need.arguments, shortcut].concat());
        let sizer = Sizer::new(fit_params, asking.invocation, tool, arguments)?;
        Planner { sizer, need, brief: asking.brief }.plan()
    };
    match plan_with(&need.shortcut) {
        // A few architectures give the shortcut's keys another meaning, and then do not load.
        Err(why) if why.contains(HAS_FAILED) && !need.shortcut.is_empty() => plan_with(&[]),
        plan => plan,
    }
}

impl Planner<'_> {
    fn plan(&self) -> Result<Option<Plan>, String> {
        if self.need.control != Control::Ours {
            return self.whole();
        }
        let fitted = self.fitted()?;
        // The fit keeps a margin on each card, which a model that only just fits can do without.
        let is_whole = fitted.as_ref().is_some_and(|it| it.cost.is_none());
        Ok(if is_whole { fitted } else { self.whole()?.or(fitted) })
    }

    fn budget(&self) -> u64 {
        self.brief.budgets.iter().map(|it| it.bytes).sum()
    }

    /// The budgets of the units that the model's layers go to. They come first.
    fn for_layers(&self) -> &[Budget] {
        let budgets = &self.brief.budgets;
        &budgets[..budgets.iter().take_while(|it| it.takes_layers).count()]
    }

    /// The places of the units that one of the user's options names.
    fn places_named_by(&self, setting: Setting) -> Vec<usize> {
        let names = DeviceName::all_in(self.sizer.invocation.text(setting).unwrap_or_default());
        let budgets = &self.brief.budgets;
        names
            .iter()
            .filter_map(|name| budgets.iter().position(|it| it.names.contains(name)))
            .collect()
    }

    fn projector_on(&self, place: usize) -> u64 {
        let own = self.places_named_by(PROJECTOR_DEVICE).first().copied().unwrap_or(0);
        if place == own { self.need.part(PROJECTOR_PART) } else { 0 }
    }

    /// The projector and the adapters, if they are on this unit.
    fn files_on(&self, place: usize) -> u64 {
        self.projector_on(place) + if place == 0 { self.need.part(ADAPTERS_PART) } else { 0 }
    }

    /// A unit's part of a draft that has no row there, where the unit has `part` of the model's
    /// `whole`. If the draft's devices are named, each of them is allowed all of it.
    fn draft_on(&self, place: usize, sized: u64, part: u64, whole: u64) -> u64 {
        let draft = sized + self.need.part(DRAFT_ALLOWANCE);
        match &self.places_named_by(DRAFT_DEVICE)[..] {
            [] => (u128::from(draft) * u128::from(part) / u128::from(whole.max(1))) as u64,
            named if named.contains(&place) => draft,
            _ => 0,
        }
    }

    /// The same before the model has been divided.
    fn likely_draft_on(&self, place: usize) -> u64 {
        self.draft_on(place, self.need.part(DRAFT), 1, self.for_layers().len() as u64)
    }

    /// What stays free of ggml's buffers on a unit with layers: the overhead, or the user's margin.
    fn headroom(&self, place: usize) -> u64 {
        let margin = users_margin(self.sizer.invocation, place);
        self.need.overhead.max(margin.filter(|_| !self.need.lacks_allowances).unwrap_or(0))
    }

    /// The user's own options that divide the model, and a draft too.
    fn typed_division(&self) -> Vec<OsString> {
        let invocation = self.sizer.invocation;
        let given = [DEVICE, SPLIT_MODE, MAIN_GPU, TENSOR_SPLIT]
            .into_iter()
            .filter_map(|it| Some([it.names[0].into(), invocation.value(it)?.into()]));
        given.flatten().collect()
    }

    fn typed_overrides(&self) -> Vec<OsString> {
        words(self.sizer.overrides().into_iter().flat_map(|it| ["-ot".to_owned(), it]))
    }

    /// All of the model as the user placed it, divided by the budgets unless they divided it themselves.
    fn whole(&self) -> Result<Option<Plan>, String> {
        let (need, budgets) = (self.need, &self.brief.budgets);
        if need.control == Control::Ours
            && need.least() - need.part(USERS_MARGIN) + need.overhead * (budgets.len() as u64 - 1)
                > self.budget()
        {
            return Ok(None);
        }
        let (largest, _) =
            need.within(budgets.len(), self.budget(), budgets.iter().map(|it| it.room).sum());
        // Layers fall unevenly, so the largest context may not fit every card.
        let halfway = largest
            .zip(need.context_tokens)
            .map(|(most, least)| least + (most - least) / 512 * 256);
        let mut contexts = vec![largest, halfway, need.context_tokens];
        contexts.dedup();
        let mut plans = contexts.into_iter().map(|it| self.divided(need.whole_layout(it), &[]));
        plans.find_map(Result::transpose).transpose()
    }

    /// The plan for a layout with no split yet and `more` options, if each unit holds its part.
    fn divided(&self, layout: Layout, more: &[&str]) -> Result<Option<Plan>, String> {
        let (need, invocation) = (self.need, self.sizer.invocation);
        let weight = |(place, it): (usize, &Budget)| {
            let named_draft = self.draft_on(place, need.part(DRAFT), 0, 1);
            let beside = self.headroom(place) + self.files_on(place) + named_draft;
            it.bytes.saturating_sub(beside + need.part(super::COMPUTE)) / MIB
        };
        let weights = self.for_layers().iter().enumerate().map(weight);
        let split = weights.filter(|_| !invocation.has(TENSOR_SPLIT)).collect();
        let mut layout = Layout { split, ..layout };
        for _ in 0..MOST_TRIES {
            let size = self.size_of(&layout, more)?;
            let rows = self.rows(&layout, &size)?;
            let spare = self.spare(&rows);
            if spare.iter().all(|&it| it >= 0) {
                let host = host_bytes(invocation, size.main.host);
                let cost = need.is_spilled.then(SpillCost::default);
                return Ok(Some(Plan { layout, rows, host, cost }));
            }
            let layers = need.layers.map_or(0, |it| it.min(need.typed_layers.unwrap_or(it)));
            let Some(split) = rebalanced(&layout.split, layers, &rows, &spare) else { break };
            layout.split = split;
        }
        Ok(None)
    }

    /// The options with which the model would be whole, by the test that a launch with them will pass.
    fn way_to_whole(&self) -> Option<String> {
        let missing = self.need.least_on(self.brief.budgets.len()).saturating_sub(self.budget());
        spill::way_to_whole(self.sizer.invocation, self.need, missing, |tokens, more| {
            let layout = Layout { context_tokens: Some(tokens), ..self.need.whole_layout(None) };
            matches!(self.divided(layout, more), Ok(Some(_)))
        })
    }

    /// llama.cpp's own plan.
    fn fitted(&self) -> Result<Option<Plan>, String> {
        let (need, budgets) = (self.need, self.for_layers());
        let margin = |(place, it): (usize, &Budget)| {
            // ggml's free figure already lacks some of the overhead. The check counts all of it.
            let for_budget = if it.bytes < it.room {
                it.free.saturating_sub(it.bytes) + self.headroom(place)
            } else {
                0
            };
            let ours =
                if self.projector_on(place) > 0 { GIB - PROJECTOR_BUFFERS } else { LEFT_FREE };
            let left_free = users_margin(self.sizer.invocation, place).unwrap_or(ours);
            for_budget.max(it.free.saturating_sub(it.room) + left_free)
                + self.files_on(place)
                + self.likely_draft_on(place)
        };
        let mut margins: Vec<_> = budgets.iter().enumerate().map(margin).collect();
        for _ in 0..MOST_TRIES {
            let layout = self.fit(&margins)?;
            if layout.gpu_layers == Some(0) {
                return Ok(None);
            }
            let has_spilled = layout.gpu_layers < need.layers
                || layout.overrides.as_ref().is_some_and(|it| it.contains("=CPU"));
            // These start drivers too, so they wait until the fit has read what is free.
            let advise = || has_spilled.then(|| self.way_to_whole());
            let (size, advice) = side_by_side(|| self.size_of(&layout, &[]), advise);
            let size = size?;
            let rows = self.rows(&layout, &size)?;
            let overruns = Vec::from_iter(self.spare(&rows).iter().map(|it| (-it).max(0) as u64));
            if overruns.iter().all(|&it| it == 0) {
                let cost = advice.map(|way_to_whole| SpillCost {
                    reads: spill::reads(need, &layout, &size.main),
                    has_experts: size.main.experts.is_some(),
                    host_bandwidth: spill::host_bandwidth(&self.sizer),
                    way_to_whole,
                });
                let host = host_bytes(self.sizer.invocation, size.main.host);
                return Ok(Some(Plan {
                    layout,
                    rows,
                    host,
                    cost: cost.or(need.is_spilled.then(SpillCost::default)),
                }));
            }
            // A wider margin moves layers, and nothing else.
            let is_beyond_help = |(place, &overrun): (usize, &u64)| {
                overrun > 0
                    && size.main.devices.get(place).is_none_or(|it| {
                        it.model == 0 && self.files_on(place) + self.likely_draft_on(place) > 0
                    })
            };
            if overruns.iter().enumerate().any(is_beyond_help) {
                return Ok(None);
            }
            for (margin, overrun) in margins.iter_mut().zip(overruns).filter(|it| it.1 > 0) {
                *margin += overrun + 32 * MIB;
            }
        }
        Err("llama.cpp's plans kept taking more than the room that it was given".to_owned())
    }

    /// One fit, completed so that it no longer depends on what is free.
    fn fit(&self, margins: &[u64]) -> Result<Layout, String> {
        let (sizer, need) = (&self.sizer, self.need);
        let margins =
            Vec::from_iter(margins.iter().map(|it| it.div_ceil(MIB).to_string())).join(",");
        let context = match (sizer.fixed_tokens, sizer.invocation.text(FIT_CONTEXT)) {
            (Some(tokens), _) => words(["-c", &tokens.to_string()]),
            (None, least) => words(least.into_iter().flat_map(|it| ["-fitc", it])),
        };
        let fitted = sizer.fit_params.fit(
            &[
                sizer.arguments_for_fit(),
                self.typed_division(),
                self.typed_overrides(),
                context,
                words(["-fitt", &margins]),
            ]
            .concat(),
        )?;
        let tokens =
            fitted.context_tokens.filter(|&it| it > 0).or(need.within(1, u64::MAX, u64::MAX).0);
        let mut split = match fitted.gpu_layers {
            _ if !fitted.split.is_empty() => fitted.split,
            // It has kept its default split, which follows free memory.
            None => self.for_layers().iter().map(|it| it.free / MIB).collect(),
            // It prints no split when it means the first device alone.
            Some(layers) => vec![layers],
        };
        split.resize(self.for_layers().len(), 0);
        let whole = need.whole_layout(tokens);
        Ok(Layout {
            gpu_layers: fitted.gpu_layers.or(whole.gpu_layers),
            split,
            overrides: fitted.overrides,
            ..whole
        })
    }

    fn size_of(&self, layout: &Layout, more: &[&str]) -> Result<Size, String> {
        let options = |part: Layout| {
            words(settings_of(&part).flat_map(|(it, value)| [it.names[0].to_owned(), value]))
        };
        let split = options(Layout { split: layout.split.clone(), ..Layout::default() });
        let rest = options(Layout { context_tokens: None, split: Vec::new(), ..layout.clone() });
        let tokens = layout.context_tokens.or(self.sizer.fixed_tokens).unwrap_or(0);
        let own = [self.typed_overrides(), rest, words(more)].concat();
        self.sizer.at(tokens, &[self.typed_division(), split].concat(), &own)
    }

    /// What a layout takes on each unit.
    fn rows(&self, layout: &Layout, size: &Size) -> Result<Vec<u64>, String> {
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
    fn spare(&self, rows: &[u64]) -> Vec<i128> {
        let pairs = rows.iter().zip(&self.brief.budgets);
        pairs.map(|(&row, budget)| i128::from(budget.bytes) - i128::from(row)).collect()
    }
}
