//! The text of one `--where`, split into its column, its operator and its value.

use std::cmp::Ordering;

use arrow_schema::Fields;
use mirage_runtime::{Error, Result};
use mirage_tables::closest;

/// The most columns that a message lists.
const LISTED_COLUMNS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operator {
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

/// The spellings are tried in order, so `<=` must come before `<`.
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
    fn takes_value(self) -> bool {
        !matches!(self, Self::Null | Self::NotNull)
    }

    /// Whether it is one of `<`, `<=`, `>` and `>=`.
    pub(super) fn is_ordering(self) -> bool {
        matches!(self, Self::Less | Self::AtMost | Self::Greater | Self::AtLeast)
    }

    /// Whether it is an ordering, `=` or `!=`.
    pub(super) fn is_comparison(self) -> bool {
        self.is_ordering() || matches!(self, Self::Equal | Self::Unequal)
    }

    /// Whether a comparison holds for two values in this order. Values that have no order are unequal.
    pub(super) fn accepts(self, order: Option<Ordering>) -> bool {
        let Some(order) = order else { return self == Self::Unequal };
        match self {
            Self::Equal => order.is_eq(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
            _ => order.is_ne(),
        }
    }
}

/// `COLUMN OPERATOR VALUE`.
pub(super) struct Clause<'a> {
    /// The index of the column in the table.
    pub(super) column: usize,
    pub(super) operator: Operator,
    /// The value, without its quotes.
    pub(super) value: &'a str,
    pub(super) is_quoted: bool,
}

/// The error for a mistake in the condition `text`.
pub(super) fn invalid(text: &str, cause: &str) -> Error {
    Error::fatal(format_args!("--where '{text}': {cause}"))
}

pub(super) fn no_column(name: &str, fields: &Fields) -> Error {
    let names: Vec<_> = fields.iter().map(|field| field.name().as_str()).collect();
    let hint = match closest(name, names.iter().copied()) {
        Some(likely) => format!(" (is it '{}'?)", likely.escape_debug()),
        None => String::new(),
    };
    let listed = names[..names.len().min(LISTED_COLUMNS)].join(", ");
    let more = if names.len() > LISTED_COLUMNS { ", …" } else { "" };
    Error::fatal(format_args!(
        "no column '{name}'{hint}; there are: {}{more}",
        listed.escape_debug()
    ))
}

/// What follows a column's name, which may be in double quotes, at the start of `text`.
fn after_name<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    if let Some(rest) = text.strip_prefix(name) {
        return Some(rest);
    }
    text.strip_prefix('"')?.strip_prefix(name)?.strip_prefix('"')
}

/// The operator that `text` starts with, and the value after it.
fn split_operator(text: &str) -> Option<(Operator, &str)> {
    let text = text.trim();
    for (spelling, operator) in OPERATORS {
        let Some((start, value)) = text.split_at_checked(spelling.len()) else { continue };
        if start.eq_ignore_ascii_case(spelling) && (operator.takes_value() || value.is_empty()) {
            return Some((operator, value.trim()));
        }
    }
    None
}

/// What is between the quotes, if `text` is one quoted string.
fn unquoted(text: &str) -> Option<&str> {
    for quote in ['\'', '"'] {
        if let Some(rest) = text.strip_prefix(quote)
            && let Some(inner) = rest.strip_suffix(quote)
            && !inner.contains(quote)
        {
            return Some(inner);
        }
    }
    None
}

/// Whether a value seems to go on with another condition, as `1 and id < 9` does.
fn has_second_condition(value: &str) -> bool {
    let value = value.to_lowercase();
    for conjunction in [" and ", " or ", "&&", "||"] {
        if let Some((_, rest)) = value.split_once(conjunction)
            && (rest.contains(['=', '<', '>', '~']) || rest.ends_with(" null"))
        {
            return true;
        }
    }
    false
}

/// The error for a condition that does not start with a column and an operator.
fn not_understood(text: &str, fields: &Fields) -> Error {
    match text.split_once(['=', '!', '<', '>', '~']) {
        Some((name, _)) if fields.find(name.trim()).is_none() => no_column(name.trim(), fields),
        _ => invalid(
            text,
            "expected a column, and then =, !=, <, <=, >, >=, ~, `is null` or `is not null`",
        ),
    }
}

impl<'a> Clause<'a> {
    /// The column is found among `fields`, so its name needs no quotes. Of several names that fit, the
    /// longest is meant.
    pub(super) fn parse(text: &'a str, fields: &Fields) -> Result<Self> {
        let readings =
            (0..fields.len()).filter_map(|column| Self::for_column(text, fields, column));
        let Some(clause) = readings.max_by_key(|clause| fields[clause.column].name().len()) else {
            return Err(not_understood(text, fields));
        };
        if !clause.is_quoted && has_second_condition(clause.value) {
            return Err(invalid(
                text,
                "give one --where for each condition, all of which must hold, or quote the value",
            ));
        }
        Ok(clause)
    }

    /// `text` as a condition on this column, if it is one.
    fn for_column(text: &'a str, fields: &Fields, column: usize) -> Option<Self> {
        let rest = after_name(text.trim_start(), fields[column].name())?;
        let (operator, given) = split_operator(rest)?;
        let inner = unquoted(given);
        Some(Self { column, operator, value: inner.unwrap_or(given), is_quoted: inner.is_some() })
    }
}
