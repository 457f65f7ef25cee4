//! `run`, and `pick` under real shells.

use std::{
    ffi::OsStr,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt, process::ExitStatusExt},
    process::Command,
};

use crate::{
    command,
    common::{self, Machine, WHICHGPU, replay},
    live, stage,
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
fn runs_own_failures_are_those_of_env() {
    let stage = stage("gpu = [{ like = 'rtx3090', used = '20GiB' }]");
    for (arguments, code) in [
        ("--need 8GiB -- true", 125),
        ("--gpu 5 -- true", 125),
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
    let server = stage.write("llama-server", script);
    std::fs::set_permissions(&server, PermissionsExt::from_mode(0o755)).unwrap();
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
    let mut machine = Machine::named("healthy-amd");
    machine.0["facts"] = serde_json::json!({"vulkan": {"settings": {"VK_DRIVER_FILES": value}}});
    for shell in ["sh", "fish"] {
        let script = replay(&machine, &format!("pick --shell {shell}")).out;
        let ran = common::run(
            Command::new(shell)
                .arg("-c")
                .arg(script + "printenv VK_DRIVER_FILES ROCR_VISIBLE_DEVICES"),
        );
        assert_eq!(ran.out, format!("{value}\n0\n"));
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
