//! Reaching PostgreSQL, losing it, and what it cannot hold.

use mirage_sdk::{Client, Destination, Errno, Follow, WorkspaceSpec, WriteOptions};
use mirage_tests::{
    BLOBS, Fleet, Layout, Mirage, Output, Postgres, Scratch, Store, block_on, eventually, output,
};

/// What a data plane says that refuses to start.
fn refusal(store: &Store, flags: &[&str]) -> Output {
    let host = Mirage::start(Layout::Embedded, store.endpoint());
    let mut command = host.program("mirage-data-plane");
    output(command.args(["--listen", "127.0.0.1:0", "--state", "state"]).args(flags), b"")
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_refuses_a_store_that_it_would_harm() {
    let postgres = Postgres::start();
    let store = Store::in_process();
    let url = postgres.database();
    drop(Fleet::start(&url, store.endpoint(), [6, 0], &[]));
    assert_eq!(store.keys().len(), 1, "replicas that start together agree on one place");
    refusal(&store, &["--metadata", &url]).refused("needs --blobs");
    refusal(&store, &["--metadata", &url, "--blobs", "s3://data/other"]).refused("the same place");
    Postgres::sql(&url, "UPDATE mirage_format SET version = 3");
    refusal(&store, &["--metadata", &url, "--blobs", BLOBS]).refused("its format is 3");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_verified_and_the_password_is_never_shown() {
    let [ours, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let certificate = ours.cert.pem();
    let key = ours.signing_key.serialize_pem();
    let files = [("server.crt", &*certificate), ("server.key", &key)];
    let postgres = Postgres::with(&["fsync=off", "ssl=on"], &files);
    let store = Store::in_process();
    let owner = postgres.database();
    let secrets = Scratch::default();
    Postgres::sql(
        &owner,
        "CREATE USER app PASSWORD 'hunter2'; GRANT CREATE ON SCHEMA public TO app",
    );
    let url = |user: &str, roots: String| {
        let file = secrets.write("roots.pem", roots);
        format!("{}?sslrootcert={}", owner.replace("mirage@", user), file.display())
    };
    for (user, roots, cause) in [
        ("app:hunter2@", other.cert.pem(), "certificate"),
        ("app:hunter3@", ours.cert.pem(), "password authentication failed"),
        ("app:a@hunter2@", ours.cert.pem(), "percent-encoded"),
    ] {
        let refused = refusal(&store, &["--metadata", &url(user, roots), "--blobs", BLOBS]);
        refused.refused(cause);
        assert!(!refused.stderr.contains("hunter"), "{refused}");
    }
    let file = secrets.write("password", "hunter2\n").display().to_string();
    for variable in
        [("MIRAGE_METADATA_PASSWORD_FILE", &*file), ("MIRAGE_METADATA_PASSWORD", "hunter2")]
    {
        let _fleet =
            Fleet::start(&url("app@", ours.cert.pem()), store.endpoint(), [1, 0], &[variable]);
        let encrypted = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE usename = 'app'";
        assert_eq!(Postgres::sql(&owner, encrypted), "t");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn calls_fail_while_postgresql_is_down_and_recover() {
    let postgres = Postgres::start();
    let store = Store::in_process();
    let fleet = Fleet::start(&postgres.database(), store.endpoint(), [1, 0], &[]);
    let (user, _command) = fleet.through(0);
    let workspace = user.mount(&["memory:/m"]);
    workspace.exec("echo 1 > /m/a").ok();
    let client =
        block_on(async { Client::new(mirage_sdk::connect(&fleet.data[0].url).unwrap(), None) });
    postgres.crash();
    let error = block_on(client.workspace(&workspace.id).stat("/m/a", Follow::Yes)).unwrap_err();
    assert_eq!(error.errno(), Errno::Unreachable, "{error}");
    workspace.exec("echo 2 >> /m/a").refused("cannot reach");
    postgres.recover();
    eventually("calls work again", || workspace.exec("true").succeeded());
    // With no call in between, the pool is left with dead connections. No caller notices.
    postgres.crash();
    postgres.recover();
    assert_eq!(workspace.exec("echo 3 >> /m/a; cat /m/a").ok(), "1\n3\n");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn names_are_bytes_whatever_the_locale() {
    let postgres = Postgres::start();
    let store = Store::in_process();
    let fleet = Fleet::start(&postgres.database(), store.endpoint(), [1, 0], &[]);
    let (user, _command) = fleet.through(0);
    let script = r"cd /tmp; mkdir a; touch a/z B a.b a0 é $'\1' $'\1\1' $'\2'; find . -type f";
    assert_eq!(
        user.run(&[], script).ok(),
        Mirage::without_s3(Layout::Embedded).run(&[], script).ok()
    );
    block_on(async {
        let client = Client::new(mirage_sdk::connect(&fleet.data[0].url).unwrap(), None);
        assert_eq!(client.workspace("a\0b").info().await.unwrap_err().errno(), Errno::NotFound);
        let workspace =
            client.workspace(client.create_workspace(WorkspaceSpec::default()).await.unwrap().id);
        let name = || format!("/{}", String::from_iter((0..145).map(|_| fastrand::alphanumeric())));
        let longest =
            String::from_iter(["/tmp".to_owned()].into_iter().chain((0..14).map(|_| name())));
        assert_eq!(longest.len(), 2048);
        workspace.mkdir(&longest, 0o755, true).await.unwrap();
        let path = Destination::Path(longest + "/a");
        let refused = workspace.write(path, "1".into(), WriteOptions::default(), false).await;
        assert_eq!(refused.unwrap_err().errno(), Errno::NameTooLong);
    });
}
