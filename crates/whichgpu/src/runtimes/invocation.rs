//! What a runtime is told: its configuration files, variables and arguments, read once by its own rules.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
};

use super::command_line::CommandLine;

/// Beside each variable that a launch sets for its own choice is a second one, named with this
/// prefix. By it an inner launch tells such a variable from the user's.
pub const MARK_PREFIX: &str = "WHICHGPU_SET_";

pub type Environment = BTreeMap<String, OsString>;

/// One of a runtime's options.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub names: &'static [&'static str],
    /// For a switch, which takes no value: the names that turn it off.
    off_names: Option<&'static [&'static str]>,
    pub variables: &'static [&'static str],
}

impl Setting {
    pub const fn value(names: &'static [&'static str], variables: &'static [&'static str]) -> Self {
        Self { names, off_names: None, variables }
    }

    pub const fn switch(
        names: &'static [&'static str],
        off_names: &'static [&'static str],
        variables: &'static [&'static str],
    ) -> Self {
        Self { names, off_names: Some(off_names), variables }
    }

    fn spellings(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.iter().chain(self.off_names.unwrap_or_default()).copied()
    }
}

/// How one program reads its options. In a long option's name, `_` always counts as `-`.
#[derive(Debug)]
pub struct Syntax {
    /// Those that matter to us, and those whose value is free text that could look like an option.
    /// Of two with one name, the first counts.
    pub settings: &'static [&'static [Setting]],
    /// Whether it accepts `--name=value`.
    pub joins_with_equals: bool,
    pub reads_variables: bool,
    /// Whether it accepts the start of a long option's name, as Python's argparse does.
    pub accepts_abbreviations: bool,
}

impl Syntax {
    pub const NONE: Self = Self {
        settings: &[],
        joins_with_equals: true,
        reads_variables: true,
        accepts_abbreviations: false,
    };

    fn settings(&self) -> impl Iterator<Item = &'static Setting> + use<> {
        self.settings.iter().copied().flatten()
    }

    /// The setting that an option's name means, and its spelling in full.
    fn find(&self, name: &str) -> Option<(&'static Setting, &'static str)> {
        let spellings = || self.settings().flat_map(|it| it.spellings().map(move |own| (it, own)));
        spellings().find(|(_, own)| *own == name).or_else(|| {
            let may_be_short = self.accepts_abbreviations && name.starts_with("--");
            let mut longer = spellings().filter(|(_, own)| may_be_short && own.starts_with(name));
            longer.next().filter(|_| longer.next().is_none())
        })
    }
}

/// Where a value was given. A later one overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    File,
    Variable,
    /// A variable that a wrapper such as `env` sets, and so sets after ours.
    Wrapper,
    /// A router's section for one of its models.
    Preset,
    Argument,
}

#[derive(Clone, Debug)]
pub struct Given {
    /// The first name of its setting.
    setting: &'static str,
    /// The option's or the variable's name, as the user wrote it.
    pub spelling: &'static str,
    /// For a switch, `1` or `0`.
    pub value: OsString,
    pub layer: Layer,
}

impl Given {
    /// Whether only a later argument can replace it.
    pub fn outranks_our_variables(&self) -> bool {
        matches!(self.layer, Layer::Wrapper | Layer::Argument)
    }
}

#[derive(Clone, Debug)]
pub struct Invocation {
    /// From the runtime's own program on, with no wrapper. Empty if no command was given.
    pub command: CommandLine,
    /// The user's own variables.
    pub variables: Environment,
    /// The variables that an outer launch set for its own choice.
    pub inherited: Vec<String>,
    /// For a router's model, the keys and values of its preset, weakest first.
    pub preset: Vec<(String, String)>,
    syntax: &'static Syntax,
    /// Weakest first.
    given: Vec<Given>,
}

impl Default for Invocation {
    fn default() -> Self {
        Self::read(&Syntax::NONE, CommandLine::default(), Environment::new())
    }
}

/// This process's variables.
pub fn own_environment() -> Environment {
    // Windows' names have no letter case.
    let usual = |name: String| if cfg!(windows) { name.to_ascii_uppercase() } else { name };
    std::env::vars_os()
        .filter_map(|(name, it)| Some((usual(name.into_string().ok()?), it)))
        .collect()
}

/// An argument as an option's name is matched.
pub fn normalised(argument: &str) -> String {
    if argument.starts_with("--") { argument.replace('_', "-") } else { argument.to_owned() }
}

/// Whether a value means "off" to llama.cpp.
pub fn is_off(value: &str) -> bool {
    matches!(value, "0" | "off" | "false" | "disabled")
}

impl Invocation {
    pub fn read(syntax: &'static Syntax, command: CommandLine, mut variables: Environment) -> Self {
        let is_marked = |(name, value): &(&String, &OsString)| {
            variables.get(&format!("{MARK_PREFIX}{name}")) == Some(value)
        };
        let inherited: Vec<_> = variables.iter().filter(is_marked).map(|it| it.0.clone()).collect();
        variables.retain(|name, _| !inherited.contains(name));
        let mut invocation =
            Self { command, variables, inherited, preset: Vec::new(), syntax, given: Vec::new() };
        if syntax.reads_variables {
            invocation.read_variables();
        }
        invocation.read_arguments();
        invocation
    }

    /// The same, where a wrapper sets the variables of these names.
    pub fn set_by_wrapper<'n>(mut self, names: impl IntoIterator<Item = &'n str>) -> Self {
        for name in names {
            let own = self.given.iter_mut().filter(|it| it.spelling == name);
            own.for_each(|it| it.layer = Layer::Wrapper);
        }
        self
    }

    /// With the keys and values of a configuration file, which every other layer overrides. A key is
    /// an option's name without its dashes, or a variable's.
    pub fn with_file<'e>(self, entries: impl IntoIterator<Item = (&'e str, &'e str)>) -> Self {
        self.with_layer(entries, Layer::File)
    }

    /// Likewise with a preset, which only the arguments override.
    pub fn with_preset(self, preset: Vec<(String, String)>) -> Self {
        let mut invocation =
            self.with_layer(preset.iter().map(|(key, it)| (&**key, &**it)), Layer::Preset);
        let as_variables = preset.iter().filter(|(key, _)| key.starts_with(char::is_uppercase));
        invocation.variables.extend(as_variables.map(|(key, it)| (key.clone(), it.into())));
        Self { preset, ..invocation }
    }

    fn with_layer<'e>(
        mut self,
        entries: impl IntoIterator<Item = (&'e str, &'e str)>,
        layer: Layer,
    ) -> Self {
        for (key, value) in entries {
            for setting in self.syntax.settings() {
                let mut names = setting.spellings().chain(setting.variables.iter().copied());
                if let Some(spelling) = names.find(|it| it.trim_start_matches('-') == key) {
                    self.note(setting, spelling, value.as_ref(), layer);
                }
            }
        }
        self.given.sort_by_key(|it| it.layer);
        self
    }

    fn read_variables(&mut self) {
        for setting in self.syntax.settings() {
            for &name in setting.variables {
                let opposite = name.replace("_ARG_", "_ARG_NO_");
                let is_denied = setting.off_names.is_some()
                    && opposite != name
                    && self.variables.contains_key(&opposite);
                let value =
                    if is_denied { Some("0".into()) } else { self.variables.get(name).cloned() };
                value.into_iter().for_each(|it| self.note(setting, name, &it, Layer::Variable));
            }
        }
    }

    fn read_arguments(&mut self) {
        let (syntax, mut words) = (self.syntax, self.command.arguments.clone().into_iter());
        while let Some(word) = words.next() {
            let word = word.to_string_lossy();
            let joined = word.split_once('=').filter(|_| syntax.joins_with_equals);
            let name = normalised(joined.map_or(&word, |(name, _)| name));
            let Some((setting, spelling)) = syntax.find(&name) else { continue };
            let value = match joined {
                Some((_, value)) => Some(value.into()),
                None if setting.off_names.is_some() => Some("1".into()),
                None => words.next(),
            };
            value.into_iter().for_each(|it| self.note(setting, spelling, &it, Layer::Argument));
        }
    }

    fn note(&mut self, setting: &Setting, spelling: &'static str, value: &OsStr, layer: Layer) {
        let value = match setting.off_names {
            Some(off) if off.contains(&spelling) == is_off(&value.to_string_lossy()) => "1".into(),
            Some(_) => "0".into(),
            None => value.to_owned(),
        };
        self.given.push(Given { setting: setting.names[0], spelling, value, layer });
    }

    /// Each time that the setting was given, weakest first.
    pub fn all(&self, setting: Setting) -> impl DoubleEndedIterator<Item = &Given> {
        self.given.iter().filter(move |it| it.setting == setting.names[0])
    }

    /// The one that stands.
    pub fn given(&self, setting: Setting) -> Option<&Given> {
        self.all(setting).next_back()
    }

    /// How the user wrote each of these settings that they gave.
    pub fn spellings(&self, settings: &[Setting]) -> Vec<&'static str> {
        settings.iter().filter_map(|&it| Some(self.given(it)?.spelling)).collect()
    }

    pub fn has(&self, setting: Setting) -> bool {
        self.given(setting).is_some()
    }

    pub fn value(&self, setting: Setting) -> Option<&OsStr> {
        self.given(setting).map(|it| &*it.value)
    }

    pub fn text(&self, setting: Setting) -> Option<&str> {
        self.value(setting)?.to_str()
    }

    pub fn is_on(&self, setting: Setting) -> Option<bool> {
        self.text(setting).map(|it| !is_off(it))
    }

    /// An error is a clause that says what is wrong with the value.
    pub fn number(&self, setting: Setting) -> Result<Option<i64>, String> {
        let parse = |it: &Given| {
            let text = it.value.to_string_lossy();
            let wrong = |_| format!("the value of {}, `{text}`, is not a number", it.spelling);
            text.trim().parse().map_err(wrong)
        };
        self.given(setting).map(parse).transpose()
    }
}
