//! From the SQL that the store is written in to PostgreSQL's spelling of it.

use crate::store::sql::Value;

/// A statement with `$1` for `?1`. A null is written out, since its type may be anyone's guess.
pub(super) fn statement(text: &str, params: &[Value<'_>]) -> String {
    let mut parts = text.split('?');
    let mut spelled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        let number: Option<usize> = part[..part.len() - rest.len()].parse().ok();
        match number.and_then(|number| params.get(number.checked_sub(1)?)) {
            Some(Value::Null) => spelled.extend(["NULL", rest]),
            Some(_) => spelled.extend(["$", part]),
            None => spelled.extend(["?", part]),
        }
    }
    spelled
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
    let (name, columns) =
        (columns.split_whitespace().nth(2)?, columns.trim_end().strip_suffix(',')?);
    Some(format!("{columns});\nCREATE UNIQUE INDEX {name}_key ON {name} ({key});"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_numbered_and_nulls_written_out() {
        let params = [Value::Integer(1), Value::Null];
        assert_eq!(statement("SELECT ?1, ?2, '?', ?1", &params), "SELECT $1, NULL, '?', $1");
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
