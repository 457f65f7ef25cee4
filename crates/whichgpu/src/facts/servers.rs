//! The runtimes' servers that are running. A recording keeps these, so they hold no name, id or argument.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize, Serializer};

use super::{Api, Outcome, PciAddress, RuntimeFacts, Variables};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerFacts {
    pub running: Vec<Server>,
    /// This system's processes were not examined, beyond whether a service's is among them.
    /// That is so in a recording of format 2 from Windows or macOS.
    pub only_logs: bool,
}

/// A server with several models is one of these for each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// As `--for` names it.
    pub runtime: String,
    /// The server, then the child that holds this model if one does. Never recorded.
    #[serde(skip)]
    pub pids: Vec<u32>,
    /// The name of the model's file, if the server has other models too. Never recorded.
    #[serde(skip)]
    pub model_name: Option<String>,
    pub has_model: Option<bool>,
    /// It still has the model's file open.
    pub is_loading: bool,
    pub asked_for_cpu: bool,
    /// Its options say which weights stay in RAM.
    pub asked_for_part: bool,
    /// The options that a cure could advise, as the cure spells them, and that would change nothing.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub futile_options: BTreeSet<String>,
    /// It is installed with no GPU backend.
    pub is_cpu_build: bool,
    /// The size of the model's file, and how much of it is still mapped.
    pub model_bytes: Option<u64>,
    pub mapped_bytes: Option<u64>,
    /// The RAM that it holds beside mapped files.
    pub resident_bytes: Option<u64>,
    /// The backends whose libraries it has loaded. `None` if the process may not be read.
    pub backends: Option<BTreeSet<Api>>,
    /// The GPUs' device files that it has open.
    pub open_nodes: BTreeSet<String>,
    /// Those whose owner, group and mode shut its account out.
    pub denied_nodes: BTreeSet<String>,
    /// Its variables that select GPUs.
    pub environment: Variables,
    /// The memory that it holds on each GPU.
    pub held_bytes: Vec<(PciAddress, u64)>,
    /// What it asked to have in each GPU's VRAM and is in RAM, where the driver says.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evicted_bytes: Vec<(PciAddress, u64)>,
    #[serde(serialize_with = "without_quoted_text")]
    pub log: Option<RuntimeFacts>,
}

fn without_quoted_text<S: Serializer>(
    log: &Option<RuntimeFacts>,
    to: S,
) -> Result<S::Ok, S::Error> {
    let mut log = log.clone();
    let outcomes =
        log.iter_mut().flat_map(|it| it.other_models.iter_mut().chain([&mut it.outcome]));
    outcomes.for_each(Outcome::forget_quoted_text);
    log.serialize(to)
}
