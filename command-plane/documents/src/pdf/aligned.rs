//! Text that stands side by side with no lines between: a table, or columns of prose.

use super::lines::{Line, joined};

/// How many lines a cell may have.
const MAX_CELL_LINES: usize = 6;

/// Columns whose lines have this many words on average are prose.
const PROSE_WORDS: usize = 5;

/// A part of a page.
pub(super) enum Block {
    /// Lines in the order in which they are read.
    Prose(Vec<Line>),
    Table(Vec<Vec<String>>),
}

/// Lines, one below the other.
type Cell = Vec<Line>;

/// Cells whose first lines are level.
type Row = Vec<Cell>;

fn left(cell: &Cell) -> f64 {
    cell.iter().map(|line| line.left).fold(f64::INFINITY, f64::min)
}

fn right(cell: &Cell) -> f64 {
    cell.iter().map(|line| line.right).fold(f64::NEG_INFINITY, f64::max)
}

/// Whether `line` goes on with the last cell of a row that has several.
fn continues_last_cell(row: &Row, line: &Line) -> bool {
    let [.., before, last] = &row[..] else { return false };
    let is_wrapped = |above: &Line| above.words() > 1 && above.is_just_above(line);
    last.last().is_some_and(is_wrapped) && line.left > right(before)
}

/// The row that `line` is the next cell of. The rows after that one are more lines of its last cell.
fn row_beside(rows: &[Row], line: &Line) -> Option<usize> {
    for (index, row) in rows.iter().enumerate().rev().take(MAX_CELL_LINES) {
        if row.last().is_some_and(|cell| right(cell) > line.left) {
            return None;
        }
        if (row[0][0].baseline - line.baseline).abs() < line.size * 0.4 {
            return Some(index);
        }
        if row.len() > 1 {
            return None;
        }
    }
    None
}

fn rows(lines: Vec<Line>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for line in lines {
        if let Some(index) = row_beside(&rows, &line) {
            let below: Vec<_> = rows.drain(index + 1..).flatten().flatten().collect();
            let row = &mut rows[index];
            let last = row.len() - 1;
            row[last].extend(below);
            row.push(vec![line]);
        } else if let Some(row) = rows.last_mut().filter(|row| continues_last_cell(row, &line)) {
            let last = row.len() - 1;
            row[last].push(line);
        } else {
            rows.push(vec![vec![line]]);
        }
    }
    rows
}

/// The left and the right edge of each column, as the fullest rows show them.
fn columns(rows: &[Row]) -> Vec<(f64, f64)> {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut columns = vec![(f64::INFINITY, f64::NEG_INFINITY); width];
    for row in rows.iter().filter(|row| row.len() == width) {
        for ((start, end), cell) in columns.iter_mut().zip(row) {
            *start = start.min(left(cell));
            *end = end.max(right(cell));
        }
    }
    columns
}

/// The column that a cell overlaps most, or else is nearest to. But numbers are set to the right, so one
/// that is between two columns belongs to the first.
fn column_of(cell: &Cell, columns: &[(f64, f64)]) -> usize {
    let overlap =
        |&index: &usize| right(cell).min(columns[index].1) - left(cell).max(columns[index].0);
    let nearest = (0..columns.len()).max_by(|a, b| overlap(a).total_cmp(&overlap(b))).unwrap_or(0);
    let is_number = cell.iter().all(|line| !line.text.contains(char::is_alphabetic));
    if is_number && overlap(&nearest) <= 0.0 {
        return columns.iter().rposition(|&(start, _)| start <= left(cell)).unwrap_or(0);
    }
    nearest
}

/// Each row's lines, by column. `None` if the columns run into each other.
fn sorted_into_columns(rows: &[Row]) -> Option<Vec<Vec<Cell>>> {
    let columns = columns(rows);
    if columns.windows(2).any(|pair| pair[0].1 > pair[1].0) {
        return None;
    }
    let sorted = |row: &Row| {
        let mut cells = vec![Cell::new(); columns.len()];
        for cell in row {
            cells[column_of(cell, &columns)].extend_from_slice(cell);
        }
        cells
    };
    Some(rows.iter().map(sorted).collect())
}

/// A row by itself: short cells make one line, and long ones follow each other.
fn lone_row(row: &Row) -> Vec<Line> {
    let lines: Vec<_> = row.iter().flatten().cloned().collect();
    if lines.len() > row.len() {
        return lines;
    }
    let right = lines.last().map_or(0.0, |line| line.right);
    vec![Line { text: joined(&lines), right, ..lines[0].clone() }]
}

fn block(rows: &[Row]) -> Block {
    let Some(sorted) = sorted_into_columns(rows).filter(|_| rows.len() > 1) else {
        return Block::Prose(rows.iter().flat_map(lone_row).collect());
    };
    let column = |index: usize| sorted.iter().flat_map(move |row| &row[index]);
    let is_prose = |index| {
        column(index).map(Line::words).sum::<usize>() >= PROSE_WORDS * column(index).count()
    };
    let width = sorted[0].len();
    if (0..width).all(is_prose) {
        return Block::Prose((0..width).flat_map(column).cloned().collect());
    }
    Block::Table(sorted.iter().map(|row| row.iter().map(|cell| joined(cell)).collect()).collect())
}

/// Finds the tables among some lines.
pub(super) fn blocks(lines: Vec<Line>) -> Vec<Block> {
    let are_one_table = |above: &Row, below: &Row| {
        let bottom =
            above.iter().flatten().map(|line| line.baseline).fold(f64::NEG_INFINITY, f64::max);
        let top = &below[0][0];
        above.len() > 1
            && below.len() > 1
            && (0.0..top.size * 3.5).contains(&(top.baseline - bottom))
    };
    let mut blocks = Vec::new();
    for run in rows(lines).chunk_by(are_one_table) {
        match (blocks.last_mut(), block(run)) {
            (Some(Block::Prose(earlier)), Block::Prose(later)) => earlier.extend(later),
            (_, block) => blocks.push(block),
        }
    }
    blocks
}
