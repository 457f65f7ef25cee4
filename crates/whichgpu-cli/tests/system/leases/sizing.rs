//! On CUDA, a program that sizes a model takes GPU memory to do so, and aborts on a full card.

use super::*;
use crate::executable;

/// It notes each time that it opens a GPU: which one, and how many such programs are running.
const SIZER: &str = r#"#!/bin/sh
[ "$1" != --help ] || exit 0
printf 'print_info: n_ctx_train = 8192\nprint_info: n_layer = 8\nprint_info: n_expert_used = 0\n' >&2
[ "$CUDA_VISIBLE_DEVICES" != -1 ] || exec echo 'Host 4400 100 100'
: > $STAND_IN_MACHINE.open.$$
sleep 0.2
echo ${CUDA_VISIBLE_DEVICES:-all} $(echo $STAND_IN_MACHINE.open.* | wc -w) >> $STAND_IN_MACHINE.opened
rm $STAND_IN_MACHINE.open.$$
[ ! -e $STAND_IN_MACHINE.trouble ] || . $STAND_IN_MACHINE.trouble
echo 'CUDA0 4000 100 100'"#;

const SERVER: &str = r#"#!/bin/sh
[ "$1" = --list-devices ] || exec sh
printf 'Available devices:\n  CUDA0: NVIDIA GeForce RTX 3090 (24576 MiB, 23552 MiB free)\n'"#;

/// Gives what launches a model that needs 4,840 MiB.
fn with_llama(stage: &Stage) -> impl Fn(&str) -> Command {
    executable(stage, "llama-fit-params", SIZER);
    let (server, model) = (executable(stage, "llama-server", SERVER), stage.write("a.gguf", ""));
    move |options| {
        let mut run = command(stage, &format!("run --timeout 60 {options} --"));
        run.arg(&server).arg("-m").arg(&model);
        run
    }
}

/// The GPUs that were opened, and the most programs that had one open at once.
fn opened(stage: &Stage) -> (Vec<String>, u32) {
    let text = std::fs::read_to_string(stage.path("machine.json.opened")).unwrap_or_default();
    let (mut gpus, counts): (Vec<_>, Vec<u32>) = text
        .lines()
        .map(|it| it.split_once(' ').unwrap())
        .map(|(gpu, count)| (gpu.to_owned(), count.parse::<u32>().unwrap()))
        .unzip();
    gpus.dedup();
    (gpus, counts.into_iter().max().unwrap_or(0))
}

#[test]
fn a_model_queues_for_a_full_card_by_an_estimate_and_is_sized_once_there_is_room() {
    let stage = cards(1);
    let llama = with_llama(&stage);
    let mut holder = Job::start(&stage, "--need 23052MiB");
    let refused = common::run(&mut llama("--need auto"));
    assert_eq!(refused.code, Some(125));
    assert_says(&refused.err, &["nothing holds 5.1 GiB", "is an estimate", "add --wait"]);
    let mut waiter = Job::of(llama("--need auto --wait"));
    assert_says(&waiter.message(), &["waiting"]);
    assert_eq!(opened(&stage), (vec![], 0));

    let card = holder.card();
    drop(holder);
    assert_eq!(waiter.card(), card);
    assert_eq!(leases(&stage)[0]["gpus"][0]["bytes"], 4840_u64 << 20);
    assert_eq!(opened(&stage).0, [card]);
}

#[test]
fn an_estimate_that_is_above_the_cards_size_is_no_reason_to_refuse_a_waiter() {
    let stage = stage("gpu = [{ like = 'rtx3090', vram = '6GiB' }]");
    let llama = with_llama(&stage);
    let holder = Job::start(&stage, "--need 5000MiB");
    let mut typed = llama("--need auto --wait");
    typed.args(["-ngl", "99"]);
    let mut waiter = Job::of(typed);
    assert_says(&waiter.message(), &["waiting, as nothing holds 5.1 GiB"]);
    drop(holder);
    assert_says(&waiter.message(), &["the command needs 4.7 GiB"]);
}

#[test]
fn a_model_is_sized_on_the_card_that_has_room() {
    let stage = cards(2);
    let llama = with_llama(&stage);
    let mut holder = Job::start(&stage, "--gpu 0 --need 23052MiB");
    let card = Job::of(llama("--need auto")).card();
    assert_ne!(card, holder.card());
    assert_eq!(opened(&stage).0, [card]);
}

#[test]
fn the_sizing_of_several_launches_takes_no_more_than_is_available() {
    let stage = cards(1);
    let llama = with_llama(&stage);
    // That leaves room for two programs of 640 MiB.
    let _holder = Job::start(&stage, "--need 22000MiB");
    let mut waiters = [(); 3].map(|()| Job::of(llama("--need auto --wait")));
    for waiter in &mut waiters {
        assert_says(&waiter.message(), &["waiting"]);
    }
    assert!((1..=2).contains(&opened(&stage).1), "{:?}", opened(&stage));
}

#[test]
fn a_model_that_keeps_its_experts_in_ram_does_not_wait_for_room_for_them() {
    let stage = cards(1);
    let llama = with_llama(&stage);
    let _stays = Job::start(&stage, "--need 18500MiB");
    let ends = Job::start(&stage, "--need 4600MiB");
    let mut typed = llama("--need auto --wait=60s");
    typed.arg("--cpu-moe");
    let mut waiter = Job::of(typed);
    assert_says(&waiter.message(), &["waiting, as nothing holds 740 MiB"]);
    drop(ends);
    assert_says(&waiter.message(), &["the command needs 4.7 GiB"]);
}

#[test]
fn a_waiter_whose_room_goes_while_it_is_sized_queues() {
    let stage = cards(1);
    let llama = with_llama(&stage);
    let until_taken =
        ": > $STAND_IN_MACHINE.began; until [ -e $STAND_IN_MACHINE.taken ]; do sleep 0.1; done";
    stage.write("machine.json.trouble", format!("{until_taken}; exit 134"));
    let mut waiter = Job::of(llama("--need auto --wait"));
    eventually("the sizing began", || stage.path("machine.json.began").exists());
    let _holder = Job::start(&stage, "--need 23500MiB");
    stage.write("machine.json.taken", "");
    assert_says(&waiter.message(), &["waiting", "is an estimate"]);
}

#[test]
fn a_card_with_less_than_the_overhead_is_never_opened() {
    let stage = cards(2);
    let llama = with_llama(&stage);
    let _holders = ["0", "1"].map(|it| Job::start(&stage, &format!("--gpu {it} --need 23052MiB")));
    assert_eq!(common::run(&mut llama("--need 400MiB")).code, Some(125));
    let on_cpu = common::run(llama("").args(["-ngl", "0"]));
    assert_says(&on_cpu.err, &["using the CPU"]);
    assert_eq!(opened(&stage), (vec![], 0));
}

#[test]
fn a_split_with_no_plan_is_told_to_leave_another_lease_its_memory() {
    let stage = cards(2);
    let llama = with_llama(&stage);
    let _holder = Job::start(&stage, "--gpu 0 --need 22000MiB");
    // The stand-in prints no plan.
    let mut split = llama("--gpu 0,1 --need auto");
    split.args(["-c", "512"]);
    let margins = Job::of(split).ask("echo $LLAMA_ARG_FIT_TARGET");
    let on_first: u64 = margins.split(',').next().unwrap().parse().unwrap();
    assert!(on_first >= 22000, "{margins}");
}
