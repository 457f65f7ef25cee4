//! Learns what a command's model needs, and its plan for less, from the `llama-fit-params` of the same build.

mod bench;
mod extras;
mod files;
mod fit_params;
mod forward;
mod padding;
mod plan;
mod sizer;
mod spill;

pub use self::{extras::DRAFT_PREFIXES, plan::plan};
use self::{
    fit_params::{FitParams, Row, Table},
    sizer::Sizer,
};
use super::{
    build::{self, Binary},
    options::*,
    programs::{helper_command, tool_of},
};
use crate::{
    runtimes::{
        allocation::HostBytes,
        asking::{Asking, HAS_FAILED},
        invocation::Invocation,
        need::{CANNOT_LOAD, Control, Growth, ModelNeed, overhead_of},
    },
    util::size::MIB,
};

const WEIGHTS: &str = "model";
const CACHE: &str = "context";
const COMPUTE: &str = "compute";
const DRAFT: &str = "draft model";
const DRAFT_ALLOWANCE: &str = "allowance for the draft";
const PROJECTOR_PART: &str = "projector";
const ADAPTERS_PART: &str = "adapters";
/// What of the user's margin the backend's overhead does not cover.
const USERS_MARGIN: &str = "rest of your --fit-target";

fn tool(asking: &Asking, binary: &Binary) -> &'static str {
    tool_of(&binary.command).or(tool_of(&asking.invocation.command)).unwrap_or("server")
}

pub fn names_a_model(invocation: &Invocation) -> bool {
    [MODEL, MODEL_URL, REPOSITORY].iter().any(|&it| invocation.has(it))
}

pub fn can_be_asked(binary: &Binary, asking: &Asking) -> bool {
    FitParams::beside(binary, asking).is_ok()
}

pub fn learn(asking: &Asking) -> Result<ModelNeed, String> {
    let binary = build::binary(asking)?;
    learn_from(asking, &binary).map_err(|why| match why.contains(HAS_FAILED) {
        // Its programs share one parser.
        true if why.contains("while handling") => {
            format!("{CANNOT_LOAD} with these options: {why}")
        }
        true => files::fault(asking, &binary).unwrap_or(why),
        false => why,
    })
}

fn learn_from(asking: &Asking, binary: &Binary) -> Result<ModelNeed, String> {
    let invocation = asking.invocation;
    let (fit_params, tool) = (FitParams::beside(binary, asking)?, tool(asking, binary));
    extras::check_can_be_sized(invocation)?;
    if tool == "bench" {
        return learn_benchmark(asking, binary, &fit_params);
    }
    if !names_a_model(invocation) {
        return Err(match tool_of(&invocation.command) {
            Some(_) => "the command names no model (-m or -hf)",
            None => "the command names no model (-m or -hf), and a script's or a shell's lines are not read",
        }
        .to_owned());
    }
    if invocation.has(CONTEXT_PER_SLOT) && !invocation.has(CONTEXT) {
        return Err(
            "--kv-unified-per-slot sizes the context by a rule of its own, unless -c is given"
                .to_owned(),
        );
    }
    let help = fit_params.help()?;
    let arguments = [
        forward::of_preset(&invocation.preset, &help),
        forward::forwarded(&invocation.command, &help),
    ]
    .concat();
    let sizer = Sizer::new(fit_params, invocation, tool, arguments.clone())?;
    let (context_tokens, least, growth) = sizer.range()?;
    let (allowance, margin) = (extras::draft_allowance(invocation), users_margin(invocation, 0));
    let rest_of_margin = margin.unwrap_or(0).saturating_sub(overhead_of(asking.brief.backend));
    let projector = extras::projector(invocation, &least.main)?;
    let others = [
        (DRAFT, least.draft.on_gpus().total(), 0),
        (DRAFT_ALLOWANCE, allowance.unwrap_or(0), extras::DRAFT_BUFFERS),
        (PROJECTOR_PART, projector.unwrap_or(0), extras::PROJECTOR_BUFFERS),
        (ADAPTERS_PART, extras::adapters(invocation)?, 0),
        (USERS_MARGIN, rest_of_margin, rest_of_margin),
    ];
    let need =
        ModelNeed { has_own_margin: margin.is_some(), ..need_of(asking, &least.main, &others) };
    // An embedding would raise its batch to a context that we set, and its compute buffers with it.
    let may_set_context = sizer.fixed_tokens.is_none() && tool != "embedding";
    let needs_own_fit = match growth {
        Growth::Unknown => true,
        Growth::Range { .. } if !may_set_context => true,
        _ => allowance.is_some(),
    };
    let control = match needs_own_fit {
        _ if !pinned_by(invocation).is_empty() => Control::Typed,
        // No margin holds a part that is sent to a device by name.
        true if !devices_of_parts(invocation).is_empty() => Control::Typed,
        true => Control::OwnFit,
        false => Control::Ours,
    };
    let shortcut = least.main.shortcut;
    Ok(ModelNeed { growth, control, context_tokens, may_set_context, arguments, shortcut, ..need })
}

fn learn_benchmark(
    asking: &Asking,
    binary: &Binary,
    fit_params: &FitParams,
) -> Result<ModelNeed, String> {
    let invocation = asking.invocation;
    let mut help = helper_command(&binary.command.program);
    help.args(&binary.command.arguments).arg("--help");
    let help =
        if invocation.has(FLASH_ATTENTION) { String::new() } else { asking.run(help)?.stdout };
    let size =
        |arguments| fit_params.table(&[arguments, fit_params.on_one_device()].concat(), false);
    let tables = bench::combinations(invocation, &help)?
        .into_iter()
        .map(size)
        .collect::<Result<Vec<_>, _>>()?;
    let largest = tables.into_iter().max_by_key(|it| it.on_gpus().total()).unwrap_or_default();
    // A test with a margin of 0 is not fitted.
    let margins =
        tests_of(invocation, FIT_TARGET).into_iter().map(|it| it.parse().unwrap_or(0_u32));
    let margin = margins.min().filter(|&it| it > 0).map(|it| u64::from(it) * MIB);
    let control = Control::Benchmark { margin };
    let need = need_of(asking, &largest, &[]);
    Ok(ModelNeed { control, is_spilled: need.is_spilled && margin.is_none(), ..need })
}

fn keeps_tensors_in_ram(invocation: &Invocation) -> bool {
    invocation.all(OVERRIDES).any(|it| it.value.to_string_lossy().contains("=CPU"))
        || invocation.is_on(EXPERTS_IN_RAM) == Some(true)
        || [EXPERT_LAYERS_IN_RAM, DENSE_LAYERS_IN_RAM]
            .iter()
            .any(|&it| invocation.is_on(it) == Some(true))
}

/// What of the host's row can be paged out, and what cannot.
fn host_bytes(invocation: &Invocation, row: Row) -> HostBytes {
    let is_mapped = match invocation.text(LOAD_MODE) {
        Some(mode) => matches!(mode, "mmap" | "auto"),
        None => invocation.is_on(MAPS) != Some(false) && invocation.is_on(LOCKS) != Some(true),
    };
    let mapped = if is_mapped { row.model } else { 0 };
    HostBytes { mapped, fixed: row.total() - mapped }
}

/// Each of the `others` is a name, its bytes, and how many of those it may never use.
fn need_of(asking: &Asking, table: &Table, others: &[(&str, u64, u64)]) -> ModelNeed {
    let (invocation, backend) = (asking.invocation, asking.brief.backend);
    let typed_layers = match invocation.text(GPU_LAYERS) {
        None | Some("auto" | "-1") => None,
        Some(given) => Some(given.parse().unwrap_or(u64::MAX)),
    };
    let is_spilled = keeps_tensors_in_ram(invocation)
        || invocation.is_on(CACHE_ON_GPU) == Some(false)
        || typed_layers.zip(table.layers).is_some_and(|(typed, all)| typed < all);
    let (mut gpu, mut host, overhead) = (table.on_gpus(), table.host, overhead_of(backend));
    // An estimate cannot tell what such options leave on the GPU, so it claims only what is certain.
    if is_spilled && asking.brief.is_for_an_estimate() {
        (gpu, host) = (Row { compute: gpu.compute, ..host }, Row { compute: 0, ..gpu });
    }
    let of_backend = backend.map_or("overhead".to_owned(), |it| format!("{it} overhead"));
    let own = [(WEIGHTS, gpu.model, 0), (CACHE, gpu.context, 0), (COMPUTE, gpu.compute, 0)];
    let parts = own.iter().chain(others).filter(|&&(_, bytes, _)| bytes > 0);
    ModelNeed {
        // Whole layers do not divide evenly, so each further GPU may waste one.
        per_extra_gpu: gpu.compute
            + overhead
            + (gpu.model + gpu.context) / table.layers.map_or(16, |it| it.max(2) - 1),
        overhead,
        certain_parts: parts
            .clone()
            .map(|&(name, all, spare)| (name.to_owned(), all - spare))
            .collect(),
        parts: parts
            .map(|&(name, bytes, _)| (name.to_owned(), bytes))
            .chain([(of_backend, overhead)])
            .collect(),
        host: host_bytes(invocation, host),
        is_spilled,
        layers: table.layers,
        typed_layers,
        ..ModelNeed::default()
    }
}
