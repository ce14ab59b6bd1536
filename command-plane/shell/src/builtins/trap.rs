//! `trap`.

use bytes::Bytes;
use mirage_format::single_quote;

use super::arguments::{Args, terminated};
use super::kill::signal_table;
use crate::state::{Run, Shell, trap_name, trap_number};

fn command(number: u8, action: &[u8]) -> Vec<u8> {
    [b"trap -- ", &single_quote(action)[..], b" ", trap_name(number).as_bytes()].concat()
}

fn parse_trap(shell: &Shell, name: &[u8]) -> Run<u8> {
    trap_number(name).ok_or_else(|| shell.reject(name, "invalid signal specification"))
}

fn print_trap(shell: &mut Shell, name: &[u8]) -> Run<()> {
    let number = parse_trap(shell, name)?;
    match shell.traps.get(number) {
        Some(action) => shell.print_line(command(number, action)),
        None => Ok(()),
    }
}

pub(super) fn trap(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "lp")?;
    if flags.has(b'l') {
        return shell.print(signal_table());
    }
    let Some((first, rest)) = words.split_first() else {
        let text = terminated(shell.traps.iter().map(|(number, action)| command(number, action)));
        return shell.print(text);
    };
    if flags.has(b'p') {
        return shell.for_each(words, print_trap);
    }
    // A lone signal, or a list that starts with a number, is reset without a `-` in front.
    let lacks_action =
        trap_number(first).is_some() && (rest.is_empty() || first.iter().all(u8::is_ascii_digit));
    let names = if lacks_action { words } else { rest };
    if names.is_empty() {
        return Err(shell.misuse("a signal is required"));
    }
    let action =
        if lacks_action || first == b"-" { None } else { Some(Bytes::copy_from_slice(first)) };
    shell.for_each(names, |shell, name| {
        let number = parse_trap(shell, name)?;
        shell.set_trap(number, action.clone());
        Ok(())
    })
}
