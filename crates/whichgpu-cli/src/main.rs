//! The `whichgpu` command: arguments and rendering. Every decision is the library's.

mod arguments;
mod commands;
mod failure;
mod global;
mod output;
mod refusal;
mod selection;
mod shell;
#[cfg(unix)]
mod signals;
mod status;
mod text;
mod values;

use std::{io, process::ExitCode};

use clap::{CommandFactory, Parser};

use crate::{
    arguments::{Cli, Command},
    commands::*,
    failure::{Ending, Failure},
};

fn main() -> ExitCode {
    whichgpu::enable_workers();
    #[cfg(unix)]
    signals::restore_usual_effects();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            // A closed pipe is the only way for this to fail.
            let _ = error.print();
            return if error.use_stderr() {
                refusal::refuse_unparsed(&error)
            } else {
                ExitCode::SUCCESS
            };
        }
    };
    if cli.global.verbose > 0 {
        let timer = tracing_subscriber::fmt::time::uptime();
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_writer(io::stderr)
            // It would report a failed write on the same stream, and panic when that fails too.
            .log_internal_errors(false)
            .with_target(false)
            .with_timer(timer)
            .init();
    }
    let wants_json = cli.global.json;
    match execute(cli) {
        Ok(code) => code,
        Err(Failure::Output(error)) if output::is_reader_gone(&error) => ExitCode::SUCCESS,
        Err(failure) => {
            output::complain(&failure.to_string());
            refusal::refuse(&failure, wants_json)
        }
    }
}

fn execute(Cli { command, all, global }: Cli) -> Ending {
    let command = command.unwrap_or(Command::List { all });
    if all && !matches!(command, Command::List { .. } | Command::Show { .. }) {
        return Err(Failure::Usage("--all goes with list or show".into()));
    }
    match command {
        Command::List { all: own } => list::list(&global, all || own)?,
        Command::Show { gpu, all: own } => show::show(&global, gpu.as_deref(), all || own)?,
        Command::Memory(arguments) => memory::memory(&global, &arguments)?,
        Command::Doctor(arguments) => return doctor::doctor(&global, arguments),
        Command::Pick(arguments) => return pick::pick(&global, arguments),
        Command::Run(arguments) => return run::run(&global, arguments),
        Command::Test(arguments) => return test::test(&global, arguments),
        Command::Builds => builds::builds(&global)?,
        Command::Leases => leases::leases(&global)?,
        Command::Top(arguments) => top::top(&global, arguments)?,
        Command::Hold(arguments) => return hold::hold(&global, arguments),
        Command::Record { output } => record::record(&global, output.as_deref())?,
        Command::Export { format, output } => export::export(&global, format, output.as_deref())?,
        Command::Schema => schema::schema()?,
        Command::Completions { shell } => completions::completions(Cli::command(), shell)?,
        Command::Man => output::print(&man::page(Cli::command())?)?,
    }
    Ok(ExitCode::SUCCESS)
}
