//! The tables that two sets make, and their use.

use mirage_format::quote_value;
use mirage_runtime::{Command, Context, Error, Order, Result, flags};

use super::set::{Item, parse};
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

fn members(set: &[Item]) -> [bool; 256] {
    let mut table = [false; 256];
    for (byte, _) in set.iter().flat_map(|item| item.runs()) {
        table[usize::from(byte)] = true;
    }
    table
}

fn length(set: &[Item]) -> u64 {
    set.iter().map(|item| item.length()).fold(0, u64::saturating_add)
}

fn fills(set: &[Item]) -> usize {
    set.iter().filter(|item| matches!(item, Item::Repeat(_, 0))).count()
}

fn refuse_if(wrong: bool, message: &str) -> Result<()> {
    if wrong { Err(Error::fatal(message)) } else { Ok(()) }
}

/// Where `[:upper:]` and `[:lower:]` start.
fn case_offsets(set: &[Item]) -> Vec<u64> {
    let mut next = 0u64;
    let offsets = set.iter().filter_map(|item| {
        let offset = next;
        next = next.saturating_add(item.length());
        item.is_case().then_some(offset)
    });
    offsets.collect()
}

/// Makes `to` as long as `from`, unless `truncate` says otherwise.
fn extend(to: &mut Vec<Item>, from: &[Item], truncate: bool) -> Result<()> {
    refuse_if(fills(to) > 1, "only one [c*] repeat construct may appear in string2")?;
    refuse_if(
        to.iter().any(|item| matches!(item, Item::Equivalent(_))),
        "[=c=] expressions may not appear in string2 when translating",
    )?;
    refuse_if(
        to.iter().any(|item| matches!(item, Item::Class(_)) && !item.is_case()),
        "when translating, the only character classes that may appear in\nstring2 are 'upper' and 'lower'",
    )?;
    let missing = length(from).saturating_sub(length(to));
    match (to.iter().position(|item| matches!(item, Item::Repeat(_, 0))), to.last()) {
        (Some(at), _) => {
            if let Item::Repeat(_, count) = &mut to[at] {
                *count = missing;
            }
        }
        _ if missing == 0 || truncate => {}
        (_, Some(&(Item::Range(_, byte) | Item::Repeat(byte, _)))) => {
            to.push(Item::Repeat(byte, missing))
        }
        (_, Some(_)) => {
            return Err(Error::fatal(
                "when translating with string1 longer than string2,\nthe latter string must not end with a character class",
            ));
        }
        (_, None) => {
            return Err(Error::fatal("when not truncating set1, string2 must be non-empty"));
        }
    }
    Ok(())
}

fn translation(from: &[Item], to: &[Item]) -> [u8; 256] {
    let mut table = std::array::from_fn(|byte| byte as u8);
    let mut targets = to.iter().flat_map(|item| item.runs());
    let mut target = (0, 0);
    for (byte, mut count) in from.iter().flat_map(|item| item.runs()) {
        while count > 0 {
            if target.1 == 0 {
                let Some(next) = targets.next() else { return table };
                target = next;
            }
            let step = count.min(target.1);
            count -= step;
            target.1 -= step;
            table[usize::from(byte)] = target.0;
        }
    }
    table
}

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

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    let delete = args.has(Opt::Delete);
    let squeeze = args.has(Opt::Squeeze);
    let operands = args.operands();
    at_most(&operands, if delete && !squeeze { 1 } else { 2 })?;
    let mut warnings = Vec::new();
    let (mut from, mut to) = match operands[..] {
        [] => return Err(Error::fatal("missing operand")),
        [only] if delete == squeeze => {
            let what = if delete { "both deleting and squeezing repeats" } else { "translating" };
            let only = quote_value(only);
            return Err(Error::fatal(format!(
                "missing operand after {only}\nTwo strings must be given when {what}."
            )));
        }
        [only] => (parse(only, &mut warnings)?, None),
        [first, second, ..] => (parse(first, &mut warnings)?, Some(parse(second, &mut warnings)?)),
    };
    warnings.into_iter().try_for_each(|warning| cx.warn(warning))?;
    refuse_if(fills(&from) > 0, "the [c*] repeat construct may not appear in string1")?;
    let complement = args.has(Opt::Complement);
    let has_class = from.iter().any(|i| matches!(i, Item::Class(_)));
    if complement {
        let others = (0..=u8::MAX).zip(members(&from)).filter(|&(_, member)| !member);
        from = others.map(|(byte, _)| Item::Range(byte, byte)).collect();
    }
    let mut table = None;
    match &mut to {
        Some(to) if delete => {
            refuse_if(
                fills(to) > 0,
                "the [c*] construct may appear in string2 only when translating",
            )?;
        }
        Some(to) => {
            extend(to, &from, args.has(Opt::Truncate))?;
            let starts = case_offsets(&from);
            let end = length(&from);
            refuse_if(
                !complement && case_offsets(to).iter().any(|at| *at <= end && !starts.contains(at)),
                "misaligned [:upper:] and/or [:lower:] construct",
            )?;
            let targets = members(to).iter().filter(|&&member| member).count();
            refuse_if(
                complement && has_class && (targets != 1 || length(to) != end),
                "when translating with complemented character classes,\nstring2 must map all characters in the domain to one",
            )?;
            table = Some(translation(&from, to));
        }
        None => {}
    }
    let deleted = members(&from);
    let squeezed = members(to.as_ref().unwrap_or(&from));
    let mut input = cx.stdin();
    let mut previous = u16::MAX;
    while let Some(chunk) = input.chunk().map_err(|error| error.about("read error"))? {
        let mut bytes = match &table {
            Some(table) => chunk.iter().map(|&byte| table[usize::from(byte)]).collect(),
            None => Vec::from(chunk),
        };
        if delete {
            compact(&mut bytes, |byte| !deleted[usize::from(byte)]);
        }
        if squeeze {
            compact(&mut bytes, |byte| {
                let repeats = std::mem::replace(&mut previous, byte.into()) == u16::from(byte);
                !(repeats & squeezed[usize::from(byte)])
            });
        }
        cx.stdout.send(bytes.into())?;
    }
    Ok(0)
}
