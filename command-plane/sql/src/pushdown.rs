//! The filters that a database can test itself, with just the result that the engine would get.

use datafusion::{
    arrow::datatypes::Field,
    common::ScalarValue,
    logical_expr::{BinaryExpr, Expr, Operator, expr::InList},
};
use mirage_tables::{Speller, Table, Testable};
use mirage_types::{Condition, Operand, Test};

/// A longer list is tested here.
const MAX_LIST: usize = 1000;

fn is_uuid(text: &str) -> bool {
    let is_digit = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|it| it == b'-' || is_digit(it))
}

fn operand(value: &Expr, field: &Field, testable: Testable) -> Option<Operand> {
    let value =
        value.as_literal().filter(|it| !it.is_null() && it.data_type() == *field.data_type())?;
    if let ScalarValue::Int64(Some(number)) = value {
        return Some(Operand::Integer(*number));
    }
    let mut text = Vec::new();
    Speller::new(field, &value.to_array().ok()?).ok()?.plain(0, &mut text).ok()?;
    let text = String::from_utf8(text).ok()?;
    let is_understood = match testable {
        Testable::AsUuid => is_uuid(&text),
        // PostgreSQL spells years before 1 and after 9999 otherwise.
        _ if field.data_type().is_temporal() => {
            !text.starts_with(['+', '-']) && !text.starts_with("0000")
        }
        _ => !text.contains('\0'),
    };
    is_understood.then_some(Operand::Text(text))
}

/// A filter as the column that it is about, its test and its values.
fn parts(filter: &Expr) -> Option<(&Expr, Test, Vec<&Expr>)> {
    match filter {
        Expr::IsNull(column) => Some((column, Test::Null, Vec::new())),
        Expr::IsNotNull(column) => Some((column, Test::NotNull, Vec::new())),
        Expr::InList(InList { expr, list, negated: false }) if list.len() <= MAX_LIST => {
            Some((expr, Test::Equal, list.iter().collect()))
        }
        // The engine writes a short list so.
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            let (column, test, mut values) = parts(left)?;
            let (other_column, other_test, more) = parts(right)?;
            values.extend(more);
            (column == other_column && test == other_test).then_some((column, test, values))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let (column, operator, value) = match left.as_literal() {
                Some(_) => (right, op.swap()?, left),
                None => (left, *op, right),
            };
            let test = match operator {
                Operator::Eq => Test::Equal,
                Operator::NotEq => Test::Unequal,
                Operator::Lt => Test::Less,
                Operator::LtEq => Test::AtMost,
                Operator::Gt => Test::Greater,
                Operator::GtEq => Test::AtLeast,
                _ => return None,
            };
            Some((column, test, vec![value]))
        }
        _ => None,
    }
}

/// The condition that stands for `filter`, if the table's database can test it.
pub(crate) fn condition(table: &Table, filter: &Expr) -> Option<Condition> {
    let is = |wanted| Expr::Literal(ScalarValue::Boolean(Some(wanted)), None);
    let truth = is(true);
    let falsehood = is(false);
    let (column, test, values) = match filter {
        Expr::Column(_) => (filter, Test::Equal, vec![&truth]),
        Expr::Not(column) => (&**column, Test::Equal, vec![&falsehood]),
        _ => parts(filter)?,
    };
    let (index, field) = table.schema.column_with_name(column.try_as_col()?.name())?;
    let testable = table.testable(index);
    let is_about_order = matches!(test, Test::Less | Test::AtMost | Test::Greater | Test::AtLeast);
    if testable == Testable::Not || is_about_order && testable != Testable::Fully {
        return None;
    }
    let values =
        values.into_iter().map(|value| operand(value, field, testable)).collect::<Option<_>>()?;
    Some(Condition { column: field.name().clone(), test, values })
}
