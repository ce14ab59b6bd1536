//! A store with one bucket, and a way to change and inspect it behind Mirage's back.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    process::Command,
};

use aws_sdk_s3::{
    Client,
    config::{
        BehaviorVersion, Credentials, Region, RequestChecksumCalculation,
        ResponseChecksumValidation, StalledStreamProtectionConfig,
    },
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use s3s::{auth::SimpleAuth, service::S3ServiceBuilder};

use super::memory::Memory;
use crate::{
    ACCESS_KEY, HttpServer, Process, REGION, SECRET_KEY, Scratch, block_on, closed_endpoint,
    eventually, isolate,
};

/// The bucket that every store starts with.
pub const BUCKET: &str = "data";

/// An S3 endpoint on loopback, which stops on drop.
pub struct Store {
    endpoint: String,
    client: Client,
    server: Server,
}

enum Server {
    InProcess { memory: Memory, _server: HttpServer },
    Minio { _process: Process, data: Scratch },
    Moto { _process: Process, _home: Scratch },
}

impl Store {
    /// A store in this process, which follows S3's documented rules.
    pub fn in_process() -> Self {
        let memory = Memory::default();
        let mut builder = S3ServiceBuilder::new(memory.clone());
        builder.set_auth(SimpleAuth::from_single(ACCESS_KEY, SECRET_KEY));
        let service = builder.build();
        let server = HttpServer::start(move |request| {
            let service = service.clone();
            async move {
                let reply = service.call(request.map(s3s::Body::from)).await;
                let reply = reply.map_err(|error| io::Error::other(format!("{error:?}")))?;
                Ok(reply.map(BodyExt::boxed_unsync))
            }
        });
        Self::at(server.url().to_owned(), Server::InProcess { memory, _server: server })
    }

    /// The `minio` on `PATH`. Mark the test `#[ignore = "needs MinIO"]`.
    pub fn minio() -> Self {
        Self::minio_with(Path::new("minio"), &[])
    }

    /// This MinIO, with more variables.
    pub fn minio_with(program: &Path, variables: &[(&str, &str)]) -> Self {
        let data = Scratch::default();
        // MinIO cannot pick its own port, and another test may take ours before it binds.
        let started = (0..3).find_map(|_| {
            let address = std::net::TcpListener::bind("127.0.0.1:0").ok()?.local_addr().ok()?;
            let mut command = Command::new(program);
            command.arg("server").arg(data.directory("drive"));
            isolate(&mut command, data.path(), &closed_endpoint())
                .args(["--address", &address.to_string()])
                .envs([("MINIO_ROOT_USER", ACCESS_KEY), ("MINIO_ROOT_PASSWORD", SECRET_KEY)])
                .envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")])
                .envs(variables.iter().copied());
            Process::serve(&mut command, "API: ")
        });
        let (process, endpoint) = started.expect("MinIO did not start");
        let store = Self::at(endpoint, Server::Minio { _process: process, data });
        let create = || block_on(store.client.create_bucket().bucket(BUCKET).send()).is_ok();
        eventually("MinIO makes a bucket", create);
        store
    }

    /// The `moto_server` on `PATH`, which has ACLs. Mark the test `#[ignore = "needs moto"]`.
    pub fn moto() -> Self {
        let home = Scratch::default();
        let mut command = Command::new("moto_server");
        isolate(&mut command, home.path(), &closed_endpoint()).args(["-H", "127.0.0.1", "-p", "0"]);
        let (process, endpoint) =
            Process::serve(&mut command, "Running on ").expect("moto did not start");
        let store = Self::at(endpoint, Server::Moto { _process: process, _home: home });
        block_on(store.client.create_bucket().bucket(BUCKET).send()).unwrap();
        store
    }

    fn at(endpoint: String, server: Server) -> Self {
        let config = aws_sdk_s3::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .credentials_provider(Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "test"))
            .region(Region::new(REGION))
            .endpoint_url(&endpoint)
            .force_path_style(true)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired)
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .http_client(aws_smithy_http_client::Builder::new().build_http());
        Self { endpoint, client: Client::from_conf(config.build()), server }
    }

    /// Its URL.
    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    /// The directory in which MinIO keeps its buckets.
    pub fn drive(&self) -> PathBuf {
        let Server::Minio { data, .. } = &self.server else { panic!("only MinIO has a drive") };
        data.directory("drive")
    }

    /// A client, for what the methods here do not cover.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Writes an object.
    pub fn put(&self, key: &str, content: impl Into<Bytes>) {
        self.put_all([(key.to_owned(), content.into())]);
    }

    /// Writes many objects, quickly.
    pub fn put_all<B: Into<Bytes>>(&self, objects: impl IntoIterator<Item = (String, B)>) {
        block_on(stream::iter(objects).for_each_concurrent(16, async |(key, content)| {
            let content: Bytes = content.into();
            if let Server::InProcess { memory, .. } = &self.server {
                return memory.insert(key, content);
            }
            let put = self.client.put_object().bucket(BUCKET).key(key).body(content.into());
            put.customize().disable_payload_signing().send().await.unwrap();
        }));
    }

    /// An object's content, if there is one.
    pub fn get(&self, key: &str) -> Option<Bytes> {
        block_on(self.fetch(key))
    }

    /// The content of each object whose key starts with `prefix`.
    pub fn get_all(&self, prefix: &str) -> BTreeMap<String, Bytes> {
        let fetch = async |key: String| self.fetch(&key).await.map(|content| (key, content));
        let objects = stream::iter(self.tags(prefix).into_keys()).map(fetch).buffer_unordered(16);
        block_on(objects.filter_map(std::future::ready).collect())
    }

    async fn fetch(&self, key: &str) -> Option<Bytes> {
        match self.client.get_object().bucket(BUCKET).key(key).send().await {
            Ok(object) => Some(object.body.collect().await.unwrap().into_bytes()),
            Err(error) if error.as_service_error().is_some_and(|e| e.is_no_such_key()) => None,
            Err(error) => panic!("cannot get {key}: {error:?}"),
        }
    }

    /// An object's content as text, if there is one.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(|content| String::from_utf8_lossy(&content).into_owned())
    }

    /// Deletes an object.
    pub fn delete(&self, key: &str) {
        block_on(self.client.delete_object().bucket(BUCKET).key(key).send()).unwrap();
    }

    /// Every key, in order.
    pub fn keys(&self) -> Vec<String> {
        self.tags("").into_keys().collect()
    }

    /// The ETag of each key that starts with `prefix`.
    pub fn tags(&self, prefix: &str) -> BTreeMap<String, String> {
        let list = self.client.list_objects_v2().bucket(BUCKET).prefix(prefix);
        let pages = block_on(list.into_paginator().send().try_collect()).unwrap();
        let objects = pages.into_iter().flat_map(|page| page.contents.unwrap_or_default());
        objects.filter_map(|object| Some((object.key?, object.e_tag.unwrap_or_default()))).collect()
    }

    /// How many multipart uploads to a key are neither completed nor aborted.
    pub fn uploads(&self, key: &str) -> usize {
        let list = self.client.list_multipart_uploads().bucket(BUCKET).prefix(key);
        let listed = block_on(list.send()).unwrap();
        listed.uploads().iter().filter(|upload| upload.key() == Some(key)).count()
    }
}
