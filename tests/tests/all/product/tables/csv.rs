//! CSV as people save it.

use super::shelf::{ORDERS, Shelf};

const ROWS: [[&str; 4]; 4] = [
    ["id", "customer", "ordered", "note"],
    ["007", "Ana Müller", "2024-01-15", "Ring twice, then wait"],
    ["008", "Chloé O'Neil", "15/02/2024", "Said \"now\"; or | never"],
    ["009", "José Nuñez", "3 Mar 2024", "Gate 4\nAsk for him"],
];

const JSONL: &str = r#"{"id":"007","customer":"Ana Müller","ordered":"2024-01-15","note":"Ring twice, then wait"}
{"id":"008","customer":"Chloé O'Neil","ordered":"15/02/2024","note":"Said \"now\"; or | never"}
{"id":"009","customer":"José Nuñez","ordered":"3 Mar 2024","note":"Gate 4\nAsk for him"}
"#;

fn saved(separator: &str, end: &str, title: usize, gap: usize) -> String {
    let padding = separator.repeat(3);
    let cell = |text: &str| match text.contains(['"', '\n']) || text.contains(separator) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text.to_owned(),
    };
    let mut lines = Vec::from(ROWS.map(|row| row.map(cell).join(separator)));
    lines.splice(2..2, [None, Some(String::new()), Some(padding.clone())][gap].clone());
    let titles = [
        vec![],
        vec!["Orders of 2024".to_owned(), String::new()],
        vec![format!("Orders{padding}"), format!("Exported{separator}2024-04-01"), padding],
    ];
    lines.splice(0..0, titles[title].clone());
    lines.join(end) + end
}

fn encoded(text: &str, encoding: usize) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    match encoding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        3 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.chars().map(|latin| latin as u8).collect(),
    }
}

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    let shelf = Shelf::new();
    let mut ways = Vec::new();
    for separator in [",", ";", "\t", "|"] {
        for (index, end) in ["\n", "\r\n", "\r"].into_iter().enumerate() {
            for (title, gap) in (0..9).map(|both| (both / 3, both % 3)) {
                let text = saved(separator, end, title, gap);
                let encoding = (ways.len() + index) % 5;
                shelf.put(&format!("{:03}.csv", ways.len()), encoded(&text, encoding));
                ways.push((text, encoding));
            }
        }
    }
    let output = shelf.run("for file in *.csv; do cat $file@jsonl; echo --; done").ok();
    let results: Vec<_> = output.split_terminator("--\n").collect();
    assert_eq!(results.len(), ways.len());
    for (result, way) in results.into_iter().zip(ways) {
        assert_eq!(result, JSONL, "{way:?}");
    }
}

#[test]
fn odd_but_clear_files_are_read() {
    let shelf = Shelf::new();
    for (text, rows) in [
        ("a,a,,b\n1,2,3,4\n", "a,a_2,column_3,b\n1,2,3,4\n"),
        (",x\n0,7\n", "column_1,x\n0,7\n"),
        ("a,b,\n1,2,\n", "a,b\n1,2\n"),
        ("a, b\n1, \"x, y\"\n2, z\n", "a,b\n1,\"x, y\"\n2,z\n"),
        ("sep=;\na;b\n1,5;2,5\n", "a,b\n\"1,5\",\"2,5\"\n"),
        ("full name\nAnn Lee\n\"\"\nBo Li\n", "full name\nAnn Lee\n\"\"\nBo Li\n"),
        ("# made by hand\n#id,b\n1,2\n#3,4", "#id,b\n1,2\n#3,4\n"),
        ("Sales, May\n\nid;sum\n1;2,5\n2;3,5\n", "id,sum\n1,\"2,5\"\n2,\"3,5\"\n"),
        ("Made,2024-05-01\nBy,Ann\n\na,b\n1,2\n", "a,b\n1,2\n"),
        ("a,b\n", "a,b\n"),
        ("", ""),
    ] {
        shelf.put("t.csv", text);
        assert_eq!(shelf.run("cat t.csv@csv").ok(), rows, "{text:?}");
    }
}

#[test]
fn a_file_that_would_be_misread_names_the_line() {
    let shelf = Shelf::new();
    let late = [&b"a,b\n"[..], &b"1,2\n".repeat(20_000), b"caf\xe9,3\n"].concat();
    for (bytes, cause) in [
        (&b"a,b\r1,2\r\r3,4,5\r6,7\r"[..], "line 4 has 3 fields, but the header on line 1 has 2"),
        (b"note\nfine\nlate, again\nearly, once\n", "line 3 has 2 fields"),
        (b"a,b\n1,2\n3,4,5\n6,7,8\n9,0,1\n", "line 3 has 3 fields"),
        (b"tags\nred;big\nblue;big\nred;small\n", "line 2 has 2 fields, but the header on line 1"),
        (b"ids\n1|2\n3|4\n", "line 2 has 2 fields"),
        (b"a,b\n1,\"2\n3,4\n", "line 2: a quote is opened and never closed"),
        (b"a\0,\0b\0\n\0", "line 1 is not text"),
    ] {
        shelf.put("t.csv", bytes);
        shelf.refuses("cat t.csv@jsonl", cause);
    }
    shelf.put("t.csv", late);
    shelf.refuses("cat t.csv@jsonl > /dev/null", "line 20002 is not UTF-8");
    assert_eq!(shelf.run("table --encoding latin-1 -w b=3 t.csv").ok(), "a,b\ncafé,3\n");
}

#[test]
fn flags_say_what_cannot_be_found() {
    let shelf = Shelf::with("t.csv", "x:y\na:b\n1:2\n");
    assert_eq!(shelf.run("table -s : --header 2 t.csv").ok(), "a,b\n1,2\n");
    assert_eq!(shelf.run("table -s : --header 0 -n 1 t.csv").ok(), "column_1,column_2\nx,y\n");
    shelf.refuses("table --header 9 t.csv", "no row starts on line 9");
}

#[test]
fn a_preview_counts_a_small_file_and_estimates_a_large_one() {
    let shelf = Shelf::with("ORDERS.CSV", ORDERS);
    let preview = shelf.run("cat ORDERS.CSV@preview").ok();
    let words = preview.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "CSV: 5 rows, 8 columns Dialect: separator ',', quote '\"', encoding UTF-8, header on line 1",
        "id text customer text city text ordered date quantity integer price number paid boolean",
        "First 5 rows: id customer",
        "Gate 4\\nAsk for Eva",
    ] {
        assert!(words.contains(part), "{part} in {preview}");
    }
    shelf.put("large.tsv", format!("a\tb\n{}", format!("1\t{:097}\n", 7).repeat(50_500)));
    let preview = shelf.run("cat large.tsv@preview").ok();
    assert!(preview.starts_with("CSV: about 50") && preview.contains("00 rows (an estimate)"));
    assert_eq!(preview.split("First 20 rows:\n").nth(1).unwrap().lines().count(), 21);
}

#[test]
fn other_quotes_and_widths_are_read_without_a_word() {
    let shelf = Shelf::new();
    for (text, rows) in [
        ("# A;B\nx;1;;\n", "# A,B\nx,1\n"),
        ("id,text\n1,\"say \\\"hi\\\" now\"\n", "id,text\n1,\"say \"\"hi\"\" now\"\n"),
        ("\" a\",\" b\"\n\" x\",\" y\"\n", "a,b\n x, y\n"),
        ("'a','b'\n'x, y','it''s'\n", "a,b\n\"x, y\",it's\n"),
        ("id,b\n'007,x\n'008,y\n", "id,b\n'007,x\n'008,y\n"),
        ("chr,a,b\n1,5,9\n2,5,9\nX,,\n", "chr,a,b\n1,5,9\n2,5,9\nX,,\n"),
        (
            "a,b\nMilk,y\nEggs,n\nTea,y\nCall them about it.,\n",
            "a,b\nMilk,y\nEggs,n\nTea,y\nCall them about it.,\n",
        ),
        ("'a','b'\n'1','C:\\'\n'2','x\ny'\n", "a,b\n1,C:\\\n2,\"x\ny\"\n"),
        ("a,b\n'007,x'\n'008,y'\n", "a,b\n'007,x'\n'008,y'\n"),
        ("a,b\n\n1,x\n\n2,y\n\n3,z\n", "a,b\n1,x\n2,y\n3,z\n"),
    ] {
        shelf.put("t.csv", text);
        shelf.gives("cat t.csv@csv", rows, &[]);
    }
    let wide = "{ seq -s, -f c%g 200; yes $(seq -s, 200) | head -2000; } > /tmp/w.csv; head -1 /tmp/w.csv@preview";
    shelf.gives(wide, "CSV: 2000 rows, 200 columns\n", &[]);
}

#[test]
fn each_line_that_is_left_out_or_doubtful_is_reported() {
    let shelf = Shelf::new();
    let clean = "region,n\nnorth,5\nsouth,7\n";
    for (text, rows, note) in [
        ("Sales\n\nregion,n\nnorth,5\nsouth,7\n", clean, "line 1 ('Sales') is left out as a title"),
        ("region,n\nnorth,5\nsouth,7\n\nNote,provisional\n", clean, "line 5 ('Note, provisional')"),
        ("region,n\nnorth,5\nsouth,7\nSource: us, 2024, draft\n(c) us\n", clean, "lines 4 to 5"),
        ("region,n\n,kg\nnorth,5\nsouth,7\n", clean, "line 2 ('kg') is left out as units"),
        (
            "region,n\nnorth,5\nsouth,7\nTotal,12\n",
            clean,
            "line 4 ('Total, 12') is left out as totals",
        ),
        ("r,n\na,5\nb,7\nc,1\n,13\n", "r,n\na,5\nb,7\nc,1\n", "left out as totals"),
        ("r,n\na,1\nb,2\n,3\n", "r,n\na,1\nb,2\n,3\n", "kept, but may be totals"),
        ("r,n\nAnn,absent\nBo,5\nCy,7\n", "r,n\nAnn,absent\nBo,5\nCy,7\n", "may be a header"),
        ("a,b\n1,2\n3,4\n\nx,y\n5,6\n", "a,b\n1,2\n3,4\nx,y\n5,6\n", "line 5 ('x, y') is kept"),
        ("region,n\nnorth,5\n,\nsouth,7\n", clean, "line 3 has only empty fields"),
        ("id,a|b|c\nq,x|y|z\n", "id,a|b|c\nq,x|y|z\n", "not split at '|'"),
        ("id,b\nx,'A'\ny,'B'\n", "id,b\nx,A\ny,B\n", "' is read as its quote"),
        ("a,b\nw,x\ny,\"\nz,\"\n", "a,b\nw,x\ny,\"\nz,\"\n", "line 3 opens a quote"),
        ("region,n\nnorth,5\nregion,n\nsouth,7\n", clean, "a repeat of the header"),
        ("region,n\nnorth,5\n# checked\nsouth,7\n", clean, "left out as a comment"),
        (
            "firm,n\nShell,5\nBP,7\nTotal,9\n",
            "firm,n\nShell,5\nBP,7\nTotal,9\n",
            "kept, but may be totals",
        ),
        ("r,2023,,2024\n,a,b,a\nx,1,2,3\n", "r,2023 a,2023 b,2024 a\nx,1,2,3\n", "more names"),
        ("a,b\n1,2\n3\n4,5\n", "a,b\n1,2\n3,\n4,5\n", "line 3 has 1 of 2 fields"),
        ("\"x\",\"y\"\n\"1\",5,6\n\"2\",7,8\n", "column_1,x,y\n1,5,6\n2,7,8\n", "one name too few"),
        ("1,2\n3,4\n5,6\n", "1,2\n3,4\n5,6\n", "looks like data"),
        ("a:b\n1:2\n3:4\n", "a:b\n1:2\n3:4\n", "not split at ':'"),
    ] {
        shelf.put("t.csv", text);
        shelf.gives("cat t.csv@csv", rows, &[note]);
    }
    shelf.put("t.csv", "region,n\nnorth,5\nsouth,7\nTotal,12\n");
    shelf.gives(
        "tail -1 t.csv@csv,footer=0; table --footer 2 t.csv",
        "Total,12\nregion,n\nnorth,5\n",
        &[],
    );
    shelf.gives("cat t.csv@csv 2> /dev/null | wc -l", "3\n", &[]);
    shelf.gives("while read -r line; do :; done < t.csv@csv", "", &["mirage: /d/t.csv: line 4"]);
    shelf.refuses("cp t.csv /tmp; table -o /tmp/t.csv /tmp/t.csv", "would lose line 4");
}

#[test]
fn an_encoding_that_is_guessed_is_named_until_one_is_chosen() {
    let shelf = Shelf::with("t.csv", b"item,price\ntea,\xa35\n");
    let right = "item,price\ntea,£5\n";
    let guessed = shelf.run("cat t.csv@csv");
    assert!(guessed.stderr.contains("not Unicode, so read as windows-125"), "{guessed}");
    for script in ["cat t.csv@csv,encoding=latin1", "table --encoding cp1252 t.csv"] {
        shelf.gives(script, right, &[]);
    }
    shelf.put("u.csv", right);
    let with = |encoding| {
        shelf.0.cli(&["run", "-m", "local:/d", "--encoding", encoding, "cat /d/{t,u}.csv@csv"])
    };
    let chosen = with("latin1");
    assert_eq!((chosen.ok(), &*chosen.stderr), (right.repeat(2), ""));
    with("latin99").refused("'latin99' is not a known encoding");
}

#[test]
fn a_damaged_file_of_text_is_an_error_and_never_a_crash() {
    let shelf = Shelf::new();
    let mut random = fastrand::Rng::with_seed(mirage_tests::setting("MIRAGE_SEED", 0));
    let json = "{\"a\":[1,{\"b\":\"é\\n\"}],\"c\":-1.5e3}\n[{\"a\":null,\"d\":\"2024-01-02\"}]\n";
    for index in 0..mirage_tests::setting("MIRAGE_DAMAGED_FILES", 200) {
        let (text, extension) = if index % 3 == 0 { (json, "jsonl") } else { (ORDERS, "csv") };
        let mut file = text.as_bytes().to_vec();
        for _ in 0..random.usize(1..12) {
            let at = random.usize(..file.len());
            let end = file.len().min(at + random.usize(..4));
            file.splice(at..end, random.choice(*b"\"',;\\\n\r#{}[]%(e-. 09\xe9\0"));
        }
        shelf.put(&format!("{index}.{extension}"), file);
    }
    let output =
        shelf.run("for file in *; do cat $file@{typed,preview} > /dev/null; done; echo done");
    assert_eq!(output.ok(), "done\n");
    assert!(
        output.stderr.contains("never closed") && !output.stderr.contains("internal error"),
        "{output}"
    );
}
