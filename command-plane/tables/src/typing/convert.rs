//! Text as values of a column's type.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, StringViewArray, types as t,
};
use arrow_schema::{DataType, TimeUnit};

use super::{
    Date, DateOrder, Mark, Number,
    evidence::{boolean, is_infinite},
};

/// What a column of text stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Text,
    /// No value has been seen.
    Empty,
    Boolean,
    Integer,
    Decimal {
        precision: u8,
        scale: i8,
    },
    Float,
    Date,
    Timestamp {
        is_utc: bool,
        has_nanos: bool,
    },
}

/// A column's type, and how its values are spelled.
#[derive(Clone, Debug)]
pub(crate) struct Typing {
    pub(crate) kind: Type,
    /// Without one, a value that depends on it does not fit. The same goes for `order`.
    pub(crate) mark: Option<Mark>,
    pub(super) order: Option<DateOrder>,
    pub(super) unit: Option<char>,
    /// The texts that stand for null.
    pub(super) missing: Vec<String>,
    /// Why the column cannot be read until the user says how.
    pub(crate) doubt: Option<String>,
    /// What whoever reads it should know.
    pub(crate) remark: Option<String>,
}

/// A value that is not of its column's type.
pub(crate) struct Misfit {
    pub(crate) row: usize,
    pub(crate) text: String,
}

impl Type {
    pub(crate) fn arrow(self) -> DataType {
        match self {
            Self::Text | Self::Empty => DataType::Utf8View,
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale),
            Self::Float => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp { is_utc, has_nanos } => {
                let unit = if has_nanos { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
                DataType::Timestamp(unit, is_utc.then(|| "UTC".into()))
            }
        }
    }

    /// What `@schema` calls it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Empty => "empty",
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Decimal { .. } | Self::Float => "number",
            Self::Date => "date",
            Self::Timestamp { .. } => "timestamp",
        }
    }
}

impl Typing {
    pub(crate) fn of(kind: Type) -> Self {
        let missing = Vec::new();
        Self { kind, mark: None, order: None, unit: None, missing, doubt: None, remark: None }
    }

    fn is_null(&self, text: &str) -> bool {
        self.missing.iter().any(|mark| mark == text)
    }

    /// Whether a text is neither empty nor a mark for null.
    pub(crate) fn is_value(&self, text: Option<&str>) -> bool {
        text.map(str::trim).is_some_and(|text| !text.is_empty() && !self.is_null(text))
    }

    fn number(&self, text: &str) -> Option<Number> {
        let number = Number::read(text, self.mark.unwrap_or(Mark::Point))?;
        let is_plain_amount = number.unit.is_none() && self.unit != Some('%');
        let fits_unit = number.unit == self.unit || is_plain_amount;
        (fits_unit && (self.mark.is_some() || !number.has_mark)).then_some(number)
    }

    fn float(&self, text: &str) -> Option<f64> {
        if is_infinite(text) || text == "NaN" {
            return text.parse().ok();
        }
        match self.number(text) {
            Some(number) => Some(number.to_f64()),
            // It has more digits than a decimal holds.
            None => {
                text.parse().ok().filter(|_| self.mark == Some(Mark::Point) && text.contains('.'))
            }
        }
    }

    fn date(&self, text: &str) -> Option<Date> {
        let read = |order| Date::read(text, order);
        match self.order {
            Some(order) => read(order).or_else(|| read(DateOrder::Neither)),
            None => read(DateOrder::Neither).or_else(|| {
                read(DateOrder::DayFirst).filter(|&date| read(DateOrder::MonthFirst) == Some(date))
            }),
        }
    }

    fn each<'a, V, A: FromIterator<Option<V>>>(
        &self,
        texts: impl Iterator<Item = Option<&'a str>>,
        read: impl Fn(&str) -> Option<V>,
    ) -> Result<A, Misfit> {
        let value = |(row, text): (usize, Option<&str>)| match text.map(str::trim) {
            Some(text) if !text.is_empty() && !self.is_null(text) => {
                read(text).map(Some).ok_or_else(|| Misfit { row, text: text.to_owned() })
            }
            _ => Ok(None),
        };
        texts.enumerate().map(value).collect()
    }

    fn primitives<'a, T: ArrowPrimitiveType>(
        &self,
        texts: impl Iterator<Item = Option<&'a str>>,
        read: impl Fn(&str) -> Option<T::Native>,
    ) -> Result<ArrayRef, Misfit> {
        let values: Vec<_> = self.each(texts, read)?;
        let array = PrimitiveArray::<T>::from_iter(values);
        Ok(Arc::new(array.with_data_type(self.kind.arrow())))
    }

    /// The values of some texts. `None` is a null.
    pub(crate) fn convert<'a>(
        &self,
        texts: impl Iterator<Item = Option<&'a str>>,
    ) -> Result<ArrayRef, Misfit> {
        match self.kind {
            Type::Text | Type::Empty => {
                let values = texts.map(|text| text.filter(|text| !self.is_null(text)));
                Ok(Arc::new(StringViewArray::from_iter(values)))
            }
            Type::Boolean => Ok(Arc::new(self.each::<_, BooleanArray>(texts, boolean)?)),
            Type::Integer => self.primitives::<t::Int64Type>(texts, |text| {
                // Most are plain, and a first digit of 1 to 9 rules a code out.
                if matches!(text.as_bytes(), [b'1'..=b'9', ..])
                    && self.unit.is_none()
                    && let Ok(plain) = text.parse()
                {
                    return Some(plain);
                }
                self.number(text)?.scaled(0)?.try_into().ok()
            }),
            Type::Decimal { precision, scale } => {
                let bound = 10u128.pow(precision.into());
                self.primitives::<t::Decimal128Type>(texts, |text| {
                    self.number(text)?.scaled(scale.into()).filter(|it| it.unsigned_abs() < bound)
                })
            }
            Type::Float => self.primitives::<t::Float64Type>(texts, |text| self.float(text)),
            Type::Date => self.primitives::<t::Date32Type>(texts, |text| {
                self.date(text).filter(|date| date.time.is_none()).map(|date| date.days)
            }),
            Type::Timestamp { is_utc, has_nanos } => {
                let nanos = |text: &str| {
                    self.date(text).filter(|date| date.has_offset == is_utc).map(|it| it.nanos())
                };
                if has_nanos {
                    return self.primitives::<t::TimestampNanosecondType>(texts, |text| {
                        nanos(text)?.try_into().ok()
                    });
                }
                self.primitives::<t::TimestampMicrosecondType>(texts, |text| {
                    (nanos(text).filter(|nanos| nanos % 1000 == 0)? / 1000).try_into().ok()
                })
            }
        }
    }
}
