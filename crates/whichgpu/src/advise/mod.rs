//! What to tell the user: findings, selection, and a model of each runtime's behaviour.

mod comparison;
mod findings;
mod ggml_vulkan;
mod listing;
mod select;
mod settings;
mod shader_gate;

pub use self::select::{Feature, Runtime, Selection, pick};
use self::{comparison::Comparison, listing::Listings};
use crate::{
    Diagnosis, Gpu, Kind, Report,
    facts::{Facts, RuntimeFacts},
    report::SCHEMA,
    resolve::{self, Card, Machine},
};

/// A resolved machine, with what ggml's backends would list on it.
struct Survey<'a> {
    facts: &'a Facts,
    machine: Machine<'a>,
    /// One for each of `machine.cards`.
    gpus: Vec<Gpu>,
    listings: Listings,
}

impl<'a> Survey<'a> {
    fn new(facts: &'a Facts) -> Self {
        let machine = Machine::resolve(facts);
        let listings = Listings::new(&machine);
        let mut gpus = machine.gpus();
        for (gpu, card) in gpus.iter_mut().zip(&machine.cards) {
            for (view, entry) in gpu.views.iter_mut().zip(&card.entries) {
                view.runtime_name = listings.runtime_name(&machine, entry);
            }
        }
        Self { facts, machine, gpus, listings }
    }

    fn rows(&self) -> impl Iterator<Item = (usize, &Card<'a>, &Gpu)> {
        self.machine
            .cards
            .iter()
            .zip(&self.gpus)
            .enumerate()
            .map(|(row, (card, gpu))| (row, card, gpu))
    }

    fn has_usable_card(&self) -> bool {
        self.gpus.iter().any(|gpu| gpu.kind == Kind::Discrete && gpu.is_usable())
    }
}

/// How much of the doctor's work a report includes.
#[derive(Clone, Copy)]
pub enum Depth<'a> {
    Listing,
    /// With what the named runtime or log says, if there is one.
    Diagnosis(Option<&'a RuntimeFacts>),
}

pub fn report(facts: &Facts, depth: Depth) -> Report {
    let survey = Survey::new(facts);
    let named = match depth {
        Depth::Diagnosis(runtime) => runtime,
        Depth::Listing => None,
    };
    let comparison = named.or(facts.log.as_ref()).map(|runtime| Comparison::new(&survey, runtime));
    let is_diagnosis = matches!(depth, Depth::Diagnosis(_));
    let findings = findings::all(&survey, comparison.as_ref(), is_diagnosis);
    let diagnosis = is_diagnosis.then(|| Diagnosis {
        not_run: findings::not_run(&survey, comparison.as_ref()),
        runtime_devices: comparison.as_ref().map(Comparison::devices),
        shader_compiler: shader_gate::table(&survey),
    });
    let mut ignored = survey.machine.ignored();
    for (ignored, set_aside) in ignored.iter_mut().zip(&survey.machine.set_aside) {
        ignored.runtime_name = survey.listings.runtime_name(&survey.machine, &set_aside.entry);
    }
    Report {
        schema: SCHEMA,
        origin: facts.origin,
        complete: facts.is_complete(),
        isolated: facts.isolated,
        host: resolve::host(facts),
        gpus: survey.gpus,
        ignored,
        sources: facts.sources.clone(),
        findings,
        diagnosis,
    }
}

/// Whether the loader is there and yet some GPU has no Vulkan entry, which the manifests may explain.
pub fn wants_vulkan_setup(machine: &Machine) -> bool {
    let lacks_entry =
        |card: &Card| !card.has(crate::Api::Vulkan) && !card.is_asleep() && card.metal().is_none();
    machine.facts.vulkan.is_some() && machine.cards.iter().any(lacks_entry)
}
