//! Commands that rewrite a file keep what they were not asked to change, or else leave it alone.

use std::{fs, process::Command};

use mirage_tests::{Exchange, Fault, Layout, Mirage, Output, output};

use super::scene::Scene;

const LATIN_1: &[u8] = b"a: caf\xe9\n";

/// Runs a script, and publishes what it leaves even if it fails.
fn run(mirage: &Mirage, script: &str) -> Output {
    let workspace = mirage.mount(&["local@write:/d"]);
    let ran = workspace.exec(&format!("cd /d; {script}"));
    workspace.sync().ok();
    ran
}

fn bytes(mirage: &Mirage, name: &str) -> Vec<u8> {
    fs::read(mirage.files().path().join(name)).unwrap()
}

fn python(mirage: &Mirage, program: &str) -> String {
    let mut python = Command::new("python3");
    output(python.current_dir(mirage.files().path()).args(["-c", program]), b"").ok()
}

#[test]
fn an_edit_keeps_a_byte_that_is_not_utf8() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for script in [
        "sed -i s/a/b/ f",
        "sed -i 's/.*/\\L&/' f",
        "awk -i inplace '{ $1 = toupper($1) } 1' f",
        "sort -f -o f f",
        "shuf -o f f",
        "uniq f f",
        "{ echo new; cat f; } | diff -u f - | patch f",
        "gzip f; gunzip f.gz",
    ] {
        mirage.files().write("f", LATIN_1);
        run(&mirage, script).ok();
        assert!(bytes(&mirage, "f").ends_with(b" caf\xe9\n"), "{script}");
    }
}

/// Asserts that a script fails for this cause, and that the file `f` is as it was.
#[track_caller]
fn assert_leaves_alone(content: &[u8], script: &str, cause: &str) {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("f", content);
    run(&mirage, script).refused(cause);
    assert_eq!(bytes(&mirage, "f"), content, "{script}");
}

#[test]
fn yq_refuses_a_byte_that_is_not_utf8() {
    for script in ["yq -i .b=1 f", "yq -R -i . f", "yq -y . f > t && mv t f"] {
        assert_leaves_alone(LATIN_1, script, "line 1 is not UTF-8");
    }
}

#[test]
fn yq_refuses_to_drop_a_tag_in_place() {
    assert_leaves_alone(b"a: !Ref bucket\n", "yq -i .b=1 f", "the tag !Ref");
    assert_leaves_alone(b"a: !!binary aGk=\n", "yq -i .b=1 f", "the tag !!binary");
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("f", "a: !!str 1\nb: hi!\n");
    assert_eq!(run(&mirage, "yq -i .b=2 f; yq -c . f").ok(), "{\"a\":\"1\",\"b\":2}\n");
}

#[test]
fn yq_refuses_to_change_in_place_what_it_was_not_asked_to() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for (content, cause) in [
        ("# why\na: 1\n", "lose its comments"),
        ("a: 'x#y' # why\n", "lose its comments"),
        ("a: 1\nzip: 01234\n", "change 01234 to 668 on line 2"),
        ("a: [0x1F]\n", "change 0x1F to 31"),
        ("a: .inf\n", "change .inf"),
        ("200: ok\n", "make the key 200 a string"),
        ("[a]: ok\n", "make a string of the key"),
        ("a: yes\n", "put quotes around yes"),
        ("a: 2026-01-01\n", "put quotes around 2026-01-01"),
        ("a: &x 1\nc: *x\n", "lose the anchor"),
        ("a: 1\na: 2\n", "the repeated key a"),
    ] {
        mirage.files().write("f", content);
        let ran = run(&mirage, "yq -i .b=1 f");
        ran.refused(cause);
        ran.refused("yq -y FILTER FILE > NEW");
        assert_eq!(bytes(&mirage, "f"), content.as_bytes());
    }
}

#[test]
fn yq_keeps_the_digits_of_a_number_in_place() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let content = "python: 3.10\nv: 1.0\nid: 12345678901234567890123\n'200': x#y\nzip: '01234'\n";
    mirage.files().write("f", content);
    assert_eq!(run(&mirage, "yq -i .b=1 f; cat f").ok(), format!("{content}b: 1\n"));
}

#[test]
fn table_keeps_the_format_of_a_file_in_place() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for name in ["t.tsv", "t"] {
        mirage.files().write(name, "id\tname\n1\ta\n2\tb,c\n");
        let script = format!("table -w 'id > 1' -o {name} {name}; cat {name}");
        assert_eq!(run(&mirage, &script).ok(), "id\tname\n2\tb,c\n");
    }
    assert_eq!(run(&mirage, "table t | table -o new.tsv; cat new.tsv").ok(), "id\tname\n2\tb,c\n");
    let script = "table -f parquet -o p t; table -c id -o p p; head -c 4 p; table p";
    assert_eq!(run(&mirage, script).ok(), "PAR1id\n2\n");
}

#[test]
fn table_refuses_to_change_a_dialect_in_place() {
    for (content, cause) in [
        ("id;name\n1;a\n2;b\n", "its separator, ';'"),
        ("\u{feff}id,name\n1,a\n", "its byte-order mark"),
        ("id,name\r\n1,a\r\n", "carriage returns"),
        ("id,name,name\n1,a,b\n", "repeated"),
    ] {
        assert_leaves_alone(content.as_bytes(), "table -o f f", cause);
    }
}

#[test]
fn an_edit_in_place_does_not_replace_a_write_that_came_after_its_read() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("f", "a\n");
    // The pipe is full long before `seq` ends, so `sort` has read `f` by the time of the append.
    let ran = run(&mirage, "{ seq 1000000; echo late >> f; } | sort -o f f -");
    ran.refused("changed");
    assert_eq!(bytes(&mirage, "f"), b"a\nlate\n");
}

#[test]
fn table_refuses_to_recode_or_trim_a_file_in_place() {
    assert_leaves_alone(b"id,name\n1,caf\xe9\n", "table -o ./f f", "its encoding");
    assert_leaves_alone(b"Sales\nid,name\n1,a\n2,b\n", "table -o f < f", "above its header");
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("f", "id,name\n1,a\n2,b\n");
    assert_eq!(run(&mirage, "table -w 'id > 1' -o f f; cat f").ok(), "id,name\n2,b\n");
}

#[test]
fn iconv_leaves_its_output_alone_if_an_input_is_missing() {
    assert_leaves_alone(b"old\n", "iconv -o f nosuch", "nosuch");
    assert_leaves_alone(LATIN_1, "iconv -o f f", "illegal input");
}

#[test]
#[ignore = "needs Python"]
fn tar_copies_the_members_that_stay_exactly() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("new", "new\n");
    let make = "import io, tarfile
with tarfile.open('a.tar', 'w', format=tarfile.PAX_FORMAT, pax_headers={'comment': 'c'}) as tar:
    tar.addfile(tarfile.TarInfo('first'))
    file = tarfile.TarInfo('file')
    file.size, file.uname, file.mtime = 2, 'j\\udcf6', 1.5
    file.pax_headers = {'SCHILY.xattr.user.a': 'b'}
    tar.addfile(file, io.BytesIO(b'x\\n'))
    device = tarfile.TarInfo('device')
    device.type, device.devmajor = tarfile.CHRTYPE, 7
    tar.addfile(device)";
    python(&mirage, make);
    run(&mirage, "tar rf a.tar new && tar --delete -f a.tar first").ok();
    let show = "import tarfile
tar = tarfile.open('a.tar')
file = tar.getmember('file')
print(tar.getnames(), tar.pax_headers, tar.extractfile('new').read(), tar.extractfile(file).read())
print(ascii(file.uname), file.mtime, file.pax_headers.get('SCHILY.xattr.user.a'))
print(tar.getmember('device').devmajor)";
    assert_eq!(
        python(&mirage, show),
        "['file', 'device', 'new'] {'comment': 'c'} b'new\\n' b'x\\n'\n'j\\udcf6' 1.5 b\n7\n"
    );
}

#[test]
fn tar_refuses_to_drop_what_follows_the_end_of_an_archive() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    run(&mirage, "echo 1 > a; echo 2 > b; { tar c a; tar c b; } > t").ok();
    let joined = bytes(&mirage, "t");
    for script in ["tar rf t a", "tar uf t a", "tar --delete -f t a", "tar Af t t"] {
        run(&mirage, script).refused("would be lost");
        assert_eq!(bytes(&mirage, "t"), joined, "{script}");
    }
    assert_eq!(run(&mirage, "tar rif t a; tar tf t").ok(), "a\nb\na\n");
}

#[test]
fn zip_keeps_an_archives_comment_and_refuses_to_drop_its_preamble() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    run(&mirage, "echo 1 > a; echo 2 > b; zip -q plain.zip a").ok();
    let plain = bytes(&mirage, "plain.zip");
    // An archive ends with the length of its comment, and the comment.
    let comment = b"\x04\0caf\xe9";
    mirage.files().write("noted.zip", [&plain[..plain.len() - 2], comment].concat());
    assert_eq!(run(&mirage, "zip -q noted.zip b; unzip -p noted.zip").ok(), "1\n2\n");
    assert!(bytes(&mirage, "noted.zip").ends_with(comment));

    let program = [b"#!/usr/bin/env python3\n", &plain[..]].concat();
    mirage.files().write("app.zip", &program);
    let ran = run(&mirage, "zip app.zip b");
    assert!(!ran.succeeded() && ran.text().contains("would be lost"), "{ran}");
    assert_eq!(bytes(&mirage, "app.zip"), program);
}

#[test]
fn zip_does_not_take_an_archive_that_it_cannot_read_for_a_new_one() {
    let scene = Scene::new(Layout::Embedded, false);
    let workspace = scene.workspace(&[("x.zip", "no archive")]);
    let add = "cd /tmp; echo new > a; zip -q /s3/x.zip a";
    scene.proxy.inject(|_| Fault::SlowDown);
    let ran = workspace.exec(add);
    assert!(!ran.succeeded() && ran.text().contains("Could not open output file"), "{ran}");
    scene.proxy.inject(|_| Fault::None);
    let ran = workspace.exec(add);
    assert!(!ran.succeeded() && ran.text().contains("structure invalid"), "{ran}");
    assert_eq!(workspace.status(), [""; 0]);
}

#[test]
fn zip_keeps_a_member_whose_replacement_cannot_be_read() {
    let scene = Scene::new(Layout::Embedded, false);
    let workspace = scene.workspace(&[]);
    workspace.exec("cd /tmp; echo old > a; zip -q x.zip a").ok();
    scene.store.put("a", "new\n");
    scene.proxy.inject_next(usize::MAX, Fault::SlowDown, Exchange::is_download);
    workspace.exec("cd /s3; zip -q /tmp/x.zip a").failed();
    assert_eq!(workspace.exec("unzip -p /tmp/x.zip a").ok(), "old\n");
}

#[test]
fn an_edit_whose_input_breaks_off_changes_nothing() {
    let scene = Scene::new(Layout::Embedded, false);
    let workspace = scene.workspace(&[("f", &"a: 1\n".repeat(20_000))]);
    let edits = [
        "sed -i s/a/b/ f",
        "awk -i inplace 1 f",
        "yq -i . f",
        "sort -o f f",
        "table -o f f",
        "gzip f",
    ];
    for edit in edits {
        let mut downloads = 0;
        scene.proxy.inject(move |exchange| {
            if !exchange.is_download() {
                return Fault::None;
            }
            downloads += 1;
            Fault::CutReply(if downloads == 1 { 50_000 } else { 0 })
        });
        workspace.exec(&format!("cd /s3; {edit}")).refused("the reply broke off");
        assert_eq!(workspace.status(), [""; 0], "{edit}");
    }
}
