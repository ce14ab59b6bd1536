//! The linear-space search of Myers' "An O(ND) Difference Algorithm and Its Variations".
//!
//! An edit script is a path through a grid, from its top left corner to its bottom right. A step in
//! `x` deletes an old item, a step in `y` inserts a new one, and a diagonal step over two equal items
//! is free. A diagonal is numbered `x - y`.
//!
//! The search is ours, not a crate's, so that it obeys the budget and breaks ties as GNU's does.

use mirage_runtime::{Budget, Result};

/// After so many edits from each end, a search settles for its best partial result.
const MAX_EDITS: isize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub x: isize,
    pub y: isize,
}

#[derive(Clone, Copy)]
struct Grid {
    width: isize,
    height: isize,
}

impl Grid {
    /// The index of a diagonal in a list that has a spare slot at each end.
    #[inline]
    fn slot(self, diagonal: isize) -> usize {
        (diagonal + self.height + 1) as usize
    }

    /// The point of a diagonal that is nearest to `x` and inside the grid.
    fn point_on(self, diagonal: isize, x: isize) -> Point {
        let x = x.clamp(diagonal.max(0), self.width.min(self.height + diagonal));
        Point { x, y: x - diagonal }
    }
}

/// The diagonals that some number of edits can reach: every other one from `low` to `high`.
#[derive(Clone, Copy)]
struct Band {
    low: isize,
    high: isize,
}

impl Band {
    #[inline]
    fn contains(self, diagonal: isize) -> bool {
        (self.low..=self.high).contains(&diagonal)
    }

    /// The highest comes first, which decides ties as in GNU's search.
    #[inline]
    fn diagonals(self) -> impl Iterator<Item = isize> {
        (0..=(self.high - self.low) / 2).map(move |step| self.high - 2 * step)
    }

    /// Allows one more edit. A diagonal that comes to lie just outside the band is marked in `reached`
    /// as `unreachable`, so that no path comes from it.
    fn widen(&mut self, grid: Grid, reached: &mut [isize], unreachable: isize) {
        if self.low == -grid.height {
            self.low += 1;
        } else {
            self.low -= 1;
            reached[grid.slot(self.low - 1)] = unreachable;
        }
        if self.high == grid.width {
            self.high -= 1;
        } else {
            self.high += 1;
            reached[grid.slot(self.high + 1)] = unreachable;
        }
    }
}

pub(super) struct Search<'a> {
    /// By diagonal, the greatest `x` reached from the start.
    forward: Vec<isize>,
    /// By diagonal, the least `x` reached from the end.
    backward: Vec<isize>,
    /// Whether it goes on past [`MAX_EDITS`].
    minimal: bool,
    budget: &'a Budget,
}

impl<'a> Search<'a> {
    pub fn new(minimal: bool, budget: &'a Budget) -> Self {
        Self { forward: Vec::new(), backward: Vec::new(), minimal, budget }
    }

    /// A point half way along a shortest edit script. The sequences differ at both ends.
    pub fn midpoint(&mut self, old: &[u32], new: &[u32]) -> Result<Point> {
        let grid = Grid { width: old.len().cast_signed(), height: new.len().cast_signed() };
        let Self { forward, backward, .. } = self;
        let slots = forward.len().max(old.len() + new.len() + 3);
        forward.resize(slots, 0);
        backward.resize(slots, 0);

        let end_diagonal = grid.width - grid.height;
        let mut forward_band = Band { low: 0, high: 0 };
        let mut backward_band = Band { low: end_diagonal, high: end_diagonal };
        forward[grid.slot(0)] = 0;
        backward[grid.slot(end_diagonal)] = grid.width;
        // The two searches meet on a forward step if the script has an odd number of edits.
        let meets_going_forward = end_diagonal % 2 != 0;

        let mut edits = 0;
        while self.minimal || edits < MAX_EDITS {
            self.budget.check()?;
            edits += 1;

            forward_band.widen(grid, forward, -1);
            for diagonal in forward_band.diagonals() {
                let slot = grid.slot(diagonal);
                let mut x = forward[slot + 1].max(forward[slot - 1] + 1);
                let mut y = x - diagonal;
                while x < grid.width && y < grid.height && old[x as usize] == new[y as usize] {
                    x += 1;
                    y += 1;
                }
                forward[slot] = x;
                if meets_going_forward && backward_band.contains(diagonal) && backward[slot] <= x {
                    return Ok(Point { x, y });
                }
            }

            backward_band.widen(grid, backward, isize::MAX);
            for diagonal in backward_band.diagonals() {
                let slot = grid.slot(diagonal);
                let mut x = backward[slot - 1].min(backward[slot + 1] - 1);
                let mut y = x - diagonal;
                while x > 0 && y > 0 && old[x as usize - 1] == new[y as usize - 1] {
                    x -= 1;
                    y -= 1;
                }
                backward[slot] = x;
                if !meets_going_forward && forward_band.contains(diagonal) && x <= forward[slot] {
                    return Ok(Point { x, y });
                }
            }
        }
        Ok(self.furthest_point(grid, forward_band, backward_band))
    }

    /// The point that has come furthest from its own end, for a search that gives up.
    fn furthest_point(&self, grid: Grid, forward_band: Band, backward_band: Band) -> Point {
        let whole_way = grid.width + grid.height;
        let mut best = Point { x: grid.width, y: 0 };
        let mut best_progress = isize::MIN;
        let mut consider = |point: Point, progress: isize| {
            // The far corner would not split the problem.
            if progress > best_progress && progress < whole_way {
                best = point;
                best_progress = progress;
            }
        };
        for diagonal in backward_band.diagonals() {
            let point = grid.point_on(diagonal, self.backward[grid.slot(diagonal)]);
            consider(point, whole_way - point.x - point.y);
        }
        for diagonal in forward_band.diagonals() {
            let point = grid.point_on(diagonal, self.forward[grid.slot(diagonal)]);
            consider(point, point.x + point.y);
        }
        best
    }
}
