//! What a spill costs, and the nearest change that would avoid it.

use super::{
    CACHE, WEIGHTS,
    fit_params::{NO_GPUS, Table},
    sizer::Sizer,
};
use crate::{
    probe::host_bandwidth,
    runtimes::{
        allocation::Layout,
        asking::Asking,
        invocation::Invocation,
        llama_cpp::{
            build::Binary,
            options::{KEY_TYPE, THREADS, VALUE_TYPE},
            programs::{helper_command, withhold_users_options},
        },
        need::ModelNeed,
    },
};

/// A shorter context than this is no use to most people.
const SHORTEST_CONTEXT: u64 = 2048;
const SMALLER_CACHE: [&str; 4] = ["-ctk", "q8_0", "-ctv", "q8_0"];

/// Any other work lowers the figure, so nothing may run beside it.
pub fn host_bandwidth(sizer: &Sizer) -> Option<u64> {
    let threads = sizer.invocation.text(THREADS).and_then(|it| it.parse().ok());
    host_bandwidth::measure(threads.filter(|&it| it > 0))
}

/// Whether the build says that it has no AVX2. Its sums then set the pace, and not the RAM's bandwidth.
pub fn has_slow_cpu_code(asking: &Asking, binary: &Binary) -> bool {
    let Some(server) = binary.install.tool("llama-server") else { return false };
    // It names its CPU's features, and then exits, as nothing can be opened inside a file.
    let nowhere = server.join("none.sock");
    let mut command = helper_command(&server);
    command.args(["-v", "--offline", "-m"]).arg(&nowhere).arg("--host").arg(&nowhere);
    withhold_users_options(&mut command);
    command.envs(NO_GPUS);
    asking
        .run(command)
        .is_ok_and(|it| it.stderr.contains("SSE3 = 1") && !it.stderr.contains("AVX2 = 1"))
}

/// The options with which a model that lacks `missing` bytes would be whole. `is_whole` asks
/// llama.cpp about a context and further options.
pub fn way_to_whole(
    invocation: &Invocation,
    need: &ModelNeed,
    missing: u64,
    is_whole: impl Fn(u64, &[&str]) -> bool,
) -> Option<String> {
    let (tokens, cache) = (need.context_tokens?, need.part(CACHE));
    let cache_that_fits = cache.checked_sub(missing)?;
    let fitting_tokens =
        (u128::from(tokens) * u128::from(cache_that_fits) / u128::from(cache.max(1))) as u64;
    let shorter = || {
        // Layers fall unevenly on several cards, so the sums can promise too much.
        let mut contexts = Vec::from([8, 7, 6].map(|it| fitting_tokens / 8 * it / 1024 * 1024));
        contexts.dedup();
        contexts.retain(|it| (SHORTEST_CONTEXT..tokens).contains(it));
        contexts.into_iter().find(|&it| is_whole(it, &[])).map(|it| format!("-c {it}"))
    };
    // Eight-bit blocks take 17/32 of what half precision does.
    let may_shrink = !invocation.has(KEY_TYPE)
        && !invocation.has(VALUE_TYPE)
        && cache_that_fits >= cache / 32 * 17;
    let smaller =
        || (may_shrink && is_whole(tokens, &SMALLER_CACHE)).then(|| SMALLER_CACHE.join(" "));
    // A context that loses little is the smaller change, and otherwise the cache's type is.
    if fitting_tokens >= tokens / 4 * 3 {
        shorter().or_else(smaller)
    } else {
        smaller().or_else(shorter)
    }
}

/// The weights that one token reads on each device, and in RAM.
pub fn reads(need: &ModelNeed, layout: &Layout, table: &Table) -> Option<(Vec<u64>, u64)> {
    // What stays in RAM anyway is the embedding, of which a token reads one row.
    let spilled = need.part(WEIGHTS).saturating_sub(table.on_gpus().model);
    let Some((used, experts)) = table.experts else {
        return Some((table.devices.iter().map(|it| it.model).collect(), spilled));
    };
    // With whole layers in RAM, nothing says how much of that is experts.
    layout.gpu_layers.filter(|_| layout.gpu_layers >= need.layers)?;
    let active = |bytes: u64| (u128::from(bytes) * u128::from(used) / u128::from(experts)) as u64;
    // The dense part is on the GPUs. It is about a twentieth of such a model.
    let on_gpu = |bytes: u64| {
        active(bytes)
            + (u128::from(need.part(WEIGHTS) / 20) * u128::from(bytes)
                / u128::from(table.on_gpus().model.max(1))) as u64
    };
    Some((table.devices.iter().map(|it| on_gpu(it.model)).collect(), active(spilled)))
}
