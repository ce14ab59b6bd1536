//! Real programs in a mounted bucket.

use mirage_tests::{Layout, conformance::files_below, samples::noise};

use crate::product::scene::Scene;

const SCRIPT: &str = r#"
git config --global user.name Tester
git config --global user.email tester@example.org
git init -q tree; git -C tree add .; git -C tree commit -qm first
tar cf tree.tar --exclude .git tree
top=$PWD; cd mnt/s3

git clone -q --template= "file://$top/tree" clone
echo more >> clone/text/1; git -C clone mv text/2 moved; git -C clone commit -qam second
git -C clone fsck --strict
test -z "$(git -C clone status --porcelain)"
git -C clone log --format=%s

tar xf "$top/tree.tar"; tar df "$top/tree.tar"
rsync -a --exclude .git "$top/tree/" copy
test -z "$(rsync -aic --omit-dir-times --exclude .git "$top/tree/" copy)"

for mode in delete wal; do
    sqlite3 $mode.db "PRAGMA journal_mode = $mode; CREATE TABLE t (n INTEGER PRIMARY KEY, x);
        INSERT INTO t SELECT value, randomblob(100) FROM generate_series(1, 2000);
        DELETE FROM t WHERE n % 100 = 0; VACUUM"
    sqlite3 $mode.db 'PRAGMA integrity_check; SELECT count(*) FROM t'
done

$python - <<'END'
import mmap, pyarrow, pyarrow.parquet as parquet
table = pyarrow.table({"n": range(100_000)})
parquet.write_table(table, "t.parquet")
for mapped in False, True:
    print(parquet.read_table("t.parquet", memory_map=mapped).equals(table))
with open("mapped", "w+b") as file:
    file.truncate(10_000)
    pages = mmap.mmap(file.fileno(), 0)
pages[4094:4099] = b"hello"
pages.close()
END
"#;

#[test]
#[ignore = "needs FUSE, MinIO, git, rsync, sqlite3 and pyarrow"]
fn git_tar_rsync_sqlite_and_pyarrow_work_and_a_sync_publishes_their_bytes() {
    let scene = Scene::new(Layout::Separate, true);
    let workspace = scene.workspace(&[]);
    let mount = workspace.fuse(&[]);
    for n in 0..10 {
        mount.around().write(&format!("tree/text/{n}"), format!("line {n}\n").repeat(n * 50));
    }
    mount.around().write("tree/deep/er/noise", noise(1, 1_500_000));
    let printed = "second\nfirst\ndelete\nok\n1980\nwal\nok\n1980\nTrue\nTrue\n";
    let python = std::env::var("MIRAGE_PYARROW_PYTHON").unwrap_or("python3".into());
    assert_eq!(mount.bash(&format!("python='{python}'{SCRIPT}")).ok(), printed);
    assert_eq!(workspace.exec(r"tr -d '\0' < /s3/mapped").ok(), "hello");
    let files = files_below(&mount.at("s3"));
    workspace.sync().ok();
    let mut keys = scene.store.keys();
    keys.retain(|key| !key.ends_with('/'));
    assert_eq!(keys.len(), files.len());
    for (key, content) in files {
        assert!(scene.store.get(&key) == Some(content), "{key} differs");
    }
    mount.bash("git -C mnt/s3/clone fsck --strict; diff -r -x .git tree mnt/s3/copy").ok();
}
