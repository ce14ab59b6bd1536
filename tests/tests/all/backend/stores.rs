//! GCS, Azure Blob, WebDAV and SFTP. Each has a fixed credential, so no chain looks for another.

use std::{env, fs, os::unix::fs::PermissionsExt, process::Command};

use futures::StreamExt;
use mirage_backend::{Action, Expect, Outcome, Publication};
use mirage_tests::{
    Gcs, Layout, Mirage, Process, Scratch, block_on, closed_endpoint, eventually, isolate, output,
    setting,
};
use mirage_types::{Access, Metadata};
use serde_json::json;

use super::{authorship::tells_writers_apart, metadata::changes, source, suite::shortfalls};

const PASSWORD: &str = "planted-password";
const AZURE_KEY: &str = "cGxhbnRlZC1henVyZS1rZXk=";

/// A store, and a Mirage that can reach it.
struct Rig {
    mirage: Mirage,
    source: String,
    endpoint: Option<String>,
    options: Vec<(&'static str, String)>,
    /// Its name. The file `secret` holds it.
    secret: Option<&'static str>,
}

impl Rig {
    fn new(source: String, endpoint: Option<&str>, (name, secret): (&'static str, &str)) -> Self {
        let mirage = Mirage::without_s3(Layout::Embedded);
        mirage.files().write("secret", secret);
        Self {
            mirage,
            source,
            endpoint: endpoint.map(Into::into),
            options: Vec::new(),
            secret: Some(name),
        }
    }

    fn shortfalls(&self) -> Vec<String> {
        let entries = setting("MIRAGE_STORE_ENTRIES", 16).to_string();
        let mut command =
            self.mirage.command(&["conformance", &self.source, "--entries", &entries]);
        command.args(self.endpoint.iter().map(|it| format!("--endpoint={it}")));
        command.args(self.options.iter().map(|(name, it)| format!("--option={name}={it}")));
        shortfalls(command.args(self.secret.map(|name| format!("--secret={name}=secret"))))
    }

    /// Writes `mounts.yaml`, which mounts it at `/s`.
    fn describe(&self) -> [&'static str; 2] {
        let file = serde_json::json!({"file": self.mirage.files().path().join("secret")});
        let mount = serde_json::json!({
            "source": self.source, "prefix": "/s", "mode": "write", "endpoint": self.endpoint,
            "options": self.options.iter().cloned().collect::<std::collections::BTreeMap<_, _>>(),
            "secrets": self.secret.iter().map(|&name| (name, &file)).collect::<std::collections::BTreeMap<_, _>>(),
        });
        self.mirage.files().write("mounts.yaml", format!("mounts: [{mount}]"));
        ["--config", "mounts.yaml"]
    }

    fn run(&self, script: &str) -> mirage_tests::Output {
        output(self.mirage.command(&["run"]).args(self.describe()).arg(script), b"")
    }

    /// Reads, edits and syncs, beside someone who uses the store directly.
    fn works_beside(&self, put: impl Fn(&str, &str), text: impl Fn(&str) -> Option<String>) {
        put("logs/a b.txt", "one\ntwo\n");
        put("b.txt", "base\n");
        let workspace = self.mirage.mount(&self.describe());
        let found = workspace.exec("cd /s; grep -r two .; tail -c 4 logs/*; find . | sort").ok();
        assert_eq!(found, "./logs/a b.txt:two\ntwo\n.\n./b.txt\n./logs\n./logs/a b.txt\n");
        workspace.exec("mv logs old; mkdir empty; echo ours >> b.txt; seq 200000 > long").ok();
        put("b.txt", "theirs\n");
        workspace.sync().failed();
        assert_eq!(workspace.status(), ["conflict /s/b.txt"]);
        assert_eq!(
            [text("b.txt"), text("old/a b.txt")].map(Option::unwrap),
            ["theirs\n", "one\ntwo\n"]
        );
        workspace.cli("sync", &["--ours"]).ok();
        assert_eq!(text("b.txt").unwrap(), "base\nours\n");
        assert_eq!(self.run("ls -A /s; wc -l < /s/long").ok(), "b.txt\nempty\nlong\nold\n200000\n");
        // OpenDAL would trim the space, and reach the other file.
        let spaced = workspace.exec("echo other > 'b.txt '");
        if self.source.starts_with("sftp:") {
            spaced.ok();
            assert_eq!(workspace.exec("cat b.txt").ok(), "base\nours\n");
        } else {
            spaced.refused("cannot end in a space");
        }
    }

    fn refuses(&self, secret: &str) {
        self.mirage.files().write("secret", secret);
        let ran = self.run("true");
        ran.refused("the server answered 40");
        assert!(!ran.stderr.contains(secret));
    }
}

fn rclone(home: &Scratch, arguments: &[&str]) -> Command {
    let mut command = Command::new("rclone");
    isolate(&mut command, home.path(), &closed_endpoint()).current_dir(home.path()).args(arguments);
    command
}

/// How long rclone trusts its cache of directories. Once it reads one again, it shows a tab in a name
/// as another character, so the suite gets a server that never does. With no cache at all, it spins.
const FOR_THE_SUITE: &str = "1h";
const BESIDE_THE_TEST: &str = "300ms";

/// Serves `home/root`.
pub fn serve(
    home: &Scratch,
    cache: &str,
    arguments: &[&str],
    marker: &'static str,
) -> (Process, String) {
    home.directory("root/in side");
    let mut command = rclone(home, &["serve"]);
    command.args(arguments).args(["root", "--addr", "127.0.0.1:0", "--dir-cache-time", cache]);
    Process::serve(&mut command, marker).expect("rclone has ended")
}

fn works_on_a_directory(rig: &Rig, home: &Scratch) {
    let put = |name: &str, text: &str| {
        home.write(&format!("root/in side/{name}"), text);
        eventually("rclone has seen it", || rig.run(&format!("cat '/s/{name}'")).text() == text);
    };
    rig.works_beside(put, |name| home.text(&format!("root/in side/{name}")));
    assert_eq!(
        home.path().join("root/in side").read_dir().unwrap().count(),
        4,
        "no upload is left"
    );
}

#[test]
fn gcs_works_on_a_mock() {
    let gcs = Gcs::start();
    let rig = Rig::new("gs://data/in side".into(), Some(gcs.endpoint()), ("token", Gcs::TOKEN));
    assert_eq!(rig.shortfalls(), ["warning odd_names_are_kept"]);
    gcs.throttle(2);
    rig.works_beside(
        |name, it| gcs.put(&format!("in side/{name}"), it),
        |name| gcs.text(&format!("in side/{name}")),
    );

    gcs.put("in side/b.txt/hidden", "");
    gcs.put("in side/old//odd", "");
    let walk = rig.run("find /s -type f");
    assert!(
        walk.failed().contains("hides a directory") && walk.stderr.contains("no path"),
        "{walk}"
    );
    rig.refuses("planted-wrong-token");
}

#[test]
fn an_edit_or_a_move_on_gcs_keeps_the_attributes() {
    let gcs = Gcs::start();
    let rig = Rig::new("gs://data".into(), Some(gcs.endpoint()), ("token", Gcs::TOKEN));
    let protected = json!({
        "contentType": "text/x-ledger", "contentDisposition": "attachment", "contentLanguage": "fi",
        "cacheControl": "no-store", "storageClass": "NEARLINE", "metadata": {"Owner": "ana"},
        "kmsKeyName": "projects/p/locations/l/keyRings/r/cryptoKeys/k/cryptoKeyVersions/1",
        "acl": [{"role": "OWNER", "entity": "user-ana@example.com"}],
        "customTime": "2026-01-02T03:04:05Z", "eventBasedHold": true,
        "retention": {"mode": "Unlocked", "retainUntilTime": "2999-01-01T00:00:00Z"},
    });
    for (name, fields) in [
        ("a", protected.clone()),
        ("b", protected.clone()),
        ("held", json!({"temporaryHold": true})),
    ] {
        gcs.put(name, "one\n");
        gcs.set_attributes(name, fields);
    }
    rig.run("echo two | tee -a /s/a > /s/new.html; mv /s/b /s/moved").ok();
    for name in ["a", "moved"] {
        let mut kept = gcs.attributes(name);
        kept["metadata"].as_object_mut().map(|user| user.remove("mirage-change"));
        assert_eq!(kept, protected, "{name}");
    }
    assert_eq!(gcs.text("b"), None);
    assert_eq!(gcs.attributes("new.html")["contentType"], "text/html");
    assert!(rig.run("echo two >> /s/held").failed().contains("403"));
}

#[test]
fn a_hidden_acl_on_gcs_is_lost_only_by_leave() {
    let gcs = Gcs::start();
    let mut rig = Rig::new("gs://data".into(), Some(gcs.endpoint()), ("token", Gcs::TOKEN));
    gcs.put("a", "one\n");
    gcs.hide_acls();
    for script in ["echo two >> /s/a", "mv /s/a /s/b"] {
        assert!(rig.run(script).failed().contains("allow_attribute_loss"), "{script}");
    }
    assert_eq!(gcs.text("a").unwrap(), "one\n");
    rig.run("echo new > /s/new").ok();
    rig.options.push(("allow_attribute_loss", "true".into()));
    rig.run("echo two >> /s/a").ok();
    assert_eq!(gcs.text("a").unwrap(), "one\ntwo\n");
}

/// Sets attributes on the blob `kept`, edits it through the product, and moves it.
fn azure_keeps_attributes(rig: &Rig, endpoint: &str) {
    let secrets = [("account_key".to_owned(), AZURE_KEY.to_owned())].into();
    let backend = source::open(&rig.source, &Access { secrets, ..source::at(endpoint) });
    tells_writers_apart(&*backend);
    let publish = |change| {
        let (_, outcome) = block_on(backend.publish(vec![change]).next()).unwrap();
        assert!(matches!(outcome, Outcome::Done(_)), "{outcome:?}");
    };
    let expected = [
        ("content-type", "text/x-ledger"),
        ("content-disposition", "attachment"),
        ("content-language", "fi"),
        ("cache-control", "no-store"),
        ("storage-class", "Cool"),
        ("tag.class", "secret"),
        ("user.owner", "ana"),
    ];
    publish(source::put("kept", "one\n", Expect::Absent));
    let metadata = changes(&expected.map(|(name, value)| (name, Some(value))));
    publish(Publication {
        metadata,
        ..source::change("kept", Action::SetAttributes, Expect::Anything)
    });
    assert_eq!(rig.run("cat /s/kept; seq 800000 >> /s/kept").ok(), "one\n");
    publish(Publication {
        inherits: Some("kept".into()),
        ..source::put("moved", "", Expect::Absent)
    });
    for key in ["kept", "moved"] {
        assert_eq!(
            block_on(backend.metadata(key, None)),
            Ok(Metadata::from_iter(expected)),
            "{key}"
        );
    }
}

#[test]
#[ignore = "needs Azurite and rclone"]
fn azure_works_on_azurite() {
    let home = Scratch::default();
    let mut command = Command::new("azurite-blob");
    isolate(&mut command, home.path(), &closed_endpoint()).current_dir(home.path());
    command.args(["--blobHost", "127.0.0.1", "--blobPort", "0", "--disableTelemetry", "--silent"]);
    command.args(["--inMemoryPersistence", "--skipApiVersionCheck"]);
    let mut azurite = Process::spawn(command.env("AZURITE_ACCOUNTS", format!("acme:{AZURE_KEY}")));
    let mut lines = std::iter::repeat_with(|| azurite.next_line());
    let endpoint =
        lines.find_map(|line| Some(format!("{}/acme", line.split_once("listens on ")?.1))).unwrap();
    let outside = |verb: &str, name: &str, input: &str| {
        let mut command = rclone(&home, &[verb, &format!(":azureblob:data/in side/{name}")]);
        command.args(["--azureblob-account", "acme", "--azureblob-key", AZURE_KEY]);
        output(command.args(["--azureblob-endpoint", &endpoint]), input.as_bytes()).ok()
    };
    let rig =
        Rig::new("azure://acme/data/in side".into(), Some(&endpoint), ("account_key", AZURE_KEY));
    rig.run("true").refused("No such file");
    outside("mkdir", "", "");
    assert_eq!(rig.shortfalls(), ["warning odd_names_are_kept"]);
    rig.works_beside(
        |name, it| drop(outside("rcat", name, it)),
        |name| Some(outside("cat", name, "")),
    );
    azure_keeps_attributes(&rig, &endpoint);
    rig.refuses("d3Jvbmc=");
}

#[test]
#[ignore = "needs rclone"]
fn webdav_works_on_rclone() {
    let home = Scratch::default();
    let start = |cache| {
        let arguments = ["webdav", "--user", "me", "--pass", PASSWORD];
        let (server, url) = serve(&home, cache, &arguments, "started on [http://");
        (server, format!("webdav://me@{}/in side", url.trim_end_matches([']', '/'])))
    };
    let (_first, source) = start(FOR_THE_SUITE);
    let mut rig = Rig::new(source, None, ("password", PASSWORD));
    let lacks = ["warning odd_names_are_kept", "warning the_source_enforces_conditions"];
    assert_eq!(rig.shortfalls(), lacks);
    let (_second, source) = start(BESIDE_THE_TEST);
    rig.source = source;
    works_on_a_directory(&rig, &home);
    rig.refuses("planted-wrong-password");
}

/// How many processes have this text in their command line.
pub fn processes_with(text: &str) -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let lines = processes.filter_map(|process| fs::read(process.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(text)).count()
}

#[test]
#[ignore = "needs rclone and OpenSSH's client"]
fn sftp_works_on_rclone() {
    let home = Scratch::default();
    let at = |name: &str| home.path().join(name).display().to_string();
    for key in ["host", "user"] {
        output(
            Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", &at(key)]),
            b"",
        )
        .ok();
    }
    let start = |cache| {
        let arguments = ["sftp", "--key", "host", "--authorized-keys", "user.pub"];
        let (server, address) = serve(&home, cache, &arguments, "listening on ");
        (server, format!("sftp://me@{address}/in side"))
    };
    let (_first, source) = start(FOR_THE_SUITE);
    // `ssh` finds its user's files by the password database, not by HOME.
    let settings =
        format!("-F none -o UserKnownHostsFile={} -o GlobalKnownHostsFile=none", at("known"));
    let ssh =
        home.write("bin/ssh", format!("#!/bin/sh\nPATH=${{PATH#*:}} exec ssh {settings} \"$@\"\n"));
    fs::set_permissions(ssh, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", at("bin"), env::var("PATH").unwrap());
    let mut rig = Rig {
        mirage: Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &[("PATH", &path)]),
        source,
        endpoint: None,
        options: vec![("key_file", at("user"))],
        secret: None,
    };
    rig.run("true").refused("host key");
    rig.options.push(("new_host", "trust".into()));
    assert_eq!(rig.shortfalls(), ["warning the_source_enforces_conditions"]);
    let (_second, source) = start(BESIDE_THE_TEST);
    rig.source = source;
    works_on_a_directory(&rig, &home);

    // The same size and time, and so the same version: nothing may come from the cache.
    let workspace = rig.mirage.mount(&rig.describe());
    for text in ["one", "two"] {
        let file = fs::File::open(home.write("root/in side/twin", text)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30)).unwrap();
        let seen = || workspace.exec("stat -c %Y /s/twin && cat /s/twin").text();
        eventually("it is read", || seen() == format!("{}\n{text}", 1 << 30));
    }
    let mut command = rig.mirage.command(&["run"]);
    let mut killed = Process::spawn(command.args(rig.describe()).arg("echo ready; sleep 300"));
    killed.await_line("ready");
    killed.kill();
    rig.options[0].1 = at("host");
    rig.run("true").refused("Permission denied");
    drop(rig);
    eventually("no ssh is left", || processes_with(&at("known")) == 0);
}
