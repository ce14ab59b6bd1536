//! `kill`. It knows only the processes of this script.

use mirage_runtime::is_suspending;

use super::arguments::{Args, integer, operands, terminated};
use crate::state::{LAST_SIGNAL, Run, SIGNALLED, Shell, TERM, signal_name, signal_number};

const SIGNALS_PER_ROW: usize = 5;

/// What `kill -l` prints.
pub(super) fn signal_table() -> Vec<u8> {
    let mut cells = Vec::new();
    for number in 1..=LAST_SIGNAL {
        if let Some(name) = signal_name(number) {
            cells.push(format!("{number:2}) SIG{name}"));
        }
    }
    terminated(cells.chunks(SIGNALS_PER_ROW).map(|row| {
        let end = if row.len() < SIGNALS_PER_ROW { "\t" } else { "" };
        row.join("\t") + end
    }))
}

/// Prints the name for a signal's number or for an exit status, or the number for a name.
fn translate(shell: &mut Shell, word: &[u8]) -> Run<()> {
    let translation = match integer(word) {
        Some(0) => Some("EXIT".into()),
        Some(number) => {
            u8::try_from(number).ok().and_then(|number| signal_name(number % SIGNALLED))
        }
        None => signal_number(word).map(|number| number.to_string()),
    };
    match translation {
        Some(text) => shell.print_line(text.into()),
        None => Err(shell.reject(word, "invalid signal specification")),
    }
}

fn parse_signal(shell: &Shell, name: &[u8]) -> Run<u8> {
    match signal_number(name) {
        None => Err(shell.reject(name, "invalid signal specification")),
        Some(number) if is_suspending(number) => {
            Err(shell.reject(name, "suspending a job is not supported"))
        }
        Some(number) => Ok(number),
    }
}

/// The id that an operand stands for. A group is taken to be its leader.
fn process_id(shell: &Shell, word: &[u8]) -> Run<u32> {
    if word.starts_with(b"%") {
        return Ok(shell.job(word)?.process.id);
    }
    match integer(word) {
        Some(0) => Ok(shell.id),
        Some(id) => Ok(id.unsigned_abs().try_into().unwrap_or(0)),
        None => Err(shell.reject(word, "arguments must be process or job IDs")),
    }
}

pub(super) fn kill(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let first = args.first().map(Vec::as_slice).unwrap_or_default();
    let rest = args.get(1..).unwrap_or_default();
    let (signal, words) = match (first, rest) {
        (b"-l" | b"-L", []) => return shell.print(signal_table()),
        (b"-l" | b"-L", words) => return shell.for_each(words, translate),
        (b"-s" | b"-n", [name, words @ ..]) => (parse_signal(shell, name)?, words),
        ([b'-', name @ ..], words) if name != b"-" => (parse_signal(shell, name)?, words),
        _ => (TERM, args),
    };
    let words = operands(words);
    if words.is_empty() {
        return Err(shell.misuse("a process or a job is required"));
    }
    let mut has_reached_any = false;
    shell.for_each(words, |shell, word| {
        let id = process_id(shell, word)?;
        let Some(process) = shell.machine.find(id) else {
            return Err(shell.refuse(1, format_args!("({id}) - No such process")));
        };
        process.signal(signal);
        has_reached_any = true;
        Ok(())
    })?;
    Ok((!has_reached_any).into())
}
