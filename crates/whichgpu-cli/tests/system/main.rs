//! The second suite: the real probes and the real Vulkan loader on staged machines, and the real
//! programs that read our output. `.ci/system` installs those and runs it.
#![cfg(target_os = "linux")]

mod bench;
mod bindings;
mod builds;
mod card_test;
#[path = "../common/mod.rs"]
mod common;
mod doctor;
mod faults;
mod fleet;
mod invocation;
mod launch;
mod leases;
mod live;
mod manual;
mod monitor;
mod needs;
mod oracle;
mod output_test;
mod placing;
mod placing_builds;
mod placing_options;
mod privacy;
mod readers;
mod released;
mod router;
mod top;

use std::{
    path::PathBuf,
    process::Command,
    time::{Duration, Instant},
};

use common::{Ran, WHICHGPU};
use test_machines::Stage;

/// Set this where a test reads what llama.cpp prints, whose end may otherwise be lost. Leave it out
/// where only whichgpu reads that, as it must cope with the loss.
const WHOLE_LLAMA_LOG: [(&str, &str); 1] = [("STAND_IN_WHOLE_LLAMA_LOG", "1")];

/// A file of a tool that `.ci/system` installs.
fn tool(path: &str) -> PathBuf {
    let file = PathBuf::from(
        std::env::var_os("WHICHGPU_TOOLS").expect("run this suite through .ci/system"),
    )
    .join(path);
    assert!(file.exists(), "{} is missing", file.display());
    file
}

fn command(stage: &Stage, arguments: &str) -> Command {
    let mut command = stage.command(WHICHGPU);
    command.args(arguments.split_whitespace());
    command
}

fn live(stage: &Stage, arguments: &str) -> Ran {
    common::run(&mut command(stage, arguments))
}

fn stage(toml: &str) -> Stage {
    Stage::new(&common::Machine::parse(toml))
}

/// Writes a program in the stage's folder.
fn executable(stage: &Stage, name: &str, content: &str) -> PathBuf {
    // A child of another test could inherit a descriptor that we held open for writing, and the
    // system would then refuse to run the file. So a process of its own writes it.
    let (draft, path) = (stage.write(&format!("{name}.draft"), content), stage.path(name));
    assert!(Command::new("install").arg(draft).arg(&path).status().unwrap().success());
    path
}

/// Waits for something that must happen. The limit only ends a test that has already failed.
#[track_caller]
fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let limit = Instant::now() + Duration::from_secs(20);
    while !has_happened() {
        assert!(Instant::now() < limit, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A child that is ended when the test is, even by a panic.
struct Running(std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn signal(name: &str, pid: u32) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap().success()
    );
}
