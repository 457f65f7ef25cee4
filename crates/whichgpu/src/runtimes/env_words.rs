//! The variables that a command line sets for itself, and so sets after ours.

use std::{ffi::OsString, process::Command};

use super::command_line::CommandLine;

/// whichgpu's own variables. One that `env` sets is meant for the command, and not for this launch.
const OWN_PREFIX: &str = "WHICHGPU_";

/// What the words after `env` do.
#[derive(Default)]
struct Changes<'w> {
    clears: bool,
    removed: Vec<&'w str>,
    set: Vec<(&'w str, &'w str)>,
}

impl<'w> Changes<'w> {
    /// Also gives the command that `env` starts. `None` if `env` would do anything more.
    fn read(mut words: &'w [OsString]) -> Option<(Self, &'w [OsString])> {
        let mut changes = Self::default();
        let mut takes_options = true;
        loop {
            let (word, rest) = words.split_first()?;
            let word = word.to_str()?;
            let is_option = takes_options && word.starts_with('-');
            words = match (word, word.split_once('=')) {
                ("--", _) if is_option => {
                    takes_options = false;
                    rest
                }
                ("-" | "-i" | "--ignore-environment", _) if is_option => {
                    changes.clears = true;
                    rest
                }
                ("-u" | "--unset", _) if is_option => {
                    changes.removed.push(rest.first()?.to_str()?);
                    &rest[1..]
                }
                _ if is_option => {
                    changes
                        .removed
                        .push(word.strip_prefix("--unset=").or(word.strip_prefix("-u"))?);
                    rest
                }
                (_, Some(assignment)) => {
                    changes.set.push(assignment);
                    takes_options = false;
                    rest
                }
                (_, None) => return Some((changes, words)),
            };
        }
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.removed.iter().copied().chain(self.set.iter().map(|it| it.0))
    }
}

/// If `command` goes through an `env` that only changes variables, makes those changes to `launch`,
/// and gives the command without that `env`.
pub fn lift_env(command: &[OsString], launch: &mut Command) -> Option<Vec<OsString>> {
    let is_env = |word: &OsString| ["env", "/bin/env", "/usr/bin/env"].iter().any(|it| word == it);
    let (before, from_env) = command.split_at(command.iter().position(is_env)?);
    // They are looked up now, as `env` may change the path.
    let before = super::launcher::located_wrappers(before)?;
    let (changes, rest) = Changes::read(&from_env[1..])?;
    let is_odd = |name: &str| name.is_empty() || name.contains('=') || name.starts_with(OWN_PREFIX);
    // With nothing to change, the word may be the value of a wrapper's option.
    if rest.len() + 1 == from_env.len() || changes.names().any(is_odd) {
        return None;
    }
    if changes.clears {
        let own = std::env::vars_os().filter(|it| it.0.to_string_lossy().starts_with(OWN_PREFIX));
        launch.env_clear().envs(own);
    }
    for name in changes.removed {
        launch.env_remove(name);
    }
    launch.envs(changes.set);
    Some([&before, rest].concat())
}

/// Whether some word, or a shell's line within one, seems to give this variable a value of its own.
pub fn assigns(command: &CommandLine, name: &str) -> bool {
    let words = command.arguments.iter().filter_map(|it| it.to_str());
    words
        .flat_map(|it| it.split(|it: char| it.is_whitespace() || ";&|(,".contains(it)))
        .filter_map(|it| it.strip_prefix(name)?.strip_prefix('='))
        .any(|value| !value.contains(name))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// The variables, where `NAME-` is one that is removed, and then the command.
    fn lifted(command: &str) -> Option<String> {
        let mut launch = Command::new("whichgpu");
        let rest = lift_env(&Vec::from_iter(command.split(' ').map(OsString::from)), &mut launch)?;
        let variables = launch.get_envs().map(|(name, value)| match value {
            Some(value) => format!("{}={}", name.display(), value.display()),
            None => format!("{}-", name.display()),
        });
        let rest = rest.iter().map(|it| CommandLine::of(it).name());
        Some(Vec::from_iter(variables.chain(["|".to_owned()]).chain(rest)).join(" "))
    }

    #[test]
    fn an_env_that_only_changes_variables_is_lifted() {
        for (command, expected) in [
            ("env A=1 B=x=y A=2 train c=3", "A=2 B=x=y | train c=3"),
            ("/usr/bin/env -u A -uB --unset=C --unset D -- D= train -u", "A- B- C- D= | train -u"),
            ("env A=1 -i", "A=1 | -i"),
            ("nice -n 5 nohup env A=1 train", "A=1 | nice -n 5 nohup train"),
        ] {
            assert_eq!(lifted(command).as_deref(), Some(expected), "{command}");
        }
    }

    #[test]
    fn any_other_env_is_left_as_it_is() {
        for command in [
            "env A=1",
            "env -u",
            "env -C /tmp A=1 train",
            "env -u A=1 train",
            "env WHICHGPU_LEASE_DIR=/tmp train",
            "./env A=1 train",
            "ssh host env A=1 train",
            "nice sh env A=1 train",
            "nice -n env train",
        ] {
            assert_eq!(lifted(command), None, "{command}");
        }
    }

    #[test]
    fn passing_a_variable_on_is_no_assignment() {
        let lines = ["cd a;MASK=1 train", "export MASK=", "MASK=$MASK train", "MY_MASK=1 train"];
        let assigned = lines.map(|it| assigns(&CommandLine::new("sh", ["-c", it]), "MASK"));
        assert_eq!(assigned, [true, true, false, false]);
    }
}
