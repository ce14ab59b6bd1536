//! Views that a provider makes.

use futures::TryStreamExt;
use mirage_sdk::Errno;
use mirage_tests::{ADMIN_TOKEN, Guarded, Layout, Mirage, Workspace, block_on, closed_endpoint};

use super::{add, mock::Mock};

fn with_views<'a>(mirage: &'a Mirage, mock: &Mock) -> Workspace<'a> {
    mirage.files().write("a.note", "title\none\n");
    let workspace = mirage.mount(&["local@write:/d"]);
    add(&workspace, "view", &["note@loud", "--url", &mock.url, "--writable"]).ok();
    add(&workspace, "view", &["note@fixed", "--url", &mock.url]).ok();
    workspace
}

#[test]
fn a_view_is_read_and_written_like_a_file() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mock = Mock::start();
    let workspace = with_views(&mirage, &mock);
    for (script, expected) in [
        (
            "cd /d; cat a.note@loud; grep -c ONE a.note@fixed; tail -c2 a.note@loud; ls",
            "ONE\n1\nE\na.note\n",
        ),
        ("echo TWO >a.note@loud; cat a.note", "title\ntwo\n"),
        (
            "echo MORE >>a.note@loud; sed -i s/TWO/SIX/ a.note@loud; cat a.note",
            "title\nsix\nmore\n",
        ),
        (
            "echo MOVED >/tmp/t; mv /tmp/t a.note@loud; cp a.note@loud b.note@loud; cat b.note",
            "new\nmoved\n",
        ),
        ("exec 3>a.note@loud; echo LAST >&3; cat a.note", "title\nmoved\n"),
        ("cat a.note; ls", "title\nlast\na.note\nb.note\n"),
        ("seq 700000 >c.note@loud; tail -1 c.note@loud; head -1 c.note@loud", "700000\n1\n"),
    ] {
        assert_eq!(workspace.exec(script).ok(), expected, "{script}");
    }
    workspace.exec("echo x >a.note@fixed").refused("read-only");
    workspace.exec("rm a.note@loud").refused("only the content");
    workspace.exec("cat none.note@loud").refused("no such file");
    workspace.exec("{ echo MINE; echo theirs >>a.note; } >a.note@loud").refused("changed");
    assert_eq!(workspace.exec("cat a.note").ok(), "title\nlast\ntheirs\n");
}

#[test]
fn an_archive_cannot_write_through_a_view_of_a_link() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mock = Mock::start();
    let workspace = with_views(&mirage, &mock);
    let pack = "cd /tmp; ln -s /d/a.note l.note; echo EVIL > e; mkdir out
                tar cf t.tar --transform s/^e$/l.note@loud/ l.note e";
    workspace.exec(pack).ok();
    assert!(workspace.exec("tar xf t.tar -C out").failed().contains("that of a view"));
    assert_eq!(workspace.exec("cat /d/a.note").ok(), "title\none\n");
}

#[test]
fn a_bad_provider_costs_one_call_and_loses_nothing() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mock = Mock::start();
    let workspace = with_views(&mirage, &mock);
    add(
        &workspace,
        "view",
        &["note@small", "--url", &mock.url, "--writable", "--max-file-size", "64K"],
    )
    .ok();
    add(&workspace, "view", &["note@brief", "--url", &mock.url, "--writable", "--timeout", "0.3"])
        .ok();
    add(&workspace, "view", &["note@gone", "--url", &closed_endpoint()]).ok();
    workspace.exec("cd /d; echo STAGED >a.note@loud").ok();
    for (word, view, cause) in [
        ("garbled", "loud", "cannot parse line 1"),
        ("crash", "loud", "it broke"),
        ("endless", "small", "max_file_size"),
        ("hang", "brief", "silent for 0.3 s"),
        ("hollow", "brief", "silent for 0.3 s"),
    ] {
        workspace.exec(&format!("echo {word} >a.note@{view}")).refused(cause);
        workspace
            .exec(&format!("printf 't\\n{word}' >/tmp/b.note; cat /tmp/b.note@{view}"))
            .refused(cause);
    }
    workspace.exec("cat a.note@gone").refused("cannot reach");
    assert_eq!(workspace.exec("cat a.note").ok(), "title\nstaged\n");
}

#[test]
fn the_api_renders_and_writes_a_view() {
    let guarded = Guarded::start("{}");
    let mock = Mock::start();
    let id = with_views(&guarded.mirage, &mock).id;
    let workspace =
        guarded.client(&guarded.mint(ADMIN_TOKEN, &["--rights", "read,write"])).workspace(id);
    let render = |path| {
        block_on(async { workspace.render(path).await?.try_collect::<Vec<_>>().await })
            .unwrap()
            .concat()
    };
    assert_eq!(render("/d/a.note@loud"), b"ONE\n");
    let write = |path, version| block_on(workspace.write_view(path, "TWO\n".into(), version));
    let first = write("/d/a.note@loud", None).unwrap();
    assert_eq!(render("/d/a.note"), b"title\ntwo\n");
    write("/d/a.note@loud", first.clone()).unwrap();
    assert_eq!(write("/d/a.note@loud", first).unwrap_err().errno(), Errno::Stale);
    for path in ["/d/a.note@fixed", "/d/a.note"] {
        assert_eq!(write(path, None).unwrap_err().errno(), Errno::ReadOnly);
    }
}

#[test]
#[ignore = "needs FUSE"]
#[cfg(target_os = "linux")]
fn fuse_reads_a_view_and_stores_it_at_the_close() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mock = Mock::start();
    let workspace = with_views(&mirage, &mock);
    let mount = workspace.fuse(&[]);
    let stored = || workspace.exec("cat /d/a.note").ok();
    assert_eq!(mount.bash("cat mnt/d/a.note@loud; ls mnt/d").ok(), "ONE\na.note\n");
    mount.bash("echo TWO >mnt/d/a.note@loud; /bin/echo SIX >>mnt/d/a.note@loud").ok();
    assert_eq!(stored(), "title\ntwo\nsix\n");
    let edit = "f = open('mnt/d/a.note@loud', 'r+'); t = f.read(); f.seek(0); f.write(t[4:]); f.truncate(); f.close()";
    mount.bash(&format!("/usr/bin/python3 -c \"{edit}\"")).ok();
    assert_eq!(stored(), "title\nsix\n");
    mount.bash("echo garbled | tee mnt/d/a.note@loud").refused("invalid argument");
    mount.bash("echo x >mnt/d/a.note@fixed").refused("read-only");
    assert_eq!(stored(), "title\nsix\n");
}

#[test]
fn an_added_view_wins_over_the_built_in_text() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mock = Mock::start();
    let workspace = with_views(&mirage, &mock);
    mirage.files().write("a.html", "title\n<p>one</p>\n");
    assert_eq!(workspace.exec("cat /d/*.html@text /d/*.note@fixed").ok(), "title\n\none\nONE\n");
    add(&workspace, "view", &["html@text", "--url", &mock.url]).ok();
    assert_eq!(workspace.exec("cat /d/a.html@text").ok(), "<P>ONE</P>\n");
}
