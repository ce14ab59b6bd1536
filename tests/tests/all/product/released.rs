//! What users have stored with a release opens whole. `tests/released/record.sh` made these files.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use mirage_tests::{
    ADMIN_TOKEN, Layout, Mirage, Postgres, Process, SERVICE_TOKEN, Scratch, Store, Workspace,
    binary, eventually, output,
};

const STAGED: [&str; 10] = [
    "changed /s3/appended",
    "added /s3/big",
    "deleted /s3/deleted",
    "added /s3/directory",
    "added /s3/directory/new",
    "changed /s3/edited",
    "added /s3/later",
    "added /s3/link",
    "moved /s3/renamed",
    "added /s3/twin",
];

fn recorded(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("released/format-1").join(name)
}

fn unpack(name: &str, into: &Path) {
    output(Command::new("tar").arg("-xzf").arg(recorded(name)).arg("-C").arg(into), b"").ok();
}

fn unzip(name: &str, into: &Scratch) -> String {
    let unzipped = output(Command::new("gzip").arg("-dc").arg(recorded(name)), b"");
    into.write("unzipped", &unzipped.stdout).display().to_string()
}

/// The bucket as it was at the recording. On MinIO, equal bytes have equal versions.
fn bucket() -> Store {
    let store = Store::minio();
    for key in ["appended", "deleted", "edited", "moved", "read"] {
        store.put(key, format!("{key}\n"));
    }
    store
}

fn start(store: &Store, more: &[(&str, &str)]) -> Mirage {
    let variables = [
        ("MIRAGE_ADMIN_TOKEN", ADMIN_TOKEN),
        ("MIRAGE_SERVICE_TOKEN", SERVICE_TOKEN),
        ("MIRAGE_TOKEN", ADMIN_TOKEN),
        ("MIRAGE_JOURNAL_RETENTION", "3000000000"),
    ];
    Mirage::with_variables(Layout::Separate, store.endpoint(), &[&variables, more].concat())
}

fn check_files(workspace: &Workspace) {
    assert_eq!(workspace.status(), STAGED);
    let script =
        "cd /s3; cat edited appended renamed directory/new later /tmp/scratch; readlink link
                  test twin -ef directory/new && yes blob | head -c 300000 | cmp - big";
    let expected = "changed\nappended\nmore\nmoved\nnew\nlater\nscratch\nedited\n";
    assert_eq!(workspace.exec(script).ok(), expected);
}

fn check_sync(workspace: &Workspace, store: &Store) {
    // A bucket has no links, and a recorded delete waits for every write.
    assert!(workspace.sync().failed().contains("/s3/deleted: it waits for /s3/link"));
    assert!(store.text("deleted").is_some());
    workspace.exec("rm /s3/link").ok();
    workspace.sync().ok();
    let texts = ["edited", "appended", "renamed", "twin"].map(|key| store.text(key).unwrap());
    assert_eq!(texts, ["changed\n", "appended\nmore\n", "moved\n", "new\n"]);
    assert_eq!([store.text("moved"), store.text("deleted")], [None, None]);
    assert_eq!(store.get("big").unwrap().len(), 300_000);
}

fn check_store(mirage: &Mirage, store: &Store, token_file: &str) {
    let job = mirage.workspace("job");
    let journal = mirage.cli(&["observe", "log", "job", "--json"]).ok();
    assert!(journal.contains("echo later > later") && journal.contains("\"last\""), "{journal}");
    assert_eq!(job.exec("pwd; greet $colour").ok(), "/s3\nhello green\n");
    check_files(&job);
    assert_eq!(mirage.workspace("attempt").exec("cat edited").ok(), "changed\nforked\n");

    let token = fs::read_to_string(recorded(token_file)).unwrap();
    let as_agent = |arguments: &[&str]| {
        output(mirage.command(arguments).env("MIRAGE_TOKEN", token.trim()), b"")
    };
    assert_eq!(as_agent(&["exec", "job", "cat /s3/later"]).ok(), "later\n");
    as_agent(&["status", "attempt"]).refused("no such workspace");

    assert_eq!(job.cli("undo", &[]).ok(), "reverted /s3/later\n");
    job.cli("undo", &[]).ok();
    assert_eq!(job.status(), [""; 0]);
    job.cli("restore", &["before"]).ok();
    job.exec("echo later > later").ok();
    mirage.cli(&["gc"]).ok();
    check_files(&job);
    check_sync(&job, store);

    // It still knows which version it read.
    store.put("read", "the person's\n");
    job.exec("echo blind > read; sync").refused("conflict: /s3/read");
}

/// An installation whose data plane is down, and has the recorded state directory.
fn with_recorded_state(store: &Store) -> Mirage {
    let mirage = start(store, &[]);
    mirage.kill_data_plane();
    fs::remove_dir_all(mirage.state()).unwrap();
    fs::create_dir(mirage.state()).unwrap();
    unpack("state.tar.gz", mirage.state());
    mirage
}

#[test]
#[ignore = "needs MinIO"]
fn a_state_directory_opens() {
    let store = bucket();
    let mirage = with_recorded_state(&store);
    mirage.restart();
    check_store(&mirage, &store, "state.token");
}

#[test]
#[ignore = "needs MinIO"]
fn a_state_directory_opens_after_its_migration_was_killed() {
    let store = bucket();
    let mirage = with_recorded_state(&store);
    let log = mirage.state().join("metadata.sqlite-wal");
    // The kernel kills it at the write that takes SQLite's log past so many blocks of 512 bytes.
    let recorded_blocks = fs::metadata(&log).unwrap().len() / 512;
    for blocks in [16, 48, 96].map(|more| recorded_blocks + more) {
        let mut limited = Command::new("sh");
        limited.args(["-c", &format!(r#"ulimit -c 0; ulimit -f {blocks}; exec "$@""#), "sh"]);
        limited.arg(binary("mirage-data-plane")).args(["--listen", "127.0.0.1:0", "--state"]);
        let killed = output(limited.arg(mirage.state()), b"");
        assert_eq!(killed.code, None, "{killed}");
        assert_eq!(fs::metadata(&log).unwrap().len(), blocks * 512);
    }
    mirage.restart();
    check_store(&mirage, &store, "state.token");
}

/// The recorded database, and the directory of its blobs.
fn restore_database(postgres: &Postgres, scratch: &Scratch) -> [String; 2] {
    let database = postgres.database();
    let dump = unzip("postgres.sql.gz", scratch);
    Postgres::client("psql", ["-Xq", "-v", "ON_ERROR_STOP=1", "-f", &dump, &database]);
    let blobs = scratch.directory("blobs");
    unpack("blobs.tar.gz", &blobs);
    [database, blobs.display().to_string()]
}

#[test]
#[ignore = "needs MinIO and PostgreSQL"]
fn a_database_opens_with_its_blobs() {
    let store = bucket();
    let postgres = Postgres::start();
    let scratch = Scratch::default();
    let [database, blobs] = restore_database(&postgres, &scratch);
    let shared = [("MIRAGE_METADATA", &*database), ("MIRAGE_BLOBS", &blobs)];
    check_store(&start(&store, &shared), &store, "postgres.token");
}

#[test]
#[ignore = "needs MinIO and PostgreSQL"]
fn a_database_opens_for_replicas_that_start_together_after_its_migration_was_killed() {
    let store = bucket();
    let postgres = Postgres::start();
    let scratch = Scratch::default();
    let [database, blobs] = restore_database(&postgres, &scratch);
    let shared = [("MIRAGE_METADATA", &*database), ("MIRAGE_BLOBS", &blobs)];
    let host = Mirage::with_variables(Layout::Embedded, store.endpoint(), &shared);
    let replica = |name: &str| {
        let mut command = host.program("mirage-data-plane");
        command.args(["--listen", "127.0.0.1:0", "--state", name]);
        command
    };
    // The migration's last step hangs, with all the others made.
    let hang = "CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(600); RETURN NEW; END';
                CREATE TRIGGER hang BEFORE UPDATE ON mirage_format FOR EACH ROW EXECUTE FUNCTION hang()";
    Postgres::sql(&database, hang);
    let migrating = Process::spawn(&mut replica("killed"));
    let sleepers = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually("it migrates", || {
        Postgres::sql(&database, &format!("SELECT count(*) {sleepers}")) == "1"
    });
    drop(migrating);
    Postgres::sql(&database, &format!("SELECT pg_terminate_backend(pid) {sleepers}"));
    Postgres::sql(&database, "DROP FUNCTION hang CASCADE");
    assert_eq!(Postgres::sql(&database, "SELECT version FROM mirage_format"), "1");
    std::thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            scope.spawn(move || {
                Process::serve(&mut replica(name), "listening on ").map(drop).unwrap()
            });
        }
    });
    check_store(&start(&store, &shared), &store, "postgres.token");
}

#[test]
#[ignore = "needs MinIO"]
fn an_export_opens() {
    let store = bucket();
    let mirage = start(&store, &[]);
    let archive = unzip("export.tar.gz", mirage.files());
    mirage.cli(&["snapshot", "import", &archive, "--name", "job"]).ok();
    check_files(&mirage.workspace("job"));
    check_sync(&mirage.workspace("job"), &store);
}
