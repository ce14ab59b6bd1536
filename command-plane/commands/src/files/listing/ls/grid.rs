//! Arranges the entries of `ls` in columns, or in lines that are filled.

use mirage_runtime::{Budget, Output, Result};

use super::settings::{Layout, Settings};

/// What separates two entries on a line.
const GAP: usize = 2;
/// A name of one character, and the gap after it.
const NARROWEST: usize = 1 + GAP;

/// All that is shown for one file.
pub(super) struct Cell {
    pub text: Vec<u8>,
    /// The columns that it takes on a terminal.
    pub width: usize,
}

/// Prints as many cells on each line as fit, as `-m` does.
pub(super) fn print_filled(out: &mut Output, settings: &Settings, cells: &[Cell]) -> Result<()> {
    let separator = if settings.layout == Layout::Commas { b',' } else { b' ' };
    let mut used = 0;
    for (index, cell) in cells.iter().enumerate() {
        if index > 0 {
            if settings.width == 0 || used + cell.width + GAP < settings.width {
                out.put(&[separator, b' '])?;
                used += GAP;
            } else {
                out.put(&[separator, settings.end])?;
                used = 0;
            }
        }
        out.put(&cell.text)?;
        used += cell.width;
    }
    out.put(&[settings.end])
}

/// Prints the cells in as many columns as fit.
pub(super) fn print_columns(out: &mut Output, settings: &Settings, cells: &[Cell]) -> Result<()> {
    let widths = best_widths(settings, cells)?;
    let height = cells.len().div_ceil(widths.len());
    for line in 0..height {
        let mut position = 0;
        let mut column_start = 0;
        for (column, width) in widths.iter().enumerate() {
            let index = match settings.layout {
                Layout::Columns => column * height + line,
                _ => line * widths.len() + column,
            };
            let Some(cell) = cells.get(index) else { break };
            pad(out, position, column_start, settings.tab)?;
            out.put(&cell.text)?;
            position = column_start + cell.width;
            column_start += width;
        }
        out.put(&[settings.end])?;
    }
    Ok(())
}

fn best_widths(settings: &Settings, cells: &[Cell]) -> Result<Vec<usize>> {
    let most = settings.width.div_ceil(NARROWEST).min(cells.len());
    for count in (2..=most).rev() {
        Budget::check_current()?;
        let widths = column_widths(settings.layout, cells, count);
        // As in GNU's, columns that are all of the least width may fill the line to its end.
        let are_narrowest = widths.iter().all(|&width| width == NARROWEST);
        if are_narrowest || widths.iter().sum::<usize>() < settings.width {
            return Ok(widths);
        }
    }
    Ok(column_widths(settings.layout, cells, 1))
}

fn column_widths(layout: Layout, cells: &[Cell], count: usize) -> Vec<usize> {
    let mut widths = vec![NARROWEST; count];
    let height = cells.len().div_ceil(count);
    for (index, cell) in cells.iter().enumerate() {
        let column = if layout == Layout::Columns { index / height } else { index % count };
        let gap = if column + 1 < count { GAP } else { 0 };
        widths[column] = widths[column].max(cell.width + gap);
    }
    widths
}

/// Moves from one position on the line to another, with tabs where they save spaces.
fn pad(out: &mut Output, mut from: usize, to: usize, tab: usize) -> Result<()> {
    while from < to {
        if tab > 0 && to / tab > (from + 1) / tab {
            out.put(b"\t")?;
            from += tab - from % tab;
        } else {
            out.put(b" ")?;
            from += 1;
        }
    }
    Ok(())
}
