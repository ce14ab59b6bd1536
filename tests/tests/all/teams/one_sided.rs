//! Only a fork edits, while its parent merges and syncs at random. The source must end as bash would leave it.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use fastrand::Rng;
use mirage_tests::{Scratch, conformance::real_bash, setting};

use super::merge;
use crate::safety::desk::Desk;

/// Each path below a directory, with its mode and its bytes or target.
fn tree(top: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    let mut directories = vec![top.to_owned()];
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(directory).unwrap() {
            let path = entry.unwrap().path();
            let stat = fs::symlink_metadata(&path).unwrap();
            let content = (fs::read_link(&path).ok(), fs::read_to_string(&path).ok());
            found.insert(
                path.strip_prefix(top).unwrap().into(),
                format!("{:o} {content:?}", stat.mode()),
            );
            if stat.is_dir() {
                directories.push(path);
            }
        }
    }
    found
}

fn command(rng: &mut Rng) -> String {
    let mut name = || rng.choice(["a", "b", "c", "d", "d/a", "d/b", "e", "e/a"]).unwrap();
    let from = name();
    let to = name();
    let number = rng.u32(..1000);
    match rng.u8(..9) {
        0 => format!("echo {number} >> {from}"),
        1 => format!("echo {number} > {from}"),
        2 => format!("sed -i 1s/^/{number}/ {from}"),
        3 => format!("rm -r {from}"),
        4 | 5 => format!("mv -T {from} {to}"),
        6 => format!("chmod 700 {from}"),
        7 => format!("mkdir {from}"),
        _ => format!("ln -sT /nowhere/{number} {from}"),
    }
}

/// A few commands that bash has just run with success in `directory`.
fn script(rng: &mut Rng, directory: &Path) -> String {
    let count = rng.usize(1..=3);
    let works =
        |command: &String| real_bash(directory, &format!("umask 022; {command}")).succeeded();
    let commands = std::iter::repeat_with(|| command(rng)).filter(works).take(count);
    Vec::from_iter(commands).join(" && ")
}

#[test]
#[ignore = "needs bash and the GNU tools"]
fn the_source_ends_as_the_fork_has_left_its_files() {
    let first_seed = setting("MIRAGE_SEED", 0);
    for seed in first_seed..first_seed + setting("MIRAGE_MODEL_RUNS", 30) {
        let rng = &mut Rng::with_seed(seed);
        let desk = Desk::directory();
        let expected = Scratch::default();
        for name in ["a", "b", "d/a"] {
            desk.put(name, name);
            expected.write(name, name);
        }
        let team = desk.workspace(&[]);
        let mut log = format!("seed {seed}\n");
        let inherited = script(rng, expected.path());
        team.exec(&inherited).ok();
        log += &format!("parent: {inherited}\n");
        let fork = team.fork("fork");
        for _ in 0..3 {
            let is_synced_first = rng.bool();
            let edits = script(rng, expected.path());
            log += &format!("fork: {edits}\nsync before the merge: {is_synced_first}\n");
            let edited = fork.exec(&edits);
            assert!(edited.succeeded(), "{log}{edited}");
            if is_synced_first {
                team.sync().ok();
            }
            let merged = merge(&team, &["fork"]);
            assert!(merged.succeeded(), "{log}{merged}");
        }
        team.sync().ok();
        assert_eq!(tree(&desk.path("")), tree(expected.path()), "{log}");
    }
}
