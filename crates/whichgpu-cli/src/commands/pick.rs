//! `whichgpu pick`.

use std::ffi::OsString;

use clap::Args;
use whichgpu::Selection;

use crate::{
    failure::{Ending, Failure},
    global::Global,
    output,
    selection::SelectionArguments,
    shell::Shell,
    text,
};

#[derive(Args)]
pub struct PickArguments {
    #[command(flatten)]
    selection: SelectionArguments,
    /// Print assignments for this shell to evaluate
    #[arg(long, ignore_case = true)]
    shell: Option<Shell>,
    /// The command that the settings are for. It is not started
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn pick(global: &Global, PickArguments { selection, shell, command }: PickArguments) -> Ending {
    if shell.is_some() && global.json {
        return Err(Failure::Usage("--shell prints a script, so it cannot use --json".into()));
    }
    let mut selection = Selection::from(selection);
    if let Some((program, arguments)) = command.split_first() {
        selection = selection.command(program, arguments);
    }
    let pick = match global.recording()? {
        Some(recording) => recording.pick(&selection)?,
        None => global.options().pick(&selection)?,
    };
    // The view for people lists each GPU's cause itself.
    let lines = if shell.is_some() || global.json { usize::MAX } else { 1 };
    pick.explain_failure().iter().take(lines).for_each(|line| output::complain(line));
    let Some(shell) = shell else {
        return global.conclude(&pick, text::pick, pick.failure.is_some());
    };
    pick.warnings.iter().for_each(|warning| output::complain(&format!("warning: {warning}")));
    if !pick.appended_arguments.is_empty() {
        output::complain(&format!(
            "warning: add {} to the command, or it will not keep to its share",
            pick.appended_arguments.join(" ")
        ));
    }
    let script = match pick.failure {
        Some(_) => shell.failing_command().to_owned(),
        None => shell.script(&pick, global.from.is_some()).map_err(Failure::Usage)?,
    };
    global.conclude(&script, String::clone, pick.failure.is_some())
}
