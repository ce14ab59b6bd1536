//! `sql` beside DuckDB, on TPC-H.

use mirage_tests::{Layout, Mirage, python, setting, tpch};

use crate::measure::{Figure, Table, in_turns, time};

const QUERIES: usize = 22;
const ROUNDS: usize = 3;

/// The time of one query on a new connection. Starting Python is not counted.
const DUCKDB: &str = "import duckdb, sys, time
start = time.perf_counter()
duckdb.connect().sql(open(sys.argv[1]).read()).fetchall()
print(time.perf_counter() - start)";

pub fn beside_duckdb(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Separate);
    let directory = mirage.files().path();
    tpch::generate(directory, setting("MIRAGE_TPCH_SCALE", 1) as f64);
    let workspace = mirage.mount(&[&format!("{}:/d", directory.display())]);
    let mut logarithms = [0.0; 2];
    for number in 1..=QUERIES {
        let file = format!("{number}.sql");
        mirage.files().write(&file, tpch::query(number));
        let mut answer = String::new();
        let times = in_turns(ROUNDS, |_| {
            let ours = time(|| answer = workspace.exec(&format!("cd /d; sql < {file}")).ok());
            [ours, Figure::Seconds(python(directory, DUCKDB, &[&file]).trim().parse().unwrap())]
        });
        mirage.files().write(&format!("{number}.csv"), answer);
        table.row(&format!("TPC-H query {number}"), "DuckDB", times, None);
        logarithms = [0, 1].map(|side| logarithms[side] + times[side].value().ln());
    }
    tpch::compare_with_duckdb(directory, QUERIES);
    let means = logarithms.map(|sum| Figure::Seconds((sum / QUERIES as f64).exp()));
    table.row("TPC-H, geometric mean", "DuckDB", means, Some(1.5));
}
