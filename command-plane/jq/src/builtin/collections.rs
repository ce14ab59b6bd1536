//! Arrays and objects.

use mirage_runtime::Budget;

use super::table::Natives;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Map, Operator, Text, Value, descend, push};

pub(super) const NATIVES: Natives = &[
    ("keys/0", |_, input, _| match &input {
        Value::Object(map) => Ok(map.sorted().into_iter().map(|(key, _)| key.clone()).collect()),
        _ => keys(&input).map(Iterator::collect),
    }),
    ("keys_unsorted/0", |_, input, _| keys(&input).map(Iterator::collect)),
    ("has/1", |_, input, args| has(&input, &args[0]).map(Value::from)),
    ("contains/1", |_, input, args| check_containment(&input, &args[0])),
    ("indices/1", |_, input, args| indices(&input, &args[0])),
    ("add/0", |_, input, _| sum(&input)),
    ("reverse/0", |_, input, _| reverse(&input)),
    ("flatten/0", |_, input, _| flatten(&input, f64::INFINITY)),
    ("flatten/1", |_, input, args| match args[0].number() {
        Some(levels @ 0.0..) => flatten(&input, levels),
        _ => Err(Unwind::message("flatten depth must not be negative")),
    }),
    ("to_entries/0", |_, input, _| to_entries(&input)),
    ("from_entries/0", |_, input, _| from_entries(&input)),
    ("setpath/2", |_, mut input, args| {
        input.set_path(args[0].as_path()?, args[1].clone())?;
        Ok(input)
    }),
    ("delpaths/1", |_, mut input, args| {
        let Some(paths) = args[0].items() else {
            return Err(Unwind::message("Paths must be specified as an array"));
        };
        input.delete_paths(paths)?;
        Ok(input)
    }),
];

fn sum(container: &Value) -> Outcome {
    let mut sum = Value::Null;
    for item in container.children()? {
        sum = Operator::Add.apply(sum, item)?;
    }
    Ok(sum)
}

fn reverse(value: &Value) -> Outcome {
    if let Some(items) = value.items() {
        return Ok(items.iter().rev().cloned().collect());
    }
    // jq indexes anything else from its end, which fails unless its length is 0.
    match super::general::length(value)?.number() {
        Some(0.0) => Ok(Vec::new().into()),
        length => value.index(&(length.unwrap_or(1.0) - 1.0).into()),
    }
}

fn keys(value: &Value) -> Outcome<impl Iterator<Item = Value>> {
    let width = value.width().ok_or_else(|| Unwind::about(value, "has no keys"))?;
    Ok((0..width).map(|at| value.key_at(at)))
}

fn has(value: &Value, key: &Value) -> Outcome<bool> {
    match (value, key.text(), key.number()) {
        (Value::Null, ..) => Ok(false),
        (Value::Object(map), Some(key), _) => Ok(map.get(key).is_some()),
        (Value::Array(items), _, Some(at)) => Ok(at > -1.0 && at < items.len() as f64),
        _ => Err(Unwind::message(format!(
            "Cannot check whether {} has a {} key",
            value.kind(),
            key.kind()
        ))),
    }
}

fn check_containment(whole: &Value, part: &Value) -> Outcome {
    // jq counts `true` and `false` as two kinds.
    if whole.kind() != part.kind() || whole.is_true() != part.is_true() {
        return Err(Unwind::about_both(whole, part, "cannot have their containment checked"));
    }
    Ok(contains(whole, part, 0)?.into())
}

fn contains(whole: &Value, part: &Value, depth: usize) -> Outcome<bool> {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => Ok(whole.contains(&**part)),
        (Value::Array(items), Value::Array(parts)) => {
            for part in parts.iter() {
                if !any_contains(items, part, depth)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Value::Object(map), Value::Object(parts)) => {
            for (key, part) in parts.entries() {
                let Some(member) = map.get(key) else { return Ok(false) };
                if !descend(depth, || contains(member, part, depth + 1))? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        _ => Ok(whole.equals(part)?),
    }
}

fn any_contains(items: &[Value], part: &Value, depth: usize) -> Outcome<bool> {
    for item in items {
        if descend(depth, || contains(item, part, depth + 1))? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn indices(whole: &Value, part: &Value) -> Outcome {
    match (whole, part) {
        (Value::String(_), Value::String(part)) if part.is_empty() => Ok(Vec::new().into()),
        (Value::String(text), Value::String(part)) => {
            let mut places = Vec::new();
            for (count, (at, _)) in text.char_indices().enumerate() {
                if text[at..].starts_with(&**part) {
                    Budget::check_current()?;
                    places.push(count.into());
                }
            }
            Ok(places.into())
        }
        (Value::Array(_), _) if part.items().is_none() => whole.index(&vec![part.clone()].into()),
        _ => whole.index(part),
    }
}

fn flatten(value: &Value, levels: f64) -> Outcome {
    let mut flat = Vec::new();
    flatten_into(value, levels, 0, &mut flat)?;
    Ok(flat.into())
}

fn flatten_into(value: &Value, levels: f64, depth: usize, flat: &mut Vec<Value>) -> Outcome<()> {
    for item in value.children()? {
        if item.items().is_some() && levels != 0.0 {
            descend(depth, || flatten_into(item, levels - 1.0, depth + 1, flat))?;
        } else {
            push(flat, item.clone())?;
        }
    }
    Ok(())
}

fn to_entries(container: &Value) -> Outcome {
    let key_name = Text::from("key");
    let value_name = Text::from("value");
    let entries = keys(container)?.zip(container.children()?).map(|(key, value)| {
        Value::object([(key_name.clone(), key), (value_name.clone(), value.clone())])
    });
    Ok(entries.collect())
}

fn from_entries(entries: &Value) -> Outcome {
    let mut map = Map::default();
    for entry in entries.children()? {
        let key = entry_key(entry)?.to_key()?;
        let value = entry.member("value").or(entry.member("Value"));
        map.insert(key, value.cloned().unwrap_or_default());
    }
    Ok(map.into())
}

/// The first of an entry's possible keys that is neither null nor false, or else the last.
fn entry_key(entry: &Value) -> Outcome {
    for name in ["key", "Key", "name", "Name"] {
        if let Some(key) = entry.member(name)
            && key.is_true()
        {
            return Ok(key.clone());
        }
    }
    // For an entry that is no object, jq's error names the first key.
    entry.index(&"key".into())?;
    entry.index(&"Name".into())
}
