//! `test` and `[`.

use bstr::ByteSlice;

use super::arguments::Args;
use crate::execute::compare_integers;
use crate::state::{Flow, Run, Shell};
use crate::syntax::{is_binary_test, is_unary_test};

pub(super) fn bracket(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    match args.split_last() {
        Some((last, args)) if last == b"]" => test(shell, args),
        _ => Err(shell.refuse(2, "missing `]'")),
    }
}

pub(super) fn test(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    by_count(shell, args).map(|holds| (!holds).into())
}

fn expected(shell: &Shell, word: &[u8], kind: &str) -> Flow {
    shell.refuse(2, format_args!("{}: {kind} operator expected", word.as_bstr()))
}

/// POSIX fixes the meaning of up to four arguments by their number.
fn by_count(shell: &mut Shell, mut args: Args<'_>) -> Run<bool> {
    match args {
        [] => Ok(false),
        [only] => Ok(!only.is_empty()),
        [left, operator, right] if is_binary_test(operator) => binary(shell, left, operator, right),
        [left, operator, right] if operator == b"-a" => Ok(!left.is_empty() && !right.is_empty()),
        [left, operator, right] if operator == b"-o" => Ok(!left.is_empty() || !right.is_empty()),
        [not, rest @ ..] if not == b"!" && rest.len() < 4 => {
            by_count(shell, rest).map(|holds| !holds)
        }
        [operator, operand] if is_unary_test(operator) => shell.test_unary(operator[1], operand),
        [other, _] => Err(expected(shell, other, "unary")),
        [open, inner @ .., close] if open == b"(" && close == b")" && inner.len() < 3 => {
            by_count(shell, inner)
        }
        [_, other, _] => Err(expected(shell, other, "binary")),
        _ => {
            let holds = expression(shell, &mut args)?;
            if args.is_empty() { Ok(holds) } else { Err(shell.refuse(2, "too many arguments")) }
        }
    }
}

fn binary(shell: &Shell, left: &[u8], operator: &[u8], right: &[u8]) -> Run<bool> {
    match compare_integers(operator) {
        Some(compare) => Ok(compare(&shell.test_integer(left)?, &shell.test_integer(right)?)),
        None => shell.test_binary(left, operator, right),
    }
}

/// Takes `word` if it comes next.
fn eat(args: &mut Args<'_>, word: &str) -> bool {
    let is_next = args.first().is_some_and(|first| first == word.as_bytes());
    if is_next {
        *args = &args[1..];
    }
    is_next
}

/// Terms that are joined by `-a` and `-o`, of which `-a` binds tighter.
fn expression(shell: &mut Shell, args: &mut Args<'_>) -> Run<bool> {
    let mut earlier = false;
    let mut holds = term(shell, args)?;
    loop {
        if eat(args, "-a") {
            holds &= term(shell, args)?;
        } else if eat(args, "-o") {
            earlier |= holds;
            holds = term(shell, args)?;
        } else {
            return Ok(earlier || holds);
        }
    }
}

fn term(shell: &mut Shell, args: &mut Args<'_>) -> Run<bool> {
    if eat(args, "!") {
        return shell.nest(|shell| term(shell, args)).map(|holds| !holds);
    }
    if eat(args, "(") {
        let holds = shell.nest(|shell| expression(shell, args))?;
        return if eat(args, ")") { Ok(holds) } else { Err(shell.refuse(2, "`)' expected")) };
    }
    let (holds, rest) = match *args {
        [] => return Err(shell.refuse(2, "argument expected")),
        [left, operator, right, rest @ ..] if is_binary_test(operator) => {
            (binary(shell, left, operator, right)?, rest)
        }
        [operator, operand, rest @ ..] if is_unary_test(operator) => {
            (shell.test_unary(operator[1], operand)?, rest)
        }
        [word, rest @ ..] => (!word.is_empty(), rest),
    };
    *args = rest;
    Ok(holds)
}
