//! `read` and `mapfile`.

use std::io::BufRead;
use std::time::Duration;

use bstr::ByteSlice;
use mirage_format::{parse_float, single_quote};
use mirage_runtime::{Error, Input, Stop};

use super::arguments::{Args, Flags, integer};
use crate::expand::Separators;
use crate::state::{Flow, Run, Shell};
use crate::syntax::is_name;
use crate::variables::{Key, Target, decimal};

const ALARM: Stop = Stop::Signal(14);
/// How long `read -t 0` gives another thread to show that it has input.
const POLL_TIME: Duration = Duration::from_millis(10);

/// Where a read stops.
struct Extent {
    end: Option<u8>,
    characters: usize,
    raw: bool,
    bytewise: bool,
}

#[derive(Default)]
struct Line {
    text: Vec<u8>,
    /// The places of the characters that came after a backslash, in order.
    escaped: Vec<usize>,
}

impl Line {
    /// Reads on, and says whether it got to the end of the line before that of the input.
    fn fill(&mut self, input: &mut Input, extent: &Extent) -> Result<bool, Error> {
        let mut count = 0;
        // The continuation bytes that the last character still lacks.
        let mut missing_bytes = 0;
        let mut escaping = false;
        while count < extent.characters || missing_bytes > 0 {
            let chunk = input.peek()?;
            let Some(&byte) = chunk.first() else { return Ok(false) };
            let plain =
                memchr::memchr3(extent.end.unwrap_or(0), b'\\', 0, chunk).unwrap_or(chunk.len());
            if plain > 0 && !escaping && extent.characters == usize::MAX {
                self.text.extend_from_slice(&chunk[..plain]);
                input.consume(plain);
                continue;
            }
            input.consume(1);
            let escaped = std::mem::take(&mut escaping);
            match byte {
                b'\n' if escaped => {}
                b'\\' if !escaped && !extent.raw => escaping = true,
                _ if !escaped && Some(byte) == extent.end => break,
                0 => {}
                _ => {
                    if escaped {
                        self.escaped.push(self.text.len());
                    }
                    self.text.push(byte);
                    (count, missing_bytes) = match byte {
                        0x80..0xc0 if missing_bytes > 0 => (count, missing_bytes - 1),
                        0xc2..0xf5 if !extent.bytewise => (count + 1, byte.leading_ones() - 1),
                        _ => (count + 1, 0),
                    };
                }
            }
        }
        Ok(true)
    }

    fn separator(&self, separators: &Separators, at: usize) -> Option<usize> {
        separators.at(self.text.get(at..)?).filter(|_| self.escaped.binary_search(&at).is_err())
    }

    fn is_blank(&self, separators: &Separators, at: usize) -> bool {
        self.separator(separators, at).is_some() && separators.is_blank(self.text[at])
    }

    /// At most `most` fields, of which the last takes what is left.
    fn split(&self, separators: &Separators, most: usize) -> Vec<Vec<u8>> {
        let length = self.text.len();
        let past_blanks =
            |from| (from..length).find(|&at| !self.is_blank(separators, at)).unwrap_or(length);
        let mut fields = Vec::new();
        let mut start = past_blanks(0);
        while start < length {
            let mut end = (start..length)
                .find(|&at| self.separator(separators, at).is_some())
                .unwrap_or(length);
            let mut next = past_blanks(end);
            next = past_blanks(next + self.separator(separators, next).unwrap_or(0));
            if fields.len() + 1 == most && next < length {
                end = (start..length)
                    .rfind(|&at| !separators.is_blank(self.text[at]))
                    .map_or(start, |last| last + 1);
                next = length;
            }
            fields.push(self.text[start..end].into());
            start = next;
        }
        fields
    }
}

impl Shell {
    fn count_flag(&self, flags: &Flags<'_>, letter: u8) -> Run<Option<usize>> {
        let Some(text) = flags.value(letter) else { return Ok(None) };
        match integer(text).map(usize::try_from) {
            Some(Ok(count)) => Ok(Some(count)),
            _ => Err(self.reject(text, "invalid number")),
        }
    }

    /// The input that `-u` names.
    fn chosen_input(&self, flags: &Flags<'_>) -> Run<Input> {
        let number = self.count_flag(flags, b'u')?.unwrap_or(0);
        if let Ok(number) = u32::try_from(number)
            && let Some(descriptor) = self.files.descriptors.get(number)
            && let Some(reader) = &descriptor.reader
        {
            return Ok(reader.clone().into());
        }
        Err(self.reject(&decimal(number), "invalid file descriptor: Bad file descriptor"))
    }

    /// Runs `work`, which is stopped by [`ALARM`] after `time`.
    fn with_timeout<T>(
        &self,
        time: Option<Duration>,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Run<Option<T>> {
        let result = match time {
            None => work(),
            Some(time) => self.budget.child().with_alarm(time, ALARM, work),
        };
        self.budget.check()?;
        match result {
            Err(Error::Stop(ALARM)) => Ok(None),
            other => other.map(Some).map_err(|error| self.file_failure("read error", error)),
        }
    }

    fn array_name(&self, name: &[u8]) -> Run<crate::syntax::Name> {
        if is_name(name) {
            Ok(name.to_str_lossy().into())
        } else {
            Err(self.not_an_identifier(name))
        }
    }
}

/// The byte that ends a line. An empty `-d` means NUL.
fn delimiter(flags: &Flags<'_>) -> u8 {
    match flags.value(b'd') {
        None => b'\n',
        Some([]) => 0,
        Some([first, ..]) => *first,
    }
}

fn timeout(text: &[u8]) -> Option<Duration> {
    let (seconds, length) = parse_float(text);
    if length < text.len() {
        return None;
    }
    Duration::try_from_secs_f64(seconds).ok()
}

/// The flags for a prompt, for editing and for echo have no effect off a terminal, as in bash.
pub(super) fn read(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "ersa:d:i:n:N:p:t:u:")?;
    let time = match flags.value(b't') {
        Some(text) => {
            Some(timeout(text).ok_or_else(|| shell.reject(text, "invalid timeout specification"))?)
        }
        None => shell.plain_text("TMOUT").and_then(timeout).filter(|time| !time.is_zero()),
    };
    let mut input = shell.chosen_input(&flags)?;
    let characters = shell.count_flag(&flags, flags.last_of(b"nN").unwrap_or(b'n'))?;
    if time == Some(Duration::ZERO) {
        let peeked = shell.with_timeout(Some(POLL_TIME), || input.peek().map(drop))?;
        return Ok(if peeked.is_some() { 0 } else { 1 });
    }
    if let Some(first) = names.first()
        && shell.reference(first).is_none()
    {
        return Err(shell.not_an_identifier(first));
    }
    let extent = Extent {
        end: if flags.has(b'N') { None } else { Some(delimiter(&flags)) },
        characters: characters.unwrap_or(usize::MAX),
        raw: flags.has(b'r'),
        bytewise: characters.is_some() && shell.is_bytewise(),
    };
    let mut line = Line::default();
    let status = match shell.with_timeout(time, || line.fill(&mut input, &extent))? {
        Some(true) => 0,
        Some(false) => 1,
        None => ALARM.status(),
    };
    drop(input);
    assign_line(shell, &flags, names, line)?;
    Ok(status)
}

/// Splits what has been read, and gives the fields to the variables.
fn assign_line(shell: &mut Shell, flags: &Flags<'_>, names: Args<'_>, line: Line) -> Run<()> {
    let separators = if flags.has(b'N') { Separators::new(b"") } else { shell.separators() };
    if let Some(name) = flags.value(b'a') {
        return shell.set_array(&shell.array_name(name)?, line.split(&separators, usize::MAX));
    }
    if names.is_empty() {
        return shell.set_variable("REPLY", line.text);
    }
    let mut fields = line.split(&separators, names.len()).into_iter();
    for name in names {
        let target = shell.named_target(name)?;
        shell.assign(target, fields.next().unwrap_or_default(), false)?;
    }
    Ok(())
}

pub(super) fn mapfile(shell: &mut Shell, args: Args<'_>) -> Run<u8> {
    let (flags, names) = shell.flags(args, "td:n:O:s:u:C:c:")?;
    let count = |letter| shell.count_flag(&flags, letter);
    let most = count(b'n')?;
    let origin = count(b'O')?;
    let skipped = count(b's')?;
    let quantum = count(b'c')?.unwrap_or(5000);
    if quantum == 0 {
        return Err(shell.reject(b"0", "invalid callback quantum"));
    }
    let end = delimiter(&flags);
    let mut input = shell.chosen_input(&flags)?;
    let name = shell.array_name(names.first().map_or(b"MAPFILE", |name| name))?;
    let array = shell.target(&name, None)?;
    if origin.is_none() || shell.is_associative(&array) {
        shell.set_array(&name, Vec::new())?;
    }
    let mut next =
        |shell: &Shell| input.line(end).map_err(|error| shell.file_failure("read error", error));
    for _ in 0..skipped.unwrap_or(0) {
        if next(shell)?.is_none() {
            break;
        }
    }
    for done in 0..most.filter(|&most| most > 0).unwrap_or(usize::MAX) {
        let Some(line) = next(shell)? else { break };
        let mut line = &line[..];
        if flags.has(b't') {
            line = line.strip_suffix(&[end]).unwrap_or(line);
        }
        let line = &line[..line.find_byte(0).unwrap_or(line.len())];
        let index = origin.unwrap_or(0).saturating_add(done);
        if let Some(callback) = flags.value(b'C')
            && (done + 1) % quantum == 0
        {
            let call = [callback, &decimal(index), &single_quote(line)].join(&b' ');
            shell.evaluate(call.into(), shell.line, "mapfile").or_else(Flow::into_status)?;
        }
        let key = Some(Key::Index(index.try_into().unwrap_or(i64::MAX)));
        shell.assign(Target { key, ..array.clone() }, line.into(), false)?;
    }
    Ok(0)
}
