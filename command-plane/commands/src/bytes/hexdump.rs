//! `hexdump`. Each of its styles is a program in the little language of `-e`.

use bstr::ByteSlice;
use mirage_format::{Dialect, Spec, unescape};
use mirage_runtime::{Command, Context, Error, Result, lines};

use super::od_type::{CONTROL_NAMES, put_character};
use super::window::{Repeats, Window, byte_count, printable};

mirage_runtime::flags!(Opt {
    Canonical: "-C, --canonical" => "show bytes in hexadecimal and as text",
    Octal: "-b, --one-byte-octal" => "show bytes in octal",
    Characters: "-c, --one-byte-char" => "show bytes as characters",
    DecimalPairs: "-d, --two-bytes-decimal" => "show pairs of bytes in decimal",
    OctalPairs: "-o, --two-bytes-octal" => "show pairs of bytes in octal",
    HexPairs: "-x, --two-bytes-hex" => "show pairs of bytes in hexadecimal",
    Format: "-e, --format=FORMAT" => "show each block as FORMAT says, such as '16/1 \"%02x\" \"\\n\"'",
    FormatFile: "-f, --format-file=FILE" => "read formats from FILE",
    Length: "-n, --length=COUNT" => "show only COUNT bytes",
    Skip: "-s, --skip=COUNT" => "start COUNT bytes in",
    All: "-v, --no-squeezing" => "do not replace repeated lines with *",
});

pub(super) static HEXDUMP: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new(
        "hexdump",
        "Show files in hexadecimal or other forms.",
        "[OPTION]... [FILE]...",
        run,
    )
};

const CANONICAL: [&str; 3] = [
    r#""%08.8_Ax\n""#,
    r#""%08.8_ax  " 8/1 "%02x " "  " 8/1 "%02x ""#,
    r#""  |" 16/1 "%_p" "|\n""#,
];

/// The most that a format may read or print for one block.
const LARGEST: usize = 1 << 20;

enum Piece {
    Text(Vec<u8>),
    /// A conversion, the letter after its `_` if it has one, and how many bytes it reads.
    Field(Spec, u8, usize),
}

/// A quoted format, and how many times it is applied.
struct Unit {
    times: Option<usize>,
    pieces: Vec<Piece>,
}

impl Unit {
    fn size(&self) -> usize {
        self.pieces
            .iter()
            .map(|piece| if let Piece::Field(.., size) = piece { *size } else { 0 })
            .sum()
    }

    fn total(&self) -> usize {
        self.size().saturating_mul(self.times.unwrap_or(1))
    }

    /// Whether it is printed once, after all the input.
    fn is_final(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Field(_, b'A', _)))
    }

    fn parse(text: &mut &[u8]) -> Option<Self> {
        let (counts, rest) = text.split_once_str("\"")?;
        let end = (0..rest.len()).find(|&at| rest[at] == b'"' && !rest[..at].ends_with(b"\\"))?;
        *text = rest[end + 1..].trim_ascii_start();
        let count = |text: &[u8]| match text.trim_ascii() {
            b"" => Some(None),
            digits => digits
                .to_str()
                .ok()?
                .parse()
                .ok()
                .filter(|count| (1..=LARGEST).contains(count))
                .map(Some),
        };
        let (times, size) = counts.split_once_str("/").unwrap_or((counts, b""));
        let times = count(times)?;
        let size = count(size)?;
        let mut format = Vec::new();
        let mut pieces = Vec::new();
        unescape(&mut format, &rest[..end], Dialect::Format);
        let mut format = &format[..];
        while let Some((before, after)) = format.split_once_str("%") {
            let (mut spec, length) = Spec::parse(after);
            format = &after[length..];
            let special =
                if spec.conversion == Some(b'_') { *format.split_off_first()? } else { 0 };
            if matches!(special, b'a' | b'A') {
                spec.conversion =
                    Some(*format.split_off_first().filter(|radix| b"dox".contains(radix))?);
            }
            let size = match (special, spec.conversion?, size) {
                (b'a' | b'A', ..) => 0,
                (b'c' | b'p' | b'u', _, None | Some(1)) | (0, b'c', None | Some(1)) => 1,
                (0, b'd' | b'i' | b'o' | b'u' | b'x' | b'X', None | Some(1 | 2 | 4 | 8)) => {
                    size.unwrap_or(4)
                }
                (0, b'e' | b'E' | b'f' | b'g' | b'G', None | Some(4 | 8)) => size.unwrap_or(8),
                (0, b's', _) => size.or(spec.precision)?,
                _ => return None,
            };
            pieces.extend([Piece::Text(before.to_vec()), Piece::Field(spec, special, size)]);
        }
        pieces.push(Piece::Text(format.to_vec()));
        let room = pieces.iter().map(|piece| match piece {
            Piece::Text(text) => text.len(),
            Piece::Field(spec, ..) => spec.width + spec.precision.unwrap_or(0) + 1,
        });
        (room.sum::<usize>().checked_mul(times.unwrap_or(1))? <= LARGEST)
            .then_some(Self { times, pieces })
    }

    /// Prints it for the bytes of `block` from `at`, and moves `at` past them.
    fn show(&self, block: &[u8], at: &mut usize, start: u64, out: &mut Vec<u8>) {
        let times = self.times.unwrap_or(1);
        for time in 1..=times {
            for (index, piece) in self.pieces.iter().enumerate() {
                match piece {
                    Piece::Text(text) => {
                        let is_last = times > 1 && time == times && index + 1 == self.pieces.len();
                        let trimmed = is_last && text.last().is_some_and(u8::is_ascii_whitespace);
                        out.extend_from_slice(&text[..text.len() - usize::from(trimmed)]);
                    }
                    Piece::Field(spec, b'A', _) => spec.write_unsigned(out, start),
                    Piece::Field(spec, ..) if *at >= block.len() => spec.write_padded(out, b""),
                    Piece::Field(spec, b'a', _) => spec.write_unsigned(out, start + *at as u64),
                    Piece::Field(spec, special, size) => {
                        field(spec, *special, &block[*at..block.len().min(*at + size)], *size, out);
                        *at += size;
                    }
                }
            }
        }
    }
}

/// Prints an item of `size` bytes, of which the input may have only the first few.
fn field(spec: &Spec, special: u8, bytes: &[u8], size: usize, out: &mut Vec<u8>) {
    let value = bytes.iter().take(8).rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    let byte = value as u8;
    let spare = 64 - 8 * size.min(8);
    match (special, spec.conversion.unwrap_or_default()) {
        (b'p', _) => spec.write_padded(out, &[printable(byte)]),
        (b'c', _) => {
            let mut text = Vec::new();
            put_character(&mut text, byte);
            spec.write_padded(out, &text);
        }
        (b'u', _) => match byte {
            b'\n' => spec.write_padded(out, b"lf"),
            ..b' ' => spec.write_padded(out, CONTROL_NAMES[usize::from(byte)].as_bytes()),
            0x7f => spec.write_padded(out, b"del"),
            0x80.. => Spec { conversion: Some(b'x'), ..*spec }.write_unsigned(out, value),
            _ => spec.write_padded(out, bytes),
        },
        (_, b'c') => spec.write_padded(out, bytes),
        (_, b's') => spec.write_bytes(out, bytes.split_str("\0").next().unwrap_or_default()),
        (_, b'd' | b'i') => spec.write_signed(out, (value << spare).cast_signed() >> spare),
        (_, b'o' | b'u' | b'x' | b'X') => spec.write_unsigned(out, value),
        _ if size == 4 => spec.write_float(out, f32::from_bits(value as u32).into()),
        _ => spec.write_float(out, f64::from_bits(value)),
    }
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let style = |items: &str| {
        vec![br#""%07.7_Ax\n""#.to_vec(), format!(r#""%07.7_ax " {items} "\n""#).into()]
    };
    let mut texts: Vec<Vec<u8>> = Vec::new();
    for (flag, value) in args.flags() {
        let value = value.unwrap_or_default();
        texts.extend(match flag {
            Opt::Canonical => CANONICAL.map(Vec::from).to_vec(),
            Opt::Octal => style(r#"16/1 "%03o ""#),
            Opt::Characters => style(r#"16/1 "%3_c ""#),
            Opt::DecimalPairs => style(r#"8/2 "  %05u ""#),
            Opt::OctalPairs => style(r#"8/2 " %06o ""#),
            Opt::HexPairs => style(r#"8/2 "   %04x ""#),
            Opt::Format => vec![value.to_vec()],
            Opt::FormatFile => {
                let all = ctx.input(value).and_then(|mut input| input.read_all());
                let all = all.map_err(|error| error.about(value.as_bstr()))?;
                lines(&all, b'\n')
                    .filter(|line| !line.trim_ascii().starts_with(b"#"))
                    .map(Vec::from)
                    .collect()
            }
            Opt::Length | Opt::Skip | Opt::All => continue,
        });
    }
    if texts.is_empty() {
        texts = style(r#"8/2 "%04x ""#);
    }
    let parse = |text: &Vec<u8>| {
        let mut rest = text.trim_ascii();
        let units: Option<Vec<_>> =
            std::iter::from_fn(|| (!rest.is_empty()).then(|| Unit::parse(&mut rest))).collect();
        units
            .filter(|units| total(units) <= LARGEST)
            .ok_or_else(|| Error::fatal(format!("bad format {{{}}}", text.as_bstr())))
    };
    let mut formats = texts.iter().map(parse).collect::<Result<Vec<_>>>()?;
    let width = formats.iter().map(|units| total(units)).max().unwrap_or(0);
    for units in &mut formats {
        let spare = width - total(units);
        if let Some(last) = units.last_mut().filter(|last| last.times.is_none() && last.size() > 0)
        {
            last.times = Some(1 + spare / last.size());
        }
    }
    let count = |flag| {
        let invalid = |text: &[u8]| Error::fatal(format!("invalid count '{}'", text.as_bstr()));
        args.value(flag).map(|text| byte_count(text).ok_or_else(|| invalid(text))).transpose()
    };
    let skip = count(Opt::Skip)?.unwrap_or(0);
    let all = args.has(Opt::All);
    let mut window = Window::new(args.inputs(), skip, count(Opt::Length)?);
    let mut repeats = Repeats::default();
    let mut start = skip;
    if width > 0 {
        window.rows(ctx, width, |block, out| {
            if all || !repeats.hide(block, out) {
                for units in &formats {
                    let mut at = 0;
                    units
                        .iter()
                        .take_while(|unit| !unit.is_final())
                        .for_each(|unit| unit.show(block, &mut at, start, out));
                }
            }
            start += block.len() as u64;
        })?;
    }
    if let Some(unit) = formats.iter().flatten().rfind(|unit| unit.is_final())
        && let end @ 1.. = start - window.skip
    {
        ctx.stdout.with(|out| unit.show(&[], &mut 0, end, out))?;
    }
    Ok(ctx.status())
}

fn total(units: &[Unit]) -> usize {
    units.iter().map(Unit::total).fold(0, usize::saturating_add)
}
