//! Staging and publishing.

use mirage_proto::v1::{WriteHeader, write_header::Position};
use mirage_tests::{Api, Layout, Mirage, Scratch, Store, conformance::real_bash};

use crate::measure::{Table, in_turns, time};

/// A script that makes `count` small files in the working directory.
fn small_files(count: usize) -> String {
    format!("for n in {{1..{count}}}; do echo $n > $n; done")
}

/// Runs a script with the real bash, where `s3:` is rclone's name for the store.
pub fn with_rclone(store: &Store, directory: &Scratch, script: &str) -> String {
    let remote = format!(
        "[s3]\ntype = s3\nprovider = Minio\nenv_auth = true\nendpoint = {}\n",
        store.endpoint()
    );
    directory.write(".rclone.conf", remote);
    real_bash(directory.path(), script).ok()
}

pub fn history(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Separate);
    let sides = [100_000, 10].map(|count| {
        let workspace = mirage.mount(&["local@write:/d"]);
        workspace.cli("exec", &["--cwd", "/d", &small_files(count)]).ok();
        Api::connect(&workspace)
    });
    let forks = in_turns(51, |_| sides.each_ref().map(|api| time(|| api.fork())));
    table.row("`fork` with 100,000 staged files", "with 10", forks, Some(2.0));
    let snapshots =
        in_turns(51, |n| sides.each_ref().map(|api| time(|| api.snapshot(format!("s{n}")))));
    table.row("`snapshot` with 100,000 staged files", "with 10", snapshots, Some(2.0));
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

pub fn sync(table: &mut Table) {
    const FILES: usize = 2000;
    let store = Store::minio();
    let mirage = Mirage::start(Layout::Separate, store.endpoint());
    real_bash(&mirage.files().directory("files"), &small_files(FILES)).ok();
    let times = in_turns(3, |round| {
        let workspace = mirage.mount(&[&format!("s3://data/ours{round}@write:/s3")]);
        workspace.cli("exec", &["--cwd", "/s3", &small_files(FILES)]).ok();
        let copy = format!("rclone copy files s3:data/theirs{round}");
        [time(|| workspace.sync().ok()), time(|| with_rclone(&store, mirage.files(), &copy))]
    });
    assert_eq!(store.keys().len(), 6 * FILES);
    table.row("`sync` of 2,000 small files to MinIO", "`rclone copy`", times, Some(1.5));
}
