//! From the SQL that the store is written in to PostgreSQL's spelling of it.
//!
//! A statement for many rows gets one array for each parameter, and reads them as the table `given`. A
//! commit puts all its statements in one `WITH`, each joined to the row that its condition has changed.
//! If there is no such row, none of them does anything.

use super::values::Parameter;
use crate::store::database::{Batch, Param, batch::Part, sql::Params};

/// A statement in PostgreSQL's spelling, and its parameters.
#[derive(Default)]
pub(super) struct Spelled<'a> {
    pub(super) text: String,
    pub(super) params: Vec<Parameter<'a>>,
}

/// Puts the text for each parameter in place of `?1`, `?2` and so on.
fn substitute(text: &str, params: &[String]) -> String {
    let mut parts = text.split('?');
    let mut spelled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        let number: usize = part[..part.len() - rest.len()].parse().unwrap_or(0);
        match params.get(number.wrapping_sub(1)) {
            Some(param) => spelled.extend([param, rest]),
            None => spelled.extend(["?", part]),
        }
    }
    spelled
}

/// Makes a statement that changes rows do so once for each row of some other tables.
fn joined(statement: &str, tables: &str) -> String {
    if let Some((insert, rest)) = statement.split_once(" VALUES (")
        && let Some((values, rest)) = rest.split_once(')')
    {
        return format!("{insert} SELECT {values} FROM {tables} {rest}");
    }
    let word = match statement.split(' ').next() {
        Some("DELETE") => "USING",
        Some("UPDATE") => "FROM",
        _ => ",",
    };
    statement.replacen("WHERE ", &format!("{word} {tables} WHERE "), 1)
}

impl<'a> Spelled<'a> {
    /// Takes the parameters of a statement, and gives its text and the table that it needs for many rows.
    /// A null is written out, since its type may be anyone's guess.
    fn bind(&mut self, statement: &str, rows: &'a [Params]) -> (String, Option<String>) {
        let mut names = Vec::new();
        let mut arrays = Vec::new();
        let mut columns = Vec::new();
        for index in 0..rows.first().map_or(0, Vec::len) {
            let column: Vec<&Param> = rows.iter().filter_map(|row| row.get(index)).collect();
            let Some(parameter) = Parameter::of(column) else {
                names.push("NULL".to_owned());
                continue;
            };
            self.params.push(parameter);
            let name = format!("${}", self.params.len());
            if rows.len() == 1 {
                names.push(name);
            } else {
                arrays.push(name);
                columns.push(format!("p{index}"));
                names.push(format!("given.p{index}"));
            }
        }
        let given = format!("unnest({}) AS given ({})", arrays.join(", "), columns.join(", "));
        (substitute(statement, &names), (rows.len() > 1).then_some(given))
    }

    /// A statement that is run for each list of parameters.
    pub(super) fn statement(statement: &str, rows: &'a [Params]) -> Self {
        let mut spelled = Self::default();
        spelled.text = match spelled.bind(statement, rows) {
            (text, None) => text,
            (text, Some(given)) if text.starts_with("DELETE") => joined(&text, &given),
            // The offset keeps the planner from turning the lookups into a scan.
            (text, Some(given)) => {
                format!("SELECT found.* FROM {given}, LATERAL (({text}) OFFSET 0) AS found")
            }
        };
        spelled
    }

    /// One statement that makes all the writes of a batch, and gives a row if it has.
    pub(super) fn batch(batch: &'a Batch) -> Self {
        let mut spelled = Self::default();
        let (condition, _) = spelled.bind(batch.condition.statement, &batch.condition.rows);
        let mut text = format!("WITH passed AS ({condition} RETURNING 1)");
        for (index, Part { statement, rows }) in batch.parts.iter().enumerate() {
            let (statement, given) = spelled.bind(statement, rows);
            let tables = given.map_or("passed".to_owned(), |given| format!("passed, {given}"));
            text += &format!(",\npart{index} AS ({})", joined(&statement, &tables));
        }
        spelled.text = text + "\nSELECT 1 FROM passed";
        spelled
    }
}

/// The schema, with text that sorts as bytes whatever the database's locale is.
pub(super) fn schema(text: &str) -> String {
    let code: Vec<_> = text.lines().filter_map(|line| line.split("--").next()).collect();
    let code = code
        .join("\n")
        .replace(" TEXT", " TEXT COLLATE \"C\"")
        .replace(" BLOB", " BYTEA")
        .replace(" WITHOUT ROWID", "");
    code.split_inclusive(';').map(|it| with_index(it).unwrap_or_else(|| it.to_owned())).collect()
}

/// A primary key cannot descend in PostgreSQL, so a table whose key does gets a unique index for it.
fn with_index(table: &str) -> Option<String> {
    let (columns, key) = table.split_once("PRIMARY KEY (")?;
    let key = key.split_once(')').filter(|(key, _)| key.contains(" DESC"))?.0;
    let name = columns.split_whitespace().nth(2)?;
    let columns = columns.trim_end().strip_suffix(',')?;
    Some(format!("{columns});\nCREATE UNIQUE INDEX {name}_key ON {name} ({key});"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::database::params;

    #[test]
    fn parameters_are_numbered_and_nulls_written_out() {
        let rows = [params![None::<i64>, 1_i64]];
        assert_eq!(
            Spelled::statement("SELECT ?2, ?1, '?', ?2", &rows).text,
            "SELECT $1, NULL, '?', $1"
        );
    }

    #[test]
    fn every_write_of_a_batch_depends_on_its_condition() {
        let mut batch = Batch::after("UPDATE w SET head = ?1 WHERE head = 0", params![1_i64]);
        batch.add("INSERT INTO a VALUES (?1, 0) ON CONFLICT DO NOTHING", params!["x"]);
        batch.add("DELETE FROM b WHERE k = ?1", params!["y"]);
        batch.add("DELETE FROM b WHERE k = ?1", params!["z"]);
        let expected = "WITH passed AS (UPDATE w SET head = $1 WHERE head = 0 RETURNING 1),
part0 AS (INSERT INTO a SELECT $2, 0 FROM passed  ON CONFLICT DO NOTHING),
part1 AS (DELETE FROM b USING passed, unnest($3) AS given (p0) WHERE k = given.p0)
SELECT 1 FROM passed";
        assert_eq!(Spelled::batch(&batch).text, expected);
    }

    #[test]
    fn a_descending_key_becomes_an_index() {
        assert_eq!(
            schema(
                "CREATE TABLE t (a TEXT, -- why; not\nb BLOB, PRIMARY KEY (a, b DESC)) WITHOUT ROWID;"
            ),
            "CREATE TABLE t (a TEXT COLLATE \"C\", \nb BYTEA);\nCREATE UNIQUE INDEX t_key ON t (a, b DESC);"
        );
    }
}
