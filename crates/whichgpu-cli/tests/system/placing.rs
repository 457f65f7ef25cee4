//! Models that do not fit one card, with the real llama.cpp on cards that run models.

use std::path::{Path, PathBuf};

use proptest::{
    prelude::Rng,
    test_runner::{RngAlgorithm, TestRng},
};
use serde_json::Value;
use test_machines::models::{self, Shape};

use crate::{
    WHOLE_LLAMA_LOG,
    bench::Bench,
    common::{self, Ran, assert_has, items},
    executable,
    needs::assert_says,
    tool,
};

const MIB: u64 = 1 << 20;

pub fn pick(bench: &Bench, options: &str, program: &str, model: &Path, arguments: &str) -> Ran {
    let mut pick = bench.whichgpu(&format!("pick --timeout 120 --json {options} --"));
    pick.arg(tool(&format!("llama/bin/llama-{program}"))).arg("-m").arg(model);
    common::run(pick.args(arguments.split_whitespace()))
}

/// The MiB that a pick or a lease has on each GPU.
pub fn shares(gpus: &Value) -> Vec<u64> {
    items(gpus).iter().map(|it| it["bytes"].as_u64().unwrap() / MIB).collect()
}

/// The MiB of a device's buffers, by a log.
pub fn buffers_on(device: &str, log: &str) -> u64 {
    let lines = log.lines().filter(|it| it.split_whitespace().any(|word| word == device));
    let sizes = lines.filter_map(|it| {
        it.split_once("buffer size =")?.1.split_whitespace().next()?.parse::<f64>().ok()
    });
    sizes.sum::<f64>().ceil() as u64
}

/// Has a model answer a prompt under `run`, and checks each card's buffers against the lease. Gives
/// what whichgpu said, and the lease.
fn answer_within_lease(
    bench: &Bench,
    options: &str,
    model: &Path,
    arguments: &str,
) -> (String, Value) {
    let script = format!(
        "#!/bin/sh\n{} leases --json > $STAND_IN_MACHINE.leases; exec \"$@\"",
        common::WHICHGPU
    );
    let (wrapper, program) =
        (executable(&bench.stage, "wrapper", &script), tool("llama/bin/llama-completion"));
    let mut run = bench.whichgpu(&format!("run --timeout 120 {options} --runtime"));
    run.arg(&program).arg("--").args([&wrapper, &program]).arg("-m").arg(model);
    run.args(
        format!("-p Hello -n 2 --ignore-eos -no-cnv --no-warmup -t 1 -v {arguments}")
            .split_whitespace(),
    );
    let output = run.envs(WHOLE_LLAMA_LOG).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && output.stdout.len() > "Hello".len(), "{log}");
    let leases =
        common::parse(&std::fs::read_to_string(bench.stage.path("machine.json.leases")).unwrap());
    let lease = items(&leases["leases"]).last().unwrap().clone();
    for (number, leased) in shares(&lease["gpus"]).into_iter().enumerate() {
        let used = buffers_on(&format!("Vulkan{number}"), &log);
        assert!(
            used > 0 && (used..used + 240).contains(&leased),
            "{used} MiB of {leased} on card {number}:\n{log}"
        );
    }
    (log.lines().filter(|it| it.starts_with("whichgpu:")).collect::<Vec<_>>().join("\n"), lease)
}

fn with_experts(bench: &Bench) -> PathBuf {
    let path = bench.stage.path("experts.gguf");
    models::write_llama(&path, Shape { experts: 40, ..Shape::dense(12, 256) });
    path
}

/// 8 layers of 256 have 14 MiB of weights, and each 4,096 tokens of context take 32 MiB.
const LONG: &str = "-c 98304";

#[test]
fn a_dense_model_spills_says_what_would_fit_and_answers() {
    let bench = Bench::new("card = [{ vram = '900MiB' }]");
    let model = bench.model(8, 256);
    let (said, lease) = answer_within_lease(&bench, "--need auto", &model, LONG);
    assert_says(
        &said,
        &["The model does not fit", "of its 9 layers) is in RAM", "It fits whole with"],
    );
    assert!(lease["host_bytes"].as_u64() > Some(300 * MIB), "{lease}");
    let change = said.split('`').nth(1).unwrap();
    assert_has(
        &pick(&bench, "--need auto", "completion", &model, &format!("{LONG} {change}")).json(),
        "placement.fit = 'whole'",
    );
    let refused = pick(&bench, "--need auto --spill never", "completion", &model, LONG);
    assert_has(&refused.json(), "outlook = 'never'\nadvice = 'You can drop --spill never.'");
    assert_eq!(refused.err.lines().count(), 2, "{}", refused.err);
}

#[test]
fn a_model_with_experts_keeps_its_layers_spills_its_experts_and_answers() {
    let bench = Bench::new("card = [{ vram = '740MiB' }]");
    let model = with_experts(&bench);
    let planned = pick(&bench, "--need auto", "completion", &model, "-c 4096").json();
    assert_has(
        &planned,
        "placement = { fit = 'spilled', layers = 13, layers_on_gpu = 13, tokens_per_second = 'null' }",
    );
    let (said, _) = answer_within_lease(&bench, "--need auto", &model, "-c 4096");
    assert_says(&said, &["(some of its experts) is in RAM"]);
}

#[test]
fn a_plan_made_without_the_vocabulary_is_the_one_made_with_it() {
    let bench = Bench::new("card = [{ vram = '740MiB' }]");
    let script = |name, first_line| {
        let real = tool(&format!("llama/bin/{name}"));
        let text = format!("#!/bin/sh\n{first_line}\nexec {} \"$@\"", real.display());
        executable(&bench.stage, name, &text)
    };
    let program = script("llama-completion", "[ $1 = --list-devices ] || exit");
    let calls = bench.stage.path("machine.json.calls");
    for (model, context) in [(bench.model(8, 256), LONG), (with_experts(&bench), "-c 4096")] {
        let plan_and_whether_skipped = |first_line| {
            script("llama-fit-params", first_line);
            let mut pick = bench.whichgpu("pick --timeout 120 --json --need auto --");
            let pick =
                common::run(pick.arg(&program).arg("-m").arg(&model).args(context.split(' ')));
            let (pick, calls) = (pick.json(), std::fs::read_to_string(&calls).unwrap());
            assert_has(&pick, "placement.fit = 'spilled'\nenvironment.LLAMA_ARG_FIT = 'off'");
            let plan = [&pick["placement"], &pick["environment"]].map(Value::clone);
            (plan, calls.contains("tokenizer.ggml.model=str:none"))
        };
        let (quick, was_skipped) =
            plan_and_whether_skipped("echo \"$*\" > $STAND_IN_MACHINE.calls");
        let (plain, was_skipped_again) = plan_and_whether_skipped(
            "echo \"$*\" > $STAND_IN_MACHINE.calls; case $* in *--override-kv*) exit 1; esac",
        );
        assert_eq!((quick, was_skipped, was_skipped_again), (plain, true, false));
    }
}

#[test]
fn a_split_beside_another_lease_keeps_to_its_share_of_each_card() {
    let bench = Bench::on_machine(
        "lease = [{ bytes = '7500MiB' }]",
        "card = [{ vram = '8GiB' }, { vram = '900MiB' }]",
    );
    for options in ["--need auto", ""] {
        let (said, lease) = answer_within_lease(&bench, options, &bench.model(8, 256), LONG);
        let mut shares = shares(&lease["gpus"]);
        shares.sort_unstable();
        assert!(
            shares.len() == 2 && shares[0] <= 692 && shares[1] <= 900 && !said.contains("RAM"),
            "{said}"
        );
    }
}

#[test]
fn it_waits_for_a_lease_that_is_in_the_way_and_spills_beside_a_service() {
    let placed = |lease: &str, options: &str, arguments: &str| {
        let bench =
            Bench::on_machine(&format!("lease = [{{ bytes = '5GiB', {lease} }}]"), "card = [{}]");
        pick(&bench, options, "server", &bench.hollow_model(16, 4096), arguments).json()
    };
    let refused = placed("service = false", "--need auto", "-c 512");
    assert_has(&refused, "outlook = 'later'");
    assert_says(refused["advice"].as_str().unwrap(), &["--wait", "--spill now"]);
    for (lease, options) in [
        ("service = true", "--need auto"),
        ("service = false", "--need auto --spill now"),
        ("service = false", "--need auto --or-cpu"),
        ("service = false", "--need 2GiB"),
    ] {
        let spilled = placed(lease, options, "-c 512");
        assert_has(
            &spilled,
            "placement.fit = 'spilled'\nenvironment = { LLAMA_ARG_FIT = 'off', LLAMA_ARG_FIT_TARGET = 'null' }",
        );
        assert!(
            shares(&spilled["placement"]["gpus"])[0]
                <= if options.ends_with("GiB") { 2048 } else { 3072 }
        );
    }
}

#[test]
fn what_the_user_placed_is_checked_against_each_card_and_against_the_ram() {
    let cards = "card = [{ vram = '7GiB' }, { vram = '3GiB' }]";
    let bench = Bench::on_machine("facts.host.ram.available_bytes = '4GiB'", cards);
    let model = bench.hollow_model(16, 4096);
    let ask = |arguments: &str| {
        pick(&bench, "--need auto", "completion", &model, &format!("-c 2048 {arguments}"))
    };
    assert_says(&ask("-ts 1,1").err, &["cannot divide the model"]);
    assert_has(
        &ask("-ts 3,1").json(),
        "placement.fit = 'split'\nenvironment.LLAMA_ARG_TENSOR_SPLIT = 'null'",
    );
    assert_has(
        &ask("-ngl 99").json(),
        "placement.fit = 'split'\nenvironment.LLAMA_ARG_N_GPU_LAYERS = 'null'",
    );
    assert_says(
        &ask("-ngl 2 --no-mmap").err,
        &["of RAM beside the GPU, and the RAM has 4.0 GiB free"],
    );
    assert_says(
        &ask("-ngl 2").json()["warnings"].to_string(),
        &["reading its weights from the disk"],
    );
    let benchmark =
        |arguments| pick(&bench, "--need auto --gpu 1", "bench", &model, arguments).code;
    assert_eq!(["", "-fitt 512"].map(benchmark), [Some(1), Some(0)]);
}

#[test]
fn a_waiter_that_will_spill_first_waits_for_the_leases_whose_room_it_would_use() {
    let bench = Bench::on_machine("lease = [{ bytes = '1GiB' }]", "card = [{ vram = '4GiB' }]");
    let mut run = bench.whichgpu("run --timeout 120 --need auto --wait=1ms --");
    run.arg(tool("llama/bin/llama-completion"))
        .args(["-c", "512", "-m"])
        .arg(bench.hollow_model(16, 4096));
    let ran = common::run(&mut run);
    assert_eq!(ran.code, Some(124));
    assert_says(&ran.err, &["will not make the model whole, but will keep less of it in RAM"]);
}

#[test]
fn a_split_over_fast_cards_comes_before_one_slow_card() {
    let card = |vram: &str, mhz: u32| {
        format!(
            "{{ like = 'rtx3090', vram = '{vram}', seen_by = ['linux', 'nvml'], nvml.memory_bus = {{ width_bits = 384, clock_mhz = {mhz} }} }}"
        )
    };
    let rows = |slow: u32| {
        let machine = format!(
            "gpu = [{}, {}, {}]",
            card("24GiB", slow),
            card("6GiB", 9751),
            card("6GiB", 9751)
        );
        let bench = Bench::on_machine(
            &machine,
            "card = [{ vram = '24GiB', used = '1GiB' }, { vram = '6GiB', used = '1GiB' }, { vram = '6GiB', used = '1GiB' }]",
        );
        let pick =
            pick(&bench, "--need auto", "completion", &bench.hollow_model(16, 4096), "-c 512")
                .json();
        Vec::from_iter(
            items(&pick["gpus"]).iter().map(|it| it["pci"].as_str().unwrap()[6..7].to_owned()),
        )
        .concat()
    };
    assert_eq!([3600, 9000].map(rows), ["23", "1"]);
}

/// On random machines, llama.cpp is asked what the settings would take. The lease must cover that on
/// each card and be within the room, and the message must give the same figures.
#[test]
fn the_settings_the_lease_and_the_message_tell_of_one_allocation() {
    let (mut random, mut fits) =
        (TestRng::deterministic_rng(RngAlgorithm::ChaCha), std::collections::BTreeSet::new());
    for _ in 0..12 {
        let mut below = |limit: u64| random.next_u64() % limit;
        let (sizes, leased) =
            (Vec::from_iter((0..=below(3)).map(|_| 1500 + below(1000))), below(3) * 400);
        let cards: String = sizes.iter().map(|it| format!("{{ vram = '{it}MiB' }},")).collect();
        let bench = Bench::on_machine(
            &format!("lease = [{{ bytes = '{leased}MiB', service = true }}]"),
            &format!("card = [{cards}]"),
        );
        let (model, context) = (
            bench.hollow_model(8 + 8 * below(4), 1024),
            ["", "-c 8192", "-c 24576"][below(3) as usize],
        );
        let pick = pick(&bench, "--need auto", "completion", &model, context).json();
        let script = format!(
            "#!/bin/sh\n{} leases --json >&2; exec {} \"$@\" -fitp on",
            common::WHICHGPU,
            tool("llama/bin/llama-fit-params").display()
        );
        let mut run = bench.whichgpu("run --timeout 120 --need auto --runtime");
        run.arg(tool("llama/bin/llama-completion")).arg("--").arg(executable(
            &bench.stage,
            "sizes",
            &script,
        ));
        let ran = common::run(run.arg("-m").arg(&model).args(context.split_whitespace()));
        let (message, rest) =
            ran.err.split_at(ran.err.find('{').unwrap_or_else(|| panic!("{ran:?}")));
        let leases: Value =
            serde_json::Deserializer::from_str(rest).into_iter().next().unwrap().unwrap();
        let (lease, placement) = (&leases["leases"][1], &pick["placement"]);
        assert_eq!(
            (shares(&lease["gpus"]), &lease["host_bytes"]),
            (shares(&placement["gpus"]), &placement["host_bytes"])
        );
        let rows =
            ran.out.lines().filter(|it| it.starts_with("Vulkan")).map(|it| {
                it.split_whitespace().filter_map(|it| it.parse::<u64>().ok()).sum::<u64>()
            });
        assert_eq!(rows.clone().count(), items(&lease["gpus"]).len(), "{ran:?}");
        for ((taken, share), gpu) in rows.zip(shares(&lease["gpus"])).zip(items(&pick["gpus"])) {
            let room = gpu["memory"]["available_bytes"].as_u64().unwrap() / MIB;
            assert!(
                taken + 100 <= share && share <= room.min(taken + 300),
                "{taken} of {share} MiB, in {room}: {pick:#}"
            );
            let shown = if share < 1024 {
                format!("{share} MiB of")
            } else {
                format!("{:.1} GiB of", share as f64 / 1024.0)
            };
            assert!(
                items(&lease["gpus"]).len() == 1 || message.contains(&shown),
                "{shown}: {message}"
            );
        }
        assert_eq!(placement["fit"] == "spilled", message.contains("is in RAM"), "{message}");
        fits.insert(placement["fit"].to_string());
    }
    assert_eq!(fits.len(), 3, "{fits:?}");
}

#[test]
fn a_model_on_the_cpu_gets_the_context_that_it_would_bare_and_leases_it() {
    let bench = Bench::new("card = [{ vram = '150MiB' }]");
    let (model, program) = (bench.model(8, 256), tool("llama/bin/llama-completion"));
    for (arguments, tokens) in [("", 4096), ("-ngl 0", 4096), ("-c 0", 32768), ("-dev none", 32768)]
    {
        let pick = pick(&bench, "--need auto", "completion", &model, arguments).json();
        assert_has(&pick, "placement.fit = 'cpu'");
        let leased = pick["placement"]["host_bytes"].as_u64().unwrap() >> 20;
        let mut run = bench.whichgpu("run --timeout 120 --need auto --");
        run.arg(&program);
        for mut command in [bench.command(&program, ""), run] {
            command.args(
                format!("-p Hello -n 0 -no-cnv --no-warmup -v {arguments}").split_whitespace(),
            );
            let log = command.arg("-m").arg(&model).envs(WHOLE_LLAMA_LOG).output().unwrap().stderr;
            let log = String::from_utf8_lossy(&log);
            assert!(log.contains(&format!("generate: n_ctx = {tokens},")), "{arguments}: {log}");
            let (_, row) = log.rsplit_once("- Host").unwrap();
            let taken: u64 = row.split_whitespace().nth(1).unwrap().parse().unwrap();
            assert!((taken..taken * 2).contains(&leased), "{arguments}: {taken} of {leased} MiB");
        }
    }
}

#[test]
fn the_change_that_is_advised_makes_a_model_whole_on_several_cards_too() {
    for second in [1100, 1250, 1400] {
        let bench =
            Bench::new(&format!("card = [{{ vram = '1GiB' }}, {{ vram = '{second}MiB' }}]"));
        let model = bench.hollow_model(6, 2048);
        let placed = |more: &str| {
            pick(&bench, "--need auto", "completion", &model, &format!("-c 24576 {more}")).json()
        };
        let said = placed("")["warnings"].to_string();
        let change = said.split('`').nth(1).unwrap_or_else(|| panic!("{second}: {said}"));
        assert_eq!(placed(change)["placement"]["fit"], "split", "{second}: {said}");
    }
}

#[test]
fn a_variable_that_a_wrapper_sets_after_ours_does_not_undo_the_plan() {
    let bench = Bench::on_machine("lease = [{ bytes = '7GiB', service = true }]", "card = [{}]");
    let program = tool("llama/bin/llama-completion");
    // With a further option, `env` stays in the command.
    let kept = format!("--runtime {} -- env --default-signal", program.display());
    for wrapper in ["-- env", &kept] {
        let line = format!("run --timeout 120 --need auto {wrapper} LLAMA_ARG_N_GPU_LAYERS=auto");
        let mut run = bench.whichgpu(&line);
        run.arg(&program).arg("-m").arg(bench.model(8, 256));
        run.args("-c 131072 -p Hello -n 0 -no-cnv --no-warmup -v".split(' '));
        let log = run.envs(WHOLE_LLAMA_LOG).output().unwrap().stderr;
        let log = String::from_utf8_lossy(&log);
        assert!((1..1024).contains(&buffers_on("Vulkan0", &log)), "{log}");
    }
}

#[test]
fn a_model_in_a_shells_line_keeps_out_of_other_leases() {
    let bench = Bench::on_machine("lease = [{ bytes = '7GiB', service = true }]", "card = [{}]");
    let line = format!(
        "cd / && A=1 exec nice {} -m {} -c 131072 -p Hello -n 0 -no-cnv --no-warmup -v",
        tool("llama/bin/llama-completion").display(),
        bench.model(8, 256).display()
    );
    let mut run = bench.whichgpu("run --timeout 120 --need 900MiB -- sh -c");
    let log = run.arg(line).envs(WHOLE_LLAMA_LOG).output().unwrap().stderr;
    let log = String::from_utf8_lossy(&log);
    // Its own fit logs the buffers of each trial too.
    let (_, load) = log.rsplit_once("using device").unwrap();
    assert!((1..=900).contains(&buffers_on("Vulkan0", load)), "{log}");
    for said in ["put `whichgpu run` inside that line", "-ngl, -fitt or -dev would overrule"] {
        assert!(log.contains(said), "{log}");
    }
}
