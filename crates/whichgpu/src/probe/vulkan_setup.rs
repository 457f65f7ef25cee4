//! Loads each Vulkan driver's library by itself, to learn why the loader skipped it.

use std::{collections::BTreeMap, time::Instant};

use super::{Job, Reply, Session, library::Library, manifests, runner::JobEnd};
use crate::facts::Variables;

impl Session {
    /// Reads the Vulkan manifests and, if `may_load`, notes each driver's load error. Drivers already
    /// known to crash or hang are left out. No other job may be running.
    pub fn inspect_vulkan_setup(&mut self, may_load: bool, deadline: Instant) {
        let Self { facts, runner, .. } = self;
        let drivers = &mut facts.vulkan_setup.insert(manifests::read()).drivers;
        let mut loading = BTreeMap::new();
        for driver in drivers.iter_mut().filter(|driver| may_load && !driver.other_architecture) {
            if let Some(job) = driver.library.clone().map(Job::LoadDriver)
                && facts.vulkan_culprits.iter().all(|culprit| culprit.name != driver.path)
            {
                let ticket = runner.start(driver.file_name(), job, &Variables::new(), deadline);
                loading.insert(ticket, driver);
            }
        }
        while !loading.is_empty()
            && let Some((ticket, outcome)) = runner.next(deadline)
        {
            runner.stop(ticket);
            if let Some(driver) = loading.remove(&ticket)
                && let JobEnd::Replied(Reply::LoadDriver(result)) = outcome
            {
                driver.error = result.err();
                driver.other_architecture = driver.error.as_deref().is_some_and(is_wrong_word_size);
            }
        }
    }
}

/// glibc's message for a 32-bit library in a 64-bit process, and Windows' ERROR_BAD_EXE_FORMAT.
fn is_wrong_word_size(error: &str) -> bool {
    error.contains("wrong ELF class") || error.contains("os error 193")
}

/// In the worker: loads a driver's library as the loader would. The error names what is missing.
pub fn load_driver(library: &str) -> Result<(), String> {
    // NVIDIA's driver opens libglvnd's EGL by itself, and without it quietly offers no Vulkan.
    let opens_egl = library.contains("libGLX_nvidia") || library.contains("libEGL_nvidia");
    let mut needed = [library].into_iter().chain(opens_egl.then_some("libEGL.so.1"));
    needed.try_for_each(|name| Library::open(name.as_ref()).map(drop))
}
