//! docker and podman. A container numbers its GPUs afresh, so it gets devices as arguments, and
//! never the host's masks.

use std::collections::BTreeSet;

use super::{Profile, Runtime, Target, UNKNOWN};
use crate::{
    facts::backend::Backend,
    machine::survey::{
        Survey,
        unit::{Assignment, PresumedRoute},
    },
    runtimes::{
        invocation::{Setting, Syntax},
        masks::Steering,
    },
};

const GPUS: Setting = Setting::value(&["--gpus"], &[]);
const PRIVILEGED: Setting = Setting::switch(&["--privileged"], &[], &[]);

pub const DOCKER: Profile = Profile {
    runtime: Some(Runtime::Docker),
    backends: &[Backend::Cuda, Backend::Rocm, Backend::Sycl, Backend::Vulkan],
    presumed_routes: routes_by_render_node,
    masks: None,
    add_settings: |steering, target| {
        let Devices { nvidia, nodes, groups } = Devices::of(steering, target);
        // docker reads the value as CSV, so a list needs quotes of its own.
        let quote = if nvidia.len() > 1 { "\"" } else { "" };
        let gpus =
            (!nvidia.is_empty()).then(|| format!("{quote}device={}{quote}", nvidia.join(",")));
        add_arguments(steering, "--gpus", gpus);
        add_arguments(steering, "--device", nodes);
        add_arguments(steering, "--group-add", groups);
    },
    syntax: |_| &Syntax { settings: &[&[GPUS, PRIVILEGED]], ..Syntax::NONE },
    ..UNKNOWN
};

pub const PODMAN: Profile = Profile {
    runtime: Some(Runtime::Podman),
    add_settings: |steering, target| {
        let Devices { nvidia, nodes, groups } = Devices::of(steering, target);
        if !nvidia.is_empty() {
            steering
                .note("podman needs NVIDIA's CDI specification, from `nvidia-ctk cdi generate`.");
        }
        add_arguments(
            steering,
            "--device",
            nvidia.iter().map(|id| format!("nvidia.com/gpu={id}")).chain(nodes),
        );
        if !groups.is_empty() {
            // Without root, a group's number means another group inside the container.
            add_arguments(steering, "--group-add", ["keep-groups"]);
            steering.note(
                "keep-groups works only with the crun runtime, and with no other --group-add.",
            );
        }
    },
    ..DOCKER
};

/// An image brings its own drivers, so the host needs only the kernel's.
fn routes_by_render_node(survey: &Survey) -> Vec<PresumedRoute> {
    let rows = survey.rows().filter(|(_, card, gpu)| {
        let has_node = card
            .linux()
            .is_some_and(|it| it.render_minor.is_some() && it.driver.as_deref() != Some("nvidia"));
        has_node && gpu.route(Backend::Vulkan).is_none()
    });
    rows.map(|(row, ..)| PresumedRoute { row, backend: Backend::Vulkan, device_name: None })
        .collect()
}

fn add_arguments(steering: &mut Steering, option: &str, values: impl IntoIterator<Item: ToString>) {
    for value in values {
        steering.settings.arguments.extend([option.to_owned(), value.to_string()]);
    }
}

/// What a container must be given for the chosen units.
#[derive(Default)]
struct Devices {
    /// NVIDIA's ids, from which its toolkit adds the nodes and libraries.
    nvidia: Vec<String>,
    nodes: Vec<String>,
    groups: BTreeSet<u32>,
}

impl Devices {
    fn of(steering: &mut Steering, target: &Target) -> Self {
        let mut devices = Self::default();
        for (place, assignment) in steering.chosen.iter().enumerate() {
            if devices.add(steering, assignment) {
                steering.shown.push((assignment.backends[0], vec![place]));
            }
        }
        if !devices.nvidia.is_empty() && steering.only_backend == Some(Backend::Vulkan) {
            add_arguments(
                steering,
                "--env",
                ["NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics"],
            );
        }
        if let Some(option) = target.invocation.spellings(&[GPUS, PRIVILEGED]).first() {
            steering
                .warn(format!("Your {option} is kept, and may give the container other GPUs too."));
        }
        devices
    }

    /// False if nothing is known that would pass the unit in.
    fn add(&mut self, steering: &Steering, assignment: &Assignment) -> bool {
        let (survey, card, unit) = (steering.survey, steering.card(assignment), assignment.unit);
        if let Some(uuid) = card.nvidia_uuid() {
            self.nvidia
                .push(survey.partition(unit).map_or(format!("GPU-{uuid}"), |it| it.id.clone()));
            return true;
        }
        let Some(device) = card.linux() else { return false };
        let linux = survey.facts.linux.as_ref();
        // Each compute partition has a render node of its own.
        let slots = survey.listings.rocm.all.iter().filter(|slot| slot.overlaps(unit));
        let mut minors: Vec<_> =
            slots.filter_map(|slot| linux?.kfd_nodes.get(slot.position)?.render_minor).collect();
        if minors.is_empty() {
            minors.extend(device.render_minor);
        }
        let kfd = linux.and_then(|it| it.kfd.as_ref()).filter(|_| assignment.has(Backend::Rocm));
        if kfd.is_some() && !self.nodes.iter().any(|it| it == "/dev/kfd") {
            self.nodes.push("/dev/kfd".to_owned());
        }
        self.nodes.extend(minors.iter().map(|minor| format!("/dev/dri/renderD{minor}")));
        self.groups.extend(
            kfd.into_iter().chain(&device.node).filter_map(|it| it.group_id).filter(|&id| id != 0),
        );
        !minors.is_empty()
    }
}
