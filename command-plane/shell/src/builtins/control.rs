//! The builtins that move control, or run more of the script.

use std::sync::Arc;

use bstr::ByteSlice;
use bytes::Bytes;

use super::arguments::{Args, integer, operands};
use crate::state::{DEBUG, EXIT, Flow, Opt, Origin, RETURN, Run, Shell};
use crate::variables::decimal;

/// The one number that a builtin may have. Anything else there is a plain failure.
fn count(shell: &Shell, args: Args<'_>) -> Run<Option<i64>> {
    let Some((first, rest)) = operands(args).split_first() else { return Ok(None) };
    let number = integer(first).ok_or_else(|| shell.reject(first, "numeric argument required"))?;
    if !rest.is_empty() {
        shell.complain("too many arguments");
        return Err(Flow::Reset);
    }
    Ok(Some(number))
}

fn jump(shell: &Shell, args: Args<'_>, to: fn(usize) -> Flow) -> Run<u8> {
    if shell.loops == 0 {
        if !shell.has(Opt::POSIX) {
            shell.complain("only meaningful in a `for', `while', or `until' loop");
        }
        return Ok(0);
    }
    let exit = Flow::Exit(shell.status | 128);
    let levels = count(shell, args).map_err(|flow| flow.or_if_failed(exit))?;
    match levels.unwrap_or(1) {
        levels @ 1.. => Err(to(shell.loops.min(levels as usize))),
        levels => {
            shell.complain(format_args!("{levels}: loop count out of range"));
            Err(Flow::Break(shell.loops, 1))
        }
    }
}

pub(super) fn break_loop(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    jump(shell, args, |levels| Flow::Break(levels, 0))
}

pub(super) fn continue_loop(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    jump(shell, args, Flow::Continue)
}

fn status(shell: &Shell, args: Args<'_>, otherwise: u8) -> Run<u8> {
    match count(shell, args) {
        Ok(Some(number)) => Ok(number as u8),
        Ok(None) => Ok(otherwise),
        Err(Flow::Fail(_)) => Ok(2),
        Err(flow) => Err(flow),
    }
}

pub(super) fn exit(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let last_status = match shell.traps.interrupted_status {
        Some(before_trap) if shell.traps.is_running(EXIT) => before_trap,
        _ => shell.status,
    };
    shell.status = status(shell, args, last_status)?;
    // The trap runs here, so that it sees the locals and the redirections of the caller.
    let result = shell.run_trap(EXIT);
    shell.traps.set(EXIT, None);
    result?;
    Err(Flow::Exit(shell.status))
}

pub(super) fn leave_call(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let status = status(shell, args, shell.status)?;
    if shell.calls.len() <= usize::from(shell.origin == Origin::File) {
        return Err(shell.refuse(2, "can only `return' from a function or sourced script"));
    }
    Err(Flow::Return(status))
}

pub(super) fn shift(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let count = count(shell, args)?.unwrap_or(1);
    match usize::try_from(count) {
        Ok(count) if count <= shell.args.len() => {
            Arc::make_mut(&mut shell.args).drain(..count);
            Ok(0)
        }
        Ok(_) if !shell.has(Opt::SHIFT_VERBOSE) => Ok(1),
        _ => shell.reject(&decimal(count), "shift count out of range").into_status(),
    }
}

pub(super) fn eval(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (_, words) = shell.flags(args, "")?;
    let script = words.join(&b' ');
    shell.indirection += 1;
    let result = shell.evaluate(script.into(), shell.line, "eval");
    shell.indirection -= 1;
    result
}

pub(super) fn source(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (_, words) = shell.flags(args, "")?;
    let Some((name, args)) = words.split_first() else {
        return Err(shell.misuse("filename argument required"));
    };
    shell.source(name, args)
}

impl Shell {
    /// The file that `source` reads for `name`.
    fn find_sourced(&self, name: &[u8]) -> Run<Vec<u8>> {
        if !name.contains(&b'/') && self.has(Opt::SOURCEPATH) {
            for candidate in self.candidates(name) {
                if !self.is_installed(&candidate) && self.is_executable(&candidate)?.is_some() {
                    return Ok(candidate);
                }
            }
        }
        Ok(name.to_vec())
    }

    /// Runs a file in this shell.
    pub fn source(&mut self, name: &[u8], args: Args<'_>) -> Run<u8> {
        let path = self.find_sourced(name)?;
        let script = self
            .read_script(&path, false)
            .map_err(|error| self.named("", |shell| shell.file_failure(name.as_bstr(), error)))?;
        let given_args = Arc::new(args.to_vec());
        let mut outer_args = None;
        if !args.is_empty() {
            outer_args = Some(std::mem::replace(&mut self.args, Arc::clone(&given_args)));
        }
        let debug = if self.has(Opt::FUNCTRACE) { None } else { self.traps.suspend(DEBUG) };
        self.indirection += 1;
        let result = self.in_call("source".into(), Bytes::from(path), |shell| {
            shell.evaluate(script, 1, "").or_else(Flow::into_return)
        });
        self.indirection -= 1;
        // What `set` has put in place of the arguments stays, except in a function.
        let keeps_new_args = self.args_were_set
            && !Arc::ptr_eq(&given_args, &self.args)
            && self.variables.local_level() == 0;
        if !keeps_new_args && let Some(outer_args) = outer_args {
            self.args = outer_args;
        }
        self.traps.resume(DEBUG, debug);
        let status = result?;
        self.status = status;
        self.run_trap(RETURN)?;
        Ok(status)
    }
}

/// `let`
pub(super) fn evaluate_each(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    if operands(args).is_empty() {
        return Err(shell.refuse(1, "expression expected"));
    }
    let mut last_value = 0;
    for text in operands(args) {
        last_value = shell.calculate(text)?;
    }
    Ok((last_value == 0).into())
}

pub(super) fn caller(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (_, words) = shell.flags(args, "")?;
    let mut level = None;
    if let Some(text) = words.first() {
        level = integer(text);
        if level.is_none() {
            return Err(shell.misuse(format_args!("{}: invalid number", text.as_bstr())));
        }
    }
    let mut calls = shell.calls.iter().rev().skip(level.unwrap_or(0) as usize);
    let Some(call) = calls.next() else { return Ok(1) };
    let line = match (calls.next(), level) {
        (Some(from), Some(_)) => {
            format!("{} {} {}\n", call.line, from.name.as_bstr(), from.source.as_bstr())
        }
        (Some(from), None) => format!("{} {}\n", call.line, from.source.as_bstr()),
        (None, None) => format!("{} NULL\n", call.line),
        (None, Some(_)) => return Ok(1),
    };
    shell.print(line)
}
