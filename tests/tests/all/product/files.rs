//! What each kind of change leaves at the source.

use std::{fs, os::unix::fs::MetadataExt};

use mirage_tests::Exchange;

use super::scene::{Scene, in_every_scene};

in_every_scene! {
    a_deleted_file_stays_deleted_after_a_restart,
    changes_that_cancel_out_leave_the_bucket_untouched,
    a_moved_directory_arrives_whole,
    an_append_keeps_the_old_bytes,
    writes_at_an_offset_and_truncates,
    two_files_trade_names,
    a_bucket_keeps_empty_directories_and_warns_of_modes,
    a_directory_keeps_links_modes_and_times,
    the_names_of_one_file_do_not_conflict_with_each_other,
    an_open_file_outlives_its_name,
    the_longest_prefix_wins,
}

fn a_deleted_file_stays_deleted_after_a_restart(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "one"), ("b", "two")]);
    workspace.exec("rm /s3/a; echo kept > /tmp/t; x=1").ok();
    scene.mirage.restart();
    assert_eq!(workspace.exec("ls /s3; cat /tmp/t; echo $x").ok(), "b\nkept\n1\n");
    workspace.sync().ok();
    scene.assert_holds(&[("b", "two")]);
}

fn changes_that_cancel_out_leave_the_bucket_untouched(scene: &Scene) {
    let workspace = scene.workspace(&[]);
    workspace.exec("cd /s3; echo 1 > a; mv a b; rm b; mkdir d; rmdir d").ok();
    assert_eq!(workspace.status(), [""; 0]);
    workspace.sync().ok();
    assert_eq!(scene.proxy.requests(Exchange::is_write).len(), 0);
}

fn a_moved_directory_arrives_whole(scene: &Scene) {
    scene.store.put_all((0..1001).map(|n| (format!("from/{}/{n}", n % 7), n.to_string())));
    let before = scene.store.tags("");
    let workspace = scene.workspace(&[]);
    assert_eq!(workspace.exec("mv /s3/from /s3/to; ls /s3").ok(), "to\n");
    workspace.sync().ok();
    let moved = before.into_iter().map(|(key, tag)| (key.replace("from", "to"), tag));
    assert!(scene.store.tags("").into_iter().eq(moved));
    assert_eq!(scene.proxy.downloaded(), 0);
}

fn an_append_keeps_the_old_bytes(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "one\n")]);
    workspace.exec("echo two >> /s3/a; sync; echo three >> /s3/a; sync").ok();
    scene.assert_holds(&[("a", "one\ntwo\nthree\n")]);
}

fn writes_at_an_offset_and_truncates(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "0123456789"), ("b", "0123456789"), ("c", "01")]);
    let script = "cd /s3; printf xy | dd of=a bs=1 seek=4 conv=notrunc status=none
                  truncate -s 3 b; truncate -s 4 c; sync";
    workspace.exec(script).ok();
    scene.assert_holds(&[("a", "0123xy6789"), ("b", "012"), ("c", "01\0\0")]);
}

fn two_files_trade_names(scene: &Scene) {
    let workspace = scene.workspace(&[("a", "one"), ("b", "two")]);
    workspace.exec("cd /s3; mv a t; mv b a; mv t b; sync").ok();
    scene.assert_holds(&[("a", "two"), ("b", "one")]);
}

fn a_bucket_keeps_empty_directories_and_warns_of_modes(scene: &Scene) {
    let workspace = scene.workspace(&[("gone/", "")]);
    workspace.exec("cd /s3; rmdir gone; mkdir empty; echo 1 | tee a b; chmod +x a b; ln a c").ok();
    let sync = workspace.sync();
    sync.ok();
    assert_eq!(sync.stderr.matches("modes").count(), 1, "{sync}");
    scene.assert_holds(&[("a", "1\n"), ("b", "1\n"), ("c", "1\n"), ("empty/", "")]);
    workspace.exec("ln -s a /s3/link && sync").refused("symbolic link");
}

fn a_directory_keeps_links_modes_and_times(scene: &Scene) {
    let root = scene.mirage.files().directory("d");
    let run = |script| scene.mirage.run(&["./d@write:/d"], script).ok();
    run("cd /d; mkdir -p e/mpty; echo 1 > a; chmod 750 a; ln -s a link; touch -d @1000000000 old");
    run("echo 2 > /d/link; mv /d/e /d/moved");
    assert_eq!(fs::read_link(root.join("link")).unwrap().to_str(), Some("a"));
    assert_eq!(fs::read(root.join("a")).unwrap(), b"2\n");
    assert_eq!(root.join("a").metadata().unwrap().mode() & 0o777, 0o750);
    assert_eq!(root.join("old").metadata().unwrap().mtime(), 1_000_000_000);
    assert!(root.join("moved/mpty").is_dir() && !root.join("e").exists());
}

fn the_names_of_one_file_do_not_conflict_with_each_other(scene: &Scene) {
    let root = scene.mirage.files().directory("d");
    fs::write(root.join("a"), "old\n").unwrap();
    ["b", "c"].iter().for_each(|name| fs::hard_link(root.join("a"), root.join(name)).unwrap());
    scene.mirage.run(&["./d@write:/d"], "cd /d; rm a; echo new > b; mv c e").ok();
    let texts = ["a", "b", "c", "e"].map(|name| fs::read_to_string(root.join(name)).ok());
    assert_eq!(texts, [None, Some("new\n".into()), None, Some("old\n".into())]);
}

fn an_open_file_outlives_its_name(scene: &Scene) {
    let workspace = scene.workspace(&[]);
    let before = "cd /s3; seq 100000 > gone; exec 3< gone 4> old; rm gone; echo 1 >&4; mv old new";
    let collect = || drop(scene.mirage.cli(&["gc"]).ok());
    let ran =
        workspace.interleave(&[], [before, "tail -1 <&3; echo 2 >&4; exec 4>&-; sync"], collect);
    assert_eq!(ran.ok(), "100000\n");
    scene.assert_holds(&[("new", "1\n2\n")]);
}

fn the_longest_prefix_wins(scene: &Scene) {
    scene.store.put("inner/hidden", "");
    let script = "ls /a; ls /a/b; echo 1 > /a/b/inner/private; ls /a/b/inner";
    let ran = scene.mirage.run(&["s3://data@write:/a/b", "memory:/a/b/inner"], script);
    assert_eq!(ran.ok(), "b\ninner\nprivate\n");
    assert_eq!(scene.store.keys(), ["inner/hidden"]);
}
