//! `curl` and `wget`, against a server on loopback.

use http_body_util::BodyExt;
use hyper::Response;
use mirage_tests::{HttpServer, Layout, Mirage, body};

/// Answers with the status that the path names, and with what it was sent.
fn echo() -> HttpServer {
    HttpServer::start(|request| async move {
        let (head, content) = request.into_parts();
        let content = content.collect().await.unwrap().to_bytes();
        let text = format!("{} {} {}\n", head.method, head.uri, content.escape_ascii());
        let response = Response::builder().status(head.uri.path()[1..].parse().unwrap_or(200));
        Ok(response.header("location", "/moved").body(body(text)).unwrap())
    })
}

fn address(server: &HttpServer) -> &str {
    server.url().trim_start_matches("http://")
}

#[test]
fn the_network_is_off_until_a_host_is_allowed() {
    let (server, mirage) = (echo(), Mirage::without_s3(Layout::Embedded));
    let workspace = mirage.mount(&["memory:/m"]);
    for command in ["curl", "wget -O-"] {
        workspace.exec(&format!("{command} {}", server.url())).refused("--allow-host");
    }
}

#[test]
fn an_allowed_host_is_reached_without_the_proxy_of_the_host() {
    let (server, proxy) = (echo(), echo());
    let variables = [("http_proxy", proxy.url()), ("no_proxy", ""), ("NO_PROXY", "")];
    let mirage = Mirage::with_variables(Layout::Embedded, proxy.url(), &variables);
    let workspace = mirage.mount(&["memory:/m", "--allow-host", address(&server)]);
    for (script, expected) in [
        ("curl -s -d a=1 --data-urlencode 'b=c d' $U/form", "POST /form a=1&b=c+d\n"),
        ("curl -sG -d a=1 $U/", "GET /?a=1 \n"),
        ("echo x | curl -sL -T - $U/307", "PUT /moved x\\n\n"),
        ("curl -sL -d a -w '%{num_redirects}' $U/302", "GET /moved \n1"),
        ("curl -sf -o f -w '%{http_code} ' $U/404; echo $?; ls", "404 22\n"),
        (
            "curl -sO $U/a; wget -q $U/a; wget -q $U/500; echo $?; cat a a.1",
            "8\nGET /a \nGET /a \n",
        ),
    ] {
        let output = workspace.exec(&format!("cd /m; U={}; {script}", server.url()));
        assert_eq!(output.ok(), expected, "{script}");
    }
}
