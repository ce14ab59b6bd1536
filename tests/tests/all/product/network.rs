//! `curl` and `wget`, against a server on loopback.

use http_body_util::BodyExt;
use hyper::Response;
use mirage_tests::{Authority, HttpServer, Layout, Mirage, Process, body, closed_endpoint};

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
    let server = echo();
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/m"]);
    for command in ["curl", "wget -O-"] {
        workspace.exec(&format!("{command} {}", server.url())).refused("--allow-host");
    }
}

#[test]
fn an_allowed_host_is_reached_without_the_proxy_of_the_host() {
    let server = echo();
    let proxy = echo();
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

#[test]
fn https_needs_a_trusted_certificate_for_the_host() {
    let trusted = Authority::default();
    let other = Authority::default();
    let variables = [("SSL_CERT_FILE", &*trusted.certificate())];
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &variables);
    for ([certificate, key], expected) in [
        (trusted.issue(&["127.0.0.1"]), "404 0\n8\n404\n"),
        (trusted.issue(&["other.example"]), "000 60\n5\n404\n"),
        (other.issue(&["127.0.0.1"]), "000 60\n5\n404\n"),
    ] {
        // Any HTTPS server would do.
        let mut serve = mirage.command(&["mcp", "-m", "memory:/m", "--listen", "127.0.0.1:0"]);
        serve.args(["--tls-cert", &certificate, "--tls-key", &key]);
        let (_server, url) = Process::serve(&mut serve, "listening on https://").unwrap();
        let host = url.trim_end_matches("/mcp");
        let script = "curl -sw '%{http_code} ' $1; echo $?; wget -qO- $1; echo $?; \
                      curl -skw '%{http_code}\\n' $1";
        let ran = mirage.cli(&["run", "--allow-host", host, script, &format!("https://{host}/")]);
        assert_eq!(ran.ok(), expected);
    }
}
