//! Web servers: configured headers, redirects, and what they cannot do.

use std::future::ready;

use futures::TryStreamExt;
use hyper::Response;
use mirage_backend::{Backend, Expect, ListOptions, Outcome};
use mirage_tests::{HttpServer, Manners, block_on, body, isolated};
use mirage_types::{Access, Errno, Range, Result};

use super::source::{Source, open, put};

fn text(backend: &dyn Backend, key: &str) -> Result<String> {
    block_on(async {
        let (_, body) = backend.read(key, Range::ALL, None).await?;
        Ok(String::from_utf8(body.try_collect::<Vec<_>>().await?.concat()).unwrap())
    })
}

/// Redirects `/away` to `elsewhere` and `/loop` to itself. Any other file holds the request's key.
fn server(elsewhere: String) -> HttpServer {
    HttpServer::start(move |request| {
        let redirect = |target| Response::builder().status(302).header("location", target);
        let key = request.headers().get("x-api-key").map_or("none", |key| key.to_str().unwrap());
        let reply = match request.uri().path() {
            "/away" => redirect(elsewhere.as_str()),
            "/loop" => redirect("loop"),
            "/near" => redirect("key"),
            _ => Response::builder(),
        };
        ready(Ok(reply.body(body(key.to_owned())).unwrap()))
    })
}

#[test]
fn configured_headers_go_only_to_their_origin() {
    isolated(|| {
        let other = server(String::new());
        let own = server(format!("{}/key", other.url()));
        let headers = [("X-Api-Key".to_owned(), "sesame".to_owned())].into();
        let backend = open(own.url(), &Access { headers, ..Access::default() });
        let texts = ["key", "near", "away"].map(|key| text(&*backend, key).unwrap());
        assert_eq!(texts, ["sesame", "sesame", "none"]);
        assert_eq!(text(&*backend, "loop").unwrap_err().errno(), Errno::Loop);
    });
}

#[test]
fn listing_and_publishing_are_refused() {
    let source = Source::web(Manners::Good);
    let listed = block_on(source.backend.walk("", ListOptions::default()).try_collect::<Vec<_>>());
    assert_eq!(listed.unwrap_err().errno(), Errno::Unsupported);
    let outcome = source.publish(put("a", "one", Expect::Anything));
    assert_eq!(outcome, Outcome::Failed(Errno::ReadOnly.into()));
}
