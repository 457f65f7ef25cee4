//! How a placement depends on the build of llama.cpp, with scripts that stand in for several builds.

use serde_json::Value;

use crate::{command, common, executable, placing::shares, stage};

const SERVER: &str = r#"#!/bin/sh
[ "$1" = --list-devices ] || exec echo "system_info: n_threads = 2 | CPU : $FEATURES | REPACK = 1 |" >&2
printf 'Available devices:\n  Vulkan0: GPU (24576 MiB, 23552 MiB free)\n'"#;

/// Its fit keeps 4 of 9 layers on the GPU. A log that is cut is whole when it is asked the same again.
const SIZER: &str = r#"#!/bin/sh
printf 'print_info: %s\n' 'n_ctx_train = 4096' 'n_layer = 8' 'n_embd = 2048' 'n_ff = 768' \
    "n_expert = $EXPERTS" 'n_expert_used = 0' >&2
[ "$LOG" = cut ] && mkdir "$0.$(echo "$*" | cksum)" 2>/dev/null || echo 'llama_context: n_ubatch = 512' >&2
case "$*" in
*--help*) ;;
*--version*) echo "version: $VERSION" >&2 ;;
*-fitp*'-ngl 4'* | *'-ngl 4'*-fitp*) printf 'Vulkan0 4000 100 100\nHost 5000 100 10\n' ;;
*-fitp*) printf 'Vulkan0 9000 200 100\nHost 10 0 10\n' ;;
*) echo '-c 4096 -ngl 4' ;;
esac"#;

fn placement(gpu: &str, variables: [(&str, &str); 2]) -> Value {
    let stage = stage(&format!("gpu = [{{ {gpu} }}]"));
    executable(&stage, "llama-fit-params", SIZER);
    let mut pick = command(&stage, "pick --timeout 60 --json --need auto --");
    pick.arg(executable(&stage, "llama-server", SERVER)).arg("-m").arg(stage.write("a.gguf", ""));
    common::run(pick.envs(variables)).json()["placement"].take()
}

#[test]
fn the_experts_input_is_leased_where_a_build_pads_it() {
    for (gpu, version, experts, padding) in [
        ("rtx3090", "9222 (3c585b3)", "128", 256),
        ("rtx3090", "1.0.0 (build 1, commit f5e6915)", "128", 0),
        ("rtx3090", "9222 (3c585b3)", "0", 0),
        ("rx6800xt", "9222 (3c585b3)", "128", 0),
    ] {
        let placed =
            placement(&format!("like = '{gpu}'"), [("VERSION", version), ("EXPERTS", experts)]);
        assert_eq!(shares(&placed["gpus"]), [9300 + 192 + padding], "{gpu}, {version}, {experts}");
    }
}

#[test]
fn a_log_that_ends_before_the_micro_batch_does_not_lose_the_padding() {
    let placed = placement("like = 'rtx3090'", [("LOG", "cut"), ("EXPERTS", "128")]);
    assert_eq!(shares(&placed["gpus"]), [9300 + 192 + 256]);
}

#[test]
fn no_speed_is_promised_for_a_build_without_avx2() {
    let has_range = |features| {
        let small = "like = 'rtx3090', used = '18GiB', nvml.memory_bus = { width_bits = 384, clock_mhz = 9751 }";
        let placed = placement(small, [("FEATURES", features), ("EXPERTS", "0")]);
        assert_eq!(placed["fit"], "spilled");
        !placed["tokens_per_second"].is_null()
    };
    assert_eq!(["SSE3 = 1", "SSE3 = 1 | AVX2 = 1", "NEON = 1"].map(has_range), [false, true, true]);
}
