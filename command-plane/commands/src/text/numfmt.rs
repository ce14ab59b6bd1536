//! `numfmt`.

use std::ops::Range;

use bstr::ByteSlice;
use mirage_format::{Extended, Spec, parse_size, quote_value};
use mirage_runtime::{Args, Command, Context, Error, Result, flags};

use super::list::{Counted, parse_list};
use super::operands::each_line;
use super::values::{
    choice, count, invalid, is_blank, line_end, one_conversion, signed, split_while,
};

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

pub(super) static NUMFMT: Command = Command {
    flags: Opt::FLAGS,
    differences: &["There is no --debug."],
    ..Command::new(
        "numfmt",
        "Convert numbers to and from forms such as 1.5K.",
        "[OPTION]... [NUMBER]...",
        run,
    )
};

const LETTERS: &[u8] = b"KMGTPEZY";

#[derive(Clone, Copy, PartialEq)]
enum Scale {
    None,
    Auto,
    Si,
    Iec,
    IecWithI,
}

#[derive(Clone, Copy, PartialEq)]
enum Round {
    Up,
    Down,
    FromZero,
    TowardsZero,
    Nearest,
}

#[derive(Clone, Copy, PartialEq)]
enum OnInvalid {
    Abort,
    Fail,
    Warn,
    Ignore,
}

fn power(base: u64, exponent: usize) -> Extended {
    (0..exponent.min(5000)).fold(1.into(), |product, _| product * base.into())
}

impl Round {
    fn to_digits(self, value: Extended, digits: usize) -> Extended {
        let unit = power(10, digits);
        let negative = value.is_sign_negative();
        let exact = value.abs() * unit;
        let whole = exact.trunc();
        let rest = exact - exact.trunc();
        let away = match self {
            Self::Up => !negative,
            Self::Down => negative,
            Self::FromZero => true,
            Self::TowardsZero => false,
            Self::Nearest => rest + rest >= 1.into(),
        };
        let rounded = (whole + u64::from(away && whole != exact).into()) / unit;
        if negative && rounded != 0.into() { -rounded } else { rounded }
    }
}

struct Converter<'a> {
    from: Scale,
    to: Scale,
    units: (Extended, Extended),
    round: Round,
    on_invalid: OnInvalid,
    suffix: &'a [u8],
    format: (Vec<u8>, Spec, Vec<u8>),
    padding: Spec,
    fields: Vec<Range<usize>>,
    delimiter: Option<u8>,
}

impl<'a> Converter<'a> {
    fn new(args: &'a Args<Opt>) -> Result<Self> {
        let value = |flag, usual: &'static str| args.value(flag).unwrap_or(usual.as_bytes());
        let scales = [
            ("auto", Scale::Auto),
            ("none", Scale::None),
            ("si", Scale::Si),
            ("iec", Scale::Iec),
            ("iec-i", Scale::IecWithI),
        ];
        let rounds = [
            ("up", Round::Up),
            ("down", Round::Down),
            ("from-zero", Round::FromZero),
            ("towards-zero", Round::TowardsZero),
            ("nearest", Round::Nearest),
        ];
        let modes = [
            ("abort", OnInvalid::Abort),
            ("fail", OnInvalid::Fail),
            ("warn", OnInvalid::Warn),
            ("ignore", OnInvalid::Ignore),
        ];
        let unit = |flag| {
            let text = value(flag, "1");
            let size = parse_size(
                &[
                    text,
                    if text.ends_with(b"i") || LETTERS.iter().any(|l| text.last() == Some(l)) {
                        b"B"
                    } else {
                        b""
                    },
                ]
                .concat(),
            );
            size.ok()
                .filter(|&size| size > 0)
                .map(Extended::from)
                .ok_or_else(|| invalid("invalid unit size", text))
        };
        let format = one_conversion(value(Opt::Format, "%f"), b"f")?;
        let mut padding = Spec::default();
        if let Some(text) = args.value(Opt::Padding) {
            let width = signed(text, "").ok().filter(|&width| width != 0);
            padding.set_width(width.ok_or_else(|| {
                Error::fatal(format!("invalid padding value {}", quote_value(text)))
            })?);
        }
        if format.1.width > 0 && (format.1.left || !format.1.zero) {
            padding = Spec { precision: None, ..format.1 };
        }
        Ok(Self {
            from: choice("--from", value(Opt::From, "none"), &scales)?,
            to: choice("--to", value(Opt::To, "none"), &scales[1..])?,
            units: (unit(Opt::FromUnit)?, unit(Opt::ToUnit)?),
            round: choice("--round", value(Opt::Round, "from-zero"), &rounds)?,
            on_invalid: choice("--invalid", value(Opt::Invalid, "abort"), &modes)?,
            suffix: value(Opt::Suffix, ""),
            format,
            padding,
            fields: parse_list(
                Some(value(Opt::Field, "1")).filter(|&list| list != b"-").unwrap_or(b"1-"),
                Counted::Fields,
            )?,
            delimiter: match args.value(Opt::Delimiter) {
                Some([_, _, ..]) => {
                    return Err(Error::fatal("the delimiter must be a single character"));
                }
                text => text.map(|text| text.first().copied().unwrap_or(0)),
            },
        })
    }

    /// A number's value, and the digits that it has after its point.
    fn read(&self, text: &[u8]) -> Result<(Extended, usize), String> {
        let shown = quote_value(text);
        let digits = |text| split_while(text, |byte| byte.is_ascii_digit());
        let (whole, rest) = digits(text.strip_prefix(b"-").unwrap_or(text));
        let (fraction, rest) =
            rest.strip_prefix(b".").map(digits).map_or((None, rest), |(a, b)| (Some(a), b));
        if fraction.unwrap_or(whole).is_empty() {
            return Err(format!("invalid number: {shown}"));
        }
        if whole.trim_start_with(|c| c == '0').len() > 27 {
            return Err(format!("value too large to be converted: {shown}"));
        }
        let value = Extended::parse(&text[..text.len() - rest.len()]).0;
        let missing_i = || format!("missing 'i' suffix in input: {shown} (e.g Ki/Mi/Gi)");
        let Some((&letter, rest)) = split_while(rest, is_blank).1.split_first() else {
            let digits = fraction.map_or(0, <[u8]>::len);
            return if self.from == Scale::IecWithI {
                Err(missing_i())
            } else {
                Ok((value, digits))
            };
        };
        let exponent =
            1 + LETTERS.find_byte(letter).ok_or(format!("invalid suffix in input: {shown}"))?;
        let (base, rest) = match (self.from, rest) {
            (Scale::None, _) => {
                return Err(format!("rejecting suffix in input: {shown} (consider using --from)"));
            }
            (Scale::Auto | Scale::IecWithI, [b'i', rest @ ..]) | (Scale::Iec, rest) => (1024, rest),
            (Scale::IecWithI, _) => return Err(missing_i()),
            _ => (1000, rest),
        };
        match rest {
            [] => Ok((value * power(base, exponent), 0)),
            _ => Err(format!("invalid suffix in input {shown}: {}", quote_value(rest))),
        }
    }

    fn convert(&self, text: &[u8]) -> Result<Vec<u8>, String> {
        let (value, digits) = self.read(text)?;
        let mut value = value * self.units.0 / self.units.1;
        let asked = self.format.1.precision;
        let mut exponent = 0;
        let mut digits = asked.unwrap_or(digits);
        let (most, advice) = match self.to {
            Scale::None => (19usize.saturating_sub(digits), "consider using --to"),
            _ => (27, "cannot handle values > 999Y"),
        };
        if most == 0 || value.abs() >= power(10, most) {
            let mut shown = Vec::new();
            Spec::new(b'g', None).write_extended(&mut shown, value);
            return Err(format!("value too large to be printed: '{}' ({advice})", shown.as_bstr()));
        }
        if self.to == Scale::None {
            value = self.round.to_digits(value, digits);
        } else {
            let base = Extended::from(if self.to == Scale::Si { 1000 } else { 1024 });
            let reduce = |value: &mut Extended, exponent: &mut usize| {
                while value.abs() >= base {
                    *value = *value / base;
                    *exponent += 1;
                }
            };
            reduce(&mut value, &mut exponent);
            let kept =
                asked.map_or(usize::from(value.abs() < 10.into()), |asked| asked.min(3 * exponent));
            value = self.round.to_digits(value, kept);
            reduce(&mut value, &mut exponent);
            digits = asked.unwrap_or(usize::from(exponent > 0 && value.abs() < 10.into()));
        }
        let mut out = Vec::new();
        let Spec { zero, left, width, .. } = self.format.1;
        let width = if zero && !left { width } else { 0 };
        Spec { zero, width, ..Spec::new(b'f', Some(digits)) }.write_extended(&mut out, value);
        out.extend(exponent.checked_sub(1).and_then(|index| LETTERS.get(index)));
        out.extend((exponent > 0 && self.to == Scale::IecWithI).then_some(b'i'));
        out.extend_from_slice(self.suffix);
        Ok(out)
    }

    fn field(&self, cx: &mut Context<'_>, index: usize, text: &[u8]) -> Result<()> {
        if !self.fields.iter().any(|range| range.contains(&index)) {
            return cx.stdout.put(text);
        }
        let text = text.strip_suffix(self.suffix).filter(|rest| !rest.is_empty()).unwrap_or(text);
        let (lead, number) = split_while(text, is_blank);
        let converted = match (self.convert(number), self.on_invalid) {
            (Ok(converted), _) => converted,
            (Err(message), OnInvalid::Abort) => return cx.warn(message).and(Err(Error::Exit(2))),
            (Err(message), OnInvalid::Fail) => {
                return cx.fail(message).and_then(|()| cx.stdout.put(text));
            }
            (Err(message), OnInvalid::Warn) => {
                return cx.warn(message).and_then(|()| cx.stdout.put(text));
            }
            (Err(_), OnInvalid::Ignore) => return cx.stdout.put(text),
        };
        let mut padding = self.padding;
        // A column of a table keeps its width.
        if padding.width == 0 && self.delimiter.is_none() && (index > 0 || !lead.is_empty()) {
            padding.width = text.len();
        }
        cx.stdout.put(&self.format.0)?;
        cx.stdout.with(|out| padding.write_padded(out, &converted))?;
        cx.stdout.put(&self.format.2)
    }

    fn line(&self, cx: &mut Context<'_>, mut line: &[u8], end: Option<u8>) -> Result<()> {
        for index in 0.. {
            let rest = match self.delimiter {
                Some(delimiter) => split_while(line, |byte| byte != delimiter).1,
                None => split_while(split_while(line, is_blank).1, |byte| !is_blank(byte)).1,
            };
            self.field(cx, index, &line[..line.len() - rest.len()])?;
            let Some(rest) = rest.get(1..) else { break };
            cx.stdout.put(&[self.delimiter.unwrap_or(b' ')])?;
            line = rest;
        }
        cx.stdout.put(end.as_slice())
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let converter = Converter::new(&args)?;
    let end = line_end(args.has(Opt::Zero));
    if args.has(Opt::Grouping) && (converter.to != Scale::None || args.has(Opt::Format)) {
        return Err(Error::fatal("grouping cannot be combined with --to or --format"));
    }
    cx.budget.reserve(converter.format.1.room() + converter.padding.room())?;
    let header = args.value(Opt::Header).map(|text| count(text, 1, "invalid header value"));
    let mut header = header.transpose()?.unwrap_or(args.has(Opt::Header).into());
    args.operands().into_iter().try_for_each(|number| converter.line(cx, number, Some(end)))?;
    if args.operands().is_empty() {
        each_line(&mut cx.stdin(), end, |line, ended| match header.checked_sub(1) {
            Some(left) => {
                header = left;
                cx.stdout.put(line).and_then(|()| cx.stdout.put(ended.then_some(end).as_slice()))
            }
            None => converter.line(cx, line, ended.then_some(end)),
        })?;
    }
    Ok(2 * cx.status())
}
