//! Matches the groups that no identifier could join, by model or name, when only one pairing is
//! possible.

use std::collections::BTreeMap;

use super::{Doubt, Group, Grouping, classes, merge};
use crate::{
    Evidence,
    facts::Api,
    machine::resolve::{
        Detail, Entry,
        entry::{Authority, Lister},
        names, silicon,
    },
};

pub fn join(grouping: &mut Grouping) {
    let model = |group: &Group| group.first(|it| it.vendor_id.zip(it.device_id));
    let name = |group: &Group| group.first(|it| it.name).map(names::normalised);
    // ROCm calls many cards "AMD Radeon Graphics", but gives their gfx target.
    let gfx_target = |group: &Group| {
        let is_logged = group.entries.iter().all(|it| matches!(it.detail, Detail::Logged(_)));
        is_logged.then(|| silicon::identify(&group.entries).gfx_target).flatten()
    };
    by_class(grouping, Evidence::Model, model);
    by_class(grouping, Evidence::Name, name);
    by_class(grouping, Evidence::Model, gfx_target);
    by_class(grouping, Evidence::Count, |group| is_system_on_chip(group).then_some(()));
    doubt_twins(grouping);
    doubt_unnamed_cards(grouping);
}

fn is_system_on_chip(group: &Group) -> bool {
    group.address().is_none() && group.entries.iter().any(Entry::may_be_on_chip)
}

fn by_class<K: Ord>(grouping: &mut Grouping, by: Evidence, key: impl Fn(&Group) -> Option<K>) {
    for class in classes(&grouping.groups, key) {
        let mut cohorts: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for &at in &class {
            let group = &grouping.groups[at];
            cohorts.entry((group.lead(), Known::of(group))).or_default().push(at);
        }
        for ((lister, known), seekers) in cohorts {
            if let Some(lister) = lister {
                place(grouping, &class, &Cohort { lister, known, seekers }, by);
            }
        }
    }
    grouping.groups.retain(Group::is_alive);
}

/// The types of identifier that a group has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Known {
    address: bool,
    luid: bool,
    nvidia_uuid: bool,
    unit_uuid: bool,
    render_node: bool,
}

impl Known {
    fn of(group: &Group) -> Self {
        Self {
            address: group.address().is_some(),
            luid: group.first(|it| it.luid).is_some(),
            nvidia_uuid: group.first(Entry::nvidia_uuid).is_some(),
            unit_uuid: group.first(Entry::unit_uuid).is_some(),
            render_node: group.first(|it| it.render_minor).is_some(),
        }
    }

    /// Whether both have an identifier of the same type. Two such groups are different GPUs, since
    /// equal values would have joined them already.
    fn overlaps(self, other: Self) -> bool {
        self.address && other.address
            || self.luid && other.luid
            || self.nvidia_uuid && other.nvidia_uuid
    }

    fn is_anonymous(self) -> bool {
        !self.address && !self.unit_uuid && !self.render_node
    }
}

/// Unmatched devices that look alike, come from one source and have the same id types (PCI, LUID,
/// UUID).
struct Cohort<'a> {
    lister: Lister<'a>,
    known: Known,
    /// The indices of its groups.
    seekers: Vec<usize>,
}

/// Decides whether a cohort's devices are cards that a more trusted source has already listed.
/// `class` is every group that looks like them.
fn place(grouping: &mut Grouping, class: &[usize], cohort: &Cohort, by: Evidence) {
    let groups = &grouping.groups;
    let seekers = &cohort.seekers;
    let is_senior = |&at: &usize| groups[at].lead().is_some_and(|lead| lead < cohort.lister);
    let seniors = class.iter().copied().filter(is_senior);
    let seniors: Vec<_> =
        seniors.filter(|&at| !is_other_model(&groups[at], &groups[seekers[0]])).collect();
    // The system and management libraries list each card exactly once, so their count is trusted.
    let is_counted =
        |&at: &usize| groups[at].lead().is_some_and(|it| it.authority <= Authority::Management);
    let counted: Vec<_> = seniors.iter().copied().filter(is_counted).collect();
    // A host is a more trusted group that one of these devices could still belong to.
    let is_free = |&at: &usize| {
        !Known::of(&groups[at]).overlaps(cohort.known)
            && groups[at].entries.iter().all(|entry| entry.lister() != cohort.lister)
    };
    let hosts: Vec<_> = seniors.iter().copied().filter(is_free).collect();
    let yields_to_count = cohort.known.is_anonymous() && !counted.is_empty();

    match (&seekers[..], &hosts[..], &counted[..]) {
        (&[seeker], &[host], _) => merge(&mut grouping.groups, host, seeker, Some(by)),
        (_, _, &[only]) if yields_to_count => {
            seekers
                .iter()
                .for_each(|&at| merge(&mut grouping.groups, only, at, Some(Evidence::Count)));
        }
        (_, [], _) if yields_to_count => settle_count(grouping, cohort, &counted),
        (_, [], _) => {}
        _ => settle_count(grouping, cohort, &hosts),
    }
}

/// Two devices of one name are still different models if native drivers give them different ids.
fn is_other_model(a: &Group, b: &Group) -> bool {
    let model = |group: &Group| {
        group.first(|it| it.device_id.filter(|&id| id <= 0xffff && !it.is_layered()))
    };
    let vendor = |group: &Group| group.first(|it| it.vendor_id.filter(|_| !it.is_layered()));
    let differ = |a: Option<u32>, b: Option<u32>| a.zip(b).is_some_and(|(a, b)| a != b);
    differ(model(a), model(b)) || differ(vendor(a), vendor(b))
}

/// Two sources each list several identical cards, and nothing says which is which. Pairing them
/// would be a guess, and keeping both lists would count each card twice. So one list is kept and
/// the other is set aside.
fn settle_count(grouping: &mut Grouping, cohort: &Cohort, hosts: &[usize]) {
    let groups = &grouping.groups;
    let seekers = &cohort.seekers[..];
    let is_layered = cohort.lister.authority == Authority::TranslationLayer;
    let is_bare =
        |&at: &usize| groups[at].entries.iter().all(|it| matches!(it.api, Api::Linux | Api::Dxgi));
    let (kept, dropped) =
        if !is_layered && seekers.len() >= hosts.len() && hosts.iter().all(is_bare) {
            (seekers, hosts)
        } else if is_layered || seekers.len() <= hosts.len() {
            (hosts, seekers)
        } else {
            (seekers, &[][..])
        };
    let side = |members: &[usize]| {
        let lead = &groups[members[0]].entries[0];
        let driver = lead.driver.filter(|_| lead.api == Api::Vulkan);
        format!("{} lists {}", driver.unwrap_or(lead.api.title()), members.len())
    };
    let why = format!("{} and {}, with no identifier in common", side(hosts), side(seekers));
    grouping.doubts.push(Doubt::Ambiguous { name: groups[kept[0]].entries[0].label(), why });
    hosts.iter().chain(seekers).for_each(|&at| grouping.groups[at].ambiguous = true);
    for &at in dropped {
        grouping
            .dismiss(at, "another entry for one of several identical cards; nothing says which");
    }
}

/// Flags identical entries from one source that have no identifier to tell them apart: they may be
/// one card listed twice.
fn doubt_twins(grouping: &mut Grouping) {
    let twin_key = |group: &Group| {
        let (lead, known) = (group.entries.first()?, Known::of(group));
        let is_vouched_for = match lead.detail {
            Detail::Vulkan(_) => known.luid,
            Detail::Dxgi(_) => false,
            _ => true,
        };
        (known.is_anonymous() && !is_vouched_for)
            .then(|| (lead.api, lead.driver_id, lead.device_id, lead.label()))
    };
    for class in classes(&grouping.groups, twin_key) {
        let why = format!(
            "it is listed {} times, with nothing to tell one card from several",
            class.len()
        );
        grouping.doubt(&class, why);
    }
}

/// In a log, ROCm may call a card just "AMD Radeon Graphics". That could be any AMD card that
/// Vulkan lists, so it is flagged.
fn doubt_unnamed_cards(grouping: &mut Grouping) {
    let only_in = |group: &Group, api| {
        group.address().is_none()
            && group
                .entries
                .iter()
                .all(|it| it.api == api && it.vendor_id == Some(crate::facts::vendor_id::AMD))
    };
    let is_unnamed = |group: &Group| {
        only_in(group, Api::Rocm)
            && group.first(|it| it.name).is_some_and(|it| names::normalised(it) == "radeon")
    };
    let unnamed: Vec<_> =
        (0..grouping.groups.len()).filter(|&at| is_unnamed(&grouping.groups[at])).collect();
    if !unnamed.is_empty() && grouping.groups.iter().any(|group| only_in(group, Api::Vulkan)) {
        grouping.doubt(
            &unnamed,
            "ROCm gives no model, so it may be a card that Vulkan lists too".into(),
        );
    }
}

impl Grouping<'_> {
    fn doubt(&mut self, members: &[usize], why: String) {
        let name = self.groups[members[0]].entries[0].label();
        self.doubts.push(Doubt::Ambiguous { name, why });
        members.iter().for_each(|&at| self.groups[at].ambiguous = true);
    }
}
