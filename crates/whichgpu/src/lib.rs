//! GPU discovery.
mod error;
mod facts;
mod open_set;
mod probe;
mod report;
mod resolve;
mod size;
pub use crate::{error::*, facts::{Api, Origin, Os, PciAddress, Source, Status}, report::*, size::parse_size};
