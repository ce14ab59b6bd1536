//! `date`.

use bstr::ByteSlice;
use jiff::{Timestamp, ZonedDateTime};
use mirage_format::{parse_date, quote_if_needed, quote_value, strftime, strftime_room, time_zone};
use mirage_runtime::{Args, Command, Context, Cost, Error, Follow, Result, flags, lines};

use super::identity::refuse_extra;

flags!(Opt {
    Date: "-d, --date=STRING" => "print the time that STRING describes",
    File: "-f, --file=DATEFILE" => "as --date, for each line of DATEFILE",
    Iso: "-I, --iso-8601[=FMT]" => "ISO 8601, to the date, hours, minutes, seconds or ns",
    Email: "-R, --rfc-email, --rfc-2822, --rfc-822" => "RFC 5322",
    Rfc3339: "--rfc-3339=FMT" => "RFC 3339, to the date, seconds or ns",
    Reference: "-r, --reference=FILE" => "print when FILE was last changed",
    Utc: "-u, --utc, --universal" => "use UTC",
});

pub(super) static DATE: Command = Command {
    cost: Cost::Cheap,
    flags: Opt::FLAGS,
    differences: &["The clock cannot be set.", "Years run from -9999 to 9999."],
    ..Command::new("date", "Print a date and time.", "[OPTION]... [+FORMAT]", date)
};

const ISO: &[(&str, &str)] = &[
    ("date", "%Y-%m-%d"),
    ("hours", "%Y-%m-%dT%H%:z"),
    ("minutes", "%Y-%m-%dT%H:%M%:z"),
    ("seconds", "%Y-%m-%dT%H:%M:%S%:z"),
    ("ns", "%Y-%m-%dT%H:%M:%S,%N%:z"),
];
const RFC_3339: &[(&str, &str)] =
    &[("date", "%Y-%m-%d"), ("seconds", "%Y-%m-%d %H:%M:%S%:z"), ("ns", "%Y-%m-%d %H:%M:%S.%N%:z")];

/// The format among `forms` whose name starts with `precision`.
fn standard(forms: &[(&str, &'static str)], flag: &str, precision: &[u8]) -> Result<&'static str> {
    match forms.iter().find(|(name, _)| name.as_bytes().starts_with(precision)) {
        Some((_, format)) if !precision.is_empty() => Ok(format),
        _ => Err(Error::fatal(format!("invalid argument {} for ‘{flag}’", quote_value(precision)))),
    }
}

fn chosen_format(args: &Args<Opt>) -> Result<&[u8]> {
    let mut formats = Vec::new();
    for (flag, value) in args.flags() {
        formats.push(str::as_bytes(match flag {
            Opt::Iso => standard(ISO, "--iso-8601", value.unwrap_or(b"date"))?,
            Opt::Rfc3339 => standard(RFC_3339, "--rfc-3339", value.unwrap_or_default())?,
            Opt::Email => "%a, %d %b %Y %H:%M:%S %z",
            _ => continue,
        }));
    }
    if let [operand, rest @ ..] = &args.operands()[..] {
        refuse_extra(rest)?;
        formats.push(operand.strip_prefix(b"+").ok_or_else(|| {
            let shown = quote_value(operand);
            Error::fatal(format!(
                "the argument {shown} lacks a leading '+'; the clock cannot be set"
            ))
        })?);
    }
    match formats[..] {
        [] => Ok(b"%a %b %e %H:%M:%S %Z %Y"),
        [format] => Ok(format),
        _ => Err(Error::fatal("multiple output formats specified")),
    }
}

fn print(cx: &mut Context<'_>, format: &[u8], time: &ZonedDateTime) -> Result<()> {
    cx.budget.reserve(strftime_room(format))?;
    cx.stdout.with(|out| strftime(out, format, time))?;
    cx.stdout.put(b"\n")
}

fn print_described(
    cx: &mut Context<'_>,
    format: &[u8],
    text: &[u8],
    now: &ZonedDateTime,
) -> Result<()> {
    match parse_date(text, now) {
        Some(time) => print(cx, format, &time),
        None => cx.fail(format_args!("invalid date {}", quote_value(text))),
    }
}

fn date(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let format = chosen_format(&args)?;
    let zone_name = if args.has(Opt::Utc) { None } else { cx.shell.variable("TZ") };
    let zone = time_zone(zone_name.as_deref());
    let now = Timestamp::now().to_zoned_datetime(zone.clone());
    match [Opt::Date, Opt::File, Opt::Reference].map(|source| args.value(source)) {
        [None, None, None] => print(cx, format, &now)?,
        [Some(text), None, None] => print_described(cx, format, text, &now)?,
        [None, Some(name), None] => {
            let mut input = cx.input(name).map_err(|error| error.about(quote_if_needed(name)))?;
            while let Some(block) = input.block(b'\n')? {
                for line in lines(&block, b'\n') {
                    print_described(cx, format, line.trim_end(), &now)?;
                }
            }
        }
        [None, None, Some(name)] => {
            let stat = cx.files.stat(name, Follow::Yes);
            let modified = stat.map_err(|error| error.about(quote_if_needed(name)))?.modified;
            print(cx, format, &modified.unwrap_or_default().to_zoned_datetime(zone))?;
        }
        _ => {
            return Err(Error::fatal(
                "the options to specify dates for printing are mutually exclusive",
            ));
        }
    }
    Ok(cx.status())
}
