//! GPU discovery for local AI inference: each physical GPU once, with a stable identity, its kind,
//! its true free memory and what it can do.
//!
//! ```
//! for gpu in whichgpu::discover().gpus {
//!     println!("{} ({}): {:?} bytes free", gpu.name, gpu.id, gpu.memory.free_bytes);
//! }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | list GPUs | [`discover`], or [`Options::discover`] |
//! | choose GPUs and start a runtime on them | [`Selection`], [`Options::pick`], [`Pick::apply`] |
//! | do that beside other launches | [`Options::lease`], [`Lease`], [`leases`] |
//! | follow free memory | [`Monitor`] |
//! | find out what is wrong | [`Checks`], [`Options::diagnose`] |
//! | prove that a GPU computes, and how fast | [`Test`], [`Options::test`] |
//! | learn which llama.cpp build to download | [`Options::builds`] |
//! | examine someone else's machine | [`Recording`] |
//!
//! Unknown is `None`, never zero. Everything vendor-specific is loaded at run time. The library
//! prints nothing, changes no environment variable, and may be used from several threads; it logs
//! through `tracing`, at the debug level.
//!
//! # Crashing drivers
//!
//! Call [`enable_workers`] at the top of `main`, or name a binary with [`Options::worker`], and
//! drivers run in child processes. Otherwise they run on threads: a driver's crash is your
//! program's, what it prints goes to your streams, and no culprit is looked for. The timeout then
//! holds for the answer, and again for each driver's tear-down, which a call waits for.
//! [`Report::isolated`] says which it was.

mod api;
mod doctor;
mod facts;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzzing;
mod gather;
mod gpu_test;
mod import;
mod launch;
mod lease;
mod machine;
mod probe;
mod report;
mod runtimes;
mod util;

#[cfg(feature = "schema")]
pub use crate::api::schema::json_schema;
/// For the `whichgpu` command alone.
#[doc(hidden)]
pub use crate::runtimes::env_words::lift_env;
pub use crate::{
    api::{checks::Checks, monitor::Monitor, options::Options, recording::Recording},
    facts::{Api, Origin, Os, PciAddress, Runtime, Source, Status},
    gpu_test::Test,
    launch::{
        leased::Lease,
        selection::{Feature, Preference, Selection, Spill},
    },
    report::*,
    util::{
        error::{Error, ErrorCode, ErrorKind},
        size::parse_size,
    },
};

/// Lists this machine's GPUs, with the default [`Options`].
pub fn discover() -> Report {
    Options::new().discover()
}

/// The leases on this machine and the launches that wait for one, with the default [`Options`].
///
/// # Errors
///
/// If the lease folder is there and cannot be read.
pub fn leases() -> Result<LeaseReport, Error> {
    Options::new().leases()
}

/// Lets this program be its own worker, so that a driver's crash costs one source and not the
/// program.
///
/// Call it first in `main`. The library then starts copies of the program with a private argument,
/// and in those copies this function does the probing and never returns.
///
/// ```no_run
/// whichgpu::enable_workers();
/// assert_eq!(whichgpu::discover().isolated, Some(true));
/// ```
pub fn enable_workers() {
    probe::worker::serve_if_asked();
}
