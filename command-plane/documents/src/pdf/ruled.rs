//! Tables that have lines between their cells.

use hayro_interpret::kurbo::{Point, Rect};

use super::{
    lines::{Line, joined, lines},
    page::Glyph,
};

/// Lines that are this close, in points, meet.
const SLACK: f64 = 2.5;

/// A page with more lines is a drawing.
const MAX_RULES: usize = 5000;

/// Lines that meet, and the cells between them.
pub(super) struct Lattice {
    rules: Vec<Rect>,
    /// The edges of the columns, and of the rows.
    xs: Vec<f64>,
    ys: Vec<f64>,
}

fn edges(places: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut places: Vec<_> = places.collect();
    places.sort_by(f64::total_cmp);
    places.dedup_by(|later, earlier| *later - *earlier <= SLACK);
    places
}

/// The lattices of at least two rows and two columns.
pub(super) fn lattices(rules: &[Rect]) -> Vec<Lattice> {
    let mut left = if rules.len() > MAX_RULES { Vec::new() } else { rules.to_vec() };
    let mut found = Vec::new();
    while let Some(first) = left.pop() {
        let mut rules = vec![first];
        let mut done = 0;
        while let Some(rule) = rules.get(done).map(|rule| rule.inflate(SLACK, SLACK)) {
            rules.extend(left.extract_if(.., |other| rule.overlaps(*other)));
            done += 1;
        }
        let area = rules.iter().fold(first, |area, rule| area.union(*rule));
        let upright = rules.iter().filter(|rule| rule.width() == 0.0).map(|rule| rule.x0);
        let level = rules.iter().filter(|rule| rule.height() == 0.0).map(|rule| rule.y0);
        let xs = edges(upright.chain([area.x0, area.x1]));
        let ys = edges(level.chain([area.y0, area.y1]));
        if xs.len() > 2 && ys.len() > 2 {
            found.push(Lattice { rules, xs, ys });
        }
    }
    found
}

impl Lattice {
    /// The row and the column that a point is in.
    fn place(&self, point: Point) -> Option<(usize, usize)> {
        let index = |edges: &[f64], at: f64| {
            edges
                .partition_point(|&edge| edge < at)
                .checked_sub(1)
                .filter(|it| it + 1 < edges.len())
        };
        index(&self.ys, point.y).zip(index(&self.xs, point.x))
    }

    pub(super) fn contains(&self, glyph: &Glyph) -> bool {
        self.place(glyph.middle).is_some()
    }

    fn has_rule_at(&self, point: Point) -> bool {
        self.rules.iter().any(|rule| rule.inflate(SLACK + 0.1, SLACK + 0.1).contains(point))
    }

    /// The first place of the cell that covers this one, which may be merged from several.
    fn first_place(&self, (mut row, mut column): (usize, usize)) -> (usize, usize) {
        let y = self.ys[row].midpoint(self.ys[row + 1]);
        while column > 0 && !self.has_rule_at(Point::new(self.xs[column], y)) {
            column -= 1;
        }
        let x = self.xs[column].midpoint(self.xs[column + 1]);
        while row > 0 && !self.has_rule_at(Point::new(x, self.ys[row])) {
            row -= 1;
        }
        (row, column)
    }

    /// The rows that these glyphs make in it. `None` if it is nearly empty, as the grid of a chart is.
    pub(super) fn rows(&self, glyphs: &[&Glyph], has_spaces: bool) -> Option<Vec<Vec<String>>> {
        let width = self.xs.len() - 1;
        let height = self.ys.len() - 1;
        if glyphs.len() * 5 < width * height {
            return None;
        }
        let mut cells = vec![vec![Vec::new(); width]; height];
        for run in glyphs.chunk_by(|a, b| self.place(a.middle) == self.place(b.middle)) {
            let (row, column) = self.first_place(self.place(run[0].middle)?);
            cells[row][column].extend_from_slice(run);
        }
        let filled = cells.iter().flatten().filter(|cell| !cell.is_empty()).count();
        if filled < 2 || filled * 5 < width * height {
            return None;
        }
        let row = |cells: Vec<Vec<&Glyph>>| {
            split(cells.into_iter().map(|it| lines(it, has_spaces)).collect())
        };
        Some(
            cells
                .into_iter()
                .flat_map(row)
                .filter(|row| row.iter().any(|it| !it.is_empty()))
                .collect(),
        )
    }
}

/// One row of the lattice as rows of text. Where only the header is ruled off, the rest is one such row,
/// whose cells all have as many lines, and one of them has only numbers.
fn split(cells: Vec<Vec<Line>>) -> Vec<Vec<String>> {
    let count = cells.first().map_or(0, Vec::len);
    let is_figure = |line: &Line| !line.text.contains(char::is_alphabetic);
    let has_figures = cells.iter().any(|lines| lines.iter().all(is_figure));
    if count > 1 && has_figures && cells.iter().all(|lines| lines.len() == count) {
        return (0..count)
            .map(|row| cells.iter().map(|lines| lines[row].text.clone()).collect())
            .collect();
    }
    vec![cells.iter().map(|lines| joined(lines)).collect()]
}
