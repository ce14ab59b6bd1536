//! `grep` and `rg` on a database, which sends only the rows that may match.

use mirage_tests::{Database, Layout, Mirage, Postgres, Relay};

use super::postgres::database;

/// Texts that are quoted, escaped or folded in one format or another.
const WORDS: [&str; 20] = [
    "alpha",
    "Alpha",
    "KISS",
    "ki\u{17f}s",
    "é",
    "É",
    "a b",
    "a,b",
    "\"",
    "\\",
    "\\.",
    "\n",
    "\r\n",
    "n",
    "%",
    "_",
    "null",
    "7",
    "{",
    "",
];

const PATTERNS: [&str; 22] = [
    "alpha",
    "kiss",
    "é",
    "'a b'",
    "a,b",
    "'\"\"'",
    r"'\\n'",
    r"'\\\.'",
    "nalpha",
    "%",
    "_a",
    "null",
    "'\"id\":7'",
    "'^7'",
    "'a$'",
    "id",
    "'alpha|7$'",
    "'al.*ss'",
    "'[aA]lpha7'",
    "2026-01-02T",
    "x00ff",
    "absent",
];

const FLAGS: [&str; 14] = [
    "-n",
    "-ni",
    "-c",
    "-l",
    "-o",
    "-w",
    "-x",
    "-nv",
    "-b",
    "-C1",
    "-m2",
    "-no",
    "-ci",
    "-e alpha -e",
];

/// The rows of `(id, a, b)`, with each text as `spell` makes it of its hexadecimal digits.
fn odd_rows(spell: fn(&str) -> String) -> String {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut text = || {
        let text: String = (0..rng.usize(..4)).map(|_| WORDS[rng.usize(..WORDS.len())]).collect();
        if rng.u8(..8) == 0 {
            "NULL".to_owned()
        } else {
            spell(&data_encoding::HEXLOWER.encode(text.as_bytes()))
        }
    };
    Vec::from_iter((1..=150).map(|id| format!("({id}, {}, {})", text(), text()))).join(", ")
}

/// Searches the tables below `/db` and copies of them, and compares.
fn compare_with_copies(mount: &str) {
    let mut rng = fastrand::Rng::with_seed(21);
    let mut script = "cp -r /db /tmp/db\n".to_owned();
    for turn in 0..160 {
        let program = ["grep -Er", "rg"][turn % 2];
        let operand = rng.choice(["db", "db/*/odd/rows.csv", "db/*/odd/rows.jsonl"]).unwrap();
        let flags = rng.choice(FLAGS).unwrap();
        let search = format!("{program} {flags} {} {operand}", rng.choice(PATTERNS).unwrap());
        script += &format!(
            "cd /; {{ {search}; echo $?; }} > /tmp/a; cd /tmp; {{ {search}; echo $?; }} > /tmp/b
             cmp -s /tmp/a /tmp/b || {{ echo differs: {turn}; diff /tmp/a /tmp/b | head; }}; cat /tmp/a >> /tmp/all\n"
        );
    }
    script += "test $(wc -l < /tmp/all) -gt 2000 && echo compared";
    let mirage = Mirage::without_s3(Layout::Embedded);
    assert_eq!(mirage.run(&[mount], &script).ok(), "compared\n", "{script}");
}

/// Checks what a search of a table of a million rows, of at least 40 bytes each, costs.
fn find_one_in_a_million(mount: &str, relay: &Relay) {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let found = mirage.run(&[mount], "cd /db/*/big; grep -rn zebra .; rg -i ZEBRA rows.jsonl");
    let row = r#"{"id":765432,"note":"a zebra"}"#;
    assert_eq!(
        found.ok(),
        format!("./rows.csv:765433:765432,a zebra\n./rows.jsonl:765432:{row}\n{row}\n")
    );
    eprintln!("the server sent {} bytes", relay.answered());
    assert!(relay.answered() < 40_000_000 / 100);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_search_of_postgresql_is_that_of_a_copy() {
    let rows = odd_rows(|hex| format!("convert_from(decode('{hex}', 'hex'), 'UTF8')"));
    let (_server, url) = database(&format!(
        r#"CREATE TABLE odd (id int, t text, "b,""c" text); INSERT INTO odd VALUES {rows};
        CREATE TABLE single AS SELECT t FROM odd; CREATE TABLE none (); INSERT INTO none DEFAULT VALUES;
        CREATE VIEW typed AS SELECT id = 7 AS yes, timestamptz '2026-01-02 03:04' AS at, '\x00ff'::bytea AS raw,
            ARRAY[t] AS list, E'{{"k":\n1}}'::json AS j FROM odd"#
    ));
    compare_with_copies(&format!("{url}:/db"));
}

#[test]
#[ignore = "needs MySQL"]
fn a_search_of_mysql_is_that_of_a_copy() {
    let rows = odd_rows(|hex| format!("_utf8mb4 X'{hex}'"));
    let server = Database::mysql();
    server.sql(&format!(
        r#"CREATE DATABASE shop; USE shop; CREATE TABLE odd (id int PRIMARY KEY, t varchar(99), `b,"c` text);
        INSERT INTO odd VALUES {rows}; CREATE TABLE single (id int PRIMARY KEY, t varchar(99), KEY (t));
        INSERT INTO single SELECT id, t FROM odd;
        CREATE VIEW typed AS SELECT id = 7 AS yes, TIMESTAMP '2026-01-02 03:04:00' AS at, X'00ff' AS raw,
            JSON_ARRAY(t) AS list FROM odd"#
    ));
    compare_with_copies(&format!("mysql://root@{}:/db", server.address()));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_word_in_a_million_rows_of_postgresql_costs_under_a_hundredth_of_them() {
    let server = Postgres::start();
    let url = server.url("postgres");
    let rows = "SELECT id, CASE id WHEN 765432 THEN 'a zebra' ELSE md5(id::text) END AS note";
    Postgres::sql(
        &url,
        &format!("CREATE UNLOGGED TABLE big AS {rows} FROM generate_series(1, 1000000) id"),
    );
    let address = url.split(['@', '/']).nth(3).unwrap();
    let relay = Relay::to(address);
    find_one_in_a_million(&format!("{}:/db", url.replace(address, relay.address())), &relay);
}

#[test]
#[ignore = "needs MySQL"]
fn a_word_in_a_million_rows_of_mysql_costs_under_a_hundredth_of_them() {
    let server = Database::mysql();
    server.sql(
        "CREATE DATABASE shop; USE shop; SET cte_max_recursion_depth = 1000000;
         CREATE TABLE big (id int, note varchar(40)) ENGINE MyISAM;
         INSERT INTO big WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 1000000)
         SELECT id, IF(id = 765432, 'a zebra', LPAD(id, 32, 'f')) FROM n",
    );
    let relay = Relay::to(&server.address());
    find_one_in_a_million(&format!("mysql://root@{}/shop:/db", relay.address()), &relay);
}
