//! `truncate`.

use mirage_format::{parse_size, quote_always, quote_value};
use mirage_runtime::{Attributes, Command, Context, Cost, Errno, Error, Follow, OpenMode, Result};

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

fn resized(old: u64, operator: u8, amount: u64) -> Option<u64> {
    match operator {
        b'+' => old.checked_add(amount),
        b'-' => Some(old.saturating_sub(amount)),
        b'<' => Some(old.min(amount)),
        b'>' => Some(old.max(amount)),
        b'/' => Some(old - old.checked_rem(amount)?),
        b'%' => old.checked_next_multiple_of(amount),
        _ => Some(amount),
    }
}

fn run(ctx: &mut Context<'_>) -> Result<u8> {
    let args = ctx.parse::<Opt>()?;
    let reference = args.value(Opt::Reference);
    let (operator, text) = match args.value(Opt::Size).map(<[u8]>::trim_ascii_start) {
        Some([operator @ (b'+' | b'-' | b'<' | b'>' | b'/' | b'%'), rest @ ..]) => {
            (*operator, rest)
        }
        Some(_) if reference.is_some() => {
            return Err(Error::fatal("you must specify a relative ‘--size’ with ‘--reference’"));
        }
        Some(text) => (b'=', text),
        None if reference.is_some() => (b'+', &b"0"[..]),
        None => return Err(Error::fatal("you must specify either ‘--size’ or ‘--reference’")),
    };
    let unit = if args.has(Opt::Blocks) { BLOCK } else { 1 };
    let amount = parse_size(text).ok().and_then(|amount| amount.checked_mul(unit));
    let amount =
        amount.ok_or_else(|| Error::fatal(format!("Invalid number: {}", quote_value(text))))?;
    if amount == 0 && matches!(operator, b'/' | b'%') {
        return Err(Error::fatal("division by zero"));
    }
    let base = reference.map(|name| {
        ctx.files.stat(name, Follow::Yes).doing(|| format!("cannot stat {}", quote_always(name)))
    });
    let base = base.transpose()?.map(|stat| metadata::size(&stat));
    for_each_operand(ctx, &args.operands(), |ctx, name| {
        let files = ctx.files;
        let old = files.find(name, Follow::Yes).and_then(|found| match found {
            Some(stat) if stat.is_dir() => Err(Errno::IsADirectory.into()),
            Some(stat) => Ok(Some(metadata::size(&stat))),
            None if args.has(Opt::NoCreate) => Ok(None),
            None => files.open(name, OpenMode::Append)?.close().map(|()| Some(0)),
        });
        let old = old.doing(|| format!("cannot open {} for writing", quote_always(name)))?;
        let Some(old) = old else { return Ok(()) };
        let set = match resized(base.unwrap_or(old), operator, amount) {
            None => Err(Errno::FileTooLarge.into()),
            size => files.set_attributes(
                name,
                Follow::Yes,
                Attributes { size, ..Attributes::default() },
            ),
        };
        set.doing(|| format!("failed to truncate {}", quote_always(name)))
    })
}
