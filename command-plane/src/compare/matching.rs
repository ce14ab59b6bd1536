//! Finding out which row of an old table has become which row of a new one.
//!
//! A row here is its cells in the columns that both tables have.

use std::{collections::HashMap, time::Instant};

use similar::{Algorithm, DiffOp};

use super::text::SEARCH_TIMEOUT;

/// The index of an old row and that of the new row that it has become. An added or a removed row has one.
pub(super) type Pair = (Option<usize>, Option<usize>);

/// The index of each row by its first cell, unless two rows have the same.
fn by_first_cell<'a>(rows: &[Vec<&'a str>]) -> Option<HashMap<&'a str, usize>> {
    let mut indices = HashMap::with_capacity(rows.len());
    for (index, row) in rows.iter().enumerate() {
        if indices.insert(*row.first()?, index).is_some() {
            return None;
        }
    }
    Some(indices)
}

/// Pairs rows by their first cell, if that is a key of both tables. They come in the new table's order,
/// with each removed row after the row that it used to follow.
pub(super) fn by_key(old: &[Vec<&str>], new: &[Vec<&str>]) -> Option<Vec<Pair>> {
    let old_indices = by_first_cell(old)?;
    let new_indices = by_first_cell(new)?;
    let removed_from = |start: usize| {
        let gone = (start..old.len()).take_while(|&index| !new_indices.contains_key(old[index][0]));
        gone.map(|index| (Some(index), None))
    };
    let mut pairs = Vec::from_iter(removed_from(0));
    for (new_index, row) in new.iter().enumerate() {
        let old_index = old_indices.get(row[0]).copied();
        pairs.push((old_index, Some(new_index)));
        if let Some(old_index) = old_index {
            pairs.extend(removed_from(old_index + 1));
        }
    }
    Some(pairs)
}

/// Whether at least half of the cells are the same. Rows with no cells to compare are not alike.
fn are_alike(old: &[&str], new: &[&str]) -> bool {
    let same = old.iter().zip(new).filter(|(old, new)| old == new).count();
    same > 0 && same * 2 >= old.len()
}

/// Pairs rows as a diff pairs lines. A row that replaces one like it counts as that row, changed.
pub(super) fn by_order(old: &[Vec<&str>], new: &[Vec<&str>]) -> Vec<Pair> {
    let deadline = Some(Instant::now() + SEARCH_TIMEOUT);
    let edits = similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline);
    let mut pairs = Vec::new();
    for (_, mut old_range, mut new_range) in edits.iter().map(DiffOp::as_tag_tuple) {
        loop {
            match (old_range.next(), new_range.next()) {
                (None, None) => break,
                (Some(from), Some(to)) if !are_alike(&old[from], &new[to]) => {
                    pairs.push((Some(from), None));
                    pairs.push((None, Some(to)));
                }
                pair => pairs.push(pair),
            }
        }
    }
    pairs
}
