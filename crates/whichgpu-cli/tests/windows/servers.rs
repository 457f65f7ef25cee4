//! Running servers, which `server.c` stands in for.

use std::{
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use serde_json::Value;

use crate::{
    Pc, WINE,
    common::{self, Machine, assert_has, findings, items},
    on_z, variable,
};

static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = variable("WINEPREFIX").join("server.exe");
    let mut compiler = Command::new("x86_64-w64-mingw32-gcc");
    compiler.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/windows/server.c"));
    assert!(compiler.args(["-Wall", "-Werror", "-o"]).arg(&built).status().unwrap().success());
    built
});

/// The stand-in, under this name in the PC's folder.
pub fn install(pc: &Pc, name: &str) -> PathBuf {
    let copy = pc.folder.path().join(name);
    fs::copy(&*BUILT, &copy).unwrap();
    copy
}

/// A stand-in that runs until this is dropped.
pub struct Started {
    child: Child,
    /// Its id under Wine.
    pub pid: u32,
}

impl Started {
    pub fn new(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        Self { pid: line.trim().parse().expect("it starts"), child }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.child.wait();
    }
}

/// Every test's programs run on one Wine, where `doctor` finds them all.
pub fn alone() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn desktop() -> Machine {
    Machine::parse("system = 'windows'\ngpu = [{ like = 'rtx3090', used = '6GiB' }]")
}

fn serve(pc: &Pc, name: &str) -> Command {
    let mut command = Command::new(WINE);
    command.arg(install(pc, name)).current_dir(pc.folder.path());
    command
}

/// The report, and what it says of the only server.
fn doctor(command: &mut Command) -> (Value, String) {
    let report = common::run(command).json();
    let [server] = items(&report["diagnosis"]["servers"]) else { panic!("{report:#}") };
    let summary = server["summary"].as_str().unwrap().to_owned();
    (report, summary)
}

#[test]
fn a_running_llama_cpp_is_found_with_its_model_and_its_memory() {
    let (_turn, pc) = (alone(), Pc::new(&desktop()));
    fs::File::create(pc.folder.path().join("my model.gguf")).unwrap().set_len(1 << 30).unwrap();
    let stand_in = variable("WHICHGPU_WINDOWS_BUILD").join("stand_in.dll");
    fs::copy(stand_in, pc.folder.path().join("ggml-cuda.dll")).unwrap();
    let examine = |variables: &[(&str, &str)], held: &str| {
        let mut command = serve(&pc, "llama-server.exe");
        let server = Started::new(command.args(["-m", "my model.gguf"]).envs(variables.to_vec()));
        let process = format!("processes = [{{ pid = {}, bytes = '{held}' }}]", server.pid);
        pc.change_to(&desktop().with(&process));
        let (report, summary) = doctor(&mut pc.command("doctor --json --timeout 60"));
        assert_has(&report, &format!("diagnosis.servers = [{{ pid = {} }}]", server.pid));
        assert!(!pc.run("record --timeout 60").out.contains("my model"));
        (findings(&report).contains(&"warning model-on-cpu".to_owned()), summary)
    };
    let cuda = ("LOAD", "ggml-cuda.dll");
    for (variables, held, is_fault, says) in [
        (
            &[cuda][..],
            "2GiB",
            false,
            "holds 2.0 GiB on GPU 0 (NVIDIA GeForce RTX 3090), for a model of 1.0 GiB",
        ),
        (&[], "0GiB", true, "no GPU backend"),
        (&[cuda, ("CUDA_VISIBLE_DEVICES", "-1")], "0GiB", true, "CUDA_VISIBLE_DEVICES=-1"),
        (
            &[cuda, ("LLAMA_ARG_N_GPU_LAYERS", "0")],
            "0GiB",
            false,
            "told to run its model on the CPU",
        ),
    ] {
        let (is_warned, summary) = examine(variables, held);
        assert!(is_warned == is_fault && summary.contains(says), "{summary}");
    }
}

#[test]
fn ollamas_log_counts_only_if_the_running_server_wrote_it() {
    let (_turn, pc) = (alone(), Pc::new(&desktop()));
    let _server = Started::new(serve(&pc, "ollama.exe").arg("serve"));
    fs::create_dir(pc.folder.path().join("Ollama")).unwrap();
    let log = pc.folder.path().join("Ollama/server.log");
    let found_in = |line: &str, age: Duration| {
        fs::write(&log, format!("time=2025-01-01T00:00:00.000Z level=INFO {line}")).unwrap();
        let file = fs::File::options().write(true).open(&log).unwrap();
        file.set_modified(SystemTime::now() - age).unwrap();
        // Wine sets this variable itself, so it is changed from inside.
        let folder = format!("LOCALAPPDATA={}", on_z(pc.folder.path()));
        let mut command = pc.command("run -- cmd /c set");
        command.arg(format!("{folder}&")).arg(on_z(&crate::EXECUTABLE));
        let (report, _) = doctor(command.args(["doctor", "--json", "--timeout", "60"]));
        Vec::from_iter(findings(&report).into_iter().filter(|it| it.contains(" runtime-")))
    };
    let failure = "source=runner.go:60 msg=\"failure during GPU discovery\" \
                   error=\"failed to finish discovery before timeout\"";
    let healthy = "source=runner.go:60 msg=\"discovering available GPUs...\"";
    assert_eq!(found_in(failure, Duration::ZERO), ["error runtime-discovery-failed"]);
    assert_eq!(found_in(healthy, Duration::ZERO), [""; 0], "the log shows no fault");
    let a_month = Duration::from_secs(30 * 24 * 3600);
    assert_eq!(found_in(failure, a_month), [""; 0], "the log is an earlier server's");
}
