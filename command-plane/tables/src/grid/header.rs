//! Which of the first rows is the header.
//!
//! It is the first row, unless that is a title. A title is a comment, a row that fills at most half of
//! the columns above a full row of names, or some lines that an empty one sets apart from such a row.
//! Directly below the header, a row with labels where the columns have numbers belongs to the header.

use std::collections::{BTreeMap, HashSet};

use super::{Kind, Record};

/// How many rows may stand above the header.
const MAX_TITLE: usize = 30;

/// The width that accounts for most of the cells.
fn usual(widths: impl Iterator<Item = usize>) -> usize {
    let mut cells = BTreeMap::new();
    widths.for_each(|width| *cells.entry(width).or_insert(0) += width);
    cells.into_iter().max_by_key(|&(_, cells)| cells).map_or(0, |(width, _)| width)
}

fn is_year(field: &str) -> bool {
    let field = field.trim();
    field.len() == 4 && field.parse().is_ok_and(|year: u16| (1800..2200).contains(&year))
}

/// Whether a row has a number or a date where the rows below it have. A year may well name a column.
pub(super) fn has_figures_like(row: &Record, below: &[Record]) -> bool {
    let kinds = Kind::of_columns(below, row.len());
    row.fields().zip(kinds).enumerate().any(|(index, (field, kind))| {
        let is_name = is_year(field) && !below.iter().all(|other| is_year(other.field(index)));
        let is_alike =
            if below.is_empty() { Kind::of(field).is_figure() } else { Kind::of(field) == kind };
        is_alike && (below.is_empty() || kind.is_figure()) && !is_name
    })
}

fn shares_a_value(row: &Record, below: &[Record]) -> bool {
    let values: HashSet<_> = row.values().collect();
    let others = below.iter().filter(|other| other.text != row.text);
    others.flat_map(Record::values).any(|value| values.contains(value))
}

/// What the row at some place in the sample is like, as a header.
struct Candidate {
    has_names: bool,
    is_above_figures: bool,
}

impl Candidate {
    fn at(rows: &[Record], index: usize) -> Self {
        let row = &rows[index];
        let below = &rows[index + 1..];
        let is_above_figures = Kind::of_columns(below, row.len()).into_iter().any(Kind::is_figure);
        let is_like_rows =
            has_figures_like(row, below) || !is_above_figures && shares_a_value(row, below);
        Self { has_names: !is_like_rows, is_above_figures }
    }

    fn is_certain(&self) -> bool {
        self.has_names && self.is_above_figures
    }
}

/// Whether the rows before `gap` are a title to the table that starts there.
fn is_set_apart_title(rows: &[Record], gap: usize) -> bool {
    let (above, table) = rows.split_at(gap);
    let width = usual(table.iter().map(Record::reach));
    let candidate = Candidate::at(rows, gap);
    if table.len() < 2 || table[0].reach() < width || !candidate.has_names {
        return false;
    }
    let kinds = Kind::of_columns(&table[1..], width);
    let has_figures = |row: &Record| row.values().any(|value| Kind::of(value).is_figure());
    let is_as_wide = |row: &Record| row.reach() == width;
    let is_data = |row: &Record| is_as_wide(row) && has_figures(row) && Kind::all_fit(row, &kinds);
    let is_sentence = |row: &Record| row.field(1).starts_with(' ');
    match above {
        [only] if is_as_wide(only) && !has_figures(only) && !is_sentence(only) => false,
        // A table of its own, whose rows are longer than the later ones.
        [first, rest @ ..] if first.reach() > width && first.len() == table[0].len() => {
            rest.is_empty() && is_sentence(first)
        }
        [_, rest @ ..] if rest.iter().any(is_data) => false,
        _ => candidate.is_above_figures || !above.iter().any(is_as_wide),
    }
}

/// The index of the header among `rows`, of which none is blank.
pub(super) fn find(rows: &[Record]) -> usize {
    let gaps = (1..rows.len().min(MAX_TITLE)).filter(|&index| rows[index].follows_gap);
    if let Some(gap) = gaps.take(3).find(|&gap| is_set_apart_title(rows, gap)) {
        return gap;
    }
    let width = usual(rows.iter().map(Record::reach));
    let filled = usual(rows.iter().map(Record::filled));
    let is_comment = |index: usize| {
        let is_above_names =
            || index + 1 < rows.len() && Candidate::at(rows, index + 1).is_certain();
        rows[index].text.starts_with('#') && (rows[index].reach() != width || is_above_names())
    };
    let is_sparse =
        |row: &Record| row.filled() * 2 <= filled || row.filled() <= 2 && row.reach() < width;
    let is_full = |&index: &usize| !is_comment(index) && !is_sparse(&rows[index]);
    let Some(full) = (0..rows.len().min(MAX_TITLE)).find(is_full) else { return 0 };
    let candidate = Candidate::at(rows, full);
    let is_title = |index: usize| {
        let row = &rows[index];
        let is_set_apart = rows[index + 1..=full].iter().any(|row| row.follows_gap);
        let is_lone = row.reach() == 1;
        // One name above values with a comma in them may head a single column.
        let is_apart_by_shape = row.reach() < width && (width > 2 || row.len() == width);
        is_comment(index)
            || is_lone && is_set_apart
            || candidate.is_certain()
            || candidate.has_names && is_apart_by_shape && full + 1 < rows.len()
    };
    (0..full).find(|&index| !is_title(index)).unwrap_or(full)
}

fn is_unit(text: &str) -> bool {
    const KNOWN: &str = "mm cm m km in ft mi mg g kg t lb oz ml l ms s sec min h hours days years w kw kwh mw v hz pa hpa \
        bar ppm pcs units count eur usd gbp chf jpy";
    text.starts_with(['(', '[', '#'])
        || text.contains(['%', '°', '/', '€', '$', '£'])
        || KNOWN.split(' ').any(|unit| text.eq_ignore_ascii_case(unit))
}

/// Whether `row`, which comes next after `header`, has units or more names, and no data.
pub(super) fn continues(header: &Record, row: &Record, below: &[Record]) -> bool {
    let kinds = Kind::of_columns(below, header.len());
    let first = row.field(0).trim();
    let is_unlabelled = first.is_empty() && below.iter().all(|other| !other.field(0).is_empty())
        || first == header.field(0).trim()
        || ["unit", "units"].iter().any(|word| first.eq_ignore_ascii_case(word));
    let mut labels = Vec::new();
    for (field, _) in row.fields().zip(kinds).filter(|(_, kind)| kind.is_figure()) {
        match Kind::of(field) {
            Kind::Empty => {}
            Kind::Text => labels.push(field.trim()),
            _ if is_year(field) && first.is_empty() && is_unlabelled => labels.push(field),
            _ => return false,
        }
    }
    !labels.is_empty() && (is_unlabelled || labels.into_iter().all(is_unit))
}

/// Whether each row has one field more than the header, and the first names the row, as R writes it.
pub(super) fn lacks_first_name(header: &Record, rows: &[Record]) -> bool {
    let names: HashSet<_> = rows.iter().map(|row| row.field(0)).collect();
    let is_numbered =
        (1..).zip(rows).all(|(number, row): (u64, _)| row.field(0) == number.to_string());
    let is_digits = |field: &str| !field.is_empty() && field.bytes().all(|it| it.is_ascii_digit());
    // As in `Ann,1,50`, where the comma is a decimal mark.
    let ends_in_decimals = rows.iter().all(|row| row.fields().rev().take(2).all(is_digits));
    let is_as_r_writes = header.has_quotes && rows.iter().all(|row| row.has_quotes);
    rows.iter().all(|row| row.len() == header.len() + 1)
        && rows.iter().any(|row| row.reach() > header.len())
        && names.len() == rows.len()
        && !rows.iter().flat_map(Record::fields).any(|field| field.ends_with('\\'))
        && (is_as_r_writes || header.len() > 1 && (is_numbered || !ends_in_decimals))
}
