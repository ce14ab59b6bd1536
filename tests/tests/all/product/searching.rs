//! `grep -r` is sent only the files that may match, and prints what it would of them all.

use bytes::Bytes;
use futures::TryStreamExt;
use mirage_sdk::{Client, Errno, Part};
use mirage_tests::{Layout, block_on};

use super::scene::{S3, Scene};

/// Makes the same tree in a bucket, in a directory and among the staged files.
fn plant(scene: &Scene) -> mirage_tests::Workspace<'_> {
    let straddling = format!("{}needle\n", "x".repeat((1 << 20) - 3));
    for (name, text) in [
        ("a", "hay\nneedle\nhay\n"),
        ("b", "hay\n"),
        ("c", "NEEDLES\n"),
        ("d", "\0needle"),
        ("e", ""),
        ("f", "nee\ndle\0"),
        ("g", &straddling),
    ] {
        scene.store.put(&format!("t/{name}"), text.to_owned());
        scene.mirage.files().write(&format!("t/{name}"), text);
    }
    let workspace = scene.mirage.mount(&[S3, "local:/d"]);
    workspace.exec("cp -r /d/t /tmp; gzip -c /d/t/a > /tmp/t/h").ok();
    workspace
}

#[test]
fn rg_on_a_tree_agrees_with_rg_that_is_sent_every_file() {
    let scene = Scene::new(Layout::Embedded, false);
    scene.mirage.files().write("t/utf16", b"\xff\xfen\0e\0e\0d\0l\0e\0");
    scene.mirage.files().write("t/binary", b"hay\0");
    let workspace = plant(&scene);
    assert!(workspace.exec("rg -l needle /d/t").ok().contains("utf16"));
    for flags in
        ["-nC1", "-c --include-zero", "--files-without-match", "-il", "-a", "--binary", "-b"]
    {
        // The second pattern matches nothing more here, and has no plain text to look for.
        let [sieved, whole] = ["needle", "'needle|\\w{4}\\d'"].map(|pattern| {
            let search = format!("rg --sort path {flags} {pattern} /s3 /d /tmp 2>&1 | cut -c-40");
            workspace.exec(&search).ok()
        });
        assert_eq!(sieved, whole, "{flags}");
    }
}

#[test]
fn a_search_of_a_tree_agrees_with_one_of_its_files() {
    let scene = Scene::new(Layout::Embedded, false);
    let workspace = plant(&scene);
    for search in [
        "grep -nC1 needle",
        "grep -c needle",
        "grep -L needle",
        "grep -lv needle",
        "grep -il needle",
        "grep -Iwl needle",
        r"grep -zlP 'e\nd'",
        "grep -lE 'hay|^N.*S'",
        "grep -l 'q*'",
        "zgrep -l needle",
    ] {
        let run = |operands| {
            let each = format!("for r in /s3 /d /tmp; do {search} {operands}; echo $?; done 2>&1");
            workspace.exec(&format!("{each} | cut -c-40")).ok()
        };
        assert_eq!(run("-r $r/t"), run("$r/t/*"), "{search}");
    }
}

#[test]
fn a_file_without_a_needle_comes_without_its_data() {
    let scene = Scene::new(Layout::Separate, false);
    let [data, command] = scene.mirage.addresses();
    let id = plant(&scene).id;
    let read = |root: &str, needle: Bytes| {
        let files = ["a", "b"].map(|name| (format!("{root}/t/{name}"), None));
        block_on(async {
            let workspace = Client::connect(data, command)?.workspace(&id);
            let parts = workspace
                .read_containing(
                    files.into(),
                    mirage_types::Needles { in_file: vec![Vec::from(needle)], in_row: Vec::new() },
                )
                .await?;
            let describe = |part| match part {
                Part::Start(stat) => format!("{:?}:", stat.size),
                Part::Data(data) => format!("{data:?}"),
                Part::End(end) => format!(":{end:?} "),
            };
            parts.map_ok(describe).try_collect::<String>().await
        })
    };
    for root in ["/s3", "/d", "/tmp"] {
        let wanted = r#"Some(15):b"hay\nneedle\nhay\n":Ok(()) Some(4)::Ok(()) "#;
        assert_eq!(read(root, "needle".into()).unwrap(), wanted, "{root}");
    }
    assert_eq!(read("/d", vec![0; 65 << 10].into()).unwrap_err().errno(), Errno::TooBig);
}
