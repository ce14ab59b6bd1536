//! The part of a table that a read asks for.

use mirage_types::{Condition, Errno, Error, Operand, Result, Selection, Test};

use crate::v1::{self, condition::Test as Sent, operand::Value};

const TESTS: [(Test, Sent); 8] = [
    (Test::Equal, Sent::Equal),
    (Test::Unequal, Sent::Unequal),
    (Test::Less, Sent::Less),
    (Test::AtMost, Sent::AtMost),
    (Test::Greater, Sent::Greater),
    (Test::AtLeast, Sent::AtLeast),
    (Test::Null, Sent::Null),
    (Test::NotNull, Sent::NotNull),
];

impl From<Condition> for v1::Condition {
    fn from(condition: Condition) -> Self {
        let operand = |operand| v1::Operand {
            value: Some(match operand {
                Operand::Integer(number) => Value::Integer(number),
                Operand::Text(text) => Value::Text(text),
            }),
        };
        let pair = TESTS.iter().find(|(test, _)| *test == condition.test);
        Self {
            column: condition.column,
            test: pair.map_or(Sent::Unspecified, |&(_, sent)| sent).into(),
            values: condition.values.into_iter().map(operand).collect(),
        }
    }
}

impl TryFrom<v1::Condition> for Condition {
    type Error = Error;

    fn try_from(condition: v1::Condition) -> Result<Self> {
        let Some(&(test, _)) = TESTS.iter().find(|(_, sent)| *sent == condition.test()) else {
            return Err(Errno::Invalid.because(format_args!("unknown test {}", condition.test)));
        };
        let operand = |operand: v1::Operand| match operand.value {
            Some(Value::Integer(number)) => Ok(Operand::Integer(number)),
            Some(Value::Text(text)) => Ok(Operand::Text(text)),
            None => Err(Errno::Invalid.because("an operand has no value")),
        };
        let values = condition.values.into_iter().map(operand).collect::<Result<_>>()?;
        Ok(Self { column: condition.column, test, values })
    }
}

impl From<Selection> for v1::Selection {
    fn from(Selection { columns, conditions, limit }: Selection) -> Self {
        Self { columns, conditions: conditions.into_iter().map(Into::into).collect(), limit }
    }
}

impl TryFrom<v1::Selection> for Selection {
    type Error = Error;

    fn try_from(v1::Selection { columns, conditions, limit }: v1::Selection) -> Result<Self> {
        let conditions = conditions.into_iter().map(TryInto::try_into).collect::<Result<_>>()?;
        Ok(Self { columns, conditions, limit })
    }
}
