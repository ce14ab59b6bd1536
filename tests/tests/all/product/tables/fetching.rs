//! How much of a Parquet file in a bucket is fetched.

use mirage_tests::{Layout, setting, tables::wide_parquet};

use crate::product::scene::Scene;

/// For each script: what it prints, and the share of the file that it may fetch.
fn assert_fetches(scene: &Scene, file: Vec<u8>, scripts: &[(&str, &str, f64)]) {
    let size = file.len() as f64;
    scene.store.put("t.parquet", file);
    for &(script, expected, most) in scripts {
        scene.proxy.reset();
        // A new installation has nothing in its cache.
        let output = scene.mirage_with(&[]).run(&["s3://data:/s3"], &format!("cd /s3; {script}"));
        let share = scene.proxy.downloaded() as f64 / size;
        assert_eq!(output.ok().trim_end(), expected, "{script}");
        assert!(share < most, "`{script}` fetched {share:.3} of the file");
    }
}

#[test]
fn small_row_groups_are_fetched_by_column() {
    let scripts = [
        ("table -c c7 t.parquet | wc -l", "100001", 0.15),
        ("table -c id -w 'id = 77777' -w 'c5 >= 0' t.parquet", "id\n77777", 0.08),
        ("head -3 t.parquet@jsonl | jq .id", "0\n1\n2", 0.15),
    ];
    assert_fetches(&Scene::new(Layout::Embedded, false), wide_parquet(100_000, 5_000), &scripts);
}

#[test]
#[ignore = "needs MinIO"]
fn a_preview_and_a_column_fetch_little_of_a_large_file() {
    let rows = setting("MIRAGE_PARQUET_MB", 64) as usize * 6_250;
    let lines = (rows + 1).to_string();
    let scripts = [
        ("tail -1 t.parquet@preview | cut -d' ' -f1", "19", 0.05),
        ("table -c c7 t.parquet | wc -l", &*lines, 0.15),
        ("cat t.parquet@jsonl | head -1 | jq .id", "0", 0.15),
    ];
    assert_fetches(&Scene::new(Layout::Embedded, true), wide_parquet(rows, 1 << 20), &scripts);
}
