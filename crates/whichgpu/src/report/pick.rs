//! The outcome of a selection.

use std::{collections::BTreeMap, process::Command};

use serde::Serialize;

use super::Gpu;
use crate::Api;

/// The GPUs that a [`Selection`](crate::Selection) chose, and the settings that put a runtime on them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Pick {
    /// The version of the JSON layout.
    pub schema: u32,
    /// False when a source crashed or timed out: a better GPU may have been missed.
    pub complete: bool,
    /// The chosen GPUs, in the order of use. Empty when nothing satisfies the selection.
    pub gpus: Vec<Gpu>,
    /// Why nothing was chosen, with the nearest miss.
    pub failure: Option<String>,
    /// Why these were chosen.
    pub reason: Option<String>,
    /// The route that was asked for; `None` leaves every backend open.
    pub api: Option<Api>,
    /// The variables to set. Indices in them hold for this launch only.
    pub environment: BTreeMap<String, String>,
    /// llama.cpp's arguments that say the same as `LLAMA_ARG_DEVICE`, for those who prefer them.
    pub arguments: Vec<String>,
    /// Why each other GPU lost.
    pub rejected: Vec<Rejection>,
    /// What may go wrong with this choice.
    pub warnings: Vec<String>,
    /// What to know about applying it.
    pub notes: Vec<String>,
}

impl Pick {
    /// Gives `command` the settings.
    ///
    /// # Errors
    ///
    /// With [`failure`](Self::failure) when nothing was chosen, since the command would otherwise
    /// run on every GPU.
    pub fn apply(&self, command: &mut Command) -> Result<(), crate::Error> {
        if let Some(failure) = &self.failure {
            return Err(crate::Error::unsatisfied(failure));
        }
        command.envs(&self.environment);
        Ok(())
    }
}

/// A GPU that was not chosen.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Rejection {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// Why it lost.
    pub reason: String,
}
