//! `echo` and `printf`.

use bstr::ByteSlice;
use jiff::Timestamp;
use mirage_format::{
    Dialect, Escape, Extended, Integer, Spec, bash_quote, parse_integer, unescape, unescape_one,
};
use mirage_runtime::CHUNK;

use super::arguments::Args;
use crate::state::{Flow, Opt, Run, Shell};

pub(super) fn echo(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let text = echo_text(shell, args);
    shell.print(text)
}

/// What `echo` prints for these arguments.
pub(crate) fn echo_text(shell: &Shell, mut args: &[Vec<u8>]) -> Vec<u8> {
    let mut newline = true;
    let mut escapes = shell.has(Opt::XPG_ECHO);
    let takes_flags = !(escapes && shell.has(Opt::POSIX));
    while let [flag, rest @ ..] = args
        && let [b'-', letters @ ..] = &flag[..]
        && takes_flags
        && !letters.is_empty()
        && letters.iter().all(|letter| b"neE".contains(letter))
    {
        for letter in letters {
            match letter {
                b'n' => newline = false,
                b'e' => escapes = true,
                _ => escapes = false,
            }
        }
        args = rest;
    }
    let mut text = Vec::with_capacity(args.iter().map(|word| word.len() + 1).sum());
    for (index, word) in args.iter().enumerate() {
        if index > 0 {
            text.push(b' ');
        }
        if !escapes {
            text.extend_from_slice(word);
        } else if !unescape(&mut text, word, Dialect::Echo) {
            return text;
        }
    }
    if newline {
        text.push(b'\n');
    }
    text
}

struct Printing<'a> {
    shell: &'a mut Shell,
    args: Args<'a>,
    text: Vec<u8>,
    status: u8,
}

pub(super) fn printf(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, words) = shell.flags(args, "v:")?;
    let target = match flags.value(b'v') {
        Some(name) => {
            Some(shell.named_target(name).map_err(|flow| flow.or_if_failed(Flow::Fail(2)))?)
        }
        None => None,
    };
    let (format, args) = words.split_first().ok_or_else(|| shell.misuse("a format is required"))?;
    let mut printing = Printing { shell, args, text: Vec::new(), status: 0 };
    loop {
        let before = printing.args.len();
        if !printing.pass(format)? || printing.args.is_empty() || printing.args.len() == before {
            break;
        }
        if target.is_none() && printing.text.len() >= CHUNK {
            printing.shell.print(std::mem::take(&mut printing.text))?;
        }
    }
    let Printing { shell, mut text, status, .. } = printing;
    if let Some(target) = target {
        // A variable cannot hold a NUL.
        text.truncate(text.find_byte(0).unwrap_or(text.len()));
        shell.assign(target, text, false)?;
    } else {
        shell.print(text)?;
    }
    Ok(status)
}

/// The number that `'c` stands for.
fn character_code(shell: &Shell, text: &[u8]) -> Option<u32> {
    let [b'\'' | b'"', rest @ ..] = text else { return None };
    match bstr::decode_utf8(shell.widened(rest)) {
        (Some(character), _) => Some(character.into()),
        (None, _) => Some(rest.first().copied().unwrap_or(0).into()),
    }
}

impl<'a> Printing<'a> {
    fn next(&mut self) -> &'a [u8] {
        self.args.split_off_first().map_or(&[], Vec::as_slice)
    }

    fn fail(&mut self, subject: &[u8], problem: &str) {
        self.shell.complain(format_args!("{}: {problem}", subject.as_bstr()));
        self.status = 1;
    }

    fn integer<T: From<u32>>(&mut self, convert: fn(Integer) -> Result<T, T>) -> T {
        let text = self.next();
        if let Some(code) = character_code(self.shell, text) {
            return code.into();
        }
        let number = parse_integer(text, 0);
        if number.length < text.len() {
            self.fail(text, "invalid number");
        }
        convert(number).unwrap_or_else(|nearest| {
            self.shell.complain(format_args!(
                "warning: {}: Numerical result out of range",
                text.as_bstr()
            ));
            nearest
        })
    }

    fn float(&mut self) -> Extended {
        let text = self.next();
        if let Some(code) = character_code(self.shell, text) {
            return Extended::parse(code.to_string().as_bytes()).0;
        }
        let (number, length) = Extended::parse(text);
        if length < text.len() {
            self.fail(text, "invalid number");
        }
        number
    }

    /// Goes through the format once, and says whether it may do so again.
    fn pass(&mut self, mut format: &[u8]) -> Run<bool> {
        self.shell.budget.check()?;
        while let Some(at) = format.find_byteset(b"%\\") {
            self.text.extend_from_slice(&format[..at]);
            format = match &format[at..] {
                [b'%', b'%', rest @ ..] => {
                    self.text.push(b'%');
                    rest
                }
                [b'%', rest @ ..] => match self.convert(rest)? {
                    Some(rest) => rest,
                    None => return Ok(false),
                },
                escape => match unescape_one(&mut self.text, &escape[1..], Dialect::Format) {
                    Escape::Took(length) => &escape[1 + length..],
                    Escape::Stop => return Ok(false),
                },
            };
        }
        self.text.extend_from_slice(format);
        Ok(true)
    }

    /// Writes the conversion that follows a `%`, and gives what comes after it, unless it is the last.
    fn convert<'f>(&mut self, format: &'f [u8]) -> Run<Option<&'f [u8]>> {
        let (mut spec, length) = Spec::parse(format);
        let mut rest = &format[length..];
        if spec.star_width {
            spec.set_width(self.integer(Integer::signed));
        }
        if spec.star_precision {
            spec.set_precision(self.integer(Integer::signed));
        }
        self.shell.budget.reserve(spec.room())?;
        let mut text = std::mem::take(&mut self.text);
        let mut goes_on = true;
        match spec.conversion {
            Some(b's') => spec.write_bytes(&mut text, self.next()),
            Some(b'c') => spec.write_padded(&mut text, self.next().get(..1).unwrap_or(&[0])),
            Some(b'd' | b'i') => spec.write_signed(&mut text, self.integer(Integer::signed)),
            Some(b'o' | b'u' | b'x' | b'X') => {
                spec.write_unsigned(&mut text, self.integer(Integer::unsigned))
            }
            Some(b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G') => {
                spec.write_extended(&mut text, self.float())
            }
            Some(b'q') => spec.write_bytes(&mut text, &bash_quote(self.next())),
            Some(b'Q') => {
                let word = self.next();
                spec.write_padded(
                    &mut text,
                    &bash_quote(spec.precision.and_then(|most| word.get(..most)).unwrap_or(word)),
                );
            }
            Some(b'b') => {
                let mut decoded = Vec::new();
                goes_on = unescape(&mut decoded, self.next(), Dialect::Argument);
                spec.write_bytes(&mut text, &decoded);
            }
            Some(b'n') => match self.next() {
                [] => {}
                name => {
                    let target = self.shell.named_target(name)?;
                    self.shell.assign(target, text.len().to_string().into(), false)?;
                }
            },
            Some(b'(') if let Some((layout, after)) = rest.split_once_str(")T") => {
                spec.write_bytes(&mut text, &self.time(layout)?);
                rest = after;
            }
            letter => {
                let problem = if letter.is_some() {
                    "invalid format character"
                } else {
                    "missing format character"
                };
                self.fail(&[b'`', letter.unwrap_or(b'%'), b'\''], problem);
                goes_on = false;
            }
        }
        self.text = text;
        Ok(goes_on.then_some(rest))
    }

    fn time(&mut self, layout: &[u8]) -> Run<Vec<u8>> {
        let seconds = if self.args.is_empty() { -1 } else { self.integer(Integer::signed) };
        let time = match seconds {
            -1 => Timestamp::now(),
            -2 => self.shell.machine.began,
            _ => Timestamp::from_second(seconds).unwrap_or_default(),
        };
        self.shell.format_time(if layout.is_empty() { b"%X" } else { layout }, time)
    }
}
