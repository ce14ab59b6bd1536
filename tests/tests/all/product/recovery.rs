//! Killed servers, lost replies and refusals lose nothing and repeat nothing.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use mirage_tests::{Exchange, Fault, Layout, eventually, setting};

use super::scene::{Scene, in_every_scene};

in_every_scene! {
    a_cancelled_upload_leaves_the_old_object,
    a_sync_outlasts_lost_replies_and_slow_downs,
    a_write_whose_outcome_is_unknown_is_settled_by_the_next_sync,
}

fn is_part(request: &Exchange) -> bool {
    request.target.contains("partNumber=2")
}

/// Stages a large file over an object, and ends its sync halfway with `interrupt`.
fn interrupted_upload(scene: &Scene, interrupt: impl FnOnce(mirage_tests::Process)) {
    let workspace = scene.workspace(&[("big", "old")]);
    workspace.exec("head -c 9M /dev/zero > /s3/big").ok();
    scene.proxy.inject_next(usize::MAX, Fault::Hold, is_part);
    let sync = workspace.spawn("sync", &[]);
    eventually("the upload is halfway", || !scene.proxy.requests(is_part).is_empty());
    interrupt(sync);
    scene.assert_holds(&[("big", "old")]);
    scene.proxy.heal();
    workspace.sync().ok();
    assert!(scene.store.get("big").unwrap() == vec![0; 9 << 20]);
    assert_eq!(scene.store.uploads("big"), 0);
}

fn a_cancelled_upload_leaves_the_old_object(scene: &Scene) {
    interrupted_upload(scene, drop);
}

#[test]
fn a_killed_sync_finishes_when_repeated() {
    let scene = Scene::new(Layout::Separate, false);
    interrupted_upload(&scene, |sync| {
        scene.mirage.restart();
        sync.output().failed();
    });
}

fn a_sync_outlasts_lost_replies_and_slow_downs(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "1\n"), ("b", "2\n"), ("c", "3\n")]);
    workspace.exec("cd /s3; echo 4 >> a; mv b moved; rm c; echo 5 > d").ok();
    // Each request fails twice, in two ways, and then passes.
    let mut seen = std::collections::HashMap::new();
    scene.proxy.inject(move |request| {
        let count = seen.entry((request.method.clone(), request.target.clone())).or_insert(0);
        *count += 1;
        [Fault::None, Fault::SlowDown, Fault::DropReply][*count % 3]
    });
    workspace.sync().ok();
    scene.assert_holds(&[("a", "1\n4\n"), ("d", "5\n"), ("moved", "2\n")]);
}

fn a_write_whose_outcome_is_unknown_is_settled_by_the_next_sync(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "1\n")]);
    workspace.exec("echo 2 >> /s3/a").ok();
    let mut written = false;
    scene.proxy.inject(move |request| {
        written |= request.is_write();
        if written { Fault::DropReply } else { Fault::None }
    });
    workspace.sync().failed();
    scene.assert_holds(&[("a", "1\n2\n")]);
    scene.proxy.heal();
    // What the source holds is this workspace's own write, so a change on top is no conflict.
    workspace.exec("echo 3 >> /s3/a").ok();
    workspace.sync().ok();
    scene.assert_holds(&[("a", "1\n2\n3\n")]);
}

/// The bytes of a file that is uploaded in one request, and of one that takes several.
const SIZES: [usize; 2] = [200_000, 8_500_000];

/// A script that replaces a file with copies of `n`, makes another, and appends `n` to a log.
fn writes(n: u64) -> String {
    let size = SIZES[usize::from(n.is_multiple_of(16))];
    format!(
        "set -e; cd /s3; yes {n:09} | head -c {size} > /tmp/{n}; mv /tmp/{n} whole{size}
         echo {n} > file{n}; echo {n} >> log"
    )
}

fn kill_at_random(full: bool, rounds: u64) {
    let scene = Scene::new(Layout::Separate, full);
    let workspace = scene.workspace(&[("log", "0\n")]);
    // Kills are timed by the machine's own pace, so that a slow one also gets work done between them.
    let start = Instant::now();
    workspace.exec(&writes(1)).ok();
    workspace.sync().ok();
    let pace = start.elapsed().max(Duration::from_millis(200));
    let mut rng = fastrand::Rng::with_seed(setting("MIRAGE_SEED", 0));
    let mut faults = rng.fork();
    scene.proxy.inject(move |_| match faults.u8(..20) {
        0 => Fault::DropReply,
        1 => Fault::SlowDown,
        2 => Fault::CutUpload,
        _ => Fault::None,
    });
    let mut next = 2..;
    let mut acknowledged = Vec::new();
    let numbers = |log: &str| log.lines().map(|line| line.parse().unwrap()).collect::<Vec<u64>>();
    for round in 0..rounds {
        let killed = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !killed.load(Ordering::Relaxed) {
                    workspace.sync();
                }
            });
            let is_acknowledged = |n: &u64| workspace.exec(&writes(*n)).succeeded();
            let written = next.by_ref().take_while(is_acknowledged);
            scope.spawn(|| acknowledged.extend(written));
            thread::sleep(pace.mul_f64(6.0 * rng.f64()));
            scene.mirage.kill_data_plane();
            killed.store(true, Ordering::Relaxed);
        });
        for size in SIZES {
            let Some(object) = scene.store.get(&format!("whole{size}")) else { continue };
            assert!(
                object.len() == size && object == object[..10].repeat(size / 10),
                "round {round}"
            );
        }
        let published = scene.store.text("log").unwrap();
        assert!(published.ends_with('\n') && numbers(&published).is_sorted_by(|a, b| a < b));
        scene.mirage.restart();
        eventually("the planes are joined", || workspace.exec("true").succeeded());
    }
    scene.proxy.heal();
    workspace.sync().ok();
    let log = numbers(&scene.store.text("log").unwrap());
    assert!(log.is_sorted_by(|a, b| a < b), "a write was applied twice: {log:?}");
    assert!(!acknowledged.is_empty(), "nothing was written");
    for n in &acknowledged {
        assert!(log.contains(n), "line {n} was lost");
        assert_eq!(scene.store.text(&format!("file{n}")), Some(format!("{n}\n")));
    }
    assert_eq!(scene.store.uploads(&format!("whole{}", SIZES[1])), 0);
    eprintln!("{rounds} kills, {} acknowledged scripts", acknowledged.len());
}

#[test]
fn kills_at_random_lose_nothing() {
    kill_at_random(false, 8);
}

#[test]
#[ignore = "needs MinIO"]
fn kills_at_random_lose_nothing_on_minio() {
    kill_at_random(true, setting("MIRAGE_FAULT_ROUNDS", 20));
}
