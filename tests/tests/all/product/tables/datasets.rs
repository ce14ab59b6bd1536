//! Many files as one table.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, StringArray};
use mirage_tests::tables::{parquet, wide_parquet};

use super::shelf::Shelf;

fn file(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    parquet(columns, Default::default())
}

fn lake() -> Shelf {
    let shelf = Shelf::with("lake/_SUCCESS", "done");
    let old = vec![("id", Arc::new(Int32Array::from(vec![1, 2])) as ArrayRef)];
    let new = vec![
        ("note", Arc::new(StringArray::from(vec!["x"])) as ArrayRef),
        ("ID", Arc::new(Int64Array::from(vec![1 << 40]))),
    ];
    shelf.put("lake/year=2025/city=New%20York/a.parquet", file(old));
    shelf.put("lake/year=2026/city=__HIVE_DEFAULT_PARTITION__/b.parquet", file(new));
    shelf
}

#[test]
fn files_are_joined_by_name_and_directories_give_columns() {
    let shelf = lake();
    let rows = "id,note,year,city\n1,,2025,New York\n2,,2025,New York\n1099511627776,x,2026,\n";
    for script in [
        "cat lake@csv",
        "table lake",
        "sql \"select * from 'lake'\"",
        "sql \"select * from 'lake/**/*.parquet'\"",
    ] {
        shelf.gives(script, rows, &[]);
    }
    shelf.gives("head -1 lake@preview", "Dataset of 2 files: 3 rows, 4 columns\n", &[]);
    shelf.gives(
        "sql \"select count(*) n from 'lake/year=202[5]' where year % 2 = 1\"",
        "n\n2\n",
        &[],
    );
}

#[test]
fn partitions_and_row_groups_that_cannot_match_are_not_read() {
    let shelf = Shelf::new();
    for day in 1..=3 {
        shelf.put(&format!("t/day={day}/a.parquet"), wide_parquet(100, 10));
    }
    let query = "select id, day from 't' where day > 2 and id between 39 and 40";
    shelf.gives(&format!("sql \"{query}\""), "id,day\n39,3\n40,3\n", &[]);
    let plan = shelf.run(&format!("sql \"explain {query}\"")).ok();
    assert!(plan.contains("pieces=2 of 30, columns=[id, day]"), "{plan}");
}

#[test]
fn no_value_is_lost_where_files_differ() {
    let shelf = Shelf::with("h/y=2024/a.csv", "y,v\n2024,1\n");
    shelf.put("h/y=2025/a.csv", "v\n2\n");
    shelf.gives("sql \"select * from 'h'\"", "y,v\n2024,1\n2025,2\n", &[]);
    shelf.put("d/a.parquet", file(vec![("k", Arc::new(Int64Array::from(vec![(1 << 53) + 1])))]));
    shelf.put(
        "d/b.parquet",
        file(vec![("k", Arc::new(arrow_array::Float64Array::from(vec![0.5])))]),
    );
    shelf.refuses("cat d@csv", "that a float would round");
}

#[test]
fn what_is_no_table_is_named() {
    let shelf = lake();
    shelf.put("lake/README.md", "words");
    shelf.gives("table -c id -n 1 lake", "id\n1\n", &["README.md is left out"]);
    let shelf = lake();
    shelf.put("lake/c.parquet", file(vec![("id", Arc::new(StringArray::from(vec!["x"])))]));
    shelf.refuses("cat lake@csv", "column 'id' is string in /d/lake/c.parquet, but int32 in");
    shelf.put("lake/d.csv", "id\n1\n");
    shelf.refuses("cat lake@csv", "have different formats");
    shelf.put("lake/_delta_log/0.json", "{}");
    shelf.refuses("sql \"select * from 'lake'\"", "Delta Lake");
    shelf.refuses("sql \"select * from 'lake/*.tsv'\"", "no tables are there");
}
