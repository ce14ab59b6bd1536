//! One team from fork to revert, on each kind of source and each database.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
};

use aws_sdk_s3::types::{BucketVersioningStatus, VersioningConfiguration};
use mirage_tests::{BUCKET, Postgres, Scratch, Store, block_on, output};
use rustix::fs::XattrFlags;

use super::{attempt, blamed, changes_id, merge, numbers, numbers_with};
use crate::safety::desk::Desk;

const FILES: [(&str, &[u8]); 3] =
    [("old.txt", b"renamed\n"), ("logo.bin", b"\0\x01\xff"), ("gone.txt", b"deleted\n")];

fn set_note(path: &Path, text: &str) {
    rustix::fs::setxattr(path, "user.note", text.as_bytes(), XattrFlags::empty()).unwrap();
}

/// A path's mode, owner, group and note.
fn attributes(path: &Path) -> String {
    let stat = fs::metadata(path).unwrap();
    let mut note = [0; 16];
    let length = rustix::fs::getxattr(path, "user.note", &mut note);
    format!("{:o} {} {} {length:?} {note:?}", stat.mode(), stat.uid(), stat.gid())
}

/// Writes a file whose attributes are not the defaults.
fn plant(desk: &Desk, name: &str, content: &[u8]) {
    let Some(store) = &desk.store else {
        fs::write(desk.path(name), content).unwrap();
        set_note(&desk.path(name), name);
        return fs::set_permissions(desk.path(name), Permissions::from_mode(0o750)).unwrap();
    };
    let put = store.client().put_object().bucket(BUCKET).key(name).body(content.to_vec().into());
    let put = put.content_type("text/x-planted").cache_control("max-age=7");
    block_on(put.metadata("owner", name).tagging("team=data").send()).unwrap();
}

/// Each file's bytes and attributes.
fn source(desk: &Desk) -> BTreeMap<String, (Vec<u8>, String)> {
    let Some(store) = &desk.store else {
        let describe = |entry: fs::DirEntry| {
            let attributes = attributes(&entry.path());
            (
                entry.file_name().into_string().unwrap(),
                (fs::read(entry.path()).unwrap(), attributes),
            )
        };
        return fs::read_dir(desk.path("")).unwrap().map(Result::unwrap).map(describe).collect();
    };
    let describe = |(key, content): (String, bytes::Bytes)| {
        let head = block_on(store.client().head_object().bucket(BUCKET).key(&key).send()).unwrap();
        let tags = store.client().get_object_tagging().bucket(BUCKET).key(&key);
        let tags = block_on(tags.send()).unwrap().tag_set;
        let mut metadata = BTreeMap::from_iter(head.metadata.unwrap_or_default());
        // Each object that a sync writes has this receipt.
        metadata.remove("mirage-change");
        let attributes = (head.content_type, head.cache_control, metadata, tags);
        (key, (content.to_vec(), format!("{attributes:?}")))
    };
    store.get_all("").into_iter().map(describe).collect()
}

fn five_forks_are_merged_published_in_part_and_reverted(desk: &Desk) {
    plant(desk, "list.txt", numbers().as_bytes());
    FILES.iter().for_each(|(name, content)| plant(desk, name, content));
    let original = source(desk);
    let team = desk.workspace(&[]);
    attempt(&team, "a1", "sed -i 1s/.*/one/ list.txt");
    attempt(&team, "a2", "sed -i 3s/.*/three/ list.txt; mv old.txt new.txt");
    attempt(&team, "a3", r"sed -i 15s/.*/fifteen/ list.txt; printf '\0\376' > logo.bin");
    attempt(&team, "a4", "sed -i 17s/.*/seventeen/ list.txt; rm gone.txt");
    attempt(&team, "a5", "sed -i 30s/.*/thirty/ list.txt; echo later > unready.txt");

    merge(&team, &["a1", "a2", "a3", "a4", "a5"]).ok();
    let changes = ["deleted /d/gone.txt", "changed /d/list.txt", "changed /d/logo.bin"];
    assert_eq!(
        team.status(),
        [&changes[..], &["moved /d/new.txt", "added /d/unready.txt"]].concat()
    );
    let authors = ["a1 one", "a2 three", "a3 fifteen", "a4 seventeen", "a5 thirty"];
    assert_eq!(blamed(&team, "/d/list.txt"), authors);
    assert_eq!(source(desk), original);

    // The review takes all but the last hunk of the list, and the new file.
    let id = changes_id(&team);
    let mut review = desk.mirage.command(&["sync", &team.id, "-p", "--expect", &id, "-m", "first"]);
    output(&mut review, b"y\ny\ny\nn\ny\ny\nn\n").ok();
    let published = source(desk);
    assert_eq!(Vec::from_iter(published.keys()), ["list.txt", "logo.bin", "new.txt"]);
    let approved = [(1, "one"), (3, "three"), (15, "fifteen"), (17, "seventeen")];
    desk.assert_has("list.txt", &numbers_with(&approved));
    assert_eq!(published["logo.bin"].0, b"\0\xfe");
    assert_eq!(published["new.txt"], original["old.txt"]);
    assert_eq!(team.status(), ["changed /d/list.txt", "added /d/unready.txt"]);
    assert_eq!(blamed(&team, "/d/list.txt"), authors);
    let log = team.cli("log", &[]).ok();
    assert!(
        log.starts_with("1  ") && log.contains("(a2)") && log.ends_with("    first\n"),
        "{log}"
    );

    team.cli("revert", &[]).refused("/d/list.txt");
    team.cli("reset", &[]).ok();
    assert_eq!(blamed(&team, "/d/list.txt"), authors[..4]);
    desk.mirage.cli(&["gc"]).ok();
    team.cli("revert", &[]).ok();
    assert_eq!(source(desk), published);
    team.sync().ok();
    assert_eq!(source(desk), original);
}

fn versioned() -> Option<Store> {
    let store = Store::minio();
    let enabled =
        VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled).build();
    let request = store.client().put_bucket_versioning().bucket(BUCKET);
    block_on(request.versioning_configuration(enabled).send()).unwrap();
    Some(store)
}

fn with_sqlite(store: Option<Store>) {
    five_forks_are_merged_published_in_part_and_reverted(&Desk::on(store, &[]));
}

fn with_postgresql(store: Option<Store>) {
    let postgres = Postgres::start();
    let blobs = Scratch::default();
    let variables = [
        ("MIRAGE_METADATA", &*postgres.database()),
        ("MIRAGE_BLOBS", blobs.path().to_str().unwrap()),
        ("MIRAGE_SHARED_VOLUME", "/"),
    ];
    five_forks_are_merged_published_in_part_and_reverted(&Desk::on(store, &variables));
}

#[test]
fn on_a_directory() {
    with_sqlite(None);
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio() {
    with_sqlite(Some(Store::minio()));
}

#[test]
#[ignore = "needs MinIO"]
fn on_versioned_minio() {
    with_sqlite(versioned());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_a_directory_with_postgresql() {
    with_postgresql(None);
}

#[test]
#[ignore = "needs MinIO and PostgreSQL"]
fn on_minio_with_postgresql() {
    with_postgresql(Some(Store::minio()));
}

#[test]
#[ignore = "needs MinIO and PostgreSQL"]
fn on_versioned_minio_with_postgresql() {
    with_postgresql(versioned());
}

#[test]
#[ignore = "needs MinIO"]
fn a_versioned_bucket_needs_no_copy_and_no_budget() {
    let desk = Desk::on(versioned(), &[("MIRAGE_REVERT_BUDGET", "1K")]);
    let old = "old\n".repeat(1 << 20);
    desk.put("big", &old);
    let team = desk.workspace(&[]);
    team.exec("echo new > big").ok();
    assert_eq!(team.sync().stderr, "");
    assert!(desk.mirage.state_size() < old.len() as u64);
    team.cli("revert", &[]).ok();
    team.sync().ok();
    assert!(desk.text("big") == Some(old));
}

#[test]
#[ignore = "needs root"]
fn a_removed_tree_comes_back_with_its_owners_and_extended_attributes() {
    let desk = Desk::directory();
    desk.put("dir/a", "a\n");
    let paths = ["dir", "dir/a"].map(|name| desk.path(name));
    for path in &paths {
        set_note(path, "kept");
        std::os::unix::fs::chown(path, Some(1234), Some(5678)).unwrap();
    }
    let before = paths.each_ref().map(|path| attributes(path));
    let team = desk.workspace(&[]);
    team.exec("rm -r dir").ok();
    team.sync().ok();
    team.cli("revert", &[]).ok();
    team.sync().ok();
    assert_eq!(paths.each_ref().map(|path| attributes(path)), before);
}
