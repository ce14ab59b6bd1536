//! The recipe in `docs/sources.md` for the stores that only rclone knows.

use std::process::Command;

use mirage_tests::{Layout, Mirage, Process, output};

/// The lines of the recipe that start with a program's name.
fn line_of(program: &str) -> &'static str {
    let (_, recipe) =
        include_str!("../../../../docs/sources.md").split_once("## Drive, Dropbox").unwrap();
    recipe
        .lines()
        .find_map(|line| line.strip_prefix("    ").filter(|it| it.starts_with(program)))
        .unwrap()
}

#[test]
#[ignore = "needs rclone"]
fn the_recipe_reads_and_publishes_and_sees_a_conflict() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let files = mirage.files();
    let store =
        files.write("store/Reports/a.txt", "one\n").parent().unwrap().parent().unwrap().to_owned();
    files.write("rclone.conf", format!("[drive]\ntype = alias\nremote = {}\n", store.display()));
    let mut shell = Command::new("bash");
    shell.env("RCLONE_CONFIG", files.path().join("rclone.conf")).env("RCLONE_PASS", "hunter2");
    shell.args([
        "-c",
        &format!("exec {}", line_of("rclone").replace(":8080", ":0").trim_end_matches('&')),
    ]);
    let (_server, url) = Process::serve(&mut shell, "started on ").unwrap();
    let port = url.trim_matches(['[', ']', '/']).rsplit(':').next().unwrap();

    let mirage = Mirage::with_variables(
        Layout::Embedded,
        &mirage_tests::closed_endpoint(),
        &[("WEBDAV_PASSWORD", "hunter2")],
    );
    let mount = line_of("mirage").replace("8080", port);
    output(&mut mirage.command(&Vec::from_iter(mount.split_whitespace().skip(1))), b"").ok();
    let workspace = mirage.workspace("job");
    assert_eq!(
        workspace.exec("cd /drive; cat a.txt; echo two >> a.txt; echo new > b.txt").ok(),
        "one\n"
    );
    workspace.sync().ok();
    assert_eq!(files.text("store/Reports/a.txt").unwrap(), "one\ntwo\n");
    workspace.exec("echo three >> a.txt").ok();
    files.write("store/Reports/a.txt", "theirs\n");
    assert!(workspace.sync().failed().contains("conflict"));
    assert_eq!(files.text("store/Reports/a.txt").unwrap(), "theirs\n");
}
