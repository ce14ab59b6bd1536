//! Servers whose pages never end, and never bring anything new.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::TryStreamExt;
use hyper::Response;
use mirage_backend::ListOptions;
use mirage_tests::{HttpServer, Layout, Mirage, block_on, body, closed_endpoint, isolated};

use super::source::{at, open};

/// Answers each request with the page for its number.
fn serve(page: fn(u64) -> String) -> HttpServer {
    let requests = AtomicU64::new(0);
    HttpServer::start(move |_| {
        let page = page(requests.fetch_add(1, Relaxed));
        async move { Ok(Response::new(body(page))) }
    })
}

#[test]
fn a_bucket_that_lists_the_same_key_for_ever_fails() {
    let server = serve(|number| {
        format!(
            "<ListBucketResult><IsTruncated>true</IsTruncated>\
             <NextContinuationToken>{number}</NextContinuationToken>\
             <Contents><Key>a</Key><Size>0</Size></Contents></ListBucketResult>"
        )
    });
    let mirage = Mirage::start(Layout::Embedded, server.url());
    let ran = mirage.cli(&["run", "--timeout", "90", "-m", "s3://data:/s", "ls /s"]);
    assert!(ran.failed().contains("nothing new"), "{ran}");
}

#[test]
fn a_service_that_sends_empty_pages_for_ever_fails() {
    let server = serve(|number| {
        let next = serde_json::json!({ "next_cursor": number.to_string() });
        serde_json::json!({ "ok": true, "members": [], "response_metadata": next }).to_string()
    });
    let variables = [("SLACK_API_URL", server.url()), ("SLACK_TOKEN", "planted-token")];
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &variables);
    let ran = mirage.cli(&["run", "--timeout", "90", "-m", "slack://:/s", "cat /s/users.jsonl"]);
    assert!(ran.failed().contains("nothing new"), "{ran}");
}

#[test]
fn a_bucket_that_ignores_where_a_listing_is_to_start_fails() {
    let server = serve(|number| {
        format!(
            "<ListBucketResult><IsTruncated>true</IsTruncated>\
             <NextContinuationToken>{number}</NextContinuationToken>\
             <Contents><Key>a/b/c/d</Key><Size>0</Size></Contents></ListBucketResult>"
        )
    });
    isolated(|| {
        let walk = open("s3://data", &at(server.url())).walk("", ListOptions::to_depth(Some(2)));
        let error = block_on(walk.try_collect::<Vec<_>>()).unwrap_err();
        assert!(error.to_string().contains("asked to pass over"), "{error}");
    });
}
