//! The scripts on local files, and the directory that they run in.

use std::sync::Arc;

use mirage_tests::{Layout, Mirage, Scratch, closed_endpoint, samples::log};

use super::{minio, small};
use crate::{
    data::{sales, tree},
    peers::Tools,
    settings::{Settings, scaled},
    timing::{Answer, Order, Runner, Stopwatch},
};

/// The name for all the jobs on many small files.
pub const SMALL_FILES: &str = "small-files";

pub struct Workload {
    name: &'static str,
    pub title: &'static str,
    /// `TURNS` stands for the length of a loop.
    script: &'static str,
    order: Order,
    /// Whether it can be done in memory that does not grow with its input.
    pub streams: bool,
    /// The most that Mirage's time may be, as a multiple of the real tools'.
    pub goal: f64,
}

const fn streaming(name: &'static str, title: &'static str, script: &'static str) -> Workload {
    Workload { name, title, script, order: Order::Fixed, streams: true, goal: 2.0 }
}

impl Workload {
    const fn within(self, goal: f64) -> Self {
        Self { goal, ..self }
    }
}

const WORKLOADS: [Workload; 10] = [
    streaming("grep", "`grep | wc -l`", "grep ERROR log.jsonl | wc -l").within(1.0),
    streaming("head", "`cat | head`", "cat log.jsonl | head -n 5").within(1.5),
    streaming("tail", "`tail`", "tail -n 5 log.jsonl").within(1.5),
    Workload {
        streams: false,
        ..streaming(
            "sort",
            "`cut | sort | uniq -c | sort -rn`",
            "cut -d, -f2 sales.csv | sort | uniq -c | sort -rn",
        )
    },
    Workload {
        order: Order::Any,
        ..streaming(
            "awk",
            "`awk`, a sum by key",
            "awk -F, '{ sum[$2] += $4 } END { for (key in sum) print key, sum[key] }' sales.csv",
        )
    },
    streaming("sed", "`sed s///g`", "sed s/request/call/g log.jsonl"),
    streaming("jq", "`jq -r .field`", "jq -r .service log.jsonl"),
    Workload {
        order: Order::Any,
        ..streaming("grep-rl", "`grep -rl`", "grep -rl TODO tree").within(1.0)
    },
    Workload {
        order: Order::Any,
        ..streaming("find", "`find -name`", "find tree -name '*.rs'").within(1.5)
    },
    Workload {
        streams: false,
        ..streaming(
            "loop",
            "a loop",
            "sum=0; for i in $(seq TURNS); do sum=$((sum + i % 7)); done; echo $sum",
        )
    },
];

/// These have goals of their own, and are no part of a mean. The other shells do not run them.
const EXTRAS: [Workload; 3] = [
    streaming("wc", "`wc -l`", "wc -l log.jsonl").within(1.0),
    streaming("rg", "`rg -c`", "rg -c ERROR log.jsonl").within(1.0),
    Workload { order: Order::Any, ..streaming("rg-l", "`rg -l`", "rg -l TODO tree").within(1.0) },
];

/// The names that `MIRAGE_BENCH_WORKLOADS` may list.
pub fn workload_names() -> Vec<&'static str> {
    let own = WORKLOADS.iter().chain(&EXTRAS).map(|workload| workload.name);
    own.chain([SMALL_FILES]).chain(minio::NAMES).chain(small::NAMES).collect()
}

pub fn chosen(settings: &Settings) -> impl Iterator<Item = &'static Workload> {
    WORKLOADS.iter().filter(|workload| settings.has_workload(workload.name))
}

pub fn chosen_extras(settings: &Settings) -> impl Iterator<Item = &'static Workload> {
    EXTRAS.iter().filter(|workload| settings.has_workload(workload.name))
}

/// The files of the chosen workloads, at one scale.
pub struct Inputs {
    pub files: Arc<Scratch>,
    scale: f64,
}

impl Inputs {
    pub fn write(settings: &Settings, scale: f64) -> Self {
        let files = Arc::<Scratch>::default();
        let workloads: Vec<_> = chosen(settings).chain(chosen_extras(settings)).collect();
        let is_needed = |name| workloads.iter().any(|workload| workload.script.contains(name));
        if is_needed("log.jsonl") {
            files.write("log.jsonl", log(scaled(100_000_000, scale)));
        }
        if is_needed("sales.csv") {
            files.write("sales.csv", sales(scaled(50_000_000, scale)));
        }
        if is_needed("tree") {
            tree(scaled(2000, scale)).for_each(|(name, text)| drop(files.write(&name, text)));
        }
        // Writing them back later would disturb a timing.
        rustix::fs::sync();
        Self { files, scale }
    }

    pub fn script(&self, workload: &Workload) -> String {
        workload.script.replace("TURNS", &scaled(100_000, self.scale).to_string())
    }

    /// What the GNU tools print.
    pub fn answer(&self, workload: &Workload, tools: &Tools, stopwatch: &Stopwatch) -> Answer {
        let bash = tools.bash(self.files.path(), &closed_endpoint(), &self.script(workload));
        stopwatch.answer(bash, workload.order)
    }

    /// `mirage exec` on planes of its own, whose peak memory is thus that of this workload.
    pub fn mirage<'a>(
        &self,
        system: &'static str,
        workload: &Workload,
        answer: Answer,
        stopwatch: &'a Stopwatch,
    ) -> Runner<'a> {
        let mirage = Mirage::among(self.files.clone(), Layout::Separate, &closed_endpoint());
        let workspace = mirage.mount(&["local:/d"]).id;
        let script = self.script(workload);
        Runner::warm(system, move |watch| {
            let arguments = ["exec", &workspace, "--cwd", "/d", &script];
            stopwatch.run_mirage(&mirage, &arguments, answer, watch)
        })
    }
}
