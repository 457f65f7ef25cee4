//! The file format of a recording: raw facts that replay on any system.

mod bounds;
mod migrate;
pub mod scrub;

use std::io::Read;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::scrub::User;
use crate::{Error, facts::Facts, import};

/// The version of the file format. Raise it with the first change to the facts after a release, and
/// keep reading the older formats: `crates/test-machines/recordings` has a recording of each.
const FORMAT: u64 = 3;
const FORMAT_KEY: &str = "\"whichgpu_recording\"";

/// A recording as a file. What `facts` holds is private, and may change with the format version.
#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub(crate) struct RecordingFile<F> {
    /// The format version.
    whichgpu_recording: u64,
    /// The release that wrote it.
    written_by: String,
    /// What each source observed.
    facts: F,
}

/// The facts in a recording, or in another program's dump or log.
pub fn read(input: impl Read) -> Result<Facts, Error> {
    let text = import::read_unwrapped(input)?;
    let facts = match import::json::embedded_object(&text).filter(|json| is_recording(json)) {
        Some(json) => parse_recording(json)?,
        None => import::parse(&text)?,
    };
    if bounds::most_devices(&facts) > import::MAX_DEVICES {
        return Err(import::too_many_devices());
    }
    Ok(facts)
}

pub fn to_json(facts: &Facts) -> String {
    let mut facts = serde_json::to_value(facts).unwrap_or_default();
    tidy(&mut facts, &User::current());
    let file = RecordingFile {
        whichgpu_recording: FORMAT,
        written_by: env!("CARGO_PKG_VERSION").to_owned(),
        facts,
    };
    serde_json::to_string_pretty(&file).unwrap_or_default()
}

/// Whether this JSON is a recording. We write the format's key first, so even a file that is cut
/// short is recognised. A program that sorts keys moves it after the facts.
fn is_recording(json: &str) -> bool {
    let start = json[1..].trim_start();
    let is_cut_in_key = !start.is_empty() && FORMAT_KEY.starts_with(start);
    is_cut_in_key
        || start.starts_with(FORMAT_KEY)
        || start.starts_with("\"facts\"") && json.contains(FORMAT_KEY)
}

fn parse_recording(json: &str) -> Result<Facts, Error> {
    fn refusal(error: serde_json::Error) -> Error {
        Error::input(match error.is_eof() {
            true => "the recording is cut short: ask for the whole file".to_owned(),
            false => format!("the recording is corrupt: {error}"),
        })
    }
    fn parse<'j, F: Deserialize<'j>>(json: &'j str) -> Result<F, Error> {
        F::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(refusal)
    }
    #[derive(Deserialize)]
    struct Version {
        whichgpu_recording: u64,
    }
    match parse::<Version>(json)?.whichgpu_recording {
        format @ 1..=FORMAT => {
            bounds::check(json).map_err(refusal)?;
            let mut facts = if format < 3 {
                let old = parse::<RecordingFile<Value>>(json)?.facts;
                Facts::deserialize(migrate::to_format_3(old)).map_err(refusal)?
            } else {
                parse::<RecordingFile<Facts>>(json)?.facts
            };
            facts.sources.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(facts)
        }
        0 => Err(Error::input("the recording is corrupt: there is no format 0")),
        newer => Err(Error::input(format!(
            "the recording is in format {newer}, which is newer than this whichgpu's {FORMAT}: upgrade to read it"
        ))),
    }
}

/// Drops nulls, to keep the file readable, and takes user names out of paths.
fn tidy(value: &mut Value, user: &User) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(|member| tidy(member, user));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| tidy(item, user)),
        Value::String(text) => drop(user.scrub_paths(text)),
        _ => {}
    }
}
