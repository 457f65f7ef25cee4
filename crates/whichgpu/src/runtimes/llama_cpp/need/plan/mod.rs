//! Makes llama.cpp plan within budgets, and checks its plan against them. Its fit aims at what is
//! free less a margin, and can exit 0 with a plan that overruns a card, so the check is not optional.

mod rebalance;
mod rows;

use std::{ffi::OsString, sync::LazyLock};

use self::rebalance::rebalanced;
use super::{
    DRAFT, USERS_MARGIN,
    extras::PROJECTOR_BUFFERS,
    fit_params::FitParams,
    host_bytes,
    sizer::{Size, Sizer, words},
    spill,
};
use crate::{
    runtimes::{
        allocation::{Layout, SpillCost},
        asking::{Asking, HAS_FAILED},
        llama_cpp::{build, fitting::settings_of, options::*},
        need::{Brief, Budget, Control, LEFT_FREE, ModelNeed, Plan},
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
    has_slow_cpu_code: &'p (dyn Fn() -> bool + Sync),
}

/// `None` if the model does not fit the budgets, or would have nothing on a GPU.
pub fn plan(asking: &Asking, need: &ModelNeed) -> Result<Option<Plan>, String> {
    let binary = build::binary(asking)?;
    // Only a spill asks, and only once, however many fits it takes.
    let is_slow = LazyLock::new(|| spill::has_slow_cpu_code(asking, &binary));
    let plan_with = |shortcut: &[OsString]| {
        let fit_params = FitParams::beside(&binary, asking)?;
        let (tool, arguments) =
            (super::tool(asking, &binary), [&need.arguments, shortcut].concat());
        let sizer = Sizer::new(fit_params, asking.invocation, tool, arguments)?;
        Planner { sizer, need, brief: asking.brief, has_slow_cpu_code: &|| *is_slow }.plan()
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
            let advise = || {
                has_spilled.then(|| side_by_side(|| self.way_to_whole(), self.has_slow_cpu_code))
            };
            let (size, advice) = side_by_side(|| self.size_of(&layout, &[]), advise);
            let size = size?;
            let rows = self.rows(&layout, &size)?;
            let overruns = Vec::from_iter(self.spare(&rows).iter().map(|it| (-it).max(0) as u64));
            if overruns.iter().all(|&it| it == 0) {
                let cost = advice.map(|(way_to_whole, is_slow)| SpillCost {
                    reads: spill::reads(need, &layout, &size.main),
                    has_experts: size.main.experts.is_some(),
                    host_bandwidth: if is_slow { None } else { spill::host_bandwidth(&self.sizer) },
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
}
