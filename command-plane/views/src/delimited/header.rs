//! Which of a file's first rows is the header, and what the columns are called.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::records::Record;

/// How many rows may stand above the header.
const MAX_TITLE: usize = 30;

/// A title that only an empty line tells from the table has at most this many lines.
const SHORT_TITLE: usize = 6;

pub(super) const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// The first lines of a file without its empty rows and what is plainly a title. The dialect is that in
/// which rows are most alike, and a title would make them unlike in the right one too.
pub(super) fn without_title(start: &str) -> String {
    let is_blank =
        |line: &str| line.chars().all(|it| SEPARATORS.contains(&it) || " \"".contains(it));
    let start = start.replace("\r\n", "\n");
    let lines: Vec<_> = start.split(['\r', '\n']).collect();
    let ends_title = |pair: &[&str]| matches!(pair, [gap, next] if is_blank(gap) && !is_blank(next) && !next.contains(char::is_numeric));
    let title = lines.windows(2).take(SHORT_TITLE).position(ends_title).unwrap_or(0);
    let rows: Vec<_> = lines.into_iter().skip(title).filter(|line| !is_blank(line)).collect();
    let lone = rows.iter().take(SHORT_TITLE).position(|line| line.contains(SEPARATORS));
    rows[lone.unwrap_or(0)..].join("\n") + "\n"
}

fn filled(record: &Record) -> usize {
    record.fields().filter(|field| !field.trim().is_empty()).count()
}

/// How many fields there are up to the last that is filled.
pub(super) fn reach(record: &Record) -> usize {
    let filled = record.fields().enumerate().filter(|(_, field)| !field.trim().is_empty());
    filled.last().map_or(0, |(index, _)| index + 1)
}

/// Whether it is a number or a date, which a column's name is not. A year may well name a column.
fn is_figure(field: &str) -> bool {
    let field = field.trim();
    let is_year = field.len() == 4 && (field.starts_with("19") || field.starts_with("20"));
    let is_part = |byte: u8| byte.is_ascii_digit() || b"+-.,/: ".contains(&byte);
    !is_year && field.bytes().all(is_part) && field.bytes().any(|byte| byte.is_ascii_digit())
}

fn has_figures(record: &Record) -> bool {
    record.fields().any(is_figure)
}

/// Whether a row is all figures, or shares a value with another of the rows `below` it.
fn looks_like_data(row: &Record, below: &[Record]) -> bool {
    let values: HashSet<_> = row.fields().map(str::trim).filter(|it| !it.is_empty()).collect();
    let others = below.iter().filter(|other| other.text != row.text);
    values.iter().all(|value| is_figure(value))
        || others.flat_map(Record::fields).any(|field| values.contains(field.trim()))
}

/// The width that accounts for most of the cells.
fn usual(widths: impl Iterator<Item = usize>) -> usize {
    let mut cells = BTreeMap::new();
    widths.for_each(|width| *cells.entry(width).or_insert(0) += width);
    cells.into_iter().max_by_key(|&(_, cells)| cells).map_or(0, |(width, _)| width)
}

/// The index of the header in `sample`: the first row that is not blank, a title or a comment. A row
/// that could be the header is never passed over, so that a ragged file is reported and not trimmed.
pub(super) fn find(sample: &[Record]) -> Option<usize> {
    let rows = || sample.iter().enumerate().filter(|(_, record)| !record.is_blank());
    let (first, _) = rows().next()?;
    let width = usual(rows().map(|it| reach(it.1)));
    let length = usual(rows().map(|it| it.1.len()));
    let is_comment = |record: &Record| record.text.starts_with('#') && record.len() != length;
    let is_full = |record: &Record| reach(record) >= width && !is_comment(record);
    let Some((full, candidate)) = rows().take(MAX_TITLE).find(|it| is_full(it.1)) else {
        return Some(first);
    };
    let has_figures_below = sample[full + 1..].iter().any(has_figures);
    let has_names = !has_figures(candidate);
    // Over a narrow table, a note such as `Exported,2024-05-01` is as wide as the header.
    if !has_names
        && width == 2
        && let Some(gap) = (full..sample.len()).take(SHORT_TITLE).find(|&at| sample[at].is_blank())
        && let Some((index, next)) = rows().find(|it| it.0 > gap)
        && is_full(next)
        && !has_figures(next)
    {
        return Some(index);
    }
    let has_rows = rows().any(|it| it.0 > full);
    // One name, directly above values that hold the separator, may head a single column.
    let is_column = full == first + 1
        && sample[first].len() == 1
        && !sample[first].text.starts_with('#')
        && looks_like_data(candidate, &sample[full + 1..]);
    if is_column {
        return Some(first);
    }
    let is_title = |index: usize, record: &Record| {
        let is_set_apart = sample[index..full].iter().any(Record::is_blank);
        let is_lone = filled(record) == 1 && (reach(record) == 1 || reach(record) * 2 <= width);
        let is_short = reach(record) <= (width / 2).max(2) || filled(record) <= 2;
        // With another separator in it, it may be the header of a file that was split wrongly.
        let is_plain = record.len() == 1 && !record.fields().any(|it| it.contains(SEPARATORS));
        is_comment(record)
            || is_lone && (is_set_apart || has_rows && (has_names || is_plain))
            || is_short && has_names && (is_set_apart || has_figures_below)
    };
    rows().find(|&(index, record)| index == full || !is_title(index, record)).map(|it| it.0)
}

/// A name for each column: a blank one becomes `column_N`, and a repeat gets `_2`, `_3` and so on.
pub(super) fn names<'a>(given: impl Iterator<Item = &'a str>) -> Vec<String> {
    let given: Vec<_> = given.map(str::trim).collect();
    let reserved: HashSet<_> = given.iter().copied().collect();
    let mut taken = HashSet::new();
    let mut repeats = HashMap::new();
    let unique = |(index, &own): (usize, &&str)| {
        let base = if own.is_empty() { format!("column_{}", index + 1) } else { own.to_owned() };
        let mut name = base.clone();
        while name != own && reserved.contains(name.as_str()) || !taken.insert(name.clone()) {
            let count: &mut u64 = repeats.entry(base.clone()).or_insert(1);
            *count += 1;
            name = format!("{base}_{count}");
        }
        name
    };
    given.iter().enumerate().map(unique).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_made_up_name_never_takes_a_given_one() {
        let given = ["a", " a ", "", "a_2", "column_3"];
        assert_eq!(names(given.into_iter()), ["a", "a_3", "column_3_2", "a_2", "column_3"]);
    }
}
