//! The engine's errors as ours, and ours on their way through the engine.

use datafusion::{common::SchemaError, error::DataFusionError};
use mirage_runtime::{Budget, Error, Limit};
use mirage_tables::closest;

use crate::run::Tables;

/// How many columns a message lists.
const LISTED: usize = 40;

pub(crate) fn wrap(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

pub(crate) fn is_out_of_memory(failure: &DataFusionError) -> bool {
    matches!(failure.find_root(), DataFusionError::ResourcesExhausted(_))
}

/// A text without the paths that the engine puts before the names of columns.
pub(crate) fn without_paths(text: &str, tables: &Tables) -> String {
    tables.keys().fold(text.to_owned(), |text, name| {
        text.replace(&format!("\"{name}\"."), "").replace(&format!("{name}."), "")
    })
}

fn no_column(error: &SchemaError, tables: &Tables) -> Option<String> {
    let SchemaError::FieldNotFound { field, valid_fields } = error else { return None };
    let mut names = Vec::new();
    for name in valid_fields.iter().map(|field| field.name()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let likely = closest(field.name(), names.iter().copied()).filter(|&name| name != field.name());
    let hint = likely.map(|name| format!(" (is it '{name}'?)")).unwrap_or_default();
    let more = if names.len() > LISTED { ", …" } else { "" };
    names.truncate(LISTED);
    let asked = without_paths(&field.flat_name(), tables);
    let known = without_paths(&names.join(", "), tables);
    Some(format!("no column '{asked}'{hint}; there are: {known}{more}"))
}

pub(crate) fn explain(failure: DataFusionError, tables: &Tables) -> Error {
    let root = failure.find_root();
    if let DataFusionError::External(inner) = root
        && let Some(ours) = inner.downcast_ref::<Error>()
    {
        return ours.clone();
    }
    if let (true, Some(budget)) = (is_out_of_memory(&failure), Budget::current()) {
        return budget.exceeded(Limit::Memory).into();
    }
    let message = match root {
        DataFusionError::SchemaError(error, _) if let Some(text) = no_column(error, tables) => {
            return Error::fatal(text);
        }
        other => other.message().into_owned(),
    };
    if let Some(name) = message.strip_prefix("table 'datafusion.public.") {
        let name = name.trim_end_matches("' not found");
        return Error::fatal(format_args!(
            "no table {name}: put a path in single quotes, as in '/data/{name}.csv'"
        ));
    }
    // The rest is a list of signatures, or advice for those who program the engine.
    let first_line = message.lines().next().unwrap_or_default();
    let first_line = match first_line
        .split_once("No function matches the given name and argument types ")
    {
        Some((_, call)) => {
            &format!("no function takes these types: {}", call.split(". ").next().unwrap_or(call))
        }
        None if first_line.starts_with("DDL not supported") => {
            "a query cannot make a table; -o FILE saves a result"
        }
        None => first_line,
    };
    let mut message = without_paths(first_line, tables).replace("Utf8View", "text");
    // A column that should have been one of numbers is the usual cause.
    if message.contains("text") || message.contains("String") {
        for (name, table) in tables {
            table.remarks().for_each(|remark| message += &format!("\nsql: {name}: {remark}"));
        }
    }
    Error::fatal(message)
}
