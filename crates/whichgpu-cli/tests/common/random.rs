//! Seeded random machines.

use proptest::{
    prelude::*,
    sample::{select, subsequence},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use serde_json::{Value, json};

use super::{GIB, Machine};

/// Runs `test` on the same `cases` values every time.
pub fn for_seeded<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config =
        Config { cases, failure_persistence: None, max_shrink_iters: 40, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
}

/// A card on Linux, under some of the drivers that could serve it.
fn card(like: &'static str, drivers: &'static [&'static str]) -> impl Strategy<Value = Value> {
    (subsequence(drivers, 1..=drivers.len()).prop_shuffle(), 0..40 * GIB, 0..8).prop_map(
        move |(drivers, used, luck)| {
            let mut card = json!({"like": like, "seen_by": drivers, "used": used});
            for driver in drivers.iter().filter(|_| luck == 0) {
                card[driver] = json!({"features": {"storageBuffer16BitAccess": false}});
            }
            card
        },
    )
}

/// Cards with duplicates, unusable ones, at most one iGPU, and software renderers.
pub fn cards() -> impl Strategy<Value = Vec<Value>> {
    let discrete = prop_oneof![
        card("rtx3090", &["nvidia", "nvk"]),
        card("gtx1650", &["nvidia", "nvk"]),
        card("rx6800xt", &["radv", "amdvlk", "amd"]),
        card("rx7900xtx", &["radv", "amdvlk"]),
        card("b580", &["anv"]),
    ];
    let integrated =
        prop_oneof![card("iris-xe", &["anv"]), card("radeon780m", &["radv", "amdvlk"])];
    let software = select(vec![vec![], vec![json!({"like": "llvmpipe"})]]);
    (prop::collection::vec(discrete, 1..4), prop::option::of(integrated), software)
        .prop_map(|(discrete, integrated, software)| {
            discrete.into_iter().chain(integrated).chain(software).collect::<Vec<_>>()
        })
        .prop_shuffle()
}

pub fn count_real(cards: &[Value]) -> usize {
    cards.iter().filter(|card| card["like"] != "llvmpipe").count()
}

/// Also gives each card the system's own entry.
pub fn with_kernel(mut cards: Vec<Value>) -> Machine {
    for seen_by in cards.iter_mut().filter_map(|card| card.get_mut("seen_by")?.as_array_mut()) {
        seen_by.push("linux".into());
    }
    Machine(json!({"gpu": cards}))
}
