//! Views of large tables.

use mirage_tests::{Layout, Mirage, tables::wide_parquet};

use crate::{commands::time_and_memory, measure::Table};

pub fn tables(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for (name, rows) in [("small", 250_000), ("large", 1_250_000)] {
        mirage.files().write(&format!("{name}.parquet"), wide_parquet(rows, 1 << 20));
        let script = format!("table -o /d/{name}.csv /d/{name}.parquet");
        mirage.run(&["local@write:/d"], &script).ok();
    }
    for format in ["parquet", "csv"] {
        let [large, small] = ["large", "small"]
            .map(|name| time_and_memory(&mirage, &format!("wc -l {name}.{format}@jsonl")));
        let what = |figure| format!("`.{format}@jsonl`, {figure} on 1,250,000 rows");
        table.row(&what("time"), "on a fifth", [large.0, small.0], Some(6.5));
        table.row(&what("memory"), "on a fifth", [large.1, small.1], Some(1.5));
    }
}
