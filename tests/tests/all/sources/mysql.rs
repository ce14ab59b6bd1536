//! `mysql://`.

use mirage_tests::{Database, Layout, Mirage, Relay, closed_endpoint, eventually};

use crate::backend::suite::shortfalls;

const SHOP: &str = r#"CREATE DATABASE shop; CREATE DATABASE private; CREATE TABLE private.pay (n int); USE shop;
    CREATE TABLE orders (id int(4) zerofill PRIMARY KEY, name varchar(20) NOT NULL DEFAULT 'x', price decimal(22, 2),
        day date, at datetime(3), paid timestamp NULL, raw blob, extra json, ok bit, city char(9) CHARSET latin1);
    SET time_zone = '+01:00';
    INSERT INTO orders VALUES
        (1, 'a "b",\n\\é', 12345678901234567890.10, '2026-01-02', '2026-01-02 03:04:05.5', '2026-01-02 03:00:00',
         X'00ff', '{"k": [1]}', 1, 'Köln'),
        (2, '', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        (3, 'Ann', 12345678901234567890.11, '2026-02-01', '2026-02-01', '2026-02-01', '', '7', 0, 'ann'),
        (4, 'ann ', 1, '2026-03-01', '2026-03-01', '2026-03-01', '', '7', 0, 'ann');
    CREATE TABLE `a``; DROP TABLE orders; #` AS SELECT 7 AS `N'`;
    CREATE USER reader IDENTIFIED BY 'hunter2'; GRANT SELECT ON shop.* TO reader"#;

#[test]
#[ignore = "needs MySQL"]
fn tables_read_as_files_and_filters_go_to_the_server() {
    let server = Database::mysql();
    server.sql(SHOP);
    let url = format!("mysql://reader@{}", server.address());
    let mount = format!("{url}:/db");
    Mirage::without_s3(Layout::Embedded).run(&[&mount], "true").refused("Access denied");
    let mirage =
        Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &[("MYSQL_PWD", "hunter2")]);
    mirage.run(&[&format!("{url}/private:/db")], "true").refused("no database \"private\"");
    let workspace = mirage.mount(&[&mount]);
    let exec = |script: &str| workspace.exec(script).ok();
    assert_eq!(
        exec("cd /db; ls -d */*; cat shop/a*/rows.*"),
        "shop/a`; DROP TABLE orders; #\nshop/orders\nN'\n7\n{\"N'\":7}\n"
    );
    assert_eq!(
        exec("head -n 1 shop/orders/rows.jsonl"),
        r#"{"id":1,"name":"a \"b\",\n\\é","price":12345678901234567890.10,"day":"2026-01-02","at":"2026-01-02T03:04:05.500","paid":"2026-01-02T02:00:00+00:00","raw":"\\x00ff","extra":{"k": [1]},"ok":1,"city":"Köln"}"#.to_owned() + "\n"
    );
    assert_eq!(exec("sed -n '2p;4p' shop/orders/rows.csv"), "1,\"a \"\"b\"\",\n2,\"\",,,,,,,,\n");
    let described = exec(
        "jq -c '.kind, (.columns[1] | map(.)), .constraints[].definition' shop/orders/schema.json",
    );
    assert_eq!(
        described,
        "\"table\"\n[\"name\",\"varchar(20)\",false,\"x\",null]\n\"PRIMARY KEY (id)\"\n"
    );
    for absent in ["mysql/user", "private/pay", "shop/Orders", "Shop/orders"] {
        workspace.exec(&format!("cat {absent}/rows.csv")).refused("no such file");
    }
    for (filter, ids) in [
        ("name = 'ann'", ""),
        ("name in ('Ann', '')", "2 3"),
        ("name <> 'ann' and id > 2", "3 4"),
        ("city = 'Köln' or city = '東京'", "1"),
        ("price > 12345678901234567890.10", "3"),
        ("price is null", "2"),
        ("day < '2026-02-01'", "1"),
        ("\\\"at\\\" >= '2026-01-02 03:04:05.501'", "3 4"),
        ("paid = '2026-01-02T02:00:00Z'", "1"),
        ("name = 'a'' or 1 -- '", ""),
    ] {
        let query = format!("select id from '/db/shop/orders' where {filter} order by id");
        assert_eq!(
            exec(&format!("sql -f csv \"{query}\" | tail -n +2 | xargs")).trim(),
            ids,
            "{filter}"
        );
    }
    assert!(
        shortfalls(&mut mirage.command(&["conformance", &url]))
            .iter()
            .all(|it| it.starts_with("skipped"))
    );

    server.sql(
        "USE shop; CREATE TABLE wide (id int PRIMARY KEY, d decimal(40, 2), KEY (d));
         INSERT INTO wide VALUES (1, 12345678901234567890.13), (2, 12345678901234567890.12)",
    );
    assert_eq!(
        exec(r#"sql "select d from '/db/shop/wide' limit 1""#),
        "d\n12345678901234567890.13\n"
    );

    server.sql(
        "USE shop; CREATE TABLE n (id int PRIMARY KEY); SET cte_max_recursion_depth = 100000;
         INSERT INTO n WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 100000) SELECT * FROM n;
         CREATE VIEW endless AS SELECT a.id FROM n a, n b",
    );
    let relay = Relay::to(&server.address());
    let query = "sql -f csv \"select id from '/db/shop/n' where id = 70000\"";
    assert_eq!(
        mirage.run(&[&format!("mysql://reader@{}:/db", relay.address())], query).ok(),
        "id\n70000\n"
    );
    assert!(relay.answered() < 50_000, "{}", relay.answered());
    assert_eq!(exec("head -n 2 shop/endless/rows.csv | wc -l"), "2\n");
    let busy = "SELECT count(*) FROM information_schema.processlist WHERE user = 'reader' AND command <> 'Sleep'";
    eventually("the statement is stopped", || server.sql(busy) == "0\n");
}
