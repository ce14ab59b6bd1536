//! `exec`, `umask`, `ulimit` and `times`.

use bstr::ByteSlice;
use mirage_format::ModeChange;
use mirage_runtime::Limits;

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
    let mut shown = flags.value(b'a').unwrap_or(name).to_vec();
    if flags.has(b'l') {
        shown.insert(0, b'-');
    }
    let mut hidden: Option<Variables> = None;
    if flags.has(b'c') {
        hidden = Some(std::mem::take(&mut shell.variables));
    }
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

/// Reads an octal mask, or a symbolic change to the permissions that `old_mask` allows.
fn parse_mask(word: &[u8], old_mask: u32) -> Option<u32> {
    let mask = if word.first().is_some_and(u8::is_ascii_digit) {
        u32::from_str_radix(word.to_str().ok()?, 8).ok().filter(|&mask| mask <= 0o7777)?
    } else {
        !ModeChange::parse(word)?.apply(!old_mask & 0o777, false, 0)
    };
    Some(mask & 0o777)
}

/// The permissions that a mask allows, such as `u=rwx,g=rx,o=rx`.
fn symbolic_mask(mask: u32) -> String {
    let mut classes = Vec::new();
    for (who, shift) in [('u', 6), ('g', 3), ('o', 0)] {
        let mut class = format!("{who}=");
        for (letter, bit) in [('r', 4), ('w', 2), ('x', 1)] {
            if (mask >> shift) & bit == 0 {
                class.push(letter);
            }
        }
        classes.push(class);
    }
    classes.join(",")
}

pub(super) fn umask(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "pS")?;
    if let Some(word) = words.first() {
        let mask = parse_mask(word, shell.files.umask);
        shell.files.umask = mask.ok_or_else(|| shell.reject(word, "invalid mode"))?;
        if !flags.has(b'S') {
            return Ok(0);
        }
    }
    let mask = shell.files.umask;
    shell.print(match (flags.has(b'p'), flags.has(b'S')) {
        (true, true) => format!("umask -S {}\n", symbolic_mask(mask)),
        (true, false) => format!("umask {mask:04o}\n"),
        (false, true) => format!("{}\n", symbolic_mask(mask)),
        (false, false) => format!("{mask:04o}\n"),
    })
}

/// One of the limits that `ulimit` shows.
struct Resource {
    letter: u8,
    description: &'static str,
    value: String,
}

fn resources(limits: &Limits) -> Vec<Resource> {
    let resource = |letter, description, value: &dyn ToString| Resource {
        letter,
        description,
        value: value.to_string(),
    };
    let kilobytes = limits.memory >> 10;
    vec![
        resource(b'c', "core file size (blocks)", &0),
        resource(b'd', "data (kbytes)", &kilobytes),
        resource(b'f', "file size (blocks)", &"unlimited"),
        resource(b'm', "resident memory (kbytes)", &kilobytes),
        resource(b'n', "open files", &limits.open_files),
        resource(b's', "stack (kbytes)", &kilobytes),
        resource(b't', "time (seconds)", &limits.timeout.as_secs()),
        resource(b'u', "processes", &limits.jobs),
        resource(b'v', "virtual memory (kbytes)", &kilobytes),
    ]
}

/// Shows the script's limits, which only the operator sets.
pub(super) fn ulimit(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (mut flags, words) = shell.flags(args, "HSacdfmnstuv")?;
    if flags.on.iter().all(|letter| b"HS".contains(letter)) {
        flags.on.push(b'f');
    }
    let mut chosen = resources(shell.budget.limits());
    chosen.retain(|resource| flags.has(b'a') || flags.has(resource.letter));
    if let Some(wanted) = words.first() {
        if chosen.iter().any(|resource| resource.value.as_bytes() != wanted) {
            return Err(shell.refuse(1, "changing a limit is not supported"));
        }
        return Ok(0);
    }
    if let [only] = &chosen[..] {
        return shell.print(format!("{}\n", only.value));
    }
    shell.print(terminated(chosen.iter().map(|Resource { letter, description, value }| {
        format!("{description:<26} (-{}) {value}", char::from(*letter))
    })))
}

/// Processor time is not counted by script, so it shows as zero.
pub(super) fn times(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    shell.flags(args, "")?;
    shell.print("0m0.000s 0m0.000s\n".repeat(2))
}
