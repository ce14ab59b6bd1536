//! Types, conversions, errors, and what reaches outside the program.

use super::table::{Natives, names};
use crate::compile::{Library, describe_module};
use crate::eval::Machine;
use crate::json;
use crate::unwind::{Outcome, Unwind};
use crate::value::{Value, parse_number};

pub(super) const NATIVES: Natives = &[
    ("not/0", |_, input, _| Ok((!input.is_true()).into())),
    ("type/0", |_, input, _| Ok(input.kind().into())),
    ("_is_container/0", |_, input, _| Ok(input.width().is_some().into())),
    ("length/0", |_, input, _| length(&input)),
    ("tostring/0", |_, input, _| input.to_text().map(Value::from)),
    ("tojson/0", |_, input, _| Ok(json::to_text(&input)?.into())),
    ("fromjson/0", |_, input, _| {
        let text =
            input.text().ok_or_else(|| Unwind::about(&input, "only strings can be parsed"))?;
        json::parse_one(text.as_bytes())
    }),
    ("tonumber/0", |_, input, _| to_number(input)),
    ("toboolean/0", |_, input, _| match (&input, input.text()) {
        (Value::Bool(_), _) => Ok(input),
        (_, Some(word @ ("true" | "false"))) => Ok((word == "true").into()),
        _ => Err(Unwind::about(&input, "cannot be parsed as a boolean")),
    }),
    ("error/0", |_, input, _| Err(Unwind::Error(input))),
    ("error/1", |_, _, args| Err(Unwind::Error(args[0].clone()))),
    ("halt/0", |_, _, _| Err(Unwind::Halt(0))),
    ("halt_error/1", halt_error),
    ("input/0", |machine, _, _| machine.host.next_input()?.ok_or_else(|| Unwind::message("break"))),
    ("input_filename/0", |machine, _, _| Ok(machine.host.position().file)),
    ("input_line_number/0", |machine, _, _| Ok(machine.host.position().line.into())),
    ("env/0", |machine, _, _| Ok(machine.host.environment())),
    ("debug/0", |machine, input, _| {
        let line = format!("[\"DEBUG:\",{}]\n", &*json::to_text(&input)?);
        machine.host.write_error(line.into())?;
        Ok(input)
    }),
    ("stderr/0", |machine, input, _| {
        machine.host.write_error(input.to_text()?.as_bytes().into())?;
        Ok(input)
    }),
    ("modulemeta/0", |machine, input, _| match input.text() {
        Some(name) => describe_module(name, machine.host.library(), machine.budget),
        None => Err(Unwind::message("modulemeta input module name must be a string")),
    }),
    ("get_search_list/0", |machine, _, _| {
        Ok(machine.host.library().search_list().into_iter().collect())
    }),
    ("get_prog_origin/0", |machine, _, _| Ok(machine.host.library().program_origin().into())),
    ("get_jq_origin/0", |_, _, _| Ok(Library::ORIGIN.into())),
    ("builtins/0", |_, _, _| Ok(names().collect())),
    ("have_literal_numbers/0", |_, _, _| Ok(true.into())),
    ("have_decnum/0", |_, _, _| Ok(true.into())),
];

pub(super) fn length(value: &Value) -> Outcome {
    match value {
        Value::Null => Ok(0.into()),
        Value::String(text) => Ok(text.chars().count().into()),
        Value::Number(_) | Value::Literal(_) => super::math::absolute(value.clone()),
        _ => value.width().map(Value::from).ok_or_else(|| Unwind::about(value, "has no length")),
    }
}

fn to_number(value: Value) -> Outcome {
    if value.number().is_some() {
        return Ok(value);
    }
    let parsed = value.text().and_then(|text| parse_number(text.as_bytes()));
    parsed.ok_or_else(|| Unwind::about(&value, "cannot be parsed as a number"))
}

fn halt_error(machine: &Machine<'_>, input: Value, args: &[Value]) -> Outcome {
    let status =
        args[0].number().ok_or_else(|| Unwind::about(&input, "halt_error/1: number required"))?;
    machine.host.write_error(match &input {
        Value::Null => Vec::new(),
        Value::String(text) => text.as_bytes().into(),
        _ => format!("{}\n", &*input.to_text()?).into(),
    })?;
    Err(Unwind::Halt(status as i64 as u8))
}
