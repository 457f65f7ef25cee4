//! From a runtime's processes to the facts about its servers. Each system's own file adds the
//! methods that read a process.

use std::{collections::BTreeMap, ffi::OsString, path::Path, time::Instant};

use super::{Found, system};
use crate::{
    Api, Runtime,
    facts::Server,
    runtimes::{
        Profile,
        command_line::CommandLine,
        invocation::{Environment, Invocation, MARK_PREFIX},
        log::backend_named,
    },
};

pub struct Process {
    pub pid: u32,
    pub runtime: Runtime,
    command: CommandLine,
    invocation: Invocation,
    /// The same without what a launch set for it.
    by_user: Invocation,
    pub source: system::Source,
}

pub fn find(deadline: Instant) -> Vec<Found> {
    let mut known = system::processes();
    known.sort_by_key(|it| it.pid);
    // A service, and llama.cpp's router, keep each model in a child.
    let is_child = |child: &Process, of: &Process| child.parent() == Some(of.pid);
    let has_server_above = |it: &Process| known.iter().any(|of| of.is_server() && is_child(it, of));
    let servers = known.iter().filter(|it| it.is_server() && !has_server_above(it));
    let examine = |server: &Process| {
        let mut holders: Vec<_> =
            known.iter().filter(|it| is_child(it, server) && it.has_model()).collect();
        if holders.is_empty() {
            holders.push(server);
        }
        let log = Profile::of(server.runtime).service.and_then(|it| server.log(&it, deadline));
        let mut found: Vec<Found> = holders.iter().map(|it| (examine(server, it), None)).collect();
        if let [(only, _)] = &mut found[..] {
            only.model_name = None;
        }
        // The log ends with the load of the newest child.
        let newest = (0..holders.len()).max_by_key(|&at| holders[at].start_time());
        newest.into_iter().for_each(|at| found[at].1 = log.clone());
        found
    };
    servers.flat_map(examine).collect()
}

fn examine(server: &Process, holder: &Process) -> Server {
    let mapped = holder.mapped_files();
    let model = holder.model_files(mapped.iter().flat_map(|it| it.keys()));
    let is_model = |path: &str| model.contains_key(file_name(path));
    let open_files = holder.open_files();
    let selects_gpus = |name: &str| {
        name.ends_with("_VISIBLE_DEVICES")
            || matches!(name, "CUDA_DEVICE_ORDER" | "GPU_DEVICE_ORDINAL" | "GGML_DISABLE_VULKAN")
    };
    let mut environment = server.environment();
    environment.retain(|name, _| selects_gpus(name));
    let mut pids = vec![server.pid, holder.pid];
    pids.dedup();
    let profile = Profile::of(holder.runtime);
    let futile_options = (profile.advice.futile_options)(&holder.invocation, &holder.by_user);
    let mapped_sizes = mapped.iter().flatten().filter(|it| is_model(it.0)).map(|it| *it.1);
    Server {
        runtime: server.runtime.to_string(),
        pids,
        model_name: model.keys().next().cloned(),
        has_model: holder.shows_its_arguments().then(|| holder.has_model()),
        is_loading: open_files.iter().any(|it| is_model(it)),
        asked_for_cpu: (profile.layers_asked_for)(&holder.invocation) == Some(0),
        // A spill that a launch planned is not one that the user asked for.
        asked_for_part: (profile.asks_for_part)(&holder.by_user),
        futile_options: futile_options.into_iter().map(str::to_owned).collect(),
        is_cpu_build: server.is_cpu_build().unwrap_or(false),
        model_bytes: model.values().copied().reduce(u64::saturating_add),
        mapped_bytes: mapped_sizes
            .reduce(u64::saturating_add)
            .filter(|_| !holder.may_load_unseen()),
        resident_bytes: holder.resident_bytes(),
        backends: (mapped.as_ref())
            .map(|files| files.keys().filter_map(|it| backend_of(file_name(it))).collect()),
        open_nodes: open_files.into_iter().filter(|it| is_gpu_node(it)).collect(),
        denied_nodes: server.denied_nodes(),
        environment,
        ..Server::default()
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}

/// A build with its backend linked in shows it only by the vendor's library. On Windows that may be
/// such as `cublas64_12.dll`.
fn backend_of(file: &str) -> Option<Api> {
    let file = file.to_ascii_lowercase();
    let library = file.strip_prefix("lib").or(file.strip_suffix(".dll"))?;
    let name = library.split('.').next()?;
    match name.trim_end_matches(|it: char| it.is_ascii_digit() || "_-".contains(it)) {
        "cudart" | "cublas" | "cuda" | "nvcuda" => Some(Api::Cuda),
        "amdhip" => Some(Api::Rocm),
        "vulkan" => Some(Api::Vulkan),
        "sycl" => Some(Api::Sycl),
        "opencl" | "ggml-cann" => Some(Api::Other),
        _ => backend_named(name.strip_prefix("ggml-")?),
    }
}

pub fn is_gpu_node(path: &str) -> bool {
    let numbered = |prefix| path.strip_prefix(prefix).is_some_and(|it| it.parse::<u32>().is_ok());
    numbered("/dev/nvidia")
        || numbered("/dev/dri/renderD")
        || matches!(path, "/dev/kfd" | "/dev/dxg" | "/dev/nvmap" | "/dev/mali0" | "/dev/kgsl-3d0")
}

/// What is known of backends and models holds for the runtimes on ggml, whose logs we read.
pub fn profile_of(command: &CommandLine) -> Option<&'static Profile> {
    Some(Profile::of_command(command)).filter(|it| it.log.is_some())
}

impl Process {
    /// `None` unless it is a runtime's. Each of `variables` is `NAME=value`.
    pub fn new<'v>(
        pid: u32,
        command: CommandLine,
        variables: impl Iterator<Item = &'v str>,
        source: system::Source,
    ) -> Option<Self> {
        let profile = profile_of(&command)?;
        let pairs = variables.filter_map(|it| it.split_once('='));
        let marked: Environment =
            pairs.map(|(name, it)| (name.to_owned(), OsString::from(it))).collect();
        // What a launch set for it counts too, so its marks are left out.
        let unmarked =
            marked.clone().into_iter().filter(|(name, _)| !name.starts_with(MARK_PREFIX));
        let invocation = profile.invocation(&command, unmarked.collect());
        let by_user = profile.invocation(&command, marked);
        Some(Self { pid, runtime: profile.runtime?, command, invocation, by_user, source })
    }

    fn environment(&self) -> BTreeMap<String, String> {
        let variables = self.invocation.variables.iter();
        variables.map(|(name, it)| (name.clone(), it.to_string_lossy().into_owned())).collect()
    }

    fn is_server(&self) -> bool {
        self.command.name().ends_with("-server")
            || matches!(self.command.subcommand(), Some("serve" | "server" | "start"))
            || !self.shows_its_arguments() && Profile::of(self.runtime).service.is_some()
    }

    fn has_model(&self) -> bool {
        Profile::of(self.runtime).model_settings.iter().any(|&it| self.invocation.has(it))
            // It has a default model.
            || self.runtime == Runtime::WhisperCpp
    }

    /// The name and size of each of the model's files: the one that it was given, and those that it
    /// maps, such as a download or further parts.
    fn model_files<'m>(&self, mapped: impl Iterator<Item = &'m String>) -> BTreeMap<String, u64> {
        let setting = Profile::of(self.runtime).model_settings.first();
        let given = setting.and_then(|&it| self.invocation.text(it));
        let is_model = |path: &&str| {
            path.ends_with(".gguf") || path.split(std::path::is_separator).any(|it| it == "blobs")
        };
        let file = |path: &str| {
            let path = self.resolve(Path::new(path));
            let size = path.metadata().ok()?.len();
            let real = path.canonicalize().unwrap_or(path);
            Some((real.file_name()?.to_str()?.to_owned(), size))
        };
        let mut files: BTreeMap<_, _> =
            mapped.map(String::as_str).filter(is_model).filter_map(file).collect();
        files.extend(given.and_then(file));
        files
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backend_is_known_by_its_library_on_either_system() {
        for (names, api) in [
            (["libcudart.so.12", "cublas64_12.dll", "ggml-cuda.dll"], Some(Api::Cuda)),
            (["libamdhip64.so.6", "amdhip64_7.dll", "ggml-hip.dll"], Some(Api::Rocm)),
            (["libvulkan.so.1", "VULKAN-1.DLL", "libggml-vulkan.so"], Some(Api::Vulkan)),
            (["libggml-base.so.0", "ggml-cpu-x64.dll", "cuda.gguf"], None),
        ] {
            assert_eq!(names.map(backend_of), [api; 3]);
        }
    }
}
