//! The interpreter.

use std::{thread, time::Duration};

use mirage_tests::{Api, Layout, Mirage, conformance::real_bash};

use crate::measure::{Table, median, race, time};

pub fn fairness(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspace = mirage.mount(&["memory:/m"]);
    let api = Api::connect(&workspace);
    let latency = || {
        median((0..101).map(|_| {
            thread::sleep(Duration::from_millis(10));
            time(|| assert_eq!(api.exec("echo ok", None).stdout, "ok\n"))
        }))
    };
    let idle = latency();
    let mut busy = [(); 8].map(|()| workspace.spawn("exec", &["echo busy; while :; do :; done"]));
    busy.iter_mut().for_each(|script| script.await_line("busy"));
    table.row("`echo ok` beside 8 busy loops", "when idle", [latency(), idle], Some(20.0));
}

pub fn arithmetic(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let script = "for ((i = 0; i < 100000; i++)); do sum=$((sum + i % 7)); done; echo $sum";
    let times =
        race(9, || mirage.run(&[], script).ok(), || real_bash(mirage.files().path(), script).ok());
    table.row("100,000 arithmetic turns", "bash", times, Some(1.0));
}
