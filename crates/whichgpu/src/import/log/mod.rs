//! llama.cpp and ollama logs.
//!
//! One search finds the few lines that matter, and each is matched unanchored, so any prefix that
//! journalctl, Docker or a timestamp adds is harmless.

mod ggml;
mod ollama;
mod roster;

use std::{borrow::Cow, sync::LazyLock};

use aho_corasick::AhoCorasick;

use self::roster::Roster;
use crate::{
    Error,
    facts::{Api, RuntimeFacts},
};

/// No device line is near this long.
const MAX_LINE_BYTES: usize = 4096;

static MARKS: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| {
    let marks = [
        "| uma:",
        "ggml_vulkan:",
        "MiB free",
        "skipping device",
        "Available devices",
        "compute capability",
        ", VMM:",
        "ggml_cuda_init",
        "ggml_init_cublas",
        "load_backend:",
        "ggml_metal_",
        "SYCL devices",
        ":gpu:",
        ":cpu:",
        "|   - ",
        "inference compute",
        "dropping ",
        "GPU discovery",
        "/dev/kfd",
        "no compatible GPUs",
        "init failure",
    ];
    AhoCorasick::new(marks).ok()
});

#[derive(Default)]
struct Reader {
    facts: RuntimeFacts,
    roster: Roster,
    /// The backend whose `Device N:` rows come next.
    rows_of: Option<Api>,
}

pub fn parse(text: &str) -> Result<RuntimeFacts, Error> {
    let bytes = text.as_bytes();
    let mut reader = Reader::default();
    let mut from = 0;
    while let Some(mark) = MARKS.as_ref().and_then(|marks| marks.find(&bytes[from..])) {
        let at = from + mark.start();
        let start =
            memchr::memrchr2(b'\n', b'\r', &bytes[from..at]).map_or(from, |it| from + it + 1);
        from = memchr::memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |it| at + it);
        if from - start <= MAX_LINE_BYTES {
            let line = plain(&text[start..from]);
            if !reader.read_ollama(line.trim()) {
                reader.read_ggml(line.trim());
            }
        }
        if reader.roster.is_overfull() {
            return Err(super::refusal(format!(
                "the log names more than the limit of {} devices",
                roster::MAX_DEVICES
            )));
        }
    }
    Ok(RuntimeFacts { devices: reader.roster.finish(), ..reader.facts })
}

/// Without colour codes, or the JSON that Docker's log files wrap each line in.
fn plain(line: &str) -> Cow<'_, str> {
    let unwrapped =
        || Some(serde_json::from_str::<serde_json::Value>(line).ok()?["log"].as_str()?.to_owned());
    let line = line
        .starts_with("{\"log\":")
        .then(unwrapped)
        .flatten()
        .map_or(Cow::Borrowed(line), Cow::Owned);
    if line.contains('\x1b') { strip_ansi_escapes::strip_str(&*line).into() } else { line }
}

/// Whether text without a device line is a runtime's log all the same.
pub fn resembles_one(text: &str) -> bool {
    let signs = [
        "llama_",
        "ggml_",
        "llm_load",
        "load_tensors:",
        "system_info:",
        "srv  ",
        "load_backend:",
        "slot ",
        " source=",
        "[GIN]",
    ];
    let is_line_of_log = |line: &str| {
        signs
            .iter()
            .any(|sign| line.contains(sign) && (*sign != "slot " || line.contains("| task")))
    };
    !text.contains('\0') && text.lines().take(100_000).any(is_line_of_log)
}

/// The backend that a runtime's name for a device or library belongs to, unless it is the CPU's.
pub fn backend_named(name: &str) -> Option<Api> {
    let is = |known: &str| {
        name.trim_end_matches(|c: char| c.is_ascii_digit()).eq_ignore_ascii_case(known)
    };
    let backends = [
        ("CUDA", Api::Cuda),
        ("ROCm", Api::Rocm),
        ("HIP", Api::Rocm),
        ("Vulkan", Api::Vulkan),
        ("MTL", Api::Metal),
        ("Metal", Api::Metal),
        ("SYCL", Api::Sycl),
        ("oneapi", Api::Sycl),
        ("MUSA", Api::Other),
        ("GPUOpenCL", Api::Other),
    ];
    backends.into_iter().find(|(known, _)| is(known)).map(|(_, api)| api)
}

impl Reader {
    fn fail(&mut self, api: Api, why: &str) {
        self.facts.backends.insert(api);
        self.facts.failures.insert(api, why.trim().to_owned());
    }

    fn see(&mut self, reporter: roster::Reporter, slot: &str, device: crate::facts::LoggedDevice) {
        if let Some(api) = device.api {
            self.facts.backends.insert(api);
            self.facts.failures.remove(&api);
            self.roster.see(api, reporter, slot, device);
        }
    }
}
