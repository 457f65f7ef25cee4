//! `doctor` on the logs and processes of the real llama.cpp and whisper.cpp.

use std::{fs, os::unix::fs::symlink, process::Stdio};

use serde_json::Value;

use crate::{
    Running,
    bench::Bench,
    common::{self, findings, from},
    eventually, tool,
};

/// Starts `llama-server` and waits until it has placed the model, or exits. Gives `doctor`'s reports on its log
/// and on the machine, and a recording.
fn serve(card: &str, arguments: &str, variables: &[(&str, &str)]) -> (Value, Value, String) {
    let bench = Bench::new(&format!("card = [{{ {card} }}]"));
    let (log, socket) = (bench.stage.path("log"), bench.stage.path("s.sock"));
    let mut command = bench.llama("llama-server", &format!("-lv 4 -t 1 --no-warmup {arguments}"));
    command.arg("-m").arg(bench.model(2, 256)).arg("--host").arg(socket);
    command.envs(variables.iter().copied()).stdout(Stdio::null());
    let mut server = Running(command.stderr(fs::File::create(&log).unwrap()).spawn().unwrap());
    let text = || String::from_utf8_lossy(&fs::read(&log).unwrap()).into_owned();
    eventually("the server was ready", || {
        server.0.try_wait().unwrap().is_some() || text().contains("initializing slots")
    });
    let (pid, processes) = (server.0.id().to_string(), bench.stage.path("root/proc"));
    fs::create_dir_all(&processes).unwrap();
    symlink(format!("/proc/{pid}"), processes.join(pid)).unwrap();
    let live = common::run(&mut bench.whichgpu("doctor --json")).json();
    (from(text(), "doctor --json").json(), live, common::run(&mut bench.whichgpu("record")).out)
}

fn alarms(report: &Value) -> Vec<String> {
    // A dressed card hides its cooperative matrices.
    let matters = |it: &String| !it.starts_with("info") && !it.ends_with("fast-path-disabled");
    findings(report).into_iter().filter(matters).collect()
}

#[test]
fn a_full_offload_is_seen_in_the_log_and_in_the_process() {
    let (logged, live, recording) = serve("", "-c 256", &[]);
    assert_eq!(logged["diagnosis"]["answer"], "All 3 layers of the model are on Vulkan0.");
    assert_eq!(alarms(&live), [""; 0]);
    let replayed = from(&recording, "doctor --json").json();
    for report in [&live, &replayed] {
        assert_eq!(report["diagnosis"]["servers"][0]["gpus"][0], live["gpus"][0]["id"], "{report}");
    }
    assert!(replayed["diagnosis"]["servers"][0]["pid"].is_null() && !recording.contains(".gguf"));
}

#[test]
fn a_hidden_gpu_is_seen_in_the_log_and_in_the_process() {
    let (logged, live, _) = serve("", "-c 256", &[("GGML_VK_VISIBLE_DEVICES", "")]);
    assert_eq!(alarms(&logged), ["warning model-on-cpu"]);
    assert_eq!(alarms(&live), ["warning model-on-cpu"]);
    assert!(live["diagnosis"]["answer"].to_string().contains("GGML_VK_VISIBLE_DEVICES=''"));
}

#[test]
fn a_server_that_was_told_to_use_the_cpu_is_no_fault() {
    let (_, live, _) = serve("", "-c 256 -ngl 0", &[("GGML_VK_VISIBLE_DEVICES", "")]);
    assert_eq!(alarms(&live), [""; 0]);
    assert!(live["diagnosis"]["answer"].to_string().contains("was told to"));
}

#[test]
fn a_card_that_is_too_small_gives_a_partial_offload_or_runs_out() {
    let (fitted, ..) = serve(r#"vram = "1GiB""#, "-c 32768 -np 1 -ub 32 --fit-target 975", &[]);
    assert_eq!(alarms(&fitted), ["warning partial-offload"], "{fitted}");
    let (forced, ..) =
        serve(r#"vram = "1GiB", used = "1000MiB""#, "-c 32768 -ngl 99 -fit off", &[]);
    assert_eq!(alarms(&forced), ["error out-of-memory"], "{forced}");
}

#[test]
fn an_idle_ollama_is_no_fault_and_a_busy_one_is_judged_by_its_log() {
    let stage = crate::stage("gpu = [{ like = 'rtx3090' }]");
    stage.write("root/proc/70/cmdline", "/usr/bin/ollama\0serve\0");
    stage.write("root/proc/70/fd/2", "msg=\"inference compute\" library=CUDA name=CUDA0 description=\"NVIDIA GeForce RTX 3090\"\n\
        msg=\"offloaded 5/17 layers to GPU\"\nmsg=\"model weights\" device=CUDA0\n");
    let idle = crate::live(&stage, "doctor --json").json();
    assert_eq!(idle["diagnosis"]["answer"], "The ollama server (process 70) has no model loaded.");

    stage.write("root/proc/71/cmdline", "/usr/bin/ollama\0runner\0--model\0/models/a\0");
    stage.write("root/proc/71/status", "PPid:\t70\n");
    let busy = crate::live(&stage, "doctor --json").json();
    assert_eq!(alarms(&busy), ["warning partial-offload"]);
    assert!(busy["diagnosis"]["not_run"].to_string().contains("may not be read"));
    let recording = crate::live(&stage, "record").out;
    assert!(!recording.contains("layers to GPU") && !recording.contains("/models/a"));
    assert_eq!(alarms(&from(recording, "doctor --json").json()), ["warning partial-offload"]);
}

#[test]
fn whisper_is_seen_on_the_cpu_unless_that_was_asked() {
    let bench = Bench::new("card = [{}]");
    let judge = |program: std::path::PathBuf, more: &str| {
        let arguments = format!("{} {more}", bench.whisper_arguments());
        from(common::run(&mut bench.command(program, &arguments)).err, "doctor --json").json()
    };
    assert_eq!(alarms(&judge(tool("whisper/bin/whisper-cli"), "")), ["warning model-on-cpu"]);
    assert_eq!(alarms(&judge(tool("whisper/bin/whisper-cli"), "-ng")), [""; 0]);
}

/// A process that maps `mapped` of a model of 8 GiB, and has CUDA's library.
fn stage_server(stage: &test_machines::Stage, pid: u32, model: &str, mapped: u64, parent: u32) {
    let folder = format!("root/proc/{pid}");
    stage.write(&format!("{folder}/cmdline"), format!("llama-server\0-m\0/{model}\0"));
    stage.write(&format!("{folder}/status"), format!("PPid:\t{parent}\n"));
    stage.write(
        &format!("{folder}/maps"),
        format!("0-{mapped:x} r--s 0 0:0 1 /{model}\n0-1 r-xp 0 0:0 2 /lib/libcuda.so.1\n"),
    );
    stage.write(&format!("{folder}/root/{model}"), "");
    let file = fs::File::options().write(true).open(stage.path(&format!("{folder}/root/{model}")));
    file.unwrap().set_len(8 << 30).unwrap();
    fs::create_dir(stage.path(&format!("{folder}/fd"))).unwrap();
}

#[test]
fn a_routers_children_are_judged_apart_and_a_spill_names_who_holds_the_memory() {
    let processes = "[{ pid = 81, bytes = '9GiB' }, { pid = 83, bytes = '4GiB' }, { pid = 99, bytes = '10GiB' }]";
    let stage = crate::stage(&format!(
        "gpu = [{{ like = 'rtx3090', used = '23GiB' }}]\nprocesses = {processes}"
    ));
    stage.write("root/proc/80/cmdline", "llama-server\0");
    for (pid, model, mapped) in
        [(81, "whole.gguf", 1 << 28), (82, "blind.gguf", 8 << 30), (83, "half.gguf", 5 << 30)]
    {
        stage_server(&stage, pid, model, mapped, 80);
    }
    for pid in [81, 83] {
        symlink("/dev/nvidia0", stage.path(&format!("root/proc/{pid}/fd/9"))).unwrap();
    }
    let report = crate::live(&stage, "doctor --json").json();
    assert_eq!(alarms(&report), ["warning model-on-cpu", "warning partial-offload"], "{report}");
    let said = report["findings"].to_string();
    for text in [
        "process 82 (blind.gguf) runs its model on the CPU",
        "process 83 (half.gguf) has at least 4.0 GiB",
        "process 99 holds 10.0 GiB",
    ] {
        assert!(said.contains(text), "{said}");
    }
    assert!(!crate::live(&stage, "record").out.contains("gguf"));
}

#[test]
fn an_ollama_with_no_gpu_backend_is_told_so_before_any_load() {
    let stage = crate::stage("gpu = [{ like = 'rtx3090' }]");
    stage.write("root/proc/70/cmdline", "ollama\0serve\0");
    symlink("/usr/bin/ollama", stage.path("root/proc/70/exe")).unwrap();
    stage.write("root/proc/70/root/usr/bin/ollama", "");
    stage.write("root/proc/70/root/usr/lib/ollama/libggml-base.so", "");
    let report = crate::live(&stage, "doctor --json").json();
    assert_eq!(alarms(&report), ["error runtime-lacks-gpu"]);
    assert!(report["diagnosis"]["answer"].to_string().contains("its build has no GPU backend"));
    stage.write("root/proc/70/root/usr/lib/ollama/cuda_v13/libggml-cuda.so", "");
    assert_eq!(alarms(&crate::live(&stage, "doctor --json").json()), [""; 0]);
}

#[test]
fn a_spill_that_run_planned_is_not_one_that_the_user_asked_for() {
    let was_asked_for = |variables: &str| {
        let stage = crate::stage("gpu = [{ like = 'rtx3090' }]");
        stage.write("root/proc/70/cmdline", "/usr/bin/llama-server\0-m\0/models/a.gguf\0");
        stage.write("root/proc/70/environ", variables);
        let recording: String = crate::live(&stage, "record").out.split_whitespace().collect();
        recording.contains(r#""asked_for_part":true"#)
    };
    assert!(was_asked_for("LLAMA_ARG_N_GPU_LAYERS=9\0"));
    assert!(!was_asked_for("LLAMA_ARG_N_GPU_LAYERS=9\0WHICHGPU_SET_LLAMA_ARG_N_GPU_LAYERS=9\0"));
}

#[test]
fn a_spilled_server_is_offered_only_the_options_that_would_change_it() {
    let offered = |by_run: &[&str], by_user: &str| {
        let stage = crate::stage(
            "gpu = [{ like = 'rtx3090', used = '23GiB' }]\nprocesses = [{ pid = 70, bytes = '4GiB' }]",
        );
        stage_server(&stage, 70, "half.gguf", 5 << 30, 1);
        let as_run_sets = |it| format!("LLAMA_ARG_{it}\0WHICHGPU_SET_LLAMA_ARG_{it}\0");
        let by_run = String::from_iter(by_run.iter().map(as_run_sets));
        stage.write("root/proc/70/environ", by_run + by_user);
        let report = crate::live(&stage, "doctor --json").json();
        assert_eq!(alarms(&report), ["warning partial-offload"], "{report}");
        let replayed = from(crate::live(&stage, "record").out, "doctor --json").json();
        let fix = report["findings"][0]["fix"].as_str().unwrap();
        assert_eq!(replayed["findings"][0]["fix"], fix);
        assert!(fix.contains("use a smaller or a more quantised model"), "{fix}");
        Vec::from_iter(["-c 4096", "--fit-target 256"].into_iter().filter(|it| fix.contains(it)))
    };
    // `run` switches the fit off after its own plan, which the option changes.
    assert_eq!(offered(&["N_GPU_LAYERS=9", "FIT=off", "CTX_SIZE=4096"], ""), ["--fit-target 256"]);
    assert_eq!(offered(&["CTX_SIZE=4096"], "LLAMA_ARG_FIT=off\0"), [""; 0]);
    assert_eq!(offered(&["CTX_SIZE=32768"], "LLAMA_ARG_FIT=off\0"), ["-c 4096"]);
    // 0 asks for the model's own context, which is its longest.
    assert_eq!(offered(&["FIT_TARGET=256", "CTX_SIZE=0"], ""), ["-c 4096"]);
    assert_eq!(offered(&["FIT_TARGET=256,2048", "CTX_SIZE=2048"], ""), ["--fit-target 256"]);
}
