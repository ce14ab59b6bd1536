//! What a reviewer sees of programs' work, and what a sync makes of it.

use mirage_tests::{Fault, Layout, Mirage, Proxy, Store};

use super::{SYSTEM, on_host, python, shop, start};

const REPOSITORY: &str = "git init -qb main; echo one >a; ln -s a link; echo build/ >.gitignore\n\
    git add .; git commit -qm first";

#[test]
#[ignore = "needs FUSE"]
fn caches_are_staged_but_never_shown_or_published() {
    let mirage = start(Layout::Embedded, &[]);
    mirage.files().write("shop/mine.py", "");
    let workspace = shop(&mirage, &[]);
    let code = "import mine, os\n\
        for name in '.pytest_cache', '.mypy_cache', '.ruff_cache': os.mkdir(name); open(name + '/x', 'w')";
    workspace.exec(&format!("cd /shop; {}", python(code))).ok();
    assert_eq!(workspace.exec("find /shop -type f | wc -l").ok(), "5\n");
    assert_eq!(workspace.status(), [""; 0]);
    assert_eq!(workspace.cli("diff", &[]).ok(), "");
    workspace.sync().ok();
    assert_eq!(on_host(&mirage, "ls -A"), "mine.py\n");
}

#[test]
fn a_rule_or_gitignore_names_more_scratch() {
    let mirage = start(Layout::Embedded, &[]);
    mirage.files().write("shop/.gitignore", "build/\n");
    let workspace =
        mirage.mount(&["./shop@write:/shop", "--scratch", "*.tmp", "--scratch-ignored"]);
    workspace.exec("cd /shop; mkdir build; echo 1 | tee a.tmp build/out real").ok();
    assert_eq!(workspace.status(), ["added /shop/real"]);
    workspace.sync().ok();
    assert_eq!(on_host(&mirage, "ls"), "real\n");
    assert_eq!(workspace.exec("cat a.tmp build/out").ok(), "1\n1\n");

    // What has been scratch is not lost when it is moved into the open.
    workspace.exec("mv build/out result").ok();
    workspace.sync().ok();
    assert_eq!(mirage.files().text("shop/result").unwrap(), "1\n");
}

#[test]
#[ignore = "needs FUSE"]
fn git_status_stages_nothing_and_works_on_a_read_only_mount() {
    let mirage = start(Layout::Embedded, &[]);
    on_host(&mirage, &format!("{REPOSITORY}; echo two >>a"));
    for mount in ["./shop@exec:/shop", "./shop@read:/shop"] {
        let workspace = mirage.mount(&[mount, "--programs"]);
        assert_eq!(workspace.exec("cd /shop; git status --short").ok(), " M a\n");
        assert_eq!(workspace.status(), [""; 0]);
    }
}

#[test]
#[ignore = "needs FUSE"]
fn a_commit_is_one_line_but_hooks_and_configuration_show_in_full() {
    let mirage = start(Layout::Embedded, &[]);
    on_host(&mirage, REPOSITORY);
    let workspace = shop(&mirage, &[]);
    workspace.exec("cd /shop; echo two >>a; git commit -qam 'Add two'").ok();
    let status = workspace.cli("status", &[]).ok();
    assert!(status.contains("1 commit: \"Add two\"") && !status.contains("objects"), "{status}");

    workspace.exec("git config core.pager planted; echo 'echo hooked' >.git/hooks/pre-push").ok();
    let diff = workspace.cli("diff", &[]).ok();
    for part in ["Add two", "+two", "+\tpager = planted", "+echo hooked"] {
        assert!(diff.contains(part), "{part}: {diff}");
    }
    assert!(!diff.contains("objects/"), "{diff}");
    workspace.sync().ok();
    let shown = on_host(&mirage, "git fsck --strict; git status --short; git log --format=%s");
    assert_eq!(shown, "Add two\nfirst\n");
}

#[test]
#[ignore = "needs FUSE"]
fn a_ref_is_not_published_before_its_objects() {
    let store = Store::in_process();
    let proxy = Proxy::start(store.endpoint());
    let mirage = Mirage::with_variables(Layout::Embedded, proxy.endpoint(), &[SYSTEM]);
    let workspace = mirage.mount(&["s3://data@write:/r", "--programs"]);
    workspace
        .exec("cd /r; git init -qb main --template=; echo 1 >a; git add a; git commit -qm one")
        .ok();
    let id = workspace.exec("git rev-parse HEAD:a").ok();
    let object = format!("objects/{}/{}", &id[..2], id[2..].trim());
    proxy.inject(move |exchange| match exchange.is_write() && exchange.target.contains(&object) {
        true => Fault::SlowDown,
        false => Fault::None,
    });
    workspace.sync().failed();
    assert_eq!(store.get(".git/refs/heads/main"), None);
    proxy.heal();
    workspace.sync().ok();
    assert_eq!(store.text(".git/refs/heads/main"), Some(workspace.exec("git rev-parse HEAD").ok()));
}
