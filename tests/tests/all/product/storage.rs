//! The room that staged bytes take, and what happens when there is none.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use mirage_tests::{Layout, Mirage, closed_endpoint, eventually};

use super::scene::in_both_layouts;

in_both_layouts! {
    collection_frees_what_no_fork_reaches,
    collection_is_safe_while_writers_run,
}

fn collection_frees_what_no_fork_reaches(mirage: &Mirage) {
    let parent = mirage.mount(&["memory:/m"]);
    let empty = mirage.state_size();
    let collected_to = |size| {
        eventually("the state has shrunk", || {
            mirage.cli(&["gc"]).ok();
            mirage.state_size() < empty + size + (1 << 20)
        });
    };
    let sum = parent.exec("head -c 8M /dev/urandom > /m/shared; cksum /m/shared").ok();
    let fork = parent.fork("fork");
    parent
        .exec("head -c 16M /dev/urandom > /m/own; for n in {1..500}; do seq 1000 > /m/$n; done")
        .ok();
    assert!(mirage.state_size() > 24 << 20);
    parent.cli("kill", &["--discard"]).ok();
    collected_to(8 << 20);
    assert_eq!(fork.exec("cksum /m/shared").ok(), sum);
    fork.cli("kill", &["--discard"]).ok();
    collected_to(0);
}

fn collection_is_safe_while_writers_run(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m"]);
    let done = AtomicBool::new(false);
    let script = "set -e; cd /m; seq 30000 > model
        for n in {1..40}; do cat model > a; cp a b; rm a; cat b >> all; cmp b model; done
        cat all | wc -l";
    let written = thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                mirage.cli(&["gc"]).ok();
            }
        });
        let written = workspace.exec(script);
        done.store(true, Ordering::Relaxed);
        written
    });
    assert_eq!(written.ok(), "1200000\n");
}

#[test]
fn the_quota_stops_a_write_and_an_archive() {
    let mirage =
        Mirage::with_variables(Layout::Separate, &closed_endpoint(), &[("MIRAGE_QUOTA", "4M")]);
    let workspace = mirage.mount(&["memory:/m"]);
    workspace
        .exec("cd /m; echo early > a; head -c 3M /dev/zero > z; tar czf z.tgz z; mkdir out")
        .ok();
    workspace.exec("cat /dev/zero > b").refused("quota");
    assert!(workspace.exec("tar xzf z.tgz -C out").failed().contains("quota"));
    let after = workspace.exec("rm -f b z out/z; tar xzf z.tgz -C out; cat a; wc -c < out/z");
    assert_eq!(after.ok(), "early\n3145728\n");
}

#[test]
#[ignore = "needs unshare, and a kernel that lets it mount a tmpfs"]
fn a_full_disk_is_enospc_and_earlier_writes_stay_whole() {
    let small_home = r#"mount -t tmpfs -o size=24m none "$MIRAGE_HOME" && exec "$@""#;
    let mirage =
        Mirage::wrapped(Layout::Separate, &["unshare", "-rm", "sh", "-c", small_home, "sh"]);
    let workspace = mirage.mount(&["memory:/m"]);
    let sum = workspace.exec("seq 300000 > /m/early; cksum /m/early").ok();
    assert!(
        workspace.exec("head -c 64M /dev/urandom > /m/late").failed().contains("No space left")
    );
    assert_eq!(workspace.exec("cksum /m/early").ok(), sum);
    workspace.exec("rm /m/late; echo room > /m/next").ok();
}
