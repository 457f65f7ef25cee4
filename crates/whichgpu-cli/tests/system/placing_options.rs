//! What a command's own options do to its lease, with the real llama.cpp.

use std::path::Path;

use serde_json::{Value, json};

use crate::{
    bench::Bench,
    common::assert_has,
    executable,
    needs::assert_says,
    placing::{pick, shares},
    tool,
};

/// A pick for a model of 6.5 GiB.
fn ask(bench: &Bench, options: &str, program: &str, arguments: &str) -> Value {
    pick(bench, options, program, &bench.hollow_model(16, 4096), arguments).json()
}

/// A card of 8 GiB, of which a service has leased 5.
fn beside_a_service() -> Bench {
    Bench::on_machine("lease = [{ bytes = '5GiB', service = true }]", "card = [{ vram = '8GiB' }]")
}

fn said(pick: &Value) -> String {
    format!("{} {}", pick["warnings"], pick["advice"])
}

#[test]
fn what_the_user_pinned_is_never_left_to_a_margin() {
    let bench = beside_a_service();
    for (pinned, option) in [("-ngl 99", "-ngl"), ("--fit off", "--fit")] {
        let arguments = format!("-c 512 --spec-type draft-mtp {pinned}");
        let refused = ask(&bench, "--need auto", "server", &arguments);
        assert_has(&refused, "placement = 'null'");
        assert_says(&said(&refused), &[&format!("drop the command's own {option}, so")]);
    }
    let not_sized = ask(&bench, "--need 2GiB", "server", "--kv-unified-per-slot 512 -ngl 99");
    assert_says(&said(&not_sized), &["its own -ngl", "nothing keeps it within its lease"]);
}

#[test]
fn the_wider_of_our_margin_and_the_users_holds() {
    let bench = beside_a_service();
    for (options, arguments, margin) in [
        ("--need auto", "-c 512 --spec-type draft-mtp -fitt 256", "5120"),
        ("--need 2GiB", "--kv-unified-per-slot 512 -fitt 512", "6144"),
        ("--need 2GiB", "--kv-unified-per-slot 512 -fitt 7000", "7000"),
    ] {
        let held = ask(&bench, options, "server", arguments);
        assert_eq!(held["appended_arguments"], json!(["-fitt", margin]), "{held:#}");
    }
}

#[test]
fn a_benchmark_that_fits_itself_must_leave_the_other_leases_free() {
    let bench = beside_a_service();
    let refused = ask(&bench, "--need auto", "bench", "-fitt 512");
    assert_has(&refused, "placement = 'null'");
    assert_says(&said(&refused), &["-fitt 5632"]);
    let granted = ask(&bench, "--need auto", "bench", "-fitt 5632");
    assert_has(&granted, "placement.fit = 'spilled'");
    assert_eq!(shares(&granted["placement"]["gpus"]), [8192 - 5632 + 192]);
}

#[test]
fn a_draft_is_leased_on_the_card_that_is_named_for_it() {
    let placed = |second: &str| {
        let bench = Bench::new(&format!("card = [{{ vram = '12GiB' }}, {{ vram = '{second}' }}]"));
        let draft = bench.hollow_model(4, 4096);
        let arguments = format!("-c 512 -dev Vulkan0 -devd Vulkan1 -md {}", draft.display());
        ask(&bench, "--need auto", "server", &arguments)
    };
    let granted = placed("4GiB");
    let [model, draft] = shares(&granted["placement"]["gpus"])[..] else { panic!("{granted:#}") };
    assert!((6656..7400).contains(&model) && (1664..2200).contains(&draft), "{granted:#}");
    assert_has(&placed("1GiB"), "placement = 'null'");
}

#[test]
fn an_embedding_is_given_no_context_as_its_batch_would_follow() {
    let bench = Bench::new("card = [{}]");
    for arguments in ["-p hi", "-p hi -ngl 99"] {
        let granted = pick(&bench, "--need auto", "embedding", &bench.model(2, 256), arguments);
        assert_has(
            &granted.json(),
            "placement.fit = 'whole'\nenvironment.LLAMA_ARG_CTX_SIZE = 'null'",
        );
    }
}

#[test]
fn a_size_limits_a_model_only_beside_other_leases_and_that_is_said() {
    let empty = Bench::new("card = [{ vram = '5GiB' }, { vram = '5GiB' }]");
    assert_has(&ask(&empty, "--need 4GiB", "completion", "-c 512"), "placement.fit = 'split'");
    let limited = ask(&beside_a_service(), "--need 2GiB", "completion", "-c 512");
    assert_says(&said(&limited), &["keeps to your --need", "`--need auto` would use the 3.0 GiB"]);
    let small = Bench::new("card = [{ vram = '4GiB' }]");
    assert_says(&said(&ask(&small, "--need 7GiB", "completion", "-c 512")), &["give --need auto"]);
    let beyond = ask(&small, "--need 2GiB", "completion", "-c 512 -nkvo");
    assert_says(&said(&beyond), &["of its 17 layers) is in RAM", "The rest of the model takes"]);
}

#[test]
fn the_users_margin_is_each_cards_own_and_replaces_ours() {
    let two = Bench::new("card = [{ vram = '9GiB' }, { vram = '4GiB' }]");
    let whole = ask(&two, "--need auto", "completion", "-c 512 -fitt 1024,7000");
    assert_has(&whole, "placement.fit = 'whole'");

    for (cards, width, margins) in [
        ("{ vram = '4GiB' }", 4096, "256"),
        ("{ vram = '600MiB' }", 1024, "256"),
        ("{ vram = '300MiB' }, { vram = '600MiB' }", 1024, "1024,256"),
    ] {
        let (bench, arguments) =
            (Bench::new(&format!("card = [{cards}]")), format!("-c 512 -fitt {margins}"));
        let model = bench.hollow_model(16, width);
        let mut bare = bench.llama("llama-fit-params", &format!("{arguments} -m"));
        let bare = crate::common::run(bare.arg(&model)).out;
        let ours = pick(&bench, "--need auto", "completion", &model, &arguments).json();
        let layers = ours["placement"]["layers_on_gpu"].to_string();
        let split = if margins.contains(',') { format!(" -ts 0,{layers}") } else { String::new() };
        assert_eq!(bare.trim(), format!("-c 512 -ngl {layers}{split}"), "{cards}");
    }
}

#[test]
fn what_runs_bare_on_a_full_card_is_not_refused() {
    let full = Bench::new("card = [{ vram = '492MiB' }]");
    assert_has(&ask(&full, "--need auto", "completion", "-c 512"), "placement.fit = 'cpu'");
    assert_has(
        &ask(&full, "--need auto --spill never", "completion", "-c 512"),
        "placement = 'null'",
    );

    let first_is_leased = Bench::on_machine(
        "lease = [{ bytes = '8GiB', service = true }]",
        "card = [{ vram = '8GiB' }, { vram = '5GiB' }, { vram = '5GiB' }]",
    );
    let split = ask(&first_is_leased, "--need auto", "completion", "-c 512 -ts 0,1,1");
    let shares = shares(&split["placement"]["gpus"]);
    assert!(shares.len() == 2 && shares.iter().all(|it| (3000..4400).contains(it)), "{split:#}");
}

#[test]
fn a_sound_model_that_fails_to_be_sized_is_not_run_to_learn_why() {
    let bench = Bench::new("card = [{}]");
    let real = |name: &str| tool(&format!("llama/bin/llama-{name}"));
    let listing = format!("[ $1 = --list-devices ] && exec {} $1", real("server").display());
    let fails = "[ $1 = --help ] && exit; echo 'error: failed to load model' >&2; exit 1";
    let notes = format!("{} \"$@\" 2>&1 | tee $0.log >&2", real("tokenize").display());
    let [server, _, tokenize] =
        [("server", &*listing), ("fit-params", fails), ("tokenize", &notes)].map(|(name, it)| {
            executable(&bench.stage, &format!("llama-{name}"), &format!("#!/bin/sh\n{it}"))
        });
    let mut run = bench.whichgpu("run --timeout 120 --need auto --");
    let ran = crate::common::run(run.arg(server).arg("-m").arg(bench.model(2, 256)));
    assert_says(&ran.err, &["llama-fit-params failed", "Give a size"]);
    let log = std::fs::read(tokenize.with_extension("log")).unwrap();
    assert_says(&String::from_utf8_lossy(&log), &["vocab only - skipping tensors"]);
}

/// The MiB in each row of llama.cpp's table for a model as a pick sets it up. The last is the RAM's.
fn rows_under(bench: &Bench, pick: &Value, model: &Path, arguments: &str) -> Vec<u64> {
    let mut sizer = bench.llama("llama-fit-params", &format!("-fitp on {arguments} -m"));
    let settings = pick["environment"].as_object().unwrap();
    sizer.arg(model).envs(settings.iter().map(|(name, it)| (name, it.as_str().unwrap())));
    let sum = |row: &str| row.split_whitespace().filter_map(|it| it.parse::<u64>().ok()).sum();
    crate::common::run(&mut sizer).out.lines().map(sum).collect()
}

#[test]
fn the_ram_that_options_keep_a_model_in_is_leased_at_the_context_that_it_gets() {
    let bench = Bench::new("card = [{}]");
    let model = bench.hollow_model(8, 1024);
    for arguments in ["-ngl 3", "-ngl 0", "-nkvo"] {
        let pick = pick(&bench, "--need auto", "completion", &model, arguments).json();
        assert_has(&pick, "placement.context_tokens = 32768");
        let taken = rows_under(&bench, &pick, &model, arguments).pop();
        assert_eq!(pick["placement"]["host_bytes"].as_u64().map(|it| it >> 20), taken);
    }
}

#[test]
fn slots_get_at_least_the_context_that_this_build_gives_them_bare() {
    let bench = Bench::new("card = [{ vram = '2304MiB' }]");
    let model = bench.hollow_model(16, 1024);
    for arguments in ["-np 8", "-np 8 -ngl 99", "-np 7", "-np 32"] {
        let mut bare = bench.llama("llama-fit-params", &format!("{arguments} -m"));
        let bare = crate::common::run(bare.arg(&model)).out;
        let pick = pick(&bench, "--need auto", "completion", &model, arguments).json();
        assert_has(&pick, "placement.fit = 'whole'");
        let tokens = pick["placement"]["context_tokens"].as_u64().unwrap();
        assert!(tokens >= bare.split(' ').nth(1).unwrap().parse().unwrap(), "{tokens}, {bare}");
        // Each slot's cache is rounded up by itself.
        let taken = rows_under(&bench, &pick, &model, arguments)[0];
        let leased = shares(&pick["placement"]["gpus"])[0];
        assert!(leased.abs_diff(taken + 192) < 16, "{arguments}: {taken} of {leased} MiB");
    }
}

#[test]
fn a_draft_is_leased_as_llama_cpp_divides_it() {
    let bench = Bench::new("card = [{ vram = '9GiB' }, { vram = '9GiB' }]");
    let draft = bench.hollow_model(2, 4096);
    let leased = |more: &str| {
        let pick = ask(&bench, "--need auto", "server", &format!("-c 512 -np 1 -ts 2,1 {more}"));
        (shares(&pick["placement"]["gpus"]), pick)
    };
    let (alone, _) = leased("");
    let (both, pick) = leased(&format!("-md {}", draft.display()));
    let rows = rows_under(&bench, &pick, &draft, "-c 512 -ts 2,1");
    assert_eq!(both, [alone[0] + rows[0], alone[1] + rows[1]]);
    assert_eq!(leased(&format!("-md {} -devd none", draft.display())).0, alone);
}

#[test]
fn room_for_a_projector_replaces_our_margin_and_costs_no_more_than_llama_cpps_own() {
    for vram in ["1500MiB", "2GiB", "3GiB"] {
        let bench = Bench::new(&format!("card = [{{ vram = '{vram}' }}]"));
        let (model, projector) = (bench.hollow_model(16, 1024), bench.stage.write("mm.gguf", "x"));
        let bare = crate::common::run(bench.llama("llama-fit-params", "-m").arg(&model)).out;
        let [_, tokens, _, layers] = bare.split_whitespace().collect::<Vec<_>>()[..] else {
            panic!("{bare}")
        };
        let arguments = format!("-np 1 --mmproj {}", projector.display());
        let ours = pick(&bench, "--need auto", "server", &model, &arguments).json();
        let ours = ["context_tokens", "layers_on_gpu"].map(|it| ours["placement"][it].as_u64());
        // Both round the context down to a multiple of 256.
        let bare = [tokens.parse::<u64>().unwrap() - 256, layers.parse().unwrap_or(17)];
        assert!(ours[0] >= Some(bare[0]) && ours[1] >= Some(bare[1]), "{ours:?}, {bare:?}");
    }
}

#[test]
fn options_that_just_fill_the_cards_are_tried_where_no_other_lease_can_suffer() {
    // The model's own buffers take 7,000 MiB.
    let placed = |leases: &str, cards: &str, program: &str, arguments: &str| {
        let bench = Bench::on_machine(leases, &format!("card = [{cards}]"));
        ask(&bench, "--need auto", program, arguments)
    };
    let pinned = "-c 1024 -ngl 99";
    let tight = placed("", "{ vram = '7050MiB' }", "completion", pinned);
    assert_eq!(shares(&tight["placement"]["gpus"]), [7050]);
    assert_says(&said(&tight), &["less than the usual room"]);
    for second in ["3200MiB", "8GiB"] {
        let two = format!("{{ vram = '4050MiB' }}, {{ vram = '{second}' }}");
        assert_has(&placed("", &two, "completion", "-c 1024 -ts 9,8"), "placement.fit = 'split'");
    }
    let small_second = "{ vram = '6900MiB' }, { vram = '650MiB' }";
    assert_has(&placed("", small_second, "completion", pinned), "placement.fit = 'split'");
    for guessed in ["--spec-type draft-mtp", "-fitt 2048"] {
        let equal = "{ vram = '3700MiB' }, { vram = '3700MiB' }";
        let split = placed("", equal, "server", &format!("{pinned} {guessed}"));
        let rows = Bench::new(&format!("card = [{equal}]"));
        let rows = rows_under(&rows, &split, &rows.hollow_model(16, 4096), pinned);
        assert!(rows.len() == 3 && rows.iter().all(|&it| it <= 3700), "{rows:?}");
    }
    assert_has(&placed("", "{ vram = '6950MiB' }", "bench", ""), "placement.fit = 'whole'");

    let service = "lease = [{ bytes = '1000MiB', service = true }]";
    for (leases, card) in [(service, "{ vram = '8050MiB' }"), ("", "{ vram = '6900MiB' }")] {
        assert_has(&placed(leases, card, "completion", pinned), "placement = 'null'");
    }
    let busy =
        placed("lease = [{ bytes = '7050MiB' }]", "{ vram = '7050MiB' }", "completion", pinned);
    assert_has(&busy, "placement = 'null'\noutlook = 'later'");
    let never_alone = "lease = [{ bytes = '20MiB', service = true }, { bytes = '1GiB' }]";
    let card = "{ vram = '7100MiB' }";
    assert_has(&placed(never_alone, card, "completion", pinned), "outlook = 'never'");
}

#[test]
fn a_model_that_is_not_downloaded_yet_gets_all_of_the_cards_that_have_no_lease() {
    let ask = |bench: &Bench, options: &str, arguments: &str| {
        let mut pick = bench.whichgpu(&format!("{options} --timeout 120 --need auto --"));
        pick.arg(tool("llama/bin/llama-server")).env("LLAMA_CACHE", bench.stage.path("cache"));
        let arguments = format!("-mu http://127.0.0.1:1/a.gguf {arguments}");
        crate::common::run(pick.args(arguments.split_whitespace()))
    };
    let cards = "card = [{ vram = '8GiB' }, { vram = '900MiB' }]";
    let alone = Bench::new(cards);
    let granted = ask(&alone, "pick --json", "-ngl 99").json();
    assert_eq!(shares(&granted["placement"]["gpus"]), [8192, 900]);
    assert_says(&said(&granted), &["until llama.cpp has downloaded it"]);
    assert_says(&ask(&alone, "pick --spill never", "").err, &["has yet to download"]);
    for other_fault in ["--offline", "-ctk q9_9"] {
        assert_says(&ask(&alone, "pick", other_fault).err, &["llama-fit-params failed"]);
    }

    let shared = Bench::on_machine("lease = [{ bytes = '1GiB' }]", cards);
    assert_eq!(shares(&ask(&shared, "pick --json", "").json()["placement"]["gpus"]), [900]);
    assert_eq!(ask(&shared, "run --gpu 0 --wait=1ms", "").code, Some(124));
    assert_says(&ask(&beside_a_service(), "run --wait", "").err, &["has yet to download"]);
}

#[test]
fn a_model_is_sized_behind_wrappers_that_cannot_change_what_its_build_finds() {
    let bench = Bench::new("card = [{}]");
    let behind = |wrappers: &str| {
        let mut pick =
            bench.whichgpu(&format!("pick --timeout 120 --json --need auto -- {wrappers}"));
        crate::common::run(
            pick.arg(tool("llama/bin/llama-server")).arg("-m").arg(bench.model(2, 256)),
        )
    };
    let sized = behind("timeout -s KILL 5 taskset f env LLAMA_ARG_CTX_SIZE=512").json();
    assert_has(&sized, "placement = { fit = 'whole', context_tokens = 512 }");
    for wrappers in ["env LD_LIBRARY_PATH=/opt/lib", "env -i", "timeout 5 sh"] {
        assert_says(&behind(wrappers).err, &["--runtime PATH"]);
    }
    // A pick is applied to the line as it stands, with its `env`.
    let held = behind("env LLAMA_ARG_N_GPU_LAYERS=auto").json();
    assert_eq!(held["appended_arguments"], json!(["-ngl", "3"]));

    let mut run = bench.whichgpu("run --timeout 120 --need auto -- env -C");
    run.arg(bench.stage.path("")).arg("OMP_NUM_THREADS=2").arg(tool("llama/bin/llama-completion"));
    let ran = crate::common::run(run.args(["-m", "2x256.gguf", "--version"]));
    assert_says(&ran.err, &["the command needs"]);
}

#[test]
fn a_refusal_advises_only_what_could_help_and_shows_what_rounding_hides() {
    let refused = |vram: &str, options: &str, arguments: &str| {
        let bench = Bench::new(&format!("card = [{{ vram = '{vram}' }}]"));
        ask(&bench, options, "completion", arguments)
    };
    let shortens =
        |vram| said(&refused(vram, "--need auto", "-ngl 99 -c 16384")).contains("shorter");
    assert_eq!(["4GiB", "8GiB"].map(shortens), [false, true]);
    for options in ["--need 4GiB", "--need 4GiB --gpu 0"] {
        let near = refused("4090MiB", options, "");
        assert_says(near["failure"].as_str().unwrap(), &["(6 MiB too little)"]);
    }
    let bench = Bench::new("card = [{}]");
    let missing =
        crate::common::run(&mut bench.whichgpu("run --need auto -- /no/llama-server -m a"));
    let mistyped = pick(&bench, "--need auto", "completion", &bench.model(2, 256), "-ctk q8");
    for (said, cause) in [(missing.err, "no program /no/llama-server"), (mistyped.err, "-ctk")] {
        assert!(said.contains(cause) && !said.contains("Give a size"), "{said}");
    }
}

#[test]
fn layers_of_unequal_sizes_are_divided_so_that_each_card_holds_its_part() {
    let bench = Bench::new("card = [{ vram = '3GiB' }, { vram = '3GiB' }]");
    // The first half of the layers keeps most of its weights in RAM.
    let options = r"-c 512 -ngl 99 -ot blk\.[0-7]\.ffn=CPU";
    let pick = ask(&bench, "--need auto", "completion", options);
    let rows = rows_under(&bench, &pick, &bench.hollow_model(16, 4096), options);
    assert_eq!(shares(&pick["placement"]["gpus"]), [rows[0] + 192, rows[1] + 192]);
}
