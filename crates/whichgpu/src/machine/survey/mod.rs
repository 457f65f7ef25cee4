//! A resolved machine as a runtime would find it: each GPU's routes, and what each backend lists.

mod describe;
pub mod listing;
pub mod rocm_target;
pub mod sycl;
pub mod unit;

use self::listing::Listings;
use crate::{
    Gpu, Kind,
    facts::Facts,
    machine::resolve::{Card, Machine},
};

/// A resolved machine, with what ggml's backends would list on it.
pub struct Survey<'a> {
    pub facts: &'a Facts,
    pub machine: Machine<'a>,
    /// One for each of `machine.cards`.
    pub gpus: Vec<Gpu>,
    pub listings: Listings,
}

impl<'a> Survey<'a> {
    pub fn new(facts: &'a Facts) -> Self {
        let machine = Machine::resolve(facts);
        let listings = Listings::new(&machine);
        let mut survey = Self { facts, machine, gpus: Vec::new(), listings };
        survey.gpus = survey.machine.cards.iter().map(|card| survey.describe(card)).collect();
        survey
    }

    pub fn rows(&self) -> impl Iterator<Item = (usize, &Card<'a>, &Gpu)> {
        self.machine
            .cards
            .iter()
            .zip(&self.gpus)
            .enumerate()
            .map(|(row, (card, gpu))| (row, card, gpu))
    }

    pub fn has_usable_card(&self) -> bool {
        self.gpus.iter().any(|gpu| gpu.kind == Kind::Discrete && gpu.is_usable())
    }
}
