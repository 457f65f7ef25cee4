//! From facts to GPUs: identity, kind and memory, all as pure functions.

pub mod activity;
mod card;
mod describe;
mod entry;
mod identity;
mod kind;
pub mod memory;
pub mod names;
pub mod offer;
pub mod processes;
pub mod quirks;
pub mod silicon;
mod sources;

pub use self::{
    card::Card,
    describe::{host, uuid_text},
    entry::{Authority, Entry},
    identity::{Doubt, SetAside},
    sources::Detail,
};
use crate::{Kind, facts::Facts};

/// A machine's facts, sorted into physical GPUs.
pub struct Machine<'a> {
    pub facts: &'a Facts,
    /// In the report's order.
    pub cards: Vec<Card<'a>>,
    pub set_aside: Vec<SetAside<'a>>,
    pub doubts: Vec<Doubt>,
}

impl<'a> Machine<'a> {
    pub fn resolve(facts: &'a Facts) -> Self {
        let identity::Grouping { groups, set_aside, doubts } = identity::group(facts);
        let mut cards: Vec<_> = groups.into_iter().map(|group| Card::new(facts, group)).collect();
        identity::assign_ids(&mut cards);
        let order = |card: &Card| (card.kind != Kind::Discrete, card.pci.is_none(), card.pci);
        cards.sort_by(|a, b| order(a).cmp(&order(b)).then_with(|| a.id.cmp(&b.id)));
        Self { facts, cards, set_aside, doubts }
    }

    /// Whether the Vulkan list is in the order that another program here would see. It is not when
    /// we had to leave a driver or a layer out.
    pub fn has_raw_indices(&self) -> bool {
        self.facts.vulkan.as_ref().is_some_and(|it| !it.unordered && it.settings.is_empty())
    }
}
