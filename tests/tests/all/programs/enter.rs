//! `mirage enter`.

use mirage_tests::{Layout, Scratch};

use super::start;

#[test]
#[ignore = "needs FUSE"]
fn the_users_program_finds_the_workspace_at_the_real_paths() {
    let mirage = start(Layout::Embedded, &[]);
    let file = mirage.files().write("shop/a", "host\n");
    let outside = Scratch::default();
    let workspace = mirage.mount(&["./shop@write:/shop", "memory:/notes"]);
    workspace.exec("echo staged >/shop/a; echo note >/notes/n").ok();
    let script = format!(
        "cat {} $MIRAGE_ROOT/notes/n; echo new >shop/b; echo $HOME >{}/free; exit 3",
        file.display(),
        outside.path().display()
    );
    let ran = workspace.cli("enter", &["--", "sh", "-c", &script]);
    assert_eq!((ran.code, ran.text()), (Some(3), "staged\nnote\n".into()), "{ran}");
    assert_eq!(workspace.status(), ["changed /shop/a", "added /shop/b"]);
    assert_eq!(mirage.files().text("shop/b"), None);
    assert_eq!(outside.text("free").unwrap().trim(), mirage.state().to_str().unwrap());
}

#[test]
#[ignore = "needs FUSE"]
fn after_a_sync_an_editor_finds_its_file_unchanged() {
    let mirage = start(Layout::Embedded, &[]);
    mirage.files().write("shop/a", "host\n");
    let workspace = mirage.mount(&["./shop@write:/shop"]);
    let look = "stat -c '%i %y %s' shop/a";
    let script = format!("echo saved >shop/a; sleep 1.1; {look}; read x; sleep 1.1; {look}");
    let mut editor = workspace.spawn("enter", &["--", "sh", "-c", &script]);
    let before = editor.next_line();
    workspace.sync().ok();
    editor.feed(b"\n");
    assert_eq!(editor.next_line(), before);
    assert_eq!(mirage.files().text("shop/a").unwrap(), "saved\n");
}

#[test]
#[ignore = "needs FUSE"]
fn a_directory_has_a_link_count_and_a_time_that_follows_its_entries() {
    let mirage = start(Layout::Embedded, &[]);
    super::on_host(&mirage, "mkdir -p d/a d/b; touch -d 2001-01-01 d");
    let script = "cd shop; ls d >/dev/null; stat -c %h d; date -r d +%Y; touch d/new; find d -maxdepth 0 -mmin -5";
    let ran = mirage.mount(&["./shop@write:/shop"]).cli("enter", &["--", "sh", "-c", script]);
    assert_eq!(ran.ok(), "4\n2001\nd\n");
}
