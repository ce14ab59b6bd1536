//! Agents and a person use the same files at random. The check knows nothing of bases or versions.
//!
//! Every line that anyone writes is unique, but in the ledger and the lock. A line may leave the
//! source through an agent only if that agent has known it and has then chosen to destroy it, or
//! if `--ours` was given.

mod teamwork;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::PermissionsExt,
    time::Duration,
};

use fastrand::Rng;
use futures::{StreamExt, TryStreamExt};
use mirage_sdk::{Client, Event, Output, Resolution, Script, SyncOutcome, Workspace};
use mirage_tests::{Postgres, Scratch, Store, block_on, setting};

use super::desk::Desk;

const STEPS: usize = 114;
const MAX_AGENTS: usize = 3;
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// Everyone only adds one and the same line to this file.
const LEDGER: &str = "ledger";
/// Agents make this empty file if it is absent, and the person removes it.
const LOCK: &str = "lock";

type Lines = BTreeSet<String>;

fn lines(text: &str) -> Lines {
    text.lines().filter(|line| line.starts_with("line")).map(str::to_owned).collect()
}

#[derive(Clone)]
struct Agent {
    workspace: Workspace,
    /// What it has read, written or published.
    known: Lines,
    /// What it has known, and has overwritten or deleted.
    destroyed: Lines,
    /// The names at which it has put another file, with that file's mode, since all was synced.
    replaced: BTreeSet<&'static str>,
    /// The lines of the files that its last publication wrote.
    last_published: Lines,
}

impl Agent {
    fn run(&self, script: &str, timeout: Option<Duration>) -> Output {
        run(&self.workspace, script, timeout)
    }

    /// What a file holds for this agent. A fork reads it, so that the agent learns nothing.
    fn peek(&self, client: &Client, name: &str) -> Lines {
        let fork = client.workspace(block_on(self.workspace.fork(None)).unwrap().id);
        let text = run(&fork, &format!("cat {name}"), None).stdout;
        block_on(fork.destroy(true)).unwrap();
        lines(&String::from_utf8_lossy(&text))
    }

    fn read(&mut self, names: &[&str]) {
        let text = self.run(&format!("cat {}", names.join(" ")), None).stdout;
        self.known.extend(lines(&String::from_utf8_lossy(&text)));
    }

    fn will_destroy(&mut self, client: &Client, name: &str) {
        let known = &self.peek(client, name) & &self.known;
        self.destroyed.extend(known);
    }

    fn has_staged(&self, name: &str) -> bool {
        let changes = block_on(self.workspace.status(Vec::new())).unwrap();
        changes.iter().any(|change| change.path == format!("/d/{name}"))
    }
}

fn run(workspace: &Workspace, script: &str, timeout: Option<Duration>) -> Output {
    let script = Script { cwd: Some("/d".into()), timeout, ..Script::new(script.to_owned()) };
    block_on(workspace.exec(script, "", None)).unwrap()
}

/// What the person sees.
#[derive(Default)]
struct Source {
    texts: BTreeMap<&'static str, String>,
    private: BTreeSet<&'static str>,
}

impl Source {
    fn of(desk: &Desk) -> Self {
        let mut source = Self::default();
        for name in NAMES.into_iter().chain([LEDGER, LOCK]) {
            source.texts.extend(desk.text(name).map(|text| (name, text)));
            if fs::metadata(desk.path(name)).is_ok_and(|it| it.permissions().mode() & 0o077 == 0) {
                source.private.insert(name);
            }
        }
        source
    }

    fn lines(&self) -> Lines {
        self.texts.values().flat_map(|text| lines(text)).collect()
    }

    fn sales(&self) -> usize {
        self.texts[LEDGER].lines().count()
    }
}

struct World<'a> {
    desk: &'a Desk,
    client: Client,
    agents: Vec<Agent>,
    rng: Rng,
    written: usize,
    ever_in_source: Lines,
    /// What has been done, to show with a failure.
    log: String,
    /// How many changes have been published, and how many were refused as conflicts.
    published: usize,
    conflicts: usize,
    /// How many merges have changed something, and how many reverts have been published.
    merges: usize,
    reverts: usize,
}

impl World<'_> {
    /// A line whose length is new too, so that a coarse clock cannot hide a change.
    fn line(&mut self) -> String {
        self.written += 1;
        format!("line{}{}", self.written, "x".repeat(self.written))
    }

    fn person(&mut self) {
        let name = self.rng.choice(NAMES).unwrap();
        let actions = ["write", "write", "add", "add", "save", "remove", "chmod", "sell", "unlock"];
        let action = self.rng.choice(actions).unwrap();
        let line = self.line();
        self.log += &format!("person: {action} {name} {}\n", self.written);
        let desk = self.desk;
        match (action, desk.text(name)) {
            ("write", _) | ("add", None) => desk.put(name, &format!("{line}\n")),
            ("add", Some(old)) => desk.put(name, &format!("{old}{line}\n")),
            ("save", Some(old)) => desk.put(name, &old),
            ("remove", Some(_)) => desk.remove(name),
            ("chmod", Some(_)) if desk.store.is_none() => {
                fs::set_permissions(desk.path(name), fs::Permissions::from_mode(0o600)).unwrap();
            }
            ("sell", _) => desk.put(LEDGER, &(desk.text(LEDGER).unwrap() + "sold\n")),
            ("unlock", _) if desk.text(LOCK).is_some() => desk.remove(LOCK),
            _ => {}
        }
    }

    fn edit(&mut self, index: usize) {
        let mut names = NAMES;
        self.rng.shuffle(&mut names);
        let [a, b, ..] = names;
        let line = self.line();
        let choice = self.rng.u8(..14);
        let client = &self.client;
        let agent = &mut self.agents[index];
        agent.known.insert(line.clone());
        let mut timeout = None;
        let script = match choice {
            0 => return agent.read(&[a]),
            1 => {
                agent.will_destroy(client, a);
                format!("echo {line} > {a}")
            }
            2 => format!("echo {line} >> {a}"),
            3 => {
                agent.read(&[a]);
                format!("sed -i '1i {line}' {a}")
            }
            4 => {
                agent.will_destroy(client, a);
                agent.replaced.insert(a);
                format!("rm {a}")
            }
            5 => {
                agent.will_destroy(client, b);
                agent.replaced.extend([a, b]);
                format!("mv {a} {b}")
            }
            6 => {
                agent.will_destroy(client, a);
                agent.replaced.insert(a);
                format!("mv {a} {a}~; echo {line} > {a}; rm {a}~")
            }
            7 => format!("touch -c {a}"),
            8 | 9 => format!("echo sold >> {LEDGER}; set -C; : > {LOCK}"),
            // A move by hand, whose copy may fail to be published, or be stopped halfway.
            _ => {
                agent.read(&[a]);
                agent.will_destroy(client, b);
                agent.replaced.extend([a, b]);
                // What an earlier script has staged is safe only until this one removes it.
                if agent.has_staged(a) {
                    agent.will_destroy(client, a);
                }
                let between = match choice {
                    10 if self.desk.store.is_none() => format!("chmod u+s {b}"),
                    10 => format!("cat {b} > /tmp/t; rm {b}; ln -s /tmp/t {b}"),
                    11 => {
                        timeout = Some(Duration::from_millis(200));
                        format!("{{ echo {line}; sleep 9; }} >> {b}")
                    }
                    _ => "true".to_owned(),
                };
                format!("cat {a} > {b} && {{ {between}; }} && rm {a}")
            }
        };
        self.log += &format!("agent {index}: {script}\n");
        agent.run(&script, timeout);
    }

    fn go_back(&mut self, index: usize) {
        let name = self.rng.choice(NAMES).unwrap();
        let choice = self.rng.u8(..6);
        self.log += &format!("agent {index}: history {choice} {name}\n");
        let is_full = self.agents.len() >= MAX_AGENTS;
        let agent = &mut self.agents[index];
        let workspace = agent.workspace.clone();
        match choice {
            0 if agent.has_staged(name) => {
                block_on(workspace.reset(vec![format!("/d/{name}")])).unwrap();
            }
            1 => block_on(workspace.refresh(Vec::new())).unwrap(),
            2 => {
                agent.replaced.extend(NAMES);
                let _ = block_on(workspace.undo());
            }
            3 if !is_full => {
                let workspace = self.client.workspace(block_on(workspace.fork(None)).unwrap().id);
                let fork = Agent { workspace, ..agent.clone() };
                return self.agents.push(fork);
            }
            4 => {
                // A moved file whose old bytes are gone cannot be exported.
                let export = async { workspace.export().await?.try_collect::<Vec<_>>().await };
                let Ok(archive) = block_on(export) else { return };
                let import = self.client.import(None, None, futures::stream::iter(archive).map(Ok));
                agent.workspace = self.client.workspace(block_on(import).unwrap().0.id);
                return;
            }
            _ => return block_on(self.client.collect()).map(drop).unwrap(),
        }
        // It has forgotten things, and looks again before it writes.
        agent.read(&NAMES);
    }

    /// Syncs while another script has emptied a file, and has yet to write it.
    fn sync_beside_a_writer(&mut self, index: usize) {
        let name = self.rng.choice(NAMES).unwrap();
        self.log += &format!("agent {index}: opens {name}\n");
        let agent = &mut self.agents[index];
        agent.will_destroy(&self.client, name);
        let (finish, finished) = futures::channel::oneshot::channel::<()>();
        let stdin = futures::stream::once(finished).map(|_| Ok(bytes::Bytes::from("\n")));
        let script = Script::new(format!("exec 3> /d/{name}; echo open; read -r; echo late >&3"));
        let mut events = block_on(agent.workspace.stream_exec(script, stdin)).unwrap();
        assert!(matches!(block_on(events.try_next()).unwrap(), Some(Event::Stdout(_))));
        let before = self.desk.text(name);
        self.sync(index, Resolution::Report);
        // A rename may have taken its old bytes elsewhere.
        let after = self.desk.text(name);
        assert!(after == before || after.is_none(), "{}half of {name} was published", self.log);
        drop(finish);
        block_on(events.try_collect::<Vec<_>>()).unwrap();
    }

    fn sync(&mut self, index: usize, resolution: Resolution) {
        self.log += &format!("agent {index}: sync {resolution:?}\n");
        let agent = &mut self.agents[index];
        let before = Source::of(self.desk);
        let sync = async {
            let steps = agent.workspace.sync(Vec::new(), resolution).await?;
            steps.map_ok(|progress| progress.results).try_concat().await
        };
        let results = block_on(sync).unwrap();
        let after = Source::of(self.desk);
        self.ever_in_source.extend(after.lines());
        self.log += &format!("  {results:?}\n");
        let log = &self.log;
        let is_published = |name: &str| {
            results.iter().any(|result| {
                let is_done =
                    matches!(result.outcome, SyncOutcome::Published | SyncOutcome::Merged);
                is_done && result.path == format!("/d/{name}")
            })
        };

        if resolution != Resolution::Ours {
            let lost = &(&before.lines() - &after.lines()) - &agent.destroyed;
            assert!(lost.is_empty(), "{log}lost {lost:?}");
            let least = before.sales() + usize::from(is_published(LEDGER));
            assert!(after.sales() >= least, "{log}a sale was lost");
            assert!(
                !is_published(LOCK) || !before.texts.contains_key(LOCK),
                "{log}two hold the lock"
            );
        }
        for name in &before.private - &agent.replaced {
            let is_private = after.private.contains(name) || !after.texts.contains_key(name);
            assert!(is_private, "{log}{name} was opened to others");
        }

        if before.texts != after.texts || NAMES.into_iter().any(is_published) {
            agent.last_published.clear();
        }
        for name in NAMES.into_iter().filter(|name| is_published(name)) {
            agent.last_published.extend(after.texts.get(name).iter().flat_map(|text| lines(text)));
            agent.known.extend(agent.last_published.clone());
            self.published += 1;
        }
        let is_conflict =
            |it: &&mirage_sdk::SyncResult| matches!(it.outcome, SyncOutcome::Conflict { .. });
        self.conflicts += results.iter().filter(is_conflict).count();
        if results.iter().all(|result| result.problem().is_none()) {
            assert_eq!(block_on(agent.workspace.status(Vec::new())).unwrap(), [], "{log}");
            agent.replaced.clear();
        }
        if resolution == Resolution::Theirs {
            agent.read(&NAMES);
        }
    }

    fn step(&mut self) {
        let index = self.rng.usize(..self.agents.len());
        self.ever_in_source.extend(Source::of(self.desk).lines());
        match self.rng.u8(..114) {
            0..20 => self.person(),
            20..65 => self.edit(index),
            65..73 => self.go_back(index),
            73 => self.sync_beside_a_writer(index),
            74..88 => self.sync(index, Resolution::Report),
            88..93 => self.sync(index, Resolution::Theirs),
            93..98 => self.sync(index, Resolution::Merge),
            98..100 => self.sync(index, Resolution::Ours),
            100..108 => self.merge(index),
            108..111 => self.revert(index),
            _ => self.publish_and_take_back(index),
        }
    }
}

fn no_outside_line_is_lost(desk: &Desk, default_runs: u64) {
    let [data, command] = desk.mirage.addresses();
    let client = block_on(async { Client::connect(data, command) }).unwrap();
    let first_seed = setting("MIRAGE_SEED", 0);
    let mut counts = [0; 4];
    for seed in first_seed..first_seed + setting("MIRAGE_MODEL_RUNS", default_runs) {
        for name in NAMES {
            desk.put(name, &format!("line of {name}\n"));
        }
        desk.put(LEDGER, "");
        let new_agent = |_| {
            let mut agent = Agent {
                workspace: client.workspace(desk.workspace(&[]).id),
                known: Lines::new(),
                destroyed: Lines::new(),
                replaced: BTreeSet::new(),
                last_published: Lines::new(),
            };
            agent.read(&NAMES);
            agent
        };
        let mut world = World {
            desk,
            client: client.clone(),
            agents: (0..2).map(new_agent).collect(),
            rng: Rng::with_seed(seed),
            written: 0,
            ever_in_source: Lines::new(),
            log: format!("seed {seed}\n"),
            published: 0,
            conflicts: 0,
            merges: 0,
            reverts: 0,
        };
        for _ in 0..STEPS {
            world.step();
        }
        let new = [world.published, world.conflicts, world.merges, world.reverts];
        counts = std::array::from_fn(|index| counts[index] + new[index]);
    }
    assert!(!counts.contains(&0), "publications, conflicts, merges and reverts: {counts:?}");
}

#[test]
fn on_a_directory() {
    no_outside_line_is_lost(&Desk::directory(), 6);
}

#[test]
fn on_a_bucket() {
    no_outside_line_is_lost(&Desk::bucket(), 3);
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio() {
    no_outside_line_is_lost(&Desk::on(Some(Store::minio()), &[]), 4);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgresql() {
    let postgres = Postgres::start();
    let blobs = Scratch::default();
    let variables = [
        ("MIRAGE_METADATA", &*postgres.database()),
        ("MIRAGE_BLOBS", blobs.path().to_str().unwrap()),
        ("MIRAGE_SHARED_VOLUME", "/"),
    ];
    no_outside_line_is_lost(&Desk::on(None, &variables), 4);
}
