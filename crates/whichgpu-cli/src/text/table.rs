//! Columns that fit the width.

use textwrap::core::display_width;

use super::{BOLD, WIDTH, printable, styled};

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

/// A name loses RADV's suffix first, then its middle: the model is usually at the end.
fn shortened(cell: &str, width: usize) -> String {
    if display_width(cell) <= width {
        return cell.to_owned();
    }
    let cell = cell.split_once(" (RADV ").map_or(cell, |(model, _)| model);
    if display_width(cell) <= width {
        return cell.to_owned();
    }
    let fitting = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<_> {
        let fits = |c: &char| {
            room.checked_sub(display_width(c.encode_utf8(&mut [0; 4])))
                .map(|left| room = left)
                .is_some()
        };
        chars.take_while(fits).collect()
    };
    let head = (width - 2) / 3;
    let (start, end) =
        (fitting(&mut cell.chars(), head), fitting(&mut cell.chars().rev(), width - 2 - head));
    start.into_iter().chain("..".chars()).chain(end.into_iter().rev()).collect()
}
