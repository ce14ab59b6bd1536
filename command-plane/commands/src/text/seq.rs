//! `seq`.

use std::ops::AddAssign;

use mirage_format::{Extended, Spec, parse_integer};
use mirage_runtime::{Command, Context, Cost, Error, Order, Output, Result, flags};
use num_bigint::BigInt;

use super::values::{invalid, one_conversion, split_while};

flags!(Opt {
    Format: "-f, --format=FORMAT" => "a printf format with one floating-point conversion",
    Separator: "-s, --separator=TEXT" => "put TEXT between the numbers, not a newline",
    EqualWidth: "-w, --equal-width" => "pad with zeros to one width",
});

pub(super) static SEQ: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    order: Order::FlagsFirst,
    ..Command::new("seq", "Print a series of numbers.", "[OPTION]... [FIRST [STEP]] LAST", run)
};

/// An operand, and how it was written.
struct Number {
    value: Extended,
    /// The width before the point, and the digits after it. A hexadecimal float has neither.
    shape: Option<(usize, usize)>,
}

impl Number {
    fn parse(text: &[u8]) -> Result<Self> {
        let (value, length) = Extended::parse(text);
        if length == 0 || length < text.len() {
            return Err(invalid("invalid floating point argument", text));
        }
        if value.is_nan() {
            return Err(invalid("invalid ‘not-a-number’ argument", text));
        }
        let text = split_while(text, |byte| byte.is_ascii_whitespace() || byte == b'+').1;
        let has = |bytes: &[u8]| text.iter().any(|byte| bytes.contains(byte));
        if has(b"xX") || !value.is_finite() {
            return Ok(Self { value, shape: (!has(b".p")).then_some((0, 0)) });
        }
        let (mantissa, exponent) = split_while(text, |byte| !b"eE".contains(&byte));
        let exponent = parse_integer(exponent.get(1..).unwrap_or_default(), 10).signed();
        let exponent = exponent.unwrap_or_else(|nearest| nearest).clamp(-5000, 5000) as isize;
        let (whole, fraction) = split_while(mantissa, |byte| byte != b'.');
        let width = whole.len().max(1 + usize::from(value.is_sign_negative()));
        let digits = fraction.len().saturating_sub(1).saturating_add_signed(-exponent);
        Ok(Self { value, shape: Some((width + exponent.max(0) as usize, digits)) })
    }
}

#[derive(Default)]
struct Format {
    before: Vec<u8>,
    spec: Spec,
    after: Vec<u8>,
}

impl Format {
    fn parse(text: &[u8]) -> Result<Self> {
        let (before, spec, after) = one_conversion(text, b"aefgAEFG")?;
        Ok(Self { before, spec, after })
    }

    fn fitting(first: &Number, step: &Number, last: &Number, equal_width: bool) -> Self {
        let spec = match (first.shape, step.shape, last.shape) {
            (Some(first), Some(step), Some(last)) => {
                let digits = first.1.max(step.1);
                let width = first.0.max(last.0) + digits + usize::from(digits > 0);
                let width = if equal_width { width } else { 0 };
                Spec { zero: true, width, ..Spec::new(b'f', Some(digits)) }
            }
            _ => Spec::new(b'g', None),
        };
        Self { spec, ..Self::default() }
    }
}

/// Writes items with a separator between them and a newline after the last.
struct Series<'a> {
    out: &'a mut Output,
    separator: &'a [u8],
    started: bool,
}

impl Series<'_> {
    #[inline]
    fn item(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.out.with(|out| {
            match (std::mem::replace(&mut self.started, true), self.separator) {
                (false, _) => {}
                (_, &[byte]) => out.push(byte),
                (_, text) => out.extend_from_slice(text),
            }
            write(out);
        })
    }

    fn integers<T: PartialOrd + Default + for<'a> AddAssign<&'a T>>(
        &mut self,
        [mut next, step, last]: [T; 3],
        write: impl Fn(&mut Vec<u8>, &T),
    ) -> Result<()> {
        let rising = step > T::default();
        while if rising { next <= last } else { next >= last } {
            self.item(|out| write(out, &next))?;
            next += &step;
        }
        Ok(())
    }

    fn floats(&mut self, [first, step, last]: [Extended; 3], format: &Format) -> Result<()> {
        let mut digits = Vec::new();
        let mut previous = Vec::new();
        for index in 0.. {
            let value = if index == 0 { first } else { first + Extended::from(index) * step };
            let past = if step.is_sign_negative() { value < last } else { value > last };
            std::mem::swap(&mut digits, &mut previous);
            digits.clear();
            format.spec.write_extended(&mut digits, value);
            // Rounding may carry the last number just past the end, though it prints as the end.
            if past && (index == 0 || digits == previous || Extended::parse(&digits).0 != last) {
                break;
            }
            self.item(|out| {
                out.extend([&format.before, &digits, &format.after].into_iter().flatten())
            })?;
            if past {
                break;
            }
        }
        Ok(())
    }
}

/// The three operands, if all are written as plain integers.
fn integers(texts: [&[u8]; 3]) -> Option<[BigInt; 3]> {
    let [first, step, last] = texts.map(|text| {
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        let plain = digits.iter().all(u8::is_ascii_digit) && !text.starts_with(b"-0");
        BigInt::parse_bytes(text, 10).filter(|_| plain)
    });
    Some([first?, step?, last?])
}

/// Puts `--` before a negative number, which would otherwise be read as flags.
fn protect_negatives(args: &mut Vec<Vec<u8>>) {
    let mut index = 0;
    while let Some([b'-', word @ ..]) = args.get(index).map(Vec::as_slice) {
        index += match word {
            [] | b"-" => return,
            [b'0'..=b'9' | b'.', ..] => return args.insert(index, b"--".to_vec()),
            [b'-', b'f' | b's', ..] if !word.contains(&b'=') => 2,
            _ if matches!(split_while(word, |letter| letter == b'w').1, b"f" | b"s") => 2,
            _ => 1,
        };
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    protect_negatives(&mut cx.args);
    let args = cx.parse::<Opt>()?;
    super::operands::at_most(&args.operands(), 3)?;
    let texts: [&[u8]; 3] = match args.operands()[..] {
        [last] => [b"1", b"1", last],
        [first, last] => [first, b"1", last],
        [first, step, last] => [first, step, last],
        _ => return Err(Error::fatal("missing operand")),
    };
    let given = args.value(Opt::Format).map(Format::parse).transpose()?;
    if given.is_some() && args.has(Opt::EqualWidth) {
        let message = "format string may not be specified when printing equal width strings";
        return Err(Error::fatal(message));
    }
    let [first, step, last] = texts.map(Number::parse);
    let first = first?;
    let step = step?;
    let last = last?;
    if step.value == Extended::from(0) {
        return Err(invalid("invalid Zero increment value", texts[1]));
    }
    let exact = integers(texts).filter(|_| given.is_none());
    let format = given.unwrap_or(Format::fitting(&first, &step, &last, args.has(Opt::EqualWidth)));
    cx.budget.reserve(format.spec.room())?;
    let separator = args.value(Opt::Separator).unwrap_or(b"\n");
    let mut series = Series { out: &mut cx.stdout, separator, started: false };
    let spec = Spec { precision: None, ..format.spec };
    // Two of these can be added without overflow.
    let small = |big: &BigInt| i64::try_from(big).ok().filter(|n| n.unsigned_abs() < 1 << 62);
    match exact {
        None => series.floats([first.value, step.value, last.value], &format),
        Some(exact) => match exact.each_ref().map(small) {
            [Some(a), Some(b), Some(c)] if spec.width == 0 => {
                series.integers([a, b, c], |out, &n| {
                    out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes());
                })
            }
            [Some(a), Some(b), Some(c)] => {
                series.integers([a, b, c], |out, &n| spec.write_signed(out, n))
            }
            _ => series.integers(exact, |out, n| {
                spec.write_digits(out, *n < BigInt::ZERO, n.magnitude().to_string().as_bytes());
            }),
        },
    }?;
    if series.started {
        cx.stdout.put(b"\n")?;
    }
    Ok(0)
}
