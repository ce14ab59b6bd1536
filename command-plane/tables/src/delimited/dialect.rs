//! Which separator and which quote a file has. Its first lines are split each way, and the way that
//! makes them most like a table wins.

use std::{cmp::Ordering, collections::HashMap};

use super::records::Records;
use crate::{
    Options,
    grid::{Kind, Record},
};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// Separators that are too common in text to be guessed.
const RARE_SEPARATORS: [u8; 5] = [b' ', b':', b'^', b'~', b'#'];

const SAMPLE_ROWS: usize = 200;

/// A title that an empty line sets apart is not scored, if it has up to this many lines.
const SHORT_TITLE: usize = 10;

/// How a file's fields are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// What stands between two fields.
    pub separator: u8,
    /// What encloses a field.
    pub quote: u8,
    /// Whether a quote in a field may be written `\"`.
    pub has_backslashes: bool,
    /// Whether a space follows each separator, and so belongs to it.
    pub is_spaced: bool,
}

impl Dialect {
    pub(crate) fn plain(separator: u8) -> Self {
        Self { separator, quote: b'"', has_backslashes: false, is_spaced: false }
    }
}

/// How much a way of splitting makes a table. The fields count in their order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    /// The most rows in a row that have several fields and no stray quote.
    longest_run: usize,
    /// How many of all such rows have the usual count of fields.
    alike: usize,
    /// The share of fields, in percent, that do not look as if another separator would split them.
    clean: usize,
}

/// The rows of `sample` that are not empty, up to the first that cannot be parsed.
fn split(sample: &str, dialect: Dialect) -> Vec<Record> {
    let mut records = Records::new(sample.as_bytes(), dialect, 1);
    let mut record = Record::default();
    let mut rows = Vec::new();
    while rows.len() < SAMPLE_ROWS && matches!(records.next(&mut record), Ok(true)) {
        if !record.is_blank() {
            rows.push(record.clone());
        }
    }
    rows
}

/// Whether a separator stands in a field as it would between two, and not as in a sentence or a number.
fn looks_joined(field: &str) -> bool {
    let joins = |pair: &[u8]| pair[0] == b'\t' || SEPARATORS.contains(&pair[0]) && pair[1] != b' ';
    field.as_bytes().windows(2).any(joins) && Kind::of(field) != Kind::Number
}

fn score(rows: &[Record]) -> Score {
    let is_split = |row: &Record| row.len() > 1 && !row.has_stray_quotes;
    let longest_run = rows.split(|row| !is_split(row)).map(<[Record]>::len).max().unwrap_or(0);
    let mut lengths = HashMap::new();
    for row in rows.iter().filter(|row| is_split(row)) {
        *lengths.entry(row.len()).or_insert(0) += 1;
    }
    let fields = || rows.iter().flat_map(Record::fields);
    let clean = fields().filter(|field| !looks_joined(field)).count();
    Score {
        longest_run,
        alike: lengths.into_values().max().unwrap_or(0),
        clean: clean * 100 / fields().count().max(1),
    }
}

/// Whether `rows`, which were split with `'` as the quote, are better than `plain`. A lone `'` also starts
/// a name, or a number that a spreadsheet should keep as text.
fn has_single_quotes(rows: &[Record], plain: &[Record]) -> bool {
    let quoted = rows.iter().filter(|row| row.has_quotes).count();
    let has_quoted_names = rows.first().is_some_and(|row| row.has_quotes);
    let reaches_as_far = rows.last().map(|row| row.line) >= plain.last().map(|row| row.line / 2);
    // A line break inside quotes leaves fewer rows, all of one length.
    let is_regular = has_quoted_names && score(rows).alike == rows.len() && rows.len() > 1;
    let is_better = match score(rows).alike.cmp(&score(plain).alike) {
        Ordering::Greater => true,
        Ordering::Equal => is_regular || (quoted * 2 >= rows.len() && rows.len() == plain.len()),
        Ordering::Less => is_regular,
    };
    quoted > 0 && reaches_as_far && is_better && !rows.iter().any(|row| row.has_stray_quotes)
}

/// The best way to quote, for one separator.
fn with_quoting(sample: &str, separator: u8, given: Option<u8>) -> (Dialect, Vec<Record>) {
    let mut dialect = Dialect { quote: given.unwrap_or(b'"'), ..Dialect::plain(separator) };
    let mut rows = split(sample, dialect);
    let sound = |rows: &[Record]| rows.iter().filter(|row| !row.has_stray_quotes).count();
    if given.is_none() && sample.contains('\'') && !rows.iter().any(|row| row.has_quotes) {
        for has_backslashes in [false, true] {
            let single = Dialect { quote: b'\'', has_backslashes, ..dialect };
            let other = split(sample, single);
            if has_single_quotes(&other, &rows) {
                return (single, other);
            }
        }
    }
    if sample.as_bytes().windows(2).any(|pair| pair == [b'\\', dialect.quote]) {
        let escaped = Dialect { has_backslashes: true, ..dialect };
        let other = split(sample, escaped);
        if (sound(&other), score(&other).alike) > (sound(&rows), score(&rows).alike) {
            dialect = escaped;
            rows = other;
        }
    }
    (dialect, rows)
}

/// `sample` without a short title that an empty line sets apart, and without the comments at its top.
fn without_title(sample: &str) -> &str {
    let lines: Vec<_> = sample.split_inclusive('\n').collect();
    let is_empty = |line: &&str| line.bytes().all(|it| SEPARATORS.contains(&it) || it <= b' ');
    let gap = lines.iter().take(SHORT_TITLE).position(is_empty).unwrap_or(0);
    let comments = lines.iter().take_while(|line| line.starts_with('#')).count();
    let title = gap.max(comments);
    let below = lines[title..].iter().filter(|line| !is_empty(line)).count();
    let length: usize = lines[..title].iter().map(|line| line.len()).sum();
    let splits_a_field = sample[..length].matches('"').count() % 2 == 1;
    if below < title.max(2) || splits_a_field { sample } else { &sample[length..] }
}

/// What the first lines of a file show.
pub(super) struct Guess {
    pub(super) dialect: Dialect,
    /// A separator that the file may have instead.
    pub(super) rival: Option<u8>,
}

/// Finds what `options` leave open. `usual` is the separator of a file that shows none.
pub(super) fn guess(sample: &str, options: &Options, usual: u8) -> Guess {
    let sample = match options.header {
        Some(line @ 1..) => sample.splitn(line as usize, '\n').last().unwrap_or(sample),
        _ => without_title(sample),
    };
    let try_one = |separator| with_quoting(sample, separator, options.quote);
    if let Some(separator) = options.separator {
        return Guess { dialect: with_spacing(try_one(separator)), rival: None };
    }
    let mut ways: Vec<_> = SEPARATORS.into_iter().map(try_one).collect();
    ways.sort_by_cached_key(|(dialect, rows)| (score(rows), dialect.separator == usual));
    let mut best = ways.pop().unwrap_or_else(|| try_one(usual));
    let best_score = score(&best.1);
    let starts_split = best.1.first().is_some_and(|row| row.len() > 1);
    if starts_split || best_score.alike * 2 >= best.1.len().max(1) {
        if is_one_column_of_decimals(&best.1) && best.0.separator == b',' {
            return Guess { dialect: Dialect::plain(b';'), rival: Some(b',') };
        }
        let is_as_good = |(_, rows): &(Dialect, Vec<Record>)| {
            let other = score(rows);
            let has_same_shape = Score { clean: best_score.clean, ..other } == best_score;
            has_same_shape && (best_score.clean < 100 || other.clean == 100)
        };
        let mut rival = ways.pop().filter(is_as_good);
        if let Some(other) = rival.as_mut().filter(|(dialect, _)| dialect.separator == usual) {
            std::mem::swap(other, &mut best);
        }
        let rival = rival.map(|(dialect, _)| dialect.separator);
        return Guess { dialect: with_spacing(best), rival };
    }
    best = try_one(usual);
    // R writes this by default.
    let by_spaces = try_one(b' ');
    if by_spaces.1.first().is_some_and(|row| row.len() > 1 && row.has_quotes)
        && score(&by_spaces.1).longest_run == by_spaces.1.len()
    {
        return Guess { dialect: by_spaces.0, rival: None };
    }
    let splits_all = |&separator: &u8| {
        let rows = try_one(separator).1;
        let has_figures = rows.iter().flat_map(Record::fields).any(|it| Kind::of(it).is_figure());
        let is_wide = rows.first().is_some_and(|row| row.len() > 2);
        rows.len() > 1 && score(&rows).alike == rows.len() && (has_figures || is_wide)
    };
    Guess { dialect: best.0, rival: RARE_SEPARATORS.into_iter().find(splits_all) }
}

/// Whether rows that were split at commas are one name above numbers such as `1,50`.
fn is_one_column_of_decimals(rows: &[Record]) -> bool {
    let is_number = |row: &Record| {
        !row.has_quotes
            && row.len() <= 2
            && Kind::of(row.text.trim_end_matches(',')) == Kind::Number
    };
    matches!(rows, [name, below @ ..] if name.len() == 1 && below.iter().all(is_number))
}

/// A space belongs to the separator if one follows it throughout the first row of the usual width.
fn with_spacing((dialect, rows): (Dialect, Vec<Record>)) -> Dialect {
    let width = rows.get(rows.len() / 2).map_or(0, Record::len);
    let is_spaced = rows.iter().find(|row| row.len() == width).is_some_and(|row| {
        width > 1 && row.fields().skip(1).all(|field| field.starts_with(' ')) && !row.has_quotes
    });
    Dialect { is_spaced, ..dialect }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dialect(sample: &str) -> Dialect {
        guess(sample, &Options::default(), b',').dialect
    }

    #[test]
    fn the_separator_is_the_one_that_makes_a_table() {
        for (sample, separator) in [
            ("name;price\nA;1,5\nB;2,5\n", b';'),
            ("id,tags\n1,a;b;c\n2,d;e;f\n", b','),
            ("Sales, May\n\nid;sum\n1;2,5\n2;3,5\n", b';'),
            ("1,5;2,5\n3,5;4,5\n", b';'),
            ("\"a,b\"|\"c,d\"\n\"e,f\"|\"g,h\"\n", b'|'),
            ("# A;B\nx;1;;\n", b';'),
            ("\"a\" \"b\"\n\"1\" 5 6\n", b' '),
            ("tags\nred;big\nblue\ngreen\n", b','),
        ] {
            assert_eq!(dialect(sample).separator, separator, "{sample:?}");
        }
    }

    #[test]
    fn other_quotes_are_taken_only_if_they_fit_better() {
        assert_eq!(dialect("'a','b'\n'x, y','z'\n").quote, b'\'');
        assert_eq!(dialect("id,b\n'007,x\n'008,y\n").quote, b'"');
        assert!(dialect("id,text\n1,\"say \\\"hi\\\" now\"\n").has_backslashes);
        assert!(!dialect("id,path\n1,\"C:\\\"\n2,\"D:\\\"\n").has_backslashes);
    }
}
