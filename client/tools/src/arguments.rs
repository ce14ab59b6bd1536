//! Arguments in the loose forms that models send: under the names of other tools that they know, with numbers
//! in quotes, or with one path where a list is wanted.

use mirage_sdk::{Errno, Result};
use serde_json::{Map, Value};

/// Each argument's other names, as [`folded`] spells them.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("path", &["filepath", "file", "filename", "absolutepath"]),
    ("paths", &["path", "filepath", "files"]),
    ("command", &["cmd", "script"]),
    ("content", &["contents", "text", "filetext"]),
    ("old_string", &["old", "oldstr", "oldtext"]),
    ("new_string", &["new", "newstr", "newtext"]),
    ("pattern", &["query", "regex"]),
    ("glob", &["include"]),
    ("ignore_case", &["i", "caseinsensitive"]),
    ("context", &["c"]),
    ("offset", &["startline"]),
];

/// Arguments in which a model explains its call to people. They are ignored.
const REMARKS: [&str; 2] = ["description", "explanation"];

/// A name in lower case, without `_` and `-`.
fn folded(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// Whether the name that a model has `given` means the argument `name`.
fn is_named(given: &str, name: &str) -> bool {
    let given = folded(given);
    if given == folded(name) {
        return true;
    }
    SYNONYMS.iter().any(|(argument, others)| *argument == name && others.contains(&given.as_str()))
}

/// A word in quotes for the shell.
pub(crate) fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Whether a list is a program with its arguments, and not several commands.
fn is_argument_list(words: &[Value]) -> bool {
    matches!(words.first().and_then(Value::as_str), Some("bash" | "sh"))
}

/// The value as one of the type `wanted`, if it plainly means one.
fn converted(name: &str, wanted: &str, value: &Value) -> Option<Value> {
    match (wanted, value) {
        ("integer", Value::String(text)) => text.trim().parse::<u64>().ok().map(Value::from),
        ("integer", Value::Number(number)) => {
            let text = number.to_string();
            let whole: u64 = text.strip_suffix(".0")?.parse().ok()?;
            Some(whole.into())
        }
        ("boolean", Value::String(text)) => {
            text.to_lowercase().parse::<bool>().ok().map(Value::from)
        }
        ("array", Value::String(text)) => match serde_json::from_str(text) {
            Ok(items) => Some(Value::Array(items)),
            Err(_) => Some(Value::Array(vec![value.clone()])),
        },
        ("string", Value::Array(words)) if name == "command" && is_argument_list(words) => {
            let mut quoted_words = Vec::new();
            for word in words {
                quoted_words.push(quoted(word.as_str()?));
            }
            Some(quoted_words.join(" ").into())
        }
        ("string", Value::Number(number)) if !number.is_f64() => Some(number.to_string().into()),
        _ => None,
    }
}

/// The arguments as an object. A model may send that as a string of JSON, or send nothing.
fn as_object(arguments: Value) -> Result<Map<String, Value>> {
    let object = match arguments {
        Value::Null => Ok(Map::new()),
        Value::String(text) if text.trim().is_empty() => Ok(Map::new()),
        Value::String(text) => serde_json::from_str(&text),
        other => serde_json::from_value(other),
    };
    object.map_err(|error| Errno::Invalid.because(error).about("the arguments are no JSON object"))
}

/// Gives the arguments the names and types that the `properties` of a schema want. Whatever is unclear
/// is left as it is, for the schema to refuse.
pub(crate) fn tidy(
    arguments: Value,
    properties: &Map<String, Value>,
) -> Result<Map<String, Value>> {
    let mut tidied = Map::new();
    for (key, value) in as_object(arguments)? {
        if value.is_null() || REMARKS.contains(&key.as_str()) {
            continue;
        }
        let Some((name, schema)) = properties.iter().find(|(name, _)| is_named(&key, name)) else {
            tidied.insert(key, value);
            continue;
        };
        let wanted = schema["type"].as_str().unwrap_or_default();
        let value = converted(name, wanted, &value).unwrap_or(value);
        if tidied.get(name).is_some_and(|first| *first != value) {
            return Err(
                Errno::Invalid.because(format_args!("{name} is given twice, under two names"))
            );
        }
        tidied.insert(name.clone(), value);
    }
    Ok(tidied)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tidied(arguments: Value) -> Result<Value> {
        let properties = json!({
            "command": { "type": "string" },
            "paths": { "type": "array" },
            "timeout": { "type": "integer" },
            "replace_all": { "type": "boolean" },
        });
        tidy(arguments, properties.as_object().unwrap()).map(Value::Object)
    }

    #[test]
    fn what_is_plainly_meant_is_taken() {
        for (given, meant) in [
            (json!({ "cmd": "ls", "description": "Lists" }), json!({ "command": "ls" })),
            (json!({ "command": ["sh", "-c", "a b"] }), json!({ "command": "'sh' '-c' 'a b'" })),
            (json!({ "path": "/a", "timeout": "5" }), json!({ "paths": ["/a"], "timeout": 5 })),
            (
                json!({ "paths": "[\"/a\"]", "timeout": 5.0 }),
                json!({ "paths": ["/a"], "timeout": 5 }),
            ),
            (json!(r#"{"replaceAll": "True", "timeout": null}"#), json!({ "replace_all": true })),
        ] {
            assert_eq!(tidied(given).unwrap(), meant);
        }
    }

    #[test]
    fn what_is_unclear_is_not_guessed() {
        let unclear = json!({ "command": ["cd /a", "ls"], "timeout": 1.5, "force": true });
        assert_eq!(tidied(unclear.clone()).unwrap(), unclear);
        assert!(tidied(json!({ "cmd": "a", "command": "b" })).is_err());
        assert!(tidied(json!("{")).is_err());
    }
}
