//! One `--where`: which rows it keeps, and which row groups can have none.

use std::cmp::Ordering;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Fields};
use jiff::tz::TimeZone;
use mirage_runtime::{Error, Result};
use mirage_tables::{
    Bounds, Speller,
    typing::{Date, DateOrder, Mark, Number},
    unreadable,
};

use super::{
    Scale,
    clause::{Clause, Operator, invalid},
    scale::Key,
};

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

fn is_plain_number(value: &str) -> bool {
    Scale::Number.key(value.as_bytes()).is_some()
}

fn is_iso_date(value: &str) -> bool {
    Scale::Instant(TimeZone::UTC).key(value.as_bytes()).is_some()
}

/// Whether a value is a date such as `15/02/2024`.
fn is_other_date(value: &str) -> bool {
    let is_date = Date::read(value, DateOrder::DayFirst).is_some()
        || Date::read(value, DateOrder::MonthFirst).is_some();
    is_date && !is_iso_date(value)
}

/// A number with a decimal comma, written with a point. Any other text gives an empty string.
fn with_decimal_point(text: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(text)
        && let Some(number) = Number::read(text.trim(), Mark::Comma)
    {
        return number.to_string();
    }
    String::new()
}

impl Condition {
    /// Reads `COLUMN OPERATOR VALUE`.
    pub(super) fn parse(text: &str, fields: &Fields) -> Result<Self> {
        let clause = Clause::parse(text, fields)?;
        let field = &fields[clause.column];
        let is_comparison = clause.operator.is_comparison();
        let mut condition = Self {
            column: clause.column,
            field: Field::clone(field),
            operator: clause.operator,
            value: clause.value.to_owned(),
            scale: if is_comparison { Scale::of(field) } else { Scale::Text },
            is_coerced: false,
            has_decimal_comma: false,
        };
        let is_text = matches!(field.data_type(), DataType::Utf8 | DataType::Utf8View);
        if is_comparison && is_text && !clause.is_quoted {
            condition.normalize_value(text)?;
            condition.coerce();
        }
        condition.check_value(text)?;
        Ok(condition)
    }

    /// Rewrites a value such as `1,5` with a decimal point. It refuses to order by a number or a date
    /// in any other local spelling, because that would silently be compared as text.
    fn normalize_value(&mut self, text: &str) -> Result<()> {
        if is_plain_number(&self.value) {
            return Ok(());
        }
        let is_number_with_point = Number::read(&self.value, Mark::Point).is_some();
        if !is_number_with_point && let Some(number) = Number::read(&self.value, Mark::Comma) {
            self.value = number.to_string();
            self.has_decimal_comma = true;
            return Ok(());
        }
        if !self.operator.is_ordering() {
            return Ok(());
        }
        if is_number_with_point {
            let advice = "write the number plainly, as in 1234.5, or quote it to compare text";
            return Err(invalid(text, advice));
        }
        if is_other_date(&self.value) {
            let advice = "write the date as in 2024-05-31, or quote it to compare text";
            return Err(invalid(text, advice));
        }
        Ok(())
    }

    /// If the value is a number, a column of text is compared as numbers. If it is an ISO date, the
    /// column is ordered as dates.
    fn coerce(&mut self) {
        if is_plain_number(&self.value) {
            self.scale = Scale::Number;
            self.is_coerced = true;
        } else if self.operator.is_ordering() && is_iso_date(&self.value) {
            self.scale = Scale::Instant(TimeZone::UTC);
            self.is_coerced = true;
        }
    }

    /// Refuses a value that cannot be compared with the column's.
    fn check_value(&self, text: &str) -> Result<()> {
        if self.scale.key(self.value.as_bytes()).is_none() {
            return Err(invalid(text, &format!("expected {}", self.scale.example())));
        }
        let needs_boolean =
            self.operator.is_comparison() && self.field.data_type() == &DataType::Boolean;
        if needs_boolean && !matches!(self.value.as_str(), "true" | "false") {
            return Err(invalid(text, "expected true or false"));
        }
        Ok(())
    }

    /// Clears the flag in `kept` of each row of `array` that does not meet the condition.
    pub(super) fn narrow(&self, array: &ArrayRef, kept: &mut [bool]) -> Result<()> {
        let speller = Speller::new(&self.field, array)?;
        let mut text = Vec::new();
        let wanted = self.scale.key(self.value.as_bytes());
        // CSV has no null but the empty field.
        let is_csv = self.field.data_type() == &DataType::Utf8;
        for (row, keep) in kept.iter_mut().enumerate() {
            if !*keep {
                continue;
            }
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

    /// Whether the comparison holds for a cell. `wanted` is the key of the condition's value.
    fn holds(&self, cell: &[u8], wanted: Option<&Key<'_>>) -> Result<bool> {
        let respelled;
        let key = if self.has_decimal_comma {
            respelled = with_decimal_point(cell);
            self.scale.key(respelled.as_bytes())
        } else {
            self.scale.key(cell)
        };
        let order = match (&key, wanted) {
            (Some(key), Some(wanted)) => key.partial_cmp(wanted),
            _ => None,
        };
        let is_missing = cell.trim_ascii().is_empty() || cell == b"NaN";
        if order.is_none() && self.operator.is_ordering() && !is_missing {
            return Err(self.cannot_order(cell));
        }
        Ok(self.operator.accepts(order))
    }

    fn cannot_order(&self, cell: &[u8]) -> Error {
        let name = self.field.name();
        let shown = String::from_utf8_lossy(cell).escape_debug().to_string();
        unreadable(format_args!(
            "column '{name}' has '{shown:.60}', which is not {}; an earlier --where can leave it out, and `sql` reads other spellings",
            self.scale.example()
        ))
    }

    /// How a row group's bound compares with the condition's value, if that can be told.
    fn compare_bound(&self, bounds: &ArrayRef, group: usize) -> Result<Option<Ordering>> {
        let speller = Speller::new(&self.field, bounds)?;
        let mut text = Vec::new();
        speller.plain(group, &mut text)?;
        // Bytes that are not UTF-8 are spelled in base64, which has another order.
        if speller.is_null(group) || text.starts_with(b"{\"base64\":") {
            return Ok(None);
        }
        Ok(self.scale.compare(&text, self.value.as_bytes()))
    }

    /// Whether a row group of `rows` rows may have one that meets the condition.
    pub(super) fn may_hold(&self, bounds: &Bounds, group: usize, rows: u64) -> Result<bool> {
        let nulls = bounds.nulls.get(group).copied().flatten();
        if self.operator == Operator::Null {
            return Ok(nulls != Some(0));
        }
        if nulls == Some(rows) {
            return Ok(false);
        }
        // The bounds of text say nothing of its order as numbers or dates.
        if self.is_coerced {
            return Ok(true);
        }
        let least = || self.compare_bound(&bounds.least, group);
        let greatest = || self.compare_bound(&bounds.greatest, group);
        let is_accepted = |order| self.operator.accepts(Some(order));
        Ok(match self.operator {
            Operator::Less | Operator::AtMost => least()?.is_none_or(is_accepted),
            Operator::Greater | Operator::AtLeast => greatest()?.is_none_or(is_accepted),
            Operator::Equal => {
                least()?.is_none_or(Ordering::is_le) && greatest()?.is_none_or(Ordering::is_ge)
            }
            Operator::Unequal | Operator::Contains | Operator::Null | Operator::NotNull => true,
        })
    }
}
