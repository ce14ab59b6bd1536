//! The table that maps the bytes of one set to those of another.

use mirage_runtime::{Error, Result};

use super::set::{Item, Run, Set};

/// The flags that change how two sets are matched up.
#[derive(Clone, Copy)]
pub(super) struct Matching {
    pub(super) complement: bool,
    pub(super) truncate: bool,
}

fn check_target(to: &Set) -> Result<()> {
    let message = if to.fill_count() > 1 {
        "only one [c*] repeat construct may appear in string2"
    } else if to.items.iter().any(|item| matches!(item, Item::Equivalent(_))) {
        "[=c=] expressions may not appear in string2 when translating"
    } else if to.items.iter().any(|item| item.is_class() && !item.is_case()) {
        "when translating, the only character classes that may appear in\nstring2 are 'upper' and 'lower'"
    } else {
        return Ok(());
    };
    Err(Error::fatal(message))
}

/// Makes `to` at least `length` long, unless the first set is to be cut instead.
fn lengthen(to: &mut Set, length: u64, matching: Matching) -> Result<()> {
    let missing = length.saturating_sub(to.length());
    for item in &mut to.items {
        if let Item::Repeat(byte, 0) = *item {
            *item = Item::Repeat(byte, missing);
            return Ok(());
        }
    }
    if missing == 0 || matching.truncate {
        return Ok(());
    }
    let last_byte = match to.items.last() {
        Some(&(Item::Range(_, byte) | Item::Repeat(byte, _))) => byte,
        Some(_) => {
            return Err(Error::fatal(
                "when translating with string1 longer than string2,\nthe latter string must not end with a character class",
            ));
        }
        None => return Err(Error::fatal("when not truncating set1, string2 must be non-empty")),
    };
    to.items.push(Item::Repeat(last_byte, missing));
    Ok(())
}

/// Where each `[:upper:]` and `[:lower:]` starts.
fn case_offsets(set: &Set) -> Vec<u64> {
    let mut offsets = Vec::new();
    let mut offset = 0u64;
    for item in &set.items {
        if item.is_case() {
            offsets.push(offset);
        }
        offset = offset.saturating_add(item.length());
    }
    offsets
}

/// A case in the second set must stand opposite a case in the first.
fn check_cases_align(from: &Set, to: &Set) -> Result<()> {
    let allowed = case_offsets(from);
    let length = from.length();
    if case_offsets(to).iter().any(|offset| *offset <= length && !allowed.contains(offset)) {
        return Err(Error::fatal("misaligned [:upper:] and/or [:lower:] construct"));
    }
    Ok(())
}

fn check_maps_to_one_byte(from: &Set, to: &Set) -> Result<()> {
    let targets = to.members().iter().filter(|&&is_member| is_member).count();
    if targets != 1 || to.length() != from.length() {
        return Err(Error::fatal(
            "when translating with complemented character classes,\nstring2 must map all characters in the domain to one",
        ));
    }
    Ok(())
}

fn pair_up(from: &Set, to: &Set) -> [u8; 256] {
    let mut table = std::array::from_fn(|byte| byte as u8);
    let mut targets = to.runs();
    let mut target = Run { byte: 0, count: 0 };
    for mut source in from.runs() {
        while source.count > 0 {
            if target.count == 0 {
                let Some(next) = targets.next() else { return table };
                target = next;
            }
            let shared = source.count.min(target.count);
            source.count -= shared;
            target.count -= shared;
            table[usize::from(source.byte)] = target.byte;
        }
    }
    table
}

/// What each byte becomes. `to` is left as long as it had to be made.
pub(super) fn table(from: &Set, to: &mut Set, matching: Matching) -> Result<[u8; 256]> {
    let has_class = from.items.iter().any(|item| item.is_class());
    let complement = from.complement();
    let from = if matching.complement { &complement } else { from };
    check_target(to)?;
    lengthen(to, from.length(), matching)?;
    if !matching.complement {
        check_cases_align(from, to)?;
    } else if has_class {
        check_maps_to_one_byte(from, to)?;
    }
    Ok(pair_up(from, to))
}
