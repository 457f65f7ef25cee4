//! `run`, and `pick` under real shells.

use std::{
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, process::ExitStatusExt},
    process::Command,
};

use crate::{
    command,
    common::{self, WHICHGPU},
    executable, live, stage,
};

#[test]
fn run_becomes_the_command_with_its_arguments_untouched() {
    let stage = stage("gpu = [{ like = 'rtx3090' }]");
    let script = r#"echo "$$ $CUDA_VISIBLE_DEVICES $(cat /proc/$$/task/$$/children | wc -w)"; printf '[%s]' "$@"; exit 7"#;
    let mut run = command(&stage, "run -- sh -c");
    run.args([script, "sh", "--json", "a b", "", "--"]).arg(OsStr::from_bytes(b"\xff"));
    let child = run
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let pid = child.id();
    let output = child.wait_with_output().unwrap();
    // Its only child is the one that counts them: no worker is left to it.
    let expected = [
        format!("{pid} GPU-11111111-1111-1111-1111-111111111111 1\n[--json][a b][][--][")
            .as_bytes(),
        b"\xff]",
    ]
    .concat();
    assert_eq!((output.status.code(), output.stdout), (Some(7), expected));
    assert_eq!(String::from_utf8(output.stderr).unwrap().lines().count(), 1);
    assert_eq!(
        command(&stage, "run -- sh -c").arg("kill $$").output().unwrap().status.signal(),
        Some(15)
    );
}

#[test]
fn a_mask_that_env_sets_is_narrowed_as_if_it_were_set_before_the_launch() {
    let stage = stage(
        "gpu = [{ like = 'rtx3090' }, { like = 'rtx3090', used = '8GiB' }, { like = 'rtx3090', used = '4GiB' }]",
    );
    let uuids: Vec<_> = common::items(&live(&stage, "--json").json()["gpus"])
        .iter()
        .map(|it| it["uuid"].as_str().unwrap().to_owned())
        .collect();
    let shown = |outer: &str, wrappers: &str| {
        let line = format!("run --need 1GiB {wrappers} printenv CUDA_VISIBLE_DEVICES");
        common::run(command(&stage, &line).env("CUDA_VISIBLE_DEVICES", outer)).out
    };
    for (outer, wrappers, row) in [
        ("0,1,2", "-- env CUDA_VISIBLE_DEVICES=1", 1),
        ("0,1,2", "env CUDA_VISIBLE_DEVICES=1,2", 2),
        ("0,1,2", "-- nice -n 1 env A=1 env CUDA_VISIBLE_DEVICES=1", 1),
        ("1", "-- env -u CUDA_VISIBLE_DEVICES", 0),
    ] {
        assert_eq!(shown(outer, wrappers).trim(), uuids[row], "{wrappers}");
    }
    let picked = live(&stage, "pick --shell sh -- env CUDA_VISIBLE_DEVICES=1 true");
    assert!(picked.err.contains("changes CUDA_VISIBLE_DEVICES itself"), "{}", picked.err);
    assert_eq!(live(&stage, "run --gpu 0 -- env CUDA_VISIBLE_DEVICES=1 true").code, Some(125));

    let in_a_shell =
        common::run(command(&stage, "run -- sh -c").arg("CUDA_VISIBLE_DEVICES=1 true"));
    assert!(in_a_shell.err.contains("changes CUDA_VISIBLE_DEVICES itself"), "{}", in_a_shell.err);
}

#[test]
fn a_command_with_a_cleared_environment_still_has_its_masks_and_its_lease() {
    let stage = stage("gpu = [{ like = 'rtx3090' }]");
    let mut run = command(&stage, "run --need 1GiB -- env -i");
    // All but these are the made-up machine's.
    let is_dropped = |name: &str| ["HOME", "PATH"].contains(&name) || name.starts_with("WHICHGPU_");
    let kept: Vec<_> = (run.get_envs())
        .filter(|(name, _)| !is_dropped(name.to_str().unwrap()))
        .map(|(name, it)| format!("{}={}", name.display(), it.unwrap().display()))
        .collect();
    let script = format!("echo ${{HOME-none}} $CUDA_VISIBLE_DEVICES; {WHICHGPU} leases");
    let ran = common::run(run.args(kept).args(["sh", "-c", &script]));
    assert!(ran.out.starts_with("none GPU-1111") && ran.out.contains("1.0 GiB"), "{}", ran.out);
}

#[test]
fn runs_own_failures_are_those_of_env() {
    let stage = stage("gpu = [{ like = 'rtx3090', used = '20GiB' }]");
    for (arguments, code) in [
        ("--need 8GiB -- true", 125),
        ("--gpu 5 -- true", 125),
        ("-- env -C /no/such/folder true", 125),
        ("-- /etc/passwd", 126),
        ("-- no-such-program", 127),
    ] {
        assert_eq!(live(&stage, &format!("run {arguments}")).code, Some(code), "{arguments}");
    }
}

#[test]
fn devices_are_named_from_the_commands_own_list_and_never_over_the_users() {
    let stage = stage("gpu = [{ like = 'rtx3090' }, { like = 'iris-xe' }]");
    let script = "#!/bin/sh\n[ \"$1\" = --list-devices ] && printf 'CUDA0: a (1 MiB, 1 MiB free)\\nVulkan0: b (1 MiB, 1 MiB free)\\nVulkan1: a (1 MiB, 1 MiB free)\\n' || echo \"$LLAMA_ARG_DEVICE\"";
    let server = executable(&stage, "llama-server", script);
    let named = |selection: &str, arguments: &str| {
        live(&stage, &format!("run {selection} -- {} {arguments}", server.display())).out
    };
    assert_eq!(named("--gpu 1,0", ""), "Vulkan0,CUDA0\n");
    assert_eq!(named("--gpu 1,0", "-dev none"), "\n");
    assert_eq!(named("--gpu 0", ""), "\n");
}

#[test]
fn sh_and_fish_get_each_value_exactly_and_stop_on_failure() {
    let value = r#"it's "$(echo x)" `y` \ \' ; * (z) #"#;
    // The variable that disables a crashing driver keeps what it already held.
    let crashing = stage("gpu = [{ like = 'rx6800xt' }, { like = 'b580' }]\nfaults.anv = 'crash'");
    for shell in ["sh", "fish"] {
        let mut pick = command(&crashing, &format!("pick --shell {shell}"));
        let script = common::run(pick.env("VK_LOADER_DRIVERS_DISABLE", value)).out;
        let ran = common::run(
            Command::new(shell)
                .arg("-c")
                .arg(script + "printenv VK_LOADER_DRIVERS_DISABLE ROCR_VISIBLE_DEVICES"),
        );
        assert_eq!(ran.out, format!("{value},intel_icd.json\n0\n"));
    }
    let stage = stage("gpu = [{ like = 'rx6800xt' }]");
    for (shell, line) in [
        ("sh", "eval \"$(PICK)\" && printenv GGML_VK_VISIBLE_DEVICES"),
        ("fish", "eval (PICK); and printenv GGML_VK_VISIBLE_DEVICES"),
    ] {
        let with = |need| {
            common::run(stage.command(shell).arg("-c").arg(
                line.replace("PICK", &format!("{WHICHGPU} pick --need {need} --shell {shell}")),
            ))
            .out
        };
        assert_eq!([with("1GiB"), with("1TiB")], ["0\n", ""]);
    }
}

#[test]
fn a_wrapper_script_runs_once_whatever_it_is_called() {
    let stage = stage("gpu = [{ like = 'rtx3090' }, { like = 'iris-xe' }]");
    for name in ["llama-start.sh", "llama-swap", "llama-server", "llama"] {
        let runs = stage.path(&format!("{name}.runs"));
        let wrapper = executable(
            &stage,
            name,
            &format!(
                "#!/bin/sh\n# if $1 = --list-devices\nx=$(true --list-devices)\necho ran >>{}",
                runs.display()
            ),
        );
        let ran =
            live(&stage, &format!("run --for llama.cpp --gpu 1,0 -- {} serve", wrapper.display()));
        assert_eq!((ran.code, std::fs::read_to_string(runs).unwrap().as_str()), (Some(0), "ran\n"));
    }
}

#[test]
fn the_unified_binary_is_asked_only_through_a_subcommand_that_lists() {
    let stage = stage("gpu = [{ like = 'rtx3090' }, { like = 'iris-xe' }]");
    let script = "#!/bin/sh\n[ \"$2\" = --list-devices ] && echo \"$1\" >>$0.asked && printf 'Vulkan0: b (1 MiB, 1 MiB free)\\nVulkan1: a (1 MiB, 1 MiB free)\\n' || echo \"$LLAMA_ARG_DEVICE\"";
    let llama = executable(&stage, "llama", script);
    let named = |arguments: &str| {
        live(&stage, &format!("run --gpu 1,0 -- {} {arguments}", llama.display())).out
    };
    assert_eq!(named("update"), "\n");
    assert_eq!(named("serve"), "Vulkan0,Vulkan1\n");
    assert_eq!(std::fs::read_to_string(stage.path("llama.asked")).unwrap(), "serve\n");
    assert_eq!(named("serve --device none"), "\n");
    assert_eq!(named("serve --rpc a:1"), "\n");
}

#[test]
fn an_inner_launch_drops_the_outer_ones_device_names_but_not_the_users() {
    let stage = stage("gpu = [{ like = 'rtx3090' }, { like = 'rtx3090' }]");
    let outer = format!("run --for llama.cpp --api cuda -- {WHICHGPU}");
    let inner = |selection: &str| {
        live(&stage, &format!("{outer} run {selection} -- printenv LLAMA_ARG_DEVICE"))
    };
    assert_eq!(inner("--gpu 1 --for llama.cpp --api cuda").out, "CUDA0\n");
    assert_eq!(inner("--gpu 1 --for ollama").code, Some(1), "it must be unset, not empty");
    for (shell, line) in [("sh", "eval \"$(PICK)\""), ("fish", "eval (PICK)")] {
        let line = line.replace("PICK", &format!("{WHICHGPU} pick --gpu 1 --shell {shell}"));
        let mut run = command(&stage, &format!("run --for llama.cpp --api cuda -- {shell} -c"));
        let ran = common::run(run.arg(line + "; printenv LLAMA_ARG_DEVICE || echo unset"));
        assert_eq!(ran.out, "unset\n", "{shell}");
    }
    let mut own = command(&stage, "run --for llama.cpp --api cuda -- printenv LLAMA_ARG_DEVICE");
    assert_eq!(common::run(own.env("LLAMA_ARG_DEVICE", "CUDA1")).out, "CUDA1\n");
}
