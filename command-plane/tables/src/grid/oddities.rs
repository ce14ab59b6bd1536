//! What is odd about a row that is kept. The first row with each oddity is reported.

use super::{Kind, Record};

#[derive(Clone, Copy)]
enum Oddity {
    TooFewFields,
    StrayQuotes,
    SwallowedRows,
    LikeHeader,
    AfterEmptyFields,
}

/// The oddities that have not been seen yet.
pub(super) struct Oddities(Vec<Oddity>);

/// The table that a row is in.
pub(super) struct Setting<'a> {
    pub(super) kinds: &'a [Kind],
    /// A sheet has none.
    pub(super) separator: Option<u8>,
    pub(super) is_first_row: bool,
}

/// Whether each line of a quoted field has enough separators to be a row, as after a stray quote.
fn holds_rows(field: &str, separator: u8, width: usize) -> bool {
    let count = |wanted| field.bytes().filter(|&byte| byte == wanted).count();
    let breaks = count(b'\n');
    width > 1 && breaks > 0 && count(separator) == breaks * (width - 1)
}

impl Oddity {
    fn of(self, row: &Record, table: &Setting<'_>) -> Option<String> {
        let line = row.line;
        let width = table.kinds.len();
        match self {
            Self::TooFewFields => (row.len() < width).then(|| {
                format!("line {line} has {} of {width} fields; in such rows the rest are empty", row.len())
            }),
            Self::StrayQuotes => row.has_stray_quotes.then(|| {
                format!("line {line} has quotes that do not enclose their field; such quotes are kept as text")
            }),
            Self::SwallowedRows => {
                let separator = table.separator.filter(|_| row.has_quotes && row.text.contains('\n'))?;
                row.fields().any(|field| holds_rows(field, separator, width)).then(|| {
                    format!("line {line} opens a quote, so the lines up to the next are read as one field")
                })
            }
            Self::LikeHeader if table.is_first_row || row.follows_gap => {
                let mut figures = row.fields().zip(table.kinds).filter(|(_, kind)| kind.is_figure()).peekable();
                let has_names = figures.peek().is_some() && figures.all(|(field, _)| Kind::of(field) == Kind::Text);
                has_names.then(|| format!("line {line} ({}) is kept, but may be a header", row.excerpt()))
            }
            Self::LikeHeader => None,
            Self::AfterEmptyFields => {
                let line = row.empty_fields_above.filter(|_| table.separator.is_some())?;
                Some(format!("line {line} has only empty fields; such rows are left out"))
            }
        }
    }
}

impl Oddities {
    pub(super) fn new() -> Self {
        use Oddity::{AfterEmptyFields, LikeHeader, StrayQuotes, SwallowedRows, TooFewFields};
        Self(vec![TooFewFields, StrayQuotes, SwallowedRows, LikeHeader, AfterEmptyFields])
    }

    /// Has `report` tell of each oddity that this row is the first to have.
    pub(super) fn check(&mut self, row: &Record, table: &Setting<'_>, report: impl Fn(String)) {
        self.0.retain(|oddity| oddity.of(row, table).map(&report).is_none());
    }
}
