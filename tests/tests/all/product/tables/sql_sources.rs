//! `sql` on a bucket and a database, and how little it fetches from them.

use mirage_tests::{Layout, Mirage, Postgres, Relay, python, setting, tables::wide_parquet, tpch};

use crate::product::scene::Scene;

#[test]
#[ignore = "needs MinIO, PostgreSQL and DuckDB"]
fn a_join_of_a_bucket_a_database_and_a_workbook_equals_duckdb() {
    let scene = Scene::new(Layout::Embedded, true);
    let files = scene.mirage.files();
    let make = r#"import duckdb, openpyxl
duckdb.sql("""copy (select range id, range % 50 customer_id, (range * 37 % 10000 / 100)::decimal(9, 2) amount,
    2024 + range % 3 "year" from range(5000)) to 'orders' (format parquet, partition_by ("year"))""")
duckdb.sql("copy (select range id, ['north', 'south', 'east'][range % 3 + 1] region from range(50)) to 'customers.csv'")
duckdb.sql("copy (select unnest(['north', 'east']) region) to 'targets.csv'")
book = openpyxl.Workbook()
for row in [["Targets"], [], ["Region", "Target"], ["north", 10], ["east", 20]]:
    book.active.append(row)
book.save("targets.xlsx")"#;
    python(files.path(), make, &[]);
    for year in 2024..=2026 {
        let key = format!("orders/year={year}/data_0.parquet");
        scene.store.put(&key, std::fs::read(files.path().join(&key)).unwrap());
    }
    let server = Postgres::start();
    let url = server.url("postgres");
    Postgres::sql(
        &url,
        "CREATE TABLE customers AS SELECT id, (ARRAY['north', 'south', 'east'])[id % 3 + 1] region FROM generate_series(0, 49) id",
    );
    let query = |orders: &str, customers: &str, targets: &str| {
        format!(
            "select c.region, sum(o.amount) from '{orders}' o join '{customers}' c on c.id = o.customer_id
             join '{targets}' t on t.region = c.region where o.year = 2026 group by 1 order by 1"
        )
    };
    let docs = format!("{}:/docs", files.path().display());
    let workspace = scene.mirage.mount(&["s3://data:/lake", &format!("{url}:/pg"), &docs]);
    let ours = query("/lake/orders", "/pg/public/customers", "/docs/targets.xlsx");
    files.write("1.csv", workspace.exec(&format!("sql \"{ours}\"")).ok());
    files.write("1.sql", query("orders/*/*.parquet", "customers.csv", "targets.csv"));
    assert_eq!(tpch::compare_with_duckdb(files.path(), 1), [2]);
}

#[test]
#[ignore = "needs MinIO"]
fn one_partition_and_two_columns_fetch_little_of_a_dataset() {
    const PARTITIONS: usize = 8;
    let scene = Scene::new(Layout::Embedded, true);
    let rows = setting("MIRAGE_PARQUET_MB", 64) as usize * 6_250 / PARTITIONS;
    let file = bytes::Bytes::from(wide_parquet(rows, 1 << 20));
    (0..PARTITIONS)
        .for_each(|day| scene.store.put(&format!("t/day={day}/a.parquet"), file.clone()));
    let script = "sql \"select count(c7) n, max(id) m from '/s3/t' where day = 3 and c7 < 2\"";
    assert_eq!(
        scene.mirage.run(&["s3://data:/s3"], script).ok(),
        format!("n,m\n{rows},{}\n", rows - 1)
    );
    let share = scene.proxy.downloaded() as f64 / (file.len() * PARTITIONS) as f64;
    println!("fetched {share:.4} of the dataset");
    assert!(share < 0.05, "it fetched {share:.3} of the dataset");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_sends_only_what_is_asked_for() {
    let server = Postgres::start();
    let url = server.url("postgres");
    Postgres::sql(
        &url,
        "CREATE UNLOGGED TABLE t AS SELECT id, md5(id::text) word FROM generate_series(1, 1000000) id",
    );
    let address = url.rsplit_once('@').unwrap().1.split('/').next().unwrap();
    let relay = Relay::to(address);
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mount = format!("{}:/pg", url.replace(address, relay.address()));
    for (rest, rows) in [
        ("where id = 1", "1,c4ca4238a0b923820dcc509a6f75849b\n"),
        (r"where word = \$w and id < 9", ""),
        ("limit 1", "1,c4ca4238a0b923820dcc509a6f75849b\n"),
    ] {
        let before = relay.answered();
        let script =
            format!("sql -p \"w=x'; drop table t; --\" \"select * from '/pg/public/t' {rest}\"");
        assert_eq!(mirage.run(&[&mount], &script).ok(), format!("id,word\n{rows}"));
        let sent = relay.answered() - before;
        assert!(sent < 10_000, "{rest}: {sent} bytes");
    }
    let hidden = mirage.cli(&[
        "run",
        "-m",
        &mount,
        "--hide",
        "rows.*",
        "sql \"select id from '/pg/public/t' limit 1\"",
    ]);
    hidden.refused("no such file");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_filter_gives_the_same_rows_whoever_tests_it() {
    let server = Postgres::start();
    let url = server.url("postgres");
    Postgres::sql(
        &url,
        r#"CREATE TABLE t (id smallint, "A""b" varchar(3), price numeric(6, 2), day date, at timestamptz, ok bool, key uuid, pad char(3), x float8);
        INSERT INTO t VALUES
        (1, 'a', 1.50, '2024-01-02', '2024-01-02 03:04:05.5+01', true, '00000000-0000-0000-0000-00000000000a', 'a', 'NaN'),
        (2, 'B', -2, '1999-12-31', '2000-01-01 00:00Z', false, NULL, 'b', 0.1),
        (3, '', NULL, NULL, NULL, NULL, NULL, NULL, NULL)"#,
    );
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&[&format!("{url}:/pg")]);
    workspace.exec("sql -o /tmp/t.parquet \"select * from '/pg/public/t'\"").ok();
    for (filter, ids, is_sent) in [
        ("id < 100000 and id <> 2", "1 3", true),
        ("id in (1, 3) or id = 7", "1 3", true),
        (r#""A""b" = ''"#, "3", true),
        (r#""A""b" > 'Z'"#, "1", false),
        ("price >= 1.5", "1", true),
        ("price > 1.499", "1", false),
        ("day between '2000-01-01' and '2025-01-01'", "1", true),
        ("at = '2024-01-02T02:04:05.5Z'", "1", true),
        ("not ok", "2", true),
        ("ok is null", "3", true),
        ("key = '00000000-0000-0000-0000-00000000000a'", "1", true),
        ("key = 'none'", "", false),
        ("pad = 'a'", "", false),
        ("x > 1", "1", false),
    ] {
        let run = |start: &str, table: &str| {
            workspace.exec(&format!("sql <<'END' | tail -n +2 | xargs -d '\\n'\n{start} id from '{table}' where {filter}\nEND")).ok()
        };
        for table in ["/pg/public/t", "/tmp/t.parquet"] {
            assert_eq!(run("select", table).trim_end(), ids, "{filter} on {table}");
        }
        assert_eq!(
            run("explain select", "/pg/public/t").contains("tested by the database"),
            is_sent,
            "{filter}"
        );
    }
}
