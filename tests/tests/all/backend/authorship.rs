//! After an attempt whose fate is unknown, someone else's equal bytes are still not ours.

use std::collections::BTreeMap;

use futures::StreamExt;
use mirage_backend::{
    Backend,
    Expect::{Absent, Version},
    Outcome::{Conflict, Done},
    Publication,
};
use mirage_tests::{Gcs, Layout, Mirage, Scratch, Store, Workspace, block_on, isolated};
use mirage_types::Access;

use super::source::{at, open, put};

pub fn tells_writers_apart(backend: &dyn Backend) {
    let publish = |change| block_on(backend.publish(vec![change]).next()).unwrap().1;
    let probe = |change| Publication { repeated: true, expect: Version("none".into()), ..change };
    let winner = put("job.lock", "", Absent);
    let loser = put("job.lock", "", Absent);
    let Done(version) = publish(winner.clone()) else { panic!("the first writer failed") };
    assert_eq!(publish(probe(loser)), Conflict(version.clone()));
    assert_eq!(publish(probe(winner)), Done(version));
}

/// Two workspaces on `root`, which has a `log`, make the same changes. The first one's sync meets an
/// outage, and then the second one's succeeds.
pub fn an_outage_does_not_hide_a_conflict(
    [first, second]: [&Workspace<'_>; 2],
    home: &Scratch,
    root: &str,
    set_down: impl Fn(bool),
) {
    // More than are sent at once, so that some are skipped.
    let script = "cd /s; echo 'sold 1' >> log; set -C; for n in {1..11}; do : > $n.lock; done";
    first.exec(script).ok();
    second.exec(script).ok();
    set_down(true);
    first.sync().failed();
    set_down(false);
    second.sync().ok();
    first.sync().failed();
    let status = first.status();
    assert_eq!(status.iter().filter(|it| it.starts_with("conflict")).count(), 12, "{status:?}");
    assert_eq!(home.text(&format!("{root}/log")).unwrap(), "start\nsold 1\n");
}

#[test]
fn s3_tells_writers_apart() {
    isolated(|| {
        let store = Store::in_process();
        tells_writers_apart(&*open("s3://data", &at(store.endpoint())));
    });
}

#[test]
fn gcs_tells_writers_apart() {
    let gcs = Gcs::start();
    let secrets = BTreeMap::from([("token".to_owned(), Gcs::TOKEN.to_owned())]);
    tells_writers_apart(&*open("gs://data", &Access { secrets, ..at(gcs.endpoint()) }));
}

#[test]
fn another_mirage_tells_writers_apart() {
    let far = Mirage::without_s3(Layout::Separate);
    let hub = far.mount(&["--name", "hub", "memory:/m"]);
    let backend = open(&format!("mirage://{}/hub/m", far.addresses()[0]), &Access::default());
    tells_writers_apart(&*backend);

    // The same change can be forced through a second time.
    let forced = put("a", "ours", mirage_backend::Expect::Anything);
    for _ in 0..2 {
        hub.exec("echo theirs > /m/a").ok();
        assert_eq!(block_on(backend.publish(vec![forced.clone()]).count()), 1);
        assert_eq!(hub.exec("cat /m/a").ok(), "ours");
    }
}
