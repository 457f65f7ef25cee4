//! Which entries are one physical GPU.
//!
//! Entries are sorted first, so that the order in which drivers list them cannot matter. They are
//! then joined by identifier (`keys`), and the rest by model or name (`leftovers`). Every step
//! looks entries up in a map, so the time is near linear in their number.

mod ids;
mod keys;
mod leftovers;

use std::collections::BTreeMap;

pub use self::ids::assign_ids;
use super::{
    Detail, Entry,
    entry::{Authority, Lister},
    quirks, sources,
};
use crate::{
    Evidence,
    facts::{Facts, PciAddress},
};

/// Entries that are one GPU, the most authoritative first.
pub struct Group<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Some other entry may be this GPU too.
    pub ambiguous: bool,
}

/// An entry that is not counted as a GPU.
pub struct SetAside<'a> {
    pub entry: Entry<'a>,
    pub reason: &'static str,
}

pub enum Doubt {
    /// Entries of one name that may or may not be the same cards.
    Ambiguous { name: String, why: String },
    /// One driver gives this address to several GPUs.
    SharedAddress { address: PciAddress, by: &'static str, count: usize },
}

#[derive(Default)]
pub struct Grouping<'a> {
    pub groups: Vec<Group<'a>>,
    pub set_aside: Vec<SetAside<'a>>,
    pub doubts: Vec<Doubt>,
}

pub fn group(facts: &Facts) -> Grouping<'_> {
    let mut listed = sources::collect(facts);
    listed.sort_by_cached_key(|it| {
        (it.lister(), it.pci, it.uuid, it.luid, it.name, it.device_id, it.position)
    });
    let (mut grouping, mut entries) = (Grouping::default(), Vec::new());
    for entry in listed {
        match not_a_gpu(&entry) {
            Some(reason) => grouping.set_aside.push(SetAside { entry, reason }),
            None => entries.push(entry),
        }
    }
    grouping.doubts = keys::distrust_shared_identifiers(&mut entries);
    grouping.groups = entries.into_iter().map(Group::of).collect();
    keys::join(&mut grouping.groups);
    // Drop display-only adapters, unless a driver reaches a real GPU through one, as Venus does.
    for at in 0..grouping.groups.len() {
        if let Some(reason) = grouping.groups[at].display_only() {
            grouping.dismiss(at, reason);
        }
    }
    grouping.groups.retain(Group::is_alive);
    leftovers::join(&mut grouping);
    grouping
}

fn not_a_gpu(entry: &Entry) -> Option<&'static str> {
    const SOFTWARE: &str = "a software renderer, which runs on the CPU";
    match entry.detail {
        Detail::Vulkan(device) if quirks::is_software(device) => Some(SOFTWARE),
        Detail::Logged(device) if device.is_cpu => Some("the CPU"),
        Detail::Logged(device) => (quirks::is_software_driver(entry.driver_id)
            || device.description.contains("Microsoft Basic Render Driver"))
        .then_some(SOFTWARE),
        Detail::Dxgi(adapter) => {
            let kernel = adapter.kernel_type.unwrap_or_default();
            if kernel.indirect_display {
                return Some("a virtual display adapter");
            }
            (adapter.software
                || kernel.software
                || quirks::is_basic_render_driver(entry.vendor_id, entry.device_id))
            .then_some(SOFTWARE)
        }
        _ => None,
    }
}

impl<'a> Group<'a> {
    fn of(entry: Entry<'a>) -> Self {
        Self { entries: vec![entry], ambiguous: false }
    }

    /// A group that was merged into another is left empty until the end of the step.
    fn is_alive(&self) -> bool {
        !self.entries.is_empty()
    }

    pub fn first<T>(&self, field: impl Fn(&Entry<'a>) -> Option<T>) -> Option<T> {
        self.entries.iter().find_map(field)
    }

    pub fn address(&self) -> Option<PciAddress> {
        self.first(|entry| entry.pci).or_else(|| self.first(|entry| entry.inferred_pci))
    }

    fn lead(&self) -> Option<Lister<'a>> {
        self.entries.iter().map(Entry::lister).min()
    }

    fn display_only(&self) -> Option<&'static str> {
        let lead = self.entries.first()?;
        let is_bare = self.entries.iter().all(|it| it.lister().authority == Authority::System);
        quirks::display_only(lead.vendor_id, lead.device_id).filter(|_| is_bare)
    }
}

impl Grouping<'_> {
    fn dismiss(&mut self, at: usize, reason: &'static str) {
        let entries = self.groups[at].entries.drain(..);
        self.set_aside.extend(entries.map(|entry| SetAside { entry, reason }));
    }
}

/// The sets of two or more items that have the same `key`, as indices into `items`.
fn classes<T, K: Ord>(items: &[T], key: impl Fn(&T) -> Option<K>) -> Vec<Vec<usize>> {
    let mut classes: BTreeMap<K, Vec<usize>> = BTreeMap::new();
    if items.len() > 1 {
        for (at, key) in items.iter().enumerate().filter_map(|(at, it)| Some((at, key(it)?))) {
            classes.entry(key).or_default().push(at);
        }
    }
    classes.into_values().filter(|class| class.len() > 1).collect()
}

/// Moves the entries of `from` into `into`.
fn merge(groups: &mut [Group], into: usize, from: usize, by: Option<Evidence>) {
    let Ok([target, source]) = groups.get_disjoint_mut([into, from]) else { return };
    target.entries.append(&mut source.entries);
    target.entries.iter_mut().for_each(|it| it.eliminated_by = it.eliminated_by.or(by));
    target.ambiguous |= source.ambiguous;
}
