//! `trap`.

use bytes::Bytes;
use mirage_format::single_quote;

use super::arguments::{Args, terminated};
use super::jobs::signal_table;
use crate::state::{Run, Shell, trap_name, trap_number};

fn command(number: u8, action: &[u8]) -> Vec<u8> {
    [b"trap -- ", &single_quote(action)[..], b" ", trap_name(number).as_bytes()].concat()
}

pub(super) fn trap(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "lp")?;
    let number = |shell: &Shell, name: &[u8]| {
        trap_number(name).ok_or_else(|| shell.reject(name, "invalid signal specification"))
    };
    let (action, names) = match words {
        _ if flags.has(b'l') => return shell.print(signal_table()),
        [] => {
            return shell.print(terminated(
                shell.traps.iter().map(|(number, action)| command(number, action)),
            ));
        }
        _ if flags.has(b'p') => {
            return shell.for_each(words, |shell, name| {
                let number = number(shell, name)?;
                let line = shell.traps.get(number).map(|action| command(number, action));
                line.map_or(Ok(()), |line| shell.print_line(line))
            });
        }
        [first, rest @ ..]
            if trap_number(first).is_some()
                && (rest.is_empty() || first.iter().all(u8::is_ascii_digit)) =>
        {
            (None, words)
        }
        [_] => return Err(shell.misuse("a signal is required")),
        [action, names @ ..] => ((action != b"-").then(|| Bytes::copy_from_slice(action)), names),
    };
    shell.for_each(names, |shell, name| {
        number(shell, name).map(|number| shell.set_trap(number, action.clone()))
    })
}
