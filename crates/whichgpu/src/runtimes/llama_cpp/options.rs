//! llama.cpp's options, as `common/arg.cpp` reads them. `llama-bench` has a parser of its own.

use super::programs::tool_of;
use crate::runtimes::{
    command_line::CommandLine,
    invocation::{Invocation, Setting, Syntax},
    wishes::{DeviceName, Spread, Wishes},
};
use crate::util::size::{GIB, MIB};

/// Defines each setting, and a list of them all.
macro_rules! settings {
    ($list:ident: $($name:ident = $kind:ident($($names:tt),*);)*) => {
        $(pub const $name: Setting = Setting::$kind($(&$names),*);)*
        const $list: &[Setting] = &[$($name),*];
    };
}

settings! { COMMON:
    MODEL = value(["-m", "--model"], ["LLAMA_ARG_MODEL"]);
    MODEL_URL = value(["-mu", "--model-url"], ["LLAMA_ARG_MODEL_URL"]);
    REPOSITORY = value(["-hf", "-hfr", "--hf-repo"], ["LLAMA_ARG_HF_REPO"]);
    REPOSITORY_FILE = value(["-hff", "--hf-file"], ["LLAMA_ARG_HF_FILE"]);
    DOCKER_MODEL = value(["-dr", "--docker-repo"], ["LLAMA_ARG_DOCKER_REPO"]);
    OFFLINE = switch(["--offline"], [], ["LLAMA_ARG_OFFLINE", "LLAMA_OFFLINE"]);
    CONTEXT = value(["-c", "--ctx-size"], ["LLAMA_ARG_CTX_SIZE"]);
    CONTEXT_PER_SLOT = value(["--kv-unified-per-slot"], ["LLAMA_ARG_KV_UNIFIED_PER_SLOT"]);
    SLOTS = value(["-np", "--parallel"], ["LLAMA_ARG_N_PARALLEL"]);
    UNIFIED_CACHE = switch(["-kvu", "--kv-unified"], ["-no-kvu", "--no-kv-unified"], ["LLAMA_ARG_KV_UNIFIED"]);
    KEY_TYPE = value(["-ctk", "--cache-type-k"], ["LLAMA_ARG_CACHE_TYPE_K"]);
    VALUE_TYPE = value(["-ctv", "--cache-type-v"], ["LLAMA_ARG_CACHE_TYPE_V"]);
    FLASH_ATTENTION = value(["-fa", "--flash-attn"], ["LLAMA_ARG_FLASH_ATTN"]);
    BATCH = value(["-b", "--batch-size"], ["LLAMA_ARG_BATCH"]);
    MICRO_BATCH = value(["-ub", "--ubatch-size"], ["LLAMA_ARG_UBATCH"]);
    FIT = value(["-fit", "--fit"], ["LLAMA_ARG_FIT"]);
    FIT_CONTEXT = value(["-fitc", "--fit-ctx"], ["LLAMA_ARG_FIT_CTX"]);
    FIT_TARGET = value(["-fitt", "--fit-target"], ["LLAMA_ARG_FIT_TARGET"]);
    DEVICE = value(["-dev", "--device"], ["LLAMA_ARG_DEVICE"]);
    SPLIT_MODE = value(["-sm", "--split-mode"], ["LLAMA_ARG_SPLIT_MODE"]);
    MAIN_GPU = value(["-mg", "--main-gpu"], ["LLAMA_ARG_MAIN_GPU"]);
    TENSOR_SPLIT = value(["-ts", "--tensor-split"], ["LLAMA_ARG_TENSOR_SPLIT"]);
    GPU_LAYERS = value(["-ngl", "--gpu-layers", "--n-gpu-layers"], ["LLAMA_ARG_N_GPU_LAYERS"]);
    OVERRIDES = value(["-ot", "--override-tensor"], ["LLAMA_ARG_OVERRIDE_TENSOR"]);
    EXPERT_LAYERS_IN_RAM = value(["-ncmoe", "--n-cpu-moe"], ["LLAMA_ARG_N_CPU_MOE"]);
    EXPERTS_IN_RAM = switch(["-cmoe", "--cpu-moe"], [], ["LLAMA_ARG_CPU_MOE"]);
    DENSE_LAYERS_IN_RAM = value(["-ncffn", "--n-cpu-ffn"], ["LLAMA_ARG_N_CPU_FFN"]);
    CACHE_ON_GPU = switch(["-kvo", "--kv-offload"], ["-nkvo", "--no-kv-offload"], ["LLAMA_ARG_KV_OFFLOAD"]);
    MAPS = switch(["--mmap"], ["--no-mmap"], ["LLAMA_ARG_MMAP"]);
    LOCKS = switch(["--mlock"], [], ["LLAMA_ARG_MLOCK"]);
    LOAD_MODE = value(["-lm", "--load-mode"], ["LLAMA_ARG_LOAD_MODE"]);
    THREADS = value(["-t", "--threads"], ["LLAMA_ARG_THREADS"]);
    ATTENTION = value(["--attention"], []);
    MODELS_FOLDER = value(["--models-dir"], ["LLAMA_ARG_MODELS_DIR"]);
    MODELS_PRESET = value(["--models-preset"], ["LLAMA_ARG_MODELS_PRESET"]);
    MODELS_AT_ONCE = value(["--models-max"], ["LLAMA_ARG_MODELS_MAX"]);
    REMOTE = value(["--rpc", "-rpc"], ["LLAMA_ARG_RPC"]);
    PROJECTOR = value(["-mm", "--mmproj"], ["LLAMA_ARG_MMPROJ"]);
    PROJECTOR_URL = value(["-mmu", "--mmproj-url"], ["LLAMA_ARG_MMPROJ_URL"]);
    PROJECTOR_DEVICE = value(["-mmdev", "--mmproj-device"], []);
    PROJECTOR_ON_GPU = switch(["--mmproj-offload"], ["--no-mmproj-offload"], ["LLAMA_ARG_MMPROJ_OFFLOAD"]);
    FINDS_PROJECTOR = switch(["--mmproj-auto"], ["--no-mmproj", "--no-mmproj-auto"], ["LLAMA_ARG_MMPROJ_AUTO"]);
    ADAPTERS = value(["--lora"], []);
    SCALED_ADAPTERS = value(["--lora-scaled"], []);
    SPECULATION = value(["--spec-type"], ["LLAMA_ARG_SPEC_TYPE"]);
    DRAFT_MODEL = value(["-md", "--model-draft", "--spec-draft-model"], ["LLAMA_ARG_MODEL_DRAFT", "LLAMA_ARG_SPEC_DRAFT_MODEL"]);
    DRAFT_REPOSITORY = value(["-hfd", "-hfrd", "--hf-repo-draft", "--spec-draft-hf"], ["LLAMA_ARG_SPEC_DRAFT_HF_REPO"]);
    DRAFT_DEVICE = value(["-devd", "--device-draft", "--spec-draft-device"], []);
    DRAFT_GPU_LAYERS = value(["-ngld", "--gpu-layers-draft", "--n-gpu-layers-draft", "--spec-draft-ngl"], ["LLAMA_ARG_N_GPU_LAYERS_DRAFT"]);
    DRAFT_KEY_TYPE = value(["-ctkd", "--cache-type-k-draft", "--spec-draft-type-k"], ["LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_K"]);
    DRAFT_VALUE_TYPE = value(["-ctvd", "--cache-type-v-draft", "--spec-draft-type-v"], ["LLAMA_ARG_SPEC_DRAFT_CACHE_TYPE_V"]);
    FREE_TEXT = value(["-p", "--prompt", "-sys", "--system-prompt", "-r", "--reverse-prompt", "-a", "--alias", "--api-key"], []);
}

settings! { BENCH_ONLY:
    PROMPT_TOKENS = value(["--n-prompt", "-p"], []);
    GENERATED_TOKENS = value(["-n", "--n-gen"], []);
    PROMPT_AND_GENERATED = value(["-pg"], []);
    DEPTH = value(["-d", "--n-depth"], []);
    CACHE_IN_RAM = value(["-nkvo", "--no-kv-offload"], []);
}

pub const SYNTAX: Syntax = Syntax { settings: &[COMMON], joins_with_equals: false, ..Syntax::NONE };
const BENCH_SYNTAX: Syntax =
    Syntax { settings: &[BENCH_ONLY, COMMON], reads_variables: false, ..SYNTAX };

pub fn syntax_of(command: &CommandLine) -> &'static Syntax {
    if tool_of(command) == Some("bench") { &BENCH_SYNTAX } else { &SYNTAX }
}

/// Every value of one of `llama-bench`'s options. Each is a test of its own.
pub fn tests_of(invocation: &Invocation, setting: Setting) -> Vec<&str> {
    invocation
        .all(setting)
        .filter_map(|it| it.value.to_str())
        .flat_map(|it| it.split(','))
        .collect()
}

/// The items of a value that has one for each device.
pub fn for_each_device(value: &str) -> impl Iterator<Item = &str> {
    value.split([',', '/']).filter(|it| !it.is_empty())
}

/// What the user's own `--fit-target` leaves free on the device at this place.
pub fn users_margin(invocation: &Invocation, place: usize) -> Option<u64> {
    let each: Vec<_> = for_each_device(invocation.text(FIT_TARGET)?).collect();
    match each.get(if each.len() == 1 { 0 } else { place }) {
        Some(mebibytes) => mebibytes.trim().parse::<u32>().ok().map(|it| u64::from(it) * MIB),
        None => Some(GIB),
    }
}

/// The places in the model's list of devices to which `-ts` gives nothing.
pub fn weightless(invocation: &Invocation) -> Vec<usize> {
    let weights: Vec<_> = for_each_device(invocation.text(TENSOR_SPLIT).unwrap_or("")).collect();
    let is_zero = |&place: &usize| weights[place].trim().parse() == Ok(0.0_f64);
    let places: Vec<_> = (0..weights.len()).filter(is_zero).collect();
    // With no weight at all, llama.cpp divides the model by free memory.
    if places.len() < weights.len() { places } else { Vec::new() }
}

/// The options with which llama.cpp's fit moves nothing, as the user wrote them.
pub fn pinned_by(invocation: &Invocation) -> Vec<&'static str> {
    let is_on = |setting| (setting, invocation.is_on(setting) == Some(true));
    let settings = [
        (GPU_LAYERS, !matches!(invocation.text(GPU_LAYERS), Some("auto" | "-1"))),
        (OVERRIDES, true),
        is_on(EXPERTS_IN_RAM),
        is_on(EXPERT_LAYERS_IN_RAM),
        is_on(DENSE_LAYERS_IN_RAM),
        (TENSOR_SPLIT, true),
        (SPLIT_MODE, matches!(invocation.text(SPLIT_MODE), Some("row" | "tensor"))),
        (FIT, invocation.is_on(FIT) == Some(false)),
    ];
    invocation.spellings(&Vec::from_iter(settings.iter().filter(|it| it.1).map(|it| it.0)))
}

/// The devices that are named for a draft model, a projector or some of the tensors.
pub fn devices_of_parts(invocation: &Invocation) -> Vec<DeviceName> {
    let given = [DRAFT_DEVICE, PROJECTOR_DEVICE].into_iter().filter_map(|it| invocation.given(it));
    let values = given.chain(invocation.all(OVERRIDES)).filter_map(|it| it.value.to_str());
    values.flat_map(DeviceName::all_in).collect()
}

pub fn wishes(invocation: &Invocation) -> Wishes {
    let wishes = wishes_of_one_load(invocation);
    if tool_of(&invocation.command) != Some("bench") {
        return wishes;
    }
    let wishes = Wishes { ignores_margins: true, ..wishes };
    let [devices, modes, mains, splits] =
        [DEVICE, SPLIT_MODE, MAIN_GPU, TENSOR_SPLIT].map(|it| tests_of(invocation, it));
    let has_test_on_one = modes.contains(&"none");
    if devices.len() < 2
        && splits.len() < 2
        && !(has_test_on_one && modes.len().max(mains.len()) > 1)
    {
        return wishes;
    }
    let mains = mains.iter().filter_map(|it| it.parse().ok()).map(DeviceName::Default);
    let uses: Vec<_> = match &devices[..] {
        [] if has_test_on_one && modes.len() == 1 => mains.clone().collect(),
        _ => devices.iter().flat_map(|it| DeviceName::all_in(it)).collect(),
    };
    let weights = splits.iter().map(|it| for_each_device(it).count()).max();
    Wishes {
        spread: Spread::Everywhere,
        takes_turns: true,
        wants_cpu: !devices.is_empty() && devices.iter().all(|&it| it == "none"),
        first_devices: weights.filter(|_| uses.is_empty()),
        weightless: Vec::new(),
        mentions: wishes.mentions.into_iter().chain(mains.filter(|_| devices.is_empty())).collect(),
        uses,
        ..wishes
    }
}

fn wishes_of_one_load(invocation: &Invocation) -> Wishes {
    let text = |setting| invocation.text(setting).unwrap_or_default();
    let main = text(MAIN_GPU).parse().ok();
    let (named, sends_parts_to) = (DeviceName::all_in(text(DEVICE)), devices_of_parts(invocation));
    let (is_on_cpu, weights) =
        (text(DEVICE) == "none", for_each_device(text(TENSOR_SPLIT)).count());
    let spread = match text(SPLIT_MODE) {
        "none" => Spread::One,
        "tensor" => Spread::Everywhere,
        _ => Spread::Splits,
    };
    let uses = match (spread, main) {
        _ if is_on_cpu => sends_parts_to.clone(),
        (Spread::One, _) if !named.is_empty() => {
            Vec::from_iter(named.get(main.unwrap_or(0)).cloned())
        }
        (Spread::One, main) => Vec::from_iter(main.map(DeviceName::Default)),
        _ => named.clone(),
    };
    let others =
        [OVERRIDES, DRAFT_DEVICE, PROJECTOR_DEVICE].into_iter().flat_map(|it| invocation.all(it));
    // Every layer's devices are looked up, even where a later layer replaces them.
    let others = others.chain(invocation.all(DEVICE)).filter_map(|it| it.value.to_str());
    let mut mentions: Vec<_> = others.flat_map(DeviceName::all_in).collect();
    mentions.extend(
        main.filter(|&it| it > 0 && named.is_empty() && text(SPLIT_MODE) == "row")
            .map(DeviceName::Default),
    );
    let (is_remote, pinned_by) = (invocation.has(REMOTE), pinned_by(invocation));
    let is_divided = spread != Spread::One && !is_remote && !is_on_cpu;
    Wishes {
        spread,
        wants_cpu: is_on_cpu && uses.is_empty(),
        // Remote devices come first in its list, so a number says nothing of this machine's.
        uses: uses
            .into_iter()
            .filter(|it| !is_remote || matches!(it, DeviceName::Ggml(_)))
            .collect(),
        mentions,
        first_devices: Some(weights).filter(|&it| it > 0 && named.is_empty() && is_divided),
        weightless: if is_divided { weightless(invocation) } else { Vec::new() },
        ignores_margins: !pinned_by.is_empty() || !sends_parts_to.is_empty(),
        sends_parts_to,
        pinned_by,
        spellings: invocation.spellings(&[
            DEVICE,
            MAIN_GPU,
            TENSOR_SPLIT,
            DRAFT_DEVICE,
            PROJECTOR_DEVICE,
            OVERRIDES,
        ]),
        ..Wishes::default()
    }
}

pub fn layers_asked_for(invocation: &Invocation) -> Option<u32> {
    if invocation.text(DEVICE) == Some("none") {
        Some(0)
    } else {
        invocation.text(GPU_LAYERS)?.parse().ok()
    }
}

pub fn asks_for_part(invocation: &Invocation) -> bool {
    layers_asked_for(invocation).is_some()
        || [OVERRIDES, EXPERT_LAYERS_IN_RAM, EXPERTS_IN_RAM, REMOTE]
            .into_iter()
            .any(|it| invocation.has(it))
}
