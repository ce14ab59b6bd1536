//! `redis://`.

use mirage_tests::{Database, Layout, Mirage};

use crate::backend::suite::shortfalls;

#[test]
#[ignore = "needs Redis"]
fn redis_conforms() {
    let server = Database::redis();
    let mirage = Mirage::without_s3(Layout::Embedded);
    for arguments in [["", "--entries=300"], ["/2/a*[b]", "--option=separator=:"]] {
        let url = format!("redis://{}{}", server.address(), arguments[0]);
        let short = shortfalls(&mut mirage.command(&["conformance", &url, arguments[1]]));
        assert!(short.iter().all(|line| line.starts_with("skipped")), "{short:?}");
    }
}

#[test]
#[ignore = "needs Redis"]
fn keys_are_files_that_change_only_on_their_condition() {
    let server = Database::redis();
    server.redis_cli("SET app:a one EX 5000\nSET app:b two\nSET app:c/d three\nHSET app:user:1 name Ann\nRPUSH app:queue x y\nSET other 1");
    let mirage = Mirage::without_s3(Layout::Embedded);
    let source = format!("redis://{}/0/app", server.address());
    mirage.files().write(
        "w.yaml",
        format!(
            "mounts: [{{source: '{source}', prefix: /r, mode: write, options: {{separator: ':'}}}}]"
        ),
    );
    let workspace = mirage.mount(&["--config", "w.yaml"]);
    let read = workspace.exec("cd /r; find . -type f; jq -c . user/1 queue; cat a b");
    assert_eq!(
        read.ok(),
        "./a\n./b\n./c:d\n./queue\n./user/1\n{\"name\":\"Ann\"}\n[\"x\",\"y\"]\nonetwo"
    );

    workspace.exec("printf 1 >> a; printf 2 > b; printf new > user/2; rm c:d; echo > queue").ok();
    server.redis_cli("SET app:b theirs");
    let failure = workspace.sync();
    assert!(failure.failed().contains("only strings can be changed"), "{failure}");
    assert_eq!(workspace.status(), ["conflict /r/b", "deleted /r/c:d", "changed /r/queue"]);
    assert_eq!(
        server.redis_cli("MGET app:a app:b app:user:2\nLLEN app:queue"),
        "one1\ntheirs\nnew\n2\n"
    );
    assert!(server.redis_cli("TTL app:a").trim().parse::<i64>().unwrap() > 4000);

    // A connection that has broken is made again, and the receipts never show.
    server.redis_cli("CLIENT KILL TYPE normal");
    assert_eq!(workspace.exec("ls -A /r | xargs").ok(), "a b queue user\n");
}

#[test]
#[ignore = "needs Redis"]
fn an_expiry_follows_its_value_and_no_data_is_hidden_without_a_word() {
    let server = Database::redis();
    server.redis_cli(
        "SET keep 1\nSET cache 2 EX 5000\nSET lock 3 EX 5000\nSET a 4\nSET b 5 EX 5000\nSET d/ 6\n\
         ZADD z inf top\nXADD s 1-1 f 1 f 2",
    );
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&[&format!("redis://{}/0@write:/r", server.address())]);
    workspace.exec("cd /r; mv keep cache; mv lock moved; mv a t; mv b a; mv t b").ok();
    workspace.sync().ok();
    let expires = |key| server.redis_cli(&format!("TTL {key}")) != "-1\n";
    assert_eq!(["cache", "moved", "a", "b"].map(expires), [false, true, true, false]);
    assert_eq!(server.redis_cli("MGET cache moved a b"), "1\n3\n5\n4\n");
    assert!(workspace.exec("grep -r 6 /r/d").failed().contains("no path can name it"));
    assert_eq!(
        workspace.exec("jq -c . z s").ok(),
        "[[\"top\",\"inf\"]]\n[[\"1-1\",[\"f\",\"1\",\"f\",\"2\"]]]\n"
    );
}
