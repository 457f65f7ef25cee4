//! Reads other programs' dumps and logs into facts. An importer decides nothing, and nothing of
//! the reader's own machine goes in.

mod bounded;
mod device;
mod gpuinfo;
mod json;
mod profile;
pub mod recording;
pub mod text;
mod vulkaninfo;
mod wrapped;

use std::{fs::File, io::Read, path::Path};

use crate::{
    Error,
    facts::{Cause, Facts, Origin, Os, SourceId, Status, VulkanDevice, VulkanFacts},
    runtimes::log::{envelope, parse as log},
};

const MAX_BYTES: u64 = 256 << 20;
/// For one source. Each device is compared with the others, and gets a report of some kilobytes.
pub const MAX_DEVICES: usize = 1024;
const UNKNOWN_FORMAT: &str = "the input is text of no known format";

const FORMATS: &str = "whichgpu reads its own recordings, vulkaninfo's text, Vulkan Profiles JSON \
    (vulkaninfo --json), vulkan.gpuinfo.org reports, and the logs of llama.cpp and other runtimes";

pub fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::input(format!("{cause}. {FORMATS}"))
}

fn too_large() -> Error {
    refusal("the input is larger than the limit of 256 MiB")
}

pub fn too_many_devices() -> Error {
    Error::input("it lists more than the limit of 1,024 devices")
}

pub fn open(path: &Path) -> Result<File, Error> {
    let unreadable = |error| refusal(format!("cannot open it: {error}"));
    let metadata = path.metadata().map_err(unreadable)?;
    match metadata.len() {
        _ if metadata.is_dir() => Err(refusal("it is a folder, not a file")),
        0..=MAX_BYTES => File::open(path).map_err(unreadable),
        _ => Err(too_large()),
    }
}

/// All of the input as text, taken out of a notebook or a Markdown quote.
pub fn read_unwrapped(input: impl Read) -> Result<String, Error> {
    let text = text::read(input)?;
    Ok(envelope::notebook(&text).or_else(|| unquoted_json(&text)).unwrap_or(text))
}

/// The text without Markdown's `>`, if it quotes JSON. The other readers skip that sign themselves.
fn unquoted_json(text: &str) -> Option<String> {
    fn unquoted(line: &str) -> &str {
        line.trim_start_matches(['>', ' '])
    }
    let opens_json = |line: &str| line.starts_with('>') && unquoted(line).starts_with('{');
    text.lines()
        .take(100)
        .any(opens_json)
        .then(|| text.split_inclusive('\n').map(unquoted).collect())
}

/// The facts in a dump or log, recognised by its content.
pub fn parse(text: &str) -> Result<Facts, Error> {
    let from_json = json::parse(text);
    if let Some(Ok(facts)) = from_json {
        return Ok(facts);
    }
    // A log can hold lines of JSON, so JSON that is no dump does not end the search.
    if let Some(facts) = vulkaninfo::parse(text)? {
        return Ok(facts);
    }
    let log = log::parse(wrapped::rejoin(text).as_deref().unwrap_or(text)).map_err(refusal)?;
    // A crash alone does not make a log of JSON, or of what is left of a dump.
    let has_only_crashed = log.outcome.failure.as_ref().is_some_and(|it| it.cause == Cause::Other);
    let is_something_else = || from_json.is_some() || unrecognised(text) != UNKNOWN_FORMAT;
    if log.says_anything()
        || log.outcome.says_anything()
            && !(has_only_crashed && is_something_else() && log.runtime.is_none())
        || from_json.is_none() && log::resembles_one(text)
    {
        let mut facts = Facts { log: Some(log), ..Facts::new(Origin::Log) };
        facts.set_source(SourceId::Log, Status::Ok, None);
        return Ok(facts);
    }
    Err(refusal(from_json.and_then(Result::err).unwrap_or_else(|| unrecognised(text).to_owned())))
}

fn unrecognised(text: &str) -> &'static str {
    if text.trim().is_empty() {
        "the input is empty"
    } else if text.chars().take(4096).any(|c| c == '\0') {
        text::BINARY
    } else if text.contains("ERROR_INCOMPATIBLE_DRIVER")
        || text.contains("Failed to detect any valid GPUs")
    {
        "vulkaninfo found no working driver there, so it lists nothing; `whichgpu doctor` on that machine says why"
    } else if text.contains("driverUUID") || text.contains("VkPhysicalDevice") {
        "the top of this vulkaninfo dump is cut off, and the GPU's name with it"
    } else {
        UNKNOWN_FORMAT
    }
}

/// The facts that a Vulkan dump gives, whatever its format.
fn dump_facts(origin: Origin, os: Option<Os>, vulkan: VulkanFacts, truncated: bool) -> Facts {
    let mut facts = Facts { vulkan: Some(vulkan), truncated, ..Facts::new(origin) };
    facts.host.os = os;
    facts.set_source(SourceId::Vulkan, Status::Ok, None);
    facts
}

/// The JSON formats hold one device, and do not say where it stood in the list.
fn unordered(devices: Vec<VulkanDevice>) -> VulkanFacts {
    VulkanFacts { devices, unordered: true, ..VulkanFacts::default() }
}

/// From gpuinfo's name for a system, which for Linux is the distribution's.
fn os_named(name: &str) -> Option<Os> {
    Some(match name.split_whitespace().next()?.to_ascii_lowercase().as_str() {
        "windows" | "winnt" => Os::Windows,
        "osx" | "macos" => Os::Macos,
        "android" | "ios" | "freebsd" => Os::Other,
        other if other.starts_with(|c: char| c.is_ascii_alphabetic()) && other != "unknown" => {
            Os::Linux
        }
        _ => return None,
    })
}
