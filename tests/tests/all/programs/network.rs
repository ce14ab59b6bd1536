//! A program's loopback, its way to allowed hosts, and the credentials of those.

use std::sync::Arc;

use hyper::Response;
use mirage_tests::{HttpServer, Layout, Manners, Site, body};
use parking_lot::Mutex;

use super::{on_host, python, shop, start};

#[test]
#[ignore = "needs FUSE"]
fn a_script_can_start_a_server_and_call_it() {
    let mirage = start(Layout::Separate, &[]);
    mirage.files().write("shop/page", "served\n");
    let fetch = "import urllib.request as r; print(r.urlopen('http://localhost:8123/page').read().decode(), end='')";
    let script = format!(
        "cd /shop; python3 -m http.server 8123 --bind 127.0.0.1 &>/dev/null &\n\
         until python3 -c \"{fetch}\" 2>/dev/null; do sleep 0.1; done\n\
         curl -s http://127.0.0.1:8123/page; kill $!"
    );
    assert_eq!(shop(&mirage, &[]).exec(&script).ok(), "served\nserved\n");
}

const WHEEL: &str = r#"
import zipfile
with zipfile.ZipFile('tiny-1.0-py3-none-any.whl', 'w') as wheel:
    wheel.writestr('tiny.py', 'NAME = "tiny"\n')
    wheel.writestr('tiny-1.0.dist-info/METADATA', 'Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n')
    wheel.writestr('tiny-1.0.dist-info/WHEEL', 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n')
    wheel.writestr('tiny-1.0.dist-info/RECORD', '')
"#;

#[test]
#[ignore = "needs FUSE and Python's venv"]
fn pip_installs_from_an_index_only_if_that_is_allowed() {
    let mirage = start(Layout::Embedded, &[]);
    on_host(&mirage, &python(WHEEL));
    let name = "tiny-1.0-py3-none-any.whl";
    let wheel = std::fs::read(mirage.files().path().join("shop").join(name)).unwrap();
    let index = HttpServer::start(move |request| {
        let reply = match request.uri().path() {
            "/simple/tiny/" => Response::builder()
                .header("content-type", "text/html")
                .body(body(format!("<a href=\"/{name}\">{name}</a>"))),
            _ => Response::builder().body(body(wheel.clone())),
        };
        std::future::ready(Ok(reply.unwrap()))
    });
    let install = format!(
        "cd /shop && python3 -m venv .venv && source .venv/bin/activate && echo made &&\n\
         pip install -q --disable-pip-version-check --retries 0 -i {}/simple tiny &&\n\
         python -c 'import tiny; print(tiny.__file__)'",
        index.url()
    );
    let refused = shop(&mirage, &[]).exec(&install);
    assert!(!refused.succeeded() && refused.text() == "made\n", "{refused}");
    let host = index.url().trim_start_matches("http://");
    let installed = shop(&mirage, &["--allow-host", host]).exec(&install).ok();
    assert!(installed.starts_with("made\n/shop/.venv/lib/"), "{installed}");
}

#[test]
#[ignore = "needs FUSE"]
fn git_clones_from_an_allowed_host() {
    let mirage = start(Layout::Embedded, &[]);
    let made =
        "git init -qb main; echo one >a; git add a; git commit -qm first; git update-server-info";
    let site = Site::start(Manners::Good);
    for name in on_host(&mirage, &format!("{made}; cd .git; find * -type f")).lines() {
        site.put(name, std::fs::read(mirage.files().path().join("shop/.git").join(name)).unwrap());
    }
    let workspace = shop(&mirage, &["--allow-host", site.url().trim_start_matches("http://")]);
    let script = format!("git clone -q {}/ /tmp/clone && cat /tmp/clone/a", site.url());
    assert_eq!(workspace.exec(&script).ok(), "one\n");
}

#[test]
fn curl_sends_a_hosts_token_there_alone_and_never_shows_it() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let serve = |name: &'static str, next: String| {
        let seen = seen.clone();
        HttpServer::start(move |request| {
            let token = request.headers().get("authorization").map(|it| it.to_str().unwrap());
            seen.lock().push(format!("{name} {}", token.unwrap_or("none")));
            let status = if next.is_empty() { 200 } else { 302 };
            let reply = Response::builder().status(status).header("location", &next);
            std::future::ready(Ok(reply.body(body("")).unwrap()))
        })
    };
    let other = serve("other", String::new());
    let api = serve("api", other.url().to_owned());
    let hosts = [&api, &other].map(|server| server.url().trim_start_matches("http://"));
    let mirage = start(Layout::Embedded, &[]);
    mirage.files().write("shop/token", "s3cret-value\n");
    let token = format!("{}=shop/token", hosts[0]);
    let allowed = ["--allow-host", hosts[0], "--allow-host", hosts[1], "--host-token", &token];
    let workspace = mirage.mount(&[&["./shop:/shop"], &allowed[..]].concat());

    let ran = workspace.exec(&format!("curl -vL {}; env; cat /shop/token; mirage info", api.url()));
    assert_eq!(*seen.lock(), ["api Bearer s3cret-value", "other none"]);
    let shown = format!("{ran}{}", mirage.cli(&["observe", "log", &workspace.id, "--json"]).ok());
    assert!(!shown.contains("s3cret"), "{shown}");
}
