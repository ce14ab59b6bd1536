//! One `--where`: which rows it keeps, and which row groups can have none.

use std::cmp::Ordering;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Fields};
use mirage_runtime::{Error, Result};
use mirage_tables::{
    Bounds, Speller, closest,
    typing::{Date, DateOrder, Mark, Number},
    unreadable,
};

use super::{Scale, scale::Key};

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Contains,
    Null,
    NotNull,
}

/// A longer spelling comes before one that it starts with.
const OPERATORS: [(&str, Operator); 11] = [
    ("is null", Operator::Null),
    ("is not null", Operator::NotNull),
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<>", Operator::Unequal),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("=", Operator::Equal),
    ("<", Operator::Less),
    (">", Operator::Greater),
    ("~", Operator::Contains),
];

impl Operator {
    /// Whether it holds for a value that compares so, or not at all.
    fn accepts(self, order: Option<Ordering>) -> bool {
        order.map_or(self == Self::Unequal, |order| match self {
            Self::Equal => order.is_eq(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
            _ => order.is_ne(),
        })
    }
}

pub(super) struct Condition {
    /// The index of its field in the table.
    pub(super) column: usize,
    field: Field,
    operator: Operator,
    value: String,
    scale: Scale,
    /// Whether the column holds text that is compared as numbers or dates.
    is_coerced: bool,
    /// Whether the value has a decimal comma, and so the column's numbers are taken to have one too.
    has_decimal_comma: bool,
}

pub(super) fn no_column(name: &str, fields: &Fields) -> Error {
    const LISTED: usize = 40;
    let names: Vec<_> = fields.iter().take(LISTED).map(|field| field.name().as_str()).collect();
    let more = if fields.len() > LISTED { ", …" } else { "" };
    let likely = closest(name, fields.iter().map(|field| field.name().as_str()));
    let hint =
        likely.map(|name| format!(" (is it '{}'?)", name.escape_debug())).unwrap_or_default();
    Error::fatal(format_args!(
        "no column '{name}'{hint}; there are: {}{more}",
        names.join(", ").escape_debug()
    ))
}

fn unquoted(text: &str) -> Option<&str> {
    ['\'', '"'].into_iter().find_map(|quote| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
    })
}

/// The operator that `text` starts with, and the value after it.
fn operation(text: &str) -> Option<(Operator, &str)> {
    let text = text.trim();
    OPERATORS.iter().find_map(|&(spelling, operator)| {
        let (start, value) = text.split_at_checked(spelling.len())?;
        let takes_value = !matches!(operator, Operator::Null | Operator::NotNull);
        (start.eq_ignore_ascii_case(spelling) && (takes_value || value.is_empty()))
            .then_some((operator, value.trim()))
    })
}

impl Condition {
    /// Reads `COLUMN OPERATOR VALUE`. The column is known by its name, so that needs no quotes.
    pub(super) fn parse(text: &str, fields: &Fields) -> Result<Self> {
        let invalid = |cause: &str| Error::fatal(format_args!("--where '{text}': {cause}"));
        let text = text.trim_start();
        let readings = fields.iter().enumerate().filter_map(|(column, field)| {
            let quoted =
                || text.strip_prefix('"')?.strip_prefix(field.name().as_str())?.strip_prefix('"');
            let (operator, value) =
                operation(text.strip_prefix(field.name().as_str()).or_else(quoted)?)?;
            Some((column, field, operator, value))
        });
        let Some((column, field, operator, given)) = readings.max_by_key(|it| it.1.name().len())
        else {
            return Err(match text.split_once(['=', '!', '<', '>', '~']) {
                Some((name, _)) if fields.find(name.trim()).is_none() => {
                    no_column(name.trim(), fields)
                }
                _ => invalid(
                    "expected a column, and then =, !=, <, <=, >, >=, ~, `is null` or `is not null`",
                ),
            });
        };
        let quoted = unquoted(given);
        let lower = given.to_lowercase();
        let goes_on = [" and ", " or ", "&&", "||"].iter().any(|word| {
            lower.split_once(word).is_some_and(|(_, rest)| {
                rest.contains(['=', '<', '>', '~']) || rest.ends_with(" null")
            })
        });
        if quoted.is_none() && goes_on {
            return Err(invalid(
                "give one --where for each condition, all of which must hold, or quote the value",
            ));
        }
        let mut value = quoted.unwrap_or(given).to_owned();
        let compares = !matches!(operator, Operator::Contains | Operator::Null | Operator::NotNull);
        let is_text = matches!(field.data_type(), DataType::Utf8 | DataType::Utf8View);
        let is_ordering = compares && !matches!(operator, Operator::Equal | Operator::Unequal);
        let mut has_decimal_comma = false;
        if compares && is_text && quoted.is_none() && Scale::Number.key(value.as_bytes()).is_none()
        {
            let is_date = [DateOrder::DayFirst, DateOrder::MonthFirst]
                .into_iter()
                .any(|it| Date::read(&value, it).is_some());
            let is_iso = Scale::Instant(jiff::tz::TimeZone::UTC).key(value.as_bytes()).is_some();
            match [Mark::Point, Mark::Comma].map(|mark| Number::read(&value, mark)) {
                [None, Some(number)] => {
                    value = number.to_string();
                    has_decimal_comma = true;
                }
                [Some(_), _] if is_ordering => {
                    return Err(invalid(
                        "write the number plainly, as in 1234.5, or quote it to compare text",
                    ));
                }
                _ if is_ordering && is_date && !is_iso => {
                    return Err(invalid(
                        "write the date as in 2024-05-31, or quote it to compare text",
                    ));
                }
                _ => {}
            }
        }
        let coerced =
            [Some(Scale::Number), is_ordering.then_some(Scale::Instant(jiff::tz::TimeZone::UTC))]
                .into_iter()
                .flatten()
                .find(|scale| {
                    compares && is_text && quoted.is_none() && scale.key(value.as_bytes()).is_some()
                });
        let is_coerced = coerced.is_some();
        let scale =
            coerced.unwrap_or_else(|| if compares { Scale::of(field) } else { Scale::Text });
        if scale.key(value.as_bytes()).is_none() {
            return Err(invalid(&format!("expected {}", scale.example())));
        }
        if compares
            && field.data_type() == &DataType::Boolean
            && !matches!(&*value, "true" | "false")
        {
            return Err(invalid("expected true or false"));
        }
        Ok(Self {
            column,
            field: (**field).clone(),
            operator,
            value,
            scale,
            is_coerced,
            has_decimal_comma,
        })
    }

    /// Takes the rows of `array` for which it does not hold out of `kept`.
    pub(super) fn narrow(&self, array: &ArrayRef, kept: &mut [bool]) -> Result<()> {
        let speller = Speller::new(&self.field, array)?;
        let mut text = Vec::new();
        let wanted = self.scale.key(self.value.as_bytes());
        // CSV has no null but the empty field.
        let is_csv = self.field.data_type() == &DataType::Utf8;
        for (row, keep) in kept.iter_mut().enumerate().filter(|(_, keep)| **keep) {
            text.clear();
            speller.plain(row, &mut text)?;
            let is_null = speller.is_null(row) || (is_csv && text.is_empty());
            *keep = match self.operator {
                Operator::Null => is_null,
                Operator::NotNull => !is_null,
                _ if is_null => false,
                Operator::Contains => memchr::memmem::find(&text, self.value.as_bytes()).is_some(),
                _ => self.holds(&text, wanted.as_ref())?,
            };
        }
        Ok(())
    }

    fn holds(&self, text: &[u8], wanted: Option<&Key<'_>>) -> Result<bool> {
        let with_comma = || Number::read(str::from_utf8(text).ok()?.trim(), Mark::Comma);
        let respelled = self
            .has_decimal_comma
            .then(|| with_comma().map(|it| it.to_string()).unwrap_or_default());
        let key = self.scale.key(respelled.as_ref().map_or(text, String::as_bytes));
        let order = key.zip(wanted).and_then(|(key, wanted)| key.partial_cmp(wanted));
        let is_ordering = !matches!(self.operator, Operator::Equal | Operator::Unequal);
        let is_missing = text.trim_ascii().is_empty() || text == b"NaN";
        if order.is_none() && is_ordering && !is_missing {
            let name = self.field.name();
            let text = String::from_utf8_lossy(text);
            return Err(unreadable(format_args!(
                "column '{name}' has '{:.60}', which is not {}; an earlier --where can leave it out, and `sql` reads other spellings",
                text.escape_debug().to_string(),
                self.scale.example()
            )));
        }
        Ok(self.operator.accepts(order))
    }

    /// Whether a row group of `rows` rows may have one for which it holds.
    pub(super) fn may_hold(&self, bounds: &Bounds, group: usize, rows: u64) -> Result<bool> {
        let nulls = bounds.nulls.get(group).copied().flatten();
        let order = |array: &ArrayRef| -> Result<_> {
            let speller = Speller::new(&self.field, array)?;
            let mut text = Vec::new();
            speller.plain(group, &mut text)?;
            // Bytes that are not UTF-8 are spelled in base64, which has another order.
            let is_faithful = !speller.is_null(group) && !text.starts_with(b"{\"base64\":");
            Ok(self.scale.compare(&text, self.value.as_bytes()).filter(|_| is_faithful))
        };
        Ok(match self.operator {
            Operator::Null => nulls != Some(0),
            _ if nulls == Some(rows) => false,
            _ if self.is_coerced => true,
            Operator::Less | Operator::AtMost => {
                order(&bounds.least)?.is_none_or(|it| self.operator.accepts(Some(it)))
            }
            Operator::Greater | Operator::AtLeast => {
                order(&bounds.greatest)?.is_none_or(|it| self.operator.accepts(Some(it)))
            }
            Operator::Equal => {
                order(&bounds.least)?.is_none_or(Ordering::is_le)
                    && order(&bounds.greatest)?.is_none_or(Ordering::is_ge)
            }
            Operator::Unequal | Operator::Contains | Operator::NotNull => true,
        })
    }
}
