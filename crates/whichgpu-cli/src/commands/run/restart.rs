//! Makes `whichgpu run -- env A=B command` mean `env A=B whichgpu run -- command`.
//!
//! Left in the command, `env` would replace a mask that a lease relies on, and the drivers and the
//! runtime would be asked under other variables than the command gets.

use std::{ffi::OsString, os::unix::process::CommandExt, process::Command};

use crate::failure::Failure;

/// Replaces this process, if the command that ends its arguments has an `env` to lift.
pub fn under_variables_of(command: &[OsString]) -> Result<(), Failure> {
    let arguments: Vec<_> = std::env::args_os().collect();
    let (Some([name, options @ ..]), Ok(program)) =
        (arguments.strip_suffix(command), std::env::current_exe())
    else {
        return Ok(());
    };
    let mut again = Command::new(program);
    let Some(command) = whichgpu::lift_env(command, &mut again) else { return Ok(()) };
    let options = options.strip_suffix(&["--".into()]).unwrap_or(options);
    let error = again.arg0(name).args(options).arg("--").args(command).exec();
    Err(Failure::Input(match again.get_current_dir() {
        Some(folder) => format!("cannot start in {}, as env asks: {error}", folder.display()),
        None => format!("cannot start with the variables that env sets: {error}"),
    }))
}
