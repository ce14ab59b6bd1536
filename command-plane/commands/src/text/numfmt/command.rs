//! The flags of `numfmt`, and its work on the fields of each line.

use std::ops::Range;

use bstr::ByteSlice;
use mirage_format::{Extended, Spec, parse_size, quote_value};
use mirage_runtime::{Args, Command, Context, Error, Result, flags};

use super::number::{Conversion, LETTERS, Round, Scale};
use crate::text::list::{Counted, parse_list};
use crate::text::number_format::NumberFormat;
use crate::text::operands::each_line;
use crate::text::values::{choice, count, invalid, line_end, signed, skip_blanks, skip_field};

flags!(Opt {
    Delimiter: "-d, --delimiter=BYTE" => "fields end at BYTE, not at blanks",
    Field: "--field=LIST" => "change these fields (1)",
    Format: "--format=FORMAT" => "a printf format with one %f",
    From: "--from=UNIT" => "read suffixes: none, auto, si, iec or iec-i",
    FromUnit: "--from-unit=N" => "multiply by N",
    Grouping: "--grouping" => "has no effect in the C.UTF-8 locale",
    Header: "--header[=N]" => "pass the first N lines (1) unchanged",
    Invalid: "--invalid=MODE" => "on a bad number: abort, fail, warn or ignore",
    Padding: "--padding=N" => "pad to N columns; on the right if N is negative",
    Round: "--round=METHOD" => "up, down, from-zero (usual), towards-zero or nearest",
    Suffix: "--suffix=TEXT" => "accept TEXT after a number, and print it",
    To: "--to=UNIT" => "write suffixes: none, si, iec or iec-i",
    ToUnit: "--to-unit=N" => "divide by N",
    Zero: "-z, --zero-terminated" => "lines end with NUL",
});

pub(in crate::text) static NUMFMT: Command = Command {
    flags: Opt::FLAGS,
    differences: &[
        "There is no --debug.",
        "Text between `%%` and the conversion of --format is printed whole, where GNU's numfmt drops its end.",
    ],
    ..Command::new(
        "numfmt",
        "Convert numbers to and from forms such as 1.5K.",
        "[OPTION]... [NUMBER]...",
        run,
    )
};

/// The exit status after a bad number.
const BAD_NUMBER: u8 = 2;

#[derive(Clone, Copy, PartialEq)]
enum OnInvalid {
    Abort,
    Fail,
    Warn,
    Ignore,
}

/// The first of these is only for `--from`.
const SCALES: [(&str, Scale); 5] = [
    ("auto", Scale::Auto),
    ("none", Scale::None),
    ("si", Scale::Si),
    ("iec", Scale::Iec),
    ("iec-i", Scale::IecWithI),
];

const ROUNDINGS: [(&str, Round); 5] = [
    ("up", Round::Up),
    ("down", Round::Down),
    ("from-zero", Round::FromZero),
    ("towards-zero", Round::TowardsZero),
    ("nearest", Round::Nearest),
];

const REACTIONS: [(&str, OnInvalid); 4] = [
    ("abort", OnInvalid::Abort),
    ("fail", OnInvalid::Fail),
    ("warn", OnInvalid::Warn),
    ("ignore", OnInvalid::Ignore),
];

/// Reads the size of a unit. Here `K` is 1000 and `Ki` 1024, as `KB` and `KiB` are elsewhere.
fn unit_size(text: &[u8]) -> Result<Extended> {
    let mut spelled_out = text.to_vec();
    if text.last().is_some_and(|last| *last == b'i' || LETTERS.contains(last)) {
        spelled_out.push(b'B');
    }
    match parse_size(&spelled_out) {
        Ok(size @ 1..) => Ok(size.into()),
        _ => Err(invalid("invalid unit size", text)),
    }
}

/// How numbers are padded with spaces. A width in the format wins over `--padding`.
fn padding(args: &Args<Opt>, spec: Spec) -> Result<Spec> {
    let mut padding = Spec::default();
    if let Some(text) = args.value(Opt::Padding) {
        match signed(text, "") {
            Ok(width) if width != 0 => padding.set_width(width),
            _ => return Err(Error::fatal(format!("invalid padding value {}", quote_value(text)))),
        }
    }
    if spec.width > 0 && (spec.left || !spec.zero) {
        padding = Spec { precision: None, ..spec };
    }
    Ok(padding)
}

struct Converter<'a> {
    conversion: Conversion,
    on_invalid: OnInvalid,
    suffix: &'a [u8],
    format: NumberFormat,
    padding: Spec,
    fields: Vec<Range<usize>>,
    delimiter: Option<u8>,
}

impl<'a> Converter<'a> {
    fn new(args: &'a Args<Opt>) -> Result<Self> {
        let value = |flag, usual: &'static str| args.value(flag).unwrap_or(usual.as_bytes());
        let mut format = NumberFormat::parse(value(Opt::Format, "%f"), b"f")?;
        // GNU's numfmt prints what follows the conversion as it was written.
        format.after = format.after.replace("%", "%%");
        if format.spec.plus || format.spec.alternate {
            return Err(Error::fatal(format_args!(
                "invalid format {}, directive must be %[0]['][-][N][.][N]f",
                quote_value(value(Opt::Format, ""))
            )));
        }
        if args.values(Opt::Field).count() > 1 {
            return Err(Error::fatal("multiple field specifications"));
        }
        let padding = padding(args, format.spec)?;
        let conversion = Conversion {
            from: choice("--from", value(Opt::From, "none"), &SCALES)?,
            to: choice("--to", value(Opt::To, "none"), &SCALES[1..])?,
            from_unit: unit_size(value(Opt::FromUnit, "1"))?,
            to_unit: unit_size(value(Opt::ToUnit, "1"))?,
            round: choice("--round", value(Opt::Round, "from-zero"), &ROUNDINGS)?,
            spec: format.spec,
        };
        let on_invalid = choice("--invalid", value(Opt::Invalid, "abort"), &REACTIONS)?;
        let fields = match value(Opt::Field, "1") {
            b"-" => parse_list(b"1-", Counted::Fields)?,
            list => parse_list(list, Counted::Fields)?,
        };
        let delimiter = match args.value(Opt::Delimiter) {
            None => None,
            Some([]) => Some(0),
            Some(&[byte]) => Some(byte),
            Some(_) => return Err(Error::fatal("the delimiter must be a single character")),
        };
        let suffix = value(Opt::Suffix, "");
        Ok(Self { conversion, on_invalid, suffix, format, padding, fields, delimiter })
    }

    fn report_bad_number(&self, cx: &mut Context<'_>, message: &str) -> Result<()> {
        match self.on_invalid {
            OnInvalid::Abort => {
                cx.warn(message)?;
                Err(Error::Exit(BAD_NUMBER))
            }
            OnInvalid::Fail => cx.fail(message),
            OnInvalid::Warn => cx.warn(message),
            OnInvalid::Ignore => Ok(()),
        }
    }

    fn print_field(&self, cx: &mut Context<'_>, index: usize, field: &[u8]) -> Result<()> {
        if !self.fields.iter().any(|range| range.contains(&index)) {
            return cx.stdout.put(field);
        }
        let text = match field.strip_suffix(self.suffix) {
            None | Some([]) => field,
            Some(text) => text,
        };
        let number = skip_blanks(text);
        let mut converted = match self.conversion.convert(number) {
            Ok(converted) => converted,
            Err(message) => {
                self.report_bad_number(cx, &message)?;
                return cx.stdout.put(text);
            }
        };
        converted.extend_from_slice(self.suffix);
        let mut padding = self.padding;
        // A column of a table keeps its width.
        let is_in_table = self.delimiter.is_none() && (index > 0 || number.len() < text.len());
        if is_in_table && padding.width == 0 {
            padding.width = text.len();
        }
        cx.stdout.put(&self.format.before)?;
        cx.stdout.with(|out| padding.write_padded(out, &converted))?;
        cx.stdout.put(&self.format.after)
    }

    /// Prints a line without its end.
    fn print_line(&self, cx: &mut Context<'_>, mut line: &[u8]) -> Result<()> {
        for index in 0.. {
            let length = match self.delimiter {
                Some(delimiter) => memchr::memchr(delimiter, line).unwrap_or(line.len()),
                None => line.len() - skip_field(line).len(),
            };
            self.print_field(cx, index, &line[..length])?;
            if length == line.len() {
                break;
            }
            cx.stdout.put(&[self.delimiter.unwrap_or(b' ')])?;
            line = &line[length + 1..];
        }
        Ok(())
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let converter = Converter::new(&args)?;
    let end = line_end(args.has(Opt::Zero));
    let scales = converter.conversion.to != Scale::None;
    if args.has(Opt::Grouping) && (scales || args.has(Opt::Format)) {
        return Err(Error::fatal("grouping cannot be combined with --to or --format"));
    }
    cx.budget.reserve(converter.format.spec.room() + converter.padding.room())?;
    let mut header_lines = match args.value(Opt::Header) {
        Some(text) => count(text, 1, "invalid header value")?,
        None => u64::from(args.has(Opt::Header)),
    };
    let numbers = args.operands();
    for number in &numbers {
        converter.print_line(cx, number)?;
        cx.stdout.put(&[end])?;
    }
    if numbers.is_empty() {
        each_line(&mut cx.stdin(), end, |line, ended| {
            if header_lines > 0 {
                header_lines -= 1;
                cx.stdout.put(line)?;
            } else {
                converter.print_line(cx, line)?;
            }
            if ended { cx.stdout.put(&[end]) } else { Ok(()) }
        })?;
    }
    Ok(if cx.status() == 0 { 0 } else { BAD_NUMBER })
}
