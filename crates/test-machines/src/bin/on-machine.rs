//! `on-machine TOML COMMAND...` runs a command on a staged machine, for tests that are not in Rust.

#[cfg(target_os = "linux")]
fn main() -> std::process::ExitCode {
    use test_machines::{Machine, Stage};

    let words: Vec<String> = std::env::args().skip(1).collect();
    let [machine, program, arguments @ ..] = words.as_slice() else {
        panic!("usage: on-machine TOML COMMAND...");
    };
    let machine = Machine::parse(machine);
    if let Some(system) = machine.0["system"].as_str().filter(|it| !["linux", "wsl"].contains(it)) {
        eprintln!(
            "on-machine stages only Linux. To replay a {system} machine, put it in machines/."
        );
        return 2.into();
    }
    let stage = Stage::new(&machine);
    let status = stage.command(program).args(arguments).status().unwrap();
    status.code().map_or(1, |code| code as u8).into()
}

#[cfg(not(target_os = "linux"))]
fn main() {
    panic!("machines are staged only on Linux");
}
