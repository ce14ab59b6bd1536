//! Finds a builtin by its `name/arity`.

use super::{collections, formats, general, math, regex, sorting, strings, time};
use crate::eval::Machine;
use crate::unwind::Outcome;
use crate::value::Value;

/// Takes the input and as many arguments as its name says.
pub(crate) type Native = fn(&Machine<'_>, Value, &[Value]) -> Outcome;

pub(super) type Natives = &'static [(&'static str, Native)];

const NATIVES: [Natives; 8] = [
    general::NATIVES,
    collections::NATIVES,
    sorting::NATIVES,
    strings::NATIVES,
    regex::NATIVES,
    formats::NATIVES,
    time::NATIVES,
    math::NATIVES,
];

/// Those that the compiler turns into nodes.
const PRIMITIVES: &str =
    "empty/0 first/1 getpath/1 inputs/0 map/1 path/1 range/1 range/2 range/3 recurse/0 select/1";

fn natives() -> impl Iterator<Item = &'static (&'static str, Native)> {
    NATIVES.into_iter().flatten()
}

/// Each definition of the prelude, without its `def`.
fn definitions() -> impl Iterator<Item = &'static str> {
    include_str!("prelude.jq").split("\ndef ").skip(1)
}

/// The name and the arity of a definition.
fn signature(definition: &str) -> (&str, usize) {
    let head = definition.split(':').next().unwrap_or_default();
    match head.split_once('(') {
        Some((name, parameters)) => (name, parameters.split(';').count()),
        None => (head, 0),
    }
}

pub(crate) fn native(name: &str) -> Option<Native> {
    natives().find(|(each, _)| *each == name).map(|(_, native)| *native)
}

/// The source of a function of the prelude.
pub(crate) fn defined(name: &str) -> Option<&'static str> {
    let (name, arity) = name.split_once('/')?;
    let wanted = (name, arity.parse().ok()?);
    definitions().find(|source| source.starts_with(name) && signature(source) == wanted)
}

/// `builtins`.
pub(super) fn names() -> impl Iterator<Item = String> {
    let defined = definitions().map(signature).map(|(name, arity)| format!("{name}/{arity}"));
    let others = natives().map(|(name, _)| *name).chain(PRIMITIVES.split(' '));
    defined.chain(others.map(str::to_owned)).filter(|name| !name.starts_with('_'))
}
