//! What each consistency setting shows after someone else has changed the bucket.

use mirage_tests::{Exchange, Fault, Workspace, eventually, samples::noise};

use super::scene::{Scene, in_every_scene};

in_every_scene! {
    lazy_checks_at_each_open,
    always_bypasses_the_cache,
    ttl_trusts_for_its_time,
    cached_holds_until_a_refresh,
    a_read_never_mixes_two_versions,
    the_cache_keeps_to_its_budgets,
}

/// Content, metadata and a listing.
const LOOK: &str = "cat /s3/f; stat -c %s /s3/f; ls /s3";
const OLD: &str = "old\n4\nf\n";
const NEW: &str = "newer\n6\nf\ng\n";

/// A workspace that has seen the bucket as it was before a change.
fn outdated<'a>(scene: &'a Scene, arguments: &[&str]) -> Workspace<'a> {
    scene.store.put("f", "old\n");
    let workspace = scene.mirage.mount(arguments);
    assert_eq!(workspace.exec(LOOK).ok(), OLD);
    scene.store.put("f", "newer\n");
    scene.store.put("g", "");
    scene.proxy.reset();
    workspace
}

fn lazy_checks_at_each_open(scene: &Scene) {
    let workspace = outdated(scene, &["s3://data:/s3"]);
    assert_eq!(workspace.exec(&format!("{LOOK}; {LOOK}")).ok(), NEW.repeat(2));
    assert_eq!(scene.proxy.downloaded(), 6);
}

fn always_bypasses_the_cache(scene: &Scene) {
    let workspace = outdated(scene, &["s3://data#always:/s3"]);
    assert_eq!(workspace.exec(&format!("{LOOK}; {LOOK}")).ok(), NEW.repeat(2));
    assert_eq!(scene.proxy.downloaded(), 12);
}

fn ttl_trusts_for_its_time(scene: &Scene) {
    let long = outdated(scene, &["s3://data#ttl:/s3"]);
    assert_eq!(long.exec(LOOK).ok(), OLD);
    assert_eq!(scene.proxy.requests(|_| true).len(), 0);
    let short = scene.mirage.mount(&["s3://data:/s3", "--consistency", "ttl", "--ttl", "1"]);
    eventually("the time is up", || short.exec(LOOK).ok() == NEW);
    scene.store.put("f", "newest\n");
    eventually("the time is up again", || short.exec("cat /s3/f").ok() == "newest\n");
}

fn cached_holds_until_a_refresh(scene: &Scene) {
    let workspace = outdated(scene, &["s3://data#cached:/s3"]);
    assert_eq!(workspace.exec(LOOK).ok(), OLD);
    assert_eq!(scene.proxy.requests(|_| true).len(), 0);
    assert_eq!(scene.mirage.mount(&["s3://data#cached:/s3"]).exec(LOOK).ok(), NEW);
    workspace.cli("refresh", &["/s3/other"]).ok();
    assert_eq!(workspace.exec("cat /s3/f").ok(), "old\n");
    workspace.cli("refresh", &[]).ok();
    assert_eq!(workspace.exec(LOOK).ok(), NEW);
}

fn a_read_never_mixes_two_versions(scene: &Scene) {
    const LINES: usize = 16_000_000;
    let workspace = scene.workspace(&[("f", &"a\n".repeat(LINES))]);
    let script = ["exec 3< /s3/f; read -r <&3", "tr -d 'a\\n' <&3 | wc -c; exit $PIPESTATUS"];
    let read = workspace.interleave(&[], script, || scene.store.put("f", "b\n".repeat(LINES)));
    assert_eq!(read.text(), "0\n", "{read}");
    if !read.succeeded() {
        read.refused("changed");
    }
}

fn the_cache_keeps_to_its_budgets(scene: &Scene) {
    let mirage = scene.mirage_with(&[("MIRAGE_CACHE_MEMORY", "2M"), ("MIRAGE_CACHE_DISK", "16M")]);
    scene.store.put("small", noise(1, 8 << 20));
    scene.store.put("large", noise(2, 40 << 20));
    let workspace = mirage.mount(&["s3://data:/s3"]);
    let read = |name| {
        workspace.exec(&format!("cat /s3/{name} > /dev/null; echo staged > /tmp/{name}")).ok()
    };
    read("small");
    scene.proxy.inject_next(usize::MAX, Fault::DropReply, Exchange::is_download);
    read("small");
    scene.proxy.heal();
    read("large");
    eventually("the cache is within its budget", || mirage.state_size() < 20 << 20);
    assert_eq!(workspace.exec("cat /tmp/small").ok(), "staged\n");
}
