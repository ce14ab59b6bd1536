//! One line's fields, and what kind of thing each seems to be.

use mirage_runtime::Result;

use crate::typing::{Date, DateOrder, Mark, Number, is_missing_mark};

/// One row's fields.
#[derive(Clone, Default)]
pub(crate) struct Record {
    /// The fields, each followed by a comma.
    pub(crate) text: String,
    pub(crate) ends: Vec<usize>,
    /// Where it starts, from 1.
    pub(crate) line: u64,
    pub(crate) has_quotes: bool,
    /// Whether a field starts with a quote that does not enclose it.
    pub(crate) has_stray_quotes: bool,
    /// Whether an empty row comes just before it.
    pub(crate) follows_gap: bool,
    /// The line of that row, if it had fields.
    pub(crate) empty_fields_above: Option<u64>,
}

/// Where records come from.
pub(crate) trait RecordSource: Send {
    /// Reads the next record into `record`, unless they have ended.
    fn read(&mut self, record: &mut Record) -> Result<bool>;

    /// How many bytes of text the records so far have taken.
    fn bytes_read(&self) -> u64;
}

impl Record {
    pub(crate) fn push(&mut self, field: &str) {
        self.text.push_str(field);
        self.ends.push(self.text.len());
        self.text.push(',');
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// A field, or nothing past the last.
    pub(crate) fn field(&self, index: usize) -> &str {
        let Some(&end) = self.ends.get(index) else { return "" };
        let start = if index == 0 { 0 } else { self.ends[index - 1] + 1 };
        self.text.get(start..end).unwrap_or_default()
    }

    pub(crate) fn fields(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|index| self.field(index))
    }

    /// The fields that are not empty, trimmed.
    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.fields().map(str::trim).filter(|field| !field.is_empty())
    }

    /// How many fields are not empty.
    pub(crate) fn filled(&self) -> usize {
        self.values().count()
    }

    /// How many fields there are up to the last that is filled.
    pub(crate) fn reach(&self) -> usize {
        self.fields().rposition(|field| !field.trim().is_empty()).map_or(0, |index| index + 1)
    }

    /// Whether it is an empty line or an empty row of a spreadsheet. A lone `""` is a value.
    pub(crate) fn is_blank(&self) -> bool {
        !(self.has_quotes && self.len() == 1) && self.values().next().is_none()
    }

    /// Its start, for a message.
    pub(crate) fn excerpt(&self) -> String {
        const SHOWN: usize = 40;
        let text = self.values().take(SHOWN).collect::<Vec<_>>().join(", ");
        let shown: String = text.chars().take(SHOWN).filter(|it| !it.is_control()).collect();
        format!("'{shown}{}'", if text.chars().nth(SHOWN).is_some() { "…" } else { "" })
    }
}

/// What a field seems to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Nothing, or a mark such as `NA`.
    Empty,
    Number,
    Date,
    Text,
}

impl Kind {
    pub(crate) fn of(field: &str) -> Self {
        let field = field.trim();
        let is_number = |mark| Number::read(field, mark).is_some();
        let is_date = |order| Date::read(field, order).is_some();
        if field.is_empty() || is_missing_mark(field) {
            Self::Empty
        } else if field.bytes().all(|byte| byte.is_ascii_digit())
            || is_number(Mark::Point)
            || is_number(Mark::Comma)
        {
            Self::Number
        } else if is_date(DateOrder::DayFirst) || is_date(DateOrder::MonthFirst) {
            Self::Date
        } else {
            Self::Text
        }
    }

    pub(crate) fn is_figure(self) -> bool {
        matches!(self, Self::Number | Self::Date)
    }

    /// For each of `width` columns, the kind of over half of its values. It is `Text` if there is none.
    pub(crate) fn of_columns(rows: &[Record], width: usize) -> Vec<Self> {
        /// More rows would tell no more.
        const ENOUGH: usize = 50;
        let of_column = |index| {
            let kinds = rows.iter().take(ENOUGH).map(|row| Self::of(row.field(index)));
            let kinds: Vec<_> = kinds.filter(|&kind| kind != Self::Empty).collect();
            let is_usual = |wanted: &Self| {
                kinds.iter().filter(|&kind| kind == wanted).count() * 2 > kinds.len()
            };
            [Self::Number, Self::Date].into_iter().find(is_usual).unwrap_or(Self::Text)
        };
        (0..width).map(of_column).collect()
    }

    /// Whether a row has no text where the columns have figures.
    pub(crate) fn all_fit(row: &Record, kinds: &[Self]) -> bool {
        let fits =
            |(field, kind): (&str, &Self)| !kind.is_figure() || Self::of(field) != Self::Text;
        row.fields().zip(kinds).all(fits)
    }
}
