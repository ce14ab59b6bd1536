//! `seq`.

use std::ops::AddAssign;

use mirage_format::{Extended, Spec, parse_integer};
use mirage_runtime::{Command, Context, Cost, Error, Order, Output, Result, flags};
use num_bigint::BigInt;

use super::number_format::NumberFormat;
use super::operands::at_most;
use super::values::{invalid, split_while};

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

/// The three operands, in one form or another.
struct Bounds<T> {
    first: T,
    step: T,
    last: T,
}

impl<T> Bounds<T> {
    /// Converts all three, unless one of them cannot be converted.
    fn try_map<U>(&self, convert: impl Fn(&T) -> Option<U>) -> Option<Bounds<U>> {
        Some(Bounds {
            first: convert(&self.first)?,
            step: convert(&self.step)?,
            last: convert(&self.last)?,
        })
    }
}

/// How much room a number takes when it is written without an exponent.
#[derive(Clone, Copy, Default)]
struct Shape {
    /// The width before the point.
    whole: usize,
    decimals: usize,
}

impl Shape {
    /// The shape of `value`, which was written as `text`. A hexadecimal float has none.
    fn of(text: &[u8], value: Extended) -> Option<Self> {
        let (_, text) = split_while(text, |byte| byte.is_ascii_whitespace() || byte == b'+');
        let has_any = |bytes: &[u8]| text.iter().any(|byte| bytes.contains(byte));
        if has_any(b"xX") || !value.is_finite() {
            return if has_any(b".p") { None } else { Some(Self::default()) };
        }
        let (mantissa, exponent) = split_while(text, |byte| !b"eE".contains(&byte));
        let exponent = parse_integer(exponent.get(1..).unwrap_or_default(), 10).signed();
        let exponent = exponent.unwrap_or_else(|nearest| nearest).clamp(-5000, 5000) as isize;
        let (whole, fraction) = split_while(mantissa, |byte| byte != b'.');
        let least_whole = if value.is_sign_negative() { "-0".len() } else { "0".len() };
        Some(Self {
            whole: whole.len().max(least_whole) + exponent.max(0) as usize,
            decimals: fraction.len().saturating_sub(1).saturating_add_signed(-exponent),
        })
    }
}

/// An operand, and how it was written.
struct Number {
    value: Extended,
    shape: Option<Shape>,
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
        Ok(Self { value, shape: Shape::of(text, value) })
    }
}

/// The conversion that writes numbers as the operands were written.
fn fitting_spec(numbers: &Bounds<Number>, equal_width: bool) -> Spec {
    let Some(Bounds { first, step, last }) = numbers.try_map(|number| number.shape) else {
        return Spec::new(b'g', None);
    };
    let decimals = first.decimals.max(step.decimals);
    let mut spec = Spec { zero: true, ..Spec::new(b'f', Some(decimals)) };
    if equal_width {
        let point = usize::from(decimals > 0);
        spec.width = first.whole.max(last.whole) + point + decimals;
    }
    spec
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
            match self.separator {
                _ if !self.started => self.started = true,
                // One byte is much cheaper to push than to copy.
                &[byte] => out.push(byte),
                text => out.extend_from_slice(text),
            }
            write(out);
        })
    }

    fn integers<T: PartialOrd + Default + for<'a> AddAssign<&'a T>>(
        &mut self,
        bounds: Bounds<T>,
        write: impl Fn(&mut Vec<u8>, &T),
    ) -> Result<()> {
        let Bounds { first: mut next, step, last } = bounds;
        let rising = step > T::default();
        while if rising { next <= last } else { next >= last } {
            self.item(|out| write(out, &next))?;
            next += &step;
        }
        Ok(())
    }

    /// Prints integers of any size, by the quickest way that is exact.
    fn exact_integers(&mut self, bounds: Bounds<BigInt>, spec: Spec) -> Result<()> {
        match bounds.try_map(small_integer) {
            Some(small) if spec.width == 0 => self.integers(small, |out, &number| {
                out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            }),
            Some(small) => self.integers(small, |out, &number| spec.write_signed(out, number)),
            None => self.integers(bounds, |out, number| {
                let digits = number.magnitude().to_string();
                spec.write_digits(out, *number < BigInt::ZERO, digits.as_bytes());
            }),
        }
    }

    fn floats(&mut self, numbers: &Bounds<Number>, format: &NumberFormat) -> Result<()> {
        let first = numbers.first.value;
        let step = numbers.step.value;
        let last = numbers.last.value;
        let mut digits = Vec::new();
        let mut previous = Vec::new();
        for index in 0.. {
            let value = if index == 0 { first } else { first + Extended::from(index) * step };
            let past = if step.is_sign_negative() { value < last } else { value > last };
            std::mem::swap(&mut digits, &mut previous);
            digits.clear();
            format.spec.write_extended(&mut digits, value);
            // Rounding may carry the last number just past the end, though it prints as the end.
            if past {
                let (printed_value, _) = Extended::parse(&digits);
                if index == 0 || digits == previous || printed_value != last {
                    break;
                }
            }
            self.item(|out| {
                out.extend_from_slice(&format.before);
                out.extend_from_slice(&digits);
                out.extend_from_slice(&format.after);
            })?;
            if past {
                break;
            }
        }
        Ok(())
    }
}

/// The value of an operand that is written as a plain integer.
fn plain_integer(text: &[u8]) -> Option<BigInt> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    if text.starts_with(b"-0") || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    BigInt::parse_bytes(text, 10)
}

/// `number`, if it is so small that two such can be added without overflow.
fn small_integer(number: &BigInt) -> Option<i64> {
    let number = i64::try_from(number).ok()?;
    (number.unsigned_abs() < 1 << 62).then_some(number)
}

/// Whether the flags in `word`, which lacks its first dash, take the next argument as a value.
fn takes_next_argument(word: &[u8]) -> bool {
    if let [b'-', b'f' | b's', ..] = word {
        return !word.contains(&b'=');
    }
    let (_, others) = split_while(word, |letter| letter == b'w');
    others == b"f" || others == b"s"
}

/// Puts `--` before a negative number, which would otherwise be read as flags.
fn protect_negatives(args: &mut Vec<Vec<u8>>) {
    let mut index = 0;
    while let Some([b'-', word @ ..]) = args.get(index).map(Vec::as_slice) {
        index += match word {
            [] | b"-" => return,
            [b'0'..=b'9' | b'.', ..] => return args.insert(index, b"--".to_vec()),
            _ if takes_next_argument(word) => 2,
            _ => 1,
        };
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    protect_negatives(&mut cx.args);
    let args = cx.parse::<Opt>()?;
    at_most(&args.operands(), 3)?;
    let texts: Bounds<&[u8]> = match args.operands()[..] {
        [last] => Bounds { first: b"1", step: b"1", last },
        [first, last] => Bounds { first, step: b"1", last },
        [first, step, last] => Bounds { first, step, last },
        _ => return Err(Error::fatal("missing operand")),
    };
    let given_format = match args.value(Opt::Format) {
        Some(text) => Some(NumberFormat::parse(text, b"aefgAEFG")?),
        None => None,
    };
    let equal_width = args.has(Opt::EqualWidth);
    if given_format.is_some() && equal_width {
        let message = "format string may not be specified when printing equal width strings";
        return Err(Error::fatal(message));
    }
    let numbers = Bounds {
        first: Number::parse(texts.first)?,
        step: Number::parse(texts.step)?,
        last: Number::parse(texts.last)?,
    };
    if numbers.step.value == Extended::ZERO {
        return Err(invalid("invalid Zero increment value", texts.step));
    }
    let format = given_format.unwrap_or_else(|| NumberFormat {
        spec: fitting_spec(&numbers, equal_width),
        ..NumberFormat::default()
    });
    cx.budget.reserve(format.spec.room())?;
    let separator = args.value(Opt::Separator).unwrap_or(b"\n");
    let mut series = Series { out: &mut cx.stdout, separator, started: false };
    if !args.has(Opt::Format)
        && let Some(integers) = texts.try_map(|text| plain_integer(text))
    {
        series.exact_integers(integers, Spec { precision: None, ..format.spec })?;
    } else {
        series.floats(&numbers, &format)?;
    }
    if series.started {
        cx.stdout.put(b"\n")?;
    }
    Ok(0)
}
