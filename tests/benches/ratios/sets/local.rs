//! Scripts on a directory, beside the GNU tools and the other shells for agents.

use mirage_tests::{Scratch, closed_endpoint};

use super::workloads::{Inputs, chosen};
use crate::{
    peers::{SHELLS, Tools},
    report::{Goal, Report, geometric_mean},
    settings::Settings,
    timing::{Race, Runner, Stopwatch, middle},
};

/// Below this many seconds, GNU's time is mostly the start of its processes.
const BRIEF: f64 = 0.010;

/// The seconds after which another shell gets no more rounds of a workload.
const ALLOWANCE: u64 = 3;

pub fn local(settings: &Settings, report: &mut Report) {
    let tools = Tools::install(settings);
    let stopwatch = &Stopwatch::new();
    let home = &Scratch::default();
    let shells = SHELLS.into_iter().filter(|shell| settings.has_system(shell.name));
    let shells: Vec<_> = shells.map(|shell| (shell, shell.install(settings))).collect();
    report.versions = tools.versions(&["bash --version", "sort --version", "grep --version"]);
    report.versions.extend(tools.versions(&["sed --version", "awk --version", "jq --version"]));
    report.versions.extend(shells.iter().map(|(it, _)| format!("{} {}", it.name, it.version)));

    let inputs = Inputs::write(settings, settings.scale);
    for workload in chosen(settings) {
        let directory = inputs.files.path();
        let script = &inputs.script(workload);
        let answer = inputs.answer(workload, &tools, stopwatch);
        let mut runners = vec![
            Runner::warm("GNU", |watch| {
                let bash = tools.bash(directory, &closed_endpoint(), script);
                stopwatch.run(bash, answer, watch, Stopwatch::PATIENCE)
            }),
            inputs.mirage("Mirage", workload, answer, stopwatch),
        ];
        for (shell, adapter) in &shells {
            let run = move |watch| {
                let mut command = adapter(home.path());
                command.arg(directory).arg(script).arg(home.path().join("clock"));
                let mut sample = stopwatch.run(command, answer, watch, settings.limit)?;
                // These are libraries, so they are not charged for starting Python or Node.
                sample.seconds = home.text("clock").unwrap().parse().unwrap();
                Ok(sample)
            };
            runners.push(Runner::cold(shell.name, run).within(ALLOWANCE));
        }
        let race = Race::run(workload.title, settings.rounds(9), runners);
        let is_brief = race.entry("GNU").is_some_and(|gnu| middle(&gnu.seconds) < BRIEF);
        let ratio = race.ratio("Mirage", "GNU");
        if !is_brief || ratio.is_none() {
            report.target(format!("{}: Mirage / GNU", race.title), ratio, Goal::AtMost(2.0));
        }
        report.races.push(race);
    }

    let peers = shells.iter().map(|(it, _)| (it.name, "Mirage", it.goal.map(Goal::AtLeast)));
    for (system, other, goal) in
        [("Mirage", "GNU", Some(Goal::AtMost(1.0)))].into_iter().chain(peers)
    {
        let ratios: Vec<_> = report.races.iter().filter_map(|it| it.ratio(system, other)).collect();
        if let Some(mean) = geometric_mean(&ratios) {
            let count = ratios.len();
            let all = report.races.len();
            let what = format!("{system} / {other}, geometric mean of {count} of {all}");
            report.target(what, Some(mean), goal.unwrap_or(Goal::None));
        }
    }
}
