//! Seeded system calls on the mount and on a real directory, which must agree.

use std::{
    fs::{self, File, Metadata, Permissions},
    io::{self, Read, Write},
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use fastrand::Rng;
use mirage_tests::{
    Layout, Workspace, conformance::files_below, eventually, samples::noise, setting,
};

use crate::product::scene::{S3, Scene};

const SLOTS: usize = 4;

/// A directory, and the files that are open in it.
struct Side {
    top: PathBuf,
    slots: [Option<File>; SLOTS],
}

fn described(it: Metadata) -> String {
    match it.is_dir() {
        true => format!("directory {:o}", it.mode()),
        false => format!("{:o}, {} bytes, {} names", it.mode(), it.len(), it.nlink()),
    }
}

fn digest(bytes: &[u8]) -> String {
    let mut hasher = std::hash::DefaultHasher::new();
    std::hash::Hasher::write(&mut hasher, bytes);
    format!("{} bytes, {:x}", bytes.len(), std::hash::Hasher::finish(&hasher))
}

impl Side {
    /// Makes the call that a seed stands for, and gives what it was and what came of it. With
    /// `is_plain`, it uses nothing that a bucket loses at a sync.
    fn step(&mut self, seed: u64, is_plain: bool) -> (String, Result<String, Option<i32>>) {
        let random = &mut Rng::with_seed(seed);
        let mut name = || {
            let directory = random.choice(["", "", "", "d/", "d/", "e/", "d/e/"]).unwrap();
            format!("{directory}{}", random.choice(["a", "a", "b", "b", "c", "d", "e"]).unwrap())
        };
        let first = name();
        let second = name();
        let path = self.top.join(&first);
        let other = self.top.join(&second);
        let mut size = || {
            let most = random.choice([20, 9000, 9000, 400_000]).unwrap();
            random.usize(..most)
        };
        let offset = size() as u64;
        let length = size();
        let flags = random.u8(..);
        let slot = random.usize(..SLOTS);
        let bytes = noise(seed, length);
        let calls = "open open open close pwrite pwrite write pread pread ftruncate fstat fsync \
                     put put cat stat list mkdir mkdir rmdir unlink rename rename touch \
                     link symlink readlink chmod";
        let calls: Vec<_> = calls.split_whitespace().collect();
        let call = calls[random.usize(..calls.len() - if is_plain { 4 } else { 0 })];
        let done = |result: io::Result<()>| result.map(|()| String::new());
        let result = match (call, &mut self.slots[slot]) {
            ("open", file) => {
                let bit = |n: u8| flags & 1 << n != 0;
                let writes = bit(0) || bit(1);
                let appends = bit(0) && bit(1) && bit(2);
                let mut options = File::options();
                options.read(true).write(writes).append(appends).create(writes && bit(3));
                options
                    .truncate(writes && !bit(2) && bit(4))
                    .create_new(writes && bit(5) && bit(6));
                done(options.open(path).and_then(|it| {
                    *file = it.metadata()?.is_file().then_some(it);
                    Ok(())
                }))
            }
            ("close", file) => Ok(file.take().is_some().to_string()),
            ("pwrite", Some(file)) => done(file.write_all_at(&bytes, offset)),
            ("write", Some(file)) => done(file.write_all(&bytes)),
            ("pread", Some(file)) => {
                let mut bytes = vec![0; length];
                file.read_at(&mut bytes, offset).map(|count| digest(&bytes[..count]))
            }
            ("ftruncate", Some(file)) => done(file.set_len(offset)),
            ("fstat", Some(file)) => file.metadata().map(described),
            ("fsync", Some(file)) => done(file.sync_all()),
            ("touch", Some(file)) => {
                let time = SystemTime::UNIX_EPOCH + Duration::new(offset, length as u32);
                let set = file.set_modified(time).and_then(|()| file.metadata()?.modified());
                set.map(|time| format!("{time:?}"))
            }
            ("put", _) => done(fs::write(path, bytes)),
            ("cat", _) => {
                let mut bytes = Vec::new();
                File::open(path)
                    .and_then(|mut it| it.read_to_end(&mut bytes))
                    .map(|_| digest(&bytes))
            }
            ("stat", _) => path.symlink_metadata().map(described),
            ("list", _) => fs::read_dir(path.parent().unwrap()).and_then(|entries| {
                let line = |entry: io::Result<fs::DirEntry>| {
                    entry.and_then(|it| Ok((it.file_name(), described(it.metadata()?))))
                };
                let mut lines = entries.map(line).collect::<io::Result<Vec<_>>>()?;
                lines.sort();
                Ok(format!("{lines:?}"))
            }),
            ("mkdir", _) => done(fs::create_dir(path)),
            ("rmdir", _) => done(fs::remove_dir(path)),
            ("unlink", _) => done(fs::remove_file(path)),
            ("rename", _) => done(fs::rename(path, other)),
            ("link", _) => done(fs::hard_link(path, other)),
            ("symlink", _) => done(symlink(&second, path)),
            ("readlink", _) => fs::read_link(path).map(|target| format!("{target:?}")),
            // The owner keeps every right, since the mount enforces no mode.
            ("chmod", _) => {
                done(fs::set_permissions(path, Permissions::from_mode(0o700 | u32::from(flags))))
            }
            _ => Ok("no such descriptor".into()),
        };
        let what = format!("{call} {first} {second} #{slot} @{offset}+{length} {flags:#b}");
        (what, result.map_err(|error| error.raw_os_error()))
    }
}

/// Runs the calls below `/s3/top`. With `syncs`, it publishes now and then.
fn compare(scene: &Scene, workspace: &Workspace, syncs: bool) {
    let seed = setting("MIRAGE_SEED", 0);
    let steps = setting("MIRAGE_FUSE_STEPS", 400);
    let mount = workspace.fuse(&[]);
    for name in ["keep", "a", "b", "d/a", "e/c"] {
        let content = noise(name.len() as u64, 300_000);
        mount.around().write(&format!("real/{name}"), &content);
        scene.store.put(&format!("top/{name}"), content);
    }
    let tops = [mount.at("s3/top"), mount.around().directory("real")];
    let mut sides = tops.clone().map(|top| Side { top, slots: Default::default() });
    let mut random = Rng::with_seed(seed);
    let mut history = Vec::new();
    for step in 0..steps {
        let call = random.u64(..);
        let [(what, ours), (_, real)] = sides.each_mut().map(|side| side.step(call, syncs));
        history.push(format!("{what}: {real:.60?}"));
        let last = &history[history.len().saturating_sub(40)..];
        assert_eq!(ours, real, "seed {seed}, step {step}, after:\n{}", last.join("\n"));
        if syncs && step % 150 == 149 {
            // On a bucket, a directory with no marker goes with its last object.
            for top in &tops {
                keep_directories(top);
            }
            let sync = workspace.sync();
            let is_expected = |line: &str| line.contains("waits for") || line.contains("warning:");
            assert!(sync.succeeded() || sync.failed().lines().all(is_expected), "{sync}");
        }
    }
    drop(sides);
    if syncs {
        let files = files_below(&tops[1]);
        assert!(files_below(&tops[0]) == files);
        eventually("all is published", || {
            workspace.sync().succeeded() && workspace.status().is_empty()
        });
        assert_eq!(scene.store.keys().iter().filter(|it| !it.ends_with('/')).count(), files.len());
        for (name, content) in files {
            assert!(scene.store.get(&format!("top/{name}")) == Some(content), "{name} differs");
        }
    }
}

/// Puts a file in each empty directory.
fn keep_directories(directory: &std::path::Path) {
    let entries: Vec<_> = fs::read_dir(directory).unwrap().map(|it| it.unwrap().path()).collect();
    if entries.is_empty() {
        fs::write(directory.join("a"), "").unwrap();
    }
    entries.iter().filter(|path| path.is_dir()).for_each(|path| keep_directories(path));
}

#[test]
#[ignore = "needs FUSE"]
fn random_calls_agree_with_a_real_directory() {
    let scene = Scene::new(Layout::Embedded, false);
    compare(&scene, &scene.mirage.mount(&[S3]), false);
}

#[test]
#[ignore = "needs FUSE"]
fn random_calls_agree_with_a_real_directory_across_syncs() {
    let scene = Scene::new(Layout::Separate, false);
    compare(&scene, &scene.mirage.mount(&[S3]), true);
}
