//! Which GPU each running server is on, or why it is on none.

use super::{Survey, whereabouts::Whereabouts};
use crate::{
    Api, Gpu, Kind, Os, RunningServer,
    facts::{Facts, Server},
    machine::pasted,
    util::size::{GIB, readable},
};

/// A process that has merely opened a GPU holds less than this.
const MIN_MODEL_BYTES: u64 = 64 << 20;

pub enum State {
    Idle,
    Unreadable,
    AskedForCpu,
    /// The rows of the GPUs, with the memory that it holds on each.
    Holds(Vec<(usize, u64)>),
    /// No driver counts its memory, but it has let go of the model's file, as llama.cpp does with
    /// what it has copied to a GPU. These are the rows that it may be on.
    Offloaded(Vec<usize>),
    /// About this much of the model is in RAM, and the rest on the GPUs in these rows.
    Spilled(u64, Vec<usize>),
    Loading,
    CpuBuild,
    NoBackend,
    /// By these variables.
    Hidden(String),
    /// From this device file.
    Denied(String),
    HoldsTooLittle,
    NoGpuOpen,
    Unknown,
}

pub fn running(facts: &Facts) -> &[Server] {
    facts.servers.as_ref().map_or(&[], |it| &it.running)
}

pub fn title(server: &Server) -> String {
    match (&server.model_name, &server.pids[..]) {
        (Some(model), [_, child]) => {
            format!("The {} server's process {child} ({model})", server.runtime)
        }
        (_, [pid, ..]) => format!("The {} server (process {pid})", server.runtime),
        _ => format!("The {} server", server.runtime),
    }
}

/// The bytes of the model that are in RAM, if that is much more than the input layer, which always is.
/// `held` is what the drivers count against it on the GPUs in `rows`, if they count.
fn spilled(survey: &Survey, server: &Server, rows: &[usize], held: Option<u64>) -> Option<State> {
    let gpus = || rows.iter().map(|&row| &survey.gpus[row]);
    let is_judged =
        !server.asked_for_part && !server.is_loading && gpus().all(|it| it.kind == Kind::Discrete);
    let size = server.model_bytes.filter(|_| is_judged)?;
    // On Windows the whole file stays mapped, wherever the model is.
    let mapped = server.mapped_bytes.filter(|_| !survey.facts.is_on(Os::Windows));
    let in_ram = held.map_or(mapped, |held| size.checked_sub(held))?;
    let free = gpus().try_fold(0_u64, |sum, it| Some(sum.saturating_add(it.memory.free_bytes?)));
    // llama.cpp leaves 1 GiB free on each GPU.
    let has_no_room = free.is_some_and(|it| it.saturating_sub(GIB * rows.len() as u64) < in_ram);
    let is_much = held.is_some() && in_ram > size / 3 || has_no_room && in_ram > size / 4;
    // A server that sleeps holds its model nowhere.
    (is_much && in_ram > GIB / 2 && ram_bytes(server) > in_ram / 4 * 3)
        .then(|| State::Spilled(in_ram, rows.to_vec()))
}

fn ram_bytes(server: &Server) -> u64 {
    server.mapped_bytes.unwrap_or(0).saturating_add(server.resident_bytes.unwrap_or(0))
}

/// The row of each card that the driver has moved much of its memory from, with how much. An
/// integrated GPU loses nothing by that.
pub fn evicted_from(survey: &Survey, server: &Server) -> impl Iterator<Item = (usize, u64)> {
    /// A driver moves a few small buffers on any busy card.
    const MUCH: u64 = GIB / 4;
    server.evicted_bytes.iter().filter(|it| it.1 > MUCH).filter_map(|&(pci, bytes)| {
        let is_it = |gpu: &Gpu| gpu.pci == Some(pci) && gpu.kind == Kind::Discrete;
        Some((survey.gpus.iter().position(is_it)?, bytes))
    })
}

pub fn state(survey: &Survey, server: &Server) -> State {
    let row_at = |pci| survey.gpus.iter().position(|gpu| gpu.pci == Some(pci));
    let enough = server.model_bytes.map_or(MIN_MODEL_BYTES, |it| MIN_MODEL_BYTES.min(it / 2));
    let held: Vec<_> = (server.held_bytes.iter())
        .filter_map(|&(pci, bytes)| Some((row_at(pci)?, bytes)).filter(|_| bytes >= enough))
        .collect();
    let backends = match &server.backends {
        _ if server.is_cpu_build && held.is_empty() => return State::CpuBuild,
        _ if server.has_model == Some(false) => return State::Idle,
        _ if server.asked_for_cpu => return State::AskedForCpu,
        _ if !held.is_empty() => {
            let rows: Vec<_> = held.iter().map(|it| it.0).collect();
            let bytes = held.iter().map(|it| it.1).reduce(u64::saturating_add);
            return spilled(survey, server, &rows, bytes).unwrap_or(State::Holds(held));
        }
        _ if evicted_from(survey, server).next().is_some() => return State::Unknown,
        None => return State::Unreadable,
        Some(backends) if backends.is_empty() => return State::NoBackend,
        Some(backends) => backends,
    };
    let facts = Facts { environment: Some(server.environment.clone()), ..survey.facts.clone() };
    let own_view = Survey::new(&facts);
    let visible = |&api: &Api| own_view.listings.of(api)?.visible.as_ref();
    let lists: Vec<_> = backends.iter().filter_map(visible).collect();
    let mut rows: Vec<_> = lists.iter().flat_map(|it| it.iter()).filter_map(|it| it.row).collect();
    rows.sort_unstable();
    rows.dedup();
    let has_let_go =
        server.mapped_bytes.zip(server.model_bytes).is_some_and(|(mapped, size)| mapped < size / 2);
    let is_in_ram =
        !has_let_go && server.model_bytes.is_some_and(|it| ram_bytes(server) > it / 10 * 9);
    // NVIDIA's Vulkan driver can load CUDA's library too, so ggml's own backend may be just one.
    let hides = |api: &Api| {
        let prefixes: &[&str] = match api {
            Api::Cuda => &["CUDA_V"],
            Api::Rocm => &["HIP_", "ROCR_", "CUDA_V", "GPU_"],
            Api::Vulkan => &["GGML_"],
            _ => &[],
        };
        let is_its = |name: &String| prefixes.iter().any(|it| name.starts_with(it));
        server.environment.keys().any(is_its) && visible(api).is_some_and(|it| it.is_empty())
    };
    if backends.iter().all(hides) {
        let mut masks = server.environment.clone();
        masks.retain(|name, _| {
            !matches!(name.as_str(), "NVIDIA_VISIBLE_DEVICES" | "CUDA_DEVICE_ORDER")
        });
        State::Hidden(pasted::assignments(&masks))
    } else if let Some(node) = server.denied_nodes.first().filter(|_| server.open_nodes.is_empty())
    {
        State::Denied(node.clone())
    } else if server.is_loading {
        State::Loading
    } else if survey.facts.is_on(Os::Linux) && server.open_nodes.is_empty() && is_in_ram {
        State::NoGpuOpen
    } else if !server.held_bytes.is_empty() && is_in_ram {
        State::HoldsTooLittle
    } else if let Some(state) = spilled(survey, server, &rows, None).filter(|_| !rows.is_empty()) {
        state
    } else if has_let_go && !rows.is_empty() {
        State::Offloaded(rows)
    } else {
        State::Unknown
    }
}

impl State {
    /// The rest of a sentence that begins with the server's title.
    pub fn describe(&self, survey: &Survey, server: &Server) -> String {
        let name = |row: usize| format!("GPU {row} ({})", survey.gpus[row].name);
        match self {
            Self::Idle => "has no model loaded".to_owned(),
            Self::Unreadable if survey.facts.is_on(Os::Macos) => {
                "is running, but macOS does not show where its model is".to_owned()
            }
            Self::Unreadable => "is running, but its process could not be examined".to_owned(),
            Self::AskedForCpu => "was told to run its model on the CPU".to_owned(),
            Self::Holds(held) => {
                let each: Vec<_> = held
                    .iter()
                    .map(|&(row, bytes)| format!("{} on {}", readable(bytes), name(row)))
                    .collect();
                let file = server
                    .model_bytes
                    .map_or(String::new(), |it| format!(", for a model of {}", readable(it)));
                format!("holds {}{file}", each.join(" and "))
            }
            Self::Offloaded(rows) => {
                let gpu = if let [row] = rows[..] { name(row) } else { "a GPU".to_owned() };
                format!("has moved most of its model out of RAM, evidently to {gpu}")
            }
            Self::Spilled(in_ram, rows) => {
                let gpus: Vec<_> = rows.iter().map(|&row| name(row)).collect();
                let (in_ram, size) = (readable(*in_ram), readable(server.model_bytes.unwrap_or(0)));
                let about = if server.held_bytes.is_empty() { "about" } else { "at least" };
                format!(
                    "has {about} {in_ram} of its {size} model in RAM, and not on {}",
                    gpus.join(" or ")
                )
            }
            Self::Loading => "is still loading its model".to_owned(),
            Self::CpuBuild => {
                "can run models only on the CPU, as its build has no GPU backend".to_owned()
            }
            Self::NoGpuOpen => {
                "runs its model on the CPU: it has a GPU's backend, but no GPU open".to_owned()
            }
            Self::NoBackend => {
                "runs its model on the CPU, as it has loaded no GPU backend".to_owned()
            }
            Self::Hidden(masks) => {
                format!("runs its model on the CPU, as {masks} in its environment hides every GPU")
            }
            Self::Denied(node) => {
                format!("runs its model on the CPU, as its account may not open {node}")
            }
            Self::HoldsTooLittle => {
                "runs its model on the CPU: it has a GPU open, but holds next to no memory there"
                    .to_owned()
            }
            Self::Unknown => {
                "has a GPU backend loaded, but nothing shows where its model is".to_owned()
            }
        }
    }

    pub fn report(&self, survey: &Survey, server: &Server) -> RunningServer {
        let rows = match self {
            Self::Holds(held) => held.iter().map(|it| it.0).collect(),
            Self::Spilled(_, rows) if !server.held_bytes.is_empty() => rows.clone(),
            Self::Offloaded(rows) | Self::Spilled(_, rows) if rows.len() == 1 => rows.clone(),
            _ => Vec::new(),
        };
        let logged = server.log.as_ref().and_then(|it| Whereabouts::of(it).describe(it));
        let logged = logged.map_or(String::new(), |it| format!(" Its log's last load: {it}"));
        RunningServer {
            runtime: server.runtime.clone(),
            pid: server.pids.first().copied(),
            gpus: rows.into_iter().map(|row| survey.gpus[row].id.clone()).collect(),
            summary: format!("{} {}.{logged}", title(server), self.describe(survey, server)),
        }
    }
}
