//! From flags to the JSON object that a tool takes. The schema says what each value is, so `007` stays
//! text where text is wanted.

use mirage_runtime::{Error, Result};
use mirage_types::{Printable, check_numbers};
use serde_json::{Map, Value};

use super::schema::{Flag, Schema};

/// A name without what differs between `teamId`, `team_id` and `team-id`.
pub(super) fn folded(name: &str) -> String {
    name.replace(['-', '_'], "").to_lowercase()
}

fn find<'a>(flags: &'a [Flag<'a>], name: &str) -> Option<&'a Flag<'a>> {
    let mut alike = flags.iter().filter(|flag| folded(flag.name) == folded(name));
    let only_alike = alike.next().filter(|_| alike.next().is_none());
    flags.iter().find(|flag| flag.name == name).or(only_alike)
}

fn value(schema: Schema<'_>, text: &str) -> Result<Value> {
    let types = schema.types();
    let Ok(parsed) = serde_json::from_str::<Value>(text) else { return Ok(text.into()) };
    let is_wanted = match parsed {
        Value::Array(_) if types.contains(&"array") => true,
        Value::Object(_) if types.contains(&"object") => true,
        _ => !types.contains(&"string"),
    };
    if !is_wanted {
        return Ok(text.into());
    }
    check_numbers(text)?;
    Ok(parsed)
}

fn add(all: &mut Map<String, Value>, flag: &Flag<'_>, text: &str) -> Result<()> {
    let types = flag.schema.types();
    let is_repeated = all.contains_key(flag.name);
    if !types.contains(&"array") && is_repeated {
        return Err(Error::fatal(format_args!("--{} is given twice", Printable(flag.name))));
    }
    if !is_repeated && types != ["array"] {
        all.insert(flag.name.to_owned(), value(flag.schema, text)?);
        return Ok(());
    }
    let mut items = match all.remove(flag.name) {
        Some(Value::Array(items)) => items,
        first => Vec::from_iter(first),
    };
    match serde_json::from_str(text) {
        Ok(Value::Array(more)) => {
            check_numbers(text)?;
            items.extend(more);
        }
        _ => items.push(value(flag.schema.items(), text)?),
    }
    all.insert(flag.name.to_owned(), items.into());
    Ok(())
}

pub(super) fn from_flags(schema: Schema<'_>, words: &[&str]) -> Result<Map<String, Value>> {
    let flags = schema.flags();
    let is_switch = |flag: &&Flag<'_>| flag.schema.types() == ["boolean"];
    let mut all = Map::new();
    let mut words = words.iter().copied().peekable();
    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix("--") else {
            return Err(Error::fatal(format_args!("'{}' is no flag: see --help", Printable(word))));
        };
        let (name, attached) = match option.split_once('=') {
            Some((name, text)) => (name, Some(text)),
            None => (option, None),
        };
        let negated =
            name.strip_prefix("no-").and_then(|name| find(&flags, name)).filter(is_switch);
        let (flag, text) = match (find(&flags, name), negated, attached) {
            (Some(flag), _, Some(text)) => (flag, Some(text)),
            (Some(flag), _, None) if is_switch(&flag) => {
                (flag, words.next_if(|next| matches!(*next, "true" | "false")).or(Some("true")))
            }
            (Some(flag), _, None) => (flag, words.next()),
            (None, Some(flag), None) => (flag, Some("false")),
            (None, ..) => {
                return Err(Error::fatal(format_args!(
                    "no flag --{}: see --help",
                    Printable(name)
                )));
            }
        };
        let missing = || Error::fatal(format_args!("--{} needs a value", Printable(name)));
        add(&mut all, flag, text.ok_or_else(missing)?)?;
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(words: &str) -> Result<Value> {
        let schema = json!({
            "properties": {
                "teamId": { "anyOf": [{ "type": "string" }, { "type": "null" }] },
                "limit": { "type": "integer" },
                "open": { "type": "boolean" },
                "labels": { "type": "array", "items": { "type": "string" } },
                "owner": { "$ref": "#/$defs/owner" },
            },
            "$defs": { "owner": { "type": "object", "anyOf": [{ "$ref": "#/$defs/owner" }] } },
        });
        from_flags(Schema::new(&schema), &Vec::from_iter(words.split(' '))).map(Value::Object)
    }

    #[test]
    fn the_schema_gives_each_value_its_type() {
        let words = r#"--team-id 7 --limit=7 --open --labels 1 --labels ["a"] --owner {"b":1}"#;
        let expected = json!({ "teamId": "7", "limit": 7, "open": true, "labels": ["1", "a"], "owner": { "b": 1 } });
        assert_eq!(parse(words).unwrap(), expected);
        assert_eq!(parse("--no-open").unwrap(), json!({ "open": false }));
        assert_eq!(parse("--open false").unwrap(), json!({ "open": false }));
    }

    #[test]
    fn a_slip_is_refused() {
        for words in [
            "--limt 1",
            "--limit",
            "--limit 1 --limit 2",
            "word",
            "--no-limit",
            "--limit 18446744073709551617",
        ] {
            assert!(parse(words).is_err(), "{words}");
        }
    }
}
