//! Several workspaces and an outside writer on the same files, against the model.

use std::fs;

use fastrand::Rng;
use mirage_sdk::{Errno, Follow, Position, Resolution, WriteOptions};

use crate::{
    model::{Source, Undo, Workspace},
    rig::{Rig, read, seeds, sync, write},
};

const STEPS: usize = 120;
const FORKS: usize = 3;
const PATHS: [&str; 5] = ["/m/a", "/m/b", "/m/c", "/m/d", "/tmp/t"];
const SHARED: &[&str] = PATHS.split_at(4).0;

struct World {
    rig: Rig,
    source: Source,
    models: Vec<Workspace>,
    rng: Rng,
    /// What has been done, to show with a failure.
    log: String,
}

impl World {
    /// Text whose length is new each time, so that a directory's coarse clock cannot hide a change.
    fn text(&mut self) -> String {
        let number = self.source.tick() as usize;
        format!("{number:-<number$}\n")
    }

    fn outside(&mut self) {
        let path = self.rng.choice(SHARED).unwrap();
        let text = self.text();
        // Losing a moved file's bytes to an outside write has a test of its own.
        if self.source.version(path).is_some_and(|version| self.source.lent.contains(&version)) {
            return;
        }
        if self.rng.u8(..4) == 0 && self.source.files.remove(path).is_some() {
            self.log += &format!("outside: remove {path}\n");
            fs::remove_file(self.rig.host(path)).unwrap();
        } else {
            self.log += &format!("outside: write {path}\n");
            fs::write(self.rig.host(path), &text).unwrap();
            self.source.put(path, text);
        }
    }

    async fn act(&mut self) {
        let index = self.rng.usize(..self.models.len());
        let text = self.text();
        let is_forkable = self.models.len() <= FORKS;
        let [path, other] = [(); 2].map(|()| self.rng.choice(PATHS).unwrap());
        let actions = [
            "read", "read", "write", "write", "append", "remove", "rename", "rename", "copy",
            "sync", "sync", "ours", "theirs",
        ];
        let rare = [
            "reset", "refresh", "snapshot", "restore", "fork", "undo", "undo", "undo", "restart",
            "collect", "collect",
        ];
        let action =
            if self.rng.u8(..4) == 0 { self.rng.choice(rare) } else { self.rng.choice(actions) }
                .unwrap();
        self.log += &format!("w{index}: {action} {path} {other}\n");
        let real = self.rig.client.workspace(format!("w{index}"));
        let model = &mut self.models[index];
        let source = &mut self.source;
        let log = &self.log;
        let old = model.peek(source, path);
        let if_there = old.as_ref().map(drop).ok_or(Errno::NotFound);
        let errno = |result: mirage_sdk::Result<()>| result.map_err(|error| error.errno());
        match action {
            "read" => {
                let got = read(&real, path).await.map_err(|error| error.errno());
                assert_eq!(got, model.read(source, path).ok_or(Errno::NotFound), "{log}");
            }
            "write" => {
                write(&real, path, &text, Position::Replace).await.unwrap();
                model.step(|model| model.write(source, path, text, true));
            }
            "append" => {
                write(&real, path, &text, Position::Append).await.expect(log);
                model.step(|model| {
                    model.write(source, path, old.unwrap_or_default() + &text, false)
                });
            }
            "remove" => {
                assert_eq!(errno(real.remove(path, false).await), if_there, "{log}");
                old.inspect(|_| model.step(|model| model.remove(source, path)));
            }
            "rename" => {
                assert_eq!(errno(real.rename(path, other).await), if_there, "{log}");
                old.filter(|_| path != other)
                    .inspect(|_| model.step(|model| model.rename(source, path, other)));
            }
            "copy" => {
                assert_eq!(
                    errno(real.copy(path, other, WriteOptions::default()).await.map(drop)),
                    if_there,
                    "{log}"
                );
                if let Some(text) = model.read(source, path) {
                    model.step(|model| model.write(source, other, text, true));
                }
            }
            "sync" | "ours" | "theirs" => {
                let resolution = match action {
                    "ours" => Resolution::Ours,
                    "theirs" => Resolution::Theirs,
                    _ => Resolution::Report,
                };
                let left = sync(&real, resolution).await;
                let paths: Vec<_> = left.iter().map(|result| result.path.as_str()).collect();
                assert_eq!(paths, model.sync(source, resolution), "{log}{left:?}");
            }
            "reset" => real.reset(Vec::new()).await.map(|_| model.step(Workspace::reset)).unwrap(),
            "refresh" => real.refresh(Vec::new()).await.map(|()| model.refresh()).unwrap(),
            "restore" if model.snapshots() > 0 => {
                let number = self.rng.usize(..model.snapshots());
                real.restore(&format!("s{number}")).await.unwrap();
                model.step(|model| model.restore(number));
            }
            "snapshot" | "restore" => {
                real.snapshot(&format!("s{}", model.snapshot())).await.unwrap()
            }
            "fork" if is_forkable => {
                let fork = model.fork(source);
                real.fork(Some(format!("w{}", self.models.len()))).await.unwrap();
                self.models.push(fork);
            }
            "undo" => match (errno(real.undo().await.map(drop)), model.next_undo()) {
                (Ok(()), Undo::Revert | Undo::RevertOrRefuse) => model.undo(),
                (Err(Errno::Busy), Undo::Refuse | Undo::RevertOrRefuse)
                | (Err(Errno::NotFound), Undo::Nothing) => {}
                (got, expected) => panic!("{log}undo gave {got:?}, not {expected:?}"),
            },
            "restart" => self.rig.restart(),
            _ => drop(self.rig.client.collect().await.unwrap()),
        }
    }

    /// Compares all that can be seen without a read, which would count as one.
    async fn compare(&mut self) {
        for path in SHARED {
            let expected = self.source.files.get(path).map(|file| file.1.clone());
            assert_eq!(
                fs::read_to_string(self.rig.host(path)).ok(),
                expected,
                "{}source's {path}",
                self.log
            );
        }
        for (index, model) in self.models.iter_mut().enumerate() {
            for path in PATHS {
                let found =
                    self.rig.client.workspace(format!("w{index}")).stat(path, Follow::No).await;
                let expected = model.stat(&self.source, path).map(|text| text.len() as u64);
                assert_eq!(
                    found.ok().and_then(|entry| entry.stat.size),
                    expected,
                    "{}w{index}'s {path}",
                    self.log
                );
            }
        }
    }
}

crate::rig::on_both_databases!(workspaces_agree_with_the_model);

async fn workspaces_agree_with_the_model(postgres: Option<&mirage_tests::Postgres>) {
    for seed in seeds(postgres) {
        let rig = Rig::new(postgres).await;
        let rng = Rng::with_seed(seed);
        let log = format!("seed {seed}\n");
        let mut world =
            World { rig, source: Source::default(), models: vec![Workspace::default()], rng, log };
        for step in 0..STEPS {
            if step < 3 || world.rng.u8(..8) == 0 {
                world.outside()
            } else {
                world.act().await
            }
            world.compare().await;
        }
        for (index, model) in world.models.iter().enumerate() {
            for path in PATHS {
                let text = read(&world.rig.client.workspace(format!("w{index}")), path).await;
                assert_eq!(
                    text.ok(),
                    model.peek(&world.source, path),
                    "{}w{index}'s {path}",
                    world.log
                );
            }
        }
    }
}
