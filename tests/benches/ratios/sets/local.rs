//! Scripts on a directory, beside the GNU tools and the other shells for agents.

use mirage_tests::{Scratch, closed_endpoint};

use super::workloads::{Inputs, SMALL_FILES, Workload, chosen, chosen_extras};
use crate::{
    files,
    peers::{SHELLS, Tools},
    report::{Goal, Report, geometric_mean},
    settings::Settings,
    timing::{Race, Runner, Stopwatch},
};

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
    let inputs = &inputs;
    let tools = &tools;
    let with_gnu = |workload: &Workload| {
        let script = inputs.script(workload);
        let answer = inputs.answer(workload, tools, stopwatch);
        let gnu = Runner::warm("GNU", move |watch| {
            let bash = tools.bash(inputs.files.path(), &closed_endpoint(), &script);
            stopwatch.run(bash, answer, watch, Stopwatch::PATIENCE)
        });
        (answer, vec![gnu, inputs.mirage("Mirage", workload, answer, stopwatch)])
    };
    for workload in chosen(settings) {
        let directory = inputs.files.path();
        let script = &inputs.script(workload);
        let (answer, mut runners) = with_gnu(workload);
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
        add_race(report, workload, Race::run(workload.title, settings.rounds(9), runners));
    }

    let peers = shells.iter().map(|(it, _)| (it.name, "Mirage", it.goal.map(Goal::AtLeast)));
    for (system, other, goal) in
        [("Mirage", "GNU", Some(Goal::AtMost(0.5)))].into_iter().chain(peers)
    {
        let ratios: Vec<_> = report.races.iter().filter_map(|it| it.ratio(system, other)).collect();
        if let Some(mean) = geometric_mean(&ratios) {
            let count = ratios.len();
            let all = report.races.len();
            let what = format!("{system} / {other}, geometric mean of {count} of {all}");
            report.target(what, Some(mean), goal.unwrap_or(Goal::None));
        }
    }

    if settings.has_workload(SMALL_FILES) {
        add_small_files(report);
    }
    for workload in chosen_extras(settings) {
        let (_, runners) = with_gnu(workload);
        add_race(report, workload, Race::run(workload.title, settings.rounds(9), runners));
    }
}

fn add_race(report: &mut Report, workload: &Workload, race: Race) {
    let what = format!("{}: Mirage / GNU", race.title);
    report.target(what, race.ratio("Mirage", "GNU"), Goal::AtMost(workload.goal));
    report.races.push(race);
}

/// Times the jobs on many small files, and gives the mean of those and of the races so far.
fn add_small_files(report: &mut Report) {
    let mut ratios: Vec<f64> =
        report.races.iter().filter_map(|race| race.ratio("Mirage", "GNU")).collect();
    let mirage = files::with_fixture();
    for (job, goal) in files::TARGETS {
        let [ours, theirs] = files::beside_gnu(&mirage, job);
        let ratio = ours.value() / theirs.value();
        report.target(format!("`{job}`: Mirage / GNU"), Some(ratio), Goal::AtMost(goal));
        ratios.push(ratio);
    }
    let what = format!("Mirage / GNU, geometric mean of {} with the small files", ratios.len());
    report.target(what, geometric_mean(&ratios), Goal::None);
}
