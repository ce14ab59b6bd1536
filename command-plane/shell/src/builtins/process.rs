//! `exec`, `umask`, `ulimit` and `times`.

use bstr::ByteSlice;
use mirage_format::ModeChange;

use super::arguments::{Args, terminated};
use crate::state::{EXIT, Flow, Opt, Run, Shell};
use crate::variables::Variables;

pub(super) fn exec(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "cla:")?;
    let Some((name, args)) = words.split_first() else {
        shell.keep_redirections = true;
        return Ok(0);
    };
    let path = if name.contains(&b'/') { Some(name.clone()) } else { shell.search_path(name)? };
    let shown =
        [if flags.has(b'l') { &b"-"[..] } else { b"" }, flags.value(b'a').unwrap_or(name)].concat();
    let hidden = flags.has(b'c').then(|| std::mem::take::<Variables>(&mut shell.variables));
    let result = match path {
        Some(path) => shell.run_path(&path, &shown, args, true),
        None => Err(shell.refuse(127, format_args!("{}: not found", name.as_bstr()))),
    };
    if let Some(variables) = hidden {
        shell.variables = variables;
    }
    match result {
        Ok(status) => {
            shell.traps.set(EXIT, None);
            Err(Flow::Exit(status))
        }
        Err(Flow::Fail(status)) if !shell.has(Opt::EXECFAIL) => Err(Flow::Exit(status)),
        Err(flow) => Err(flow),
    }
}

pub(super) fn umask(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "pS")?;
    if let Some(word) = words.first() {
        let mask = if word.first().is_some_and(u8::is_ascii_digit) {
            word.to_str()
                .ok()
                .and_then(|digits| u32::from_str_radix(digits, 8).ok())
                .filter(|&mask| mask <= 0o7777)
        } else {
            ModeChange::parse(word)
                .map(|change| !change.apply(!shell.files.umask & 0o777, false, 0))
        };
        shell.files.umask = mask.ok_or_else(|| shell.reject(word, "invalid mode"))? & 0o777;
        if !flags.has(b'S') {
            return Ok(0);
        }
    }
    let mask = shell.files.umask;
    let class = |(who, shift): (&str, u32)| {
        let allowed = "rwx".chars().zip([4, 2, 1]).filter(|(_, bit)| mask >> shift & bit == 0);
        format!("{who}={}", allowed.map(|(letter, _)| letter).collect::<String>())
    };
    let (lead, text) = match flags.has(b'S') {
        true => ("umask -S ", [("u", 6), ("g", 3), ("o", 0)].map(class).join(",")),
        false => ("umask ", format!("{mask:04o}")),
    };
    shell.print(format!("{}{text}\n", if flags.has(b'p') { lead } else { "" }))
}

/// Shows the script's limits, which only the operator sets.
pub(super) fn ulimit(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "HSacdfmnstuv")?;

    let limits = shell.budget.limits();
    let all = [
        (b'c', "core file size (blocks)", Some(0)),
        (b'd', "data (kbytes)", Some(limits.memory >> 10)),
        (b'f', "file size (blocks)", None),
        (b'm', "resident memory (kbytes)", Some(limits.memory >> 10)),
        (b'n', "open files", Some(limits.open_files)),
        (b's', "stack (kbytes)", Some(limits.memory >> 10)),
        (b't', "time (seconds)", Some(limits.timeout.as_secs())),
        (b'u', "processes", Some(limits.jobs)),
        (b'v', "virtual memory (kbytes)", Some(limits.memory >> 10)),
    ];
    let nothing_chosen = flags.on.iter().all(|letter| b"HS".contains(letter));
    let chosen: Vec<_> = all
        .iter()
        .filter(|it| flags.has(b'a') || flags.has(it.0) || (nothing_chosen && it.0 == b'f'))
        .collect();
    let text = |value: Option<u64>| value.map_or("unlimited".into(), |value| value.to_string());
    if let Some(wanted) = words.first() {
        let unchanged = chosen.iter().all(|it| text(it.2).as_bytes() == wanted);
        return if unchanged {
            Ok(0)
        } else {
            Err(shell.refuse(1, "changing a limit is not supported"))
        };
    }
    shell.print(terminated(chosen.iter().map(|&&(letter, what, value)| {
        let value = text(value);
        if chosen.len() == 1 {
            value
        } else {
            format!("{what:<26} (-{}) {value}", char::from(letter))
        }
    })))
}

/// Processor time is not counted by script, so it shows as zero.
pub(super) fn times(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    shell.flags(args, "")?;
    shell.print("0m0.000s 0m0.000s\n".repeat(2))
}
