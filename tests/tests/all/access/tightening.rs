//! Settings that are tightened hold from the next start, for tokens and workspaces that exist already.

use std::fs;

use jsonwebtoken::{EncodingKey, Header};
use mirage_tests::{
    ACCESS_KEY, ADMIN_TOKEN, Guarded, Manners, Output, SECRET_KEY, Scratch, Site, Store, output,
};
use serde_json::json;

const SETTINGS: &str = "
auth:
  keys:
    - {name: ci, bearer: {env: KEY}, tenant: acme, rights: [read, write, exec, publish]}
    - {name: boss, bearer: {env: BOSS}, rights: [admin]}
    - {name: job, bearer: {env: JOB}, tenant: acme, rights: [read, write, exec], workspaces: [w, v]}
  jwt:
    - issuer: here
      audience: mirage
      secret: {env: HMAC}
      subjects: [{subject: 'pod:*', tenant: acme, rights: [read, write, exec]}]
connections:
  lake:
    source: s3://data/top
    endpoint: ENDPOINT
    access_key_id: {env: LAKE_ID}
    secret_access_key: {env: LAKE_SECRET}
    tenants: [acme]
    mode: exec
    hide: []
allowed_hosts: [SITE]
tenants: {}
";
const KEY: &str = "key-of-ci";

/// Two servers whose settings can be edited, and the sources that those name.
struct Rig {
    guarded: Guarded,
    settings: Scratch,
    store: Store,
    site: Site,
}

impl Rig {
    fn start() -> Self {
        let store = Store::in_process();
        for name in ["a", "b", "c", "pay"] {
            store.put(&format!("top/{name}"), format!("source of {name}\n"));
        }
        let site = Site::start(Manners::Good);
        site.put("page", "page\n");
        let settings = Scratch::default();
        let text = SETTINGS.replace("ENDPOINT", store.endpoint());
        let file = settings.write("data.yaml", text.replace("SITE", &format!("'{}'", host(&site))));
        let variables = [
            ("MIRAGE_CONFIG", file.to_str().unwrap()),
            ("KEY", KEY),
            ("NEW_KEY", "another-key"),
            ("BOSS", "key-of-boss"),
            ("JOB", "key-of-job"),
            ("HMAC", "a-signing-secret-of-thirty-two-bytes"),
            ("LAKE_ID", ACCESS_KEY),
            ("LAKE_SECRET", SECRET_KEY),
        ];
        Self { guarded: Guarded::with_variables("{}", &variables), settings, store, site }
    }

    /// Edits the settings, and restarts the data plane.
    fn edit(&self, old: &str, new: &str) {
        let text = self.settings.text("data.yaml").unwrap();
        assert!(text.contains(old), "{old}");
        self.settings.write("data.yaml", text.replacen(old, new, 1));
        self.guarded.mirage.restart();
    }

    /// Runs `mirage ARGUMENTS` with the tenant's key.
    fn cli(&self, arguments: &[&str]) -> Output {
        self.guarded.cli(KEY, arguments)
    }

    /// Has the tenant make `w` with changes of each kind staged on the connection, and its fork `f`.
    fn stage(&self) {
        self.cli(&["mount", "connection:lake@write#cached:/m", "--name", "w"]).ok();
        let script = "cd /m; ls; cat pay; echo staged > new; echo more >> a; mv b moved; rm c";
        self.cli(&["exec", "w", &format!("{script}; cd /")]).ok();
        self.cli(&["fork", "w", "--name", "f"]).ok();
    }

    /// What [`Rig::stage`] has staged is still there, is not published, and can be dropped.
    fn assert_stuck(&self, name: &str, cause: &str) {
        let before = self.store.get_all("");
        assert!(self.cli(&["sync", name]).failed().contains(cause));
        assert!(self.cli(&["sync", name, "--ours"]).failed().contains(cause));
        assert_eq!(self.store.get_all(""), before);
        self.cli(&["exec", name, "echo x > /m/other"]).refused(cause);
        self.cli(&["presign", name, "/m/other", "--write"]).refused(cause);
        let staged = ["changed /m/a", "deleted /m/c", "moved /m/moved", "added /m/new"];
        assert_eq!(self.guarded.mirage.workspace(name).status(), staged);
        self.cli(&["kill", name]).refused("unsynced");
    }

    fn assert_exports_and_resets(&self, name: &str) {
        let archive = self.cli(&["snapshot", "export", name, "-"]).ok();
        for content in ["staged\n", "source of a\nmore\n", "source of b\n"] {
            assert!(archive.contains(content), "{content}");
        }
        self.cli(&["reset", name]).ok();
        self.cli(&["kill", name]).ok();
    }
}

fn host(site: &Site) -> &str {
    site.url().trim_start_matches("http://")
}

#[test]
fn tokens_die_with_the_key_that_minted_them() {
    for (old, new) in [("name: ci", "name: other"), ("{env: KEY}", "{env: NEW_KEY}")] {
        let rig = Rig::start();
        rig.stage();
        let child = rig.guarded.mint(KEY, &["--rights", "read,write,exec,publish"]);
        let grandchild = rig.guarded.mint(&child, &[]);
        let unrelated = rig.guarded.token("acme", &[]);
        rig.guarded.mirage.restart();
        rig.guarded.cli(&grandchild, &["status", "w"]).ok();
        rig.edit(old, new);
        for token in [&child, &grandchild] {
            for call in [&["fork", "w"][..], &["sync", "w"], &["presign", "w", "/m/pay"]] {
                rig.guarded.cli(token, call).refused("removed or replaced");
            }
        }
        rig.guarded.cli(&unrelated, &["status", "w"]).ok();
    }
}

#[test]
fn tokens_are_narrowed_with_the_key_that_minted_them() {
    let rig = Rig::start();
    rig.stage();
    let token = rig.guarded.mint(KEY, &["--rights", "read,write,exec,publish"]);
    let admin = rig.guarded.mint("key-of-boss", &["--rights", "admin"]);
    rig.edit("[read, write, exec, publish]", "[read]");
    rig.guarded.cli(&token, &["sync", "w"]).refused("lacks the right 'publish'");
    rig.guarded.cli(&token, &["fork", "w"]).refused("lacks the right 'write'");
    rig.guarded.cli(&token, &["snapshot", "export", "w", "-"]).ok();
    rig.edit("[admin]", "[read]");
    rig.guarded.cli(&admin, &["status", "w"]).refused("no such workspace");
    rig.guarded.cli(&admin, &["workspace", "ls"]).ok();
    rig.edit("tenant: acme", "tenant: other");
    rig.guarded.cli(&token, &["status", "w"]).refused("another tenant");
}

#[test]
fn a_key_that_loses_a_workspace_loses_its_forks_and_so_do_its_tokens() {
    let rig = Rig::start();
    for name in ["w", "v"] {
        rig.cli(&["mount", "memory:/m", "--name", name]).ok();
    }
    let inheriting = rig.guarded.mint("key-of-job", &[]);
    let naming = rig.guarded.mint("key-of-job", &["--workspace", "w", "--workspace", "v"]);
    rig.guarded.cli(&naming, &["fork", "w", "--name", "of-w"]).ok();
    rig.guarded.cli(&naming, &["fork", "of-w", "--name", "deeper"]).ok();
    rig.guarded.cli(&naming, &["fork", "v", "--name", "of-v"]).ok();
    rig.edit("[w, v]", "[v]");
    rig.guarded.cli(&inheriting, &["status", "w"]).refused("no such workspace");
    rig.guarded.cli(&inheriting, &["status", "v"]).ok();
    for token in ["key-of-job", &naming] {
        for lost in ["w", "of-w", "deeper"] {
            rig.guarded.cli(token, &["status", lost]).refused("no such workspace");
        }
        rig.guarded.cli(token, &["status", "of-v"]).ok();
    }
}

#[test]
fn tokens_die_with_the_subject_that_minted_them() {
    let rig = Rig::start();
    let claims = json!({"iss": "here", "aud": "mirage", "sub": "pod:1", "exp": 99_999_999_999_u64});
    let key = EncodingKey::from_secret(b"a-signing-secret-of-thirty-two-bytes").unwrap();
    let jwt = jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap();
    let token = rig.guarded.mint(&jwt, &[]);
    rig.edit("'pod:*'", "'pod:1'");
    rig.guarded.cli(&token, &["workspace", "ls"]).ok();
    rig.edit("'pod:1'", "'pod:2'");
    rig.guarded.cli(&token, &["workspace", "ls"]).refused("removed or replaced");
}

#[test]
fn a_presigned_url_expires_with_its_token() {
    let rig = Rig::start();
    rig.stage();
    let token = rig.guarded.mint(KEY, &["--expires", "600"]);
    let url = rig.guarded.cli(&token, &["presign", "w", "/m/pay"]).ok();
    let seconds = url.split("X-Amz-Expires=").nth(1).unwrap().split('&').next().unwrap();
    assert!(seconds.parse::<u32>().unwrap() <= 600, "{seconds}");
}

#[test]
fn a_withdrawn_grant_closes_the_mount_and_keeps_what_is_staged() {
    let rig = Rig::start();
    rig.stage();
    let for_tenant = |tenant| ["mount", "connection:lake:/m", "--tenant", tenant, "--name", tenant];
    rig.guarded.cli(ADMIN_TOKEN, &for_tenant("acme")).ok();
    rig.guarded.cli(ADMIN_TOKEN, &for_tenant("never-granted")).ok();
    rig.edit("tenants: [acme]", "tenants: []");
    let cause = "no longer granted";
    for name in ["w", "f", "acme"] {
        rig.cli(&["exec", name, "cat /m/pay"]).refused(cause);
        rig.cli(&["exec", name, "ls /m"]).refused(cause);
        rig.cli(&["presign", name, "/m/pay"]).refused(cause);
    }
    for name in ["w", "f"] {
        rig.assert_stuck(name, cause);
        rig.assert_exports_and_resets(name);
    }
    rig.guarded.cli(ADMIN_TOKEN, &["exec", "never-granted", "cat /m/pay"]).ok();
}

#[test]
fn a_connection_that_is_made_read_only_publishes_nothing() {
    let rig = Rig::start();
    rig.stage();
    rig.store.put("top/script", "echo ran\n");
    rig.cli(&["mount", "connection:lake@exec:/m", "--name", "x"]).ok();
    rig.cli(&["exec", "x", "chmod +x /m/script; /m/script"]).ok();
    rig.edit("mode: exec", "mode: read");
    rig.cli(&["exec", "x", "/m/script"]).refused("exec");
    assert_eq!(rig.cli(&["exec", "w", "cat /m/pay /m/new"]).ok(), "source of pay\nstaged\n");
    assert!(rig.cli(&["diff", "w"]).ok().contains("+more"));
    rig.assert_stuck("f", "read-only");
    rig.assert_exports_and_resets("f");
    rig.edit("mode: read", "mode: write");
    rig.cli(&["sync", "w"]).ok();
    assert_eq!(rig.store.text("top/moved").unwrap(), "source of b\n");
}

#[test]
fn what_is_staged_outlasts_its_connection_and_is_not_expired() {
    let rig = Rig::start();
    rig.stage();
    rig.cli(&["mount", "connection:lake:/m", "--name", "clean"]).ok();
    rig.edit("  lake:", "  pond:");
    rig.assert_stuck("w", "has been removed");
    rig.cli(&["snapshot", "export", "w", "-"]).refused("has been removed");
    rig.cli(&["reset", "w", "/m/moved"]).ok();
    assert!(rig.cli(&["snapshot", "export", "w", "-"]).ok().contains("source of a\nmore\n"));
    rig.edit("tenants: {}", "tenants: {acme: {idle_expiry: 0.01}}");
    rig.guarded.cli(ADMIN_TOKEN, &["gc"]).ok();
    rig.cli(&["status", "clean"]).refused("no such workspace");
    assert!(rig.cli(&["status", "f"]).ok().contains("/m/new"));
}

#[test]
fn a_change_that_was_staged_before_a_rule_is_not_published() {
    let rig = Rig::start();
    rig.stage();
    rig.cli(&["exec", "w", "cat /m/moved; echo fine > /m/fine"]).ok();
    rig.edit("hide: []", "hide: [a, b, c]\n    read_only: [new]");
    for path in ["/m", "/m/a", "/m/c", "/m/moved"] {
        let diff = rig.cli(&["diff", "w", path]);
        diff.refused("a path rule hides");
        assert!(!diff.text().contains("source of"), "{diff}");
    }
    rig.cli(&["exec", "w", "cat /m/moved"]).refused("a path rule hides");
    let mut expected = rig.store.get_all("");
    expected.insert("top/fine".into(), "fine\n".into());
    assert!(rig.cli(&["sync", "w"]).failed().contains("a path rule"));
    assert_eq!(rig.store.get_all(""), expected);
    assert_eq!(rig.guarded.mirage.workspace("w").status().len(), 4);
    rig.cli(&["reset", "w", "/m/moved"]).ok();
    assert!(rig.cli(&["snapshot", "export", "w", "-"]).ok().contains("staged\n"));
    // The delete of `c` was dropped with the write that it waited for.
    rig.cli(&["reset", "w", "/m/a", "/m/new"]).ok();
    rig.cli(&["kill", "w"]).ok();
}

#[test]
fn each_tenant_has_its_own_directories_and_loses_those_taken_away() {
    let rig = Rig::start();
    let files = rig.guarded.mirage.files();
    for name in ["kept/a", "taken/a"] {
        files.write(name, "one\n");
    }
    rig.cli(&["mount", "./kept@write:/kept", "./taken@write:/taken", "--name", "w"]).ok();
    rig.cli(&["exec", "w", "echo two | tee /kept/b /taken/b"]).ok();
    let by_operator = ["mount", "./taken:/taken", "--tenant", "acme", "--name", "given"];
    rig.guarded.cli(ADMIN_TOKEN, &by_operator).ok();
    let kept = files.path().join("kept");
    rig.edit("tenants: {}", &format!("tenants: {{acme: {{allow_local: [{}]}}}}", kept.display()));
    rig.cli(&["mount", "./taken:/taken"]).refused("--allow-local");
    rig.guarded.cli(&rig.guarded.token("other", &[]), &["mount", "./taken:/taken"]).ok();
    rig.cli(&["exec", "w", "cat /taken/a"]).refused("no longer under");
    rig.cli(&["exec", "given", "cat /taken/a"]).ok();
    assert!(rig.cli(&["sync", "w"]).failed().contains("no longer under"));
    assert!(fs::exists(kept.join("b")).unwrap());
    assert_eq!(files.text("taken/b"), None);
    let archive = rig.cli(&["snapshot", "export", "w", "-"]);
    let mut import = rig.guarded.mirage.command(&["snapshot", "import", "-", "--name", "rescued"]);
    output(&mut import, &archive.stdout).ok();
    rig.guarded.mirage.workspace("rescued").sync().ok();
    assert_eq!(files.text("taken/b").unwrap(), "two\n");
}

#[test]
fn a_host_that_is_no_longer_allowed_is_not_reached() {
    let rig = Rig::start();
    let host = host(&rig.site);
    let fetch = format!("curl -sS {}/page", rig.site.url());
    rig.cli(&["mount", "memory:/m", "--allow-host", host, "--name", "w"]).ok();
    rig.guarded.mirage.mount(&["memory:/m", "--allow-host", host, "--name", "operators"]);
    assert_eq!(rig.cli(&["exec", "w", &fetch]).ok(), "page\n");
    rig.edit(&format!("['{host}']"), "[]");
    let fetched = rig.cli(&["exec", "w", &fetch]);
    fetched.refused("allow");
    assert_eq!(fetched.text(), "");
    assert_eq!(rig.guarded.mirage.workspace("operators").exec(&fetch).ok(), "page\n");
}
