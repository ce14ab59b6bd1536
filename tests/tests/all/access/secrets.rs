//! Secrets stay where they were put.

use std::path::Path;

use bstr::ByteSlice;
use mirage_tests::{
    ACCESS_KEY, ADMIN_TOKEN, Collector, Fault, Guarded, Manners, Proxy, SECRET_KEY, SERVICE_TOKEN,
    Site, Store, eventually, output,
};

const HEADER: &str = "planted-header-value";
const PASSWORD: &str = "planted-password";
const WRONG: &str = "planted-wrong-token";

/// The content of every file below a directory.
pub fn stored(path: &Path) -> Vec<u8> {
    match path.read_dir() {
        Ok(entries) => entries.flatten().flat_map(|entry| stored(&entry.path())).collect(),
        Err(_) => std::fs::read(path).unwrap_or_default(),
    }
}

#[test]
fn no_secret_shows_in_a_reply_a_log_a_trace_the_journal_an_export_or_the_store() {
    let store = Store::in_process();
    let site = Site::start(Manners::Good);
    let collector = Collector::start("grpc");
    let proxy = Proxy::start(store.endpoint());
    store.put("a", "one\n");
    site.put("page", "web\n");
    let configuration = format!(
        "auth: {{keys: [{{name: ops, password: {{env: OPS}}, rights: [admin]}}]}}\n\
         connections:\n\
         \x20 lake: {{source: 's3://data', endpoint: '{0}', mode: write, tenants: [a], \
                      access_key_id: {{env: LAKE_ID}}, secret_access_key: {{env: LAKE_SECRET}}}}\n\
         \x20 stale: {{source: 's3://data', endpoint: '{0}', tenants: [a], \
                      access_key_id: {{env: LAKE_ID}}, secret_access_key: {{env: OPS}}}}\n\
         \x20 web: {{source: '{1}', tenants: [a], secret_headers: {{x-key: {{env: WEB}}}}}}\n",
        proxy.endpoint(),
        site.url()
    );
    let own = [
        ("LAKE_ID", ACCESS_KEY),
        ("LAKE_SECRET", SECRET_KEY),
        ("WEB", HEADER),
        ("OPS", PASSWORD),
        ("MIRAGE_LOG", "trace"),
    ];
    let guarded =
        Guarded::with_variables(&configuration, &[&own[..], &collector.variables()].concat());
    let token =
        guarded.mint(ADMIN_TOKEN, &["--tenant", "a", "--rights", "read,write,exec,publish"]);
    let mut replies = String::new();
    let mut call = |token: &str, succeeds: bool, arguments: &[&str]| {
        let reply = guarded.cli(token, arguments);
        assert_eq!(reply.succeeded(), succeeds, "{reply}");
        replies += &(reply.text() + &reply.stderr);
    };
    call(
        &token,
        true,
        &["mount", "connection:lake@write:/s3", "connection:web:/web", "--name", "w"],
    );
    call(&token, false, &["mount", "connection:stale:/s3"]);
    let script = "env; set; mount; jq -n env; awk 'BEGIN { for (k in ENVIRON) print ENVIRON[k] }'; cat /web/page /s3/a > /s3/b";
    call(&token, true, &["exec", "w", script]);
    call(&token, false, &["exec", "w", "cat /proc/self/environ /web/absent"]);
    call(&token, true, &["snapshot", "export", "w", "-"]);
    call(&token, true, &["presign", "w", "/s3/a"]);
    proxy.inject_next(1, Fault::SlowDown, |exchange| exchange.is_write());
    call(&token, true, &["sync", "w"]);
    call(&token, false, &["token", "revoke", &token]);
    call(WRONG, false, &["exec", "w", "true"]);
    call(SERVICE_TOKEN, false, &["status", "w"]);
    for report in [
        &["workspace", "ls"][..],
        &["token", "ls"],
        &["observe", "status"],
        &["observe", "log", "w"],
        &["observe", "log", "--server"],
    ] {
        call(ADMIN_TOKEN, true, &[report, &["--json"]].concat());
    }
    let mut basic = guarded.mirage.command(&["exec", "w", "basename last"]);
    output(
        basic.env_remove("MIRAGE_TOKEN").env("MIRAGE_USER", "ops").env("MIRAGE_PASSWORD", PASSWORD),
        b"",
    )
    .ok();
    eventually("the last trace is in", || {
        collector.received().spans.iter().any(|span| span.name == "basename")
    });

    let encoded = data_encoding::BASE64.encode(format!("ops:{PASSWORD}").as_bytes());
    for (place, text, sample) in [
        ("a reply", replies.into_bytes(), "/s3/b"),
        ("a log", guarded.mirage.log().into_bytes(), "Exec"),
        ("a trace", collector.received().dump.into_bytes(), "PutObject"),
        ("the store", stored(guarded.mirage.database_directory()), "web\n"),
    ] {
        assert!(text.contains_str(sample), "{place} was not seen");
        for secret in
            [SECRET_KEY, HEADER, PASSWORD, &encoded, WRONG, ADMIN_TOKEN, SERVICE_TOKEN, &token]
        {
            assert!(!text.contains_str(secret), "{secret} is in {place}");
        }
    }
}
