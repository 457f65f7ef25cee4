//! llama.cpp's `LLAMA_ARG_DEVICE`, which names its devices where the masks alone would not do.
//! It exits on a name that its build lacks, so a name is given only if the backend is certain.

use super::{
    options::{DEVICE, REMOTE},
    programs::tool_of,
};
use crate::{
    Kind,
    facts::{DeviceType, backend::Backend},
    machine::{resolve::Doubt, survey::unit::Assignment},
    runtimes::{
        Target,
        masks::{
            Steering,
            inherited::{LLAMA_DEVICE, users_own},
        },
    },
};

pub fn name_devices(steering: &mut Steering, target: &Target) {
    let given = |setting| target.invocation.given(setting).map(|it| it.spelling);
    let (remote, has_own_names) = (given(REMOTE), given(DEVICE).is_some());
    let listed = names_from_its_own_list(steering, target);
    if has_own_names || target.keeps_numbering {
        return;
    }
    if steering.chosen.is_empty() {
        // No mask hides a GPU from Metal.
        return steering.set_marked(LLAMA_DEVICE, "none");
    }
    let mistake = mistake_without_names(steering);
    if let Some(spelling) = remote {
        // Names would replace llama.cpp's whole list, and so drop the remote devices.
        if let Some(mistake) = mistake {
            steering.warn(format!(
                "llama.cpp {mistake}. Beside {spelling}, name its devices yourself with --device."
            ));
        }
        return;
    }
    let is_unmasked = listed.is_some();
    let is_built = |backend| steering.build.is_some_and(|it| it.backends.contains(&backend));
    let names = match (steering.only_backend, mistake) {
        _ if listed.is_some() => listed,
        (Some(only), _) => names(steering, |backend| backend == only),
        (None, None) => return,
        (None, Some(_)) => names(steering, is_built),
    };
    let Some(names) = names else {
        if let Some(mistake) = mistake {
            steering.warn(format!(
                "llama.cpp {mistake}. To prevent that, add --api cuda, rocm or vulkan."
            ));
        }
        return;
    };
    if (mistake.is_some() || is_unmasked) && tool_of(&target.invocation.command) == Some("bench") {
        steering.warn(format!(
            "llama-bench ignores {LLAMA_DEVICE}: give it `-dev {}`.",
            names.join("/")
        ));
    }
    steering.set_marked(LLAMA_DEVICE, &names.join(","));
    offer_as_arguments(steering, &names);
}

/// For a program that may or may not be llama.cpp. The variable is not set, as a wrapper passes it on
/// to its own llama.cpp, which may then find no GPU.
pub fn advise_naming(steering: &mut Steering) {
    if let Some(names) = steering.only_backend.and_then(|only| names(steering, |it| it == only)) {
        offer_as_arguments(steering, &names);
    }
    if users_own(steering.survey.facts, LLAMA_DEVICE).is_some() {
        steering.warn_of_renumbering(LLAMA_DEVICE);
    } else if let Some(mistake) = mistake_without_names(steering) {
        steering.warn(format!(
            "llama.cpp {mistake}. If the program is llama.cpp, add --for llama.cpp."
        ));
    }
}

/// The names that the build gave the chosen GPUs, if it reaches them by a backend whose numbering we
/// cannot see, and which therefore gets no mask.
fn names_from_its_own_list(steering: &mut Steering, target: &Target) -> Option<Vec<String>> {
    let backend = steering.chosen.first()?.backends[0];
    let name = |assignment: &Assignment| {
        let mut routes = target.presumed_routes.iter();
        routes
            .find(|it| it.row == assignment.unit.row && it.backend == backend)?
            .device_name
            .clone()
    };
    let is_masked = steering.shown.iter().any(|(it, places)| *it == backend && !places.is_empty());
    let names: Vec<_> =
        steering.chosen.iter().map(name).collect::<Option<_>>().filter(|_| !is_masked)?;
    steering.shown.push((backend, (0..names.len()).collect()));
    Some(names)
}

fn offer_as_arguments(steering: &mut Steering, names: &[String]) {
    steering.settings.arguments = vec!["--device".to_owned(), names.join(",")];
}

/// How llama.cpp would depart from the choice if its devices were not named, if it might.
fn mistake_without_names(steering: &Steering) -> Option<&'static str> {
    let backends = |place| steering.backends_showing(place).collect::<Vec<_>>();
    let vulkan_device = |place: usize| {
        steering.card(&steering.chosen[place]).vulkan_devices().next().map(|(_, it)| it)
    };
    let is_integrated = |place: usize| {
        steering.gpu(&steering.chosen[place]).kind == Kind::Integrated
            || vulkan_device(place).is_some_and(|it| it.device_type == Some(DeviceType::Integrated))
    };
    // llama.cpp knows two backends' devices for one card only by their PCI address.
    let may_be_doubled = |place| {
        backends(place).len() > 1
            && backends(place).contains(&Backend::Vulkan)
            && vulkan_device(place).is_some_and(|it| it.pci.is_none())
            && !is_integrated(place)
    };
    let shares_address = |doubt: &Doubt| matches!(doubt, Doubt::SharedAddress { .. });
    let places = || 0..steering.chosen.len();
    if places().len() > 1 && places().any(is_integrated) {
        Some("leaves out an integrated GPU beside another GPU")
    } else if places().any(may_be_doubled) {
        Some("uses a card twice if its build has two backends for it")
    } else if places().len() > 1 && steering.survey.machine.doubts.iter().any(shares_address) {
        Some("skips GPUs that report the same PCI address")
    } else if places().any(|place| backends(place) != backends(0)) {
        Some("may use these GPUs in another order")
    } else {
        None
    }
}

/// Each chosen unit's names, on the first backend that is accepted.
fn names(steering: &Steering, accepts: impl Fn(Backend) -> bool) -> Option<Vec<String>> {
    let names_of = |place: usize| {
        steering.shown.iter().find_map(|(backend, places)| {
            let numbers = (0..places.len()).filter(|&number| places[number] == place);
            let names: Vec<_> = numbers.map(|number| backend.device_name(number)).collect();
            (!names.is_empty() && accepts(*backend)).then_some(names)
        })
    };
    Some((0..steering.chosen.len()).map(names_of).collect::<Option<Vec<_>>>()?.concat())
}
