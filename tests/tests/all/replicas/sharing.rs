//! Any replica answers any request.

use mirage_tests::{Exchange, Fault, Fleet, Postgres, Proxy, Scratch, Store, eventually};

const S3: &str = "s3://data/files@write:/s3";

fn blobs(store: &Store) -> usize {
    store.tags("blobs/").keys().filter(|key| !key.ends_with("mirage-store")).count()
}

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn a_file_read_at_one_replica_and_edited_at_another_conflicts_at_a_third() {
    let postgres = Postgres::start();
    let store = Store::minio();
    let fleet = Fleet::start(&postgres.database(), store.endpoint(), [3, 0], &[]);
    let users = [0, 1, 2].map(|index| fleet.through(index));
    store.put("files/a", "first\n");
    store.put("files/unread", "first\n");
    let id = users[0].0.mount(&[S3]).id;
    let [a, b, c] = users.each_ref().map(|(user, _)| user.workspace(&id));
    assert_eq!(a.exec("cat /s3/a").ok(), "first\n");
    store.put("files/a", "theirs\n");
    store.put("files/unread", "theirs\n");
    b.exec("echo ours | tee /s3/a /s3/unread").ok();
    c.sync().failed();
    assert_eq!(a.status(), ["conflict /s3/a"]);
    assert_eq!(store.text("files/a").unwrap(), "theirs\n");
    assert_eq!(store.text("files/unread").unwrap(), "ours\n");
    assert_eq!(c.exec("cat /s3/a").ok(), "ours\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn blobs_sessions_and_pins_outlive_their_replica() {
    let postgres = Postgres::start();
    let store = Store::in_process();
    let fleet = Fleet::start(&postgres.database(), store.endpoint(), [2, 0], &[]);
    let users = [0, 1].map(|index| fleet.through(index));
    store.put("files/a", "1");
    let id = users[0].0.mount(&["s3://data/files#cached:/s3"]).id;
    let [a, b] = users.each_ref().map(|(user, _)| user.workspace(&id));
    let sum = a.exec("cd /tmp; x=1; ls /s3 > seen; head -c 9M /dev/urandom > big; cksum big").ok();
    fleet.data[0].kill();
    store.put("files/b", "2");
    assert_eq!(b.exec("cksum big; echo $x; ls /s3").ok(), sum + "1\na\n");
    // Collection touches nothing but its own blobs.
    let foreign = format!("blobs/{0}/{0}", "0".repeat(32));
    store.put(&foreign, "of another store");
    users[1].0.cli(&["gc"]).ok();
    assert_eq!(blobs(&store), 2);
    b.cli("kill", &["--discard"]).ok();
    eventually("the blob is gone", || users[1].0.cli(&["gc"]).succeeded() && blobs(&store) == 1);
    assert!(store.get(&foreign).is_some());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_dead_replicas_sync_is_finished_by_others_and_only_once() {
    let postgres = Postgres::start();
    let store = Store::in_process();
    let proxy = Proxy::start(store.endpoint());
    let fleet = Fleet::start(&postgres.database(), proxy.endpoint(), [3, 0], &[]);
    let users = [0, 1, 2].map(|index| fleet.through(index));
    let id = users[0].0.mount(&[S3]).id;
    let [a, b, c] = users.each_ref().map(|(user, _)| user.workspace(&id));
    a.exec("cd /s3; echo 1 > early; echo 2 > late").ok();
    let is_late = |request: &Exchange| request.is_write() && request.target.contains("/late");
    proxy.reset();
    proxy.inject_next(1, Fault::Hold, is_late);
    let _cut_off = a.spawn("sync", &[]);
    eventually("the sync is halfway", || {
        !proxy.requests(is_late).is_empty() && store.get("files/early").is_some()
    });
    let waiting = [b.spawn("sync", &[]), c.spawn("sync", &[])];
    fleet.data[0].kill();
    waiting.into_iter().for_each(|sync| drop(sync.output().ok()));
    assert_eq!(store.text("files/late").unwrap(), "2\n");
    assert_eq!(b.status(), [""; 0]);
    // One for each file, and the one that never arrived.
    assert_eq!(proxy.requests(Exchange::is_write).len(), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn only_a_shared_volume_can_be_mounted() {
    let postgres = Postgres::start();
    let store = Store::in_process();
    let disk = Scratch::default();
    disk.write("shared/a", "1\n");
    let [all, shared] = ["", "shared"].map(|name| disk.directory(name).display().to_string());
    let variables = [("MIRAGE_ALLOW_LOCAL", &*all), ("MIRAGE_SHARED_VOLUME", &shared)];
    let fleet = Fleet::start(&postgres.database(), store.endpoint(), [1, 0], &variables);
    let (user, _command) = fleet.through(0);
    assert_eq!(user.run(&[&format!("{shared}:/d")], "cat /d/a").ok(), "1\n");
    user.run(&[&format!("{all}:/d")], "true").refused("--shared-volume");
}
