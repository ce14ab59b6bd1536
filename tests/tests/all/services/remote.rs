//! A server over HTTP that wants a token: from a file, or from OAuth.

use std::{collections::HashMap, process::Stdio, sync::Arc};

use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming};
use mirage_tests::{Body, HttpServer, Layout, Mirage, Process, body, send};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::add;

#[derive(Default)]
struct State {
    /// The number in the only tokens that are good. Each refresh token works once.
    generation: u32,
    is_revoked: bool,
    lifetime: u32,
    calls: u32,
    /// It makes a call, and then answers as if it had forgotten the session.
    is_forgetful: bool,
}

fn reply(status: u16, content: Value) -> Response<Body> {
    let reply = Response::builder().status(status).header("content-type", "application/json");
    let reply = reply.header("mcp-session-id", "only");
    reply.body(body(content.to_string())).unwrap()
}

fn issue(state: &mut State, form: &HashMap<String, String>) -> Response<Body> {
    let is_good = match form["grant_type"].as_str() {
        "authorization_code" => form["code"] == "granted" && form.contains_key("code_verifier"),
        _ => form["refresh_token"] == format!("refresh-{}", state.generation),
    };
    if !is_good {
        return reply(400, json!({ "error": "invalid_grant" }));
    }
    state.generation += 1;
    state.is_revoked = false;
    let [access, refresh] =
        ["access", "refresh"].map(|kind| format!("{kind}-{}", state.generation));
    reply(
        200,
        json!({ "access_token": access, "token_type": "Bearer", "expires_in": state.lifetime, "refresh_token": refresh }),
    )
}

fn serve(state: &mut State, message: &Value) -> Response<Body> {
    let result = match message["method"].as_str() {
        Some("initialize") => {
            json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": { "name": "t", "version": "1" } })
        }
        Some("tools/list") => {
            json!({ "tools": [{ "name": "count", "inputSchema": { "type": "object" } }] })
        }
        Some("tools/call") => {
            state.calls += 1;
            if state.is_forgetful {
                return reply(404, Value::Null);
            }
            json!({ "content": [{ "type": "text", "text": state.calls.to_string() }] })
        }
        _ => return Response::builder().status(202).body(body("")).unwrap(),
    };
    reply(200, json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
}

fn start() -> (HttpServer, Arc<Mutex<State>>) {
    let state = Arc::new(Mutex::new(State { lifetime: 3600, ..State::default() }));
    let shared = state.clone();
    let server = HttpServer::start(move |request: Request<Incoming>| {
        let state = shared.clone();
        async move {
            let (head, content) = request.into_parts();
            let content = content.collect().await.unwrap().to_bytes();
            let message: Value = serde_json::from_slice(&content).unwrap_or_default();
            let header = |name| head.headers.get(name).map_or("", |it| it.to_str().unwrap());
            let base = format!("http://{}", header("host"));
            let state = &mut *state.lock();
            let is_signed_in = header("authorization")
                == format!("Bearer access-{}", state.generation)
                && !state.is_revoked;
            Ok(match head.uri.path() {
                "/resource" => reply(
                    200,
                    json!({ "resource": format!("{base}/mcp"), "authorization_servers": [base] }),
                ),
                "/.well-known/oauth-authorization-server" => reply(
                    200,
                    json!({
                        "issuer": base, "authorization_endpoint": format!("{base}/authorize"),
                        "token_endpoint": format!("{base}/token"), "registration_endpoint": format!("{base}/register"),
                        "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"],
                    }),
                ),
                "/register" => reply(
                    201,
                    json!({ "client_id": "c1", "redirect_uris": message["redirect_uris"] }),
                ),
                "/token" => {
                    issue(state, &url::form_urlencoded::parse(&content).into_owned().collect())
                }
                "/mcp" if !is_signed_in => {
                    let challenge = format!("Bearer resource_metadata=\"{base}/resource\"");
                    Response::builder()
                        .status(401)
                        .header("www-authenticate", challenge)
                        .body(body(""))
                        .unwrap()
                }
                "/mcp" if head.method == "POST" => serve(state, &message),
                "/mcp" => reply(405, Value::Null),
                _ => reply(404, Value::Null),
            })
        }
    });
    (server, state)
}

#[test]
fn a_token_is_read_from_its_file_for_each_call() {
    let (server, state) = start();
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/m"]);
    let url = format!("{}/mcp", server.url());
    add(&workspace, "s", &["--url", &url]).refused("refuses the credential");
    mirage.files().write("key", "access-0");
    add(&workspace, "s", &["--url", &url, "--secret-file", "key"]).ok();
    workspace.exec("s count").ok();
    state.lock().generation = 1;
    // It was turned away, so it is no conflict.
    assert!(workspace.sync().failed().contains("refuses the credential"));
    mirage.files().write("key", "access-1");
    workspace.sync().ok();
    assert_eq!(state.lock().calls, 1);
}

#[test]
fn a_sign_in_is_refreshed_when_it_is_refused_or_old() {
    let (server, state) = start();
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/m"]);
    let url = format!("{}/mcp", server.url());
    let browser =
        mirage.files().write("browser", "#!/bin/sh\necho \"$1\" > page.new; mv page.new page\n");
    std::fs::set_permissions(&browser, std::os::unix::fs::PermissionsExt::from_mode(0o755))
        .unwrap();
    let mut command = mirage.command(&[
        "service",
        "add",
        &workspace.id,
        "s",
        "--url",
        &url,
        "--oauth",
        "--allow",
        "count",
    ]);
    let adding = Process::spawn(command.env("BROWSER", browser).stdin(Stdio::null()));
    mirage_tests::eventually("the browser opens", || mirage.files().text("page").is_some());
    let page = url::Url::parse(&mirage.files().text("page").unwrap()).unwrap();
    let query: HashMap<_, _> = page.query_pairs().collect();
    assert_eq!(query["resource"], url);
    send("GET", &format!("{}?code=granted&state={}", query["redirect_uri"], query["state"]), "");
    adding.output().ok();
    assert_eq!(workspace.exec("s count").ok(), "1\n");

    state.lock().lifetime = 2;
    state.lock().is_revoked = true;
    assert_eq!(workspace.exec("s count").ok(), "2\n");
    state.lock().lifetime = 3600;
    std::thread::sleep(std::time::Duration::from_secs(2));
    let before = state.lock().generation;
    assert_eq!(workspace.exec("for n in 1 2 3 4; do s count & done | wc -l").ok(), "4\n");
    assert_eq!(state.lock().generation, before + 1);

    state.lock().generation = 99;
    workspace.exec("s count").refused("mirage service login");
}

#[test]
fn a_call_is_not_repeated_for_a_session_that_seems_forgotten() {
    let (server, state) = start();
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/m"]);
    mirage.files().write("key", "access-0");
    add(&workspace, "s", &["--url", &format!("{}/mcp", server.url()), "--secret-file", "key"]).ok();
    workspace.exec("s count").ok();
    state.lock().is_forgetful = true;
    assert!(workspace.sync().failed().contains("its outcome is unknown"));
    assert_eq!(state.lock().calls, 1);
}
