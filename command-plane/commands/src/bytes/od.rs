//! `od`: dump files in octal and other forms.

use bstr::ByteSlice;
use mirage_runtime::{Args, Command, Context, Cost, Error, Result};

use super::od_operands::Operands;
use super::od_type::Type;
use super::window::{Repeats, Window, byte_count, printable, put_digits};

mirage_runtime::flags!(pub(super) Opt {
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
    Longs: "-l, -I, -L" => "as -t dL",
    OctalShorts: "-o, -B" => "as -t o2",
    Shorts: "-s" => "as -t d2",
    HexShorts: "-x, -h" => "as -t x2",
    UnsignedInts: "-D" => "as -t u4",
    Doubles: "-F, -e" => "as -t fD",
    OctalInts: "-O" => "as -t o4",
    HexInts: "-X, -H" => "as -t x4",
    Traditional: "--traditional" => "take the operands as [FILE] [OFFSET [LABEL]]",
});

pub(super) static OD: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Partial,
    differences: &["There are no long doubles (`-t fL`)."],
    ..Command::new(
        "od",
        "Dump files in octal and other forms.",
        "[OPTION]... [FILE]...\n[OPTION]... [FILE] [+]OFFSET[.][b]",
        run,
    )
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

/// What stands at the start of a row.
#[derive(Clone, Copy)]
struct Addresses {
    radix: Radix,
    /// What is added to an offset to give its label, if labels are shown.
    label_shift: Option<u64>,
}

impl Addresses {
    fn put(self, offset: u64, out: &mut Vec<u8>) {
        self.radix.put(offset, out);
        let Some(shift) = self.label_shift else { return };
        if self.radix == Radix::None {
            // As in GNU's od, the offset then takes the label's place.
            out.push(b'(');
            Radix::Octal.put(offset, out);
        } else {
            out.extend_from_slice(b" (");
            self.radix.put(offset.wrapping_add(shift), out);
        }
        out.push(b')');
    }

    fn are_shown(self) -> bool {
        self.radix != Radix::None || self.label_shift.is_some()
    }

    /// How far the lines of a row's later types are indented.
    fn indent(self) -> usize {
        match self.radix {
            Radix::None if self.are_shown() => Radix::Octal.width(),
            radix => radix.width(),
        }
    }
}

struct Layout {
    types: Vec<Type>,
    addresses: Addresses,
    big_endian: bool,
    /// The bytes in a row.
    width: usize,
    /// The columns of the widest type's row. The others spread out to match it.
    columns: usize,
}

impl Layout {
    /// Adds a line for each type. `item` is scratch space.
    fn put_row(&self, offset: u64, row: &[u8], item: &mut Vec<u8>, out: &mut Vec<u8>) {
        for (index, kind) in self.types.iter().enumerate() {
            if index == 0 {
                self.addresses.put(offset, out);
            } else {
                out.resize(out.len() + self.addresses.indent(), b' ');
            }
            let start = out.len();
            let items = self.width / kind.size;
            for (place, bytes) in row.chunks(kind.size).enumerate() {
                item.clear();
                kind.show(self.value(bytes, kind.size), item);
                let end = start + (self.columns * (place + 1)).div_ceil(items);
                out.resize(end - item.len(), b' ');
                out.extend_from_slice(item);
            }
            if kind.with_text {
                let missing_items = (self.width - row.len()) / kind.size;
                out.resize(out.len() + self.columns * missing_items / items, b' ');
                out.extend_from_slice(b"  >");
                out.extend(row.iter().copied().map(printable));
                out.push(b'<');
            }
            out.push(b'\n');
        }
    }

    /// The bits of an item of `size` bytes. Those that the input lacks are zeros.
    #[inline]
    fn value(&self, bytes: &[u8], size: usize) -> u64 {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        if self.big_endian {
            word[..size].reverse();
        }
        u64::from_le_bytes(word)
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
            Opt::UnsignedInts => b"u4",
            Opt::Doubles => b"fD",
            Opt::OctalInts => b"o4",
            Opt::HexInts => b"x4",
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
    let addresses = Addresses { radix, label_shift: None };
    Ok(Layout { columns: columns.unwrap_or(0), types, addresses, big_endian, width })
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let mut layout = layout(ctx, &args)?;
    let operands = Operands::new(&args)?;
    let skip = count(&args, Opt::Skip, "-j", 0)?;
    let start = operands.offset.or(skip).unwrap_or(0);
    layout.addresses.label_shift = operands.label.map(|label| label.wrapping_sub(start));
    let addresses = layout.addresses;
    let mut window = Window::new(operands.names, start, count(&args, Opt::Length, "-N", 0)?);
    let mut end = None;
    match count(&args, Opt::Strings, "-S", 3)? {
        Some(min_length) => dump_strings(ctx, &mut window, addresses, min_length)?,
        None => end = Some(dump_rows(ctx, &mut window, &layout, !args.has(Opt::Duplicates))?),
    }
    if !window.opened {
        return Ok(ctx.status());
    }
    if window.skip > 0 {
        return Err(Error::fatal("cannot skip past end of combined input"));
    }
    if let Some(end) = end
        && addresses.are_shown()
    {
        ctx.stdout.with(|out| addresses.put(end, out))?;
        ctx.stdout.put(b"\n")?;
    }
    Ok(ctx.status())
}

/// Prints the rows, and gives the offset of their end.
fn dump_rows(
    ctx: &mut Context<'_>,
    window: &mut Window<'_>,
    layout: &Layout,
    hides_repeats: bool,
) -> Result<u64> {
    let mut offset = window.skip;
    let mut repeats = Repeats::default();
    let mut item = Vec::new();
    window.rows(ctx, layout.width, |row, out| {
        let is_hidden = hides_repeats && repeats.hide(row, out);
        if !is_hidden {
            layout.put_row(offset, row, &mut item, out);
        }
        offset += row.len() as u64;
    })?;
    Ok(offset)
}

fn dump_strings(
    ctx: &mut Context<'_>,
    window: &mut Window<'_>,
    addresses: Addresses,
    min_length: u64,
) -> Result<()> {
    let mut offset = window.skip;
    let mut text = Vec::new();
    window.rows(ctx, 1, |row, out| {
        let byte = row[0];
        if printable(byte) == byte {
            text.push(byte);
        } else {
            if byte == 0 && text.len() as u64 >= min_length {
                if addresses.are_shown() {
                    addresses.put(offset - text.len() as u64, out);
                    out.push(b' ');
                }
                out.extend_from_slice(&text);
                out.push(b'\n');
            }
            text.clear();
        }
        offset += 1;
    })
}
