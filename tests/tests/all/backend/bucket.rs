//! Buckets: keys that are no tree, and a network that fails.

use std::time::Duration;

use futures::StreamExt;
use mirage_backend::{
    Action,
    Expect::{Absent, Anything, Version},
    Outcome::{Done, Failed},
    Presign, Publication,
    conformance::LARGE,
};
use mirage_tests::{
    BUCKET, Exchange, Fault, Proxy, Store, block_on, closed_endpoint, eventually, isolated,
    samples::noise, send,
};
use mirage_types::{Errno, Range};

use super::source::{Origin, PREFIX, Source, at, change, open, put};

/// Defines each test for the in-process store and for MinIO.
macro_rules! on_both_stores {
    ($($name:ident,)*) => {
        mod s3 {
            $(#[test] fn $name() { super::on(super::Store::in_process, super::$name) })*
        }
        mod minio {
            $(#[test] #[ignore = "needs MinIO"] fn $name() { super::on(super::Store::minio, super::$name) })*
        }
    };
}

on_both_stores! {
    check_names_the_cause,
    a_lost_reply_does_not_repeat_the_write,
    a_lost_reply_to_any_step_of_an_upload_leaves_nothing_behind,
    slow_down_is_waited_out,
    a_cut_upload_leaves_the_old_object,
    a_dropped_upload_is_aborted,
    a_repeated_change_aborts_what_a_dead_process_left,
    a_cut_download_goes_on_in_the_same_version,
    a_replaced_object_keeps_its_type,
    presigned_urls_read_and_write,
    a_known_directory_is_looked_up_as_a_new_one_would_be,
}

fn on(store: fn() -> Store, test: fn(&Source, &Store, &Proxy)) {
    isolated(|| {
        let source = Source::s3(store());
        let Origin::Bucket(store, proxy) = &source.origin else { unreachable!() };
        test(&source, store, proxy);
    });
}

fn object(key: &str) -> String {
    format!("{PREFIX}/{key}")
}

fn a_known_directory_is_looked_up_as_a_new_one_would_be(source: &Source, store: &Store, _: &Proxy) {
    let agrees = |key: &str| {
        let fresh = open(&format!("s3://{BUCKET}/{PREFIX}"), &at(store.endpoint()));
        let plain = block_on(fresh.lookup(key)).unwrap();
        (0..3).for_each(|_| assert_eq!(source.lookup(key), plain, "{key}"));
    };
    let keys = ["stays", "a/goes", "shadowed", "crowded"];
    keys.iter().for_each(|key| source.put(&format!("{key}/f"), ""));
    keys.into_iter().for_each(agrees);
    assert!(matches!(source.publish(change("a/goes/f", Action::Delete, Anything)), Done(_)));
    source.put("shadowed", "a file");
    (0..20).for_each(|number| source.put(&format!("crowded-{number}"), ""));
    keys.into_iter().for_each(agrees);
}

fn check_names_the_cause(_: &Source, store: &Store, _: &Proxy) {
    let check = |location, endpoint| block_on(open(location, &at(endpoint)).check()).unwrap_err();
    assert_eq!(check("s3://missing", store.endpoint()).to_string(), "no such bucket 'missing'");
    let closed = closed_endpoint();
    let error = check("s3://data", &closed);
    assert!(error.errno() == Errno::Unreachable && error.to_string().contains(&closed), "{error}");
}

fn a_lost_reply_does_not_repeat_the_write(source: &Source, _: &Store, proxy: &Proxy) {
    source.put("old", "base");
    let version = source.version("old");
    for change in [
        put("new", "one", Absent),
        change(
            "copy",
            Action::Copy { from: "old".into(), version: version.clone(), size: 4 },
            Absent,
        ),
        put("old", "two", Version(version)),
        change("new", Action::Delete, Anything),
    ] {
        proxy.reset();
        proxy.inject_next(1, Fault::DropReply, Exchange::is_write);
        assert!(matches!(source.publish(change), Done(_)));
        assert_eq!(proxy.requests(Exchange::is_write).len(), 1);
    }
    assert_eq!(source.walk("", None), ["copy", "old"]);
    assert_eq!(source.holds("old").unwrap(), "two");
}

fn a_lost_reply_to_any_step_of_an_upload_leaves_nothing_behind(
    source: &Source,
    store: &Store,
    proxy: &Proxy,
) {
    let steps: [fn(&Exchange) -> bool; 3] = [
        |request| request.method == "POST" && !request.target.contains("uploadId"),
        |request| request.target.contains("partNumber=2"),
        |request| request.method == "POST" && request.target.contains("uploadId"),
    ];
    for (step, matches) in steps.into_iter().enumerate() {
        let key = step.to_string();
        let content = noise(step as u64, LARGE);
        proxy.inject_next(1, Fault::DropReply, matches);
        let outcome = source.publish(put(&key, content.clone(), Absent));
        assert_eq!(outcome, Done(Some(source.version(&key))));
        assert!(source.holds(&key).unwrap() == content);
        assert_eq!(store.uploads(&object(&key)), 0);
    }
}

fn slow_down_is_waited_out(source: &Source, _: &Store, proxy: &Proxy) {
    proxy.inject_next(2, Fault::SlowDown, Exchange::is_write);
    assert!(matches!(source.publish(put("a", "one", Absent)), Done(_)));
    proxy.inject_next(2, Fault::SlowDown, |_| true);
    assert_eq!(source.read("a", Range::ALL, None), Ok("one".into()));
    proxy.inject_next(2, Fault::SlowDown, |_| true);
    assert_eq!(source.walk("", None), ["a"]);
}

fn a_cut_upload_leaves_the_old_object(source: &Source, _: &Store, proxy: &Proxy) {
    source.put("a", "old");
    proxy.inject_next(usize::MAX, Fault::CutUpload, Exchange::is_write);
    assert!(matches!(source.publish(put("a", noise(1, 100_000), Anything)), Failed(_)));
    assert_eq!(source.holds("a").unwrap(), "old");
}

fn a_dropped_upload_is_aborted(source: &Source, store: &Store, proxy: &Proxy) {
    source.put("a", "old");
    let is_part = |request: &Exchange| request.target.contains("partNumber");
    proxy.inject_next(usize::MAX, Fault::Hold, is_part);
    let publishing = source.backend.publish(vec![put("a", noise(1, LARGE), Anything)]);
    let task = block_on(async { Some(tokio::spawn(publishing.count())) }).unwrap();
    eventually("a part is on its way", || !proxy.requests(is_part).is_empty());
    assert_eq!(store.uploads(&object("a")), 1);
    task.abort();
    eventually("the upload is aborted", || store.uploads(&object("a")) == 0);
    assert_eq!(source.holds("a").unwrap(), "old");
}

fn a_repeated_change_aborts_what_a_dead_process_left(source: &Source, store: &Store, _: &Proxy) {
    for key in ["a", "ab"] {
        let create = store.client().create_multipart_upload().bucket(BUCKET).key(object(key));
        block_on(create.send()).unwrap();
    }
    let again = Publication { repeated: true, ..put("a", "one", Absent) };
    assert!(matches!(source.publish(again), Done(_)));
    assert_eq!([store.uploads(&object("a")), store.uploads(&object("ab"))], [0, 1]);
}

fn a_cut_download_goes_on_in_the_same_version(source: &Source, _: &Store, proxy: &Proxy) {
    let content = noise(1, 100_000);
    source.put("a", content.clone());
    proxy.inject_next(2, Fault::CutReply(30_000), Exchange::is_download);
    assert!(source.read("a", Range::ALL, None).unwrap() == content);
    assert_eq!(proxy.downloaded(), 100_000);

    proxy.inject_next(1, Fault::CutReply(30_000), Exchange::is_download);
    let (_, body) = block_on(source.backend.read("a", Range::ALL, None)).unwrap();
    source.put("a", noise(2, 100_000));
    let last = block_on(body.collect::<Vec<_>>()).pop().unwrap();
    assert_eq!(last.unwrap_err().errno(), Errno::Stale);
}

fn a_replaced_object_keeps_its_type(source: &Source, store: &Store, _: &Proxy) {
    let client = store.client();
    block_on(client.put_object().bucket(BUCKET).key(object("a")).content_type("text/html").send())
        .unwrap();
    assert!(matches!(source.publish(put("a", "<p>", Anything)), Done(_)));
    let headers = block_on(client.head_object().bucket(BUCKET).key(object("a")).send()).unwrap();
    assert_eq!(headers.content_type(), Some("text/html"));
}

fn presigned_urls_read_and_write(source: &Source, _: &Store, _: &Proxy) {
    let url = |write| {
        let request = Presign { write, lifetime: Duration::from_secs(600) };
        block_on(source.backend.presign("a b", request)).unwrap()
    };
    assert_eq!(send("PUT", &url(true), "one").0, 200);
    assert_eq!(send("GET", &url(false), ""), (200, "one".into()));
    assert_eq!(send("PUT", &url(false), "two").0, 403);
}

/// MinIO cannot hold these keys side by side.
#[test]
fn a_file_hides_the_keys_below_it_and_a_walk_says_so() {
    on(Store::in_process, |source, _, _| {
        for key in ["a", "a/b", "c//d", "e/"] {
            source.put(key, "");
        }
        assert!(source.stat("a").is_file() && source.stat("e").is_dir());
        assert_eq!(source.walk("", None), ["a", "a!", "c/", "c/!", "e/"]);
    });
}
