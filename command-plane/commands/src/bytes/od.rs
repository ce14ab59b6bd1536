//! `od`: dump files in octal and other forms.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Cost, Error, Result};

use super::od_type::{Type, put_character};
use super::window::{Repeats, Window, byte_count, printable, put_digits};

mirage_runtime::flags!(Opt {
    Radix: "-A, --address-radix=RADIX" => "show offsets in d(ecimal), o(ctal), x (hex) or n(ot at all)",
    Endian: "--endian=ORDER" => "read items as big or little endian",
    Skip: "-j, --skip-bytes=BYTES" => "skip BYTES first",
    Length: "-N, --read-bytes=BYTES" => "dump at most BYTES",
    Strings: "-S BYTES; --strings[=BYTES]" => "show only NUL-ended strings of at least BYTES",
    Format: "-t, --format=TYPE" => "a, c, or d, f, o, u, x with a size; a z adds the text",
    Duplicates: "-v, --output-duplicates" => "do not replace repeated lines with *",
    Width: "-w, --width[=BYTES]" => "BYTES on a line; 32 if not given",
    Named: "-a" => "as -t a",
    OctalBytes: "-b" => "as -t o1",
    Characters: "-c" => "as -t c",
    UnsignedShorts: "-d" => "as -t u2",
    Floats: "-f" => "as -t fF",
    Ints: "-i" => "as -t dI",
    Longs: "-l" => "as -t dL",
    OctalShorts: "-o" => "as -t o2",
    Shorts: "-s" => "as -t d2",
    HexShorts: "-x, -h" => "as -t x2",
});

pub(super) static OD: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    differences: &["There are no long doubles (`-t fL`), and no traditional offset operands."],
    ..Command::new("od", "Dump files in octal and other forms.", "[OPTION]... [FILE]...", run)
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Radix {
    Decimal,
    Octal,
    Hex,
    None,
}

impl Radix {
    fn put(self, offset: u64, out: &mut Vec<u8>) {
        match self {
            Self::Decimal => out.extend_from_slice(format!("{offset:07}").as_bytes()),
            Self::Octal => put_digits(out, offset, 3, 7),
            Self::Hex => put_digits(out, offset, 4, 6),
            Self::None => {}
        }
    }

    fn width(self) -> usize {
        match self {
            Self::Decimal | Self::Octal => 7,
            Self::Hex => 6,
            Self::None => 0,
        }
    }
}

struct Layout {
    types: Vec<Type>,
    radix: Radix,
    big_endian: bool,
    /// The bytes in a row.
    width: usize,
    /// The columns of the widest type's row. The others spread out to match it.
    columns: usize,
}

impl Layout {
    fn put_row(&self, offset: u64, row: &[u8], item: &mut Vec<u8>, out: &mut Vec<u8>) {
        for (index, kind) in self.types.iter().enumerate() {
            match index {
                0 => self.radix.put(offset, out),
                _ => out.resize(out.len() + self.radix.width(), b' '),
            }
            let start = out.len();
            let items = self.width / kind.size;
            for (place, bytes) in row.chunks(kind.size).enumerate() {
                let mut word = [0; 8];
                word[..bytes.len()].copy_from_slice(bytes);
                if self.big_endian {
                    word[..kind.size].reverse();
                }
                item.clear();
                kind.show(u64::from_le_bytes(word), item);
                let end = start + (self.columns * (place + 1)).div_ceil(items);
                out.resize(end - item.len(), b' ');
                out.extend_from_slice(item);
            }
            if kind.with_text {
                let blank = (self.width - row.len()) / kind.size;
                out.resize(out.len() + self.columns * blank / items, b' ');
                out.extend_from_slice(b"  >");
                out.extend(row.iter().copied().map(printable));
                out.push(b'<');
            }
            out.push(b'\n');
        }
    }
}

fn types(args: &Args<Opt>) -> Result<Vec<Type>> {
    let mut types = Vec::new();
    for (flag, value) in args.flags() {
        let text: &[u8] = match flag {
            Opt::Format => value.unwrap_or_default(),
            Opt::Named => b"a",
            Opt::OctalBytes => b"o1",
            Opt::Characters => b"c",
            Opt::UnsignedShorts => b"u2",
            Opt::Floats => b"fF",
            Opt::Ints => b"dI",
            Opt::Longs => b"dL",
            Opt::OctalShorts => b"o2",
            Opt::Shorts => b"d2",
            Opt::HexShorts => b"x2",
            _ => continue,
        };
        let invalid = || Error::fatal(format_args!("invalid type string '{}'", text.as_bstr()));
        types.extend(Type::parse(text).ok_or_else(invalid)?);
    }
    Ok(if types.is_empty() { Type::parse(b"o2").unwrap_or_default() } else { types })
}

/// The value of a flag that takes a count, or `bare` if it was given without one.
fn count(args: &Args<Opt>, flag: Opt, name: &str, bare: u64) -> Result<Option<u64>> {
    let Some((_, value)) = args.flags().rfind(|(id, _)| *id == flag) else { return Ok(None) };
    let Some(text) = value else { return Ok(Some(bare)) };
    let invalid = || Error::fatal(format_args!("invalid {name} argument '{}'", text.as_bstr()));
    byte_count(text).map(Some).ok_or_else(invalid)
}

fn layout(ctx: &mut Context<'_>, args: &Args<Opt>) -> Result<Layout> {
    let radix = match args.value(Opt::Radix) {
        None | Some([b'o', ..]) => Radix::Octal,
        Some([b'd', ..]) => Radix::Decimal,
        Some([b'x', ..]) => Radix::Hex,
        Some([b'n', ..]) => Radix::None,
        Some(other) => {
            return Err(Error::fatal(format_args!(
                "invalid output address radix '{}'; it must be one character from [doxn]",
                other.as_bstr()
            )));
        }
    };
    let big_endian = match args.value(Opt::Endian) {
        None | Some(b"little") => false,
        Some(b"big") => true,
        Some(other) => {
            let other = other.as_bstr();
            return Err(Error::fatal(format_args!("invalid argument '{other}' for '--endian'")));
        }
    };
    let types = types(args)?;
    let unit = types.iter().map(|kind| kind.size).max().unwrap_or(1);
    let mut width = count(args, Opt::Width, "-w", 32)?.unwrap_or(16) as usize;
    if width == 0 || !width.is_multiple_of(unit) {
        ctx.warn(format_args!("warning: invalid width {width}; using {unit} instead"))?;
        width = unit;
    }
    // No type takes more than eight columns for a byte.
    ctx.budget.reserve(width.saturating_mul(8 * types.len()))?;
    let columns = types.iter().map(|kind| (kind.width() + 1) * (width / kind.size)).max();
    Ok(Layout { columns: columns.unwrap_or(0), types, radix, big_endian, width })
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let layout = layout(ctx, &args)?;
    let mut offset = count(&args, Opt::Skip, "-j", 0)?.unwrap_or(0);
    let mut window = Window::new(args.inputs(), offset, count(&args, Opt::Length, "-N", 0)?);
    let shortest = count(&args, Opt::Strings, "-S", 3)?;
    if let Some(shortest) = shortest {
        strings(ctx, &mut window, layout.radix, offset, shortest)?;
    } else {
        let mut repeats = (!args.has(Opt::Duplicates)).then(Repeats::default);
        let mut item = Vec::new();
        window.rows(ctx, layout.width, |row, out| {
            if !repeats.as_mut().is_some_and(|repeats| repeats.hide(row, out)) {
                layout.put_row(offset, row, &mut item, out);
            }
            offset += row.len() as u64;
        })?;
    }
    if window.opened && window.skip > 0 {
        return Err(Error::fatal("cannot skip past end of combined input"));
    }
    if window.opened && layout.radix != Radix::None && shortest.is_none() {
        ctx.stdout.with(|out| layout.radix.put(offset, out))?;
        ctx.stdout.put(b"\n")?;
    }
    Ok(ctx.status())
}

fn strings(
    ctx: &mut Context<'_>,
    window: &mut Window<'_>,
    radix: Radix,
    mut offset: u64,
    shortest: u64,
) -> Result<()> {
    let mut text = Vec::new();
    window.rows(ctx, 1, |row, out| {
        if printable(row[0]) == row[0] {
            text.push(row[0]);
        } else {
            if row[0] == 0 && text.len() as u64 >= shortest {
                radix.put(offset - text.len() as u64, out);
                out.extend((radix != Radix::None).then_some(b' '));
                text.iter().for_each(|&byte| put_character(out, byte));
                out.push(b'\n');
            }
            text.clear();
        }
        offset += 1;
    })
}
