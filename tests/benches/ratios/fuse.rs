//! `mirage fuse` beside `rclone mount`, on one MinIO.

use std::{fs::File, io, process::Command, thread};

use bytes::Bytes;
use mirage_tests::{
    Layout, Mirage, Mounted, Scratch, Store, conformance::real_bash, isolate, peak_memory,
    samples::noise, setting,
};

use crate::measure::{Figure, Table, in_turns, time};

const PEER: &str = "`rclone mount`";
const ROUNDS: usize = 3;
const DIRECTORIES: usize = 20;
const READERS: usize = 64;
const BUDGET: u64 = 256 << 20;

/// Mounts the bucket. With no flags, a file is uploaded before its `close` returns.
fn rclone(store: &Store, home: &Scratch, flags: &[&str]) -> Mounted {
    let mut command = Command::new("rclone");
    isolate(&mut command, home.path(), store.endpoint())
        .args(["mount", "--s3-provider", "Minio", "--s3-env-auth", "--s3-endpoint"])
        .arg(store.endpoint());
    Mounted::start(command.args(flags).arg(":s3:data"))
}

fn read(mount: &Mounted, path: &str, size: usize) {
    let mut file = io::BufReader::with_capacity(128 << 10, File::open(mount.at(path)).unwrap());
    assert_eq!(io::copy(&mut file, &mut io::sink()).unwrap(), size as u64);
}

pub fn beside_rclone(table: &mut Table) {
    let files = setting("MIRAGE_FUSE_FILES", 2000) as usize;
    let size = (setting("MIRAGE_FUSE_MIB", 256) as usize) << 20;
    let store = Store::minio();
    let scratch = Scratch::default();
    let mirage = Mirage::start(Layout::Separate, store.endpoint());
    let content = Bytes::from(noise(1, size));
    (0..ROUNDS).for_each(|round| store.put(&format!("large{round}"), content.clone()));
    store.put_all((0..READERS).map(|n| (format!("many/{n}"), content.slice(..size / 16))));
    let small = |n| (format!("tree/{}/{n}", n % DIRECTORIES), Bytes::from(noise(n as u64, 2000)));
    (0..files).map(small).for_each(|(name, content)| drop(scratch.write(&name, content)));
    store.put_all((0..files).map(small));
    real_bash(scratch.path(), "tar cf tree.tar tree").ok();

    // Each turn has a new mount and new objects, so that only MinIO has anything cached.
    let ours = || mirage.mount(&["s3://data@write:/s3"]).fuse(&["--memory", &BUDGET.to_string()]);
    let race = |flags: &[&str], work: &dyn Fn(&Mounted, &str, usize)| {
        in_turns(ROUNDS, |round| {
            [(ours(), "s3"), (rclone(&store, &scratch, flags), ".")]
                .map(|(mount, top)| time(|| work(&mount, top, round)))
        })
    };
    let times = race(&[], &|mount, top, round| read(mount, &format!("{top}/large{round}"), size));
    table.row(&format!("FUSE: a cold read of {} MiB", size >> 20), PEER, times, Some(1.0));

    let list = |mount: &Mounted, top: &str, _| {
        let listed = mount.bash(&format!("ls -lR mnt/{top}/tree | grep -c '^-.* 2000 '")).ok();
        assert_eq!(listed.trim(), files.to_string());
    };
    table.row(&format!("FUSE: `ls -lR` of {files} files"), PEER, race(&[], &list), Some(1.0));

    let unpack = |mount: &Mounted, top: &str, round| {
        let archive = scratch.path().join("tree.tar");
        let into = format!("mnt/{top}/out{round}");
        mount.bash(&format!("mkdir {into}; tar xf {} -C {into}", archive.display())).ok();
    };
    table.row(&format!("FUSE: `tar x` of {files} files"), PEER, race(&[], &unpack), Some(1.0));

    let mount = ours();
    let idle = peak_memory(mount.id()).unwrap();
    thread::scope(|scope| {
        for n in 0..READERS {
            let mount = &mount;
            scope.spawn(move || read(mount, &format!("s3/many/{n}"), size / 16));
        }
    });
    let memory = [peak_memory(mount.id()).unwrap() - idle, BUDGET].map(Figure::Bytes);
    table.row("FUSE: the memory that 64 readers add", "the budget", memory, Some(1.0));
}
