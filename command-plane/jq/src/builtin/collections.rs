//! Arrays and objects.

use std::cmp::Ordering;

use mirage_runtime::Budget;

use super::table::Natives;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Map, Operator, Text, Value, descend, push, sorted_places};

pub(super) const NATIVES: Natives = &[
    ("keys/0", |_, input, _| match &input {
        Value::Object(map) => Ok(map.sorted().into_iter().map(|(key, _)| key.clone()).collect()),
        _ => keys(&input).map(Iterator::collect),
    }),
    ("keys_unsorted/0", |_, input, _| keys(&input).map(Iterator::collect)),
    ("has/1", |_, input, args| has(&input, &args[0]).map(Value::from)),
    ("contains/1", |_, input, args| {
        match input.kind() == args[0].kind() && !differ_as_booleans(&input, &args[0]) {
            true => contains(&input, &args[0], 0).map(Value::from),
            false => {
                Err(Unwind::about_both(&input, &args[0], "cannot have their containment checked"))
            }
        }
    }),
    ("indices/1", |_, input, args| indices(&input, &args[0])),
    ("add/0", |_, input, _| {
        input.children()?.try_fold(Value::Null, |sum, it| Operator::Add.apply(sum, it))
    }),
    ("reverse/0", |_, input, _| match input.items() {
        Some(items) => Ok(items.iter().rev().cloned().collect()),
        None if super::general::length(&input)?.number() == Some(0.0) => Ok(Vec::new().into()),
        None => {
            input.index(&(super::general::length(&input)?.number().unwrap_or(1.0) - 1.0).into())
        }
    }),
    ("flatten/0", |_, input, _| flatten(&input, -1.0)),
    ("flatten/1", |_, input, args| match args[0].number() {
        Some(levels @ 0.0..) => flatten(&input, levels),
        _ => Err(Unwind::message("flatten depth must not be negative")),
    }),
    ("to_entries/0", |_, input, _| {
        let key_name = Text::from("key");
        let value_name = Text::from("value");
        let entry = |(key, value): (Value, &Value)| {
            Value::object([(key_name.clone(), key), (value_name.clone(), value.clone())])
        };
        Ok(keys(&input)?.zip(input.children()?).map(entry).collect())
    }),
    ("from_entries/0", |_, input, _| {
        Ok(input.children()?.map(entry).collect::<Outcome<Map>>()?.into())
    }),
    ("setpath/2", |_, mut input, args| {
        input.set_path(args[0].as_path()?, args[1].clone()).map(|()| input)
    }),
    ("delpaths/1", |_, mut input, args| {
        let paths = args[0]
            .items()
            .ok_or_else(|| Unwind::message("Paths must be specified as an array"))?;
        input.delete_paths(paths).map(|()| input)
    }),
    ("sort/0", |_, input, _| sort(sortable(&input)?, sortable(&input)?)),
    ("unique/0", |_, input, _| {
        let items = sortable(&input)?;
        Ok(groups(items)?.into_iter().map(|group| items[group[0]].clone()).collect())
    }),
    ("min/0", |_, input, _| extreme(&input, &input, Ordering::is_lt)),
    ("max/0", |_, input, _| extreme(&input, &input, Ordering::is_ge)),
    ("_sort_by/1", |_, input, args| {
        keyed(&input, &args[0]).and_then(|(items, keys)| sort(items, keys))
    }),
    ("_group_by/1", |_, input, args| {
        let (items, keys) = keyed(&input, &args[0])?;
        let members =
            |group: Vec<usize>| group.into_iter().map(|at| items[at].clone()).collect::<Value>();
        Ok(groups(keys)?.into_iter().map(members).collect())
    }),
    ("_min_by/1", |_, input, args| extreme(&input, &args[0], Ordering::is_lt)),
    ("_max_by/1", |_, input, args| extreme(&input, &args[0], Ordering::is_ge)),
    ("bsearch/1", |_, input, args| search(&input, &args[0])),
];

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

/// jq counts `true` and `false` as two kinds.
fn differ_as_booleans(a: &Value, b: &Value) -> bool {
    matches!((a, b), (Value::Bool(a), Value::Bool(b)) if a != b)
}

fn contains(whole: &Value, part: &Value, depth: usize) -> Outcome<bool> {
    let inner = |whole, part| descend(depth, || contains(whole, part, depth + 1));
    let any = |items: &mut dyn Iterator<Item = Outcome<bool>>, wanted| {
        let mut decisive = items.filter(|it| it.as_ref().map_or(true, |&truth| truth == wanted));
        decisive.next().transpose().map(|found| found.is_some())
    };
    Ok(match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(&**part),
        (Value::Array(items), Value::Array(parts)) => !any(
            &mut parts.iter().map(|part| any(&mut items.iter().map(|it| inner(it, part)), true)),
            false,
        )?,
        (Value::Object(map), Value::Object(parts)) => {
            let mut members = parts
                .entries()
                .iter()
                .map(|(key, part)| map.get(key).map_or(Ok(false), |it| inner(it, part)));
            !any(&mut members, false)?
        }
        _ => whole.equals(part)?,
    })
}

fn indices(whole: &Value, part: &Value) -> Outcome {
    match (whole, part) {
        (Value::String(text), Value::String(part)) => {
            let mut places = Vec::new();
            for (count, (at, _)) in text.char_indices().enumerate().filter(|_| !part.is_empty()) {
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
    fn add(value: &Value, levels: f64, depth: usize, flat: &mut Vec<Value>) -> Outcome<()> {
        value.children()?.try_for_each(|item| match item {
            Value::Array(_) if levels != 0.0 => {
                descend(depth, || add(item, levels - 1.0, depth + 1, flat))
            }
            _ => Ok(push(flat, item.clone())?),
        })
    }
    let mut flat = Vec::new();
    add(value, levels, 0, &mut flat).map(|()| flat.into())
}

/// The key and the value of an item of `from_entries`.
fn entry(item: &Value) -> Outcome<(Text, Value)> {
    let names = ["key", "Key", "name", "Name"];
    let key = match names.iter().filter_map(|name| item.member(name)).find(|key| key.is_true()) {
        Some(key) => key.clone(),
        None => item.index(&"key".into()).and(item.index(&"Name".into()))?,
    };
    Ok((key.to_key()?, item.member("value").or(item.member("Value")).cloned().unwrap_or_default()))
}

fn sortable(value: &Value) -> Outcome<&[Value]> {
    value.items().ok_or_else(|| Unwind::about(value, "cannot be sorted, as it is not an array"))
}

fn keyed<'v>(items: &'v Value, keys: &'v Value) -> Outcome<(&'v [Value], &'v [Value])> {
    let both = items.items().zip(keys.items()).filter(|(items, keys)| items.len() == keys.len());
    both.ok_or_else(|| {
        Unwind::about_both(items, keys, "cannot be sorted, as they are not both arrays")
    })
}

fn sort(items: &[Value], keys: &[Value]) -> Outcome {
    Ok(sorted_places(keys)?.into_iter().map(|at| items[at].clone()).collect())
}

/// The places of equal keys, in the order of the keys.
fn groups(keys: &[Value]) -> Outcome<Vec<Vec<usize>>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for at in sorted_places(keys)? {
        match groups.last_mut() {
            Some(group) if keys[group[0]].equals(&keys[at])? => group.push(at),
            _ => groups.push(vec![at]),
        }
    }
    Ok(groups)
}

fn extreme(items: &Value, keys: &Value, beats: fn(Ordering) -> bool) -> Outcome {
    let refusal = |_| Unwind::about_both(items, keys, "cannot be iterated over");
    let (items, keys) = keyed(items, keys).map_err(refusal)?;
    let mut best = 0;
    for (at, key) in keys.iter().enumerate() {
        if beats(key.compare(&keys[best])?) {
            best = at;
        }
    }
    Ok(items.get(best).cloned().unwrap_or_default())
}

fn search(sorted: &Value, wanted: &Value) -> Outcome {
    let items = sorted.items().ok_or_else(|| Unwind::about(sorted, "cannot be searched from"))?;
    let mut low = 0;
    let mut high = items.len();
    while low < high {
        let middle = low.midpoint(high);
        match items[middle].compare(wanted)? {
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
        }
    }
    Ok((-1.0 - low as f64).into())
}
