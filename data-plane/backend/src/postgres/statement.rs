//! The statements that read a table's rows. Names are quoted, and values are parameters.

use bytes::BytesMut;
use mirage_types::{Condition, Errno, Operand, Result, Selection, Test};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use super::catalog::{quoted, quoted_table};
use crate::database::{self, Rows, Table, Words};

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
    pub(super) fn reading(table: &Table, rows: Rows) -> Result<Self> {
        let name = quoted_table(table);
        match rows {
            Rows::All(database::Format::Csv) => Ok(Self::csv(&format!("SELECT * FROM {name}"))),
            Rows::All(database::Format::Json) => Ok(Self::json(&name, Vec::new())),
            Rows::Selected(selection) => Self::selecting(table, selection),
        }
    }

    /// The rows that have one of the words, each after the number of its last line.
    pub(super) fn searching(table: &Table, format: database::Format, words: &Words) -> Self {
        let name = quoted_table(table);
        if format == database::Format::Json {
            let text = format!(
                "SELECT number || ',' || line FROM (SELECT row_number() OVER () AS number,
                 pg_catalog.row_to_json(t.*)::text AS line FROM {name} t) s WHERE {}",
                has_word("line", words)
            );
            return Self::Json { text, values: Vec::new() };
        }
        // As text, a row has the values and the line breaks that it has in CSV. Only their quoting differs.
        Self::csv(&format!(
            r#"SELECT * FROM (SELECT sum(cardinality(string_to_array(ROW(t.*)::text, chr(10))))
               OVER (ROWS UNBOUNDED PRECEDING) AS "0", t.* FROM {name} t) s WHERE {}"#,
            has_word("ROW(s.*)::text", words)
        ))
    }

    fn csv(query: &str) -> Self {
        Self::Csv(format!("COPY ({query}) TO STDOUT (FORMAT csv, HEADER)"))
    }

    fn json(rows: &str, values: Vec<(Spelled, Type)>) -> Self {
        Self::Json {
            text: format!("SELECT pg_catalog.row_to_json(t.*)::text FROM {rows} t"),
            values,
        }
    }

    fn selecting(table: &Table, selection: Selection) -> Result<Self> {
        let columns: Vec<_> = selection.columns.iter().map(|name| quoted(name)).collect();
        let mut text = format!("(SELECT {} FROM {}", columns.join(", "), quoted_table(table));
        let mut values = Vec::new();
        for (index, condition) in selection.conditions.into_iter().enumerate() {
            text += if index == 0 { " WHERE " } else { " AND " };
            text += &spell(condition, &mut values)?;
        }
        if let Some(limit) = selection.limit {
            let limit = Operand::Integer(limit.try_into().unwrap_or(i64::MAX));
            text += &format!(" LIMIT {}", parameter(limit, &mut values));
        }
        Ok(Self::json(&(text + ")"), values))
    }
}

/// The condition that a text has one of the words. It compares bytes, whatever the database's encoding.
fn has_word(text: &str, words: &Words) -> String {
    let mut tests = Vec::new();
    for is_lower_case in [false, true] {
        let patterns = words.patterns(is_lower_case);
        if patterns.is_empty() {
            continue;
        }
        let patterns: Vec<_> =
            patterns.iter().map(|hex| format!("decode('{hex}', 'hex')")).collect();
        let text = if is_lower_case { &format!(r#"lower({text} COLLATE "C")"#) } else { text };
        tests.push(format!("convert_to({text}, 'UTF8') LIKE ANY (ARRAY[{}])", patterns.join(", ")));
    }
    tests.join(" OR ")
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
