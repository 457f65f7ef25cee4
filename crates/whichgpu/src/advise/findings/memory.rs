//! Memory figures that are impossible or missing, and limits that a setting can lift.

use super::{Doctor, warning_if};
use crate::{
    Api, FindingCode as Code, Gpu, Kind, Os, Severity, Vendor,
    resolve::{Card, memory::logged_pool},
    size::readable,
};

const NO_HOST_VISIBLE: &str = "GGML_VK_DISABLE_HOST_VISIBLE_VIDMEM";

impl Doctor<'_, '_> {
    pub(super) fn check_memory(&mut self) {
        for (row, card, gpu) in self.survey.rows() {
            self.check_figures(row, card, gpu);
            self.check_bar(row, gpu);
            if gpu.is_usable() && self.facts.is_probed() {
                self.check_known(row, card, gpu);
                self.check_shared_limit(card, gpu);
            }
        }
    }

    fn check_figures(&mut self, row: usize, card: &Card, gpu: &Gpu) {
        let mut figures = card.impossible_figures.clone();
        for pair in self.comparison.iter().filter(|it| !it.is_only_source).flat_map(|it| it.on(row))
        {
            logged_pool(pair.device, &mut figures);
        }
        if !figures.is_empty() {
            self.report(
                Code::MemoryFigureImpossible, Severity::Warning, Some(gpu),
                format!("For {}, {}. A runtime that trusts it will misjudge what fits.", gpu.name, figures.join("; ")),
                "Go by `whichgpu memory` on that machine, and set the layers by hand (`-fit off -ngl N`). Updating the driver or the runtime may cure it.",
            );
        }
    }

    fn check_bar(&mut self, row: usize, gpu: &Gpu) {
        let Some(window) = gpu.memory.small_bar_bytes else { return };
        let is_avoided = self.facts.variable(NO_HOST_VISIBLE).is_some();
        self.report(
            Code::SmallBar, warning_if(self.runs_on_vulkan(row) && !is_avoided), Some(gpu),
            format!("The CPU sees only {} of the memory of {}. Under Vulkan, buffers placed there can slow generation.", readable(window), gpu.name),
            format!("Turn on Resizable BAR in the firmware, or set {NO_HOST_VISIBLE}=1."),
        );
    }

    fn check_known(&mut self, row: usize, card: &Card, gpu: &Gpu) {
        if gpu.memory.free_bytes.is_some()
            || gpu.partitions.iter().any(|it| it.memory.free_bytes.is_some())
        {
            return;
        }
        let (why, fix) = match card.linux().and_then(|it| it.driver.as_deref()) {
            Some(driver @ ("i915" | "xe")) => (
                format!("{driver} hides its use from unprivileged programs"),
                "Run with CAP_PERFMON (`setcap cap_perfmon+ep` on the program), or as root.",
            ),
            _ if self.facts.is_on(Os::Windows) => (
                "PDH has no counter for it".to_owned(),
                "Rebuild the performance counters with `lodctr /R`, as administrator.",
            ),
            _ if gpu.vendor == Vendor::Nvidia => (
                "NVML gives no figure".to_owned(),
                "NVIDIA's own driver with its libnvidia-ml would give one.",
            ),
            _ => (
                "the system gives no figure".to_owned(),
                "A driver with VK_EXT_memory_budget would give an estimate: update it.",
            ),
        };
        let severity = warning_if(gpu.kind == Kind::Discrete && self.runs_on_vulkan(row));
        let effect = if card.has(Api::Vulkan) {
            ", and Vulkan has no budget, so ggml will take it for empty"
        } else {
            ""
        };
        self.report(
            Code::MemoryUnknown,
            severity,
            Some(gpu),
            format!("The free memory of {} is unknown: {why}{effect}.", gpu.name),
            fix,
        );
    }

    fn check_shared_limit(&mut self, card: &Card, gpu: &Gpu) {
        let is_in_use = gpu.kind == Kind::Integrated && !self.has_usable_card;
        let (Some(ram), Some(shared)) = (
            self.facts.host.ram.total_bytes.filter(|_| is_in_use),
            gpu.memory.shared.and_then(|it| it.total_bytes),
        ) else {
            return;
        };
        let suggested = ram / 8 * 7;
        let fix = match gpu.memory.source.as_deref() {
            Some("amdgpu") if shared < suggested => format!(
                "The kernel's ttm.pages_limit sets it: boot with `ttm.pages_limit={}` for {}.",
                suggested / 4096,
                readable(suggested)
            ),
            Some("amdgpu") => {
                "The kernel's ttm.pages_limit sets it, and is already high.".to_owned()
            }
            _ if card.metal().is_some() && shared < suggested => format!(
                "`sudo sysctl iogpu.wired_limit_mb={}` raises it until the next boot.",
                suggested >> 20
            ),
            _ => return,
        };
        // The defaults are half of RAM or more, and a large carve-out makes up for a low limit.
        let severity = warning_if(gpu.memory.total_bytes.is_some_and(|total| total < ram / 5 * 2));
        let message =
            format!("{} may take {} of the {} of RAM.", gpu.name, readable(shared), readable(ram));
        self.report(Code::SharedMemoryLimit, severity, Some(gpu), message, fix);
    }
}
