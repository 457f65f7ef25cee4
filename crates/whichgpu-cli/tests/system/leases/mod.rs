//! Leases, on stand-in NVIDIA cards whose free memory follows what the commands "allocate".

mod crowd;
mod folder;
mod lifetime;
mod llama;
mod owed;
mod queue;
mod sizing;
mod trouble;

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use test_machines::Stage;

use crate::{
    Running, command,
    common::{self, GIB, Machine, WHICHGPU, items},
    eventually, live,
    needs::assert_says,
    stage,
};

/// A machine with this many cards, each with 23 GiB free.
fn cards(count: usize) -> Stage {
    let stage = stage(&format!("gpu = [{}]", "{ like = 'rtx3090' },".repeat(count)));
    std::fs::create_dir(stage.path("machine.json.allocations")).unwrap();
    stage
}

/// A command that obeys a folder's mode, as root by itself does not.
fn unprivileged(stage: &Stage, arguments: &str) -> Command {
    let script =
        r#"[ "$(id -u)" != 0 ] || set -- setpriv --bounding-set -dac_override "$@"; exec "$@""#;
    let mut command = stage.command("sh");
    command.args(["-c", script, "sh", WHICHGPU]).args(arguments.split_whitespace());
    command
}

fn set_folders_mode(stage: &Stage, mode: u32) {
    let mode = std::os::unix::fs::PermissionsExt::from_mode(mode);
    std::fs::set_permissions(stage.path("leases"), mode).unwrap();
}

/// A shell function that allocates this many GiB on the chosen card.
const ALLOCATE: &str =
    r#"allocate() { : > "$STAND_IN_MACHINE.allocations/$CUDA_VISIBLE_DEVICES.$$.$(($1 << 30))"; }"#;

/// A launch of a shell that obeys the test, and that ends with it.
struct Job(Running);

impl Job {
    fn queue(stage: &Stage, options: &str) -> Self {
        Self::of(command(
            stage,
            &format!("run --timeout 60 --for pytorch {options} -- sh -s secret-key"),
        ))
    }

    fn of(mut run: Command) -> Self {
        Self(Running(
            run.stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        ))
    }

    fn start(stage: &Stage, options: &str) -> Self {
        let mut job = Self::queue(stage, options);
        job.card();
        job
    }

    fn tell(&mut self, script: &str) {
        writeln!(self.0.0.stdin.as_mut().unwrap(), "{ALLOCATE}; whichgpu={WHICHGPU}; {script}")
            .unwrap();
    }

    /// The first line that a script prints.
    #[track_caller]
    fn ask(&mut self, script: &str) -> String {
        self.tell(script);
        first_line(self.0.0.stdout.as_mut().unwrap())
    }

    #[track_caller]
    fn card(&mut self) -> String {
        self.ask("echo $CUDA_VISIBLE_DEVICES")
    }

    fn message(&mut self) -> String {
        first_line(self.0.0.stderr.as_mut().unwrap())
    }

    fn pid(&self) -> u32 {
        self.0.0.id()
    }
}

#[track_caller]
fn first_line(stream: impl std::io::Read) -> String {
    BufReader::with_capacity(1, stream).lines().next().expect("the launch ended").unwrap()
}

fn leases(stage: &Stage) -> Vec<Value> {
    items(&live(stage, "leases --json").json()["leases"]).to_vec()
}

fn states(stage: &Stage) -> Vec<Value> {
    leases(stage).iter().map(|it| it["state"].clone()).collect()
}

/// The first card's free, leased and available GiB.
fn figures(stage: &Stage) -> [u64; 3] {
    let report = live(stage, "memory --json").json();
    ["free_bytes", "leased_bytes", "available_bytes"]
        .map(|key| report["gpus"][0]["memory"][key].as_u64().unwrap() / GIB)
}

fn code(stage: &Stage, options: &str) -> Option<i32> {
    live(stage, &format!("run --timeout 60 --for pytorch {options} -- true")).code
}

#[test]
fn promised_memory_is_kept_from_others_and_never_counted_twice() {
    let stage = cards(1);
    let mut job = Job::start(&stage, "--need 14GiB");
    assert_eq!(figures(&stage), [23, 14, 9]);
    let refused = live(&stage, "run --need 14GiB -- true");
    assert_eq!(refused.code, Some(125));
    assert_says(
        &refused.err,
        &[&format!("sh (pid {}", job.pid()), "a lease on 14.0 GiB", "add --wait"],
    );
    assert_eq!(live(&stage, "pick --need 14GiB").code, Some(1));
    assert_eq!(code(&stage, "--need 14GiB --no-lease"), Some(0));
    job.ask("allocate 10; echo");
    assert_eq!(figures(&stage), [13, 14, 9]);
    assert_eq!(code(&stage, "--need 9GiB"), Some(0));
    assert_eq!(live(&stage, "doctor --json").json()["gpus"][0]["memory"]["leased_bytes"], 14 * GIB);
    assert_says(&live(&stage, "list").out, &["14.0 GiB leased"]);
    assert_says(
        &live(&stage, "export prometheus").out,
        &["whichgpu_memory_leased_bytes{", &format!("}} {}\n", 9 * GIB)],
    );
    drop(job);
    assert_eq!(figures(&stage), [23, 0, 23]);
}

#[test]
fn a_lease_shows_its_program_and_never_its_arguments() {
    let stage = cards(1);
    let mut job = Job::start(&stage, "--need 2GiB");
    let lease = leases(&stage).remove(0);
    assert_eq!((&lease["pid"], &lease["program"]), (&json!(job.pid()), &json!("sh")));
    assert_eq!(lease["gpus"], json!([{"id": job.card(), "bytes": 2 * GIB, "held_bytes": 0}]));
    let files = job.ask(r#"cat "$WHICHGPU_LEASE_DIR"/*; echo"#);
    assert!(files.contains("whichgpu_lease") && !files.contains("secret-key"), "{files}");
    assert_says(&live(&stage, "leases").out, &["held", "2.0 GiB"]);
}

#[test]
fn launches_with_no_need_spread_over_equal_cards() {
    let stage = cards(4);
    let mut jobs = [(); 4].map(|()| Job::queue(&stage, "--count 1"));
    let chosen: std::collections::BTreeSet<_> = jobs.iter_mut().map(Job::card).collect();
    assert_eq!(chosen.len(), 4);
}

#[test]
fn an_exclusive_lease_keeps_off_even_a_launch_that_asks_for_nothing() {
    let stage = cards(1);
    let sharing = Job::start(&stage, "--count 1");
    assert_eq!(code(&stage, "--exclusive"), Some(125));
    drop(sharing);
    let alone = Job::start(&stage, "--exclusive");
    assert_eq!(code(&stage, "--need 1MiB"), Some(125));
    let plain = live(&stage, "run -- true");
    assert_eq!(plain.code, Some(125));
    assert_says(&plain.err, &[&format!("sh (pid {}", alone.pid()), "--wait", "--no-lease"]);
}

#[test]
fn a_sweep_inside_an_outer_run_draws_on_its_lease_and_does_not_wait_for_it() {
    let stage = cards(1);
    let mut outer = Job::start(&stage, "--need 20GiB --exclusive");
    let inner = "$whichgpu run --timeout 60 --for pytorch --need 12GiB";
    assert_eq!(
        outer.ask(&format!("{inner} -- sh -c 'echo first; exec sleep 60' & first=$!")),
        "first"
    );
    assert_eq!(figures(&stage), [23, 20, 3]);
    assert_eq!(outer.ask(&format!("{inner} -- true; echo $?")), "125");
    outer.tell(&format!("{inner} --wait -- echo second &"));
    eventually("the sibling queued", || states(&stage) == ["held", "held", "waiting"]);
    assert_eq!(outer.ask("kill $first"), "second");
}

#[test]
fn the_checks_of_machine_files_with_leases_hold() {
    let machines = Machine::names().into_iter().map(|name| Machine::named(&name));
    let machines: Vec<_> = machines.filter(|it| !it.0["lease"].is_null()).collect();
    let on_stage = |machine: &Machine, arguments: &[_]| {
        common::run(command(&Stage::new(machine), "--timeout 60").args(arguments))
    };
    assert_eq!(
        Vec::from_iter(machines.iter().flat_map(|it| common::checks::faults(it, on_stage))),
        [""; 0]
    );
    assert!(!machines.is_empty());
}

#[test]
fn of_two_inner_launches_that_wait_for_each_others_outer_lease_one_fails() {
    let stage = cards(1);
    let [mut first, mut second] = [(); 2].map(|()| Job::start(&stage, "--need 10GiB"));
    let inner = "$whichgpu run --timeout 60 --for pytorch --need 16GiB --wait -- true; echo $?";
    first.tell(inner);
    eventually("one queued", || states(&stage).len() == 3);
    assert_eq!(second.ask(inner), "125");
    drop(second);
    assert_eq!(first.ask(":"), "0");
}
