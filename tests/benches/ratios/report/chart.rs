//! A report as SVG: a row for each race, and in it a dot at each system's ratio, on a log scale.

use std::fmt::Write;

use super::results::Report;
use crate::timing::Entry;

const WIDTH: f64 = 860.0;
/// The edges of the plot. Titles go to its left, and systems that have no time to its right.
const LEFT: f64 = 280.0;
const RIGHT: f64 = 690.0;
const TOP: f64 = 64.0;
const ROW: f64 = 34.0;

/// From Okabe and Ito's palette, which the colour-blind can tell apart. The first is Mirage's.
const COLOURS: [&str; 5] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"];

struct Canvas(String);

impl Canvas {
    fn text(&mut self, [x, y]: [f64; 2], anchor: &str, colour: &str, text: &str) {
        let text = text.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
        let place = format!(r#"x="{x:.1}" y="{:.1}" text-anchor="{anchor}""#, y + 4.0);
        writeln!(self.0, r#"<text {place} fill="{colour}">{text}</text>"#).unwrap();
    }

    fn line(&mut self, [x1, y1]: [f64; 2], [x2, y2]: [f64; 2], colour: &str) {
        let ends = format!(r#"x1="{x1:.1}" y1="{y1:.1}" x2="{x2:.1}" y2="{y2:.1}""#);
        writeln!(self.0, r#"<line {ends} stroke="{colour}"/>"#).unwrap();
    }

    fn dot(&mut self, [x, y]: [f64; 2], colour: &str) {
        writeln!(self.0, r#"<circle cx="{x:.1}" cy="{y:.1}" r="4.5" fill="{colour}"/>"#).unwrap();
    }
}

/// The marks of the axis, from just below `lowest` to just above `highest`.
fn ticks(lowest: f64, highest: f64) -> Vec<f64> {
    let steps: &[f64] = if highest / lowest > 100.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
    let all = (-6..=6).flat_map(|power| steps.iter().map(move |step| step * 10_f64.powi(power)));
    let all: Vec<_> = all.collect();
    let first = all.iter().rposition(|&tick| tick < lowest).unwrap_or(0);
    let last = all.iter().position(|&tick| tick > highest).unwrap_or(all.len() - 1);
    all[first..=last].to_vec()
}

pub fn chart(report: &Report) -> Option<String> {
    let entries = || report.races.iter().flat_map(|race| &race.entries);
    let ratios = || entries().filter_map(|entry| entry.ratio);
    let lowest = ratios().map(|ratio| ratio.lowest).reduce(f64::min)?.min(1.0);
    let ticks = ticks(lowest, ratios().map(|ratio| ratio.highest).fold(1.0, f64::max));
    let from = ticks[0].ln();
    let to = ticks[ticks.len() - 1].ln();
    let x = |ratio: f64| LEFT + (RIGHT - LEFT) * (ratio.ln() - from) / (to - from);
    let is_base = |system: &&str| report.races.iter().any(|it| it.entries[0].system == *system);
    let (bases, mut systems): (Vec<_>, Vec<_>) = report.systems().into_iter().partition(is_base);
    systems.sort_by_key(|&system| system != "Mirage");
    let rank = |entry: &Entry| systems.iter().position(|&system| system == entry.system);

    let bottom = TOP + ROW * report.races.len() as f64;
    let size = format!(r#"width="{WIDTH}" height="{}""#, bottom + 30.0);
    let mut canvas = Canvas(format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} font-family=\"sans-serif\" font-size=\"12\">\n\
         <rect {size} fill=\"white\"/>\n"
    ));
    let title = format!("Time as a multiple of that of {}. Left is faster.", bases.join(" or "));
    canvas.text([LEFT, 18.0], "start", "black", &title);
    for (index, (system, colour)) in systems.iter().zip(COLOURS).enumerate() {
        let left = LEFT + 5.0 + 105.0 * index as f64;
        canvas.dot([left, 44.0], colour);
        canvas.text([left + 10.0, 44.0], "start", "black", system);
    }
    for &tick in &ticks {
        canvas.line([x(tick), TOP], [x(tick), bottom], if tick == 1.0 { "black" } else { "#ddd" });
        canvas.text([x(tick), bottom + 14.0], "middle", "#444", &format!("{}×", tick as f32));
    }
    for (index, race) in report.races.iter().enumerate() {
        let centre = TOP + ROW * (index as f64 + 0.5);
        canvas.line([10.0, centre + ROW / 2.0], [WIDTH - 10.0, centre + ROW / 2.0], "#eee");
        canvas.text([LEFT - 12.0, centre], "end", "black", &race.title);
        for (entry, rank) in race.entries.iter().filter_map(|entry| Some((entry, rank(entry)?))) {
            let y = centre + 6.0 * (rank as f64 - (systems.len() - 1) as f64 / 2.0);
            if let Some(ratio) = entry.ratio {
                canvas.line([x(ratio.lowest), y], [x(ratio.highest), y], COLOURS[rank]);
                canvas.dot([x(ratio.median), y], COLOURS[rank]);
            }
        }
        let failed = race.entries.iter().filter_map(|it| Some((it, it.failure.as_ref()?.word())));
        let failed: Vec<_> = failed.collect();
        for (line, (entry, word)) in failed.iter().enumerate() {
            let y = centre + 11.0 * (line as f64 - (failed.len() - 1) as f64 / 2.0);
            let colour = rank(entry).map_or("black", |rank| COLOURS[rank]);
            canvas.text([RIGHT + 14.0, y], "start", colour, &format!("{}: {word}", entry.system));
        }
    }
    Some(canvas.0 + "</svg>\n")
}
