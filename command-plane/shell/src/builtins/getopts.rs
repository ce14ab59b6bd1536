//! `getopts`.

use bstr::ByteSlice;

use super::arguments::{Args, integer};
use crate::state::{Run, Shell};
use crate::syntax::is_name;
use crate::variables::decimal;

/// Where `getopts` is in the arguments.
struct Cursor<'a> {
    words: Args<'a>,
    /// `$OPTIND`, but counted from 0.
    index: usize,
    /// The place of the next letter in a group such as `-abc`, or 0 at the start of a word.
    offset: usize,
}

/// What `getopts` has come to.
enum Found {
    End,
    Known { letter: u8, argument: Option<Vec<u8>> },
    Unknown(u8),
    LacksArgument(u8),
}

impl Cursor<'_> {
    fn next_word(&mut self) {
        self.index += 1;
        self.offset = 0;
    }

    /// Takes the next option. `known` has the letters, each with a `:` after it if it takes an argument.
    fn advance(&mut self, known: &[u8]) -> Found {
        let words = self.words;
        let word = match words.get(self.index).map(Vec::as_slice) {
            Some(b"--") => {
                self.next_word();
                return Found::End;
            }
            Some(word @ [b'-', _, ..]) => word,
            _ => {
                self.offset = 0;
                return Found::End;
            }
        };
        let offset = if (1..word.len()).contains(&self.offset) { self.offset } else { 1 };
        let letter = word[offset];
        let attached = &word[offset + 1..];
        let place = if letter == b':' { None } else { known.find_byte(letter) };
        let wants_argument = place.is_some_and(|at| known.get(at + 1) == Some(&b':'));
        if wants_argument || attached.is_empty() {
            self.next_word();
        } else {
            self.offset = offset + 1;
        }
        if place.is_none() {
            return Found::Unknown(letter);
        }
        if !wants_argument {
            return Found::Known { letter, argument: None };
        }
        if !attached.is_empty() {
            return Found::Known { letter, argument: Some(attached.into()) };
        }
        let Some(argument) = words.get(self.index) else { return Found::LacksArgument(letter) };
        self.next_word();
        Found::Known { letter, argument: Some(argument.clone()) }
    }
}

fn report(shell: &Shell, problem: &str, letter: u8) {
    if shell.text("OPTERR").is_none_or(|text| *text != *b"0") {
        shell.print_error(format!(
            "{}: {problem} -- {}\n",
            shell.name.as_bstr(),
            [letter].as_bstr()
        ));
    }
}

pub(super) fn getopts(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (_, operands) = shell.flags(args, "")?;
    let [known, name, words @ ..] = operands else {
        return Err(shell.misuse("an option string and a name are required"));
    };
    let positional = shell.args.clone();
    let words = if words.is_empty() { &positional[..] } else { words };
    let is_quiet = known.starts_with(b":");
    let known = known.strip_prefix(b":").unwrap_or(known);
    let number = shell.text("OPTIND").and_then(|text| integer(&text)).unwrap_or(1);
    let index = (number.max(1) as usize - 1).min(words.len());
    let mut cursor = Cursor { words, index, offset: shell.option_offset };
    let found = cursor.advance(known);
    let status = u8::from(matches!(found, Found::End));
    let (value, argument) = match found {
        Found::End => (b'?', None),
        Found::Known { letter, argument } => (letter, argument),
        Found::Unknown(letter) if is_quiet => (b'?', Some(vec![letter])),
        Found::LacksArgument(letter) if is_quiet => (b':', Some(vec![letter])),
        Found::Unknown(letter) => {
            report(shell, "illegal option", letter);
            (b'?', None)
        }
        Found::LacksArgument(letter) => {
            report(shell, "option requires an argument", letter);
            (b'?', None)
        }
    };
    // Assigning `OPTIND` resets the offset, so that is set second.
    shell.set_variable("OPTIND", decimal(cursor.index + 1))?;
    shell.option_offset = cursor.offset;
    if let Some(argument) = argument {
        shell.set_variable("OPTARG", argument)?;
    } else {
        let target = shell.named_target(b"OPTARG")?;
        shell.unset(&target)?;
    }
    if !is_name(name) {
        return Err(shell.not_an_identifier(name));
    }
    shell.set_variable(&name.to_str_lossy(), [value])?;
    Ok(status)
}
