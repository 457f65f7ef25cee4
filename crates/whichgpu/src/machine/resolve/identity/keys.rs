//! Joins entries that have an identifier in common.

use std::collections::BTreeMap;

use super::{Doubt, Group, classes, merge};
use crate::{
    Evidence,
    facts::DeviceType,
    machine::resolve::{Detail, Entry},
};

/// Stops trusting an identifier that one source gives to several different devices: an address or a
/// LUID that comes with several UUIDs, or a UUID that comes with several addresses.
pub fn distrust_shared_identifiers(entries: &mut [Entry]) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for sharers in shared(entries, |it| it.pci, Entry::unit_uuid) {
        let first = &entries[sharers[0]];
        let (by, count) = (first.api.title(), sharers.len());
        doubts.extend(first.pci.map(|address| Doubt::SharedAddress { address, by, count }));
        sharers.into_iter().for_each(|at| entries[at].pci = None);
    }
    for at in shared(entries, |it| it.luid, Entry::unit_uuid).into_iter().flatten() {
        entries[at].luid = None;
    }
    for at in shared(entries, Entry::unit_uuid, |it| it.pci).into_iter().flatten() {
        entries[at].uuid_scope = crate::machine::resolve::quirks::UuidScope::Model;
    }
    doubts
}

/// The sets of entries from one source that have the same `key`, although their `witness` shows
/// that they are different devices.
fn shared<'a, K: Ord, W: PartialEq>(
    entries: &[Entry<'a>],
    key: impl Fn(&Entry<'a>) -> Option<K>,
    witness: impl Fn(&Entry<'a>) -> Option<W>,
) -> Vec<Vec<usize>> {
    let mut sets = classes(entries, |it| witness(it).and(key(it)).map(|key| (it.lister(), key)));
    sets.retain(|set| differ(set.iter().filter_map(|&at| witness(&entries[at]))));
    sets
}

/// Joins groups that share an identifier, the strongest kind first.
pub fn join(groups: &mut Vec<Group>) {
    // Entries with one NVIDIA UUID are one board, even if they disagree about its address.
    join_on(groups, Entry::nvidia_uuid, Veto::Nothing, None);
    join_on(groups, |it| it.pci, Veto::Identifiers, None);
    join_on(groups, |it| it.luid, Veto::Identifiers, None);
    join_on(groups, |it| it.render_minor, Veto::Identifiers, None);
    join_on(groups, |it| it.pci.or(it.inferred_pci), Veto::Identifiers, None);
    join_on(groups, Entry::unit_uuid, Veto::Identifiers, None);
    // A machine has one integrated GPU of a model, however often it is listed.
    join_on(groups, |it| it.uuid.filter(|_| claims_integrated(it)), Veto::Identifiers, None);
    let adapter_model = |it: &Entry| match it.detail {
        Detail::Dxgi(_) if claims_integrated(it) => it.vendor_id.zip(it.device_id),
        _ => None,
    };
    join_on(groups, adapter_model, Veto::Identifiers, Some(Evidence::Model));
}

fn claims_integrated(entry: &Entry) -> bool {
    match entry.detail {
        Detail::Vulkan(device) => device.device_type == Some(DeviceType::Integrated),
        Detail::Dxgi(adapter) => {
            adapter.dxcore_integrated == Some(true)
                || adapter.kernel_type.is_some_and(|kind| kind.hybrid_integrated)
        }
        _ => false,
    }
}

#[derive(PartialEq)]
enum Veto {
    Nothing,
    /// Do not join groups that have different addresses, or different NVIDIA UUIDs.
    Identifiers,
}

fn join_on<'a, K: Ord>(
    groups: &mut Vec<Group<'a>>,
    key: impl Fn(&Entry<'a>) -> Option<K>,
    veto: Veto,
    by: Option<Evidence>,
) {
    if groups.len() < 2 {
        return;
    }
    let mut buckets: BTreeMap<K, Vec<usize>> = BTreeMap::new();
    for (at, group) in groups.iter().enumerate() {
        for key in group.entries.iter().filter_map(&key) {
            buckets.entry(key).or_default().push(at);
        }
    }
    let mut moved_to: Vec<usize> = (0..groups.len()).collect();
    for mut members in buckets.into_values() {
        for at in &mut members {
            while moved_to[*at] != *at {
                *at = moved_to[*at];
            }
        }
        members.sort_unstable();
        members.dedup();
        // If any two of these groups conflict, join none: a third could belong to either.
        let bucket = || members.iter().map(|&at| &groups[at]);
        if veto == Veto::Identifiers
            && (differ(bucket().filter_map(Group::address))
                || differ(bucket().filter_map(|group| group.first(Entry::nvidia_uuid))))
        {
            continue;
        }
        for &from in &members[1..] {
            merge(groups, members[0], from, by);
            moved_to[from] = members[0];
        }
    }
    groups.retain(Group::is_alive);
}

fn differ<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values.next().is_some_and(|first| values.any(|other| other != first))
}
