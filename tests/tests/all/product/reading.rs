//! Pipelines over a bucket: the right bytes, from as few requests as possible.

use std::{collections::HashMap, process::Stdio, thread};

use mirage_tests::{
    Exchange, Layout, Manners, Process, Site,
    conformance::real_bash,
    peak_memory,
    samples::{log, noise, top_errors},
    setting,
};

use super::scene::{S3, Scene, in_every_scene};

in_every_scene! {
    a_pipeline_is_right_and_its_output_appears_at_sync,
    head_and_tail_fetch_little,
    a_second_read_fetches_nothing,
    simultaneous_misses_share_their_requests,
    a_tree_is_listed_by_prefix,
    a_second_search_of_a_tree_only_lists,
    a_glob_lists_only_what_it_needs,
    odd_keys_and_markers_list_and_read,
    a_web_server_is_a_read_mount,
    a_file_describes_a_workspace,
}

const READ: &str = "s3://data:/s3";

fn put_log(scene: &Scene) -> String {
    let log = log(if scene.full { 100_000_000 } else { 12_000_000 });
    scene.store.put("app.jsonl", log.clone());
    String::from_utf8(log).unwrap()
}

fn a_pipeline_is_right_and_its_output_appears_at_sync(scene: &Scene) {
    let log = put_log(scene);
    let files = scene.mirage.files();
    let expected = if scene.full {
        files.write("app.jsonl", &log);
        real_bash(files.path(), &top_errors("app.jsonl")).ok()
    } else {
        let mut counts = HashMap::<_, usize>::new();
        for line in log.lines().filter(|line| line.contains("ERROR")) {
            *counts.entry(line.split(',').nth(2).unwrap()).or_default() += 1;
        }
        let mut lines: Vec<_> =
            counts.iter().map(|(field, n)| format!("{n:7} {field}\n")).collect();
        lines.sort_by(|a, b| b.cmp(a));
        lines.concat()
    };
    let script = format!("{} > /out/top.txt", top_errors("/s3/app.jsonl"));
    files.directory("out");
    let workspace = scene.mirage.mount(&[READ, "./out@write:/out"]);
    workspace.exec(&script).ok();
    assert_eq!(files.text("out/top.txt"), None);
    workspace.sync().ok();
    assert_eq!(files.text("out/top.txt").unwrap(), expected);

    files.directory("again");
    scene.mirage.run(&[READ, "./again@write:/out"], &script).ok();
    assert_eq!(files.text("again/top.txt").unwrap(), expected);
}

fn head_and_tail_fetch_little(scene: &Scene) {
    let log = put_log(scene);
    let lines: Vec<_> = log.split_inclusive('\n').collect();
    for (script, expected, most) in [
        ("wc -c < /s3/app.jsonl", format!("{}\n", log.len()), 4_000_000),
        ("wc -c /s3/app.jsonl", format!("{} /s3/app.jsonl\n", log.len()), 0),
        ("cat /s3/app.jsonl | head -5", lines[..5].concat(), 4_000_000),
        ("tail -5 /s3/app.jsonl", lines[lines.len() - 5..].concat(), 4_000_000),
    ] {
        scene.proxy.reset();
        // Each has an empty cache.
        assert_eq!(scene.mirage_with(&[]).run(&[READ], script).ok(), expected);
        assert!(scene.proxy.downloaded() <= most, "{script}: {}", scene.proxy.downloaded());
    }
}

fn a_second_read_fetches_nothing(scene: &Scene) {
    let log = put_log(scene);
    let count = format!("{}\n", log.matches("ERROR").count());
    let size = log.len() as u64;
    let grep = "grep -c ERROR /s3/app.jsonl";
    let workspace = scene.mirage.mount(&[READ]);
    for _ in 0..2 {
        assert_eq!(workspace.exec(grep).ok(), count);
        assert_eq!(scene.proxy.downloaded(), size);
    }
    let twice = scene.mirage_with(&[]).run(&[READ], &format!("{grep}; {grep}"));
    assert_eq!(twice.ok(), count.repeat(2));
    assert_eq!(scene.proxy.downloaded(), 2 * size);
}

fn simultaneous_misses_share_their_requests(scene: &Scene) {
    scene.store.put("a", noise(1, 6_000_000));
    let workspace = scene.mirage.mount(&[READ]);
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(workspace.exec("cat /s3/a | wc -c").ok(), "6000000\n"));
        }
    });
    assert_eq!(scene.proxy.downloaded(), 6_000_000);
}

fn a_tree_is_listed_by_prefix(scene: &Scene) {
    let mut keys: Vec<_> = (0..2500).map(|n| format!("t/{}/{}/{n}.txt", n % 25, n % 16)).collect();
    keys.sort();
    scene.store.put_all(keys.iter().map(|key| (key.clone(), format!("needle {key}\n"))));
    for script in ["find /s3/t -type f", "grep -rl needle /s3/t"] {
        scene.proxy.reset();
        let found = scene.mirage.run(&[READ], script).ok();
        let mut found: Vec<_> = found.lines().map(|path| &path["/s3/".len()..]).collect();
        found.sort_unstable();
        assert!(found == keys, "{script} found {}", found.len());
        // There are 425 directories.
        let listings = scene.proxy.requests(Exchange::is_listing).len();
        assert!(listings <= 10, "{script} made {listings} listings");
        let heads = scene.proxy.requests(|request| request.method == "HEAD").len();
        assert!(heads <= 10, "{script} checked {heads} versions that the listing had");
    }
}

fn a_second_search_of_a_tree_only_lists(scene: &Scene) {
    let workspace = scene.workspace(&[("t/a", "needle\n"), ("t/b/c", "hay\n"), ("t.tar", "")]);
    for _ in 0..2 {
        scene.proxy.reset();
        assert_eq!(workspace.exec("grep -r needle /s3/t").ok(), "/s3/t/a:needle\n");
    }
    let others = scene.proxy.requests(|request| !request.is_listing());
    assert!(others.is_empty(), "{others:?}");
}

#[test]
fn large_directories_are_listed_side_by_side_and_in_order() {
    let scene = Scene::new(Layout::Embedded, false);
    let large = (0..4800).map(|n| format!("t/{:02}/{n}", n / 400));
    let small = (0..300).map(|n| format!("t/s{n}/f"));
    let odd = ["t/07-", "t/07.txt", "t/070", "t/09/x/y", "t/é/f", "u"].map(str::to_owned);
    let mut keys: Vec<_> = large.chain(small).chain(odd).collect();
    keys.sort();
    scene.store.put_all(keys.iter().map(|key| (key.clone(), "")));
    let found = scene.mirage.run(&[READ], "cd /s3; find . -type f").ok();
    assert!(found.lines().map(|path| &path[2..]).eq(&keys));
    let listings = scene.proxy.requests(Exchange::is_listing);
    assert!(listings.iter().any(|it| it.target.contains("prefix=t%2F11%2F")), "{listings:?}");
    assert!(listings.len() < 60, "each small directory had a request");
}

#[test]
fn a_long_read_asks_for_runs_of_blocks_and_leaves_the_cache_to_others() {
    let scene = Scene::new(Layout::Embedded, false);
    let content = noise(1, 1 << 20).repeat(70);
    scene.store.put("long", content.clone());
    scene.store.put("short", "kept\n");
    let mirage = scene.mirage_with(&[("MIRAGE_CACHE_MEMORY", "64M")]);
    mirage.files().write("copy", &content);
    let script = "cat /s3/short; cmp /s3/long /d/copy && cat /s3/short";
    assert_eq!(mirage.run(&[READ, "local:/d"], script).ok(), "kept\nkept\n");
    assert_eq!(scene.proxy.downloaded(), content.len() as u64 + 5);
    assert!(scene.proxy.requests(|request| request.target.contains("/long")).len() < 55);
}

fn a_glob_lists_only_what_it_needs(scene: &Scene) {
    let workspace = scene.workspace(&[("a/1.log", ""), ("a/2.txt", ""), ("b/deep/3.log", "")]);
    scene.proxy.reset();
    assert_eq!(workspace.exec("echo /s3/a/*.log").ok(), "/s3/a/1.log\n");
    for listing in scene.proxy.requests(Exchange::is_listing) {
        assert!(listing.target.contains("prefix=a"), "{listing:?}");
    }
}

fn odd_keys_and_markers_list_and_read(scene: &Scene) {
    let names = ["a b", "a%20b", "a+b", "résumé"];
    let workspace = scene.workspace(&[("empty/", ""), ("o d/", "")]);
    names.iter().for_each(|name| scene.store.put(&format!("o d/{name}"), format!("{name}\n")));
    let lines = names.map(|name| format!("{name}\n")).concat();
    assert_eq!(workspace.exec("ls '/s3/o d'").ok(), lines);
    assert_eq!(workspace.exec("cat '/s3/o d'/*").ok(), lines);
    assert_eq!(workspace.exec("ls -F /s3; ls -A /s3/empty; cd /s3/empty").ok(), "empty/\no d/\n");
}

#[test]
fn a_key_that_is_a_file_hides_those_below_it_from_listings() {
    let scene = Scene::new(Layout::Embedded, false);
    let workspace = scene.workspace(&[("a", "file\n"), ("a/b", "below\n")]);
    assert_eq!(workspace.exec("test -f /s3/a && cat /s3/a").ok(), "file\n");
    workspace.exec("ls /s3/a/").refused("not a directory");
    assert_eq!(workspace.exec("cat /s3/a/b").ok(), "below\n");
    workspace.exec("find /s3").refused("hides");
}

fn a_web_server_is_a_read_mount(scene: &Scene) {
    for manners in [Manners::Good, Manners::Poor] {
        let site = Site::start(manners);
        site.put("base/a.txt", "one\ntwo\n");
        // Only the operator names a web server, so this uses no separate data plane.
        let run = |script: &str| {
            let mut run = scene.mirage.program("mirage");
            run.args(["run", "-m", &format!("{}/base:/web", site.url()), "-m", S3, script]);
            mirage_tests::output(&mut run, b"")
        };
        let ran = run("tail -1 /web/a.txt; cp /web/a.txt /s3/; wc -c /web/a.txt");
        assert_eq!((&*ran.ok(), &*ran.stderr), ("two\n8 /web/a.txt\n", ""));
        run("cat /web/missing").refused("no such file");
        scene.assert_holds(&[("a.txt", "one\ntwo\n")]);
    }
}

fn a_file_describes_a_workspace(scene: &Scene) {
    scene.store.put("logs/a", "one\n");
    let yaml = "name: described\nsync_policy: manual\nmounts:\n\
                - {source: s3://data/logs, prefix: /logs}\n\
                - {source: ./out, prefix: /out, mode: write}\n";
    let files = scene.mirage.files();
    files.write("project/workspace.yaml", yaml);
    files.directory("project/out");
    scene.mirage.mount(&["--config", "project/workspace.yaml"]);
    let workspace = scene.mirage.workspace("described");
    workspace.exec("cp /logs/a /out/ && sync").refused("manual");
    workspace.sync().ok();
    assert_eq!(files.text("project/out/a").unwrap(), "one\n");
}

#[test]
#[ignore = "needs MinIO"]
fn a_large_object_streams_in_bounded_memory() {
    const CACHE: u64 = 16 << 20;
    let mebibytes = setting("MIRAGE_LARGE_MIB", 400) as usize;
    for layout in [Layout::Embedded, Layout::Separate] {
        let scene = Scene::new(layout, true);
        scene.store.put("big", noise(1, 1 << 20).repeat(mebibytes));
        let mirage = scene.mirage_with(&[("MIRAGE_CACHE_MEMORY", &CACHE.to_string())]);
        let out = mirage.files().directory("out");
        let script = "cat /s3/big | wc -c >&2; cp /s3/big /out/; sync; echo paused; cat";
        let mut run = mirage.command(&["run", "-m", READ, "-m", "./out@write:/out", script]);
        let mut running = Process::spawn(run.stdin(Stdio::piped()));
        running.await_line("paused");
        for id in mirage.ids().into_iter().chain([running.id()]) {
            let peak = peak_memory(id).unwrap();
            eprintln!("{layout:?}: a process held {} MB", peak / 1_000_000);
            assert!(peak < CACHE + 150_000_000);
        }
        running.close_stdin();
        assert_eq!(running.output().stderr, format!("{}\n", mebibytes << 20));
        assert_eq!(out.join("big").metadata().unwrap().len(), (mebibytes as u64) << 20);
    }
}
