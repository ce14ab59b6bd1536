//! Views and previews.

use std::fs::{self, File};

use mirage_tests::{Layout, Mirage};
use rustix::io::Errno;

use super::files::errno;

#[test]
#[ignore = "needs FUSE"]
fn views_and_previews_give_the_shells_bytes() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let rows: String = (0..6000).map(|n| format!("{n:05},{}\n", "name ".repeat(30))).collect();
    mirage.files().write("t.csv", format!("id,name\n{rows}"));
    mirage.files().write("bad.parquet", "PAR1 and nothing more");
    mirage.run(&["local@write:/d"], "table -o /d/t.parquet /d/t.csv").ok();

    let workspace = mirage.mount(&["local@write:/d"]);
    let mount = workspace.fuse(&[]);
    for name in ["t.parquet@csv", "t.parquet@schema", "t.csv@preview", "t.csv@jsonl", "t.csv@raw"] {
        let shown = workspace.exec(&format!("cat /d/{name}")).ok();
        assert!(mount.bash(&format!("cat mnt/d/{name}")).ok() == shown, "{name}");
    }
    assert_eq!(mount.bash("head -1 mnt/d/t.parquet@csv").ok(), "id,name\n");
    assert_eq!(mount.bash("ls mnt/d").ok(), "bad.parquet\nt.csv\nt.parquet\n");
    assert!(fs::read(mount.at("d/bad.parquet@csv")).is_err());
    assert_eq!(errno(fs::read(mount.at("d/none.csv@csv"))), Errno::NOENT);
    assert_eq!(errno(File::create(mount.at("d/t.csv@csv"))), Errno::ROFS);
    mirage.files().write("t.csv@schema", "a real file");
    assert_eq!(fs::read_to_string(mount.at("d/t.csv@schema")).unwrap(), "a real file");

    let preview = workspace.exec("cat /d/t.parquet@preview").ok();
    let mount = mirage.mount(&["local@write:/d", "--previews"]).fuse(&[]);
    assert_eq!(mount.bash("cat mnt/d/t.parquet").ok(), preview);
    assert_eq!(mount.bash("wc -c < mnt/d/t.parquet").ok().trim(), preview.len().to_string());
    let stored = fs::read(mirage.files().path().join("t.parquet")).unwrap();
    assert!(fs::read(mount.at("d/t.parquet@raw")).unwrap() == stored);
    assert_eq!(errno(File::create(mount.at("d/t.parquet"))), Errno::ROFS);
}
