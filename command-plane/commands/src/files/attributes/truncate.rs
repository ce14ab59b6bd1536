//! `truncate`.

use mirage_format::{parse_size, quote_always, quote_value};
use mirage_runtime::{
    Args, Attributes, Command, Context, Cost, Errno, Error, Files, Follow, OpenMode, Result,
};

use crate::files::metadata::{self, BLOCK};
use crate::files::report::{Doing, for_each_operand};

mirage_runtime::flags!(Opt {
    NoCreate: "-c, --no-create" => "make no files",
    Blocks: "-o, --io-blocks" => "SIZE counts blocks of 4 KiB",
    Reference: "-r, --reference=FILE" => "start from FILE's size",
    Size: "-s, --size=SIZE" => "the size; +N and -N change it, <N and >N bound it, /N and %N round it",
});

pub(crate) static TRUNCATE: Command = Command {
    flags: Opt::FLAGS,
    cost: Cost::Cheap,
    ..Command::new("truncate", "Cut files, or pad them with zeros.", "OPTION... FILE...", run)
};

#[derive(Clone, Copy)]
enum Operator {
    Set,
    Grow,
    Shrink,
    AtMost,
    AtLeast,
    RoundDown,
    RoundUp,
}

/// The value of `--size`.
struct Resize {
    operator: Operator,
    amount: u64,
}

impl Resize {
    fn parse(args: &Args<Opt>) -> Result<Self> {
        let has_reference = args.has(Opt::Reference);
        let (operator, text) = match args.value(Opt::Size).map(<[u8]>::trim_ascii_start) {
            Some([b'+', rest @ ..]) => (Operator::Grow, rest),
            Some([b'-', rest @ ..]) => (Operator::Shrink, rest),
            Some([b'<', rest @ ..]) => (Operator::AtMost, rest),
            Some([b'>', rest @ ..]) => (Operator::AtLeast, rest),
            Some([b'/', rest @ ..]) => (Operator::RoundDown, rest),
            Some([b'%', rest @ ..]) => (Operator::RoundUp, rest),
            Some(_) if has_reference => {
                return Err(Error::fatal(
                    "you must specify a relative ‘--size’ with ‘--reference’",
                ));
            }
            Some(text) => (Operator::Set, text),
            None if has_reference => return Ok(Self { operator: Operator::Grow, amount: 0 }),
            None => return Err(Error::fatal("you must specify either ‘--size’ or ‘--reference’")),
        };
        let unit = if args.has(Opt::Blocks) { BLOCK } else { 1 };
        let Some(amount) = parse_size(text).ok().and_then(|amount| amount.checked_mul(unit)) else {
            return Err(Error::fatal(format!("Invalid number: {}", quote_value(text))));
        };
        if amount == 0 && matches!(operator, Operator::RoundDown | Operator::RoundUp) {
            return Err(Error::fatal("division by zero"));
        }
        Ok(Self { operator, amount })
    }

    /// The new size, unless it would overflow.
    fn apply(&self, old: u64) -> Option<u64> {
        let amount = self.amount;
        match self.operator {
            Operator::Set => Some(amount),
            Operator::Grow => old.checked_add(amount),
            Operator::Shrink => Some(old.saturating_sub(amount)),
            Operator::AtMost => Some(old.min(amount)),
            Operator::AtLeast => Some(old.max(amount)),
            Operator::RoundDown => Some(old - old.checked_rem(amount)?),
            Operator::RoundUp => old.checked_next_multiple_of(amount),
        }
    }
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let resize = Resize::parse(&args)?;
    let mut reference_size = None;
    if let Some(name) = args.value(Opt::Reference) {
        let stat = ctx.files.stat(name, Follow::Yes);
        let stat = stat.doing(|| format!("cannot stat {}", quote_always(name)))?;
        reference_size = Some(metadata::size(&stat));
    }
    let creates = !args.has(Opt::NoCreate);
    for_each_operand(ctx, &args.operands(), |ctx, name| {
        let old = open(ctx.files, name, creates);
        let old = old.doing(|| format!("cannot open {} for writing", quote_always(name)))?;
        let Some(old) = old else { return Ok(()) };
        let truncating = || format!("failed to truncate {}", quote_always(name));
        let Some(size) = resize.apply(reference_size.unwrap_or(old)) else {
            return Err(Errno::FileTooLarge.into()).doing(truncating);
        };
        let attributes = Attributes { size: Some(size), ..Attributes::default() };
        ctx.files.set_attributes(name, Follow::Yes, attributes).doing(truncating)
    })
}

/// The size of a file. One that is missing is made if `creates`, and otherwise has no size.
fn open(files: &Files, name: &[u8], creates: bool) -> Result<Option<u64>> {
    match files.find(name, Follow::Yes)? {
        Some(stat) if stat.is_dir() => Err(Errno::IsADirectory.into()),
        Some(stat) => Ok(Some(metadata::size(&stat))),
        None if creates => {
            files.open(name, OpenMode::Append)?.close()?;
            Ok(Some(0))
        }
        None => Ok(None),
    }
}
