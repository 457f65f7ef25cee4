//! Finds the JSON in what was pasted, mends it if it is cut, and tells which format it is.

use serde_json::Value;

use super::{bounded, gpuinfo, profile};
use crate::facts::Facts;

/// The members that either format is read from. The rest, which is most of a file, is skipped.
const MEMBERS: &[&str] = &[
    "capabilities",
    "profiles",
    "core11",
    "core12",
    "core13",
    "propertiesCore12",
    "environment",
    "extended",
    "extensions",
    "memory",
    "properties",
    "gpus",
];

/// From the first line that opens an object to a closing Markdown fence, if there is one.
pub fn embedded_object(text: &str) -> Option<&str> {
    let opens_line = |&at: &usize| {
        let before = text[..at].trim_end_matches([' ', '\t']);
        before.is_empty() || before.ends_with(['\n', '\r'])
    };
    let object = &text[memchr::memchr_iter(b'{', text.as_bytes()).find(opens_line)?..];
    let fence = memchr::memmem::find(object.as_bytes(), b"\n```");
    Some(object[..fence.unwrap_or(object.len())].trim_end())
}

/// `None` if the text holds no JSON. An error says why the JSON that it holds cannot be used.
pub fn parse(text: &str) -> Option<Result<Facts, String>> {
    if is_array(text) {
        return Some(Err(other_json(text)));
    }
    let object = embedded_object(text)?;
    let read = |json: &str| bounded::read(json, Some(MEMBERS), &bounded::DUMP);
    let (document, truncated) = match read(object) {
        Err(error) if error.is_eof() => {
            (read(&close_at_last_value(object)).unwrap_or_default(), true)
        }
        Err(error) if is_too_deep(&error) => return Some(Err(TOO_DEEP.to_owned())),
        Err(error) if error.to_string().starts_with(bounded::TOO_MANY) => {
            return Some(Err(bounded::TOO_MANY.to_owned()));
        }
        // A line of a log that happens to open with a brace.
        Err(_)
            if !text.trim_start().starts_with(['{', '`']) && !object.contains("\"deviceName\"") =>
        {
            return None;
        }
        Err(error) => return Some(Err(format!("the JSON is corrupt: {error}"))),
        Ok(document) => (document, false),
    };
    let dump = profile::read(&document, truncated).or_else(|| gpuinfo::read(&document, truncated));
    Some(dump.ok_or_else(|| match other_json(object) {
        _ if !document["gpus"].is_null() => {
            "this is whichgpu's report, not the facts behind it: use `whichgpu record`".to_owned()
        }
        cause if truncated && cause != TOO_DEEP => {
            "the JSON is cut short, before it describes any GPU".to_owned()
        }
        cause => cause,
    }))
}

const TOO_DEEP: &str = "the JSON is nested too deeply";

fn is_too_deep(error: &serde_json::Error) -> bool {
    error.to_string().starts_with("recursion limit")
}

/// Many logs open with `[` too, but before a date or a word.
fn is_array(text: &str) -> bool {
    let Some(rest) = text.trim_start().strip_prefix('[') else { return false };
    rest.trim_start().starts_with(['[', ']', '{', '"'])
        || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

fn other_json(json: &str) -> String {
    let start = &json.as_bytes()[..json.len().min(1 << 16)];
    let too_deep = serde_json::from_slice::<Value>(start).is_err_and(|error| is_too_deep(&error));
    if too_deep { TOO_DEEP } else { "this JSON describes no GPU" }.to_owned()
}

/// Ends cut JSON after its last whole member. A list that is cut is dropped whole, since part of a
/// list of extensions or heaps would pass for all of it.
fn close_at_last_value(json: &str) -> String {
    let (mut depth, mut list_depth) = (0_usize, None);
    let (mut in_string, mut escaped, mut string_start, mut last_string) = (false, false, 0, "");
    let mut end = (0, 0);
    for (at, byte) in json.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' if in_string => (in_string, last_string) = (false, &json[string_start..at]),
            _ if in_string => {}
            b'"' => (in_string, string_start) = (true, at + 1),
            b'[' | b'{' => {
                let is_list = byte == b'[' || last_string == "extensions";
                list_depth = list_depth.or(is_list.then_some(depth));
                depth += 1;
            }
            b']' | b'}' => {
                depth = depth.saturating_sub(1);
                list_depth = list_depth.filter(|&opened_at| opened_at < depth);
            }
            b',' if list_depth.is_none() => end = (at, depth),
            _ => {}
        }
    }
    json[..end.0].to_owned() + &"}".repeat(end.1)
}
