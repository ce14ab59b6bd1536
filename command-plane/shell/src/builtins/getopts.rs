//! `getopts`.

use bstr::ByteSlice;

use super::arguments::{Args, integer};
use crate::state::{Run, Shell};
use crate::syntax::is_name;
use crate::variables::decimal;

pub(super) fn getopts(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let [known, name, words @ ..] = shell.flags(args, "")?.1 else {
        return Err(shell.misuse("an option string and a name are required"));
    };
    let positional = shell.args.clone();
    let words = if words.is_empty() { &positional[..] } else { words };
    let (quiet, known) =
        known.strip_prefix(b":").map_or((false, &known[..]), |known| (true, known));
    let index = shell.text("OPTIND").and_then(|text| integer(&text)).unwrap_or(1);
    let mut index = (index.max(1) as usize - 1).min(words.len());
    let mut offset = shell.option_offset.max(1);
    let mut found = b'?';
    let mut argument = None;
    let mut status = 0;
    match words.get(index).map(Vec::as_slice) {
        Some(b"--") => (index, offset, status) = (index + 1, 0, 1),
        Some(word @ [b'-', _, ..]) => {
            offset = if offset < word.len() { offset } else { 1 };
            let letter = word[offset];
            let attached = &word[offset + 1..];
            let place = known.find_byte(letter).filter(|_| letter != b':');
            let wants_argument = place.is_some_and(|at| known.get(at + 1) == Some(&b':'));
            (index, offset) = if wants_argument || attached.is_empty() {
                (index + 1, 0)
            } else {
                (index, offset + 1)
            };
            if wants_argument && attached.is_empty() {
                argument = words.get(index).cloned();
                index += usize::from(argument.is_some());
            } else if wants_argument {
                argument = Some(attached.into());
            }
            if place.is_some() && wants_argument == argument.is_some() {
                found = letter;
            } else if quiet {
                found = if wants_argument { b':' } else { b'?' };
                argument = Some(vec![letter]);
            } else if shell.text("OPTERR").is_none_or(|text| *text != *b"0") {
                let problem =
                    if wants_argument { "option requires an argument" } else { "illegal option" };
                shell.print_error(format!(
                    "{}: {problem} -- {}\n",
                    shell.name.as_bstr(),
                    [letter].as_bstr()
                ));
            }
        }
        _ => (offset, status) = (0, 1),
    }
    shell.set_variable("OPTIND", decimal(index + 1))?;
    shell.option_offset = offset;
    match argument {
        Some(argument) => shell.set_variable("OPTARG", argument)?,
        None => shell.named_target(b"OPTARG").and_then(|target| shell.unset(&target))?,
    }
    let name = name
        .to_str()
        .ok()
        .filter(|_| is_name(name))
        .ok_or_else(|| shell.not_an_identifier(name))?;
    shell.set_variable(name, [found]).map(|()| status)
}
