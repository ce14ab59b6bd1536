//! Each local workload beside itself at ten times the size, and the planes at rest.

use mirage_tests::{Layout, Mirage, peak_memory};

use super::workloads::{Inputs, chosen};
use crate::{
    peers::Tools,
    report::{Goal, Report},
    settings::Settings,
    timing::{Race, Stopwatch},
};

/// Buffers that a short run never fills, and the allocator's spare pages, vary by this much.
const UNCHANGED: f64 = 1.25;

const SIZES: [(&str, f64); 2] = [("1× size", 1.0), ("10× size", 10.0)];

pub fn growth(settings: &Settings, report: &mut Report) {
    let tools = Tools::install(settings);
    let stopwatch = Stopwatch::new();
    let sides =
        SIZES.map(|(name, factor)| (name, Inputs::write(settings, settings.scale * factor)));
    for workload in chosen(settings) {
        let runners = sides.iter().map(|(name, inputs)| {
            let answer = inputs.answer(workload, &tools, &stopwatch);
            inputs.mirage(name, workload, answer, &stopwatch).within(10)
        });
        let race = Race::run(workload.title, settings.rounds(5), runners.collect());
        let small = &race.entries[0];
        let large = &race.entries[1];
        let time = large.ratio.map(|ratio| ratio.median);
        report.target(format!("{}: time at 10× / at 1×", race.title), time, Goal::AtMost(12.0));
        if workload.streams {
            let memory = time.map(|_| large.memory() as f64 / small.memory() as f64);
            let what = format!("{}: memory at 10× / at 1×", race.title);
            report.target(what, memory, Goal::AtMost(UNCHANGED));
        }
        report.races.push(race);
    }

    let mirage = Mirage::without_s3(Layout::Separate);
    mirage.mount(&["local:/d"]).exec("echo ok").ok();
    for (plane, id) in ["data", "command"].into_iter().zip(mirage.ids()) {
        let megabytes = peak_memory(id).map(|bytes| bytes as f64 / 1e6);
        report.target(format!("MB of the idle {plane} plane"), megabytes, Goal::AtMost(30.0));
    }
}
