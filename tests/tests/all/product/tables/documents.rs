//! `@text`, and the tables in workbooks.

use std::{io::Write, process::Command};

use mirage_tests::output;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::shelf::Shelf;

const TABLE: &str = "| Région | Note | Prix |\n| --- | --- | --- |\n| Nord | a \\| b | 1,50 |\n| Sud | été | 12,00 |\n";

fn written() -> Shelf {
    let shelf = Shelf::new();
    shelf.python(include_str!("write_documents.py"));
    shelf
}

/// Has LibreOffice save files in another format, in the directory `saved`.
fn save_as(shelf: &Shelf, format: &str, files: &[&str]) {
    let directory = shelf.0.files().path();
    let mut command = Command::new("soffice");
    command.current_dir(directory).env("HOME", directory.join("home"));
    output(
        command.args(["--headless", "--convert-to", format, "--outdir", "saved"]).args(files),
        b"",
    )
    .ok();
}

#[track_caller]
fn assert_has_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}"))
            .1;
    }
}

/// The long paragraph runs over both columns, and must come in order.
#[track_caller]
fn assert_has_prose(text: &str) {
    let words = text.lines().filter(|line| !line.starts_with("<!--") && *line != "Draft");
    let words = words.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    let sentences: Vec<_> =
        (1..90).map(|n| format!("Le café numéro {n} est très apprécié à Zürich.")).collect();
    assert!(words.contains(&sentences.join(" ")), "{text}");
}

#[test]
#[ignore = "needs python-docx, reportlab and LibreOffice"]
fn a_text_keeps_its_headings_lists_tables_and_columns() {
    let shelf = written();
    save_as(&shelf, "pdf", &["word.docx"]);
    save_as(&shelf, "docx", &["word.docx"]);
    save_as(&shelf, "html", &["word.docx"]);
    let table = format!("{TABLE}| Both |  | 13,50 |\n");
    for name in ["word.docx", "saved/word.docx", "saved/word.pdf", "saved/word.html"] {
        let text = shelf.run(&format!("cat {name}@text")).ok();
        let parts = [
            "# Résumé\n",
            "Plain and bold words.",
            "It is 10^6 in all.",
            "- An item",
            "1. An item",
            "2. An item",
            "## Prices\n",
            &table,
        ];
        assert_has_in_order(&text, &parts);
        assert!(text.contains("Draft"), "{text}");
        assert_has_prose(&text);
    }
    let text = shelf.run("cat report.pdf@text").ok();
    assert_has_in_order(
        &text,
        &[
            "<!-- page 1 -->\n\n# Résumé\n\n",
            TABLE,
            "## Prices",
            TABLE,
            "<!-- page 2 -->\n\nThe end.\n",
        ],
    );
    assert_has_prose(&text);
    assert_has_in_order(
        &shelf.run("cat across.pdf@text").ok(),
        &["2 of the left", "0 of the right"],
    );
    let ledger = ["| Rent | 5.00 |  |\n| Pay |  | 9.00 |", "It is 10^6 in all."];
    assert_has_in_order(&shelf.run("cat ledger.pdf@text").ok(), &ledger);
    let slides = format!(
        "<!-- slide 1 -->\n\n# Résumé\n\n- One\n    - Two\n\nNotes: Speak up\n\n<!-- slide 2 -->\n\n{TABLE}"
    );
    shelf.gives("cat slides.pptx@text", &slides, &[]);
    shelf.gives(
        "rg -l --documents 'Speak up|The end' -g '!*.xlsx' -g '!{locked,scan}.pdf' -g '!home'",
        "report.pdf\nslides.pptx\n",
        &[],
    );
}

#[test]
#[ignore = "needs openpyxl and LibreOffice"]
fn a_workbook_has_its_dates_merged_cells_and_formulas() {
    let shelf = written();
    let rows = |first: &str, second: &str| {
        format!(
            "Région,Code,Day,Price,Twice\nNord,007,2024-02-03,0.3,{first}\nNord,008,2024-12-31,1250,{second}\n"
        )
    };
    let notes =
        ["saved without their results", "sheet 'Été' is read, of: Été, Other", "line 1 ('Sales')"];
    shelf.gives("cat book.xlsx@csv", &rows("=D3*2", "=D4*2"), &notes);
    for format in ["xlsx", "xls", "ods"] {
        save_as(&shelf, format, &["book.xlsx"]);
        let name = format!("saved/book.{format}");
        shelf.gives(&format!("table --sheet été {name}"), &rows("0.6", "2500"), &notes[2..]);
        shelf.gives(
            &format!("cat {name}@jsonl,sheet=2"),
            "{\"at\":\"2024-02-03T04:05:06\"}\n",
            &[],
        );
        let query = format!("sql \"select sum(twice) t, max(day) + 1 d from '{name}/Été'\"");
        shelf.gives(&query, "t,d\n2500.6,2025-01-01\n", &notes[2..]);
        let text = shelf.run(&format!("cat {name}@text")).ok();
        assert_has_in_order(
            &text,
            &["# Été\n\nSales\n\n| Région | Code |", "| 1250 | 2500 |", "# Other"],
        );
    }
    shelf.refuses("cat book.xlsx@csv,sheet=Oter", "no sheet 'Oter' (is it 'Other'?)");
}

#[test]
#[ignore = "needs python-docx, openpyxl and reportlab"]
fn a_document_that_cannot_be_read_says_why() {
    let shelf = written();
    shelf.refuses("cat scan.pdf@text", "the PDF is scanned");
    shelf.refuses("cat locked.pdf@text", "the PDF is encrypted");
    let vast = shelf.run("cat vast.xlsx@csv");
    assert!(vast.failed().contains("spans 1048576 rows and 16384 columns"), "{vast}");
    let mut random = fastrand::Rng::with_seed(mirage_tests::setting("MIRAGE_SEED", 0));
    for name in ["report.pdf", "word.docx", "slides.pptx", "book.xlsx"] {
        shelf.refuses(
            &format!("head -c 2000 {name} > /tmp/{name}; cat /tmp/{name}@text"),
            "cut short",
        );
        let whole = std::fs::read(shelf.0.files().path().join(name)).unwrap();
        for index in 0..5 {
            let mut file = whole.clone();
            (0..20).for_each(|_| file[random.usize(..whole.len())] = random.u8(..));
            shelf.put(&format!("damaged/{index}{name}"), file);
        }
    }
    let output = shelf.run("for file in damaged/*; do cat $file@text > /dev/null; done; echo done");
    assert!(output.ok() == "done\n" && output.stderr.contains("corrupt"), "{output}");
}

fn package(document: &[&[u8]]) -> Vec<u8> {
    let mut archive = ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let links = r#"<Relationships><Relationship Id="1" Type="x/officeDocument" Target="d.xml"/></Relationships>"#;
    archive.start_file("_rels/.rels", SimpleFileOptions::default()).unwrap();
    archive.write_all(links.as_bytes()).unwrap();
    archive.start_file("d.xml", SimpleFileOptions::default()).unwrap();
    document.iter().for_each(|part| archive.write_all(part).unwrap());
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_bomb_or_a_crash_fails_only_its_command() {
    let shelf = Shelf::with(
        "fine.docx",
        package(&[b"<document><body><p><r><t>fine</t></r></p></body></document>"]),
    );
    shelf.gives("cat fine.docx@text", "fine\n", &[]);
    let megabyte = vec![b' '; 1 << 20];
    let bomb = package(&[&megabyte[..]; 65]);
    for name in ["bomb.docx", "bomb.xlsx"] {
        shelf.put(name, &bomb);
        shelf.refuses(&format!("cat {name}@text"), "zip bomb");
    }
    let depth = 1_000_000;
    shelf.put(
        "deep.docx",
        package(&[
            b"<document><body>",
            &b"<a>".repeat(depth),
            &b"</a>".repeat(depth),
            b"</body></document>",
        ]),
    );
    shelf.put("deep.html", "<div>".repeat(2000));
    shelf.gives(
        "cat deep.{docx,html}@text; echo went on",
        "went on\n",
        &["deep.docx@text: ", "deep.html@text: cannot read the page"],
    );
}

#[test]
fn a_page_and_a_notebook_become_markdown() {
    let shelf = Shelf::with(
        "a.html",
        "<style>p{}</style><h2>Caf&eacute;</h2><p>A <b>bold</b> <a href=/x>link</a><script>1</script>",
    );
    shelf.gives("cat a.html@text", "## Café\n\nA bold [link](/x)\n", &[]);
    let notebook = r##"{"metadata":{"language_info":{"name":"python"}},"cells":[{"cell_type":"markdown","source":["# A\n","b"]},
        {"cell_type":"code","source":"1+1","outputs":[{"data":{"text/plain":["2"]}},{"data":{"image/png":"AAAA"}}]}]}"##;
    shelf.put("a.ipynb", notebook);
    let text = "<!-- cell 1 -->\n\n# A\nb\n\n<!-- cell 2 -->\n\n```python\n1+1\n```\n\n```output\n2\n```\n\n<!-- a picture, image/png -->\n";
    shelf.gives("cat a.ipynb@text", text, &[]);
    shelf.refuses("cat a.html@csv", "its views are @text, @raw");
}
