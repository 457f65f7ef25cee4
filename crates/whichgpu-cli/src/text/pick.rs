//! `whichgpu pick`.

use whichgpu::{LearntNeed, Pick, PickedUnit, PlacedModel};

use super::{
    BOLD, UNKNOWN, free_of_total, paragraph, printable, short_id, size, styled, table::table,
};

/// The GPU's name, the unit's own id, and the backend if it is known.
fn unit_name(pick: &Pick, unit: &PickedUnit) -> String {
    let gpu = pick.gpus.iter().find(|gpu| gpu.id == unit.gpu);
    let backend = unit.backend.map_or(String::new(), |it| format!(" through {}", it.title()));
    format!("{} ({}){backend}", gpu.map_or("", |it| &it.name), unit.id)
}

/// `needs 8.9 GiB (model 6.5 GiB + ...)`, and how far it may grow.
fn need(need: &LearntNeed) -> String {
    let parts: Vec<_> =
        need.parts.iter().map(|it| format!("{} {}", it.name, size(it.bytes))).collect();
    let growth = match (need.most_bytes, need.context_tokens) {
        (Some(most), _) if most == need.bytes => String::new(),
        (Some(most), None) => format!(", and up to {} with its whole context", size(most)),
        (Some(most), Some(tokens)) => format!(
            "; its whole context would take {}, so that is set to {tokens} tokens",
            size(most)
        ),
        (None, _) => ", and more as its context grows".to_owned(),
    };
    format!("needs {} ({}){growth}", size(need.bytes), parts.join(" + "))
}

/// What `run` says before it starts the command.
pub fn launch_line(pick: &Pick) -> String {
    let is_split = pick.units.iter().filter(|it| it.bytes > 0).count() > 1
        || pick.placement.as_ref().is_some_and(|it| it.models.is_some());
    let with_share = |unit: &PickedUnit| match is_split {
        true => format!("{} of {}", size(unit.bytes), unit_name(pick, unit)),
        false => unit_name(pick, unit),
    };
    let units: Vec<_> = pick.units.iter().map(with_share).collect();
    let router = pick.placement.as_ref().and_then(|it| {
        Some(format!(
            "; {} models, {} loaded at once",
            it.models.as_ref()?.len(),
            it.models_at_once?
        ))
    });
    let need = pick
        .need
        .as_ref()
        .map(|it| format!("; the command {}", need(it)))
        .or(router)
        .unwrap_or_default();
    let added = (!pick.appended_arguments.is_empty())
        .then(|| format!("; adding {}", quoted(&pick.appended_arguments)));
    match &units[..] {
        [] => match pick.need.as_ref().and_then(|it| it.context_tokens) {
            Some(tokens) => format!("using the CPU, with a context of {tokens} tokens"),
            None => "using the CPU".to_owned(),
        },
        _ => format!("using {}{need}{}", units.join(", "), added.unwrap_or_default()),
    }
}

/// The arguments as a shell would take them. They hold no single quote.
fn quoted(arguments: &[String]) -> String {
    let word = |it: &String| if it.contains(['"', ' ']) { format!("'{it}'") } else { it.clone() };
    arguments.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// A router's plan, with a row for each model and GPU.
fn models(pick: &Pick) -> String {
    let Some(models) = pick.placement.as_ref().and_then(|it| it.models.as_ref()) else {
        return String::new();
    };
    let rows = |model: &PlacedModel| {
        let gpus = model
            .gpus
            .iter()
            .map(|it| (short_id(&it.id, pick.units.iter().map(|it| &it.id)).to_string(), it.bytes));
        let places =
            gpus.chain((model.host_bytes > 0).then(|| ("RAM".to_owned(), model.host_bytes)));
        let mut what = [
            model.name.clone(),
            model.fit.to_string(),
            model.context_tokens.map_or(UNKNOWN.to_owned(), |it| it.to_string()),
        ];
        places
            .map(|(place, bytes)| {
                std::mem::take(&mut what).into_iter().chain([place, size(bytes)]).collect()
            })
            .collect::<Vec<Vec<_>>>()
    };
    let table = table(
        &["MODEL", "FIT", "CONTEXT", "ON", "MEMORY"],
        &Vec::from_iter(models.iter().flat_map(rows)),
        0,
    );
    table.lines().map(|it| format!("  {it}\n")).collect()
}

pub fn pick(pick: &Pick) -> String {
    let chosen = pick.units.iter().map(|unit| {
        let memory = free_of_total(unit.memory.free_bytes, unit.memory.total_bytes);
        let share = if unit.bytes > 0 {
            format!(", of which it takes {}", size(unit.bytes))
        } else {
            String::new()
        };
        paragraph("  ", &format!("{}, {memory}{share}", unit_name(pick, unit)))
    });
    let rejected = pick.rejected.iter().map(|gpu| {
        let lead =
            if pick.failure.is_some() { format!("  GPU {}, ", gpu.row) } else { "  ".to_owned() };
        paragraph(&lead, &format!("{} ({}): {}", gpu.name, gpu.id, gpu.reason))
    });
    let arguments = pick
        .arguments
        .first()
        .filter(|_| pick.has_only_arguments())
        .map(|_| format!("  {}\n", printable(&quoted(&pick.arguments))));
    let settings = pick
        .environment
        .iter()
        .map(|(name, value)| format!("  {}\n", printable(&format!("{name}={value}"))))
        .chain(pick.unset.iter().map(|name| format!("  {name} is removed\n")));
    let sections: [(String, String); 10] = [
        (format!("Chosen: {}", pick.reason.as_deref().unwrap_or_default()), chosen.collect()),
        (
            "Need".to_owned(),
            pick.need
                .iter()
                .map(|it| paragraph("  ", &format!("The command {}.", need(it))))
                .collect(),
        ),
        (
            format!(
                "Models, {} at once",
                pick.placement.as_ref().and_then(|it| it.models_at_once).unwrap_or(0)
            ),
            models(pick),
        ),
        ("Not chosen".to_owned(), rejected.collect()),
        ("What would help".to_owned(), pick.advice.iter().map(|it| paragraph("  ", it)).collect()),
        ("Arguments for `run`".to_owned(), arguments.unwrap_or_default()),
        (
            "Arguments to add to the command".to_owned(),
            pick.appended_arguments
                .first()
                .map(|_| format!("  {}\n", printable(&quoted(&pick.appended_arguments))))
                .unwrap_or_default(),
        ),
        ("Settings".to_owned(), settings.collect()),
        ("Warnings".to_owned(), pick.warnings.iter().map(|it| paragraph("  ", it)).collect()),
        ("Notes".to_owned(), pick.notes.iter().map(|it| paragraph("  ", it)).collect()),
    ];
    let shown = sections.iter().filter(|(_, body)| !body.is_empty());
    shown
        .map(|(title, body)| format!("{}\n{body}", styled(BOLD, title)))
        .collect::<Vec<_>>()
        .join("\n")
}
