//! The statements that read a table's rows. Names are quoted, and values are parameters.

use bytes::BytesMut;
use mirage_types::{Condition, Errno, Operand, Result, Selection, Test};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use super::catalog::{Table, quoted};

/// PostgreSQL takes 65,535.
const MAX_VALUES: usize = 10_000;

/// A value as PostgreSQL spells it. The server parses it as the type that the statement needs.
#[derive(Debug)]
pub(super) struct Spelled(String);

impl ToSql for Spelled {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Send + Sync>> {
        out.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// A statement that gives rows, with its parameters.
pub(super) enum Statement {
    Csv(String),
    Json { text: String, values: Vec<(Spelled, Type)> },
}

impl Statement {
    pub(super) fn all_as_csv(table: &Table) -> Self {
        Self::Csv(format!("COPY (SELECT * FROM {}) TO STDOUT (FORMAT csv, HEADER)", table.quoted()))
    }

    pub(super) fn all_as_json(table: &Table) -> Self {
        Self::json(&table.quoted(), Vec::new())
    }

    fn json(rows: &str, values: Vec<(Spelled, Type)>) -> Self {
        Self::Json {
            text: format!("SELECT pg_catalog.row_to_json(t.*)::text FROM {rows} t"),
            values,
        }
    }

    pub(super) fn selecting(table: &Table, selection: Selection) -> Result<Self> {
        let columns: Vec<_> = selection.columns.iter().map(|name| quoted(name)).collect();
        let mut text = format!("(SELECT {} FROM {}", columns.join(", "), table.quoted());
        let mut values = Vec::new();
        for (index, condition) in selection.conditions.into_iter().enumerate() {
            text += if index == 0 { " WHERE " } else { " AND " };
            text += &spell(condition, &mut values)?;
        }
        if values.len() > MAX_VALUES {
            return Err(
                Errno::TooBig.because(format_args!("a selection has at most {MAX_VALUES} values"))
            );
        }
        if let Some(limit) = selection.limit {
            let limit = Operand::Integer(limit.try_into().unwrap_or(i64::MAX));
            text += &format!(" LIMIT {}", parameter(limit, &mut values));
        }
        Ok(Self::json(&(text + ")"), values))
    }
}

/// Adds a value, and gives what stands for it in the statement.
fn parameter(operand: Operand, values: &mut Vec<(Spelled, Type)>) -> String {
    values.push(match operand {
        Operand::Integer(number) => (Spelled(number.to_string()), Type::INT8),
        Operand::Text(text) => (Spelled(text), Type::UNKNOWN),
    });
    format!("${}", values.len())
}

fn spell(condition: Condition, values: &mut Vec<(Spelled, Type)>) -> Result<String> {
    let column = quoted(&condition.column);
    let operator = match condition.test {
        Test::Null => return Ok(format!("{column} IS NULL")),
        Test::NotNull => return Ok(format!("{column} IS NOT NULL")),
        Test::Equal => "=",
        Test::Unequal => "<>",
        Test::Less => "<",
        Test::AtMost => "<=",
        Test::Greater => ">",
        Test::AtLeast => ">=",
    };
    if condition.values.is_empty() {
        return Err(Errno::Invalid.because("a comparison needs a value"));
    }
    let parameters: Vec<_> = condition.values.into_iter().map(|it| parameter(it, values)).collect();
    if condition.test == Test::Equal {
        return Ok(format!("{column} IN ({})", parameters.join(", ")));
    }
    let tests: Vec<_> = parameters.iter().map(|it| format!("{column} {operator} {it}")).collect();
    Ok(format!("({})", tests.join(" OR ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_quoted_and_values_stay_out_of_the_text() {
        let table = Table { schema: "s".into(), name: "t".into() };
        let values = vec![Operand::Text("'; drop table t".into())];
        let conditions = vec![Condition { column: "a\" or \"b".into(), test: Test::Less, values }];
        let selection = Selection { columns: vec!["x\"".into()], conditions, limit: Some(3) };
        let Ok(Statement::Json { text, values }) = Statement::selecting(&table, selection) else {
            panic!("no statement")
        };
        let inner = r#"(SELECT "x""" FROM "s"."t" WHERE ("a"" or ""b" < $1) LIMIT $2) t"#;
        assert!(text.ends_with(inner), "{text}");
        assert_eq!(values[0].0.0, "'; drop table t");
    }
}
