//! `diff --content`: the changed rows of tables, and the changed text of documents.

use std::io::{Cursor, Write};

use mirage_tests::{Layout, Mirage, Workspace};
use serde_json::{Value, json};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::scene::in_both_layouts;

const PRICES: &str = "id,item,price\n1,tea,3\n2,jam,4\n3,oat,2\n";

/// The part of a Word document that says where its text is.
const DOCX_RELATIONSHIPS: &str = r#"
<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
  <Relationship Id="main" Target="word/document.xml"
    Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/>
</Relationships>"#;

in_both_layouts! {
    rows_are_compared_in_csv_tsv_and_parquet,
    a_document_is_compared_by_its_text,
    another_workspace_can_be_the_old_side,
}

/// A workspace with the directory `d` at `/d`, once that has these files.
fn workspace_with<'a>(mirage: &'a Mirage, files: &[(&str, &[u8])]) -> Workspace<'a> {
    mirage.files().directory("d");
    for (name, content) in files {
        mirage.files().write(&format!("d/{name}"), content);
    }
    mirage.mount(&["./d@write:/d"])
}

/// The lines of the content diff, without the last, which is its id.
#[track_caller]
fn content_diff(workspace: &Workspace<'_>, arguments: &[&str]) -> Vec<String> {
    let text = workspace.cli("diff", &[&["--content"], arguments].concat()).ok();
    text.lines().filter(|line| !line.starts_with("# id ")).map(String::from).collect()
}

/// A Word document with these paragraphs.
fn docx(paragraphs: &[&str]) -> Vec<u8> {
    let body: String =
        paragraphs.iter().map(|text| format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")).collect();
    let namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main";
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("_rels/.rels", SimpleFileOptions::default()).unwrap();
    archive.write_all(DOCX_RELATIONSHIPS.as_bytes()).unwrap();
    archive.start_file("word/document.xml", SimpleFileOptions::default()).unwrap();
    write!(archive, r#"<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>"#)
        .unwrap();
    archive.finish().unwrap().into_inner()
}

fn rows_are_compared_in_csv_tsv_and_parquet(mirage: &Mirage) {
    let workspace = workspace_with(mirage, &[("t.csv", PRICES.as_bytes())]);
    let convert = "table -o /d/t.parquet /d/t.csv; table -o /d/t.tsv /d/t.csv";
    workspace.exec(convert).ok();
    workspace.sync().ok();
    workspace.exec(r"printf 'id,item,price\n1,tea,5\n3,oat,2\n4,red wine,9\n' > /d/t.csv").ok();
    workspace.exec(convert).ok();
    for name in ["t.csv", "t.tsv", "t.parquet"] {
        let expected = [
            &format!("diff --git a/d/{name} b/d/{name}"),
            "@@ rows: 1 added, 1 removed, 1 changed @@",
            "-row 1: id=1 price=3",
            "+row 1: id=1 price=5",
            "-row 2: id=2 item=jam price=4",
            r#"+row 3: id=4 item="red wine" price=9"#,
        ];
        assert_eq!(content_diff(&workspace, &[&format!("/d/{name}")]), expected);
    }
}

fn a_document_is_compared_by_its_text(mirage: &Mirage) {
    let old = docx(&["Terms", "Pay within 30 days."]);
    let new = docx(&["Terms", "Pay within 90 days."]);
    let workspace = workspace_with(mirage, &[("terms.docx", &old), ("draft", &new)]);
    workspace.exec("cat /d/draft > /d/terms.docx").ok();
    let lines = content_diff(&workspace, &[]);
    let changed = Vec::from_iter(lines.iter().filter(|line| line.starts_with(['-', '+'])));
    assert_eq!(changed, ["-Pay within 30 days.", "+Pay within 90 days."], "{lines:?}");
}

fn another_workspace_can_be_the_old_side(mirage: &Mirage) {
    let parent = workspace_with(mirage, &[("t.csv", PRICES.as_bytes())]);
    parent.exec("sed -i s/tea,3/tea,4/ /d/t.csv").ok();
    let fork = parent.fork("attempt");
    fork.exec("sed -i s/tea,4/tea,5/ /d/t.csv").ok();
    let lines = content_diff(&fork, &["--against", &parent.id]);
    assert_eq!(lines[2..], ["-row 1: id=1 price=4", "+row 1: id=1 price=5"]);

    fork.cli("snapshot", &["before"]).ok();
    fork.cli("diff", &["--content", "--against", "before"]).refused("not with a snapshot");
}

#[test]
fn columns_are_matched_by_name_and_json_has_every_cell() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = workspace_with(&mirage, &[("t.csv", b"id,item,price\n1,tea,3\n2,jam,4\n")]);
    workspace.exec(r"printf 'id,price,stock\n1,3,70\n2,6,80\n' > /d/t.csv").ok();
    let expected = [
        "@@ columns: 1 added, 1 removed @@",
        "+column stock, starting 70, 80",
        "-column item, starting tea, jam",
        "@@ rows: 0 added, 0 removed, 1 changed @@",
        "-row 2: id=2 price=4 item=jam",
        "+row 2: id=2 price=6 stock=80",
    ];
    assert_eq!(content_diff(&workspace, &[])[1..], expected);

    let files: Value =
        serde_json::from_str(&workspace.cli("diff", &["--content", "--json"]).ok()).unwrap();
    let content = &files[0]["content"];
    assert_eq!([&content["kind"], &content["key"]], ["table", "id"]);
    let row =
        json!({"number": 2, "before": ["2", "4", null, "jam"], "after": ["2", "6", "80", null]});
    assert_eq!(content["rows"], json!([row]));
}

#[test]
fn new_deleted_and_moved_tables_are_compared_and_other_files_keep_their_patch() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let files: [(&str, &[u8]); 2] = [("gone.csv", b"k,v\na,1\n"), ("old.csv", PRICES.as_bytes())];
    let workspace = workspace_with(&mirage, &files);
    let script = r"cd /d; rm gone.csv; printf 'k,v\nb,2\n' > fresh.csv; echo hi > note.txt
        mv old.csv renamed.csv; echo 4,rye,1 >> renamed.csv";
    workspace.exec(script).ok();
    let lines = content_diff(&workspace, &[]);
    for line in [
        "+row 1: k=b v=2",
        "-row 1: k=a v=1",
        "+hi",
        "rename from d/old.csv",
        "@@ rows: 1 added, 0 removed, 0 changed @@",
        "+row 4: id=4 item=rye price=1",
    ] {
        assert!(lines.iter().any(|found| found == line), "no {line:?} in {lines:#?}");
    }
}

#[test]
fn what_is_not_compared_says_why_and_keeps_its_patch() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let large = vec![0; (16 << 20) + 1];
    let files: [(&str, &[u8]); 2] = [("large.parquet", &large), ("quoted.csv", b"k,v\na,1\n")];
    let workspace = workspace_with(&mirage, &files);
    let script = r#"cd /d; rm large.parquet; echo nonsense > broken.pdf
        printf 'k,v\n"a",1\n' > quoted.csv"#;
    workspace.exec(script).ok();
    let text = content_diff(&workspace, &[]).join("\n");
    for part in [
        "differ\n# /d/large.parquet: its content is not compared: the file is over 16 MiB",
        "+nonsense\n# /d/broken.pdf: its content is not compared: ",
        "+\"a\",1\n# /d/quoted.csv: its rows are the same",
    ] {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[test]
fn every_row_is_counted_but_only_the_first_thousand_are_listed() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = workspace_with(&mirage, &[("t.csv", b"n,v\n0,a\n")]);
    workspace.exec("seq 1200 | sed 's/$/,a/' >> /d/t.csv").ok();
    let lines = content_diff(&workspace, &[]);
    assert_eq!(lines[1], "@@ rows: 1200 added, 0 removed, 0 changed @@");
    assert_eq!(
        lines[1001..],
        ["+row 1001: n=1000 v=a", "# only the first 1000 of 1200 rows are listed"]
    );
}

#[test]
fn a_file_with_the_name_of_a_view_cannot_forge_rows() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = workspace_with(&mirage, &[("t.csv", PRICES.as_bytes())]);
    workspace.exec("cd /d; cp t.csv t.csv@csv; echo 4,rye,1 >> t.csv").ok();
    assert_eq!(workspace.exec("cat /d/t.csv@csv").ok(), PRICES);
    let expected = ["@@ rows: 1 added, 0 removed, 0 changed @@", "+row 4: id=4 item=rye price=1"];
    assert_eq!(content_diff(&workspace, &["/d/t.csv"])[1..], expected);
}
