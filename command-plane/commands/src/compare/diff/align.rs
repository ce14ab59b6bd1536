//! Which items of two sequences are not common to both.
//!
//! This is the linear-space search of Myers' "An O(ND) Difference Algorithm and Its Variations". It
//! is ours, not a crate's, so that it obeys the budget and breaks ties as GNU's does.

use mirage_runtime::{Budget, Result};

use super::prune::keepers;

/// After so many edits from each end, a search settles for its best partial result.
const MAX_EDITS: isize = 4096;

/// For each item of `a` and of `b`, whether it is changed. Items are numbers below `classes`.
pub(super) fn align(
    [a, b]: [&[u32]; 2],
    classes: usize,
    minimal: bool,
    budget: &Budget,
) -> Result<[Vec<bool>; 2]> {
    let kept = [(a, b), (b, a)].map(|(ours, theirs)| match minimal {
        true => (0..ours.len()).collect(),
        false => keepers(ours, theirs, classes),
    });
    let xs: Vec<_> = kept[0].iter().map(|&at| a[at]).collect();
    let ys: Vec<_> = kept[1].iter().map(|&at| b[at]).collect();
    let mut changed = [vec![true; a.len()], vec![true; b.len()]];
    let mut search = Search { forward: Vec::new(), backward: Vec::new(), minimal, budget };
    let mut rest = vec![(0..xs.len(), 0..ys.len())];
    while let Some((mut x, mut y)) = rest.pop() {
        let mut pair_up = |i: usize, j: usize| {
            let same = xs[i] == ys[j];
            if same {
                changed[0][kept[0][i]] = false;
                changed[1][kept[1][j]] = false;
            }
            same
        };
        while !x.is_empty() && !y.is_empty() && pair_up(x.start, y.start) {
            (x.start, y.start) = (x.start + 1, y.start + 1);
        }
        while !x.is_empty() && !y.is_empty() && pair_up(x.end - 1, y.end - 1) {
            (x.end, y.end) = (x.end - 1, y.end - 1);
        }
        if !x.is_empty() && !y.is_empty() {
            let (i, j) = search.midpoint(&xs[x.clone()], &ys[y.clone()])?;
            let i = x.start + i as usize;
            let j = y.start + j as usize;
            rest.extend([(i..x.end, j..y.end), (x.start..i, y.start..j)]);
        }
    }
    let [old, new] = &mut changed;
    slide(a, old, new);
    slide(b, new, old);
    Ok(changed)
}

struct Search<'a> {
    /// By diagonal, the furthest `x` reached from the start.
    forward: Vec<isize>,
    /// By diagonal, the least `x` reached from the end.
    backward: Vec<isize>,
    minimal: bool,
    budget: &'a Budget,
}

/// Widens a band of diagonals by one edit, within `least..=most`. `never` marks a diagonal just
/// outside it as one that no path comes from.
fn widen(band: &mut (isize, isize), least: isize, most: isize, mut never: impl FnMut(isize)) {
    for (edge, limit, step) in [(&mut band.0, least, -1), (&mut band.1, most, 1)] {
        if *edge == limit {
            *edge -= step;
        } else {
            *edge += step;
            never(*edge + step);
        }
    }
}

impl Search<'_> {
    /// A point half way along a shortest edit script. The sequences differ at both ends.
    fn midpoint(&mut self, xs: &[u32], ys: &[u32]) -> Result<(isize, isize)> {
        let width = xs.len().cast_signed();
        let height = ys.len().cast_signed();
        let Self { forward, backward, .. } = self;
        let diagonals = forward.len().max(xs.len() + ys.len() + 3);
        forward.resize(diagonals, 0);
        backward.resize(diagonals, 0);
        let slot = |diagonal: isize| (diagonal + height + 1) as usize;
        let each = |(low, high): (isize, isize)| (0..=(high - low) / 2).map(move |n| high - 2 * n);
        let last = width - height;
        let mut ahead = (0, 0);
        let mut behind = (last, last);
        let odd = last % 2 != 0;
        forward[slot(0)] = 0;
        backward[slot(last)] = width;
        let mut edits = 0;
        while self.minimal || edits < MAX_EDITS {
            self.budget.check()?;
            edits += 1;
            widen(&mut ahead, -height, width, |d| forward[slot(d)] = -1);
            for d in each(ahead) {
                let mut x = forward[slot(d + 1)].max(forward[slot(d - 1)] + 1);
                while x < width && x - d < height && xs[x as usize] == ys[(x - d) as usize] {
                    x += 1;
                }
                forward[slot(d)] = x;
                if odd && (behind.0..=behind.1).contains(&d) && backward[slot(d)] <= x {
                    return Ok((x, x - d));
                }
            }
            widen(&mut behind, -height, width, |d| backward[slot(d)] = isize::MAX);
            for d in each(behind) {
                let mut x = backward[slot(d - 1)].min(backward[slot(d + 1)] - 1);
                while x > 0 && x > d && xs[x as usize - 1] == ys[(x - d) as usize - 1] {
                    x -= 1;
                }
                backward[slot(d)] = x;
                if !odd && (ahead.0..=ahead.1).contains(&d) && x <= forward[slot(d)] {
                    return Ok((x, x - d));
                }
            }
        }
        let point = |x: isize, d: isize| {
            let x = x.clamp(d.max(0), width.min(height + d));
            (x, x - d)
        };
        let from_start = each(ahead).map(|d| point(forward[slot(d)], d));
        let from_end = each(behind).map(|d| point(backward[slot(d)], d));
        let scored = from_end.map(|(x, y)| (width + height - x - y, (x, y)));
        let scored = scored.chain(from_start.map(|(x, y)| (x + y, (x, y))));
        let best = scored.filter(|(gain, _)| *gain < width + height).min_by_key(|(gain, _)| -gain);
        Ok(best.map_or((width, 0), |(_, point)| point))
    }
}

/// Moves runs of changed items over equal ones: to join other runs, and then as far down as they go,
/// unless on the way they faced a change in the `other` sequence.
fn slide(items: &[u32], changed: &mut [bool], other: &[bool]) {
    // For each count of unchanged items, whether the other sequence has a change just after them.
    let faces: Vec<bool> = other.split(|&changed| !changed).map(|run| !run.is_empty()).collect();
    let mut start = 0;
    let mut unchanged = 0;
    while start < items.len() {
        if !changed[start] {
            start += 1;
            unchanged += 1;
            continue;
        }
        let run_end = |changed: &[bool], at: usize| {
            at + changed[at..].iter().take_while(|&&changed| changed).count()
        };
        let mut end = run_end(changed, start);
        let facing_end = loop {
            let length = end - start;
            while start > 0 && items[start - 1] == items[end - 1] {
                start -= 1;
                end -= 1;
                unchanged -= 1;
                changed.swap(start, end);
                start -= changed[..start].iter().rev().take_while(|&&changed| changed).count();
            }
            let mut facing_end = faces[unchanged].then_some(end);
            while end < items.len() && items[start] == items[end] {
                changed.swap(start, end);
                start += 1;
                end = run_end(changed, end);
                unchanged += 1;
                facing_end = faces[unchanged].then_some(end).or(facing_end);
            }
            if end - start == length {
                break facing_end;
            }
        };
        while facing_end.is_some_and(|facing_end| facing_end < end) {
            start -= 1;
            end -= 1;
            unchanged -= 1;
            changed.swap(start, end);
        }
        start = end;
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
                let changed = align([&sides[0], &sides[1]], 4, round % 2 == 0, budget).unwrap();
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
            assert!(align([&[0, 1], &[1, 0]], 2, false, budget).is_err());
        });
    }
}
