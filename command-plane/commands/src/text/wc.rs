//! `wc`.

use bstr::ByteSlice;
use mirage_format::{is_printable, quote_if_needed};
use mirage_runtime::{Command, Context, Errno, Error, Follow, Input, Result, flags};
use unicode_width::UnicodeWidthChar;

use super::operands::{Opener, listed_in};
use super::values::right_aligned;

flags!(Opt {
    Lines: "-l, --lines" => "count newlines",
    Words: "-w, --words" => "count words",
    Chars: "-m, --chars" => "count characters",
    Bytes: "-c, --bytes" => "count bytes; alone, this reads no content",
    Widest: "-L, --max-line-length" => "measure the widest line",
    FilesFrom: "--files0-from=FILE" => "take the operands from FILE, each ended by NUL",
});

pub(super) static WC: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("wc", "Count lines, words and bytes.", "[OPTION]... [FILE]...", run)
};

#[derive(Default)]
struct Counts {
    lines: u64,
    words: u64,
    chars: u64,
    bytes: u64,
    widest: u64,
    column: u64,
    in_word: bool,
}

impl Counts {
    fn get(&self, what: Opt) -> u64 {
        match what {
            Opt::Lines => self.lines,
            Opt::Words => self.words,
            Opt::Chars => self.chars,
            Opt::Widest => self.widest,
            _ => self.bytes,
        }
    }

    fn add(&mut self, other: &Self) {
        self.lines += other.lines;
        self.words += other.words;
        self.chars += other.chars;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.widest = self.widest.max(other.widest);
    }

    /// Counts words in text that has only printable ASCII and white space. The loop vectorizes.
    fn plain(&mut self, text: &[u8]) {
        let (Some(&first), Some(&last)) = (text.first(), text.last()) else { return };
        let starts =
            text.iter().zip(&text[1..]).map(|(&a, &b)| u32::from((a <= b' ') & (b > b' ')));
        self.words += u64::from(starts.sum::<u32>() + u32::from(!self.in_word && first > b' '));
        self.in_word = last > b' ';
        self.chars += text.len() as u64;
    }

    /// A character that cannot be printed neither starts a word nor ends one.
    fn character(&mut self, character: char) {
        self.chars += 1;
        match character {
            '\n' | '\r' | '\x0c' => self.column = 0,
            '\t' => self.column += 8 - self.column % 8,
            '\x0b' => {}
            _ if is_printable(character) => self.column += character.width().unwrap_or(0) as u64,
            _ => return,
        }
        let in_word = !character.is_whitespace() && character != '\u{2060}';
        self.words += u64::from(in_word && !self.in_word);
        self.in_word = in_word;
        self.widest = self.widest.max(self.column);
    }

    fn read(&mut self, input: &mut Input, wanted: &[Opt]) -> Result<()> {
        if matches!(wanted, [Opt::Bytes])
            && let Some(size) = input.unread_size()?
        {
            self.bytes = size;
            return Ok(());
        }
        let measure = wanted.contains(&Opt::Widest);
        let decode = measure || wanted.contains(&Opt::Words) || wanted.contains(&Opt::Chars);
        // The start of a character that the last chunk cut.
        let mut held = Vec::new();
        while let Some(chunk) = input.chunk()? {
            self.bytes += chunk.len() as u64;
            if wanted.contains(&Opt::Lines) {
                self.lines += memchr::memchr_iter(b'\n', &chunk).count() as u64;
            }
            for piece in chunk.chunks(4096).filter(|_| decode) {
                let is_plain =
                    |byte: u8| (byte.wrapping_sub(b' ') < 95) | (byte.wrapping_sub(9) < 5);
                if !measure
                    && held.is_empty()
                    && piece.iter().fold(true, |all, &b| all & is_plain(b))
                {
                    self.plain(piece);
                    continue;
                }
                held.extend_from_slice(piece);
                let mut cut = 0;
                for part in ByteSlice::utf8_chunks(held.as_slice()) {
                    part.valid().chars().for_each(|character| self.character(character));
                    cut = if part.incomplete() { part.invalid().len() } else { 0 };
                }
                held.drain(..held.len() - cut);
            }
        }
        Ok(())
    }
}

/// What became of one operand.
#[derive(Default)]
struct Row {
    /// `None` if it did not open.
    counts: Option<Counts>,
    /// The size of a regular file.
    size: Option<u64>,
    error: Option<mirage_types::Error>,
}

impl Row {
    fn read(input: Result<Input>, wanted: &[Opt]) -> Result<Self> {
        let mut row = Self::default();
        let result = input.and_then(|mut input| {
            row.size = input.stat().size.filter(|_| input.stat().is_file());
            row.counts.insert(Counts::default()).read(&mut input, wanted)
        });
        match result {
            Err(Error::File(error)) => {
                if error.errno() == Errno::IsADirectory {
                    row.counts = Some(Counts::default());
                }
                row.error = Some(error);
            }
            other => other?,
        }
        Ok(row)
    }

    fn measure(cx: &Context<'_>, name: &[u8]) -> Result<Self> {
        let is_path = name != b"-" && !name.starts_with(b"/dev/");
        let found = is_path.then(|| cx.files.resolve(name, Follow::Yes).ok()).flatten();
        let plain = found.filter(|file| file.stat.is_file());
        match plain.and_then(|file| file.stat.size) {
            Some(bytes) => {
                let counts = Some(Counts { bytes, ..Counts::default() });
                Ok(Self { counts, size: Some(bytes), error: None })
            }
            None => Self::read(cx.input(name), &[Opt::Bytes]),
        }
    }
}

/// Columns are as wide as the sum of the sizes, and at least 7 if one is unknown.
fn column_width(rows: &[Row]) -> usize {
    let total = rows.iter().filter_map(|row| row.size).fold(0, u64::saturating_add);
    let unknown = rows.iter().any(|row| row.counts.is_some() && row.size.is_none());
    total.to_string().len().max(if unknown { 7 } else { 1 })
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let all = [Opt::Lines, Opt::Words, Opt::Chars, Opt::Bytes, Opt::Widest];
    let mut wanted: Vec<_> = all.into_iter().filter(|&what| args.has(what)).collect();
    if wanted.is_empty() {
        wanted = vec![Opt::Lines, Opt::Words, Opt::Bytes];
    }
    let listed = args.value(Opt::FilesFrom).map(|list| listed_in(cx, list, &args.operands()));
    let listed = listed.transpose()?;
    let names = match &listed {
        Some((names, _)) => names.iter().map(Vec::as_slice).collect(),
        None => args.inputs(),
    };
    let rows: Result<Vec<_>> = match wanted[..] {
        [Opt::Bytes] => names.iter().map(|name| Row::measure(cx, name)).collect(),
        _ => Opener::new(cx.files, &names).map(|(_, input)| Row::read(input, &wanted)).collect(),
    };
    let rows = rows?;
    let narrow = matches!(listed, Some((_, false))) || rows.len() == 1 && wanted.len() == 1;
    let width = if narrow { 1 } else { column_width(&rows) };
    let print = |out: &mut Vec<u8>, counts: &Counts, name: Option<&[u8]>| {
        for &what in &wanted {
            right_aligned(out, counts.get(what), width);
            out.push(b' ');
        }
        match name {
            Some(name) if name.contains(&b'\n') => out.extend(quote_if_needed(name).bytes()),
            Some(name) => out.extend_from_slice(name),
            None => drop(out.pop()),
        }
        out.push(b'\n');
    };
    let named = listed.is_some() || !args.operands().is_empty();
    let mut total = Counts::default();
    for (name, row) in names.iter().zip(&rows) {
        if let Some(error) = &row.error {
            cx.fail(error.about(quote_if_needed(name)))?;
        }
        if let Some(counts) = &row.counts {
            total.add(counts);
            cx.stdout.with(|out| print(out, counts, named.then_some(name)))?;
        }
    }
    if rows.len() > 1 {
        cx.stdout.with(|out| print(out, &total, Some(b"total")))?;
    }
    Ok(cx.status())
}
