//! What a command loads that `llama-fit-params` leaves out.

use std::{ffi::OsString, path::Path};

use super::fit_params::Table;
use crate::{
    runtimes::{
        asking::file_name,
        invocation::{Invocation, Setting},
        llama_cpp::options::*,
        need::CANNOT_LOAD,
    },
    util::size::{GIB, MIB},
};

pub const DRAFT_PREFIXES: [&str; 3] = ["mtp-", "dspark-", "dflash-"];

/// Nothing sizes a projector's buffers. With Vulkan's overhead, this is llama.cpp's usual margin of 1 GiB.
pub const PROJECTOR_BUFFERS: u64 = 832 * MIB;
/// For a draft that cannot be sized.
pub const DRAFT_BUFFERS: u64 = GIB;

/// Settings with which the need cannot be learnt, and why.
const OBSTACLES: [(Setting, &str); 3] = [
    (REMOTE, "part of the model goes to other machines"),
    (DOCKER_MODEL, "the model would have to be downloaded"),
    (PROJECTOR_URL, "the projector would have to be downloaded"),
];

pub fn check_can_be_sized(invocation: &Invocation) -> Result<(), String> {
    if let Some((setting, why)) = OBSTACLES.iter().find(|(it, _)| invocation.has(*it)) {
        return Err(format!("with {}, {why}", setting.names[0]));
    }
    if invocation.text(DEVICE) == Some("none") && !devices_of_parts(invocation).is_empty() {
        return Err("with -dev none, llama.cpp cannot size what is sent to a GPU".to_owned());
    }
    Ok(())
}

/// What is allowed for a kind of draft that `llama-fit-params` cannot size, if the command has one.
/// Current builds tell the kind from a file's name too (`common/preset.cpp`).
pub fn draft_allowance(invocation: &Invocation) -> Option<u64> {
    let mut kinds =
        invocation.all(SPECULATION).filter_map(|it| it.value.to_str()).flat_map(|it| it.split(','));
    let file = invocation.value(DRAFT_MODEL).map(Path::new);
    let is_sidecar =
        file.is_some_and(|it| DRAFT_PREFIXES.iter().any(|start| file_name(it).starts_with(start)));
    let weights = file.and_then(|it| size_of_file(it).ok()).unwrap_or(0);
    (is_sidecar || kinds.any(|it| it.starts_with("draft-") && it != "draft-simple"))
        .then(|| weights.saturating_add(DRAFT_BUFFERS))
}

fn size_of_file(path: &Path) -> Result<u64, String> {
    let unreadable = |error| format!("{CANNOT_LOAD} ({}: {error})", path.display());
    path.metadata().map(|it| it.len()).map_err(unreadable)
}

/// The projector's weights and buffers.
pub fn projector(invocation: &Invocation, model: &Table) -> Result<Option<u64>, String> {
    if [PROJECTOR_ON_GPU, FINDS_PROJECTOR].iter().any(|&it| invocation.is_on(it) == Some(false)) {
        return Ok(None);
    }
    let weights = match invocation.value(PROJECTOR) {
        Some(file) => Some(size_of_file(file.as_ref())?),
        // A repository brings its projector unasked.
        None if invocation.has(REPOSITORY) => {
            let file =
                model.file.as_ref().ok_or("nothing says whether the repository has a projector")?;
            let siblings =
                file.parent().and_then(|it| it.read_dir().ok()).into_iter().flatten().flatten();
            let projectors =
                siblings.filter(|it| it.file_name().to_string_lossy().contains("mmproj"));
            projectors.filter_map(|it| size_of_file(&it.path()).ok()).max()
        }
        None => None,
    };
    Ok(weights.map(|bytes| bytes.saturating_add(PROJECTOR_BUFFERS)))
}

pub fn adapters(invocation: &Invocation) -> Result<u64, String> {
    let mut sum: u64 = 0;
    for (setting, has_scale) in [(ADAPTERS, false), (SCALED_ADAPTERS, true)] {
        for item in
            invocation.all(setting).flat_map(|it| it.value.to_str()).flat_map(|it| it.split(','))
        {
            let file = item.rsplit_once(':').filter(|_| has_scale).map_or(item, |(file, _)| file);
            sum = sum.saturating_add(size_of_file(file.as_ref())?);
        }
    }
    Ok(sum)
}

/// The options that size the draft model, if there is one for a GPU.
pub fn draft_arguments(invocation: &Invocation) -> Option<Vec<OsString>> {
    let settings = [
        ("-m", DRAFT_MODEL),
        ("-hf", DRAFT_REPOSITORY),
        ("-ngl", DRAFT_GPU_LAYERS),
        ("-ctk", DRAFT_KEY_TYPE),
        ("-ctv", DRAFT_VALUE_TYPE),
        ("-fa", FLASH_ATTENTION),
        ("-b", BATCH),
        ("-ub", MICRO_BATCH),
    ];
    let draft = invocation.value(DRAFT_MODEL).or(invocation.value(DRAFT_REPOSITORY));
    draft.filter(|_| invocation.text(DRAFT_DEVICE) != Some("none"))?;
    let pair =
        |(option, setting): (&str, _)| Some([option.into(), invocation.value(setting)?.into()]);
    Some(settings.into_iter().filter_map(pair).flatten().collect())
}
