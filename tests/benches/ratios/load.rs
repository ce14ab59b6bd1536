//! Many workspaces on PostgreSQL. `MIRAGE_LOAD_WORKSPACES` sets how many, and a tenth are active.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use mirage_sdk::{
    Client, Destination, Errno, Follow, Position, Range, Script, Workspace, WorkspaceSpec,
    WriteOptions,
};
use mirage_tests::{Fleet, Postgres, Store, block_on, setting};

use crate::measure::{Figure, Table, median};

const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_secs(6);

/// How many scripts run at once.
const SCRIPTS: usize = 32;

/// One replica of each plane, and a server of their own.
struct Side {
    fleet: Fleet,
    postgres: Postgres,
    url: String,
    active: Vec<Workspace>,
    /// What each workspace has added to the data plane's memory, and to the database.
    sizes: [f64; 2],
}

/// The `index`th call of an agent: of five, a write, an append, two reads and a stat.
async fn call(workspace: &Workspace, index: usize) -> mirage_sdk::Result<()> {
    let write = |path: &str, position, size| {
        let options = WriteOptions { position, ..WriteOptions::default() };
        workspace.write(Destination::Path(path.into()), vec![b'x'; size].into(), options, false)
    };
    let read = async |path| {
        workspace.read(path, Range::ALL, None).await?.1.try_for_each(async |_| Ok(())).await
    };
    match index % 5 {
        0 => write("/tmp/notes", Position::Replace, 1000).await.map(drop),
        1 => write("/tmp/log", Position::Append, 100).await.map(drop),
        2 => read("/tmp/notes").await,
        3 => read("/tmp/log").await,
        _ => workspace.stat("/tmp/notes", Follow::Yes).await.map(drop),
    }
}

async fn script(workspace: &Workspace, _: usize) -> mirage_sdk::Result<()> {
    let script = Script::new("echo line >> /tmp/log; grep -c x /tmp/notes");
    let ran =
        workspace.exec(Script { session: Some("default".into()), ..script }, "", None).await?;
    assert_eq!(ran.exit_code, 0, "{:?}", ran.stderr);
    Ok(())
}

fn proc_file(id: u32, name: &str) -> String {
    std::fs::read_to_string(format!("/proc/{id}/{name}")).unwrap_or_default()
}

fn resident(id: u32) -> f64 {
    let status = proc_file(id, "status");
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0
}

/// The seconds of processor time that a process and its children have had.
fn processor_time(id: u32) -> f64 {
    let stat = proc_file(id, "stat");
    let fields = stat.rsplit(") ").next().unwrap().split(' ');
    let ticks: f64 = fields.skip(11).take(4).map(|field| field.parse::<f64>().unwrap()).sum();
    let children = proc_file(id, &format!("task/{id}/children"));
    ticks / 100.0
        + children.split_whitespace().map(|id| processor_time(id.parse().unwrap())).sum::<f64>()
}

impl Side {
    fn start(store: &Store, count: usize, active: usize) -> Self {
        let postgres = Postgres::with(&["shared_preload_libraries=pg_stat_statements"], &[]);
        let url = postgres.database();
        Postgres::sql(&url, "CREATE EXTENSION pg_stat_statements");
        let fleet = Fleet::start(&url, store.endpoint(), [1, 1], &[]);
        let client =
            block_on(async { Client::connect(&fleet.data[0].url, &fleet.command[0].url) }).unwrap();
        let populate = |count| {
            let one = async |_| {
                let info = client.create_workspace(WorkspaceSpec::default()).await.unwrap();
                let workspace = client.workspace(info.id);
                call(&workspace, 0)
                    .await
                    .and(call(&workspace, 1).await)
                    .map(|()| workspace)
                    .unwrap()
            };
            block_on(stream::iter(0..count).map(one).buffer_unordered(16).collect::<Vec<_>>())
        };
        let sizes = || {
            let stored = Postgres::sql(&url, "SELECT pg_database_size(current_database())");
            [resident(fleet.data[0].id()), stored.parse().unwrap()]
        };
        // The first ones also open connections and start threads.
        let mut all = populate(active / 2);
        let before = sizes();
        let rest = count - all.len();
        all.extend(populate(rest));
        let after = sizes();
        let sizes = [0, 1].map(|index| (after[index] - before[index]).max(0.0) / rest as f64);
        let active = all.into_iter().step_by(count / active).collect();
        Self { fleet, postgres, url, active, sizes }
    }

    /// Statements so far, and the processor time of each plane and of PostgreSQL.
    fn totals(&self) -> [f64; 4] {
        let statements = Postgres::sql(&self.url, "SELECT sum(calls) FROM pg_stat_statements");
        let [data, command] =
            [&self.fleet.data, &self.fleet.command].map(|it| processor_time(it[0].id()));
        [statements.parse().unwrap(), data, command, processor_time(self.postgres.id())]
    }

    /// Keeps one call going in each of `width` workspaces, and gives the figures of [`ROWS`].
    fn drive(
        &self,
        width: usize,
        call: impl AsyncFn(&Workspace, usize) -> mirage_sdk::Result<()>,
    ) -> [Figure; 8] {
        let before = self.totals();
        let start = Instant::now();
        let agent = async |(number, workspace): (usize, &Workspace)| {
            let mut times = Vec::new();
            while start.elapsed() < ROUND {
                let began = Instant::now();
                // The wait of a call that is shed counts towards its time.
                while let Err(error) = call(workspace, number + times.len()).await {
                    assert_eq!(error.errno(), Errno::Again, "{error}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                times.push(began.elapsed().as_secs_f64());
            }
            times
        };
        let mut times =
            block_on(join_all(self.active.iter().take(width).enumerate().map(agent))).concat();
        let seconds = start.elapsed().as_secs_f64();
        let calls = times.len() as f64;
        let after = self.totals();
        times.sort_by(f64::total_cmp);
        let each = |index: usize| (after[index] - before[index]) / calls;
        [
            Figure::Count(calls / seconds),
            Figure::Seconds(seconds / calls),
            Figure::Seconds(times[times.len() / 2]),
            Figure::Seconds(times[times.len() * 99 / 100]),
            Figure::Count(each(0)),
            Figure::Seconds(each(1)),
            Figure::Seconds(each(2)),
            Figure::Seconds(each(3)),
        ]
    }
}

/// The name and the goal of each figure.
const ROWS: [(&str, Option<f64>); 8] = [
    ("per second", None),
    ("the machine's time for each", Some(1.5)),
    ("p50", None),
    ("p99", None),
    ("SQL statements for each", Some(1.5)),
    ("the data plane's processor time for each", None),
    ("the command plane's processor time for each", None),
    ("PostgreSQL's processor time for each", None),
];

pub fn load(table: &mut Table) {
    let count = setting("MIRAGE_LOAD_WORKSPACES", 10_000) as usize;
    let store = Store::in_process();
    let active = count / 10;
    let sides = [count, active].map(|count| Side::start(&store, count, active));
    let peer = format!("of {active} workspaces");
    for (index, what) in ["The data plane's memory", "The database's size"].into_iter().enumerate()
    {
        let sizes = sides.each_ref().map(|side| Figure::Bytes(side.sizes[index] as u64));
        table.row(&format!("{what} for each of {count} workspaces"), &peer, sizes, None);
    }
    let mut report = |what: String,
                      rounds,
                      has_scripts: bool,
                      drive: &dyn Fn(&Side) -> [Figure; 8]| {
        let rounds: Vec<_> = (0..rounds).map(|_| sides.each_ref().map(drive)).collect();
        for (index, (name, goal)) in ROWS.into_iter().enumerate() {
            if has_scripts || !name.contains("command plane") {
                let figures =
                    [0, 1].map(|side| median(rounds.iter().map(|round| round[side][index])));
                table.row(&format!("{what} of {count} workspaces: {name}"), &peer, figures, goal);
            }
        }
    };
    report("Calls in 1".into(), 1, false, &|side| side.drive(1, call));
    report(format!("Calls in {active}"), ROUNDS, false, &|side| side.drive(active, call));
    report(format!("Scripts in {}", SCRIPTS.min(active)), ROUNDS, true, &|side| {
        side.drive(SCRIPTS, script)
    });
}
