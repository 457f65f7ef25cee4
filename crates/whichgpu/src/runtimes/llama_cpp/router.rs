//! `llama-server` with no model, which starts a child for each of its models (`tools/server/server-models.cpp`).
//! No wrapper can come between the two, so each child's plan goes into a copy of the user's preset.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{
    build::{self, Binary},
    fitting::settings_of_hold,
    ini,
    need::{self, DRAFT_PREFIXES},
    options::*,
    programs::{helper_command, tool_of},
};
use crate::{
    report::SettingsFile,
    runtimes::{
        Target,
        asking::{Asking, file_name},
        invocation::{Layer, Setting},
        masks::Steering,
        need::{RoutedModel, Router},
    },
    util::threads::side_by_side,
};

const DEFAULT_AT_ONCE: usize = 4;
/// Each takes about a second to size.
const MOST_MODELS: usize = 256;

type Entries = Vec<(String, String)>;

fn key_of(setting: Setting) -> String {
    let longest = setting.names.iter().max_by_key(|it| it.len());
    longest.map_or("", |it| it.trim_start_matches('-')).to_owned()
}

pub fn learn(asking: &Asking) -> Option<Result<Router, String>> {
    let (invocation, binary) = (asking.invocation, build::binary(asking).ok()?);
    // Options such as `--fim-qwen-7b-default` name a model too.
    let has_default_model =
        invocation.command.arguments.iter().any(|it| it.to_string_lossy().ends_with("b-default"));
    let is_router = tool_of(&binary.command) == Some("server")
        && !need::names_a_model(invocation)
        && !invocation.has(DOCKER_MODEL)
        && !has_default_model;
    (is_router && need::can_be_asked(&binary, asking)).then(|| size_models(asking, &binary))
}

fn size_models(asking: &Asking, binary: &Binary) -> Result<Router, String> {
    let invocation = asking.invocation;
    let layers = invocation.given(GPU_LAYERS).filter(|it| it.layer == Layer::Argument);
    if layers.is_some() && matches!(invocation.text(GPU_LAYERS), Some("auto" | "-1")) {
        return Err(
            "`-ngl auto` would override each model's plan. Leave it out, as it is the default"
                .to_owned(),
        );
    }
    let unreadable =
        |path: &Path, error: std::io::Error| format!("{} cannot be read: {error}", path.display());
    let preset = invocation
        .value(MODELS_PRESET)
        .map(Path::new)
        .map(|it| ini::read(it).map_err(|error| unreadable(it, error)))
        .transpose()?
        .unwrap_or_default();
    let mut sources = cached(asking, binary);
    if let Some(folder) = invocation.value(MODELS_FOLDER).map(Path::new) {
        sources.extend(in_folder(folder).map_err(|error| unreadable(folder, error))?);
    }
    for name in preset
        .keys()
        .filter(|it| *it != ini::EVERY_MODEL && preset[*it].keys().any(|key| key != "version"))
    {
        sources.entry(name.clone()).or_default();
    }
    match sources.len() {
        0 => {
            return Err(
                "the command names no model (-m or -hf), and as a router it finds none".to_owned()
            );
        }
        1..=MOST_MODELS => {}
        _ => return Err(format!("the router has more than the limit of {MOST_MODELS} models")),
    }
    let size = |(name, source): &(String, Entries)| {
        let section = |name: &str| preset.get(name).cloned().unwrap_or_default();
        let entries =
            section(ini::EVERY_MODEL).into_iter().chain(source.clone()).chain(section(name));
        let invocation = invocation.clone().with_preset(entries.collect());
        let need = match name.contains([']', '\n', '\r']) || name.trim() != name {
            true => Err("its name cannot be a preset's heading".to_owned()),
            false => need::learn(&Asking { invocation: &invocation, ..*asking }),
        };
        RoutedModel { name: name.clone(), invocation, need }
    };
    let sources = Vec::from_iter(sources);
    let (some, others) = sources.split_at(sources.len() / 2);
    let (some, others) = side_by_side(
        || Vec::from_iter(some.iter().map(size)),
        || Vec::from_iter(others.iter().map(size)),
    );
    let limit = invocation
        .number(MODELS_AT_ONCE)?
        .map(|it| usize::try_from(it).ok().filter(|&it| it > 0).unwrap_or(usize::MAX));
    let starts_loaded = |name: &str| {
        let value = |section: &str| preset.get(section)?.get("load-on-startup");
        let value = value(name).or(value(ini::EVERY_MODEL));
        value.is_some_and(|it| matches!(it.as_str(), "true" | "on" | "1" | "enabled"))
    };
    Ok(Router {
        loaded_at_start: sources.iter().filter(|(name, _)| starts_loaded(name)).count(),
        models: [some, others].concat(),
        most_at_once: limit.unwrap_or(DEFAULT_AT_ONCE),
        is_limit_given: limit.is_some(),
        preset,
    })
}

/// The models in llama.cpp's download cache.
fn cached(asking: &Asking, binary: &Binary) -> BTreeMap<String, Entries> {
    let mut command = helper_command(&binary.command.program);
    command.args(&binary.command.arguments).arg("--cache-list");
    let listing = asking.run(command).map(|it| it.stdout).unwrap_or_default();
    let names = listing
        .lines()
        .filter_map(|it| it.trim().split_once(". "))
        .filter(|(number, _)| number.parse::<u32>().is_ok());
    names.map(|(_, name)| (name.to_owned(), vec![(key_of(REPOSITORY), name.to_owned())])).collect()
}

/// Each GGUF file in the folder is a model, and so is each folder in it (`common/preset.cpp`).
fn in_folder(folder: &Path) -> std::io::Result<BTreeMap<String, Entries>> {
    let role = |file: &Path| match file_name(file) {
        name if !name.ends_with(".gguf") || !file.is_file() => None,
        name if name.contains("mmproj") => Some(PROJECTOR),
        name if DRAFT_PREFIXES.iter().any(|it| name.starts_with(it)) => Some(DRAFT_MODEL),
        _ => Some(MODEL),
    };
    let entry = |file: &PathBuf| Some((key_of(role(file)?), file.to_str()?.to_owned()));
    let mut models = BTreeMap::new();
    for path in folder.read_dir()?.flatten().map(|it| it.path()) {
        let mut files: Vec<_> = path
            .read_dir()
            .map_or(vec![path.clone()], |all| all.flatten().map(|it| it.path()).collect());
        // The last entry stands, and it must be the first part of a model in several files.
        files.sort_by_key(|it| file_name(it).contains("-00001-of-"));
        let entries: BTreeMap<_, _> = files.iter().filter_map(entry).collect();
        if entries.contains_key(&key_of(MODEL)) {
            let name = if path.is_dir() {
                file_name(&path)
            } else {
                file_name(&path).replace(".gguf", "")
            };
            models.insert(name, Vec::from_iter(entries));
        }
    }
    Ok(models)
}

/// Adds each model's devices and plan to the user's preset, wherever the user has said nothing.
pub fn derive_preset(steering: &mut Steering, target: &Target) {
    let Some((router, models)) = target.router.zip(target.allocation.models.as_ref()) else {
        return;
    };
    let mut preset = router.preset.clone();
    for placed in &models.each {
        let model = &router.models[placed.model];
        let ours = settings_of_hold(&placed.allocation.hold, &model.invocation)
            .into_iter()
            .chain([(DEVICE, placed.devices.clone())]);
        let section = preset.entry(model.name.clone()).or_default();
        for (setting, value) in ours {
            let given = model.invocation.given(setting);
            // Our margin is no narrower than the user's, and a count of layers only replaces `auto`.
            let replaces = [FIT_TARGET.names, GPU_LAYERS.names].contains(&setting.names);
            if let Some(given) = given.filter(|_| replaces) {
                section.remove(given.spelling.trim_start_matches('-'));
            }
            if replaces
                || given.is_none_or(|it| it.layer < Layer::Preset && setting.names != DEVICE.names)
            {
                section.insert(key_of(setting), value);
            }
        }
    }
    let sized = router.models.iter().filter(|it| it.need.is_ok()).count();
    if models.at_once < router.most_at_once.min(sized) && !router.is_limit_given {
        steering.set_marked(MODELS_AT_ONCE.variables[0], &models.at_once.to_string());
    }
    let is_argument =
        target.invocation.given(MODELS_PRESET).is_some_and(|it| it.outranks_our_variables());
    let named_by = if is_argument { MODELS_PRESET.names[0] } else { MODELS_PRESET.variables[0] };
    steering.settings.file = Some(SettingsFile { text: ini::write(&preset), named_by });
    steering.note("`whichgpu run` also gives the router a preset with each model's plan. These settings alone do not hold its models to it.");
}
