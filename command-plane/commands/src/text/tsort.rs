//! `tsort`. Among the valid orders, it gives the one that GNU's does.

use std::collections::VecDeque;

use bstr::ByteSlice;
use mirage_format::quote_if_needed;
use mirage_runtime::{Budget, Command, Context, Error, Result, flags};

use super::operands::{at_most, required};
use super::values::is_blank;

flags!(Opt {});

pub(super) static TSORT: Command = Command {
    flags: Opt::FLAGS,
    ..Command::new("tsort", "Order items so that each pair is in order.", "[FILE]", run)
};

#[derive(Clone, Default)]
struct Item {
    /// The items that must come after it.
    later: Vec<usize>,
    /// How many of those that must come before it are not printed yet.
    waits_for: usize,
}

/// Follows edges backwards, among the items that are left, until one is met twice. Removes the edge
/// that closes that loop, and returns its items.
fn break_loop(items: &mut [Item], budget: &Budget) -> Result<Vec<usize>> {
    let mut trail: Vec<usize> = Vec::new();
    for index in (0..items.len()).cycle() {
        budget.check()?;
        if items[index].waits_for == 0 {
            continue;
        }
        if let Some(&last) = trail.last() {
            let Some(edge) = items[index].later.iter().rposition(|&later| later == last) else {
                continue;
            };
            if let Some(start) = trail.iter().rposition(|&seen| seen == index)
                && start > 0
            {
                items[index].later.remove(edge);
                items[last].waits_for -= 1;
                return Ok(trail.drain(start..).rev().collect());
            }
        }
        trail.push(index);
    }
    Ok(trail)
}

fn run(cx: &mut Context<'_>) -> Result<u8> {
    let args = cx.parse::<Opt>()?;
    at_most(&args.operands(), 1)?;
    let text = required(cx, args.inputs()[0])?.read_all()?;
    let file = quote_if_needed(args.inputs()[0]);
    let words: Vec<_> =
        text.split(|&byte| is_blank(byte)).filter(|word| !word.is_empty()).collect();
    let (pairs, []) = words.as_chunks::<2>() else {
        return Err(Error::fatal(format_args!("{file}: input contains an odd number of tokens")));
    };
    let mut names = words.clone();
    names.sort_unstable();
    names.dedup();
    let index_of = |word: &[u8]| names.partition_point(|&name| name < word);
    let mut items = vec![Item::default(); names.len()];
    for pair in pairs.iter().filter(|[first, second]| first != second) {
        let first = index_of(pair[0]);
        let second = index_of(pair[1]);
        items[first].later.push(second);
        items[second].waits_for += 1;
    }
    let mut ready: VecDeque<_> =
        (0..items.len()).filter(|&index| items[index].waits_for == 0).collect();
    let mut left = items.len();
    while left > 0 {
        let Some(next) = ready.pop_front() else {
            cx.fail(format_args!("{file}: input contains a loop:"))?;
            let members = break_loop(&mut items, cx.budget)?;
            for member in members {
                cx.warn(names[member].as_bstr())?;
                if items[member].waits_for == 0 {
                    ready.push_back(member);
                }
            }
            continue;
        };
        cx.stdout.line(names[next], b'\n')?;
        left -= 1;
        for later in std::mem::take(&mut items[next].later).into_iter().rev() {
            items[later].waits_for -= 1;
            if items[later].waits_for == 0 {
                ready.push_back(later);
            }
        }
    }
    Ok(cx.status())
}
