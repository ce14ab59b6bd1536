//! The flags and numbers that builtins take.

use std::fmt::Display;

use bstr::ByteSlice;

use super::find;
use crate::state::{Flow, Run, Shell};

pub(super) type Args<'a> = &'a [Vec<u8>];

/// A decimal number, perhaps with a sign and with blanks around it.
pub(crate) fn integer(text: &[u8]) -> Option<i64> {
    text.trim_ascii().to_str().ok()?.parse().ok()
}

/// `args` without a leading `--`.
pub(super) fn operands(args: Args<'_>) -> Args<'_> {
    if args.first().is_some_and(|first| first == b"--") { &args[1..] } else { args }
}

/// Each of `lines`, with a newline after it.
pub(super) fn terminated<T: AsRef<[u8]>>(lines: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut text = Vec::new();
    for line in lines {
        text.extend_from_slice(line.as_ref());
        text.push(b'\n');
    }
    text
}

#[derive(Default)]
pub(super) struct Flags<'a> {
    /// The letters after `-`, in order.
    pub on: Vec<u8>,
    /// The letters after `+`.
    pub off: Vec<u8>,
    pub values: Vec<(u8, &'a [u8])>,
}

impl<'a> Flags<'a> {
    pub fn has(&self, letter: u8) -> bool {
        self.on.contains(&letter)
    }

    pub fn value(&self, letter: u8) -> Option<&'a [u8]> {
        self.values.iter().rfind(|(each, _)| *each == letter).map(|&(_, value)| value)
    }

    /// Whichever of `letters` came last.
    pub fn last_of(&self, letters: &[u8]) -> Option<u8> {
        self.on.iter().copied().rfind(|letter| letters.contains(letter))
    }
}

impl Shell {
    /// Splits `args` into flags and operands. `known` is as for `getopts`, after a `+` if flags may
    /// also start with one.
    pub(super) fn flags<'a>(
        &mut self,
        mut args: Args<'a>,
        known: &str,
    ) -> Run<(Flags<'a>, Args<'a>)> {
        let mut flags = Flags::default();
        let signs: &[u8] = if known.starts_with('+') { b"+-" } else { b"-" };
        while let [first, rest @ ..] = args
            && let [sign, letters @ ..] = &first[..]
            && signs.contains(sign)
            && !letters.is_empty()
        {
            args = rest;
            match &first[..] {
                b"--" => break,
                b"--help" => {
                    self.print(self.usage())?;
                    return Err(Flow::Fail(2));
                }
                _ => self.take_letters(*sign, letters, known, &mut args, &mut flags)?,
            }
        }
        Ok((flags, args))
    }

    /// Adds the flags of one word. A value that is not attached is taken from `rest`.
    fn take_letters<'a>(
        &self,
        sign: u8,
        mut letters: &'a [u8],
        known: &str,
        rest: &mut Args<'a>,
        flags: &mut Flags<'a>,
    ) -> Run<()> {
        while let Some(&letter) = letters.split_off_first() {
            let misuse =
                |problem| self.misuse(format_args!("{}: {problem}", [sign, letter].as_bstr()));
            let place = match known.as_bytes().find_byte(letter) {
                Some(place) if letter.is_ascii_alphanumeric() => place,
                _ => return Err(misuse("invalid option")),
            };
            if sign == b'-' {
                flags.on.push(letter);
            } else {
                flags.off.push(letter);
            }
            if known[place + 1..].starts_with(':') {
                let value = match letters {
                    [] => rest
                        .split_off_first()
                        .ok_or_else(|| misuse("option requires an argument"))?,
                    attached => attached,
                };
                flags.values.push((letter, value));
                break;
            }
        }
        Ok(())
    }

    fn usage(&self) -> String {
        match find(self.builtin.as_bytes()) {
            Some(builtin) => format!("{}: usage: {}\n", builtin.name, builtin.synopsis()),
            None => String::new(),
        }
    }

    /// Reports a wrong use of the running builtin, and shows the right one.
    #[must_use]
    pub(super) fn misuse(&self, message: impl Display) -> Flow {
        self.complain(message);
        self.print_error(self.usage());
        Flow::Fail(2)
    }

    /// Does `work` for each operand. A plain failure makes the status 1, and the rest go on.
    pub(super) fn for_each(
        &mut self,
        operands: Args<'_>,
        mut work: impl FnMut(&mut Self, &[u8]) -> Run<()>,
    ) -> Run<u8> {
        let mut status = 0;
        for operand in operands {
            self.budget.check()?;
            if let Err(flow) = work(self, operand) {
                status = flow.into_status()?;
            }
        }
        Ok(status)
    }

    pub(super) fn print_line(&mut self, mut line: Vec<u8>) -> Run<()> {
        line.push(b'\n');
        self.print(line).map(drop)
    }

    /// Reports `subject: problem`, as a failure with status 1.
    #[must_use]
    pub(super) fn reject(&self, subject: &[u8], problem: &str) -> Flow {
        self.refuse(1, format_args!("{}: {problem}", subject.as_bstr()))
    }
}
