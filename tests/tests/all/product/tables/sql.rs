//! `sql` on files.

use mirage_tests::{Mirage, tpch};

use super::shelf::{ORDERS, Shelf};
use crate::product::scene::in_both_layouts;

in_both_layouts! {
    a_query_sees_staged_changes_and_obeys_rules,
}

fn sql(query: &str) -> String {
    format!("sql \"{query}\"")
}

fn a_query_sees_staged_changes_and_obeys_rules(mirage: &Mirage) {
    mirage.files().write("t/a.csv", "n\n1\n");
    mirage.files().write("t/secret.csv", "n\n100\n");
    let host = mirage.files().path().join("t/secret.csv").display().to_string();
    let workspace = mirage.mount(&["local@write:/d", "--hide", "secret.csv"]);
    let script = format!(
        "cd /d; echo 2 >> t/a.csv; {} -o sum.jsonl; cat sum.jsonl",
        sql("select sum(n) n from 't'")
    );
    assert_eq!(workspace.exec(&script).ok(), "{\"n\":3}\n");
    for path in ["/d/t/secret.csv", &host, &format!("file://{host}")] {
        workspace.exec(&sql(&format!("select * from '{path}'"))).refused("no such file");
    }
    for statement in [
        format!("create external table t stored as csv location '{host}'"),
        format!("copy (select 1) to '{host}'"),
        format!("explain analyze copy (select 1) to '{host}'"),
    ] {
        workspace.exec(&sql(&statement)).failed();
    }
    assert_eq!(mirage.files().text("t/secret.csv").unwrap(), "n\n100\n");
}

#[test]
fn a_query_comes_from_anywhere_and_goes_out_in_any_format() {
    let shelf = Shelf::with("t.csv", ORDERS);
    for (script, text) in [
        ("echo \"select ID, Price * 2 from 't.csv' limit 1;\" | sql", "id,price * 2\n007,39.98\n"),
        ("sql \"select count(*) from '-' a, '-' b\" < t.csv", "count(*)\n25\n"),
        (
            "sql -f table \"select id, note from 't.csv' limit 2\"",
            "id   note\n007  null\n008  Ring twice, then wait\n",
        ),
        (
            "sql -o /tmp/o.parquet \"select price from 't.csv' limit 1\"; cat /tmp/o.parquet@typed",
            "{\"price\":19.99}\n",
        ),
        ("sql --escape-formulas \"select '=1+1' a\"", "a\n'=1+1\n"),
        (
            "sql \"describe 't.csv'\" | xargs -d '\\n'",
            "column_name,data_type id,text customer,text city,text ordered,date quantity,integer price,number paid,boolean note,text\n",
        ),
        (
            "sql -f jsonl \"select interval '1 day' i, [1.5] l, 1e300 > 1.5 b\"",
            "{\"i\":\"1 days\",\"l\":[1.5],\"b\":true}\n",
        ),
    ] {
        shelf.gives(script, text, &[]);
    }
}

#[test]
fn a_parameter_stays_text() {
    let shelf = Shelf::with("t.csv", ORDERS);
    let with = |value: &str| {
        format!(
            "sql -p \"c={value}\" -p n=20 \"select id from 't.csv' where customer = \\$c or quantity > \\$n\""
        )
    };
    shelf.gives(&with("Bo O'Neil"), "id\n008\n011\n", &[]);
    shelf.gives(&with("x' or '1' = '1"), "id\n011\n", &[]);
    shelf.refuses("sql 'select $a'", "$a has no value");
}

#[test]
fn both_kinds_of_division_fit_in_one_query() {
    let shelf = Shelf::with("n.csv", "a\n1\n2\n4\n");
    shelf.gives(&sql("select 7/2, 7//2"), "7 / 2,7 // 2\n3.5,3\n", &[]);
    shelf.gives(&sql("select sum(a/2) x, sum(a//2) y from 'n.csv'"), "x,y\n3.5,3\n", &[]);
    let grouped = "select a//4 q, count(*) n from 'n.csv' group by a//4 order by a//4";
    shelf.gives(&sql(grouped), "q,n\n0,2\n1,1\n", &[]);
}

#[test]
fn arithmetic_is_never_wrong_in_silence() {
    let shelf = Shelf::new();
    shelf.gives(&sql("select 1 / 2 a, 7 // 2 b, 0.1 + 0.2 c, avg(x) d from (values (0.1), (0.0), (0.0)) t(x)"), "a,b,c,d\n0.5,3,0.3,0.03333333333333333\n", &[]);
    for query in [
        "select x * x from (values (4000000000)) t(x)",
        "select x::int + x::int from (values (2000000000)) t(x)",
        "select sum(x) from (values (9223372036854775807), (5)) t(x)",
        "select sum(x) over () from (values (9223372036854775807), (5)) t(x)",
    ] {
        let stderr = shelf.run(&sql(query)).failed().to_owned();
        assert!(stderr.contains("verflow") || stderr.contains("out of range"), "{stderr}");
    }
}

#[test]
fn a_float_is_compared_with_a_decimal_as_a_float() {
    let shelf = Shelf::with("t.csv", "x\n1e-20\n0.1\n1e300\ninf\n");
    for (filter, count) in [
        ("x > 0.0", 4),
        ("x between 0.05 and 0.1", 1),
        ("x in (0.1, 0.2, 0.3, 0.4)", 1),
        ("x * 1.5 > 1.5", 2),
        ("coalesce(x, 0.5) > 0", 4),
        ("case when x > 1 then x else 0.5 end > 1", 2),
    ] {
        let query = sql(&format!("select count(*) n from 't.csv' where {filter}"));
        shelf.gives(&query, &format!("n\n{count}\n"), &[]);
    }
    shelf.gives(
        &sql("select count(*) n from (select x from 't.csv' union all select 0.5) where x > 0"),
        "n\n5\n",
        &[],
    );
}

#[test]
fn no_value_is_rounded_to_the_type_beside_it() {
    let shelf = Shelf::with("t.csv", "p,q\n0.1,3\n0.2,4\n");
    shelf.put("k.jsonl", "{\"k\":9007199254740993}\n{\"k\":0.5}\n");
    for (query, answer) in [
        ("select count(*) from 't.csv' where p > $x", "2"),
        ("select count(*) from 't.csv' where p = '0.14' or q in ('3.4')", "0"),
        ("select count(*) from 't.csv' where p < concat('0.1', q)", "1"),
        ("select q * $x from 't.csv' limit $n", "0.18"),
        ("select median(q) + percentile_cont(0.5) within group (order by p) from 't.csv'", "3.65"),
        ("select 19.99::int", "20"),
        ("select max(k) from 'k.jsonl'", "9007199254740993.0"),
        (
            "select arrow_cast('2024-01-02T05:00:00', 'Timestamp(Second, Some(\"+09:00\"))') >= date '2024-01-02'",
            "true",
        ),
        ("with s as (select q from 't.csv' order by q desc) select * from s limit 1", "4"),
    ] {
        let script = format!("sql -p x=0.06 -p n=1 <<'END' | tail -n +2\n{query}\nEND");
        shelf.gives(&script, &format!("{answer}\n"), &[]);
    }
}

#[test]
fn every_spelling_of_numbers_and_dates_gives_one_answer() {
    let shelf = Shelf::new();
    let query = sql("select sum(amount) a, min(day) d, min(code) c from 't.csv'");
    for text in [
        "code,day,amount\n007,2024-02-03,1234.5\n008,2024-02-13,-2\n",
        "code;day;amount\n007;03.02.2024;1.234,50 €\n008;13.02.2024;-2,00 €\n",
        "CODE,Day,Amount\n007,2/3/2024,\"$1,234.50\"\n008,2/13/2024,(2.00)\n",
        "code\tday\tamount\n007\t3 Feb 2024\t1 234,5\n008\t13/02/24\t2-\n",
    ] {
        shelf.put("t.csv", text);
        shelf.gives(&query, "a,d,c\n1232.5,2024-02-03,007\n", &[]);
    }
}

#[test]
fn what_is_ambiguous_stops_only_a_query_that_needs_it() {
    let shelf = Shelf::with("t.csv", "day;n;id\n01/02/2024;1.234;1\n03/04/2024;2.500;2\n");
    shelf.gives(&sql("select sum(id) s from 't.csv'"), "s\n3\n", &[]);
    shelf.refuses(
        &sql("select min(day) from 't.csv'"),
        "day and month cannot be told apart, as in '01/02/2024' on line 2: give --dates dmy",
    );
    shelf.refuses(&sql("select sum(n) from 't.csv'"), "give --decimal comma");
    shelf.gives(
        "sql --dates mdy \"select min(day) d, sum(n) n from 't.csv@decimal=comma'\"",
        "d,n\n2024-01-02,3734\n",
        &[],
    );
    shelf.put("t.csv", "r,n\nnorth,1\nNorth ,NA\n");
    shelf.gives(
        &sql("select count(distinct r) r, count(n) n from 't.csv'"),
        "r,n\n2,1\n",
        &["differ only in spelling", "'NA' (first on line 3) is read as null"],
    );
}

#[test]
fn a_late_value_widens_its_column_or_names_its_line() {
    let padding = "x".repeat(1000);
    let shelf = Shelf::with(
        "t.csv",
        format!("n,m,pad\n{}0.5,n/a,x\n", format!("1,2,{padding}\n").repeat(45_000)),
    );
    shelf.gives(&sql("select sum(n) n from 't.csv'"), "n\n45000.5\n", &[]);
    shelf.gives(
        &sql("select count(m) m from 't.csv'"),
        "m\n45001\n",
        &["is text, since line 45002 has 'n/a'"],
    );
    shelf.refuses(
        &(sql("select n from 't.csv'") + " > /dev/null"),
        "line 45002 has '0.5' in the integer column 'n'",
    );
}

#[test]
fn a_mistake_is_named() {
    let shelf = Shelf::with("t.csv", ORDERS);
    for (query, cause) in [
        (
            "select prise from 't.csv'",
            "no column 'prise' (is it 'price'?); there are: id, customer",
        ),
        ("select sum(city) from 't.csv'", "no function takes these types: 'sum(text)'"),
        ("select * from t", "put a path in single quotes"),
        ("select * from 't.csv' a full join 't.csv' b using (id)", "a RIGHT or FULL join needs ON"),
        ("select 1 except all select 1", "EXCEPT ALL"),
        ("select * from 't.csv' tablesample (1 rows)", "TABLESAMPLE"),
        ("select 2 ^ 3", "use power"),
        ("selec 1", "syntax error"),
        ("drop table 't.csv'", "only SELECT"),
        ("select * into u from 't.csv'", "cannot make a table"),
    ] {
        shelf.refuses(&sql(query), cause);
    }
    shelf.refuses(
        "cp t.csv /tmp; sql -o /tmp/t.csv \"select id from '/tmp/t.csv'\"",
        "cannot replace it",
    );
    shelf.gives(
        "echo kept > /tmp/o; sql -o /tmp/o 'select 1 // 0' 2> /dev/null; cat /tmp/o",
        "kept\n",
        &[],
    );
}

#[test]
#[ignore = "needs DuckDB and tpchgen-cli"]
fn all_of_tpch_equals_duckdb() {
    let shelf = Shelf::new();
    tpch::generate(shelf.0.files().path(), 0.02);
    for number in 1..=22 {
        shelf.put(&format!("{number}.sql"), tpch::query(number));
        shelf.put(&format!("{number}.csv"), shelf.run(&format!("sql < {number}.sql")).ok());
    }
    let rows = tpch::compare_with_duckdb(shelf.0.files().path(), 22);
    assert!(rows.len() == 22 && !rows.contains(&0), "{rows:?}");
}

#[test]
fn a_number_becomes_a_date_only_by_saying_what_it_counts() {
    let mirage = Mirage::without_s3(mirage_tests::Layout::Embedded);
    let workspace = mirage.mount(&["local:/d"]);
    for cast in ["cast(45304 as date)", "try_cast(45304 as date)", "45304.5::timestamp"] {
        workspace.exec(&sql(&format!("select {cast}"))).refused("a number cannot be cast");
    }
    let query = "select date '1899-12-30' + 45304 d, cast(to_timestamp(86400) as date) e";
    assert_eq!(workspace.exec(&sql(query)).ok(), "d,e\n2024-01-13,1970-01-02\n");
}
