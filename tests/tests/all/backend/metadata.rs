//! What a remote file is besides its bytes, and that an edit or a move keeps it.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use futures::StreamExt;
use hyper::Response;
use mirage_backend::{
    Action,
    Expect::{Absent, Version},
    Outcome::{Conflict, Done, Failed},
    Publication,
    conformance::LARGE,
};
use mirage_tests::{
    BUCKET, Exchange, Fault, HttpServer, Layout, Mirage, Store, block_on, body, isolated,
    samples::noise,
};
use mirage_types::{Errno, Metadata, MetadataChanges};
use parking_lot::Mutex;

use super::source::{Origin, PREFIX, Source, at, change, open, put};

const MOUNT: &[&str] = &["s3://data@write:/s"];

const PROTECTED: &[(&str, &str)] = &[
    ("content-type", "text/x-ledger"),
    ("content-disposition", "attachment; filename=\"a b\""),
    ("content-language", "fi"),
    ("cache-control", "max-age=5"),
    ("expires", "Wed, 21 Oct 2099 07:28:00 GMT"),
    ("x-amz-storage-class", "REDUCED_REDUNDANCY"),
    ("x-amz-server-side-encryption", "aws:kms"),
    ("x-amz-server-side-encryption-aws-kms-key-id", "ledger"),
    ("x-amz-meta-owner", "ana"),
    ("x-amz-tagging", "class=top%20secret&team=a%2Bb"),
];

fn minio_with_kms() -> Store {
    let key = ("MINIO_KMS_SECRET_KEY", "ledger:MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=");
    Store::minio_with(Path::new("minio"), &[key])
}

fn plant(store: &Store, key: &str, content: impl Into<bytes::Bytes>, headers: &[(&str, &str)]) {
    let headers: Vec<_> =
        headers.iter().map(|&(name, it)| (name.to_owned(), it.to_owned())).collect();
    let request = store.client().put_object().bucket(BUCKET).key(key).body(content.into().into());
    let request = request.customize().mutate_request(move |request| {
        for (name, value) in &headers {
            request.headers_mut().insert(name.clone(), value.clone());
        }
    });
    block_on(request.send()).unwrap();
}

/// An object's attributes, asked without Mirage.
fn attributes(store: &Store, key: &str) -> BTreeMap<String, String> {
    let client = store.client();
    let head = block_on(client.head_object().bucket(BUCKET).key(key).send()).unwrap();
    let tags = block_on(client.get_object_tagging().bucket(BUCKET).key(key).send()).unwrap();
    let mut all: BTreeMap<_, _> =
        tags.tag_set.into_iter().map(|tag| (tag.key, tag.value)).collect();
    for (name, value) in [
        ("type", head.content_type()),
        ("encoding", head.content_encoding()),
        ("disposition", head.content_disposition()),
        ("language", head.content_language()),
        ("cache", head.cache_control()),
        ("expires", head.expires_string()),
        ("storage", head.storage_class().map(|it| it.as_str())),
        ("encryption", head.server_side_encryption().map(|it| it.as_str())),
        ("key", head.ssekms_key_id()),
        ("owner", head.metadata().and_then(|it| it.get("owner")).map(String::as_str)),
    ] {
        all.extend(value.map(|value| (name.to_owned(), value.to_owned())));
    }
    all
}

pub fn changes(pairs: &[(&str, Option<&str>)]) -> MetadataChanges {
    let owned = pairs.iter().map(|(name, value)| ((*name).to_owned(), value.map(str::to_owned)));
    owned.collect::<BTreeMap<_, _>>().try_into().unwrap()
}

#[test]
#[ignore = "needs MinIO"]
fn an_edit_or_a_move_keeps_encryption_tags_and_headers() {
    let store = minio_with_kms();
    for key in ["edited", "appended", "moved", "replaced"] {
        plant(&store, key, "one\n", PROTECTED);
    }
    plant(&store, "large", noise(1, LARGE), PROTECTED);
    plant(&store, "plain", "two\n", &[("content-type", "text/plain")]);
    let mut expected = attributes(&store, "edited");
    assert_eq!(expected.len(), 11, "{expected:?}");

    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    let workspace = mirage.mount(MOUNT);
    let script = "cd /s; sed -i s/one/two/ edited; echo two | tee -a appended >> large
        mv moved there; mv plain replaced";
    workspace.exec(script).ok();
    let retagged = [&PROTECTED[..9], &[("x-amz-tagging", "class=later")]].concat();
    let tag = aws_sdk_s3::types::Tag::builder().key("class").value("later").build().unwrap();
    let tags = aws_sdk_s3::types::Tagging::builder().tag_set(tag).build().unwrap();
    let retag = store.client().put_object_tagging().bucket(BUCKET).key("appended").tagging(tags);
    block_on(retag.send()).unwrap();
    workspace.sync().ok();

    for key in ["edited", "there", "large"] {
        assert_eq!(attributes(&store, key), expected, "{key}");
    }
    plant(&store, "retagged", "", &retagged);
    assert_eq!(attributes(&store, "appended"), attributes(&store, "retagged"));
    expected.retain(|name, _| ["encryption", "key"].contains(&name.as_str()));
    expected.insert("type".into(), "text/plain".into());
    assert_eq!(attributes(&store, "replaced"), expected);
    assert_eq!(store.text("edited").unwrap(), "two\n");
}

#[test]
#[ignore = "needs MinIO"]
fn a_file_that_is_moved_or_copied_and_then_edited_keeps_its_attributes() {
    let store = minio_with_kms();
    for key in ["a/moved", "a/copied", "a/parked", "a/far"] {
        plant(&store, key, "one\n", PROTECTED);
    }
    let mut expected = attributes(&store, "a/moved");
    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    let workspace = mirage.mount(&["s3://data/a@write:/a", "s3://data/b@write:/b"]);
    let script = "cd /a; mv moved there; cp copied copy; mv parked /tmp; mv /tmp/parked back
        mv far /b/far; echo two | tee -a there copy back >> /b/far; cp copied /b/copy";
    workspace.exec(script).ok();
    workspace.sync().ok();

    for key in ["a/there", "a/back", "b/far"] {
        assert_eq!(attributes(&store, key), expected, "{key}");
        assert_eq!(store.text(key).unwrap(), "one\ntwo\n");
    }
    expected.retain(|name, _| !["storage", "expires"].contains(&name.as_str()));
    assert_eq!(attributes(&store, "a/copy"), expected);
    expected.retain(|name, _| !["encryption", "key", "class", "team"].contains(&name.as_str()));
    assert_eq!(attributes(&store, "b/copy"), expected);
}

#[test]
#[ignore = "needs MinIO"]
fn meta_shows_attributes_and_stages_changes_to_them() {
    let store = minio_with_kms();
    plant(&store, "a", "one\n", PROTECTED);
    let mut expected = attributes(&store, "a");
    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    let workspace = mirage.mount(MOUNT);
    assert!(workspace.exec("stat /s/a").ok().contains("  Meta: tag.class=top secret\n"));
    let script = "cd /s; meta -s content-type=text/csv -d tag.team a; echo > new.html
        meta -g content-type a new.html; meta a | grep -c ^tag";
    assert_eq!(workspace.exec(script).ok(), "text/csv\ntext/html\n1\n");
    assert_eq!(attributes(&store, "a"), expected);
    let diff = mirage.cli(&["diff", &workspace.id, "/s/a"]).ok();
    let id = mirage.cli(&["status", &workspace.id, "/s/a", "--id"]).ok();
    let changes = "# b/s/a: content-type becomes text/csv\n# b/s/a: tag.team is removed\n";
    assert_eq!(diff, format!("{changes}# id {id}"));
    for (script, cause) in [
        ("meta -s content-encoding=gzip /s/a", "not gzip"),
        ("meta -s content-encoding=gzip /s/new.html", "not gzip"),
        ("meta -s colour=red /s/a", "no such attribute"),
        ("meta -s tag.a=b /s/missing", "o such file"),
        ("touch /tmp/f; meta -s tag.a=b /tmp/f", "only files in S3"),
    ] {
        assert!(workspace.exec(script).failed().contains(cause), "{script}");
    }

    workspace.sync().ok();
    expected.remove("team");
    expected.insert("type".into(), "text/csv".into());
    assert_eq!(attributes(&store, "a"), expected);
    assert_eq!(store.text("a").unwrap(), "one\n");
    assert_eq!(workspace.exec("status").ok(), "");
}

#[test]
#[ignore = "needs MinIO"]
fn a_type_follows_a_new_name_and_an_encoding_follows_the_bytes() {
    let store = Store::minio();
    for key in ["packed", "unpacked", "extended", "spoilt"] {
        plant(&store, key, &b"\x1f\x8b"[..], &[("content-encoding", "gzip")]);
    }
    let script = "cd /s; cp packed copy; echo one | gzip | tee packed > asked
        meta -s content-encoding=gzip asked; echo one | tee unpacked copy new.html > app.ts
        echo two | gzip >> extended; echo two >> spoilt";
    Mirage::start(Layout::Embedded, store.endpoint()).run(MOUNT, script).ok();
    assert_eq!(attributes(&store, "new.html")["type"], "text/html");
    assert_eq!(attributes(&store, "app.ts")["type"], "text/plain");
    assert_eq!(attributes(&store, "packed")["encoding"], "gzip");
    assert_eq!(attributes(&store, "asked")["encoding"], "gzip");
    assert_eq!(attributes(&store, "unpacked").get("encoding"), None);
    assert_eq!(attributes(&store, "copy").get("encoding"), None);
    assert_eq!(attributes(&store, "extended")["encoding"], "gzip");
    assert_eq!(attributes(&store, "spoilt").get("encoding"), None);
}

#[test]
#[ignore = "needs moto"]
fn an_edit_or_a_move_keeps_the_acl() {
    let store = Store::moto();
    let grants = |key: &str| {
        let request = store.client().get_object_acl().bucket(BUCKET).key(key);
        let mut grants: Vec<_> =
            block_on(request.send()).unwrap().grants().iter().map(|it| format!("{it:?}")).collect();
        grants.sort();
        grants
    };
    let public = [("x-amz-acl", "public-read")];
    for key in ["public", "moved", "replaced"] {
        plant(&store, key, "one\n", &public);
    }
    plant(&store, "large", noise(1, LARGE), &public);
    plant(&store, "shared", "one\n", &[("x-amz-grant-read", "id=\"ana\", id=\"bo\"")]);
    plant(&store, "private", "one\n", &[]);
    let [public, shared, private] = ["public", "shared", "private"].map(grants);
    assert!(public != private && shared != private);

    let script =
        "cd /s; echo two | tee -a public shared >> large; mv moved there; mv private replaced";
    Mirage::start(Layout::Embedded, store.endpoint()).run(MOUNT, script).ok();
    for key in ["public", "large", "there"] {
        assert_eq!(grants(key), public, "{key}");
    }
    assert_eq!(grants("shared"), shared);
    assert_eq!(grants("replaced"), private);
}

#[test]
#[ignore = "needs MinIO"]
fn files_that_swap_names_keep_their_own_attributes() {
    isolated(|| {
        let source = Source::s3(minio_with_kms());
        let Origin::Bucket(store, _) = &source.origin else { unreachable!() };
        let object = |key| format!("{PREFIX}/{key}");
        plant(store, &object("a"), "a", &[("content-type", "text/a"), ("x-amz-meta-owner", "a")]);
        plant(store, &object("b"), "b", &[("content-type", "text/b")]);
        plant(store, &object("c"), "c", PROTECTED);
        let before = ["a", "b", "c"].map(|key| attributes(store, &object(key)));
        let moved = |from: &str, to, expect| Publication {
            inherits: Some(from.to_owned()),
            ..put(to, "edited", expect)
        };
        let mut batch = vec![
            moved("a", "b", Version(source.version("b"))),
            change("c", Action::Delete, Version(source.version("c"))),
        ];
        // So many that the first changes are made before the last are begun.
        batch.extend((0..70).map(|number| put(&number.to_string(), "", Absent)));
        batch.extend([moved("b", "a", Version(source.version("a"))), moved("c", "d", Absent)]);
        assert!(source.publish_all(batch).iter().all(|outcome| matches!(outcome, Done(_))));
        assert_eq!(["b", "a", "d"].map(|key| attributes(store, &object(key))), before);
    });
}

#[test]
#[ignore = "needs MinIO"]
fn attributes_are_changed_once_and_on_the_condition_of_a_version() {
    isolated(|| {
        let source = Source::s3(minio_with_kms());
        let Origin::Bucket(store, proxy) = &source.origin else { unreachable!() };
        let object = format!("{PREFIX}/a");
        plant(store, &object, "one", PROTECTED);
        let mut expected = attributes(store, &object);
        let set = |expect| Publication {
            metadata: changes(&[("content-type", Some("text/csv")), ("tag.team", None)]),
            ..change("a", Action::SetAttributes, expect)
        };
        let version = source.version("a");
        assert_eq!(source.publish(set(Version("old".into()))), Conflict(Some(version.clone())));
        assert_eq!(attributes(store, &object), expected);

        proxy.inject_next(1, Fault::DropReply, Exchange::is_write);
        assert_eq!(source.publish(set(Version(version))), Done(Some(source.version("a"))));
        assert_eq!(proxy.requests(Exchange::is_write).len(), 1);
        expected.insert("type".into(), "text/csv".into());
        expected.remove("team");
        assert_eq!(attributes(store, &object), expected);
        assert_eq!(source.holds("a").unwrap(), "one");

        let shown = block_on(source.backend.metadata("a", Some(&source.version("a")))).unwrap();
        assert_eq!(shown.get("tag.class"), Some("top secret"));
        assert_eq!(Vec::from_iter(shown.with_prefix(Metadata::USER)), [("owner", "ana")]);
        let stale = block_on(source.backend.metadata("a", Some("old"))).unwrap_err();
        assert_eq!(stale.errno(), Errno::Stale);
    });
}

#[test]
fn a_new_file_costs_one_request_and_a_store_without_tags_is_asked_once() {
    isolated(|| {
        let source = Source::s3(Store::in_process());
        let Origin::Bucket(_, proxy) = &source.origin else { unreachable!() };
        let mut expect = Absent;
        for (content, requests) in [("one", 1), ("two", 4), ("six", 2)] {
            proxy.reset();
            let Done(Some(version)) = source.publish(put("a.txt", content, expect)) else {
                panic!()
            };
            assert_eq!(proxy.requests(|_| true).len(), requests, "{content}");
            expect = Version(version);
        }
    });
}

/// A store that has the object `a`, with these headers, and denies requests with this in their query.
/// It also gives the headers of each write that it has had.
fn scripted(
    headers: &'static [(&'static str, &'static str)],
    denied: &'static str,
) -> (HttpServer, Arc<Mutex<Vec<hyper::HeaderMap>>>) {
    let writes = Arc::<Mutex<Vec<_>>>::default();
    let seen = writes.clone();
    let server = HttpServer::start(move |request| {
        let query = request.uri().query().unwrap_or_default();
        let mut reply = Response::builder().header("etag", "\"1\"");
        let content = match request.method().as_str() {
            _ if query.starts_with(denied) => {
                reply = reply.status(403);
                "<Error><Code>AccessDenied</Code></Error>"
            }
            "HEAD" if request.uri().path() == "/data/a" => {
                for (name, value) in headers {
                    reply = reply.header(*name, *value);
                }
                ""
            }
            "HEAD" => {
                reply = reply.status(404);
                ""
            }
            "GET" if query.starts_with("tagging") => {
                "<Tagging><TagSet><Tag><Key>k</Key><Value>v</Value></Tag></TagSet></Tagging>"
            }
            "GET" => "<AccessControlPolicy></AccessControlPolicy>",
            _ => {
                seen.lock().push(request.headers().clone());
                if query.starts_with("uploads") {
                    "<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
                } else if query.contains("partNumber") {
                    "<CopyPartResult><ETag>\"2\"</ETag></CopyPartResult>"
                } else if query.contains("uploadId") {
                    "<CompleteMultipartUploadResult><ETag>\"2\"</ETag></CompleteMultipartUploadResult>"
                } else {
                    ""
                }
            }
        };
        std::future::ready(Ok(reply.body(body(content)).unwrap()))
    });
    (server, writes)
}

fn publish_to(server: &HttpServer, change: Publication) -> mirage_backend::Outcome {
    block_on(open("s3://data", &at(server.url())).publish(vec![change]).next()).unwrap().1
}

#[test]
fn a_protection_that_cannot_be_kept_fails_the_change() {
    isolated(|| {
        let cases: [(&[_], _, _); 2] = [
            (&[], "tagging", "s3:GetObjectTagging"),
            (&[("x-amz-tagging-count", "1")], "tagging", "allow_attribute_loss"),
        ];
        for (headers, denied, cause) in cases {
            let (server, writes) = scripted(headers, denied);
            let copy = Action::Copy { from: "a".into(), version: "1".into(), size: 0 };
            for change in [put("a", "two", Version("1".into())), change("b", copy, Absent)] {
                let outcome = publish_to(&server, change);
                assert!(
                    matches!(&outcome, Failed(it) if it.to_string().contains(cause)),
                    "{outcome:?}"
                );
            }
            assert!(writes.lock().is_empty());
        }
    });
}

#[test]
fn an_expired_lock_and_an_acl_that_may_not_be_read_stop_nothing() {
    isolated(|| {
        let expired = &[
            ("x-amz-object-lock-mode", "GOVERNANCE"),
            ("x-amz-object-lock-retain-until-date", "2001-01-01T00:00:00Z"),
        ];
        let (server, writes) = scripted(expired, "acl");
        assert!(matches!(publish_to(&server, put("a", "two", Version("1".into()))), Done(_)));
        assert_eq!(writes.lock()[0]["x-amz-tagging"], "k=v");
        assert!(!writes.lock()[0].contains_key("x-amz-object-lock-mode"));
    });
}

#[test]
fn a_copy_in_parts_is_started_with_the_attributes_of_its_original() {
    isolated(|| {
        let headers = &[
            ("x-amz-server-side-encryption", "aws:kms"),
            ("x-amz-server-side-encryption-aws-kms-key-id", "ledger"),
            ("x-amz-server-side-encryption-bucket-key-enabled", "true"),
            ("x-amz-storage-class", "STANDARD_IA"),
            ("x-amz-meta-owner", "ana"),
        ];
        let (server, writes) = scripted(headers, "-");
        let copy = Action::Copy { from: "a".into(), version: "1".into(), size: 6 << 30 };
        assert_eq!(publish_to(&server, change("b", copy, Absent)), Done(Some("2".into())));
        let start = &writes.lock()[0];
        for (name, value) in headers.iter().chain(&[("x-amz-tagging", "k=v")]) {
            assert_eq!(start[*name], value);
        }
    });
}

#[test]
fn a_file_that_is_moved_in_another_mirage_keeps_its_mode() {
    let far = Mirage::without_s3(Layout::Separate);
    let hub = far.mount(&["--name", "hub", "memory:/m"]);
    hub.exec("echo one > /m/key; chmod 600 /m/key").ok();
    let backend = open(&format!("mirage://{}/hub/m", far.addresses()[0]), &Default::default());
    let batch = vec![
        change("key", Action::Delete, mirage_backend::Expect::Anything),
        Publication { inherits: Some("key".into()), ..put("moved", "one\n", Absent) },
    ];
    assert_eq!(block_on(backend.publish(batch).count()), 2);
    assert_eq!(hub.exec("cd /m; stat -c '%n %a' *").ok(), "moved 600\n");
}
