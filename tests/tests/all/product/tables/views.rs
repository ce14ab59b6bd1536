//! Views as files: in commands, through `Render`, and on a mount with previews.

use mirage_tests::{Api, Layout, Mirage, tables::wide_parquet};
use mirage_types::Errno;

use super::shelf::{ORDERS, Shelf};
use crate::product::scene::in_both_layouts;

in_both_layouts! {
    previews_stand_in_for_reads_but_not_for_copies,
    a_preview_goes_only_straight_to_the_caller,
}

#[test]
fn commands_read_a_view_as_they_read_a_file() {
    let shelf = Shelf::with("t.parquet", wide_parquet(400, 150));
    let script = r#"
        cp t.parquet@csv /tmp/copy; view=t.parquet@csv
        for command in 'head -c 70000' 'tail -n 2' 'tail -c 9' 'tail -c +99' tac 'wc -c' 'sed -n 3p' \
            'grep -c ^1' 'od -j 5000 -N 9' 'sort -r' cksum base64 'cat /tmp/copy' 'awk END{print(NR)}'
        do
            of() { $command $1 | sed "s|$1||" | cksum; }
            [[ $(of $view) == "$(of /tmp/copy)" ]] || echo "$command differs"
        done
        cmp $view /tmp/copy && diff $view /tmp/copy && [ -f $view ] && wc -l < $view
        cmp t.parquet t.parquet@raw; jq -s length t.parquet@jsonl; ls"#;
    let output = shelf.run(script);
    assert_eq!((&*output.ok(), &*output.stderr), ("401\n400\nt.parquet\n", ""));
}

#[test]
fn a_view_is_read_only_and_a_real_file_wins() {
    let shelf = Shelf::with("t.csv", ORDERS);
    shelf.put("t.csv@schema", "real\n");
    assert_eq!(shelf.run("cat t.csv@schema").ok(), "real\n");
    shelf.refuses("cat none.csv@csv", "No such file");
    for script in ["echo x >> t.csv@csv", "rm t.csv@csv", "sed -i 1d t.csv@csv"] {
        shelf
            .0
            .cli(&["run", "-m", "local@write:/d", "--cwd", "/d", script])
            .refused("a view is read-only");
    }
}

#[test]
fn a_glob_finds_views_and_an_unknown_view_lists_them() {
    let shelf = Shelf::with("a/t.parquet", wide_parquet(2, 2));
    shelf.put("b/t.parquet", wide_parquet(3, 2));
    shelf.put("b/notes.txt", "");
    shelf.gives(
        "echo */*@csv; wc -l */*.parquet@jsonl | xargs",
        "a/t.parquet@csv b/t.parquet@csv\n2 a/t.parquet@jsonl 3 b/t.parquet@jsonl 5 total\n",
        &[],
    );
    shelf.gives("echo */*@text */*@other", "*/*@text */*@other\n", &[]);
    shelf.refuses(
        "cat a/t.parquet@json",
        "its views are @preview, @schema, @csv, @jsonl, @typed, @raw",
    );
    shelf.refuses("cat a/t.parquet@csv,shet=1", "no option 'shet'");
}

#[test]
fn typed_rows_have_the_types_of_the_schema() {
    let shelf = Shelf::with("t.csv", ORDERS);
    shelf.gives(
        "jq -c 'select(.price > 1000) | [.id, .quantity, .paid]' t.csv@typed",
        "[\"009\",1,true]\n",
        &[],
    );
    assert!(shelf.run("cat t.csv@schema").ok().contains("@typed gives the rows with these types"));
}

#[test]
fn render_gives_the_shells_bytes() {
    let mirage = Mirage::without_s3(Layout::Separate);
    mirage.files().write("t.parquet", wide_parquet(3000, 1000));
    mirage.files().write("t.csv", ORDERS);
    mirage.files().write("bad.parquet", "PAR1");
    let workspace = mirage.mount(&["local:/d", "--previews"]);
    let api = Api::connect(&workspace);
    for name in ["t.parquet@csv", "t.csv@preview", "t.parquet", "t.parquet@raw", "t.csv"] {
        let shown = workspace.exec(&format!("cat /d/{name}"));
        assert!(
            shown.succeeded() && api.render(&format!("/d/{name}")) == Ok(shown.stdout),
            "{name}"
        );
    }
    assert_eq!(api.render("/d/none.csv@csv"), Err(Errno::NotFound));
    assert_eq!(api.render("/d/bad.parquet@csv"), Err(Errno::Io));
}

fn previews_stand_in_for_reads_but_not_for_copies(mirage: &Mirage) {
    let files = mirage.files();
    let stored = wide_parquet(50, 50);
    files.write("t.parquet", &stored);
    files.write("small.csv", ORDERS);
    files.write("large.csv", format!("a,b\n{}", "1,2\n".repeat(13_000)));
    let workspace = mirage.mount(&["local@write:/d", "--previews"]);
    let run = |script: &str| workspace.exec(&format!("cd /d; {script}"));
    let preview = run("cat t.parquet@preview").ok();
    assert!(preview.starts_with("Parquet: 50 rows, 20 columns\n"));
    assert_eq!(run("cat t.parquet small.csv").ok(), preview.clone() + ORDERS);
    assert_eq!(run("wc -c t.parquet").ok(), format!("{} t.parquet\n", stored.len()));
    assert_eq!(run("head -1 large.csv").ok(), "CSV: 13000 rows, 2 columns\n");
    assert_eq!(run("table large.csv | wc -l").ok(), "13001\n");
    for script in [
        "cat t.parquet@raw",
        "cp t.parquet /dev/stdout",
        "cp t.parquet u.parquet && mv u.parquet /tmp && cat /tmp/u.parquet",
        "gzip -c t.parquet | zcat",
        "tar c t.parquet | tar xO",
    ] {
        assert!(run(script).stdout == stored, "{script}");
    }
    for script in [
        "echo > large.csv",
        "sort -o large.csv small.csv",
        "cp small.csv t.parquet",
        "truncate -s 0 t.parquet",
    ] {
        run(script).refused("reads as its preview");
    }
    assert_eq!(workspace.status(), [""; 0]);
    let made = run("table -n 1 -f parquet t.parquet > new.parquet && cat new.parquet").ok();
    assert!(made.contains("1 row,"), "{made}");
}

fn a_preview_goes_only_straight_to_the_caller(mirage: &Mirage) {
    let rows = format!("a,b\n{}", "1,2\n".repeat(13_000));
    let stored = format!("{rows}x,3\n");
    mirage.files().write("big.csv", &stored);
    let workspace = mirage.mount(&["local@write:/d", "--previews"]);
    let run = |script: &str| workspace.exec(&format!("cd /d; {script}")).ok();
    for script in ["cat big.csv", "f() { head big.csv; }; (f)", "echo big.csv | xargs cat"] {
        assert!(run(script).starts_with("CSV: 13001 rows"), "{script}");
    }
    for script in [
        "cat big.csv | cat",
        "cat big.csv > /tmp/t; cat /tmp/t",
        "{ head -n 99999 big.csv; } > /tmp/t; cat /tmp/t",
        "echo \"$(cat big.csv)\"",
        "cat <(cat big.csv)",
        "cat < big.csv",
        "sed '' big.csv",
        "awk 1 big.csv",
    ] {
        assert!(run(script) == stored, "{script}");
    }
    for edit in [
        "echo x,4 >> big.csv",
        "sed -i s/x,4/x,5/ big.csv",
        "sort -s -k9 -o big.csv big.csv",
        "table -o big.csv big.csv",
        "iconv -o big.csv big.csv",
    ] {
        assert_eq!(run(&format!("{edit}; wc -l < big.csv")), "13003\n", "{edit}");
    }
    run("grep -v x big.csv > t && mv t big.csv; sync");
    assert!(mirage.files().text("big.csv").unwrap() == rows);
}
