//! Assignments for a shell to evaluate.

use std::collections::BTreeMap;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    #[value(alias = "bash", alias = "zsh")]
    Sh,
    Fish,
    #[value(alias = "pwsh")]
    Powershell,
    Cmd,
}

impl Shell {
    pub fn failing_command(self) -> &'static str {
        match self {
            Self::Sh | Self::Fish => "false\n",
            Self::Powershell => "throw 'whichgpu chose no GPU'\n",
            Self::Cmd => "cmd /c exit 1\n",
        }
    }

    pub fn assignments(self, variables: &BTreeMap<String, String>) -> Result<String, String> {
        variables.iter().map(|(name, value)| self.assignment(name, value)).collect()
    }

    /// A recording can supply both the name and the value, so neither is trusted.
    fn assignment(self, name: &str, value: &str) -> Result<String, String> {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let cannot_quote =
            |c: char| c.is_control() || matches!(self, Self::Cmd) && "\"%!".contains(c);
        if !is_name || value.contains(cannot_quote) {
            return Err(format!(
                "{name}={value} cannot be quoted safely for this shell; use --json, or `whichgpu run`"
            ));
        }
        // To Windows' shells an empty value unsets the variable. A blank list means the same as an empty one.
        let nonempty = if value.is_empty() { " " } else { value };
        Ok(match self {
            Self::Sh => format!("export {name}='{}';\n", value.replace('\'', r"'\''")),
            Self::Fish => {
                format!("set -gx {name} '{}';\n", value.replace('\\', r"\\").replace('\'', r"\'"))
            }
            Self::Powershell => {
                // PowerShell takes typographic quotes for quotes too.
                let doubled = |c| {
                    std::iter::repeat_n(
                        c,
                        if "'\u{2018}\u{2019}\u{201a}\u{201b}".contains(c) { 2 } else { 1 },
                    )
                };
                format!(
                    "$env:{name} = '{}';\n",
                    nonempty.chars().flat_map(doubled).collect::<String>()
                )
            }
            Self::Cmd => format!("set \"{name}={nonempty}\"\n"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_shells_quote_what_they_can_and_refuse_the_rest() {
        assert_eq!(
            Shell::Powershell.assignment("A", "it's \u{2019}$x").unwrap(),
            "$env:A = 'it''s \u{2019}\u{2019}$x';\n"
        );
        assert_eq!(Shell::Cmd.assignment("A", "a&b").unwrap(), "set \"A=a&b\"\n");
        assert_eq!(Shell::Cmd.assignment("A", "").unwrap(), "set \"A= \"\n");
        assert!(Shell::Cmd.assignment("A", "%PATH%").is_err());
    }

    #[test]
    fn a_name_that_is_not_one_is_refused() {
        for name in ["", "1A", "A;reboot", "A B"] {
            assert!(Shell::Sh.assignment(name, "1").is_err(), "{name}");
        }
    }
}
