//! What must hold on any machine.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde_json::{Value, json};
use whichgpu::{Recording, Report, Selection};

use crate::common::{GIB, Machine, items, random::*};

fn open(machine: &Machine) -> Recording {
    Recording::read(machine.recording().as_bytes()).unwrap()
}

/// Everything that must not depend on the order of enumeration.
fn essence(report: &Report) -> Value {
    let gpu = |gpu: &whichgpu::Gpu| {
        let views: BTreeSet<_> = gpu
            .views
            .iter()
            .map(|it| (it.api, &it.driver, &it.uuid, it.preferred, it.joined_by))
            .collect();
        json!([
            gpu.id,
            gpu.name,
            gpu.kind,
            gpu.uuid,
            gpu.pci,
            gpu.memory,
            gpu.capabilities,
            gpu.verdict,
            views
        ])
    };
    report.gpus.iter().map(gpu).collect()
}

#[test]
fn each_card_is_listed_once_with_a_unique_id_and_possible_memory() {
    for_seeded(300, (cards(), any::<bool>()), |(cards, has_kernel)| {
        let machine =
            if has_kernel { with_kernel(cards.clone()) } else { Machine(json!({"gpu": cards})) };
        let gpus = open(&machine).report().gpus;
        assert_eq!(gpus.len(), count_real(&cards));
        assert_eq!(gpus.iter().map(|gpu| &gpu.id).collect::<BTreeSet<_>>().len(), gpus.len());
        for gpu in gpus {
            let pools = gpu.views.iter().map(|it| (it.memory.free_bytes, it.memory.total_bytes));
            assert!(
                pools
                    .chain([(gpu.memory.free_bytes, gpu.memory.total_bytes)])
                    .all(|(free, total)| free <= total)
            );
        }
    });
}

#[test]
fn shuffling_the_entries_changes_nothing() {
    let made_up: Vec<_> = Machine::names()
        .iter()
        .map(|name| Machine::named(name))
        .filter(|it| it.0["gpu"].is_array())
        .collect();
    let machines = prop_oneof![
        cards().prop_map(|it| with_kernel(it).0),
        prop::sample::select(made_up.into_iter().map(|it| it.0).collect::<Vec<_>>())
    ];
    for_seeded(
        500,
        (machines, Just(Vec::from_iter(0..32)).prop_shuffle()),
        |(machine, ranks): (Value, Vec<usize>)| {
            let mut file: Value =
                serde_json::from_str(&Machine(machine.clone()).recording()).unwrap();
            for list in [
                "/vulkan/devices",
                "/nvml/devices",
                "/linux/devices",
                "/linux/kfd_nodes",
                "/dxgi",
                "/pdh",
                "/metal",
            ] {
                if let Some(entries) = file["facts"].pointer_mut(list).filter(|it| it.is_array()) {
                    let mut ranked: Vec<_> = ranks.iter().zip(items(entries).to_vec()).collect();
                    ranked.sort_by_key(|(rank, _)| **rank);
                    *entries = ranked.into_iter().map(|(_, entry)| entry).collect();
                }
            }
            let shuffled = Recording::read(file.to_string().as_bytes()).unwrap();
            assert_eq!(essence(&shuffled.report()), essence(&open(&Machine(machine)).report()));
        },
    );
}

#[test]
fn a_recording_written_again_gives_the_same_report() {
    for_seeded(100, cards(), |cards| {
        let recording = open(&with_kernel(cards));
        assert_eq!(
            Recording::read(recording.to_json().as_bytes()).unwrap().report(),
            recording.report()
        );
    });
}

#[test]
fn a_pick_holds_what_is_needed_with_the_fewest_cards() {
    for_seeded(300, (cards(), GIB..50 * GIB), |(cards, need)| {
        let recording = open(&Machine(json!({"gpu": cards})));
        let usable = recording
            .report()
            .gpus
            .into_iter()
            .filter(|gpu| gpu.is_usable() && gpu.kind == whichgpu::Kind::Discrete);
        let mut rooms: Vec<_> = usable.filter_map(|gpu| gpu.memory.free_bytes).collect();
        rooms.sort_unstable_by(|a, b| b.cmp(a));
        let fewest = (1..=rooms.len()).find(|&count| rooms[..count].iter().sum::<u64>() >= need);
        let chosen = recording
            .pick(&Selection::new().need(need).kind(whichgpu::Kind::Discrete))
            .unwrap()
            .gpus;
        assert_eq!(chosen.len(), fewest.unwrap_or(0));
        assert!(
            chosen.is_empty()
                || chosen.iter().filter_map(|gpu| gpu.memory.free_bytes).sum::<u64>() >= need
        );
    });
}
