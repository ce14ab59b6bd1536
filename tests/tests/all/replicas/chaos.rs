//! Fifty clients work while replicas are killed and PostgreSQL crashes. `MIRAGE_CHAOS_ROUNDS` sets how
//! often each of those happens.
//!
//! Five clients share a workspace. They all append to its log, and each overwrites a file of its own.
//! Every call, and every repeat of one, goes to a replica picked at random. Collection runs throughout.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use futures::{TryStreamExt, stream};
use mirage_proto::{
    from_status,
    v1::{self, file_service_client::FileServiceClient, write_header::Position},
};
use mirage_sdk::{
    Client, Errno, Link, Mode, MountSpec, Range, Resolution, Result, Script, SyncOutcome,
    Workspace, WorkspaceSpec,
};
use mirage_tests::{Fleet, Postgres, Replica, Store, block_on, eventually, setting};
use parking_lot::Mutex;

use super::history::{Action, Event, check_log, check_register};

const WORKSPACES: usize = 10;
const TEAM: usize = 5;

/// A value is repeated this often to make a file too large for a row.
const LARGE: usize = 40_000;

/// Fifty clients on a debug build can take minutes on a busy machine.
const PATIENCE: Duration = Duration::from_secs(300);

struct World {
    store: Store,
    data: Vec<Link>,
    command: Vec<Link>,
    start: Instant,
    /// By the file's key in the bucket.
    events: Mutex<BTreeMap<String, Vec<Event>>>,
    /// When each client began the latest write that was acknowledged.
    progress: Mutex<Vec<Duration>>,
    surprises: Mutex<Vec<String>>,
    is_over: AtomicBool,
}

struct Worker<'a> {
    world: &'a World,
    number: usize,
    workspace: String,
    rng: Rng,
    writes: u64,
}

/// What a read of a file shows. A large file is one value many times, and must be whole.
fn values(text: &[u8]) -> Vec<String> {
    let lines: Vec<_> = str::from_utf8(text).unwrap().lines().collect();
    let is_large = lines.len() == LARGE && lines.iter().all(|line| *line == lines[0]);
    lines.iter().take(if is_large { 1 } else { usize::MAX }).map(|&line| line.to_owned()).collect()
}

impl Worker<'_> {
    fn now(&self) -> Duration {
        self.world.start.elapsed()
    }

    fn any_replica(&mut self) -> Workspace {
        let [data, command] = [&self.world.data, &self.world.command]
            .map(|all| self.rng.choice(all).unwrap().clone());
        Client::new(data, Some(command)).workspace(&self.workspace)
    }

    fn note(&self, file: &str, action: Action, began: Duration, is_known: bool) {
        if is_known && matches!(action, Action::Write(_)) {
            self.world.progress.lock()[self.number] = began;
        }
        let event = Event { action, began, ended: is_known.then(|| self.now()) };
        let mut events = self.world.events.lock();
        events.entry(format!("{}/{file}", self.workspace)).or_default().push(event);
    }

    /// Lets pass only the failures that a fault explains.
    fn tolerate<T>(&self, result: Result<T>) -> Option<T> {
        let error = match result {
            Ok(answer) => return Some(answer),
            Err(error) => error,
        };
        let is_cut_off = error.errno() == Errno::Io && error.to_string().contains("connection");
        if !is_cut_off
            && !matches!(error.errno(), Errno::Unreachable | Errno::Again | Errno::Cancelled)
        {
            self.world.surprises.lock().push(format!("{}: {error:?}", self.workspace));
        }
        thread::sleep(Duration::from_millis(50));
        None
    }

    fn next_value(&mut self) -> String {
        self.writes += 1;
        format!("{:02}-{:04}", self.number, self.writes)
    }

    /// Repeats one request until it is acknowledged.
    fn write(&mut self, file: &str, position: Option<Position>, copies: usize) {
        let value = self.next_value();
        let began = self.now();
        let header = v1::WriteHeader {
            workspace: self.workspace.clone(),
            path: format!("/s3/{file}"),
            request_id: value.clone(),
            position,
            ..Default::default()
        };
        let data = format!("{value}\n").repeat(copies).into();
        let request = v1::WriteRequest { header: Some(header), data, finish: true, close: false };
        loop {
            let link = self.rng.choice(&self.world.data).unwrap().clone();
            let reply =
                block_on(FileServiceClient::new(link).write(stream::iter([request.clone()])));
            let is_known = self.tolerate(reply.map_err(|status| from_status(&status))).is_some();
            if is_known || self.world.is_over.load(Ordering::Relaxed) {
                return self.note(file, Action::Write(value), began, is_known);
            }
        }
    }

    /// The output of a script that has succeeded. It is run only once.
    fn script(&mut self, text: String) -> Option<Vec<u8>> {
        let ran = block_on(self.any_replica().exec(Script::new(text), "", Some(1 << 20)));
        self.tolerate(ran).filter(|ran| ran.exit_code == 0).map(|ran| ran.stdout.into())
    }

    fn read(&mut self, file: &str) -> Option<Vec<String>> {
        let workspace = self.any_replica();
        let path = format!("/s3/{file}");
        let began = self.now();
        let seen = values(&self.tolerate(block_on(async {
            workspace.read(&path, Range::ALL, None).await?.1.map_ok(Vec::from).try_concat().await
        }))?);
        self.note(file, Action::Read(seen.clone()), began, true);
        Some(seen)
    }

    /// After a sync, the bucket must have whatever was acknowledged before it.
    fn sync(&mut self, files: &[String]) -> Option<()> {
        let workspace = self.any_replica();
        let began = self.now();
        let results = self.tolerate(block_on(async {
            let steps = workspace.sync(Vec::new(), Resolution::Report).await?;
            steps.map_ok(|step| step.results).try_concat().await
        }))?;
        for result in results {
            self.tolerate(match &result.outcome {
                SyncOutcome::Failed(error) => Err(error.clone()),
                // Nobody else writes to the bucket, so a conflict is a write that Mirage forgot.
                _ => result.problem().map_or(Ok(()), |line| Err(Errno::Stale.because(line))),
            })?;
        }
        for file in files {
            let text = self.world.store.get(&format!("{}/{file}", self.workspace)).unwrap();
            self.note(file, Action::Read(values(&text)), began, true);
        }
        Some(())
    }

    fn collect(&mut self) {
        let client = Client::new(self.rng.choice(&self.world.data).unwrap().clone(), None);
        self.tolerate(block_on(client.collect()));
    }

    fn act(&mut self) {
        let own = format!("file{}", self.number % TEAM);
        let began = self.now();
        let any = self.rng.choice(files()).unwrap();
        match self.rng.u8(..100) {
            ..25 => self.write("log", Some(Position::Append(true)), 1),
            25..40 => self.write(&own, None, 1),
            40..43 => self.write(&own, None, LARGE),
            43..53 => {
                let value = self.next_value();
                let is_known = self.script(format!("echo {value} >> /s3/log")).is_some();
                self.note("log", Action::Write(value), began, is_known);
            }
            53..58 => {
                if let Some(text) = self.script(format!("cat /s3/{any}")) {
                    self.note(&any, Action::Read(values(&text)), began, true);
                }
            }
            58..75 => drop(self.read("log")),
            75..91 => drop(self.read(&any)),
            _ => drop(self.sync(&["log".to_owned(), any])),
        }
    }
}

fn files() -> Vec<String> {
    (0..TEAM).map(|number| format!("file{number}")).chain(["log".to_owned()]).collect()
}

impl World {
    fn worker(&self, number: usize) -> Worker<'_> {
        let rng = Rng::with_seed(setting("MIRAGE_SEED", 0) << 8 | number as u64);
        Worker { world: self, number, workspace: format!("w{}", number / TEAM), rng, writes: 0 }
    }

    #[track_caller]
    fn await_progress(&self, after: &str) {
        let now = self.start.elapsed();
        while self.progress.lock().iter().any(|&began| began <= now) {
            assert_eq!(*self.surprises.lock(), [""; 0]);
            assert!(self.start.elapsed() < now + PATIENCE, "a client is stuck after {after}");
            thread::sleep(Duration::from_millis(20));
        }
        println!("all clients have written {:.1?} after {after}", self.start.elapsed() - now);
    }
}

/// Stops the clients, after a panic too.
struct Ending<'a>(&'a World);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO"]
fn no_acknowledged_write_is_lost_doubled_or_missed() {
    let postgres = Postgres::start();
    let store = Store::minio();
    let fleet = Fleet::start(&postgres.database(), store.endpoint(), [3, 2], &[]);
    let link = |replica: &Replica| block_on(async { mirage_sdk::connect(&replica.url) }).unwrap();
    let world = &World {
        store,
        data: fleet.data.iter().map(link).collect(),
        command: fleet.command.iter().map(link).collect(),
        start: Instant::now(),
        events: Mutex::default(),
        progress: Mutex::new(vec![Duration::ZERO; WORKSPACES * TEAM]),
        surprises: Mutex::default(),
        is_over: AtomicBool::new(false),
    };
    for name in (0..WORKSPACES).map(|number| format!("w{number}")) {
        world.store.put_all(files().iter().map(|file| (format!("{name}/{file}"), "")));
        let (prefix, source) = ("/s3".to_owned(), format!("s3://data/{name}"));
        let mounts =
            vec![MountSpec { prefix, source, mode: Some(Mode::Write), ..Default::default() }];
        let spec = WorkspaceSpec { name: Some(name), mounts, ..Default::default() };
        block_on(Client::new(world.data[0].clone(), None).create_workspace(spec)).unwrap();
    }
    let rounds = setting("MIRAGE_CHAOS_ROUNDS", 1) as usize;
    thread::scope(|scope| {
        let _ending = Ending(world);
        for mut worker in (0..WORKSPACES * TEAM).map(|number| world.worker(number)) {
            scope.spawn(move || {
                while !world.is_over.load(Ordering::Relaxed) {
                    worker.act();
                }
            });
        }
        scope.spawn(|| {
            let mut collector = world.worker(0);
            while !world.is_over.load(Ordering::Relaxed) {
                collector.collect();
            }
        });
        world.await_progress("the start");
        for round in 0..rounds {
            for replica in [&fleet.data[round % 3], &fleet.command[round % 2]] {
                replica.kill();
                world.await_progress("a replica's death");
                replica.replace();
            }
            postgres.crash();
            postgres.recover();
            world.await_progress("PostgreSQL's crash");
        }
    });
    for mut worker in (0..WORKSPACES).map(|number| world.worker(number * TEAM)) {
        eventually("a last sync has succeeded", || worker.sync(&files()).is_some());
        for file in files() {
            let last = worker.read(&file).unwrap();
            let key = format!("{}/{file}", worker.workspace);
            let events = &world.events.lock()[&key];
            let verdict =
                if file == "log" { check_log(events, &last) } else { check_register(events) };
            assert_eq!(verdict, Ok(()), "{key}");
        }
    }
    assert_eq!(*world.surprises.lock(), [""; 0]);
    let events: usize = world.events.lock().values().map(Vec::len).sum();
    println!("checked {events} events, across {} faults", 3 * rounds);
}
