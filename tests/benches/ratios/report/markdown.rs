//! A report as Markdown tables.

use super::results::{Goal, Report, Target};
use crate::{
    measure::Figure,
    timing::{Entry, middle},
};

/// A number to about three digits.
fn rounded(number: f64) -> String {
    match number {
        _ if number >= 100.0 || number.fract() == 0.0 => format!("{number:.0}"),
        10.0.. => format!("{number:.1}"),
        _ => format!("{number:.2}"),
    }
}

fn line(cells: impl IntoIterator<Item = String>) -> String {
    let cells: Vec<_> = cells.into_iter().map(|cell| cell.replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

fn head(first: &str, others: &[&str]) -> String {
    let names = line([first].iter().chain(others).map(|&name| name.into()));
    format!("{names}|---|{}\n", "--:|".repeat(others.len()))
}

/// A row for each race and a column for each system.
fn grid(report: &Report, corner: &str, cell: fn(&Entry) -> String) -> String {
    let systems = report.systems();
    let rows = report.races.iter().filter_map(|race| {
        let cells = systems.iter().map(|system| race.entry(system).map(cell).unwrap_or_default());
        let cells: Vec<_> = cells.collect();
        let has_any = cells.iter().any(|cell| !cell.is_empty());
        has_any.then(|| line([race.title.clone()].into_iter().chain(cells)))
    });
    let rows: String = rows.collect();
    if rows.is_empty() { rows } else { head(corner, &systems) + &rows }
}

fn time(entry: &Entry) -> String {
    if let Some(failure) = &entry.failure {
        return failure.word();
    }
    let median = Figure::Seconds(middle(&entry.seconds));
    match entry.ratio.map(|it| [it.median, it.lowest, it.highest].map(rounded)) {
        Some([ratio, lowest, highest]) if lowest == highest => format!("{median}, **{ratio}×**"),
        Some([ratio, lowest, highest]) => format!("{median}, **{ratio}×** ({lowest}–{highest})"),
        None => median.to_string(),
    }
}

fn memory(entry: &Entry) -> String {
    let parts = ["process", "command plane", "data plane"].map(|part| entry.peak_bytes.get(part));
    let parts: Vec<_> =
        parts.iter().flatten().map(|&&it| format!("{:.0}", it as f64 / 1e6)).collect();
    parts.join(" + ")
}

fn target(target: &Target) -> String {
    let goal = match target.goal {
        Goal::AtMost(most) => format!("at most {most}"),
        Goal::AtLeast(least) => format!("at least {least}"),
        Goal::None => String::new(),
    };
    let verdict = if target.met { "" } else { ", **missed**" };
    line([target.what.clone(), target.measured.map_or("failed".into(), rounded), goal + verdict])
}

pub fn markdown(report: &Report) -> String {
    let Report { set, scale, cores, .. } = report;
    let stolen = 100.0 * report.stolen;
    let mut about =
        format!("Scale {scale}, on {cores} cores, {stolen:.0}% of whose time was stolen.");
    if !report.versions.is_empty() {
        about += &format!(" {}.", report.versions.join("; "));
    }
    if !report.optimised {
        about += "\n\n**The benchmark is a debug build, so the times of the SDK and through the relay mean nothing.**";
    }
    let failures = report.races.iter().flat_map(|race| {
        race.entries.iter().filter_map(|entry| {
            Some(format!("- {}, {}: {}\n", race.title, entry.system, entry.failure.as_ref()?))
        })
    });
    let targets: String = report.targets.iter().map(target).collect();
    let parts = [
        format!("## `{set}`\n\n{about}\n"),
        grid(report, "Median time, **ratio** (lowest–highest)", time),
        failures.collect(),
        grid(report, "Peak MB (client + command plane + data plane)", memory),
        head("Target", &["Measured", "Goal"]) + &targets,
    ];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}
