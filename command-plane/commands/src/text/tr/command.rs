//! The flags of `tr`, and its work on the stream.

use mirage_format::quote_value;
use mirage_runtime::{Args, Command, Context, Error, Order, Result, flags};

use super::set::{Members, Set};
use super::translation::{self, Matching};
use crate::text::operands::at_most;

flags!(Opt {
    Complement: "-c, -C, --complement" => "use the bytes that are not in SET1",
    Delete: "-d, --delete" => "delete the bytes of SET1",
    Squeeze: "-s, --squeeze-repeats" => "print one byte for a run of the same one in the last set",
    Truncate: "-t, --truncate-set1" => "cut SET1 to the length of SET2",
});

pub(in crate::text) static TR: Command = Command {
    flags: Opt::FLAGS,
    order: Order::FlagsFirst,
    ..Command::new("tr", "Replace, squeeze or delete bytes.", "[OPTION]... SET1 [SET2]", run)
};

/// Drops the bytes that fail `keep`, with no branch for the processor to guess.
#[inline]
fn compact(bytes: &mut Vec<u8>, mut keep: impl FnMut(u8) -> bool) {
    let mut kept = 0;
    for index in 0..bytes.len() {
        let byte = bytes[index];
        bytes[kept] = byte;
        kept += usize::from(keep(byte));
    }
    bytes.truncate(kept);
}

/// What is done to the input, in this order.
struct Steps {
    translation: Option<[u8; 256]>,
    deleted: Option<Members>,
    squeezed: Option<Members>,
}

fn parse_sets(cx: &mut Context<'_>, args: &Args<Opt>) -> Result<(Set, Option<Set>)> {
    let deletes = args.has(Opt::Delete);
    let squeezes = args.has(Opt::Squeeze);
    let operands = args.operands();
    at_most(&operands, if deletes && !squeezes { 1 } else { 2 })?;
    let mut warnings = Vec::new();
    let sets = match operands[..] {
        [] => return Err(Error::fatal("missing operand")),
        [only] if deletes == squeezes => {
            let what = if deletes { "both deleting and squeezing repeats" } else { "translating" };
            let only = quote_value(only);
            return Err(Error::fatal(format!(
                "missing operand after {only}\nTwo strings must be given when {what}."
            )));
        }
        [only] => (Set::parse(only, &mut warnings)?, None),
        [first, second, ..] => {
            (Set::parse(first, &mut warnings)?, Some(Set::parse(second, &mut warnings)?))
        }
    };
    for warning in warnings {
        cx.warn(warning)?;
    }
    Ok(sets)
}

impl Steps {
    fn new(args: &Args<Opt>, first: &Set, second: Option<Set>) -> Result<Self> {
        if first.fill_count() > 0 {
            return Err(Error::fatal("the [c*] repeat construct may not appear in string1"));
        }
        let deletes = args.has(Opt::Delete);
        let matching =
            Matching { complement: args.has(Opt::Complement), truncate: args.has(Opt::Truncate) };
        let first_members =
            if matching.complement { first.complement().members() } else { first.members() };
        let mut last_members = first_members;
        let mut translation = None;
        if let Some(mut second) = second {
            if !deletes {
                translation = Some(translation::table(first, &mut second, matching)?);
            } else if second.fill_count() > 0 {
                let message = "the [c*] construct may appear in string2 only when translating";
                return Err(Error::fatal(message));
            }
            last_members = second.members();
        }
        Ok(Self {
            translation,
            deleted: deletes.then_some(first_members),
            squeezed: args.has(Opt::Squeeze).then_some(last_members),
        })
    }
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let (first, second) = parse_sets(cx, &args)?;
    let steps = Steps::new(&args, &first, second)?;
    let mut input = cx.stdin();
    // It is wider than a byte, so that it can start as none of them.
    let mut previous = u16::MAX;
    while let Some(chunk) = input.chunk().map_err(|error| error.about("read error"))? {
        let mut bytes = match &steps.translation {
            Some(table) => chunk.iter().map(|&byte| table[usize::from(byte)]).collect(),
            None => Vec::from(chunk),
        };
        if let Some(deleted) = &steps.deleted {
            compact(&mut bytes, |byte| !deleted[usize::from(byte)]);
        }
        if let Some(squeezed) = &steps.squeezed {
            compact(&mut bytes, |byte| {
                let repeats = previous == u16::from(byte);
                previous = u16::from(byte);
                !(repeats & squeezed[usize::from(byte)])
            });
        }
        cx.stdout.send(bytes.into())?;
    }
    Ok(0)
}
