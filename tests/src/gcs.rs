//! A mock of one bucket of Google Cloud Storage, after the reference of its JSON API.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{Response, http::request::Parts};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::{Body, HttpServer, body};

/// A page of a listing may be shorter than was asked for.
const PAGE: usize = 7;

type Query = BTreeMap<String, String>;

#[derive(Default)]
struct Bucket {
    objects: BTreeMap<String, (Bytes, u64)>,
    /// The fields of each object's resource that its writer chose.
    attributes: BTreeMap<String, Value>,
    /// The query that began each resumable upload, and its bytes so far.
    uploads: BTreeMap<u64, (Query, Vec<u8>)>,
    clock: u64,
    busy: usize,
    /// The caller may read neither an ACL nor the bucket's settings.
    hides_acls: bool,
}

/// The bucket `data`, for the bearer of [`Gcs::TOKEN`].
pub struct Gcs {
    bucket: Arc<Mutex<Bucket>>,
    server: HttpServer,
}

impl Gcs {
    /// The only token that it takes.
    pub const TOKEN: &str = "planted-gcs-token";

    /// Starts it on loopback.
    pub fn start() -> Self {
        let bucket = Arc::<Mutex<Bucket>>::default();
        let shared = bucket.clone();
        let server = HttpServer::start(move |request| {
            let bucket = shared.clone();
            let (head, content) = request.into_parts();
            async move {
                let content = content.collect().await.map_err(std::io::Error::other)?.to_bytes();
                Ok(bucket.lock().answer(&head, content).unwrap_or_else(refusal))
            }
        });
        Self { bucket, server }
    }

    /// Its URL.
    pub fn endpoint(&self) -> &str {
        self.server.url()
    }

    /// Makes or replaces an object.
    pub fn put(&self, name: &str, content: &str) {
        let query = Query::from([("name".into(), name.into())]);
        self.bucket.lock().insert(&query, content.to_owned().into()).unwrap();
    }

    /// An object's text.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.bucket.lock().objects.get(name)?.0).into())
    }

    /// Gives an object these fields in its resource.
    pub fn set_attributes(&self, name: &str, fields: Value) {
        self.bucket.lock().attributes.insert(name.to_owned(), fields);
    }

    /// The fields of an object's resource that its writer chose.
    pub fn attributes(&self, name: &str) -> Value {
        self.bucket.lock().attributes[name].clone()
    }

    /// From now on, shows neither an ACL nor whether the bucket has uniform access.
    pub fn hide_acls(&self) {
        self.bucket.lock().hides_acls = true;
    }

    /// Answers the next so many requests with 429.
    pub fn throttle(&self, requests: usize) {
        self.bucket.lock().busy = requests;
    }
}

fn reply(status: u16, content: impl Into<Bytes>) -> Response<Body> {
    Response::builder().status(status).body(body(content)).unwrap()
}

fn with(mut response: Response<Body>, name: &'static str, value: String) -> Response<Body> {
    response.headers_mut().insert(name, value.parse().unwrap());
    response
}

fn refusal(status: u16) -> Response<Body> {
    let reason = match status {
        401 => "authError",
        404 => "notFound",
        412 => "conditionNotMet",
        429 => "rateLimitExceeded",
        _ => "invalid",
    };
    let errors = [json!({"domain": "global", "reason": reason, "message": reason})];
    reply(
        status,
        json!({"error": {"code": status, "message": reason, "errors": errors}}).to_string(),
    )
}

fn resource(name: &str, (content, generation): &(Bytes, u64)) -> Value {
    json!({
        "kind": "storage#object", "bucket": "data", "name": name, "size": content.len().to_string(),
        "generation": generation.to_string(), "metageneration": "1", "etag": format!("C{generation}="),
        "contentType": "application/octet-stream", "updated": "2026-01-02T03:04:05.678Z",
    })
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8().unwrap().into()
}

impl Bucket {
    fn answer(&mut self, head: &Parts, content: Bytes) -> Result<Response<Body>, u16> {
        let header = |name: &str| head.headers.get(name).map_or("", |it| it.to_str().unwrap());
        let pairs = head.uri.query().unwrap_or("").split('&').filter_map(|it| it.split_once('='));
        let mut query: Query =
            pairs.map(|(name, it)| (name.into(), decode(&it.replace('+', " ")))).collect();
        if self.busy > 0 {
            self.busy -= 1;
            return Err(429);
        }
        // An upload's own URL is its credential.
        if let Some(id) = query.get("upload_id") {
            return self.resume(
                id.parse().unwrap(),
                head.method.as_str(),
                header("content-range"),
                &content,
            );
        }
        if header("authorization") != format!("Bearer {}", Gcs::TOKEN) {
            return Err(401);
        }
        let path = head.uri.path();
        match (head.method.as_str(), path) {
            ("GET", _)
                if self.hides_acls && (path.ends_with("/b/data") || path.ends_with("/acl")) =>
            {
                Err(403)
            }
            ("GET", "/storage/v1/b/data") => {
                let access = json!({"uniformBucketLevelAccess": {"enabled": true}});
                Ok(reply(200, json!({"iamConfiguration": access}).to_string()))
            }
            ("GET", "/storage/v1/b/data/o") => Ok(reply(200, self.list(&query).to_string())),
            ("POST", "/upload/storage/v1/b/data/o") if query["uploadType"] == "media" => {
                self.insert(&query, content)
            }
            ("POST", "/upload/storage/v1/b/data/o") if query["uploadType"] == "resumable" => {
                self.clock += 1;
                query.insert("resource".into(), String::from_utf8_lossy(&content).into());
                self.uploads.insert(self.clock, (query, Vec::new()));
                let session = format!("http://{}{path}?upload_id={}", header("host"), self.clock);
                Ok(with(reply(200, ""), "location", session))
            }
            (method, _) => {
                let name = decode(path.strip_prefix("/storage/v1/b/data/o/").ok_or(404_u16)?);
                let object = self.objects.get(&name).ok_or(404_u16)?.clone();
                self.check(&name, &query)?;
                match method {
                    "DELETE" => Ok(self.objects.remove(&name).map(|_| reply(204, "")).unwrap()),
                    "GET" if query.contains_key("alt") => {
                        let (first, last) = header("range")[6..].split_once('-').unwrap();
                        let part =
                            object.0.slice(first.parse::<usize>().unwrap()..=last.parse().unwrap());
                        let range = format!("bytes {first}-{last}/{}", object.0.len());
                        Ok(with(reply(206, part), "content-range", range))
                    }
                    "GET" => {
                        let mut whole = resource(&name, &object);
                        let is_full = query.get("projection").is_some_and(|it| it == "full");
                        for (field, value) in self.attributes[&name].as_object().unwrap() {
                            if field != "acl" || (is_full && !self.hides_acls) {
                                whole[field] = value.clone();
                            }
                        }
                        Ok(reply(200, whole.to_string()))
                    }
                    _ => Err(400),
                }
            }
        }
    }

    /// A missing object has the generation 0.
    fn check(&self, name: &str, query: &Query) -> Result<(), u16> {
        let generation = self.objects.get(name).map_or(0, |object| object.1).to_string();
        if query.get("ifGenerationMatch").is_some_and(|it| *it != generation) {
            Err(412)
        } else {
            Ok(())
        }
    }

    fn insert(&mut self, query: &Query, content: Bytes) -> Result<Response<Body>, u16> {
        let name = &query["name"];
        self.check(name, query)?;
        if self.attributes.get(name).is_some_and(|old| old["temporaryHold"] == true) {
            return Err(403);
        }
        self.clock += 1;
        let mut fields: Value = match query.get("resource") {
            Some(text) => serde_json::from_str(text).map_err(|_| 400_u16)?,
            None => json!({}),
        };
        if let Some(key) = query.get("kmsKeyName") {
            fields["kmsKeyName"] = format!("{key}/cryptoKeyVersions/1").into();
        }
        self.attributes.insert(name.clone(), fields);
        self.objects.insert(name.clone(), (content, self.clock));
        Ok(reply(200, resource(name, &self.objects[name]).to_string()))
    }

    fn resume(
        &mut self,
        id: u64,
        method: &str,
        range: &str,
        content: &[u8],
    ) -> Result<Response<Body>, u16> {
        let (query, mut bytes) = self.uploads.remove(&id).ok_or(404_u16)?;
        if method == "DELETE" {
            return Ok(reply(499, ""));
        }
        let (span, total) = range.trim_start_matches("bytes ").split_once('/').ok_or(400_u16)?;
        if span != "*" && span.split('-').next() != Some(&bytes.len().to_string()) {
            return Err(400);
        }
        bytes.extend_from_slice(content);
        if total == bytes.len().to_string() {
            return self.insert(&query, bytes.into());
        }
        if !bytes.len().is_multiple_of(256 << 10) {
            return Err(400);
        }
        let kept = format!("bytes=0-{}", bytes.len() - 1);
        self.uploads.insert(id, (query, bytes));
        Ok(with(reply(308, ""), "range", kept))
    }

    fn list(&self, query: &Query) -> Value {
        let word = |name: &str| query.get(name).map_or("", String::as_str);
        let prefix = word("prefix");
        let mut found = BTreeMap::new();
        for (name, object) in self.objects.iter().filter(|(name, _)| name.starts_with(prefix)) {
            match name[prefix.len()..].find('/').filter(|_| word("delimiter") == "/") {
                Some(slash) => found.insert(&name[..=prefix.len() + slash], None),
                None => found.insert(name, Some(resource(name, object))),
            };
        }
        let start = word("pageToken").parse().unwrap_or(0);
        let page = || found.iter().skip(start).take(PAGE);
        let prefixes: Vec<_> =
            page().filter(|(_, it)| it.is_none()).map(|(name, _)| name).collect();
        let items: Vec<_> = page().filter_map(|(_, it)| it.as_ref()).collect();
        let mut listing = json!({"kind": "storage#objects", "prefixes": prefixes, "items": items});
        if start + PAGE < found.len() {
            listing["nextPageToken"] = (start + PAGE).to_string().into();
        }
        listing
    }
}
