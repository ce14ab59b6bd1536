//! Which items of two sequences are not common to both.

use std::ops::Range;

use mirage_runtime::{Budget, Result};

use super::myers::Search;
use super::prune::keepers;
use crate::compare::sides::{Side, Sides};

/// For each item of `old` and of `new`, whether it is changed. Items are numbers below `classes`.
pub(super) fn align(
    old: &[u32],
    new: &[u32],
    classes: usize,
    minimal: bool,
    budget: &Budget,
) -> Result<Sides<Vec<bool>>> {
    let items = Sides { old, new };
    // The search sees only some items. These are their places among all.
    let places: Sides<Vec<usize>> = Sides::from_fn(|side| {
        if minimal {
            (0..items[side].len()).collect()
        } else {
            keepers(items[side], items[side.other()], classes)
        }
    });
    let searched =
        |side: Side| places[side].iter().map(|&place| items[side][place]).collect::<Vec<_>>();
    let mut changed = Sides::from_fn(|side| vec![true; items[side].len()]);
    find_common(
        &searched(Side::Old),
        &searched(Side::New),
        Search::new(minimal, budget),
        |x, y| {
            changed.old[places.old[x]] = false;
            changed.new[places.new[y]] = false;
        },
    )?;
    slide(old, &mut changed.old, &changed.new);
    slide(new, &mut changed.new, &changed.old);
    Ok(changed)
}

/// Calls `on_pair` with the indices of each pair of items in a common subsequence, in no order.
fn find_common(
    old: &[u32],
    new: &[u32],
    mut search: Search<'_>,
    mut on_pair: impl FnMut(usize, usize),
) -> Result<()> {
    let mut unaligned = vec![Sides { old: 0..old.len(), new: 0..new.len() }];
    while let Some(Sides { old: mut xs, new: mut ys }) = unaligned.pop() {
        while !xs.is_empty() && !ys.is_empty() && old[xs.start] == new[ys.start] {
            on_pair(xs.start, ys.start);
            xs.start += 1;
            ys.start += 1;
        }
        while !xs.is_empty() && !ys.is_empty() && old[xs.end - 1] == new[ys.end - 1] {
            xs.end -= 1;
            ys.end -= 1;
            on_pair(xs.end, ys.end);
        }
        if xs.is_empty() || ys.is_empty() {
            continue;
        }
        let middle = search.midpoint(&old[xs.clone()], &new[ys.clone()])?;
        let x = xs.start + middle.x as usize;
        let y = ys.start + middle.y as usize;
        unaligned.push(Sides { old: x..xs.end, new: y..ys.end });
        unaligned.push(Sides { old: xs.start..x, new: ys.start..y });
    }
    Ok(())
}

/// A run of changed items, which can move over the equal items beside it.
struct Run<'a> {
    items: &'a [u32],
    changed: &'a mut [bool],
    range: Range<usize>,
    /// How many unchanged items come before it.
    unchanged_before: usize,
}

impl Run<'_> {
    fn can_move_up(&self) -> bool {
        self.range.start > 0 && self.items[self.range.start - 1] == self.items[self.range.end - 1]
    }

    fn can_move_down(&self) -> bool {
        self.range.end < self.items.len()
            && self.items[self.range.start] == self.items[self.range.end]
    }

    fn move_up(&mut self) {
        self.range.start -= 1;
        self.range.end -= 1;
        self.unchanged_before -= 1;
        self.changed.swap(self.range.start, self.range.end);
    }

    fn move_down(&mut self) {
        self.changed.swap(self.range.start, self.range.end);
        self.range.start += 1;
        self.range.end += 1;
        self.unchanged_before += 1;
    }

    fn absorb_changes_above(&mut self) {
        while self.range.start > 0 && self.changed[self.range.start - 1] {
            self.range.start -= 1;
        }
    }

    fn absorb_changes_below(&mut self) {
        while self.range.end < self.changed.len() && self.changed[self.range.end] {
            self.range.end += 1;
        }
    }

    /// Moves all the way up and down until it joins no more runs, and stays at the bottom. Gives
    /// where it ended when it last faced a change of the other sequence.
    fn sweep(&mut self, other_changes_after: &[bool]) -> Option<usize> {
        loop {
            let length = self.range.len();
            while self.can_move_up() {
                self.move_up();
                self.absorb_changes_above();
            }
            let mut facing_end = None;
            loop {
                if other_changes_after[self.unchanged_before] {
                    facing_end = Some(self.range.end);
                }
                if !self.can_move_down() {
                    break;
                }
                self.move_down();
                self.absorb_changes_below();
            }
            if self.range.len() == length {
                return facing_end;
            }
        }
    }
}

/// Moves runs of changed items over equal ones: to join other runs, and then as far down as they go,
/// unless on the way they faced a change in the `other` sequence.
fn slide(items: &[u32], changed: &mut [bool], other: &[bool]) {
    // For each count of unchanged items, whether the other sequence has a change just after them.
    let other_changes_after: Vec<bool> =
        other.split(|&changed| !changed).map(|run| !run.is_empty()).collect();
    let mut at = 0;
    let mut unchanged_before = 0;
    while at < items.len() {
        if !changed[at] {
            at += 1;
            unchanged_before += 1;
            continue;
        }
        let mut run = Run { items, changed: &mut *changed, range: at..at, unchanged_before };
        run.absorb_changes_below();
        if let Some(facing_end) = run.sweep(&other_changes_after) {
            while run.range.end > facing_end {
                run.move_up();
            }
        }
        at = run.range.end;
        unchanged_before = run.unchanged_before;
    }
}

#[cfg(test)]
mod tests {
    use mirage_runtime::{Limits, Stop};

    use super::*;

    fn with_budget(test: impl FnOnce(&Budget)) {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        test(&Budget::new(Limits::default(), runtime.handle().clone()).unwrap());
    }

    #[test]
    fn what_is_left_unchanged_is_common_to_both() {
        with_budget(|budget| {
            let mut rng = fastrand::Rng::with_seed(1);
            for round in 0..2000 {
                let mut items = || (0..rng.usize(..30)).map(|_| rng.u32(..4)).collect::<Vec<_>>();
                let sides = [items(), items()];
                let changed = align(&sides[0], &sides[1], 4, round % 2 == 0, budget).unwrap();
                let changed = [changed.old, changed.new];
                let left =
                    |n: usize| sides[n].iter().zip(&changed[n]).filter(|(_, changed)| !**changed);
                assert!(left(0).eq(left(1)), "{sides:?}");
            }
        });
    }

    #[test]
    fn a_stopped_script_ends_the_search() {
        with_budget(|budget| {
            budget.stop(Stop::Cancelled);
            assert!(align(&[0, 1], &[1, 0], 2, false, budget).is_err());
        });
    }
}
