//! How often the data plane waits for PostgreSQL.

use mirage_tests::{Fleet, Mirage, Postgres, Process, Relay, Store, Workspace};

struct Rig {
    user: Mirage,
    _command_plane: Process,
    _fleet: Fleet,
    relay: Relay,
    url: String,
    _postgres: Postgres,
    store: Store,
}

impl Rig {
    fn start() -> Self {
        let settings = ["fsync=off", "shared_preload_libraries=pg_stat_statements"];
        let postgres = Postgres::with(&settings, &[]);
        let url = postgres.database();
        Postgres::sql(&url, "CREATE EXTENSION pg_stat_statements");
        let server = url.split(['@', '/']).nth(3).unwrap();
        let relay = Relay::to(server);
        let store = Store::in_process();
        let relayed = url.replace(server, relay.address());
        let fleet = Fleet::start(&relayed, store.endpoint(), [1, 0], &[]);
        let (user, command_plane) = fleet.through(0);
        Self {
            user,
            _command_plane: command_plane,
            _fleet: fleet,
            relay,
            url,
            _postgres: postgres,
            store,
        }
    }

    /// The fewest round trips in some runs, since a connection's first use prepares its statements.
    fn round_trips(
        &self,
        workspace: &Workspace,
        runs: usize,
        script: impl Fn(usize) -> String,
    ) -> u64 {
        let count = |run| {
            let before = self.relay.round_trips();
            workspace.exec(&script(run)).ok();
            self.relay.round_trips() - before
        };
        (0..runs).map(count).min().unwrap()
    }

    fn statements(&self, work: impl FnOnce()) -> u64 {
        let total = || Postgres::sql(&self.url, "SELECT sum(calls) FROM pg_stat_statements");
        let before: u64 = total().parse().unwrap();
        work();
        // One of them is the first count.
        total().parse::<u64>().unwrap() - before - 1
    }
}

#[track_caller]
fn assert_at_most(what: &str, count: u64, most: u64) {
    println!("{what}: {count}");
    assert!(count <= most, "{what}: {count}, and at most {most} are allowed");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_small_script_takes_few_round_trips() {
    let rig = Rig::start();
    let workspace = rig.user.mount(&["s3://data@write:/s3"]);
    workspace.exec("cd /s3").ok();
    assert_at_most("true", rig.round_trips(&workspace, 8, |_| "true".into()), 4);
    let script = "echo x >> f; grep -c x f";
    assert_at_most(script, rig.round_trips(&workspace, 8, |_| script.into()), 8);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn thousands_of_files_are_staged_and_published_by_the_hundred() {
    let rig = Rig::start();
    let workspace = rig.user.mount(&["s3://data@write:/s3"]);
    let pack = "cd /tmp; mkdir -p t/{1..20}; for f in t/{1..20}/{1..100}; do echo $f > $f; done; tar cf t.tar t";
    workspace.exec(pack).ok();
    let unpacking = rig.round_trips(&workspace, 1, |_| "tar xf /tmp/t.tar -C /s3".into());
    assert_at_most("tar x", unpacking, 200);
    assert_at_most("sync", rig.statements(|| drop(workspace.sync().ok())), 400);
    assert_eq!(rig.store.tags("t/").len(), 2000);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_file_of_many_appends_is_read_in_few_statements() {
    let rig = Rig::start();
    let workspace = rig.user.mount(&["memory:/m"]);
    // Each lookup stores the append before it.
    workspace.exec("for n in {1..1000}; do echo $n >> /m/log; test -e /m; done").ok();
    let read = || assert_eq!(workspace.exec("wc -l < /m/log").ok(), "1000\n");
    assert_at_most("a read", rig.statements(read), 20);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn collection_leaves_unchanged_workspaces_alone() {
    let rig = Rig::start();
    let collect = || drop(rig.user.cli(&["gc"]).ok());
    let mut counts = Vec::new();
    for added in [2, 20] {
        for _ in 0..added {
            rig.user.mount(&["memory:/m"]).exec("echo x > /m/f").ok();
        }
        collect();
        collect();
        counts.push(rig.statements(collect));
    }
    assert_at_most("with 20 more workspaces", counts[1], counts[0] + 5);
}
