//! Staging.

use mirage_proto::v1::{WriteHeader, write_header::Position};
use mirage_sdk::{Client, Follow, Resolution};
use mirage_tests::{Api, Layout, Mirage, Workspace, block_on};

use crate::measure::{Figure, Table, in_turns, time};

/// A script that makes `count` small files in the working directory.
fn small_files(count: usize) -> String {
    format!("for n in {{1..{count}}}; do echo $n > $n; done")
}

pub fn history(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspaces = [100_000, 10].map(|count| {
        let workspace = mirage.mount(&["local@write:/d"]);
        workspace.cli("exec", &["--cwd", "/d", &small_files(count)]).ok();
        workspace
    });
    let sides = workspaces.each_ref().map(Api::connect);
    let forks = in_turns(51, |_| sides.each_ref().map(|api| time(|| api.fork())));
    table.row("`fork` with 100,000 staged files", "with 10", forks, Some(2.0));
    let snapshots =
        in_turns(51, |n| sides.each_ref().map(|api| time(|| api.snapshot(format!("s{n}")))));
    table.row("`snapshot` with 100,000 staged files", "with 10", snapshots, Some(2.0));
    let merges = in_turns(21, |n| workspaces.each_ref().map(|parent| time_merge(parent, n)));
    table.row("`merge` of ten changes beside 100,000 staged files", "beside 10", merges, Some(2.0));
}

/// How long it takes to merge a new fork that has written ten files.
fn time_merge(parent: &Workspace, turn: usize) -> Figure {
    let fork = parent.fork(&format!("fork-{turn}-of-{}", parent.id));
    fork.exec(&format!("for n in {{1..10}}; do echo {turn} > /d/merged$n; done")).ok();
    let [data, command] = parent.mirage().addresses();
    let parent = block_on(async { Client::connect(data, command) }).unwrap().workspace(&parent.id);
    block_on(parent.stat("/d", Follow::No)).unwrap();
    time(|| {
        let merged = block_on(parent.merge(vec![fork.id.clone()], Vec::new(), Resolution::Report));
        assert_eq!(merged.unwrap().count, 10);
    })
}

pub fn append(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Separate);
    let append = |api: &Api| {
        let position = Some(Position::Append(true));
        let header = WriteHeader { path: "/d/log".into(), position, ..WriteHeader::default() };
        api.write(header, "one more line of a log that grows and grows\n", true).unwrap();
    };
    let sides = [9950, 50].map(|before| {
        let api = Api::connect(&mirage.mount(&["local@write:/d"]));
        (0..before).for_each(|_| append(&api));
        api
    });
    let times = in_turns(101, |_| sides.each_ref().map(|api| time(|| append(api))));
    table.row("The 10,000th append", "the 100th", times, Some(2.0));
}
