//! A selection as a filter and a projection. Its values are only ever values there.

use jiff::Timestamp;
use mirage_types::{Condition, Errno, Operand, Result, Test};
use mongodb::bson::{Bson, DateTime, Document, doc, oid::ObjectId};

/// Whether a query can name a field. A dot would lead into a document, and a `$` starts an operator.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && !name.contains(['.', '$'])
}

/// The fields to send, unless one of them cannot be named.
pub(super) fn projection(columns: &[String]) -> Option<Document> {
    // The id is sent unless it is turned off, and to turn off nothing else would send every field.
    let mut fields = doc! { "_id": columns.is_empty() };
    for name in columns {
        fields.insert(is_plain(name).then_some(name)?, true);
    }
    Some(fields)
}

pub(super) fn filter(conditions: Vec<Condition>) -> Result<Document> {
    let all: Vec<_> = conditions.into_iter().map(condition).collect::<Result<_>>()?;
    Ok(if all.is_empty() {
        doc! {}
    } else {
        doc! { "$and": all }
    })
}

/// The values that are spelled so. Values of different types never compare, and a column that is tested
/// has one type, so only the right one counts.
fn readings(operand: &Operand) -> Vec<Bson> {
    let text = match operand {
        Operand::Integer(number) => return vec![Bson::Int64(*number)],
        Operand::Text(text) => text,
    };
    let mut values = vec![Bson::String(text.clone())];
    values.extend(text.parse().ok().map(Bson::Boolean));
    values.extend(
        ObjectId::parse_str(text).ok().filter(|id| id.to_hex() == *text).map(Bson::ObjectId),
    );
    values.extend(time(operand).filter(|(_, is_whole)| *is_whole).map(|(time, _)| time));
    values
}

/// The time in an operand, rounded down to MongoDB's milliseconds, and whether that lost nothing.
fn time(operand: &Operand) -> Option<(Bson, bool)> {
    let Operand::Text(text) = operand else { return None };
    let nanos = text.parse::<Timestamp>().ok()?.as_nanosecond();
    let time = DateTime::from_millis(nanos.div_euclid(1_000_000).try_into().ok()?);
    Some((time.into(), nanos.rem_euclid(1_000_000) == 0))
}

fn condition(Condition { column, test, values }: Condition) -> Result<Document> {
    if !is_plain(&column) {
        return Err(
            Errno::Invalid.because(format_args!("MongoDB cannot test the field {column:?}"))
        );
    }
    let mut tests = Vec::new();
    for operand in &values {
        let mut readings = readings(operand);
        let (operator, between_two) = match test {
            Test::Null | Test::NotNull => break,
            Test::Equal => {
                tests.push(doc! { "$in": readings });
                continue;
            }
            Test::Unequal => {
                readings.push(Bson::Null);
                tests.push(doc! { "$nin": readings });
                continue;
            }
            Test::Less => ("$lt", "$lte"),
            Test::AtMost => ("$lte", "$lte"),
            Test::Greater => ("$gt", "$gt"),
            Test::AtLeast => ("$gte", "$gt"),
        };
        tests.extend(readings.into_iter().map(|value| doc! { operator: value }));
        if let Some((earlier, false)) = time(operand) {
            tests.push(doc! { between_two: earlier });
        }
    }
    match test {
        Test::Null => tests.push(doc! { "$eq": Bson::Null }),
        Test::NotNull => tests.push(doc! { "$ne": Bson::Null }),
        _ if tests.is_empty() => return Err(Errno::Invalid.because("a comparison needs a value")),
        _ => {}
    }
    let any: Vec<_> = tests.into_iter().map(|test| doc! { &column: test }).collect();
    Ok(doc! { "$or": any })
}
