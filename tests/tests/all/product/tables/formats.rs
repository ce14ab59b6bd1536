//! JSON, compressed tables, workbooks and SQLite files.

use super::shelf::{ORDERS, Shelf};

const EVENTS: &str = r#"{"id":1,"user":{"name":"Ann"},"tags":["a"],"cost":1.5,"code":"007"}
{"id":12345678901234567890,"user":null,"tags":[],"cost":2,"code":"1","late":true}
"#;

#[test]
fn json_keeps_its_records_and_their_nesting() {
    let shelf = Shelf::with("e.jsonl", EVENTS);
    shelf.put("e.json", format!("[{}]", EVENTS.trim_end().replace('\n', ",\n")));
    let rows = r#"{"id":1,"user":{"name":"Ann"},"tags":["a"],"cost":1.5,"code":"007","late":null}
{"id":12345678901234567890,"user":null,"tags":[],"cost":2.0,"code":"1","late":true}
"#;
    for script in [
        "table e.jsonl -o /tmp/e.parquet; cat /tmp/e.parquet@typed",
        "cat e.json@jsonl",
        "gzip < e.json | table -f jsonl",
        "sql -f jsonl \"select * from 'e.json'\"",
    ] {
        shelf.gives(script, rows, &[]);
    }
    shelf.gives(
        "sql \"select e.user.name, unnest(tags) tag from 'e.jsonl' e\"",
        "name,tag\nAnn,a\n",
        &[],
    );
    shelf.refuses("cp e.jsonl /tmp; table -o /tmp/e.jsonl /tmp/e.jsonl", "would lose its format");
    shelf.put("bad.jsonl", "{\"a\":1}\n{\"a\":NaN}\n");
    shelf.refuses("cat bad.jsonl@csv", "line 2 is not valid JSON: it has no NaN");
}

#[test]
fn a_compressed_table_reads_as_a_plain_one() {
    let shelf = Shelf::with("t.csv", ORDERS);
    let script = "cp t.csv /tmp; cd /tmp; gzip -k t.csv; xz -k t.csv; zstd -q t.csv; bzip2 -k t.csv
        for file in t.csv.*; do cmp $file@typed t.csv@typed; done
        sql \"select count(*) n from 't.csv*'\"; head -1 t.csv.gz@preview";
    shelf.gives(script, "n\n25\nCSV: 5 rows, 8 columns\n", &[]);
    shelf.refuses(
        "gzip < t.csv | head -c 99 > /tmp/t.csv.gz; cat /tmp/t.csv.gz@csv",
        "t.csv.gz@csv: ",
    );
}

#[test]
#[ignore = "needs Python"]
fn a_sqlite_file_is_read_with_its_log() {
    let shelf = Shelf::new();
    shelf.python(
        r#"import os, sqlite3
db = sqlite3.connect("shop.db", isolation_level=None)
db.executescript("""pragma journal_mode = wal; create table "or""ders"(id, price real, day text, raw blob);
create table empty(a); create view endless as with recursive n(i) as (values (1) union all select i from n) select max(i) from n;
insert into "or""ders" values (1, 2.5, '2024-01-02', x'ff'), (2, null, '2024-01-03', null)""")
os._exit(0)"#,
    );
    assert!(shelf.0.files().path().join("shop.db-wal").exists());
    shelf.gives(
        "sql \"select sum(price) p, max(day) + 1 d from 'shop.db/or\\\"ders'\"",
        "p,d\n2.5,2024-01-04\n",
        &[],
    );
    shelf.gives(
        "table --table empty shop.db; head -1 shop.db@schema",
        "a\nSQLite: 3 tables\n",
        &[],
    );
    shelf.refuses("cat shop.db@csv", "choose a table");
    shelf.refuses("cat shop.db@csv,table=emty", "is it 'empty'?");
    shelf.gives("timeout 0.5 cat shop.db@csv,table=endless; echo $?", "124\n", &[]);
    shelf.put("text.db", "no database");
    shelf.refuses("cat text.db@csv", "not a SQLite file");
}
