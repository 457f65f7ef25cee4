//! `--need auto`, with the real llama.cpp on dressed cards.

use std::path::Path;

use serde_json::Value;

use crate::{
    WHOLE_LLAMA_LOG,
    bench::Bench,
    common::{self, Ran, items},
    eventually, executable, tool,
};

const MIB: u64 = 1 << 20;

/// What `pick --need auto` says of one of llama.cpp's programs.
pub fn ask(bench: &Bench, program: &str, model: &Path, arguments: &str) -> Ran {
    let mut pick = bench.whichgpu("pick --timeout 120 --json --need auto --");
    common::run(
        pick.arg(tool(&format!("llama/bin/{program}")))
            .arg("-m")
            .arg(model)
            .args(arguments.split_whitespace()),
    )
}

fn part(pick: &Value, name: &str) -> u64 {
    let found = items(&pick["need"]["parts"]).iter().find(|it| it["name"] == name);
    found.map_or(0, |it| it["bytes"].as_u64().unwrap() / MIB)
}

/// Runs a tiny model under these options of `run`, and gives the log of its load.
pub fn load(bench: &Bench, options: &str, arguments: &str) -> String {
    let mut run = bench.whichgpu(&format!("run --timeout 120 {options} --"));
    run.arg(tool("llama/bin/llama-completion")).arg("-m").arg(bench.model(2, 256));
    run.args("-p Hello -n 1 -no-cnv --no-warmup -t 1 -v".split(' '))
        .args(arguments.split_whitespace());
    let output = run.envs(WHOLE_LLAMA_LOG).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{log}");
    // The fit loads the model in make-believe first.
    let (ours, _) = log.split_once("\n").unwrap();
    format!("{ours}\n{}", log.rsplit_once("llama_model_loader: loaded meta data").unwrap().1)
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

#[test]
fn a_model_too_big_for_the_best_card_runs_on_the_other() {
    let bench = Bench::new(
        "card = [{ name = 'Fast', vram = '230MiB', cooperative_matrices = true }, { name = 'Roomy', vram = '4GiB' }]",
    );
    let small = ask(&bench, "llama-completion", &bench.model(2, 256), "-c 256").json();
    assert_eq!(small["gpus"][0]["name"], "Fast");
    let log = load(&bench, "--need auto", "-c 32768");
    assert_says(
        &log,
        &[
            "using Roomy",
            "through Vulkan; the command needs",
            "context 64 MiB",
            "using device Vulkan0 (Roomy)",
            "offloaded 3/3",
        ],
    );
}

#[test]
fn with_only_its_need_free_a_model_is_fully_offloaded() {
    let roomy = Bench::new("card = [{}]");
    let need =
        ask(&roomy, "llama-completion", &roomy.model(2, 256), "-c 32768").json()["need"]["bytes"]
            .clone();
    let tight = Bench::new(&format!("card = [{{ vram = {need} }}]"));
    assert_says(&load(&tight, "--need auto", "-c 32768"), &["offloaded 3/3"]);
    assert_says(&load(&tight, "--need 100MiB", "-c 32768"), &["offloaded 3/3"]);
}

#[test]
fn without_a_context_the_need_is_a_range() {
    let bench =
        Bench::new("card = [{ vram = '2.25GiB', cooperative_matrices = true }, { vram = '4GiB' }]");
    let model = bench.hollow_model(16, 1024);
    let top = ask(&bench, "llama-server", &model, "").json();
    assert_eq!((top["gpus"][0]["name"].as_str(), part(&top, "context")), (Some("Card 2"), 256));
    assert!(
        top["need"]["most_bytes"].as_u64() > Some((416 + 2048) * MIB)
            && top["need"]["context_tokens"].is_null()
    );

    let cramped =
        ask(&Bench::new("card = [{ vram = '2.25GiB' }]"), "llama-server", &model, "").json();
    let tokens = cramped["need"]["context_tokens"].as_u64().unwrap();
    assert!(
        (10240..20480).contains(&tokens)
            && cramped["environment"]["LLAMA_ARG_CTX_SIZE"] == tokens.to_string().as_str(),
        "{tokens}"
    );

    let spilled =
        ask(&Bench::new("card = [{ vram = '800MiB' }]"), "llama-server", &model, "").json();
    common::assert_has(&spilled, "placement = { fit = 'spilled', context_tokens = 4096 }");
}

#[test]
fn the_commands_own_options_and_files_count() {
    let bench = Bench::new("card = [{}]");
    let (model, draft) = (bench.hollow_model(16, 1024), bench.hollow_model(4, 1024));
    let extra = bench.stage.write("extra.gguf", "x".repeat(3 << 20));
    let need = |program, arguments: &str| ask(&bench, program, &model, arguments).json();
    let plain = need("llama-server", "-c 8192 --port 1 -kvu");
    assert_eq!(["model", "context", "Vulkan overhead"].map(|it| part(&plain, it)), [416, 512, 192]);
    assert_eq!(part(&need("llama-server", "-c 8192 -ctk q8_0 -ctv q8_0"), "context"), 272);
    let files = need(
        "llama-server",
        &format!("-c 8192 -md {0} --mmproj {1} --lora {1}", draft.display(), extra.display()),
    );
    assert_eq!(["model", "projector", "adapters"].map(|it| part(&files, it)), [416, 835, 3]);
    assert!(
        (104 + 128..104 + 128 + 64).contains(&part(&files, "draft model")),
        "{}",
        files["need"]
    );
    // It runs four sequences of 512 tokens.
    assert_eq!(part(&need("llama-perplexity", ""), "context"), 128);
    assert!(part(&need("llama-embedding", "-c 8192"), "compute") > 4 * part(&plain, "compute"));
    assert_eq!(
        part(&need("llama-server", "-c 8192 --spec-type draft-mtp"), "allowance for the draft"),
        1024
    );
    assert_eq!(part(&need("llama-bench", "-p 512,2048 -d 2048"), "context"), 256);

    let mut by_variables = bench.whichgpu("pick --timeout 120 --json --need auto --runtime");
    by_variables.arg(tool("llama/bin/llama-server")).env("LLAMA_ARG_MODEL", &model);
    by_variables.envs([("LLAMA_ARG_CTX_SIZE", "8192"), ("LLAMA_ARG_N_PARALLEL", "-1")]);
    assert_eq!(common::run(&mut by_variables).json()["need"], plain["need"]);
}

#[test]
fn a_model_is_not_split_against_its_options_and_a_wrappers_options_are_not_its_own() {
    let bench = Bench::new("card = [{ vram = '6GiB' }, { vram = '6GiB' }]");
    let model = bench.hollow_model(16, 4096);
    let fit = |arguments| {
        ask(&bench, "llama-completion", &model, arguments).json()["placement"]["fit"].clone()
    };
    assert_eq!(
        ["-c 512", "-c 512 -sm none", "-c 512 -dev Vulkan0"].map(fit),
        ["split", "spilled", "spilled"]
    );
    for options in ["--gpu 0,1", "--count 2"] {
        let pick = format!("pick --timeout 120 --need 9G {options} --for whisper.cpp");
        assert_eq!(common::run(&mut bench.whichgpu(&pick)).code, Some(1));
    }
    let (program, model) = (tool("llama/bin/llama-completion"), bench.model(2, 256));
    let behind_srun = format!(
        "pick --timeout 120 --json --need auto --runtime {0} -- srun -c 8 {0} -m {1}",
        program.display(),
        model.display()
    );
    assert_eq!(
        common::run(&mut bench.whichgpu(&behind_srun)).json()["need"],
        ask(&bench, "llama-completion", &model, "").json()["need"]
    );
}

#[test]
fn a_need_that_cannot_be_learnt_is_one_clear_error_and_leaves_no_process() {
    let bench = Bench::new("card = [{}]");
    let refusal = |program: &Path, arguments: &str| {
        let ran = common::run(
            bench
                .whichgpu("run --timeout 8 --need auto --")
                .arg(program)
                .args(arguments.split(' ')),
        );
        assert_eq!((ran.code, ran.err.lines().count()), (Some(125), 1), "{ran:?}");
        eventually("no process was left", || bench.stage.processes().is_empty());
        // No size would start a model that cannot be loaded.
        assert_ne!(ran.err.contains("Give a size"), ran.err.contains("cannot load"), "{ran:?}");
        ran.err
    };
    let real = tool("llama/bin/llama-server");
    assert_says(
        &refusal(&real, "-m /no/such.gguf"),
        &["cannot load the model (/no/such.gguf does not exist)"],
    );
    let whole = std::fs::read(bench.model(2, 256)).unwrap();
    for (bytes, says) in
        [(&whole[..whole.len() / 2], "not within the file bounds"), (b"<html>", "invalid magic")]
    {
        std::fs::write(bench.stage.path("bad.gguf"), bytes).unwrap();
        let (bad, good) = (bench.stage.path("bad.gguf"), bench.hollow_model(2, 256));
        let (bad, good) = (bad.display(), good.display());
        for (program, arguments) in [
            (&real, format!("-m {bad}")),
            (&real, format!("-m {good} -md {bad}")),
            (&tool("llama/bin/llama-bench"), format!("-m {good},{bad}")),
        ] {
            assert_says(&refusal(program, &arguments), &[says, "bad.gguf"]);
        }
    }
    for option in ["-md", "--mmproj", "--lora"] {
        let arguments =
            format!("-m {} {option} /no/such.gguf", bench.hollow_model(2, 256).display());
        assert_says(&refusal(&real, &arguments), &["cannot load the model (/no/such.gguf"]);
    }
    assert_says(&refusal(&real, "--port 1"), &["names no model"]);
    assert_says(&refusal(&real, "-m a --rpc b:1"), &["other machines"]);
    assert_says(&refusal(Path::new("true"), "-m a"), &["only llama.cpp's programs"]);
    let server = executable(
        &bench.stage,
        "llama-server",
        &format!("#!/bin/sh\n[ $1 = --list-devices ] && exec {} $1", real.display()),
    );
    assert_says(&refusal(&server, "-m a"), &["there is no llama-fit-params beside"]);
    for (behaviour, says) in
        [("sleep 600 & wait", "did not answer in time"), ("kill -ABRT $$", "SIGABRT")]
    {
        executable(&bench.stage, "llama-fit-params", &format!("#!/bin/sh\n{behaviour}"));
        assert_says(&refusal(&server, "-m /bin/sh"), &[says]);
    }
}

#[test]
fn a_sweep_is_sized_a_few_at_a_time_and_a_busy_machine_is_no_failure() {
    let stage = crate::stage("gpu = [{ like = 'rtx3090' }]");
    let listing =
        "Available devices:\n  CUDA0: NVIDIA GeForce RTX 3090 (24576 MiB, 23552 MiB free)";
    let bench = executable(
        &stage,
        "llama-bench",
        &format!("#!/bin/sh\nif [ $1 = --list-devices ]; then echo '{listing}'; fi"),
    );
    // It works for longer than the time limit, and notes how many others do.
    let sizer = r#"#!/bin/bash
        : > $STAND_IN_MACHINE.sizing.$$
        echo $STAND_IN_MACHINE.sizing.* | wc -w >> $STAND_IN_MACHINE.counts
        while [ $SECONDS -lt 7 ]; do :; done
        rm $STAND_IN_MACHINE.sizing.$$; echo 'CUDA0 4000 100 100'"#;
    executable(&stage, "llama-fit-params", sizer);
    let start = |_| {
        let mut run =
            crate::command(&stage, "run --timeout 5 --for llama.cpp --need auto --wait --");
        crate::Running(run.arg(&bench).args(["-m", "model.gguf"]).spawn().unwrap())
    };
    for mut launch in Vec::from_iter((0..6).map(start)) {
        assert!(launch.0.wait().unwrap().success());
    }
    let counts = std::fs::read_to_string(stage.path("machine.json.counts")).unwrap();
    assert!(counts.lines().count() == 6 && counts.lines().all(|it| it <= "4"), "{counts}");
}
