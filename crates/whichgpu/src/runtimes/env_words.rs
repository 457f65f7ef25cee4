//! The variables that a command line sets for itself, and so sets after ours.

use std::{ffi::OsString, process::Command};

/// whichgpu's own variables. One that `env` sets is meant for the command, and not for this launch.
const OWN_PREFIX: &str = "WHICHGPU_";

/// What the words after `env` do.
#[derive(Default)]
struct Changes<'w> {
    clears: bool,
    folder: Option<&'w str>,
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
                ("-C" | "--chdir", _) if is_option => {
                    changes.folder = Some(rest.first()?.to_str()?);
                    &rest[1..]
                }
                (_, Some(("--chdir", folder))) if is_option => {
                    changes.folder = Some(folder);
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

/// If `command` goes through an `env` that only changes variables or the folder, makes those changes
/// to `launch`, and gives the command without that `env`.
pub fn lift_env(command: &[OsString], launch: &mut Command) -> Option<Vec<OsString>> {
    // With nothing to change after it, the word may be the value of a wrapper's option.
    let starts_changes = |pair: &[OsString]| {
        let next = pair[1].to_string_lossy();
        ["env", "/bin/env", "/usr/bin/env"].iter().any(|it| pair[0] == *it)
            && (next.starts_with('-') || next.contains('='))
    };
    let (before, from_env) = command.split_at(command.windows(2).position(starts_changes)?);
    // They are looked up now, as `env` may change the path.
    let before = super::launcher::located_wrappers(before)?;
    let (changes, rest) = Changes::read(&from_env[1..])?;
    let is_odd = |name: &str| name.is_empty() || name.contains('=') || name.starts_with(OWN_PREFIX);
    // A wrapper's own files must stay in the folder that it started in.
    if changes.names().any(is_odd) || changes.folder.is_some() && !before.is_empty() {
        return None;
    }
    if let Some(folder) = changes.folder {
        launch.current_dir(folder);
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

/// The first of the variables that these words, or a shell's line among them, seem to replace or remove.
pub fn first_changed<'n>(
    words: &[OsString],
    mut names: impl Iterator<Item = &'n str>,
) -> Option<&'n str> {
    let is_between_words = |it: char| it.is_whitespace() || ";&|(,'\"".contains(it);
    let words = words.iter().filter_map(|it| it.to_str()).flat_map(|it| it.split(is_between_words));
    let words = Vec::from_iter(words.filter(|it| !it.is_empty()));
    names.find(|name| changes(&words, name))
}

fn changes(words: &[&str], name: &str) -> bool {
    let passes_it_on = words.iter().any(|it| it.contains('$') && it.contains(name));
    let assigns = |word: &&str| word.split_once('=').is_some_and(|it| it.0 == name);
    let removes = |pair: &[&str]| match pair {
        ["unset" | "-u" | "--unset", removed] => *removed == name,
        ["env", option] => option.starts_with("-i"),
        _ => false,
    };
    !passes_it_on && (words.iter().any(assigns) || words.windows(2).any(removes))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::runtimes::command_line::CommandLine;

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
            ("env nice env A=1 train", "A=1 | env nice train"),
            ("env --chdir=/ A=1 train", "A=1 | train"),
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
            "env -v A=1 train",
            "nice env -C /tmp train",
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
    fn a_shells_line_changes_a_variable_unless_it_passes_it_on() {
        let is_changed =
            |line: &str| first_changed(&["-c".into(), line.into()], ["MASK"].into_iter()).is_some();
        for line in ["cd a;MASK=1 b", "export 'MASK='", "unset MASK", "env -u MASK b", "env -i b"] {
            assert!(is_changed(line), "{line}");
        }
        for line in [r#"env -i MASK="$MASK" b"#, "MY_MASK=1 b", "printenv MASK", "unset A"] {
            assert!(!is_changed(line), "{line}");
        }
    }
}
