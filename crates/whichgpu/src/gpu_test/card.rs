//! The test of one GPU by one route, with our own kernels.

use super::{claim, kernels, scorecard::Scorecard, speed};
use crate::{
    Api, CheckName, FindingCode, Kind, Scope, Selection, Severity, TestStatus,
    facts::{Facts, Variables},
    gather::Gatherer,
    machine::{
        ggml::routes,
        resolve::{Detail, Machine, memory},
        survey::Survey,
    },
    probe::{
        Session,
        compute_test::{Done, Fault, Kernel, Step, Target, Worker},
    },
    util::size::{GIB, MIB, readable},
};

/// Eight times the largest cache of any GPU, which is 256 MiB.
const LARGEST_BUFFER: u64 = 2 * GIB;
const BUFFER_IF_FREE_IS_UNKNOWN: u64 = 32 * MIB;
/// With less than this free, drivers refuse to open a device with errors that do not name memory.
const NEARLY_FULL: u64 = GIB;
/// A smaller buffer may come from memory that the driver already holds.
const SMALLEST_VISIBLE_BUFFER: u64 = 64 * MIB;

const TOO_FULL: &str = "too little memory is free to open the GPU";

/// Fails with the reason, if the GPU is not tested at all.
pub fn test(
    gatherer: &Gatherer,
    session: &mut Session,
    scorecard: &mut Scorecard,
) -> Result<(), String> {
    let gpu = scorecard.gpu;
    if gpu.asleep {
        return Err("it is asleep".to_owned());
    }
    let api = scorecard.test.api.ok_or_else(|| gpu.verdict.reason.clone())?;
    let route = gpu.route(api).ok_or_else(|| format!("it has no {} route", api.title()))?;
    if !route.is_usable() {
        return Err(route.reason.clone());
    }
    let target = target(&session.facts, &gpu.id, api)
        .ok_or_else(|| format!("whichgpu has no kernels for {}", api.title()))?;
    let available = [route.memory.free_bytes, gpu.memory.free_bytes, gpu.memory.available_bytes]
        .into_iter()
        .flatten()
        .min();
    let bytes = buffer_size(available, api)?;
    let need = available.map(|_| bytes + driver_overhead(api));
    let lease =
        claim(gatherer, gpu, need.into_iter().fold(Selection::new().api(api), Selection::need))?;

    // CUDA then opens no other card, and Vulkan leaves out the drivers that discovery had to.
    let mut variables: Variables = lease.pick().environment.clone();
    variables.extend(session.facts.vulkan.iter().flat_map(|it| it.settings.clone()));
    let worker = Worker::new(session, variables, gatherer.timeout);
    let mut run = Run { gatherer, worker, scorecard };
    let is_nearly_full = available.is_some_and(|it| it < NEARLY_FULL);
    match run.worker.perform(Step::Open(target)) {
        Ok(Done::Opened(offered)) => run.all_checks(&offered, (bytes / MIB) as u32),
        Ok(other) => run.fault(CheckName::Fp32, unexpected(other)),
        Err(Fault::Unavailable(why)) => return Err(why),
        Err(Fault::OutOfMemory) => return Err(TOO_FULL.to_owned()),
        Err(Fault::Failed(_) | Fault::DeviceLost(_)) if is_nearly_full => {
            return Err(TOO_FULL.to_owned());
        }
        Err(Fault::Failed(call)) => {
            let code = match api {
                Api::Cuda => FindingCode::CudaInitFailed,
                _ => FindingCode::VulkanDriverFailed,
            };
            let fix = "The driver would not open the GPU. `whichgpu doctor` looks for the cause.";
            run.scorecard.fail(CheckName::Fp32, code, call, fix);
        }
        Err(fault) => run.fault(CheckName::Fp32, fault),
    }
    Ok(())
}

/// The entry that ggml would go through.
fn target(facts: &Facts, id: &str, api: Api) -> Option<Target> {
    let survey = Survey::new(facts);
    let (_, card, _) = survey.rows().find(|(_, _, gpu)| gpu.id == id)?;
    let entry = routes::ways(facts, card).into_iter().find(|way| way.route.api == api)?.entry;
    match entry.detail {
        Detail::Vulkan(device) => Some(Target::Vulkan(device.into(), entry.position)),
        _ if api == Api::Cuda => entry.uuid.map(Target::Cuda),
        _ => None,
    }
}

/// What opening the GPU takes of its memory, beside our buffer.
fn driver_overhead(api: Api) -> u64 {
    if api == Api::Cuda { 576 * MIB } else { 32 * MIB }
}

/// With the driver's overhead, it comes to at most a quarter of what is available.
fn buffer_size(available: Option<u64>, api: Api) -> Result<u64, String> {
    let Some(available) = available else { return Ok(BUFFER_IF_FREE_IS_UNKNOWN) };
    match (available / 4).saturating_sub(driver_overhead(api)).min(LARGEST_BUFFER) / MIB {
        0 => Err(format!(
            "it needs {}, which is over a quarter of the {} available",
            readable(driver_overhead(api) + MIB),
            readable(available)
        )),
        mebibytes => Ok(mebibytes * MIB),
    }
}

struct Run<'a, 'g> {
    gatherer: &'a Gatherer,
    worker: Worker<'a>,
    scorecard: &'a mut Scorecard<'g>,
}

fn unexpected(done: Done) -> Fault {
    Fault::Unavailable(format!("the worker gave the wrong kind of answer: {done:?}"))
}

impl Run<'_, '_> {
    fn all_checks(&mut self, offered: &[Kernel], mebibytes: u32) {
        for name in kernels::CHECKS {
            match offered.iter().find(|&&it| kernels::check_of(it) == name) {
                Some(&kernel) => drop(self.check(name, true, |run| run.compute(kernel))),
                None => self.scorecard.skip(name, "the GPU does not offer it by this route"),
            }
        }
        // Each of these needs the one before.
        let is_held = self.check(CheckName::FreeMemory, true, |run| run.hold_buffer(mebibytes));
        let is_read = self.check(CheckName::Bandwidth, is_held, Self::read_buffer);
        self.check(CheckName::HostLink, is_read, Self::upload);
    }

    /// Whether the check came to its end.
    fn check(
        &mut self,
        name: CheckName,
        is_ready: bool,
        body: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> bool {
        if !is_ready || self.scorecard.is_broken {
            self.scorecard.skip(name, "an earlier check could not be finished");
            return false;
        }
        body(self).map_err(|fault| self.fault(name, fault)).is_ok()
    }

    fn fault(&mut self, name: CheckName, fault: Fault) {
        self.scorecard.fault(name, fault, &kernels::fix(name, self.scorecard.test.api));
    }

    fn compute(&mut self, kernel: Kernel) -> Result<(), Fault> {
        let name = kernels::check_of(kernel);
        match self.worker.perform(Step::Compute(kernel, kernels::input(kernel)))? {
            Done::Computed(output) => match kernels::error_in(kernel, &output) {
                Some(error) => return Err(Fault::Failed(error)),
                None => self.scorecard.check(name, TestStatus::Passed, None),
            },
            other => return Err(unexpected(other)),
        }
        Ok(())
    }

    /// Takes the buffer, and sees our own figure for free memory fall. Another program may allocate
    /// at the same moment, so the figure is wrong only if it is so three times, on a quiet GPU.
    fn hold_buffer(&mut self, mebibytes: u32) -> Result<(), Fault> {
        const NAME: CheckName = CheckName::FreeMemory;
        let mut falls = Vec::new();
        loop {
            let before = self.free_memory();
            let held = match self.worker.perform(Step::Hold(mebibytes))? {
                Done::Held(mebibytes) => u64::from(mebibytes) * MIB,
                other => return Err(unexpected(other)),
            };
            self.scorecard.test.buffer_bytes = Some(held);
            let (before, after) = match (before, self.free_memory()) {
                (Ok(before), Ok(after)) => (before, after),
                (Err(why), _) | (_, Err(why)) => {
                    self.scorecard.skip(NAME, why);
                    return Ok(());
                }
            };
            let fall = before.saturating_sub(after);
            let source = self.scorecard.gpu.memory.source.as_deref().unwrap_or("its source");
            let (shown, size) = (readable(fall), readable(held));
            let seen = format!("free memory by {source} fell by {shown} while {size} was held");
            falls.push(fall);
            if held < SMALLEST_VISIBLE_BUFFER {
                self.scorecard.skip(NAME, format!("a buffer of {size} is too small to show"));
            } else if fall.abs_diff(held) <= held / 4 {
                self.scorecard.check(NAME, TestStatus::Passed, Some(seen));
            } else if falls.len() < 3 {
                self.worker.perform(Step::Release)?;
                // Some sources take a moment to see memory come back.
                std::thread::sleep(std::time::Duration::from_millis(100));
                continue;
            } else if falls.iter().any(|it| it.abs_diff(fall) > held / 8) {
                self.scorecard.skip(NAME, "other programs kept changing the free memory");
            } else {
                let message = format!("On {}, {seen}.", self.scorecard.subject());
                let fix = "Do not rely on whichgpu's free memory for this GPU. Please report this, \
                           with the output of `whichgpu test --json` and `whichgpu record`.";
                self.scorecard.find(
                    FindingCode::MemoryFigureImpossible,
                    Severity::Warning,
                    message,
                    fix,
                );
                self.scorecard.check(NAME, TestStatus::Failed, Some(seen));
            }
            return Ok(());
        }
    }

    /// Fails with the reason, if the figure need not show the worker's buffer.
    fn free_memory(&mut self) -> Result<u64, &'static str> {
        const NO_SOURCE: &str = "no source gives the free memory of the whole system";
        let session = &mut *self.worker.session;
        session.reread_memory(self.gatherer.question, self.gatherer.deadline());
        let cards = Machine::resolve(&session.facts).cards;
        let card = cards.iter().find(|it| it.id == self.scorecard.gpu.id).ok_or(NO_SOURCE)?;
        if memory::is_decided_by_ram(&session.facts, card) {
            return Err(
                "the system's RAM decides the figure, and the driver may reuse pages that it has kept",
            );
        }
        card.memory.free_bytes.filter(|_| card.memory.scope == Some(Scope::System)).ok_or(NO_SOURCE)
    }

    fn read_buffer(&mut self) -> Result<(), Fault> {
        match self.worker.perform(Step::Read)? {
            Done::Read { is_intact: false, .. } => {
                Err(Fault::Failed("the buffer did not read back as it was written".to_owned()))
            }
            Done::Read { bytes_per_second, .. } => {
                speed::judge_bandwidth(self.scorecard, bytes_per_second);
                Ok(())
            }
            other => Err(unexpected(other)),
        }
    }

    fn upload(&mut self) -> Result<(), Fault> {
        let gpu = self.scorecard.gpu;
        if gpu.kind == Kind::Integrated {
            self.scorecard.skip(CheckName::HostLink, "an integrated GPU shares the host's memory");
            return Ok(());
        }
        match self.worker.perform(Step::Upload(gpu.pci))? {
            Done::Uploaded { bytes_per_second, link } => {
                speed::judge_link(self.scorecard, bytes_per_second, link);
                Ok(())
            }
            other => Err(unexpected(other)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_takes_at_most_a_quarter_of_what_is_available() {
        assert_eq!(buffer_size(Some(80 * GIB), Api::Cuda), Ok(2 * GIB));
        assert_eq!(buffer_size(Some(4 * GIB), Api::Cuda), Ok(448 * MIB));
        assert_eq!(buffer_size(Some(200 * MIB), Api::Vulkan), Ok(18 * MIB));
        let refusal = buffer_size(Some(200 * MIB), Api::Cuda).unwrap_err();
        assert_eq!(refusal, "it needs 577 MiB, which is over a quarter of the 200 MiB available");
    }
}
