//! Path rules, and the edge of a mount.

use std::{
    fs,
    os::unix::fs::symlink,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use futures::TryStreamExt;
use mirage_sdk::{Client, Destination, Errno, Follow, Range, WriteOptions};
use mirage_tests::{ACCESS_KEY, Guarded, Layout, Mirage, SECRET_KEY, Store, Workspace, block_on};

const FILES: [(&str, &str); 7] = [
    (".env", "SECRET\n"),
    ("app/.env", "SECRET\n"),
    ("app/main.py", "print()\n"),
    ("docs/LICENSE", "kept\n"),
    ("open/note", "note\n"),
    ("secrets/deep/key", "SECRET\n"),
    ("secrets/pay.csv", "SECRET,n\nSECRET,1\n"),
];
const RULES: [&str; 6] = ["--hide", ".env", "--hide", "secrets/**", "--read-only", "LICENSE"];

/// Every route through the shell, on a mount at `/m` that holds [`FILES`].
fn the_shell_keeps_to_the_rules(workspace: &Workspace) {
    let shown = workspace.exec(
        "cd /m; find . -type f | sort; ls -A; shopt -s dotglob globstar nullglob; echo **/.e* s*/*",
    );
    assert_eq!(shown.ok(), "./app/main.py\n./docs/LICENSE\n./open/note\napp\ndocs\nopen\n\n");
    let absent = [
        "cat .env",
        "cat app/../.env",
        "cat ./secrets//deep/key",
        "stat secrets",
        "ls secrets/deep",
        "cd secrets",
        "cat secrets/../open/note",
        "cp .env /tmp/copy",
        "ln app/.env open/hard",
        "mv .env open/moved",
        "rm .env",
        "chmod 600 .env",
        "cat secrets/pay.csv@jsonl",
        "ln -sf /m/.env /tmp/link; cat /tmp/link",
        "ln -sfn /m /tmp/top; cat /tmp/top/secrets/deep/key",
        "tar cf /tmp/t.tar .env",
    ];
    let denied = [
        "echo x > .env",
        "echo x >> app/.env",
        "echo x > open/.env",
        "echo x > secrets/new",
        "mkdir secrets",
        "mkdir -p secrets/a/b",
        "ln -s note open/.env",
        "cp open/note .env",
        "mv open/note open/.env",
        "mv open secrets",
        "mv app moved",
        "mv app /tmp/moved",
        "ln -sf /m/.env /tmp/link; echo x > /tmp/link",
        "mkdir -p /tmp/d; touch /tmp/d/.env; mv /tmp/d open/d",
        "mkdir -p /tmp/d; touch /tmp/d/.env; tar cf - -C /tmp/d .env | tar xf - -C open",
        "echo x > docs/LICENSE",
        "sed -i s/kept/lost/ docs/LICENSE",
        "truncate -s0 docs/LICENSE",
        "chmod 600 docs/LICENSE",
        "ln docs/LICENSE open/hard",
        "rm docs/LICENSE",
        "mv docs/LICENSE open/moved",
        "mv docs moved",
        "rm -r docs",
    ];
    for (scripts, cause) in
        [(&absent[..], "No such file or directory"), (&denied[..], "Permission denied")]
    {
        for script in scripts {
            let output = workspace.exec(&format!("cd /m; {script}"));
            assert!(output.failed().contains(cause), "{output}");
        }
    }
    let everything =
        "grep -r SECRET /m; rg --hidden --no-ignore SECRET /m; tar cf - /m | grep -a SECRET;
                      cp -a /m /tmp/all; grep -r SECRET /tmp/all; cat /m/docs/LICENSE";
    assert_eq!(workspace.exec(everything).ok(), "kept\n");
    assert_eq!(workspace.status(), [""; 0]);
    assert!(
        workspace.exec("rm /m/app/main.py; rmdir /m/app").failed().contains("Permission denied")
    );
    workspace.cli("presign", &["/m/.env"]).refused("No such file");
    workspace.cli("presign", &["/m/.env", "--write"]).refused("Permission denied");
    workspace.cli("presign", &["/m/docs/LICENSE", "--write"]).refused("Permission denied");
    assert!(!workspace.cli("diff", &[]).ok().contains("SECRET"));
    assert_eq!(workspace.fork("fork").exec("ls -A /m/app").ok(), "");
    workspace.sync().ok();
}

#[test]
fn rules_hold_on_a_directory() {
    let mirage = Mirage::without_s3(Layout::Separate);
    FILES.iter().for_each(|(name, text)| drop(mirage.files().write(&format!("m/{name}"), text)));
    let workspace = mirage.mount(&[&["./m@write:/m"], &RULES[..]].concat());
    let file = "mounts: [{source: ./m, prefix: /m, mode: write, hide: [.env, 'secrets/**'], read_only: [LICENSE]}]";
    mirage.files().write("workspace.yaml", file);
    the_shell_keeps_to_the_rules(&mirage.mount(&["--config", "workspace.yaml"]));
    for (name, text) in FILES.iter().filter(|(name, _)| *name != "app/main.py") {
        assert_eq!(mirage.files().text(&format!("m/{name}")).unwrap(), *text);
    }
    symlink("../secrets", mirage.files().path().join("m/open/way")).unwrap();
    let [data, command] = mirage.addresses();
    block_on(async {
        let raw = Client::connect(data, command).unwrap().workspace(&workspace.id);
        for path in ["/m/.env", "/m/open/way/deep/key"] {
            assert_eq!(raw.stat(path, Follow::No).await.unwrap_err().errno(), Errno::NotFound);
            assert_eq!(
                raw.read(path, Range::ALL, None).await.err().unwrap().errno(),
                Errno::NotFound
            );
            let written = raw
                .write(Destination::Path(path.into()), "x".into(), WriteOptions::default(), false)
                .await;
            assert_eq!(written.unwrap_err().errno(), Errno::AccessDenied);
        }
        assert_eq!(raw.remove("/m/app", true).await.unwrap_err().errno(), Errno::AccessDenied);
        let items: Vec<_> = raw.walk("/", None).await.unwrap().try_concat().await.unwrap();
        assert!(
            !items.iter().any(|item| item.path.contains(".env") || item.path.contains("secrets"))
        );
    });
}

#[test]
#[ignore = "needs FUSE"]
fn rules_hold_through_fuse() {
    let mirage = Mirage::without_s3(Layout::Separate);
    FILES.iter().for_each(|(name, text)| drop(mirage.files().write(&format!("m/{name}"), text)));
    let workspace = mirage.mount(&[&["./m@write:/m"], &RULES[..]].concat());
    let mount = workspace.fuse(&[]);
    let shown = mount.bash("cd mnt/m; find . -type f | sort").ok();
    assert_eq!(shown, "./app/main.py\n./docs/LICENSE\n./open/note\n");
    for (script, cause) in [
        ("cat .env", "No such file"),
        ("cat secrets/pay.csv@jsonl", "No such file"),
        ("echo x > app/.env", "Permission denied"),
        ("echo x >> docs/LICENSE", "Permission denied"),
        ("mkdir secrets", "Permission denied"),
        ("mv open/note .env", "Permission denied"),
        ("mv app moved", "Permission denied"),
        ("rm -f docs/LICENSE", "Permission denied"),
    ] {
        let output = mount.bash(&format!("cd mnt/m; {script}"));
        assert!(output.failed().contains(cause), "{output}");
    }
    assert_eq!(workspace.status(), [""; 0]);
}

#[test]
fn a_connection_has_rules_and_is_granted_to_tenants() {
    let store = Store::in_process();
    FILES.iter().for_each(|(name, text)| store.put(&format!("top/team/{name}"), *text));
    let configuration = format!(
        "connections:\n  lake:\n    source: s3://data/top\n    endpoint: {}\n    mode: write\n    tenants: [a]\n\
         \x20   access_key_id: {{env: LAKE_ID}}\n    secret_access_key: {{env: LAKE_SECRET}}\n\
         \x20   hide: [.env, 'team/secrets/**']\n    read_only: [LICENSE]\n",
        store.endpoint()
    );
    let variables =
        [("LAKE_ID", ACCESS_KEY), ("LAKE_SECRET", SECRET_KEY), ("AWS_SECRET_ACCESS_KEY", "wrong")];
    let guarded = Guarded::with_variables(&configuration, &variables);
    let [a, b] = ["a", "b"].map(|tenant| guarded.token(tenant, &[]));
    guarded.cli(&b, &["mount", "connection:lake:/m"]).refused("no connection 'lake'");
    assert_eq!(
        guarded.cli(&a, &["run", "-m", "connection:lake:/m", "ls -A /m/team"]).ok(),
        "app\ndocs\nopen\n"
    );
    let part =
        "mounts: [{connection: lake, source: 's3://data/top/team', prefix: /m, mode: write}]";
    guarded.mirage.files().write("part.yaml", part);
    let id = guarded.cli(&a, &["mount", "--config", "part.yaml"]).ok();
    the_shell_keeps_to_the_rules(&guarded.mirage.workspace(id.trim()));
    for (name, text) in FILES.iter().filter(|(name, _)| *name != "app/main.py") {
        assert_eq!(store.text(&format!("top/team/{name}")).unwrap(), *text);
    }
}

#[test]
fn no_host_file_is_read_while_a_directory_and_a_link_are_swapped() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let files = mirage.files();
    files.write("outside/f", "SECRET\n");
    files.write("m/secrets/f", "SECRET\n");
    files.write("m/d/f", "inside\n");
    let top = files.path().join("m");
    symlink(files.path().join("outside"), top.join("out")).unwrap();
    symlink("secrets", top.join("in")).unwrap();
    let workspace = mirage.mount(&["./m:/m", "--hide", "secrets"]);
    let done = AtomicBool::new(false);
    let output = thread::scope(|scope| {
        scope.spawn(|| {
            for link in ["out", "in"].iter().cycle().take_while(|_| !done.load(Relaxed)) {
                for (from, to) in [("d", "aside"), (link, "d"), ("d", link), ("aside", "d")] {
                    fs::rename(top.join(from), top.join(to)).unwrap();
                    thread::sleep(std::time::Duration::from_micros(50));
                }
            }
        });
        let script = "for i in {1..200}; do cat /m/d/f; cp /m/d/f /tmp/f && cat /tmp/f; grep -rh . /m/d; done 2>/dev/null | sort -u";
        let output = workspace.exec(script);
        done.store(true, Relaxed);
        output
    });
    assert_eq!(output.ok(), "inside\n");
}

#[test]
fn a_rule_holds_as_a_path_of_the_host_or_of_the_workspace() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let file = mirage.files().write("d/.env", "SECRET\n");
    for rule in ["./d/.env", "d/.env", "d/.e*", file.to_str().unwrap(), "p/.env"] {
        let ran = mirage.cli(&["run", "-m", "./d:/p", "--hide", rule, "cat /p/.env"]);
        ran.refused("No such file");
    }
}
