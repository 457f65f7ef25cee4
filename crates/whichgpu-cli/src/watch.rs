//! `whichgpu memory --watch`.

use std::{
    io::{self, IsTerminal, Write},
    thread,
    time::Instant,
};

use whichgpu::MemoryReport;

use crate::{arguments::MemoryArguments, output, text};

/// Keeps only the GPU with this id, and gives the row numbers that the kept ones have in the list.
pub fn narrow(report: &mut MemoryReport, only: Option<&str>) -> Vec<usize> {
    let is_kept = |id: &str| only.is_none_or(|only| only == id);
    let rows = (0..report.gpus.len()).filter(|&row| is_kept(&report.gpus[row].id)).collect();
    report.gpus.retain(|gpu| is_kept(&gpu.id));
    rows
}

/// Ends only when the output does.
pub fn run(
    mut report: MemoryReport,
    mut refresh: impl FnMut() -> MemoryReport,
    only: Option<&str>,
    arguments: &MemoryArguments,
    json: bool,
) -> io::Result<()> {
    let redraws =
        io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|it| it != "dumb");
    let mut tick = Instant::now();
    loop {
        let rows = narrow(&mut report, only);
        if json {
            output::print(&output::inert_json(&serde_json::to_string(&report)?))?;
        } else if redraws {
            // Home, then erase below. It bypasses `print`, which under NO_COLOR strips every escape.
            anstream::AutoStream::always(io::stdout()).write_all(b"\x1b[H\x1b[J")?;
            output::print(&text::memory(&report, &rows, arguments.processes, true))?;
        } else {
            output::print(&text::memory_line(&report))?;
        }
        thread::sleep(arguments.interval.saturating_sub(tick.elapsed()));
        tick = Instant::now();
        report = refresh();
    }
}
