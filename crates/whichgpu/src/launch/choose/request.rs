//! What is asked of the chooser.

use std::collections::BTreeMap;

use crate::{
    Error, Feature, Kind, Selection, Vendor,
    facts::backend::Backend,
    launch::selection::{Count, Preference},
    lease::claim::Claims,
    machine::survey::{
        Survey,
        unit::{PresumedRoute, Unit},
    },
    runtimes::{
        build::Build,
        wishes::{DeviceName, Spread, Wishes},
    },
    util::size::readable,
};

/// A selection whose names have been looked up, with the limits of its runtime and its build.
#[derive(Clone, Default)]
pub struct Request {
    pub named: Vec<Unit>,
    pub excluded: Vec<Unit>,
    pub need: Option<Need>,
    pub need_each: Option<u64>,
    pub count: Option<Count>,
    pub kind: Option<Kind>,
    pub vendor: Option<Vendor>,
    pub required: Vec<Feature>,
    pub wants_idle: bool,
    pub preference: Option<Preference>,
    pub exclusive: bool,
    pub ignores_masks: bool,
    pub spread: Spread,
    /// Whether a need may be met by several GPUs together.
    pub may_split: bool,
    /// Of the chosen units, the places of those that the command will use, if not all.
    pub used_places: Option<Vec<usize>>,
    /// The place among the chosen units of each device to which the command sends a part by name.
    pub places_of_parts: Vec<(DeviceName, usize)>,
    /// Those of them that get none of the model's layers.
    pub places_without_layers: Vec<usize>,
    /// The command names its devices itself, so no mask may change their numbers.
    pub keeps_numbering: bool,
    /// The part of each GPU's total memory that the command takes.
    pub fraction: Option<f64>,
    pub leaves_out_integrated: bool,
    /// The backends that may be used.
    pub backends: Vec<Backend>,
    /// The backends that the build has, in its order of preference, if they are known.
    pub build_backends: Option<Vec<Backend>>,
    /// Why the build would not use one of those for the GPU in a row.
    pub build_objections: BTreeMap<(usize, Backend), String>,
    pub presumed_routes: Vec<PresumedRoute>,
    /// The gfx targets that the runtime's ROCm builds have kernels for.
    pub rocm_targets: &'static [&'static str],
}

/// The memory to find.
#[derive(Clone, Copy, Default)]
pub struct Need {
    pub least: u64,
    /// What the runtime would take if it could. A GPU that holds this much is preferred.
    pub most: u64,
    /// What each GPU after the first adds.
    pub per_extra_gpu: u64,
}

impl Need {
    pub fn exactly(bytes: u64) -> Self {
        Self { least: bytes, most: bytes, per_extra_gpu: 0 }
    }

    /// The least that this many GPUs must hold together.
    pub fn on(self, gpus: usize) -> u64 {
        self.least.saturating_add(self.per_extra_gpu.saturating_mul(gpus.saturating_sub(1) as u64))
    }
}

/// The units that a query names. A range of rows, such as `0-3`, names several.
fn units(survey: &Survey, query: &str) -> Result<Vec<Unit>, Error> {
    let row = |text: &str| text.parse::<usize>().ok().filter(|_| text.len() <= 2);
    let range = query.trim().split_once('-').and_then(|(first, last)| row(first).zip(row(last)));
    let queries = match range {
        Some((first, last)) if first <= last => (first..=last).map(|it| it.to_string()).collect(),
        Some((first, last)) => (last..=first).rev().map(|it| it.to_string()).collect(),
        None => vec![query.to_owned()],
    };
    queries.iter().map(|query| survey.find_unit(query)).collect()
}

impl Request {
    /// Fails if the selection contradicts itself, or if one of its names is no GPU's or several's.
    pub fn new(
        survey: &Survey,
        selection: &Selection,
        wishes: &Wishes,
        build: Option<&Build>,
    ) -> Result<Self, Error> {
        let profile = selection.profile();
        let all_units = |queries: &[String]| {
            let lists: Result<Vec<_>, Error> = queries.iter().map(|it| units(survey, it)).collect();
            lists.map(|it| it.concat())
        };
        let mut request = Self {
            named: all_units(&selection.gpus)?,
            excluded: all_units(&selection.excluded)?,
            need: selection.need.or(selection.learns_need.then_some(0)).map(Need::exactly),
            need_each: selection.need_each,
            count: selection.count,
            kind: selection.kind,
            vendor: selection.vendor,
            required: selection.required.clone(),
            wants_idle: selection.idle,
            preference: selection.preference,
            exclusive: selection.exclusive,
            ignores_masks: selection.ignore_env,
            spread: wishes.spread,
            may_split: wishes.spread != Spread::One,
            used_places: (wishes.spread == Spread::One).then(|| vec![0]),
            places_of_parts: Vec::new(),
            places_without_layers: Vec::new(),
            keeps_numbering: false,
            fraction: wishes.fraction,
            leaves_out_integrated: false,
            backends: selection.backends()?,
            build_backends: build.map(|it| it.backends.clone()),
            build_objections: (0..survey.gpus.len())
                .flat_map(|row| Backend::ALL.map(|backend| (row, backend)))
                .filter_map(|it| Some((it, build?.objection(survey, it.0, it.1)?)))
                .collect(),
            presumed_routes: (profile.presumed_routes)(survey),
            rocm_targets: profile.rocm_targets,
        };
        request
            .presumed_routes
            .extend(build.into_iter().flat_map(|it| it.routes_that_only_it_sees(survey)));
        request.check_consistent(survey)?;
        request.follow_device_names(survey, wishes, build)?;
        request.follow_spread(survey, wishes)?;
        request.cover_fixed_cache(wishes)?;
        Ok(request)
    }

    /// Sets the count and the least on each GPU, for a runtime that fixes them.
    fn follow_spread(&mut self, survey: &Survey, wishes: &Wishes) -> Result<(), Error> {
        let named = self.used_places.as_ref().map_or(self.named.len(), Vec::len);
        if wishes.takes_turns {
            self.need_each = self.need_each.max(self.need.map(|it| it.least));
        }
        match wishes.spread {
            Spread::Everywhere if named == 0 => self.count = self.count.or(Some(Count::All)),
            Spread::Equally(mut count) => {
                if wishes.may_use_other_machines {
                    count = count.min(self.most_gpus(survey)).max(1);
                }
                let given = if let Some(Count::Exactly(given)) = self.count {
                    given
                } else if named > 0 {
                    named.min(count)
                } else {
                    count
                };
                if given != count {
                    return Err(Error::argument(format!(
                        "the command's own parallel sizes use exactly {count} GPUs, and it is given {given}"
                    )));
                }
                match named {
                    0 => self.count = Some(Count::Exactly(count)),
                    _ => {
                        self.used_places.get_or_insert_with(|| (0..named).collect()).truncate(count)
                    }
                }
                self.need_each =
                    self.need_each.max(self.need.map(|it| it.least.div_ceil(count as u64)));
            }
            _ => {}
        }
        Ok(())
    }

    /// How many GPUs it could be given, however much it needs.
    fn most_gpus(&self, survey: &Survey) -> usize {
        if let Some(Count::Exactly(count)) = self.count {
            return count;
        }
        super::choose(survey, &self.unhindered(), &Claims::new())
            .choice
            .map_or(0, |it| it.members.len())
    }

    /// The same request, however full or busy the GPUs are.
    pub fn unhindered(&self) -> Self {
        Self { wants_idle: false, need: None, need_each: None, fraction: None, ..self.clone() }
    }

    /// Fails if the need that was given leaves nothing beside a cache whose size the command fixes.
    fn cover_fixed_cache(&mut self, wishes: &Wishes) -> Result<(), Error> {
        let Some((option, bytes)) = wishes.fixed_cache else { return Ok(()) };
        if let Some(each) = self.need_each.filter(|&it| it <= bytes) {
            return Err(Error::argument(format!(
                "the command's own {option} takes {} of each GPU beside the weights, and the need is only {} on each",
                readable(bytes),
                readable(each)
            )));
        }
        self.need_each = self.need_each.max(Some(bytes));
        Ok(())
    }

    pub fn uses_one_gpu(&self) -> bool {
        self.spread == Spread::One
    }

    /// Those of the chosen units that the command will use, with their places.
    pub fn used<'m, T>(&self, members: &'m [T]) -> Vec<(usize, &'m T)> {
        match &self.used_places {
            Some(places) => places.iter().filter_map(|&it| Some((it, members.get(it)?))).collect(),
            None => members.iter().enumerate().collect(),
        }
    }

    /// The least that the command takes of a GPU of this size.
    pub fn least_of(&self, total: Option<u64>) -> u64 {
        let fraction =
            self.fraction.zip(total).map(|(part, total)| (part * total as f64).ceil() as u64);
        self.need_each.max(fraction).unwrap_or(0)
    }

    /// The one backend that may be used, if only one may.
    pub fn only_backend(&self) -> Option<Backend> {
        self.backends.first().copied().filter(|_| self.backends.len() == 1)
    }

    /// The least that this many GPUs must hold together.
    pub fn need_on(&self, gpus: usize) -> u64 {
        self.need.map_or(0, |it| it.on(gpus))
    }

    pub fn needs_memory(&self) -> bool {
        self.need.is_some() || self.need_each.is_some() || self.fraction.is_some()
    }

    fn check_consistent(&self, survey: &Survey) -> Result<(), Error> {
        let named = &self.named;
        let is_repeat = |&at: &usize| named[..at].iter().any(|it| it.overlaps(named[at]));
        if let Some(at) = (0..named.len()).find(is_repeat) {
            let name = survey.unit_name(named[at]);
            return Err(Error::argument(format!("{name} is already named earlier in the list")));
        }
        match self.count {
            Some(Count::Exactly(0)) => Err(Error::argument("the count must be at least 1")),
            Some(Count::Exactly(count)) if !named.is_empty() && count != named.len() => {
                Err(Error::argument(format!(
                    "the count is {count}, and {} GPUs are named",
                    named.len()
                )))
            }
            _ => Ok(()),
        }
    }
}
