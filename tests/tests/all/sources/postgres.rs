//! `postgres://`, and files whose size is not known.

use mirage_tests::{Guarded, Layout, Mirage, Postgres, closed_endpoint, eventually, output};

const BUSY: &str =
    "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'mirage' AND state <> 'idle'";

/// A server, and the URL of a database in which `statements` have run.
pub fn database(statements: &str) -> (Postgres, String) {
    let server = Postgres::start();
    let url = server.url("postgres");
    Postgres::sql(&url, statements);
    (server, url)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tables_read_as_files_whatever_their_names_and_only_as_far_as_the_role_may() {
    let (_server, url) = database(
        r#"CREATE TABLE orders (id int PRIMARY KEY, t text NOT NULL DEFAULT 'x', extra json);
        INSERT INTO orders VALUES (1, E'a "b",\n\\é', E'{"k":\n1}'), (2, '', NULL);
        CREATE SCHEMA "a/b"; CREATE TABLE "a/b"."x""; DROP TABLE orders; --" AS SELECT 7 AS "N";
        CREATE TABLE ".." (); CREATE SEQUENCE counter; CREATE VIEW writes AS SELECT nextval('counter');
        CREATE ROLE reader LOGIN PASSWORD 'hunter2'; GRANT SELECT ON orders TO reader"#,
    );
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&[&format!("{url}:/pg")]);
    let exec = |script: &str| workspace.exec(script).ok();
    assert_eq!(
        exec("cd /pg; ls -d */*; cat a%2Fb/*/rows.*"),
        "a%2Fb/x\"; DROP TABLE orders; --\npublic/%2E%2E\npublic/orders\npublic/writes\nN\n7\n{\"N\":7}\n"
    );
    assert_eq!(
        exec("cat public/orders/rows.jsonl"),
        "{\"id\":1,\"t\":\"a \\\"b\\\",\\n\\\\é\",\"extra\":{\"k\": 1}}\n{\"id\":2,\"t\":\"\",\"extra\":null}\n"
    );
    let copied = Postgres::sql(&url, "COPY orders TO STDOUT (FORMAT csv, HEADER)");
    assert_eq!(exec("cat public/orders/rows.csv"), copied + "\n");
    assert_eq!(
        exec(
            "jq -c '.kind, (.columns[1] | map(.)), .constraints[].definition' public/orders/schema.json"
        ),
        "\"table\"\n[\"t\",\"text\",false,\"'x'::text\",null]\n\"PRIMARY KEY (id)\"\n"
    );
    workspace.exec("cat public/writes/rows.csv").refused("read-only transaction");
    for absent in ["pg_catalog/pg_authid", "public/Orders", "public/%6Frders", "public/counter"] {
        workspace.exec(&format!("cat {absent}/rows.csv")).refused("no such file");
    }

    let mount = format!("{}:/pg", url.replace("mirage@", "reader@"));
    let as_reader = |arguments: &[&str], password| {
        output(mirage.command(arguments).env("PGPASSWORD", password), b"")
    };
    let list = ["run", "-m", &mount, "ls -d /pg/*/*"];
    assert_eq!(as_reader(&list, "hunter2").ok(), "/pg/public/orders\n");
    as_reader(&list, "wrong").refused("password authentication failed");
    as_reader(&list, "").refused("wants a password");
    let in_url = mirage.run(&[&mount.replace("reader@", "reader:hunter2@")], "true");
    in_url.refused("cannot hold a password");
    assert!(!in_url.stderr.contains("hunter2"));

    mirage.cli(&["snapshot", "export", &workspace.id, "w.tar"]).ok();
    let other =
        Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &[("PGPASSWORD", "hunter2")]);
    let archive = mirage.files().path().join("w.tar");
    other.cli(&["snapshot", "import", archive.to_str().unwrap()]).refused("PGPASSWORD");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_reader_that_stops_ends_the_query_on_the_server() {
    let (_server, url) = database(
        "CREATE UNLOGGED TABLE big WITH (autovacuum_enabled = off) AS SELECT generate_series(1, 5000000) AS n;
        CREATE VIEW slow AS SELECT pg_sleep(600)::text;
        CREATE VIEW endless AS SELECT generate_series(1, 1e15::bigint) AS n",
    );
    let guarded = Guarded::start(&format!("connections: {{db: {{source: '{url}'}}}}"));
    let workspace = guarded.mirage.mount(&["connection:db:/pg"]);
    let number = |query: &str| Postgres::sql(&url, query).parse::<u64>().unwrap();
    let scans = "SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'big'";
    for (count, file, first) in
        [(1, "jsonl", "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n"), (2, "csv", "n\n1\n2\n")]
    {
        let before = number(&scans.replace("seq_scan", "seq_tup_read"));
        assert_eq!(workspace.exec(&format!("head -3 /pg/public/big/rows.{file}")).ok(), first);
        eventually("the scan has ended", || number(scans) == count && number(BUSY) == 0);
        let read = number(&scans.replace("seq_scan", "seq_tup_read")) - before;
        println!("head -3 of rows.{file} made the server read {read} rows");
        assert!(read < 2_500_000, "{read}");
    }
    assert_eq!(
        workspace.exec("grep -rl 7 /pg/public/endless --include 'rows.*' | wc -l").ok(),
        "2\n"
    );
    let mut waiting = workspace.spawn("exec", &["cat /pg/public/slow/rows.csv"]);
    let asleep = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually("the query runs", || number(asleep) == 1);
    assert!(!waiting.has_ended());
    waiting.kill();
    eventually("every query has ended", || number(BUSY) == 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn readers_take_turns_and_a_restart_is_survived() {
    let tables: String = (0..12)
        .map(|n| format!("CREATE VIEW v{n} AS SELECT *, pg_sleep(0.02)::text FROM readers;"))
        .collect();
    let (server, url) = database(&format!(
        "CREATE VIEW readers AS SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'COPY%'; {tables}"
    ));
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mounts = format!("mounts: [{{source: '{url}', prefix: /pg, options: {{readers: 2}}}}]");
    mirage.files().write("w.yaml", mounts);
    let workspace = mirage.mount(&["--config", "w.yaml"]);
    let script = "for f in /pg/public/v*/rows.csv; do cat $f & done | grep -c '^[12],'";
    assert_eq!(workspace.exec(script).ok(), "12\n");
    server.crash();
    workspace.exec("ls /pg").refused("cannot reach PostgreSQL");
    server.recover();
    assert_eq!(workspace.exec("cat /pg/public/v*/rows.csv | grep -c '^1,'").ok(), "12\n");
}

const NUMBERS: &str = "CREATE TABLE t AS SELECT n, md5(n::text) FROM generate_series(1, 30000) n";

#[test]
#[ignore = "needs PostgreSQL"]
fn commands_give_for_a_file_of_unknown_size_what_they_give_for_its_copy() {
    let (_server, url) = database(NUMBERS);
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&[&format!("{url}:/pg")]);
    workspace.exec("cp -r /pg/public/t /tmp/t; cp /pg/public/t/rows.csv /tmp/one").ok();
    let copied = Postgres::sql(&url, "COPY t TO STDOUT (FORMAT csv, HEADER)") + "\n";
    assert!(workspace.exec("cat /tmp/one").ok() == copied);
    for script in [
        "ls; ls -l | wc -l; find . -type f -empty; test -s rows.csv; cksum *",
        "wc -c rows.csv; wc -c < rows.csv; wc -l rows.jsonl; cat rows.csv | wc -c",
        "head -n 2 rows.csv; head -c 9 rows.csv; head -n -29999 rows.csv; head -c -5 rows.csv | cksum",
        "tail -n 2 rows.csv; tail -c 9 rows.csv; tail -n 20000 rows.csv | cksum; tail -c +900000 rows.csv | cksum",
        "grep -rn 29999 .; grep -rc . .; rg -l 29999 --sort path; tac rows.csv | sed -n 2p",
        "tar cf - . | tar xOf - | cksum; zip -qr /tmp/z.zip . && unzip -p /tmp/z.zip rows.csv | cksum; rm /tmp/z.zip",
        "gzip -c rows.csv | zcat | cksum; cmp rows.csv /tmp/one; diff -rq . /tmp/t; split -n 2/3 rows.csv | cksum",
        "dd if=rows.csv bs=100 skip=5000 count=1 status=none; od -j 700000 -N 8 -c rows.csv; xxd -s 9 -l 4 rows.csv",
        "tail -n 1 rows.csv@jsonl; table --where 'n > 29998' rows.csv; head -n 1 rows.csv@schema > /dev/null",
    ] {
        let [live, copy] = ["/pg/public/t", "/tmp/t"]
            .map(|at| workspace.exec(&format!("(set -e; cd {at}; {script})")).ok());
        assert_eq!(live, copy, "{script}");
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs PostgreSQL and FUSE"]
fn programs_read_a_file_of_unknown_size_through_fuse() {
    use std::{fs::File, io::Read, os::unix::fs::FileExt};

    let (_server, url) = database(NUMBERS);
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&[&format!("{url}:/pg")]);
    let mount = workspace.fuse(&[]);
    let script = "ls; wc -c rows.csv; cksum rows.csv; head -n 2 rows.csv; tail -n 2 rows.csv; tail -c 9 rows.csv; grep -r 29999 . | sort";
    let at = mount.at("pg/public/t");
    let through = mount.bash(&format!("set -e; cd {}; {script}", at.display())).ok();
    assert_eq!(through, workspace.exec(&format!("cd /pg/public/t; {script}")).ok());
    let copy = mount.around().path().join("copy");
    mount
        .bash(&format!(
            "cd {}; cp rows.csv {1} && cmp - {1} < <(cat rows.csv)",
            at.display(),
            copy.display()
        ))
        .ok();

    // Going back gives the rows of the same query.
    let mut file = File::open(at.join("rows.csv")).unwrap();
    let mut all = Vec::new();
    assert!(file.read_to_end(&mut all).unwrap() > 1 << 20);
    let mut back = [0; 4];
    file.read_exact_at(&mut back, 100).unwrap();
    assert_eq!(back, all[100..104]);
    assert_eq!(file.metadata().unwrap().len(), all.len() as u64);
    assert_eq!(file.read_at(&mut [0; 4], 0).unwrap(), 4);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn verify_ca_checks_who_signed_a_certificate_and_not_its_name() {
    let authority = mirage_tests::Authority::default();
    let [certificate, key] =
        authority.issue(&["elsewhere.invalid"]).map(|it| std::fs::read_to_string(it).unwrap());
    let server = Postgres::with(
        &["fsync=off", "ssl=on"],
        &[("server.crt", &certificate), ("server.key", &key)],
    );
    let mirage = Mirage::without_s3(Layout::Embedded);
    let list = |options: String| {
        mirage.run(&[&format!("{}?{options}:/pg", server.url("postgres"))], "ls /pg")
    };
    let ours = authority.certificate();
    assert_eq!(list(format!("sslmode=verify-ca&sslrootcert={ours}")).ok(), "public\n");
    list(format!("sslmode=verify-full&sslrootcert={ours}")).refused("use sslmode=verify-ca");
    let stranger = mirage_tests::Authority::default();
    list(format!("sslmode=verify-ca&sslrootcert={}", stranger.certificate()))
        .refused("UnknownIssuer");
    list("sslmode=verify-ca".to_owned()).refused("add ?sslrootcert=FILE");
}
