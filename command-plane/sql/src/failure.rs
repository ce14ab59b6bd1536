//! The engine's errors as ours, and ours on their way through the engine.

use datafusion::{
    common::{Column, SchemaError, TableReference},
    error::DataFusionError,
};
use mirage_runtime::{Budget, Error, Limit};
use mirage_tables::closest;

use crate::{run::Tables, statement::Query};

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

/// If the engine has missed a column only by the case of its name: has the query spell it right.
pub(crate) fn corrects_case(failure: &DataFusionError, query: &mut Query) -> bool {
    let DataFusionError::SchemaError(error, _) = failure.find_root() else { return false };
    let SchemaError::FieldNotFound { field, valid_fields } = &**error else { return false };
    let is_meant = |other: &&Column| {
        other.name.to_lowercase() == field.name.to_lowercase()
            && (field.relation.is_none() || other.relation == field.relation)
    };
    let table = field.relation.as_ref().map(TableReference::table);
    valid_fields
        .iter()
        .find(is_meant)
        .is_some_and(|meant| query.respell(table, &field.name, &meant.name))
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

pub(crate) fn explain(failure: DataFusionError, query: &Query, tables: &Tables) -> Error {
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
        DataFusionError::NotImplemented(what) => format!("not supported: {what:.160}"),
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
            let columns = table.schema.fields().iter().enumerate();
            for (column, _) in columns.filter(|(_, field)| query.mentions(field.name())) {
                message.extend(table.remark(column).map(|remark| format!("; {name}: {remark}")));
            }
        }
    }
    Error::fatal(message)
}
