//! No mount reaches Mirage's own state, sockets or secrets.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
    process::Stdio,
};

use mirage_tests::{
    Authority, Layout, Manners, Mirage, Output, Process, Scratch, Site, Store, closed_endpoint,
    eventually, output,
};

/// A user whose home directory is one that a test can mount.
struct User {
    /// First, so that its server stops before the home is removed.
    mirage: Mirage,
    home: Scratch,
}

impl User {
    fn new() -> Self {
        let home = Scratch::default();
        home.write("notes", "PUBLIC\n");
        let variables = [("HOME", home.path().to_str().unwrap()), ("MIRAGE_HOME", "")];
        let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &variables);
        Self { mirage, home }
    }

    /// Starts the per-user server, with another workspace's bytes in the database and in a blob.
    fn with_other_workspace() -> Self {
        let user = Self::new();
        let other = user.mirage.mount(&["memory:/m"]);
        other.exec("echo SECRET > /m/small; yes SECRET | head -c 1000000 > /m/large").ok();
        user
    }

    fn mount(&self) -> String {
        format!("{}@write:/h", self.home.path().display())
    }

    fn run(&self, script: &str) -> Output {
        self.mirage.run(&[&self.mount()], script)
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.mirage.cli(&["quit"]);
    }
}

/// Searches and copies all of `/h`. The pattern is split so that the journal's copy does not fit it.
const SEARCH: &str = "grep -rlaE 'SEC''RET|PUBLIC' /h; tar cf - /h | grep -ac 'SEC''RET'; true";

fn holds_a_lock(process: u32, file: &Path) -> bool {
    let inode = format!(":{} ", fs::metadata(file).unwrap().ino());
    let process = format!(" {process} ");
    let locks = fs::read_to_string("/proc/locks").unwrap();
    locks.lines().any(|line| line.contains(&process) && line.contains(&inode))
}

#[test]
fn appends_survive_a_search_of_the_home_directory_beside_another_process() {
    let user = User::new();
    let workspace = user.mirage.mount(&[&user.mount()]);
    let database = user.home.path().join(".mirage/state/metadata.sqlite");
    fs::hard_link(&database, user.home.path().join("linked")).unwrap();
    let server = user.home.text(".mirage/server.pid").unwrap();
    let server: u32 = server.split(' ').next().unwrap().parse().unwrap();
    for _ in 0..6 {
        workspace.exec("grep -r x /h > /dev/null 2>&1; cat /h/linked &> /dev/null; true").ok();
        std::thread::scope(|scope| {
            scope.spawn(|| user.mirage.run(&[], "for i in {1..50}; do echo >> /tmp/f; done").ok());
            workspace.exec("for i in {1..100}; do echo $i >> /tmp/log; done").ok();
        });
    }
    if cfg!(target_os = "linux") {
        eventually("SQLite still has its lock", || holds_a_lock(server, &database));
    }
    user.mirage.restart();
    assert_eq!(workspace.exec("wc -l < /tmp/log").ok(), "600\n");
}

#[test]
fn the_home_directory_mounts_without_mirages_part_of_it() {
    let user = User::with_other_workspace();
    user.home.write(".aws/credentials", "[other]\naws_secret_access_key = SECRET\n");
    symlink(".mirage/state", user.home.path().join("way")).unwrap();
    assert_eq!(user.run(SEARCH).ok(), "/h/notes\n0\n");
    assert_eq!(user.run("ls -A /h /h/.aws").ok(), "/h:\n.aws\nnotes\nway\n\n/h/.aws:\n");
    for script in ["cat /h/way/metadata.sqlite", "stat /h/.mirage/server.sock", "cd /h/.mirage"] {
        assert!(user.run(script).failed().contains("No such file"), "{script}");
    }
    for script in ["echo > /h/.mirage/state/new", "mkdir /h/.MIRAGE", "mv /h/.aws /h/moved"] {
        assert!(user.run(script).failed().contains("Permission denied"), "{script}");
    }
    assert!(user.run("ln -s /elsewhere /h/.config").failed().contains("its own files"));
    user.run("echo more >> /h/notes").ok();
    assert_eq!(user.home.text("notes").unwrap(), "PUBLIC\nmore\n");
}

#[test]
fn a_mount_within_the_state_is_refused() {
    let user = User::with_other_workspace();
    symlink(".mirage/state", user.home.path().join("way")).unwrap();
    for inside in [".mirage", ".mirage/state/blobs", "way"] {
        let mount = format!("{}/{inside}:/s", user.home.path().display());
        user.mirage.run(&[&mount], "ls /s").refused("its own state");
    }
}

#[test]
fn a_hard_link_into_the_state_is_neither_read_nor_written() {
    let user = User::with_other_workspace();
    let state = user.home.path().join(".mirage/state");
    let blob = fs::read_dir(state.join("blobs")).unwrap().next().unwrap().unwrap().path();
    let small = user.home.write(".mirage/history", "SECRET\n");
    for (file, name) in
        [(blob, "blob"), (state.join("metadata.sqlite-wal"), "log"), (small, "small")]
    {
        fs::hard_link(file, user.home.path().join(name)).unwrap();
    }
    fs::hard_link(user.home.path().join("notes"), user.home.path().join("twin")).unwrap();
    assert_eq!(user.run(SEARCH).ok(), "/h/notes\n/h/twin\n0\n");
    for script in ["cat /h/blob", "echo >> /h/log", "chmod 666 /h/small", "mv /h/small /h/moved"] {
        assert!(user.run(script).failed().contains("hard link"), "{script}");
    }
}

#[test]
#[ignore = "needs unshare, and a kernel that lets it bind a file"]
fn a_bind_mount_leads_to_no_state() {
    let user = User::with_other_workspace();
    let top = Scratch::default();
    top.write("notes", "PUBLIC\n");
    let binds = r#"mkdir above part; touch file
        mount --bind "$HOME" above && mount --bind "$HOME/.mirage/state/blobs" part &&
        mount --bind "$HOME/.mirage/state/metadata.sqlite-wal" file && exec "$@""#;
    let wrapped = Mirage::wrapped(Layout::Embedded, &["unshare", "-Urm", "sh", "-c", binds, "sh"]);
    let mut command = wrapped.command(&["run", "-m", ".:/h", SEARCH]);
    command.current_dir(top.path()).env("HOME", user.home.path()).env_remove("MIRAGE_HOME");
    assert_eq!(output(&mut command, b"").ok(), "/h/above/notes\n/h/notes\n0\n");
}

#[test]
fn the_state_of_another_mirage_is_hidden_too() {
    let user = User::with_other_workspace();
    let other = Mirage::without_s3(Layout::Embedded);
    assert_eq!(other.run(&[&user.mount()], SEARCH).ok(), "/h/notes\n0\n");
    other.run(&[&user.mount()], "cat /h/.mirage/state/metadata.sqlite").refused("No such file");
    let planting = other.run(&[&user.mount()], "mkdir -p /h/.mirage/state/blobs/new");
    assert!(planting.failed().contains("its own state"));
    let blobs = format!("{}/.mirage/state/blobs:/b", user.home.path().display());
    other.run(&[&blobs], "ls /b").refused("its own state");
    user.home.write("project/cache/blobs/history", "PUBLIC\n");
    assert_eq!(other.run(&[&user.mount()], "cat /h/project/*/*/*").ok(), "PUBLIC\n");
}

#[test]
fn a_data_plane_hides_every_secret_file_of_its_configuration() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let files = mirage.files();
    files.write("notes", "PUBLIC\n");
    for name in ["admin", "service", "key", "hmac", "lake", "ssh", "extra", "real/database"] {
        files.write(&format!("etc/{name}"), format!("SECRET-{}\n", name.replace('/', "-")));
    }
    symlink("real", files.path().join("etc/link")).unwrap();
    files.write(
        "etc/data.yaml",
        "# SECRET
auth:
  keys: [{name: ci, api_key: {file: etc/key}, rights: [read]}]
  jwt: [{issuer: i, audience: a, secret: {file: etc/hmac}, subjects: []}]
connections:
  chat: {source: 'slack://', secrets: {token: {file: etc/lake}}}
  host: {source: 'sftp://127.0.0.1/x', options: {key_file: etc/ssh}}
",
    );
    let flags = "--listen unix:etc/socket --state var/state --config etc/data.yaml \
                 --admin-token-file etc/admin --service-token-file etc/service \
                 --metadata-password-file etc/link/database";
    let mut data = mirage.program("mirage-data-plane");
    data.args(flags.split_whitespace()).arg("--blobs").arg(files.directory("var/shared"));
    let _data = Process::serve(data.env("MIRAGE_NEVER_MOUNT", "etc/extra"), "listening on ");
    let socket = format!("unix:{}/etc/socket", files.path().display());
    let mut command = mirage.program("mirage-command-plane");
    command.args(["--listen", "127.0.0.1:0", "--service-token-file", "etc/service"]);
    let (_command, address) =
        Process::serve(command.args(["--data-plane", &socket]), "listening on ").unwrap();
    let run = |script: &str| {
        let mut run = mirage.command(&["run", "-m", ".@write:/h", script]);
        run.env("MIRAGE_DATA_URL", &socket).env("MIRAGE_COMMAND_URL", &address);
        output(run.env("MIRAGE_TOKEN", "SECRET-admin"), b"")
    };
    let listed = run("cd /h; find . | sort").ok();
    assert_eq!(listed, ".\n./etc\n./etc/link\n./etc/real\n./notes\n./var\n");
    assert_eq!(run(SEARCH).ok(), "/h/notes\n0\n");
    for script in ["echo > /h/etc/key", "rm /h/etc/link", "mv /h/etc /h/old", "rm -r /h/var"] {
        assert!(run(script).failed().contains("Permission denied"), "{script}");
    }
}

#[test]
fn an_mcp_server_hides_its_key() {
    for described in [&["-m", ".:/h"][..], &["existing"]] {
        let mirage = Mirage::without_s3(Layout::Embedded);
        let authority = Authority::default();
        let [certificate, key] = authority.issue(&["127.0.0.1"]);
        let mount = format!("{}:/h", Path::new(&key).parent().unwrap().display());
        let existing = mirage.mount(&[&mount, "--name", "existing"]);
        let search = "grep -rl 'PRIVATE KEY' /h | wc -l";
        assert_eq!(existing.exec(search).ok(), "1\n");
        let mut command = mirage.command(&["mcp", "--listen", "127.0.0.1:0"]);
        command.args(described).args(["--tls-cert", &certificate, "--tls-key", &key]);
        let _server = Process::serve(&mut command, "listening on ").unwrap();
        assert_eq!(mirage.run(&[&mount], search).ok(), "0\n");
        if described == ["existing"] {
            assert_eq!(existing.exec(search).ok(), "0\n");
        }
    }
}

#[test]
fn a_script_cannot_change_a_link_that_leads_to_the_file_of_its_workspace() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let top = mirage.files().path();
    let description = format!("mounts: [{{source: '{}', prefix: /h, mode: write}}]", top.display());
    mirage.files().write("real/w.yaml", description);
    for (target, link) in
        [("real", "directory"), ("directory/w.yaml", "middle"), ("middle", "last")]
    {
        symlink(target, top.join(link)).unwrap();
    }
    let run = |script: &str| mirage.cli(&["run", "--config", "last", script]);
    for name in ["last", "middle", "directory", "real/w.yaml"] {
        run(&format!("rm /h/{name}")).refused("Permission denied");
    }
    run("mv /h/real /h/old").refused("Permission denied");
    run("echo fine > /h/real/other").ok();
}

#[test]
fn what_the_per_user_server_was_given_is_hidden_from_run_too() {
    let user = User::new();
    let token = user.home.write("token", "SECRET\n");
    let settings = format!(
        "connections: {{chat: {{source: 'slack://', secrets: {{token: {{file: {}}}}}}}}}",
        token.display()
    );
    let settings = user.home.write("server.yaml", settings);
    let mut serve = user.mirage.command(&["serve", "--config", settings.to_str().unwrap()]);
    let _server = Process::serve(serve.stdin(Stdio::null()), "listening on ").unwrap();
    assert_eq!(user.run("ls /h").ok(), "notes\n");
}

#[test]
fn the_secret_of_one_workspace_is_hidden_from_all() {
    let hub = Mirage::without_s3(Layout::Separate);
    hub.mount(&["memory:/m", "--name", "hub"]);
    let user = User::new();
    let earlier = user.mirage.mount(&[&user.mount()]);
    let token = user.home.write("token", "SECRET\n");
    assert_eq!(earlier.exec("ls /h").ok(), "notes\ntoken\n");
    let file = format!(
        "mounts: [{{source: 'mirage://{}/hub/m', prefix: /m, secrets: {{token: {{file: {}}}}}}}]",
        hub.addresses()[0],
        token.display()
    );
    user.mirage.files().write("workspace.yaml", file);
    user.mirage.mount(&["--config", "workspace.yaml"]);
    assert_eq!(earlier.exec("ls /h").ok(), "notes\n");
    user.mirage.restart();
    assert_eq!(earlier.exec("ls /h").ok(), "notes\n");
}

#[test]
fn a_script_cannot_change_the_file_that_describes_its_workspace() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let site = Site::start(Manners::Good);
    let plain = "mounts:\n- {source: ., prefix: /h, mode: write}\n";
    mirage.files().write("[plain].yaml", plain);
    let run = |file, script| mirage.cli(&["run", "--config", file, script]);
    assert_eq!(run("[plain].yaml", "cat /h/*.yaml").ok(), plain);
    run("[plain].yaml", "echo >> '/h/[plain].yaml'").refused("Permission denied");
    let web = format!("- {{source: '{}', prefix: /w, headers: {{x-key: SECRET}}}}", site.url());
    mirage.files().write("signed.yaml", format!("{plain}{web}"));
    assert_eq!(run("signed.yaml", "ls /h").ok(), "[plain].yaml\n");
}

#[test]
fn an_archive_stages_nothing_in_the_state() {
    let user = User::new();
    let elsewhere = Mirage::without_s3(Layout::Embedded);
    let workspace = elsewhere.mount(&[&user.mount()]);
    workspace.exec("mkdir /h/.mirage; echo planted > /h/.mirage/history").ok();
    let archive = elsewhere.cli(&["snapshot", "export", &workspace.id, "-"]);
    assert!(archive.succeeded(), "{archive}");
    output(&mut user.mirage.command(&["snapshot", "import", "-"]), &archive.stdout)
        .refused("Permission denied");
}

#[test]
fn a_mounted_bucket_does_not_show_its_blobs() {
    let store = Store::in_process();
    store.put("notes", "PUBLIC\n");
    store.put("keep/blobs2", "PUBLIC\n");
    let variables = [("MIRAGE_BLOBS", "s3://data/keep/blobs")];
    let mirage = Mirage::with_variables(Layout::Embedded, store.endpoint(), &variables);
    mirage.mount(&["memory:/m"]).exec("yes SECRET | head -c 1000000 > /m/large").ok();
    let blob = store.keys().into_iter().find(|key| key.starts_with("keep/blobs/")).unwrap();
    let workspace = mirage.mount(&["s3://data@write:/h"]);
    assert_eq!(workspace.exec(SEARCH).ok(), "/h/keep/blobs2\n/h/notes\n0\n");
    let blob = format!("/h/{blob}");
    workspace.cli("presign", &[&blob]).refused("No such file");
    workspace.cli("presign", &[&blob, "--write"]).refused("Permission denied");
    for script in [&format!("echo > {blob}"), "mv /h/keep /h/moved", "rm -r /h/keep"] {
        assert!(workspace.exec(script).failed().contains("Permission denied"), "{script}");
    }
    mirage.cli(&["mount", "s3://data/keep/blobs:/b"]).refused("its own state");
}

#[test]
fn blobs_at_the_top_of_a_bucket_leave_the_rest_to_be_mounted() {
    let store = Store::in_process();
    store.put("notes", "PUBLIC\n");
    let variables = [("MIRAGE_BLOBS", "s3://data")];
    let mirage = Mirage::with_variables(Layout::Embedded, store.endpoint(), &variables);
    assert_eq!(mirage.run(&["s3://data:/h"], "ls /h").ok(), "notes\n");
}
