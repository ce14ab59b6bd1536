//! The `table` command.

use mirage_tests::tables::wide_parquet;

use super::shelf::{ORDERS, Shelf};

#[test]
fn conditions_choose_rows_of_a_csv_file() {
    let shelf = Shelf::with("t.csv", ORDERS);
    for (flags, ids) in [
        ("-w 'quantity > 3'", "008 011"),
        ("-w 'price<=19.99' -w paid=true", "007 010"),
        ("-w id=7", "007"),
        ("-w \"id='7'\"", ""),
        ("-w 'customer = Dev Rao'", "010"),
        ("-w 'note ~ Gate'", "011"),
        ("-w 'note is null'", "007"),
        ("-w 'ordered >= 2024-02-29' -n 2", "009 010"),
    ] {
        let script = format!("set -o pipefail; table -c id {flags} t.csv | tail -n +2 | xargs");
        assert_eq!(shelf.run(&script).ok().trim_end(), ids, "{flags}");
    }
    let first = shelf.run("table -c price,id -n 1 -f jsonl < t.csv").ok();
    assert_eq!(first, "{\"price\":\"19.99\",\"id\":\"007\"}\n");
}

#[test]
fn an_empty_csv_field_matches_only_is_null() {
    let shelf = Shelf::with("t.csv", "a,b\n1,1\n2,\n3,2\n");
    for (condition, rows) in
        [("b != 1", "3\n"), ("b != x", "1\n3\n"), ("b < x", "1\n3\n"), ("b is null", "2\n")]
    {
        shelf.gives(&format!("table -c a -w '{condition}' t.csv"), &format!("a\n{rows}"), &[]);
    }
    // JSON has a null of its own, so its empty string is text.
    shelf.put("t.jsonl", "{\"a\":1,\"b\":\"\"}\n{\"a\":2,\"b\":null}\n");
    shelf.gives("table -c a -w 'b != x' t.jsonl", "a\n1\n", &[]);
}

#[test]
fn conditions_find_rows_at_the_edges_of_row_groups() {
    let shelf = Shelf::with("t.parquet", wide_parquet(30, 10));
    for (condition, count) in [
        ("id<10", 10),
        ("id<=10", 11),
        ("id>19", 10),
        ("id>=19", 11),
        ("id=20", 1),
        ("id!=0", 29),
        ("id>99", 0),
    ] {
        let rows = shelf.run(&format!("table -c c2 -w '{condition}' -f jsonl t.parquet")).ok();
        assert_eq!(rows.lines().count(), count, "{condition}");
    }
    let script =
        "table -c c3,id -w 'id > 27.5' -o /tmp/o.parquet t.parquet; cut -d, -f2 /tmp/o.parquet@csv";
    assert_eq!(shelf.run(script).ok(), "id\n28\n29\n");
}

#[test]
fn a_value_with_a_decimal_comma_is_a_number() {
    let shelf = Shelf::with("t.csv", "item;price\na;1,50\nb;12,00\nc;9,50\nd;100,00\n");
    shelf.gives("table -c item -w 'price > 5,00' t.csv", "item\nb\nc\nd\n", &[]);
    shelf.refuses("table -w 'price > 1,000' t.csv", "write the number plainly");
    shelf.refuses("table -w 'price > 5' t.csv", "has '1,50', which is not a number");
}

#[test]
fn formulas_can_be_kept_as_text() {
    let shelf = Shelf::with("t.csv", "=a,b\n=1+1,-5\n@x,-2+3\n");
    assert_eq!(shelf.run("table t.csv").ok(), "=a,b\n=1+1,-5\n@x,-2+3\n");
    assert_eq!(shelf.run("table --escape-formulas t.csv").ok(), "'=a,b\n'=1+1,-5\n'@x,'-2+3\n");
}

#[test]
fn a_mistake_is_named() {
    let shelf = Shelf::with("t.csv", ORDERS);
    shelf.put("t.parquet", wide_parquet(3, 3));
    for (arguments, cause) in [
        ("-c cost t.csv", "no column 'cost'; there are: id, customer"),
        ("-c prise t.csv", "no column 'prise' (is it 'price'?)"),
        ("-w 'ordered > 15/02/2024' t.csv", "write the date as in"),
        ("-o /tmp/t.xlsx t.csv", "cannot write a .xlsx file"),
        ("-w 'cost > 1' t.csv", "no column 'cost'"),
        ("-w 'id > 1 and id < 9' t.csv", "one --where for each condition"),
        ("-w 'city > 1' t.csv", "column 'city' has 'Zürich', which is not a number"),
        ("-w 'id > x' t.parquet", "expected a number"),
        ("-s ';' t.parquet", "only for CSV input"),
        ("-f xml t.csv", "'xml' is not a format"),
        ("t.csv t.csv", "one file at a time"),
    ] {
        shelf.refuses(&format!("table {arguments}"), cause);
    }
    assert!(shelf.run("help; help table").ok().contains("--escape-formulas"));
}
