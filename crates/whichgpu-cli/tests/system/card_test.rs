//! `whichgpu test`'s own kernels, on dressed cards.

use std::{fs, process::Command};

use serde_json::Value;

use crate::{
    bench::Bench,
    bindings::{compile, in_repository},
    common::{self, Ran, WHICHGPU, is_valid, items},
    tool,
};

/// A small card, since the test's buffer is a quarter of it.
const SMALL: &str = "vram = '256MiB'";

fn test(bench: &Bench, arguments: &str) -> Ran {
    common::run(&mut bench.whichgpu(&format!("test --json --timeout 120 {arguments}")))
}

fn word(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The names of a route's checks that have this status.
fn checks<'a>(test: &'a Value, status: &str) -> Vec<&'a str> {
    let checks = test["checks"].as_array().unwrap().iter();
    checks.filter(|it| it["status"] == status).map(|it| word(&it["name"])).collect()
}

pub fn codes(report: &Value) -> Vec<&str> {
    report["findings"].as_array().unwrap().iter().map(|it| word(&it["code"])).collect()
}

fn statuses(report: &Value) -> Vec<String> {
    items(&report["tests"]).iter().map(|it| word(&it["status"]).to_owned()).collect()
}

#[test]
fn a_healthy_card_passes_fifty_times_in_fifty() {
    let bench = Bench::new(&format!("card = [{{ {SMALL} }}]"));
    for _ in 0..50 {
        let ran = test(&bench, "");
        let report = ran.json();
        let route = &report["tests"][0];
        assert_eq!((ran.code, codes(&report)), (Some(0), vec![]), "{}", ran.out);
        assert_eq!(
            checks(route, "passed"),
            ["fp32", "fp16", "integer-dot", "bandwidth", "host-link"]
        );
        // Only a budget gives this card's free memory.
        assert_eq!(checks(route, "not_tested"), ["matrix", "free-memory"]);
        assert_eq!(route["buffer_bytes"], 32 << 20);
        for figure in ["bandwidth_bytes_per_second", "host_link_bytes_per_second"] {
            assert!(route[figure].as_u64() > Some(0), "{figure}");
        }
    }
}

#[test]
fn a_miscompiling_driver_fails_the_checks_that_it_spoils() {
    let bench = Bench::new(&format!(
        "card = [{{ {SMALL}, fault = 'miscompile-fp16' }}, {{ {SMALL}, fault = 'miscompile-all' }}]"
    ));
    let ran = test(&bench, "");
    let report = ran.json();
    assert!(is_valid(&report));
    assert_eq!((ran.code, codes(&report)), (Some(1), vec!["compute-wrong"; 4]));
    assert_eq!(checks(&report["tests"][0], "failed"), ["fp16"]);
    assert_eq!(checks(&report["tests"][1], "failed"), ["fp32", "fp16", "integer-dot"]);
    let fixes =
        ["GGML_VK_DISABLE_F16=1", "No switch", "F16", "GGML_VK_DISABLE_INTEGER_DOT_PRODUCT=1"];
    for (finding, fix) in items(&report["findings"]).iter().zip(fixes) {
        assert!(word(&finding["fix"]).contains(fix), "{finding}");
    }
}

#[test]
fn the_text_has_a_line_for_each_check_and_then_the_findings() {
    let bench = Bench::new(&format!("card = [{{ {SMALL}, fault = 'miscompile-fp16' }}]"));
    let ran = common::run(&mut bench.whichgpu("test card --api vulkan --timeout 120"));
    let start =
        "Card 1 (pci-0000:01:00.0), vulkan: failed\n  fp32         passed\n  fp16         failed  ";
    assert!(ran.out.starts_with(start) && ran.out.ends_with("\n1 failed.\n"), "{}", ran.out);
    assert!(ran.out.contains("\nerror: compute-wrong\n"), "{}", ran.out);
    assert_eq!((ran.code, ran.err.as_str()), (Some(1), ""), "progress is for a terminal");
}

#[test]
fn a_lost_device_and_a_hang_are_named_and_the_next_card_is_still_tested() {
    let bench = Bench::new(&format!(
        "card = [{{ {SMALL}, fault = 'lose-device' }}, {{ {SMALL}, fault = 'hang' }}, {{ {SMALL} }}]"
    ));
    let ran = common::run(&mut bench.whichgpu("test --json"));
    let report = ran.json();
    assert_eq!((ran.code, codes(&report)), (Some(1), vec!["device-lost", "driver-hung"]));
    assert_eq!(statuses(&report), ["failed", "failed", "passed"]);
    crate::eventually("the workers are gone", || bench.stage.processes().is_empty());
}

#[test]
fn a_nearly_full_card_gets_a_smaller_test_or_none() {
    let bench = Bench::new("card = [{ used = '7992MiB' }, { used = '8150MiB' }]");
    let ran = test(&bench, "");
    let report = ran.json();
    assert_eq!(
        (ran.code, statuses(&report)),
        (Some(0), vec!["passed".into(), "not_tested".into()])
    );
    assert_eq!(report["tests"][0]["buffer_bytes"], 18 << 20);
    assert_eq!(report["tests"][0]["bandwidth_bytes_per_second"], Value::Null);
    assert!(word(&report["tests"][1]["reason"]).contains("a quarter of the 42 MiB available"));
}

#[test]
fn a_card_that_a_mask_hides_is_not_touched() {
    let bench = Bench::new(&format!("card = [{{ fault = 'lose-device' }}, {{ {SMALL} }}]"));
    let healthy = common::run(&mut bench.whichgpu("show 1 --json")).json();
    let index = healthy["gpus"][0]["views"][0]["index"].to_string();
    let mut command = bench.whichgpu("test --json --timeout 120");
    let report = common::run(command.env("GGML_VK_VISIBLE_DEVICES", index)).json();
    assert_eq!(statuses(&report), ["not_tested", "passed"]);
    assert!(word(&report["tests"][0]["reason"]).contains("GGML_VK_VISIBLE_DEVICES"));
}

/// A dressed card that the stand-in for NVML lists too, with these keys.
fn card_with_nvml(keys: &str) -> Bench {
    Bench::on_machine(
        &format!("gpu = [{{ like = 'rtx3090', seen_by = ['linux', 'nvml'], {keys} }}]"),
        &format!("card = [{{ vram = '1GiB', uuid = {:?} }}]", [0x11; 16]),
    )
}

#[test]
fn a_free_figure_that_does_not_move_fails_its_check() {
    let ran = test(&card_with_nvml("used = '23GiB'"), "--api vulkan");
    let report = ran.json();
    assert_eq!((ran.code, codes(&report)), (Some(1), vec!["memory-figure-impossible"]));
    assert_eq!(checks(&report["tests"][0], "failed"), ["free-memory"]);
}

#[test]
fn a_free_figure_that_the_systems_ram_decides_is_not_judged() {
    for (available, status) in [("1GiB", "not_tested"), ("24GiB", "failed")] {
        let bench = Bench::on_machine(
            &format!(
                "gpu = [{{ like = 'radeon780m', seen_by = ['linux'] }}]
                facts.host.ram = {{ available_bytes = '{available}', reclaimable_bytes = 0 }}"
            ),
            "card = [{ vram = '1GiB', vendor_id = 0x1002, device_id = 0x15bf, driver_id = 3 }]",
        );
        let report = test(&bench, "--api vulkan").json();
        let route = &report["tests"][0];
        assert!(checks(route, status).contains(&"free-memory"), "{report:#}");
        assert!(checks(route, "passed").contains(&"fp32"), "{report:#}");
        assert_eq!(codes(&report).is_empty(), status == "not_tested", "{report:#}");
    }
}

#[test]
fn work_that_has_just_ended_is_not_taken_for_other_work() {
    let bench = Bench::on_machine(
        "gpu = [{ like = 'rtx3090', seen_by = ['linux', 'nvml'], vram = '2GiB', nvml.utilization_percent = 0 }]
        faults.nvml = 'just-used'",
        &format!("card = [{{ vram = '1GiB', uuid = {:?} }}]", [0x11; 16]),
    );
    let ran = test(&bench, "--api vulkan");
    assert!(checks(&ran.json()["tests"][0], "passed").contains(&"bandwidth"), "{}", ran.out);
    assert!(!ran.out.contains("busy"), "{}", ran.out);
}

#[test]
fn a_card_far_below_its_nominal_bandwidth_is_a_warning_unless_it_is_busy() {
    for (percent, is_warned) in [(0, true), (80, false)] {
        let bench = card_with_nvml(&format!(
            "vram = '2GiB', used = '1GiB', nvml.utilization_percent = {percent}, \
             nvml.memory_bus = {{ width_bits = 384, clock_mhz = 9751 }}"
        ));
        let report = test(&bench, "--api vulkan").json();
        assert_eq!(report["tests"][0]["nominal_bandwidth_bytes_per_second"], 936_096_000_000_u64);
        assert!(checks(&report["tests"][0], "passed").contains(&"bandwidth"), "{report:#}");
        assert_eq!(codes(&report).contains(&"bandwidth-low"), is_warned);
    }
}

#[test]
fn cuda_that_does_not_start_fails_its_route() {
    let stage = crate::stage("gpu = [{ like = 'rtx3090' }]\nfacts.cuda.init_error = 999");
    let ran = crate::live(&stage, "test --api cuda --json");
    assert_eq!((ran.code, codes(&ran.json())), (Some(1), vec!["cuda-init-failed"]));
}

#[test]
fn a_driver_that_dies_before_it_lists_its_gpu_is_a_failure() {
    let stage = crate::stage("gpu = [{ like = 'b580' }]\nfaults.anv = 'abort'");
    let ran = crate::live(&stage, "test --json");
    assert_eq!((ran.code, codes(&ran.json())), (Some(1), vec!["driver-crashed"]));
}

#[test]
fn a_test_keeps_out_of_what_another_launch_has_leased() {
    let bench = Bench::new("card = [{ vram = '1GiB' }]");
    let beside = |launch: &str| {
        let holder = crate::Running(bench.whichgpu(launch).spawn().unwrap());
        crate::eventually("the lease is held", || {
            common::run(&mut bench.whichgpu("leases --json")).json()["leases"][0]["pid"]
                == holder.0.id()
        });
        test(&bench, "").json()["tests"][0].clone()
    };
    assert_eq!(beside("run --need 824MiB -- sleep 600")["buffer_bytes"], 18 << 20);
    let refused = beside("run --exclusive -- sleep 600");
    assert_eq!(refused["status"], "not_tested");
    assert!(word(&refused["reason"]).contains("exclusively"), "{refused}");
}

#[test]
fn a_link_below_the_cards_is_a_warning() {
    let bench = Bench::new(&format!("card = [{{ {SMALL} }}, {{ {SMALL} }}]"));
    // Both links are faster than this machine's memory, so the measured speed cannot belie them.
    for (bus, width) in [(1, "16"), (2, "32")] {
        for (name, text) in [
            ("current_link_width", width),
            ("max_link_width", "32"),
            ("current_link_speed", "64.0 GT/s PCIe"),
            ("max_link_speed", "64.0 GT/s PCIe"),
        ] {
            bench.stage.write(&format!("root/sys/bus/pci/devices/0000:0{bus}:00.0/{name}"), text);
        }
    }
    let ran = test(&bench, "");
    let report = ran.json();
    assert_eq!((ran.code, codes(&report)), (Some(0), vec!["link-degraded"]));
    assert_eq!(report["findings"][0]["gpu"], report["tests"][0]["gpu"]);
    assert_eq!(report["tests"][1]["pcie"]["width"], 32);
}

#[test]
fn a_card_that_is_newer_than_its_slot_is_no_fault_of_the_link() {
    for (slot, expected) in [("32.0", "info link-degraded"), ("64.0", "warning link-degraded")] {
        let bench = Bench::new(&format!("card = [{{ {SMALL} }}]"));
        let port = "root/sys/devices/pci0000:00/0000:00:01.0";
        bench.stage.write(&format!("{port}/max_link_speed"), format!("{slot} GT/s PCIe"));
        for (name, text) in [
            ("current_link_width", "32"),
            ("max_link_width", "32"),
            ("current_link_speed", "32.0 GT/s PCIe"),
            ("max_link_speed", "64.0 GT/s PCIe"),
        ] {
            bench.stage.write(&format!("{port}/0000:01:00.0/{name}"), text);
        }
        let listed = bench.stage.path("root/sys/bus/pci/devices/0000:01:00.0");
        std::os::unix::fs::symlink(bench.stage.path(port).join("0000:01:00.0"), listed).unwrap();
        assert_eq!(common::findings(&test(&bench, "").json()), [expected]);
    }
}

#[test]
fn nvml_tells_a_card_that_is_newer_than_its_slot_from_a_degraded_link() {
    for (now, slot, expected) in
        [(5, 5, &["info link-degraded"][..]), (5, 6, &["warning link-degraded"]), (6, 6, &[])]
    {
        let bench = card_with_nvml(&format!(
            "nvml.memory = 'null', nvml.link = {{ width = 32, max_width = 32, \
             generation = {now}, slot_generation = {slot}, card_generation = 6 }}"
        ));
        let report = test(&bench, "--api vulkan").json();
        assert_eq!(report["tests"][0]["pcie"]["generation"], now, "{report:#}");
        assert_eq!(common::findings(&report), expected, "generation {now} in a slot of {slot}");
    }
}

/// On threads, the test also tears down, so the layer would report any object that is left.
#[test]
fn a_c_program_tests_cards_and_the_validation_layer_is_silent() {
    let program = compile(
        "test_gpus",
        "cc -std=c99 crates/whichgpu-c/tests/test_gpus.c $(pkg-config --cflags --libs whichgpu)",
    );
    let bench = Bench::new(&format!("card = [{{ {SMALL}, cooperative_matrices = true }}]"));
    let mut on_threads = bench.command(&program, "");
    bench.validate(&mut on_threads);
    let ran = common::run(&mut on_threads);
    let said = ran.out + &ran.err;
    assert!(said.contains("1 passed, 0 failed\n"), "{said}");
    assert!(said.contains(r#""name":"matrix","status":"passed""#), "{said}");
    assert!(said.contains("Validation Information"), "the layer did not load: {said}");
    assert!(!said.contains("Validation Error") && !said.contains("Validation Warning"), "{said}");

    let lost = Bench::new("card = [{ fault = 'lose-device' }]");
    let ran = common::run(&mut lost.command(&program, WHICHGPU));
    assert!(ran.out.starts_with("0 passed, 1 failed\n"), "{}", ran.out);
}

#[test]
fn the_compiled_shaders_match_their_sources() {
    let shaders = in_repository("crates/whichgpu/src/probe/compute_test/shaders");
    let fresh = tempfile::tempdir().unwrap();
    let mut script = Command::new(shaders.join("compile"));
    assert!(script.arg(tool("shaders/bin/glslc")).arg(fresh.path()).status().unwrap().success());
    let compiled: Vec<_> = fs::read_dir(fresh.path()).unwrap().map(Result::unwrap).collect();
    assert!(!compiled.is_empty());
    for file in compiled {
        let committed = fs::read(shaders.join(file.file_name())).unwrap();
        assert!(fs::read(file.path()).unwrap() == committed, "run shaders/compile: {file:?}");
    }
}
