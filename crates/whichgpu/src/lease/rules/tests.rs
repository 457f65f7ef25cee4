//! What the simulation leaves out: RAM, parts of GPUs, changing ids, and readers that see differently.

use serde_json::{Value, json};

use super::*;

fn card(id: &str, free: u64, role: Role) -> Gauge {
    let pool = Pool { total_bytes: Some(100), free_bytes: Some(free) };
    Gauge {
        key: UnitKey::whole(id, "0000:01:00.0".parse().ok().filter(|_| id.starts_with("pci-"))),
        pool,
        role,
        ..Gauge::default()
    }
}

fn record(number: u64, mut keys: Value) -> Record {
    keys["since_unix_ns"] = number.into();
    serde_json::from_value(keys).unwrap()
}

fn files(records: impl IntoIterator<Item = Value>) -> Vec<File> {
    let file = |(keys, number): (Value, u64)| File {
        name: number.to_string(),
        record: record(number, keys),
        is_responsive: true,
    };
    records.into_iter().zip(1..).map(file).collect()
}

/// What a new launch may take of each unit.
fn available(files: &[File], view: &str, gauges: Vec<Gauge>) -> Vec<u64> {
    let figures = Figures { view: view.to_owned(), gauges };
    let claims = Rules::new(files, &figures).prospects(&record(99, json!({}))).now;
    let left = |it: &Gauge| {
        clamped(
            it.free()
                - i128::from(claims[&it.key.id].promised)
                - i128::from(claims[&it.key.id].queued),
        )
    };
    figures.gauges.iter().map(left).collect()
}

fn lease(id: &str, bytes: u64) -> Value {
    json!({"units": [{"id": id, "bytes": bytes}]})
}

fn waiter(id: &str, bytes: u64) -> Value {
    json!({"state": "waiting", "units": [{"id": id, "bytes": bytes}]})
}

#[test]
fn a_waiter_that_only_later_launches_keep_out_holds_its_bytes() {
    // The first lease never ends, so by the first rule alone the waiter would be passed for ever.
    let queue = files([lease("a", 50), waiter("a", 40), lease("a", 20)]);
    assert_eq!(available(&queue, "", vec![card("a", 100, Role::Card)]), [0]);
    let too_large_to_start = files([lease("a", 50), waiter("a", 60), lease("a", 20)]);
    assert_eq!(available(&too_large_to_start, "", vec![card("a", 100, Role::Card)]), [20]);
}

#[test]
fn an_outsider_that_the_grant_saw_is_not_credited_by_a_reader_that_cannot_see_it() {
    let share = json!({"id": "a", "bytes": 40, "baseline_bytes": 70, "outsiders": {"host": 30}});
    let leases = files([json!({"units": [share]})]);
    assert_eq!(available(&leases, "container", vec![card("a", 70, Role::Card)]), [30]);
    assert_eq!(available(&leases, "container", vec![card("a", 45, Role::Card)]), [30]);
    // Where it is seen, it can leave and the lease can allocate, and each is told apart.
    assert_eq!(available(&leases, "host", vec![card("a", 60, Role::Card)]), [60]);
}

#[test]
fn integrated_gpus_draw_on_the_ram_beyond_their_carve_outs() {
    let machine = || {
        let integrated =
            |id, carve_out_free| card(id, carve_out_free + 50, Role::Integrated { carve_out_free });
        vec![
            integrated("a", 10),
            integrated("b", 0),
            card("c", 100, Role::Card),
            card("ram", 50, Role::Ram),
        ]
    };
    assert_eq!(available(&files([lease("a", 10)]), "", machine()), [50, 50, 100, 50]);
    assert_eq!(available(&files([lease("a", 40)]), "", machine()), [20, 20, 100, 20]);
    let spilled = json!({"host": {"id": "ram", "bytes": 45}});
    assert_eq!(available(&files([spilled]), "", machine()), [15, 5, 100, 5]);
}

#[test]
fn mapped_weights_stay_owed_for_life() {
    let spilled = files([
        json!({"host": {"id": "ram", "bytes": 40, "mapped_bytes": 30, "baseline_bytes": 90}}),
    ]);
    let at = |free| available(&spilled, "", vec![card("ram", free, Role::Ram)])[0];
    assert_eq!([90, 80, 50].map(at), [50, 50, 20]);
}

#[test]
fn a_gpu_and_its_parts_count_each_others_leases_and_waiters() {
    let machine = || {
        vec![
            card("a", 100, Role::Card),
            card("a0", 50, Role::PartOf(0)),
            card("a1", 50, Role::PartOf(0)),
        ]
    };
    assert_eq!(available(&files([lease("a", 40)]), "", machine()), [60, 30, 30]);
    assert_eq!(available(&files([lease("a0", 40)]), "", machine()), [60, 10, 50]);
    assert_eq!(available(&files([waiter("a1", 40)]), "", machine()), [60, 50, 10]);
}

#[test]
fn a_lease_follows_a_gpu_whose_id_changes_form_and_huge_figures_do_not_wrap() {
    let huge = json!({"units": [{"id": "GPU-1", "pci": "0000:01:00.0", "bytes": u64::MAX, "baseline_bytes": u64::MAX}]});
    let asleep = card("pci-0000:01:00.0", 100, Role::Card);
    assert_eq!(available(&files([huge.clone(), huge]), "", vec![asleep]), [0]);
}

#[test]
fn a_file_of_a_later_release_counts_for_what_can_be_read() {
    let file = br#"{"whichgpu_lease": 9, "state": "draining", "process": 7, "exclusive": true,
        "units": [{"id": "a", "bytes": 40, "pci": {"bus": 1}}, "other"]}"#;
    let record = Record::read(file).unwrap();
    assert!(!record.is_waiter() && record.exclusive);
    assert_eq!(Vec::from_iter(record.units.iter().map(|it| (&*it.key.id, it.bytes))), [("a", 40)]);
}

#[test]
fn only_a_launch_that_is_alone_is_given_what_the_system_would_swap_out() {
    let gpu = card("a", 40, Role::Integrated { carve_out_free: 0 });
    let gauges = vec![Gauge { room_if_alone: Some(80), ..gpu }, card("ram", 40, Role::Ram)];
    let figures = Figures { gauges, ..Figures::default() };
    let verdict = |others: Vec<Value>, bytes| {
        Rules::new(&files(others), &figures).decide(&record(99, waiter("a", bytes)))
    };
    assert_eq!(verdict(vec![], 80), Verdict::Grant(vec![(0, 80)]));
    assert_eq!(verdict(vec![], 81), Verdict::Wait);
    // A lease's model may be what is idle, even if the lease has no bytes.
    assert_eq!(verdict(vec![lease("a", 0)], 40), Verdict::Grant(vec![(0, 40)]));
    for other in [lease("a", 0), json!({"host": {"id": "ram", "bytes": 0}}), waiter("a", 80)] {
        assert_eq!(verdict(vec![other], 41), Verdict::Wait);
    }
}

/// What a request comes to on a Mac, of whose 100 bytes so many are free, and so many not in use.
fn on_a_mac((free, unused): (u64, u64), others: &[Value], request: Value) -> Verdict {
    let gpu = card("a", free, Role::Integrated { carve_out_free: 0 });
    let gauges = vec![Gauge { room_if_alone: Some(unused), ..gpu }];
    let figures = Figures { gauges, ..Figures::default() };
    Rules::new(&files(others.to_vec()), &figures).decide(&record(99, request))
}

/// A lease that began when 45 bytes were free.
fn metered(bytes: u64) -> Value {
    json!({"units": [{"id": "a", "bytes": bytes, "baseline_bytes": 45}]})
}

#[test]
fn nothing_passes_a_waiter_that_fits_only_alone() {
    let passes = |waits_for, bytes| {
        let others = [lease("a", 10), waiter("a", waits_for)];
        on_a_mac((45, 85), &others, waiter("a", bytes)) != Verdict::Wait
    };
    assert_eq!([20, 1, 0].map(|it| passes(60, it)), [false; 3]);
    // Whoever passes it will be beside it, so only what is free is spare.
    assert_eq!([6, 5].map(|it| passes(40, it)), [false, true]);
}

#[test]
fn a_waiter_on_a_mac_counts_on_what_the_leases_have_in_use() {
    let is_passed = |figures, leased, waits_for| {
        let others = [metered(leased), waiter("a", waits_for)];
        on_a_mac(figures, &others, waiter("a", 0)) != Verdict::Wait
    };
    assert_eq!([85, 86].map(|it| is_passed((15, 55), 40, it)), [false, true]);
    // The free figure stops at zero, and hides how much more the lease took.
    assert_eq!([85, 86].map(|it| is_passed((0, 5), 80, it)), [false, true]);
    assert!(is_passed((15, 85), 40, 101));
}

#[test]
fn an_inner_launch_on_a_mac_has_the_lone_room_less_what_its_family_keeps() {
    let inner = |mut keys: Value| {
        keys["outer"] = "1".into();
        keys
    };
    let most = |free, others: &[Value]| {
        let verdict = |bytes| on_a_mac((free, 85), others, inner(waiter("a", bytes)));
        (0..=100).rfind(|&it| matches!(verdict(it), Verdict::Grant(_)))
    };
    assert_eq!(most(45, &[metered(80)]), Some(85));
    assert_eq!(most(5, &[metered(50)]), Some(45));
    assert_eq!(most(45, &[metered(80), inner(metered(30))]), Some(55));
    assert_eq!(most(45, &[metered(80), inner(metered(0))]), Some(45));
    assert_eq!(most(45, &[metered(10), metered(30)]), Some(15));
}
