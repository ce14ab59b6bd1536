//! What an edit on S3 does when the store locks an object, or refuses to tell or take an attribute.

use std::sync::Arc;

use aws_sdk_s3::types::{
    DefaultRetention, ObjectLockConfiguration, ObjectLockEnabled, ObjectLockLegalHoldStatus,
    ObjectLockRetentionMode, ObjectLockRule,
};
use futures::StreamExt;
use hyper::{HeaderMap, Response};
use mirage_backend::{
    Action, Backend,
    Expect::{Absent, Anything},
    Outcome, Publication,
    conformance::LARGE,
};
use mirage_tests::{HttpServer, Layout, Mirage, Store, block_on, body, isolated, samples::noise};
use mirage_types::Access;
use parking_lot::Mutex;

use super::source::{at, change, open, put};

const TAGS: &str = "<Tagging><TagSet><Tag><Key>k</Key><Value>v</Value></Tag></TagSet></Tagging>";
const COPIED: &str = "<CopyObjectResult><ETag>\"2\"</ETag></CopyObjectResult>";
const DENIED: &str = "<Code>AccessDenied</Code>";
const NOT_ALLOWED: &str = "<Code>MethodNotAllowed</Code>";

#[derive(Default)]
struct State {
    /// Those of every object.
    headers: Vec<(&'static str, &'static str)>,
    /// A kind of request, and the status and the error that it gets.
    refusals: Vec<(&'static str, u16, &'static str)>,
    last_write: HeaderMap,
}

/// A store that has every object but `new`, each with the tag `k`.
struct Scripted {
    server: HttpServer,
    state: Arc<Mutex<State>>,
}

impl Scripted {
    fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let server = HttpServer::start(move |request| {
            let mut state = shared.lock();
            let query = request.uri().query().unwrap_or_default();
            let has = |header| request.headers().contains_key(header);
            let (kind, content) = match request.method().as_str() {
                "HEAD" => ("head", ""),
                "GET" if query.starts_with("tagging") => ("tags", TAGS),
                "GET" if query.starts_with("acl") => ("acl", "<AccessControlPolicy/>"),
                "GET" => ("get", ""),
                _ if has("x-amz-tagging-directive") => ("copy", COPIED),
                _ if has("x-amz-copy-source") => ("copy with tags", COPIED),
                _ => ("put", ""),
            };
            let mut reply = Response::builder().header("etag", "\"1\"");
            let mut content = content.to_owned();
            if let Some((_, status, error)) = state.refusals.iter().find(|it| it.0 == kind) {
                reply = reply.status(*status);
                content = format!("<Error>{error}</Error>");
            } else if kind == "head" && request.uri().path().ends_with("/new") {
                reply = reply.status(404);
            } else if request.method() == "PUT" {
                state.last_write = request.headers().clone();
            }
            for (name, value) in &state.headers {
                reply = reply.header(*name, *value);
            }
            std::future::ready(Ok(reply.body(body(content)).unwrap()))
        });
        Self { server, state }
    }

    fn open(&self, options: &[(&str, &str)]) -> Arc<dyn Backend> {
        let options = options.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        open("s3://data", &Access { options, ..at(self.server.url()) })
    }

    fn refuse(&self, refusals: &[(&'static str, u16, &'static str)]) {
        self.state.lock().refusals = refusals.to_vec();
    }

    fn sent(&self, header: &str) -> Option<String> {
        self.state.lock().last_write.get(header).map(|value| value.to_str().unwrap().to_owned())
    }
}

fn publish(backend: &dyn Backend, change: Publication) -> Result<(), String> {
    match block_on(backend.publish(vec![change]).next()).unwrap().1 {
        Outcome::Done(_) => Ok(()),
        other => Err(format!("{other:?}")),
    }
}

fn edit(backend: &dyn Backend) -> Result<(), String> {
    publish(backend, put("a", "two", Anything))
}

#[test]
fn one_refusal_does_not_make_later_edits_drop_attributes() {
    isolated(|| {
        let store = Scripted::start();
        for (kind, cause) in [("tags", "object's tags"), ("acl", "object's ACL")] {
            let backend = store.open(&[]);
            store.refuse(&[(kind, 405, NOT_ALLOWED)]);
            for _ in 0..2 {
                assert!(edit(&*backend).unwrap_err().contains(cause));
            }
        }
        let backend = store.open(&[]);
        store.refuse(&[("tags", 501, "<Code>NotImplemented</Code>")]);
        edit(&*backend).unwrap();
        store.state.lock().headers.push(("x-amz-tagging-count", "1"));
        assert!(edit(&*backend).unwrap_err().contains("object's tags"));
        store.refuse(&[]);
        edit(&*backend).unwrap();
        assert_eq!(store.sent("x-amz-tagging").unwrap(), "k=v");
    });
}

#[test]
fn a_role_that_may_not_read_tags_edits_and_moves_only_by_leave() {
    isolated(|| {
        let store = Scripted::start();
        store.refuse(&["tags", "acl", "copy with tags"].map(|kind| (kind, 403, DENIED)));
        assert!(edit(&*store.open(&[])).unwrap_err().contains("allow_attribute_loss"));
        let lenient = store.open(&[("allow_attribute_loss", "true")]);
        edit(&*lenient).unwrap();
        let copy = Action::Copy { from: "a".into(), version: "1".into(), size: 0 };
        publish(&*lenient, change("new", copy, Absent)).unwrap();
    });
}

#[test]
fn a_denied_write_names_the_rights_that_its_attributes_need() {
    isolated(|| {
        let store = Scripted::start();
        store.state.lock().headers.push(("x-amz-server-side-encryption-aws-kms-key-id", "k"));
        store.refuse(&[("put", 403, DENIED)]);
        let error = edit(&*store.open(&[])).unwrap_err();
        assert!(error.contains("s3:PutObjectTagging") && error.contains("kms:"), "{error}");
        assert!(!error.contains("s3:PutObjectAcl"), "{error}");
    });
}

#[test]
fn a_head_that_is_refused_without_a_cause_gets_its_cause_from_a_get() {
    isolated(|| {
        let store = Scripted::start();
        let encrypted = "<Code>InvalidRequest</Code><Message>The object was stored using a form of \
            Server Side Encryption. The correct parameters must be provided to retrieve the object.</Message>";
        for (error, cause) in [(encrypted, "SSE-C"), ("<Code>ExpiredToken</Code>", "credentials")] {
            store.refuse(&[("head", 400, ""), ("get", 400, error)]);
            let message = edit(&*store.open(&[])).unwrap_err();
            assert!(message.contains(cause), "{message}");
            assert_eq!(message.contains("SSE-C"), error == encrypted, "{message}");
        }
    });
}

#[test]
fn new_bytes_are_not_archived_with_the_old() {
    isolated(|| {
        let store = Scripted::start();
        for (class, is_kept) in [("GLACIER", false), ("DEEP_ARCHIVE", false), ("GLACIER_IR", true)]
        {
            store.state.lock().headers = vec![("x-amz-storage-class", class)];
            edit(&*store.open(&[])).unwrap();
            assert_eq!(store.sent("x-amz-storage-class").is_some(), is_kept, "{class}");
        }
    });
}

#[test]
#[ignore = "needs MinIO"]
fn an_edit_or_a_move_passes_a_lock_on() {
    let store = Store::minio();
    let s3 = store.client();
    let retention = DefaultRetention::builder().mode(ObjectLockRetentionMode::Governance).days(1);
    let lock = ObjectLockConfiguration::builder()
        .object_lock_enabled(ObjectLockEnabled::Enabled)
        .rule(ObjectLockRule::builder().default_retention(retention.build()).build());
    block_on(s3.create_bucket().bucket("vault").object_lock_enabled_for_bucket(true).send())
        .unwrap();
    let configure = s3.put_object_lock_configuration().bucket("vault");
    block_on(configure.object_lock_configuration(lock.build()).send()).unwrap();
    let end = aws_sdk_s3::primitives::DateTime::from_secs(4_000_000_000);
    for (key, size) in [("small", 1), ("large", LARGE), ("old", 1)] {
        let put = s3.put_object().bucket("vault").key(key).body(noise(1, size).into());
        let put = put.object_lock_mode("GOVERNANCE".into()).object_lock_retain_until_date(end);
        block_on(put.object_lock_legal_hold_status(ObjectLockLegalHoldStatus::On).send()).unwrap();
    }
    let script = "cd /s; echo two | tee -a small >> large; mv old new";
    Mirage::start(Layout::Embedded, store.endpoint()).run(&["s3://vault@write:/s"], script).ok();
    for key in ["small", "large", "new"] {
        let head = block_on(s3.head_object().bucket("vault").key(key).send()).unwrap();
        assert_eq!(head.object_lock_retain_until_date, Some(end), "{key}");
        assert_eq!(head.object_lock_legal_hold_status, Some(ObjectLockLegalHoldStatus::On));
    }
}
