//! Calls that do almost nothing. Those through the SDK are timed in this process, which must be optimised.

use std::{process::Command, time::Instant};

use mirage_sdk::{Client, Script};
use mirage_tests::{Layout, Mirage, Store, closed_endpoint, isolate};
use tokio::runtime::Runtime;
use tonic::transport::Channel;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{
    peers::on_path,
    report::{Goal, Report},
    settings::Settings,
    timing::{Answer, Failure, Order, Race, Runner, Sample, Stopwatch, middle},
};

pub const NAMES: [&str; 3] = ["sdk-echo", "sdk-cat", "start"];

/// The calls in a round, whose time is their median.
const CALLS: usize = 201;

pub fn small(settings: &Settings, report: &mut Report) {
    through_the_sdk(settings, report);
    if settings.has_workload("start") {
        from_a_cold_start(settings, report);
    }
}

fn repeat(
    runtime: &Runtime,
    call: impl AsyncFn() -> Result<(), Failure>,
) -> Result<Sample, Failure> {
    runtime.block_on(async {
        let mut times = Vec::with_capacity(CALLS);
        for _ in 0..CALLS {
            let start = Instant::now();
            call().await?;
            times.push(start.elapsed().as_secs_f64());
        }
        Ok(Sample { seconds: middle(&times), memory: Vec::new() })
    })
}

fn through_the_sdk(settings: &Settings, report: &mut Report) {
    let notes = "a line of a small file\n".repeat(40);
    let store = Store::in_process();
    store.put("notes.txt", notes.clone());
    let mirage = Mirage::start(Layout::Separate, store.endpoint());
    let mounted = mirage.mount(&["s3://data#cached:/s3"]);
    mounted.exec("cat /s3/notes.txt").ok();
    // From here on, only the cache has the file.
    drop(store);

    // On one thread, so that waking another is no part of the empty call.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let _inside = runtime.enter();
    let [data, command] = mirage.addresses();
    let workspace = Client::connect(data, command).unwrap().workspace(&mounted.id);
    let channel = Channel::from_shared(format!("http://{command}")).unwrap().connect_lazy();
    let refused = |error: &dyn std::error::Error| Failure::Refused(error.to_string());
    let empty = async || {
        let reply = HealthClient::new(channel.clone()).check(HealthCheckRequest::default()).await;
        reply.map(drop).map_err(|error| refused(&error))
    };
    for (name, title, script, wanted, goal) in [
        ("sdk-echo", "`echo ok` through the SDK", "echo ok", "ok\n", 5.0),
        ("sdk-cat", "`cat` of a cached file through the SDK", "cat /s3/notes.txt", &notes, 6.0),
    ] {
        if !settings.has_workload(name) {
            continue;
        }
        let exec = async || match workspace.exec(Script::new(script), "", None).await {
            Ok(ran) if ran.stdout == wanted => Ok(()),
            Ok(ran) => Err(Failure::Wrong(format!("{:?}", ran.stderr))),
            Err(error) => Err(refused(&error)),
        };
        let runners = vec![
            Runner::warm("an empty call", |_| repeat(&runtime, empty)),
            Runner::warm("Mirage", |_| repeat(&runtime, exec)),
        ];
        report.duel(Race::run(title, settings.rounds(15), runners), Goal::AtMost(goal));
    }
}

fn from_a_cold_start(settings: &Settings, report: &mut Report) {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let stopwatch = Stopwatch::new();
    let answer = Answer::of(b"ok\n", Order::Fixed);
    let runners = vec![
        Runner::warm("`bash -c`", |watch| {
            let mut bash = Command::new(on_path("bash"));
            isolate(&mut bash, mirage.files().path(), &closed_endpoint()).env("LC_ALL", "C");
            bash.args(["-c", "echo ok"]);
            stopwatch.run(bash, answer, watch, Stopwatch::PATIENCE)
        }),
        Runner::warm("Mirage", |watch| {
            stopwatch.run_mirage(&mirage, &["run", "echo ok"], answer, watch)
        }),
    ];
    let race = Race::run("`mirage run 'echo ok'`", settings.rounds(101), runners);
    report.duel(race, Goal::AtMost(10.0));
}
