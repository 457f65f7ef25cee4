//! Acts on the rule that a line matches.

use super::{
    Reader, after, backend_named, layers_asked_for,
    progress::{Weight, is_ram},
    rules::{self, Meaning, is_warning},
    word_after,
};
use crate::{
    facts::{Api, Cause, Fault, Quote},
    runtimes::{advice::Advice, build::missing_library_in},
};

/// Text that the lines read here contain, beside the rules' phrases.
pub const MARKS: &[&str] = &["pinned memory", "current device: "];

/// Words that begin a message.
const LEADS: [&str; 10] = [
    "Error: ",
    "CUDA error",
    "ROCm error",
    "rocBLAS error",
    "error loading model",
    "allocating ",
    "ailed to ",
    "Device memory",
    "The prebuilt",
    "msg=",
];

impl Reader {
    /// Whether the line told of a failure.
    pub fn read_fault(&mut self, line: &str) -> bool {
        if line.contains("pinned memory") {
            // ggml falls back to plain RAM. Its Vulkan backend first prints a failed allocation.
            let is_that = |it: &mut Fault| {
                it.quote.line + 2 >= self.line && it.quote.text.contains("emory allocation of")
            };
            self.facts.outcome.failure.take_if(is_that);
            return true;
        }
        if let Some(index) = word_after(line, "current device: ") {
            if let Some(Fault { api: Some(api), device, .. }) = &mut self.facts.outcome.failure {
                device.get_or_insert(format!("{}{index}", api.title()));
            }
            return true;
        }
        let Some((rule, at)) = rules::find(line) else { return false };
        let quote = self.quote_from(line, message_start(line, at));
        let cause = match rule.meaning {
            Meaning::NoMemory(purpose) => match buffer_in(line) {
                None if rule.text() == " buffer of size " => return false,
                buffer => {
                    let in_ram = buffer.is_some_and(is_ram) || line.contains(" on host");
                    Cause::OutOfMemory { bytes: allocation_size(line), in_ram, purpose }
                }
            },
            Meaning::NoRam if killed_a_stranger(line) => return false,
            Meaning::NoRam => {
                Cause::OutOfMemory { bytes: allocation_size(line), in_ram: true, purpose: None }
            }
            Meaning::NoKernels => Cause::LacksKernels { target: target_in(line) },
            Meaning::OldDriver => Cause::DriverTooOld { found: cuda_of_driver(line), needed: None },
            Meaning::NoLibrary => return self.read_missing_library(line, at),
            Meaning::Lost => Cause::DeviceLost,
            Meaning::NoCuda(error) => Cause::CudaFailed { error },
            Meaning::NoGpu => Cause::NoGpu,
            Meaning::NoBackend => Cause::NoBackend,
            Meaning::Stopped if rule.text().starts_with("Trace") && is_warning(&line[..at]) => {
                return false;
            }
            Meaning::Explained | Meaning::Exception | Meaning::Stopped => Cause::Other,
            progress => {
                self.read_progress(progress, line, quote);
                return false;
            }
        };
        let weight = match rule.meaning {
            Meaning::Stopped => Weight::Result,
            Meaning::Explained | Meaning::Exception => Weight::Reason,
            Meaning::NoGpu | Meaning::NoBackend => Weight::Suspect,
            _ => Weight::Cause,
        };
        let tokens = ["maximum model length is ", "stored in KV cache ("];
        let tokens = tokens.iter().find_map(|lead| number_after(line, lead));
        let buffer =
            buffer_in(line).filter(|it| backend_named(it).is_some() || it.starts_with("RPC"));
        let device = buffer.or(word_after(line, "device lost on ")).map(str::to_owned);
        let api = buffer.and_then(backend_named).or_else(|| api_in(line));
        self.fail_with(Fault { cause, api, device, quote }, weight);
        let request = &mut self.facts.outcome.request;
        request.fitting_tokens = tokens.or(request.fitting_tokens);
        true
    }

    fn read_progress(&mut self, meaning: Meaning, line: &str, quote: Quote) {
        match meaning {
            Meaning::Starts => {
                // vLLM names its platform just before it says that it starts.
                let chose_gpu = self.facts.outcome.load.chose_gpu;
                self.begin_start();
                self.facts.outcome.load.chose_gpu = chose_gpu;
            }
            Meaning::Excuses => {
                self.facts.outcome.failure.take_if(|it| it.quote.text.starts_with("Traceback"));
            }
            Meaning::BeginsJob => self.begin_job(),
            Meaning::EndsJob => self.facts.outcome.load.finished = true,
            Meaning::Works => self.note_working(),
            Meaning::WorksAround => self.work_around(),
            Meaning::UsesGpu => self.facts.outcome.load.chose_gpu = true,
            Meaning::UsesCpu => self.place("CPU", quote),
            Meaning::Shortage => {
                let words: Vec<_> = line.split_whitespace().collect();
                self.note_shortage(quote, layers_asked_for(&words) == Some(0));
            }
            Meaning::Remark => _ = self.facts.outcome.remark.get_or_insert(quote),
            _ => {}
        }
    }

    fn read_missing_library(&mut self, line: &str, at: usize) -> bool {
        let Some(library) = missing_library(line) else { return false };
        let backend = after(line, "ggml-").and_then(|it| it.split('.').next());
        let library = library.rsplit(['/', '\\', '\'', '"']).next().unwrap_or(library).to_owned();
        let (api, quote) = (backend.and_then(backend_named), self.quote(line, &library));
        // Python programs warn of many optional libraries, and go on.
        let may_stop_program =
            line.contains("Error") && !is_warning(&line[..at]) || library.starts_with("libcuda.so");
        let fault = Fault { cause: Cause::LibraryMissing { library }, api, device: None, quote };
        let stops_program = ["error while loading shared", "Library not loaded", ".dll was not"];
        if stops_program.iter().any(|it| line.contains(it)) {
            self.note_starting();
            self.fail_with(fault, Weight::Cause);
        } else if api.is_some() {
            self.note_starting();
            self.refuse(fault);
        } else if may_stop_program || line.contains("libllama") {
            self.fail_with(fault, Weight::Suspect);
        }
        true
    }
}

/// Whether the kernel says that it killed a process, and its name is not one that runs models.
fn killed_a_stranger(line: &str) -> bool {
    let mut ours = Advice::all().flat_map(|it| it.processes);
    let name = after(line, "Killed process ").and_then(|it| after(it, "(")?.split(')').next());
    name.map(str::to_lowercase).is_some_and(|name| !ours.any(|it| name.contains(it)))
}

/// Where the message begins whose phrase is at `at`: at a known lead, or else after the last label.
fn message_start(line: &str, at: usize) -> usize {
    let lead = LEADS.iter().filter_map(|it| line.find(it)).filter(|&it| it <= at).min();
    let labels = [": ", "] ", " - ", "| ", " E "];
    let after_label = labels.iter().filter_map(|it| Some(line[..at].rfind(it)? + it.len())).max();
    [lead, after_label.or(Some(0))].into_iter().flatten().find(|it| it + 150 > at).unwrap_or(at)
}

/// The type in `failed to allocate <type> buffer`. Only the CPU's own allocator gives a size and no type.
fn buffer_in(line: &str) -> Option<&str> {
    let (buffer, rest) = after(line, " to allocate ")?.split_once("buffer")?;
    let buffer = buffer.trim();
    if buffer.is_empty() { rest.starts_with(" of size").then_some("CPU") } else { Some(buffer) }
}

fn api_in(line: &str) -> Option<Api> {
    let signs = [
        ("CUDA error", Api::Cuda),
        ("ROCm error", Api::Rocm),
        ("HIP error", Api::Rocm),
        ("hipError", Api::Rocm),
        ("rocBLAS", Api::Rocm),
    ];
    signs.into_iter().find_map(|(sign, api)| line.contains(sign).then_some(api))
}

fn number_after(line: &str, lead: &str) -> Option<u32> {
    after(line, lead)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// As the loaders of Linux, macOS and Windows name it, and CTranslate2.
fn missing_library(line: &str) -> Option<&str> {
    let word_before = |end| line.split_once(end)?.0.rsplit(' ').next();
    (missing_library_in(line))
        .or_else(|| word_after(line, "Library not loaded: "))
        .or_else(|| word_before(" was not found"))
        .or_else(|| word_before(" is not found"))
}

fn allocation_size(line: &str) -> Option<u64> {
    let leads = ["allocating ", " of size ", "t allocate ", "ed to allocate ", "size = "];
    leads.into_iter().find_map(|lead| {
        let mut words = after(line, lead)?.split_whitespace();
        let count: f64 = words.next()?.trim_end_matches([',', '"']).parse().ok()?;
        let shift = match words.next().and_then(|unit| unit.get(..2)) {
            Some("Ki") => 10,
            Some("Mi" | "MB") => 20,
            Some("Gi" | "GB") => 30,
            _ => 0,
        };
        Some((count * f64::from(1 << shift)) as u64)
    })
}

fn target_in(line: &str) -> Option<String> {
    let of_pytorch = || cuda_target(&format!("{}0", number_after(line, "capability sm_")?));
    (word_after(line, "for GPU arch :").map(str::to_owned))
        .or_else(|| cuda_target(word_after(line, "CUDA arch ")?))
        .or_else(of_pytorch)
}

/// PyTorch gives the newest CUDA that the driver supports, with 12.2 as `12020`.
fn cuda_of_driver(line: &str) -> Option<String> {
    let number = number_after(line, "(found version ")?;
    Some(format!("for CUDA {}.{}", number / 1000, number % 1000 / 10))
}

/// CUDA writes compute capability 8.6 as `860`.
pub fn cuda_target(architecture: &str) -> Option<String> {
    let number: u32 = architecture.trim_end_matches('.').parse().ok()?;
    Some(format!("compute capability {}.{}", number / 100, number % 100 / 10))
}
