//! The interpreter.

use std::{thread, time::Duration};

use mirage_tests::{Api, Layout, Mirage};

use crate::measure::{Table, median, time};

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
