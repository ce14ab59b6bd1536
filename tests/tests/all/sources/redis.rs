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
