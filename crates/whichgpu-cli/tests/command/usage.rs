//! Arguments, exit statuses, and what reaches the terminal.

use std::{collections::BTreeSet, fs, path::Path, process::Stdio};

use crate::common::{Machine, feed, is_valid, replay, run, whichgpu};

const SUBCOMMANDS: [&str; 15] = [
    "builds",
    "list",
    "leases",
    "top",
    "show",
    "memory",
    "doctor",
    "pick",
    "run",
    "test",
    "record",
    "export",
    "schema",
    "completions",
    "man",
];

#[test]
fn this_machine_gets_an_answer_with_or_without_a_gpu() {
    let ran = run(&mut whichgpu("--json"));
    assert_eq!(
        (ran.code, &ran.json()["origin"], &ran.json()["isolated"]),
        (Some(0), &"live".into(), &true.into())
    );
    let none = replay(&Machine::parse("facts.vulkan = 'null'"), "");
    assert_eq!(
        (none.code, none.out.as_str()),
        (Some(0), "No GPU found. Looked in: linux (ok), nvml (absent), vulkan (absent).\n")
    );
}

#[test]
fn the_views_for_people() {
    let h100 = Machine::named("h100-with-everything");
    insta::assert_snapshot!("show", replay(&h100, "show").out);
    insta::assert_snapshot!(
        "doctor",
        replay(&Machine::named("h100-whose-vulkan-driver-lacks-a-library"), "doctor").out
    );
    let mixed = Machine::named("need-takes-the-fewest-gpus");
    insta::assert_snapshot!("pick", replay(&mixed, "pick --need 6GiB").out);
    insta::assert_snapshot!("memory", replay(&mixed, "memory 780m --processes").out);
    insta::assert_snapshot!(
        "doctor-of-a-log",
        crate::common::from(include_str!("../samples/made-up.log"), "doctor").out
    );
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let machine = Machine::parse(
        r#"gpu = [{ like = "rx6800xt", name = "a\u001b[2J\r\n\u009b\u202e\u007fb", radv.driver_name = "\u0007" }]"#,
    );
    for arguments in [
        "",
        "--all",
        "show",
        "memory",
        "doctor",
        "pick",
        "pick --need 1TiB",
        "show nothing",
        "--json",
        "record",
        "export prometheus",
    ] {
        // Forced colour keeps escapes that a pipe would lose, so only ours may be there.
        let ran = feed(
            whichgpu(&format!("--from - {arguments}"))
                .env("CLICOLOR_FORCE", "1")
                .env_remove("NO_COLOR"),
            machine.recording().as_bytes(),
        );
        let text = (ran.out + &ran.err)
            .replace("\x1b[1m", "")
            .replace("\x1b[2m", "")
            .replace("\x1b[0m", "");
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{arguments}: {text:?}"
        );
    }
    assert_eq!(
        replay(&machine, "--json").json()["gpus"][0]["name"],
        "a\x1b[2J\r\n\u{9b}\u{202e}\x7fb (RADV)"
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = whichgpu("schema").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn bad_usage_has_its_status_and_its_cause() {
    let machine = Machine::named("healthy-intel");
    for (arguments, code, cause) in [
        ("--timeout 0", 2, "above 0"),
        ("--timeout nan", 2, "above 0"),
        ("show 7", 2, "no GPU matches"),
        ("memory --watch", 2, "does not change"),
        ("top", 2, "has no leases"),
        ("pick --need 20", 2, "ambiguous"),
        ("pick --gpu 0,b580", 2, "already named"),
        ("pick --for cuda --api vulkan", 2, "cannot use"),
        ("pick --need 1TiB", 1, "nearest"),
        ("doctor --runtime x", 2, "give its log"),
        ("run -- true", 125, "cannot use --from"),
        ("run --need 20 -- true", 125, "ambiguous"),
    ] {
        let ran = replay(&machine, arguments);
        assert!(ran.code == Some(code) && ran.err.contains(cause), "{arguments}: {ran:?}");
    }
}

#[test]
fn any_failed_pick_for_a_shell_prints_a_command_that_fails() {
    let machine = Machine::named("healthy-intel");
    for arguments in ["--need 1TiB", "--need 20", "--gpu nothing", "--bogus"] {
        assert_eq!(replay(&machine, &format!("pick {arguments} --shell sh")).out, "false\n");
        assert!(
            replay(&machine, &format!("pick {arguments} --shell=powershell"))
                .out
                .starts_with("throw")
        );
    }
}

#[test]
fn every_subcommand_has_examples_a_manual_section_and_completions() {
    let (manual, completions) =
        (run(&mut whichgpu("man")).out, run(&mut whichgpu("completions fish")).out);
    for name in SUBCOMMANDS {
        assert!(
            run(&mut whichgpu(&format!("{name} --help"))).out.contains("Examples:\n  "),
            "{name}"
        );
        assert!(
            manual.contains(&format!("WHICHGPU {}", name.to_uppercase()))
                && completions.contains(name),
            "{name}"
        );
    }
    assert_eq!(
        run(&mut whichgpu("--version")).out.trim(),
        format!("whichgpu {}", env!("CARGO_PKG_VERSION"))
    );
}

#[test]
fn the_schema_admits_new_keys_and_values_but_no_other_type() {
    let mut report = replay(&Machine::named("healthy-amd"), "--json").json();
    report["gpus"][0]["kind"] = "quantum".into();
    report["gpus"][0]["new"] = 1.into();
    assert!(is_valid(&report));
    report["gpus"][0]["memory"]["free_bytes"] = "plenty".into();
    assert!(!is_valid(&report));
}

/// The word after each "`whichgpu " in the files under `path`.
fn commands_named_under(path: &Path) -> BTreeSet<String> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flat_map(|it| commands_named_under(&it.unwrap().path())).collect();
    }
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let word = |rest: &str| rest.chars().take_while(char::is_ascii_lowercase).collect::<String>();
    text.split("`whichgpu ").skip(1).map(word).filter(|it| !it.is_empty()).collect()
}

#[test]
fn the_librarys_advice_names_only_commands_that_exist() {
    let named =
        commands_named_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../whichgpu/src"));
    assert!(named.contains("doctor"));
    for name in named {
        assert_eq!(run(&mut whichgpu(&format!("{name} --help"))).code, Some(0), "whichgpu {name}");
    }
}
