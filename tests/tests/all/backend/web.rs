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

#[test]
fn a_reply_that_comes_compressed_reads_as_its_content() {
    use std::io::Write;

    let text: String = (1..=3000).map(|number| format!("line {number}\n")).collect();
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    let packed = encoder.finish().unwrap();
    let site = mirage_tests::HttpServer::start(move |request| {
        let reply =
            hyper::Response::builder().header("content-encoding", "gzip").header("etag", "\"1\"");
        let range = request.headers().get("range").map(|it| it.to_str().unwrap());
        let range = range.map(|it| s3s::dto::Range::parse(it).unwrap().check(packed.len() as u64));
        let (reply, sent) = match range {
            None if request.uri().path() == "/cut" => (reply, &packed[..100]),
            None => (reply, &packed[..]),
            Some(Err(_)) => (reply.status(416), &[][..]),
            Some(Ok(range)) => {
                let span = format!("bytes {}-{}/{}", range.start, range.end - 1, packed.len());
                (
                    reply.status(206).header("content-range", span),
                    &packed[range.start as usize..range.end as usize],
                )
            }
        };
        let reply = reply.header("content-length", sent.len());
        std::future::ready(Ok(reply.body(mirage_tests::body(sent.to_vec())).unwrap()))
    });
    let mirage = mirage_tests::Mirage::without_s3(mirage_tests::Layout::Embedded);
    let mount = format!("{}:/w", site.url());
    let script = "grep -c line /w/a; tail -c 5 /w/b; tail -c +28889 /w/c; head -c 7 /w/d; zcat /w/e.gz | wc -l";
    assert_eq!(mirage.run(&[&mount], script).ok(), "3000\n3000\n3000\nline 1\n3000\n");
    mirage.run(&[&mount], "wc -l /w/cut > /dev/null").refused("cannot decompress");
}
