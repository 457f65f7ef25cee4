//! Columns that fit the width.

use textwrap::core::display_width;

use super::{BOLD, WIDTH, printable, shorten::shortened, styled};

const GAP: usize = 2;
const NARROWEST: usize = 12;

/// Lays out rows under a heading. The column at `flexible` gives way when they are too wide.
pub fn table(heading: &[&str], rows: &[Vec<String>], flexible: usize) -> String {
    let rows: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell)).collect()).collect();
    let widest = |column: usize| {
        rows.iter().map(|row| display_width(&row[column])).fold(heading[column].len(), usize::max)
    };
    let mut widths: Vec<_> = (0..heading.len()).map(widest).collect();
    let excess = (widths.iter().sum::<usize>() + GAP * (widths.len() - 1)).saturating_sub(WIDTH);
    widths[flexible] = widths[flexible].saturating_sub(excess).max(widths[flexible].min(NARROWEST));

    let line = |cells: &mut dyn Iterator<Item = &str>| {
        let padded = cells.zip(&widths).map(|(cell, &width)| {
            let cell = shortened(cell, width);
            format!("{cell}{}", " ".repeat(width + GAP - display_width(&cell)))
        });
        padded.collect::<String>().trim_end().to_owned()
    };
    let body = rows.iter().map(|row| line(&mut row.iter().map(String::as_str)) + "\n");
    styled(BOLD, &line(&mut heading.iter().copied())) + "\n" + &body.collect::<String>()
}
