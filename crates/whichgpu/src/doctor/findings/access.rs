//! Whether the kernel lets this process reach each GPU.

use super::{Case, Draft, Problem, Subject, nvidia, packages, wholly_unreachable};
use crate::{
    Api, FindingCode as Code, Gpu, Severity, Vendor,
    facts::{Access, DeviceNode, LinuxDevice, backend::Backend, vendor_id},
    machine::{
        pasted,
        resolve::{Card, SetAside},
    },
    runtimes::PROFILES,
};

/// The kernel's entry for the GPU, if the GPU is awake and the entry is certainly its own.
fn kernel_device<'a>(card: &Card<'a>) -> Option<&'a LinuxDevice> {
    card.linux().filter(|it| !it.asleep && !card.ambiguous)
}

/// An unusable GPU has no kernel driver, or this process may not open it.
pub fn kept_out_by_the_kernel(case: &Case, subject: Subject) -> Option<Draft> {
    let Subject { row, card, gpu } = subject;
    let device = kernel_device(card).filter(|_| !gpu.is_usable())?;
    let name = &gpu.name;
    // A GPU that someone has withheld matters only when there is no other.
    let withheld = if case.has_usable_gpu { Severity::Info } else { Severity::Error };
    let lacks_node = device.node.as_ref().is_some_and(|node| node.access == Access::Missing);
    let draft = match (device.driver.as_deref(), &device.node) {
        (Some(driver @ ("vfio-pci" | "pci-stub")), _) => Draft::new(
            Code::NoKernelDriver,
            withheld,
            format!(
                "{name} is bound to {driver}, a kernel driver that reserves it for a virtual machine."
            ),
            format!(
                "To use it here, remove its id from {driver}'s settings (the kernel's command line, or /etc/modprobe.d) and reboot."
            ),
        ),
        (None, _) => {
            let fix = match gpu.vendor {
                Vendor::Nvidia => {
                    "Install NVIDIA's driver and reboot. If it is installed, `modprobe nvidia` says why it does not load; Secure Boot refuses an unsigned module."
                }
                _ => {
                    "Run `dmesg` to see why its driver did not start. What usually helps is a newer kernel, the linux-firmware package, or removing `nomodeset` from the kernel's command line."
                }
            };
            let message =
                format!("{name} is present, but no kernel driver has taken charge of it.");
            Draft::new(Code::NoKernelDriver, Severity::Error, message, fix)
        }
        (_, Some(node)) if node.access == Access::Denied => {
            denied(case, gpu, node, Severity::Error)
        }
        (_, Some(node)) if node.access == Access::Withheld => {
            kept_by_a_cgroup(case, gpu, node, withheld)
        }
        _ if case.facts.host.container
            && (lacks_node || nvidia::lacks_libraries(case, subject)) =>
        {
            let message = format!("The host has {name}, but this container was not given it.");
            Draft::new(Code::ContainerLacksGpu, withheld, message, how_to_pass_in(gpu, device))
        }
        _ => return None,
    };
    Some(draft.about(gpu).cause_of(wholly_unreachable(row)))
}

/// No group or udev rule gets past a device cgroup: only whoever started this process can.
fn kept_by_a_cgroup(case: &Case, gpu: &Gpu, node: &DeviceNode, severity: Severity) -> Draft {
    let message = format!(
        "This process was not given {}, which {} needs. Whatever started it limits its devices, as schedulers and container runtimes do.",
        node.path, gpu.name
    );
    let scheduler = "ask the scheduler for a GPU, as Slurm's `--gpus=1` does";
    if case.facts.host.container {
        let fix = format!("To use it, give the container that device, or {scheduler}.");
        return Draft::new(Code::ContainerLacksGpu, severity, message, fix);
    }
    let fix = format!("To use it, {scheduler}. For a systemd service, see `DeviceAllow=`.");
    Draft::new(Code::DeviceAccessDenied, severity, message, fix)
}

fn how_to_pass_in(gpu: &Gpu, device: &LinuxDevice) -> String {
    match (gpu.vendor, device.node.as_ref().map(|node| pasted::word(&node.path))) {
        (Vendor::Nvidia, _) | (_, None) => "Start the container with `--gpus all`, which needs the NVIDIA Container Toolkit on the host.".to_owned(),
        (Vendor::Amd, Some(path)) => format!("Start the container with `--device {path} --device /dev/kfd`."),
        (_, Some(path)) => format!("Start the container with `--device {path}`."),
    }
}

/// A GPU works through Vulkan, but `/dev/kfd`, which ROCm needs, cannot be opened.
pub fn compute_node_closed(case: &Case, Subject { row, card, gpu }: Subject) -> Option<Draft> {
    kernel_device(card).filter(|_| gpu.is_usable() && card.has(Api::Rocm))?;
    let node = case.facts.linux.as_ref()?.kfd.as_ref()?;
    let severity = case.severity_of_losing(row, Backend::Rocm, Severity::Info);
    let draft = match node.access {
        Access::Denied => denied(case, gpu, node, severity),
        Access::Withheld => kept_by_a_cgroup(case, gpu, node, severity),
        Access::Missing if case.facts.host.container => Draft::new(
            Code::ContainerLacksGpu,
            severity,
            format!("This container was not given /dev/kfd, so ROCm cannot use {}.", gpu.name),
            "Start the container with `--device /dev/kfd`.",
        ),
        _ => return None,
    };
    Some(draft.about(gpu).cause_of([Problem::Unreachable(row, Backend::Rocm)]))
}

pub fn denied(case: &Case, gpu: &Gpu, node: &DeviceNode, severity: Severity) -> Draft {
    let number = node.group_id.map_or("unknown".to_owned(), |id| id.to_string());
    let group = pasted::word(node.group.as_deref().unwrap_or(&number));
    let shown = node.group.as_ref().map_or(number.clone(), |name| format!("{name} ({number})"));
    let fix = match node.group_id {
        None => "Add the account to the group that owns that file, which `ls -l` shows.".to_owned(),
        _ if case.facts.host.container => {
            format!("Start the container with `--group-add {number}`.")
        }
        Some(0) => {
            "Add a udev rule that gives the file to a group that the account is in.".to_owned()
        }
        _ => format!("As root, run `usermod -aG {group} ACCOUNT`, then log in again."),
    };
    Draft::new(
        Code::DeviceAccessDenied,
        severity,
        format!(
            "This account may not open {}, which {} needs. That file belongs to the group {shown}.",
            node.path, gpu.name
        ),
        format!(
            "{fix} A service such as {} runs under its own account, whose access may differ from yours.",
            PROFILES.iter().find_map(|it| it.service).map_or("a model server", |it| it.name)
        ),
    )
}

/// A virtual machine has a virtio GPU, but not Venus, the Vulkan driver that goes with it.
pub fn virtio_without_venus(case: &Case) -> Option<Draft> {
    let is_virtio = |it: &SetAside| {
        it.entry.vendor_id == Some(vendor_id::VIRTIO) && it.entry.render_minor.is_some()
    };
    if case.has_usable_gpu || !case.survey.machine.set_aside.iter().any(is_virtio) {
        return None;
    }
    let message = "This virtual machine has a virtio GPU, but Vulkan does not list it. If the host shares a real GPU through it, this system lacks Venus, the Vulkan driver for virtio.";
    let fix = packages::vulkan_driver(case.facts, Vendor::Unknown, None)
        + " Venus must also be enabled in the virtual machine's settings.";
    Some(Draft::new(Code::VulkanDriverMissing, Severity::Info, message, fix))
}
