//! Picks GPUs with enough free memory, and starts a program on them.
//!
//! `cargo run -p whichgpu-examples --bin launcher -- 8GiB llama-server -m model.gguf`

use std::{error::Error, process::Command};

use whichgpu::{Options, Selection};

fn main() -> Result<(), Box<dyn Error>> {
    whichgpu::enable_workers();
    let words: Vec<_> = std::env::args().skip(1).collect();
    let [size, program, arguments @ ..] = &words[..] else {
        return Err("usage: launcher SIZE PROGRAM [ARGUMENT...]".into());
    };

    let selection = Selection::new().need(whichgpu::parse_size(size)?).command(program, arguments);
    let pick = Options::new().pick(&selection)?;
    let mut command = Command::new(program);
    pick.apply(command.args(arguments))?;
    for gpu in &pick.gpus {
        eprintln!("using {:?} ({})", gpu.name, gpu.id);
    }
    std::process::exit(command.status()?.code().unwrap_or(1))
}
