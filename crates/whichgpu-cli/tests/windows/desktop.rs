//! What is particular to a Windows desktop: its windows, its counters, its HIP and its shell.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use crate::{
    Pc,
    common::{self, GIB, Machine, assert_has, findings},
    list, on_z, radeon,
    servers::{Started, alone, install},
};

#[test]
fn a_card_that_only_shows_the_desktop_is_idle() {
    let desktop = Machine::parse(
        "system = 'windows'
        gpu = [{ like = 'rtx3090' }]
        processes = [{ pid = 4242, bytes = '200MiB', draws = true }]",
    );
    let pick = |machine: &Machine| Pc::new(machine).run("pick --idle --timeout 60");
    assert_eq!(pick(&desktop).code, Some(0));
    let computing = pick(&desktop.with("processes.0.draws = false"));
    assert!(computing.code == Some(1) && computing.out.contains("computes"), "{computing:?}");
    assert_eq!(pick(&desktop.with("gpu.0.used = '8GiB'")).code, Some(1));
}

#[test]
fn a_lease_is_paid_by_its_own_processes_and_by_no_other() {
    let pc = Pc::new(&radeon());
    let mut launch = pc.command("run --timeout 60 --need 8GiB -- cmd /c");
    let own = Started::new(launch.arg(on_z(&install(&pc, "job.exe"))));
    for (pid, available) in [(4242, 13 * GIB), (own.pid, 21 * GIB)] {
        pc.change_to(&radeon().with(&format!(
            "gpu.0.pdh.dedicated_bytes = '11GiB'\nprocesses = [{{ pid = {pid}, bytes = '8GiB' }}]"
        )));
        let report = pc.run("--json --timeout 60").json();
        assert_eq!(report["gpus"][0]["memory"]["available_bytes"], available, "{pid}");
    }
}

#[test]
fn no_process_holds_more_than_its_adapter_has_in_use() {
    for (counted, shown) in [("40GiB", "3GiB"), ("2GiB", "2GiB")] {
        let pc = Pc::new(
            &radeon().with(&format!("processes = [{{ pid = 4242, bytes = '{counted}' }}]")),
        );
        assert_has(
            &pc.run("memory --processes --json --timeout 60").json(),
            &format!("gpus = [{{ processes = [{{ used_bytes = '{shown}' }}] }}]"),
        );
    }
}

#[test]
fn a_full_card_with_much_shared_use_has_spilled() {
    let full = Machine::named("a-full-windows-card-spills-into-ram");
    assert_eq!(findings(&list(&full)), ["warning memory-spilled"]);
    assert_eq!(findings(&list(&full.with("gpu.0.used = '23GiB'"))), [""; 0]);
}

#[test]
fn a_vulkan_pick_keeps_to_the_budget() {
    let pc = Pc::new(&Machine::named("vulkan-on-windows-keeps-to-the-budget"));
    let pick = |need| pc.run(&format!("pick --timeout 60 --api vulkan --need {need}")).code;
    assert_eq!([pick("3.75GiB"), pick("3GiB")], [Some(1), Some(0)]);
}

#[test]
fn a_waiter_sees_the_budget_grow() {
    let card = Machine::parse(
        "system = 'windows'
        gpu = [{ like = 'rx7900xtx', used = '20GiB' }]
        processes = [{ pid = 4242, bytes = '19GiB' }]",
    );
    let pc = Pc::new(&card);
    let mut launch =
        pc.command("run --timeout 60 --api vulkan --need 16GiB --wait=30s -- cmd /c exit 7");
    let mut waiter = launch.stderr(Stdio::piped()).spawn().unwrap();
    let mut said = String::new();
    BufReader::new(waiter.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    assert!(said.contains("waiting"), "{said}");
    pc.change_to(&card.with("gpu.0.used = '1GiB'\nprocesses = []"));
    let ended = waiter.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(7), "{}", String::from_utf8_lossy(&ended.stderr));
}

#[test]
fn a_need_beyond_what_windows_can_commit_is_a_warning() {
    let pc = Pc::new(&Machine::parse(
        "system = 'windows'\ngpu = [{ like = 'rtx3090', vram = '65536GiB' }]",
    ));
    for (need, is_warned) in [("60000GiB", true), ("1MiB", false)] {
        let ran = pc.run(&format!("pick --json --timeout 60 --api cuda --need {need}"));
        assert_eq!((ran.code, ran.out.contains("page file")), (Some(0), is_warned), "{ran:?}");
    }
}

#[test]
fn the_cure_for_running_out_of_memory_names_the_page_file() {
    let (_turn, pc) =
        (alone(), Pc::new(&Machine::named("windows-must-commit-memory-for-vram-too")));
    let log = pc.folder.path().join("server.log");
    for (line, is_named) in [
        (
            "ggml_backend_cuda_buffer_type_alloc_buffer: allocating 20000.00 MiB on device 0: cudaMalloc failed: out of memory",
            true,
        ),
        ("load_tensors: offloaded 33/33 layers to GPU", false),
    ] {
        fs::write(&log, line).unwrap();
        let ran = common::run(pc.command("doctor --json --timeout 60 --log").arg(on_z(&log)));
        assert_eq!(ran.json()["findings"].to_string().contains("page file"), is_named, "{ran:?}");
    }
}

#[test]
fn counters_that_cannot_be_read_give_their_error_and_the_group() {
    let blind = radeon().with("gpu.0.amd.heaps.0.budget_bytes = 'null'");
    let refused = list(&blind.with("faults.pdh = 'error'"))["findings"].to_string();
    assert!(refused.contains("0x800007d5") && refused.contains("Performance Monitor Users"));
    assert_eq!(findings(&list(&blind)), [""; 0]);
}

#[test]
fn hips_numbers_are_the_builds_own() {
    let (_turn, pc) =
        (alone(), Pc::new(&Machine::named("another-hip-may-number-the-gpus-otherwise")));
    let card = "AMD Radeon RX 7900 XTX (24560 MiB, 23000 MiB free)";
    let integrated = "AMD Ryzen 9 7900X 12-Core Processor (16000 MiB, 15000 MiB free)";
    for (devices, number) in [
        (format!("  ROCm0: {integrated}\n  ROCm1: {card}"), "1"),
        (format!("  ROCm0: {card}"), "0"),
    ] {
        let mut pick = pc.command("pick --json --timeout 60 --for llama.cpp --runtime");
        pick.arg(on_z(&install(&pc, "llama-server.exe"))).env("DEVICES", devices);
        let ran = common::run(&mut pick);
        assert_has(&ran.json(), &format!("environment.HIP_VISIBLE_DEVICES = '{number}'"));
        assert!(!ran.out.contains("does not list"), "{}", ran.out);
    }
    assert!(pc.run("pick --json --timeout 60").out.contains("does not list"));
}

#[test]
fn a_program_in_the_current_folder_is_pointed_out() {
    let (pc, elsewhere) = (Pc::new(&radeon()), tempfile::tempdir().unwrap());
    fs::write(pc.folder.path().join("serve.cmd"), "@exit 9").unwrap();
    let run = |program: &str, path: &std::path::Path| {
        let mut run = pc.command(&format!("run --timeout 60 -- {program}"));
        let ran = common::run(run.current_dir(pc.folder.path()).env("WINEPATH", on_z(path)));
        (ran.code, ran.err.contains(r"write .\serve"))
    };
    assert_eq!(run("serve", elsewhere.path()), (Some(127), true));
    assert_eq!(run(r".\serve", elsewhere.path()), (Some(9), false));
    assert_eq!(run("serve", pc.folder.path()), (Some(9), false));
    fs::write(elsewhere.path().join("serve.cmd"), "@exit 8").unwrap();
    assert_eq!(run("serve", elsewhere.path()), (Some(8), true));
}
