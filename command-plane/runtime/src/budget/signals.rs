//! The names and numbers of signals, as on Linux.

/// The highest signal number.
pub const LAST_SIGNAL: u8 = 64;

/// Whether a signal suspends a process: `STOP`, `TSTP`, `TTIN` or `TTOU`.
pub fn is_suspending(number: u8) -> bool {
    (19..=22).contains(&number)
}
const FIRST_REAL_TIME: u8 = 34;

const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];

/// A signal's name, without `SIG`.
pub fn signal_name(number: u8) -> Option<String> {
    Some(match number {
        FIRST_REAL_TIME => "RTMIN".into(),
        35..50 => format!("RTMIN+{}", number - FIRST_REAL_TIME),
        50..LAST_SIGNAL => format!("RTMAX-{}", LAST_SIGNAL - number),
        LAST_SIGNAL => "RTMAX".into(),
        _ => (*NAMES.get(usize::from(number).checked_sub(1)?)?).into(),
    })
}

/// The signal that a number or a name stands for, in either case and with or without `SIG`.
pub fn signal_number(text: &[u8]) -> Option<u8> {
    let text = str::from_utf8(text).ok()?.to_ascii_uppercase();
    if let Ok(number) = text.trim().parse::<u8>() {
        return (number <= LAST_SIGNAL).then_some(number);
    }
    let name = text.strip_prefix("SIG").unwrap_or(&text);
    (1..=LAST_SIGNAL).find(|&number| signal_name(number).is_some_and(|each| each == name))
}

/// Whether a signal that is neither trapped nor ignored ends a process.
pub fn is_deadly(number: u8) -> bool {
    !matches!(number, 0 | 17..=23 | 28)
}
