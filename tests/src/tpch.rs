//! TPC-H. Its data and the templates of its queries come from the project `tpchgen`.

use std::path::Path;

use crate::python;

const TABLES: [&str; 8] =
    ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"];

/// For each query, the values that the specification gives for its validation.
const VALUES: [&str; 22] = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#23|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
];

const LIMITS: [(usize, usize); 5] = [(2, 100), (3, 10), (10, 20), (18, 100), (21, 100)];

/// Writes the tables as Parquet files into `directory`.
pub fn generate(directory: &Path, scale: f64) {
    let program = "import os, subprocess, sys
program = os.path.join(os.path.dirname(sys.executable), 'tpchgen-cli')
subprocess.run([program, 'parquet', '-s', sys.argv[1], '--output-dir', '.'], check=True)";
    python(directory, program, &[&scale.to_string()]);
}

/// Query `number`, from 1, over those files in the working directory. Mirage and DuckDB both take it.
pub fn query(number: usize) -> String {
    let mut text =
        tpchgen::q_and_a::queries::query(number as i32).unwrap().replace("day (3)", "day");
    let values: Vec<_> = VALUES[number - 1].split('|').collect();
    for (index, value) in values.iter().enumerate().rev() {
        text = text.replace(&format!(":{}", index + 1), value);
    }
    let is_named = |table: &&&str| {
        text.split(|it: char| !it.is_alphanumeric() && it != '_').any(|word| word == **table)
    };
    let step = |table: &&str| format!("{table} as (select * from '{table}.parquet')");
    let mut steps: Vec<_> = TABLES.iter().filter(is_named).map(step).collect();
    let text = text.replace("revenue:s", "revenue");
    let mut statements = text.split(';').map(str::trim);
    let mut select = statements.next().unwrap();
    if let Some((name, view)) =
        select.strip_prefix("create view ").and_then(|it| it.split_once(" as"))
    {
        steps.push(format!("{name} as ({view})"));
        select = statements.next().unwrap();
    }
    let limit = LIMITS.iter().find(|(limited, _)| *limited == number);
    let limit = limit.map(|(_, rows)| format!(" limit {rows}")).unwrap_or_default();
    format!("with {} {select}{limit}", steps.join(", "))
}

/// Asserts that each file `N.csv` in `directory` has DuckDB's answer to `N.sql`, and gives the count of
/// rows in each. Floats may differ in their last digits.
#[track_caller]
pub fn compare_with_duckdb(directory: &Path, count: usize) -> Vec<usize> {
    let program = "import csv, decimal, duckdb, math, sys
def same(ours, theirs):
    if isinstance(theirs, float):
        return math.isclose(float(ours), theirs, rel_tol=1e-10)
    if isinstance(theirs, decimal.Decimal):
        return decimal.Decimal(ours) == theirs
    return ours == ('' if theirs is None else str(theirs))
for number in range(1, int(sys.argv[1]) + 1):
    expected = duckdb.sql(open(f'{number}.sql').read()).fetchall()
    found = list(csv.reader(open(f'{number}.csv')))[1:]
    assert len(found) == len(expected), (number, len(found), len(expected))
    for ours, theirs in zip(found, expected):
        assert len(ours) == len(theirs) and all(map(same, ours, theirs)), (number, ours, theirs)
    print(len(found))";
    let counts = python(directory, program, &[&count.to_string()]);
    counts.lines().map(|line| line.parse().unwrap()).collect()
}
