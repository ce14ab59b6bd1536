//! The client for an endpoint: made at the first request, and shared by the buckets behind it.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError, Weak},
};

use aws_config::{
    BehaviorVersion, SdkConfig, environment::EnvironmentVariableRegionProvider,
    meta::region::RegionProviderChain, profile::ProfileFileRegionProvider,
};
use aws_sdk_s3::{
    Client,
    config::{
        Credentials, HttpClient, Region, RequestChecksumCalculation, ResponseChecksumValidation,
        SharedHttpClient, StalledStreamProtectionConfig, retry::RetryConfig,
        timeout::TimeoutConfig,
    },
};
use aws_smithy_http_client::tls::{self, rustls_provider::CryptoMode};
use aws_smithy_runtime_api::client::http::http_client_fn;
use aws_types::service_config::ServiceConfigKey;
use tokio::sync::OnceCell;

use mirage_types::Access;

use crate::remote::CONNECT_TIMEOUT;

/// Where to start when no region is set. S3 answers from there with the bucket's own.
const DEFAULT_REGION: &str = "us-east-1";

pub(super) struct Connection {
    settings: Access,
    endpoint: OnceCell<Endpoint>,
}

pub(super) struct Endpoint {
    pub(super) client: Client,
    /// What to call it in a message.
    pub(super) name: String,
}

impl Connection {
    /// The one connection with these settings. It lasts while any bucket uses it.
    pub(super) fn shared(settings: &Access) -> Arc<Self> {
        static OPEN: LazyLock<Mutex<HashMap<Access, Weak<Connection>>>> =
            LazyLock::new(Mutex::default);
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|_, connection| connection.strong_count() > 0);
        open.get(settings).and_then(Weak::upgrade).unwrap_or_else(|| {
            let made = Arc::new(Self { settings: settings.clone(), endpoint: OnceCell::new() });
            open.insert(settings.clone(), Arc::downgrade(&made));
            made
        })
    }

    pub(super) async fn endpoint(&self) -> &Endpoint {
        self.endpoint.get_or_init(|| Box::pin(connect(&self.settings))).await
    }
}

async fn connect(settings: &Access) -> Endpoint {
    let standard = standard_settings(settings).await;
    let url = settings.endpoint.clone().or_else(|| standard_endpoint(&standard));
    let mut config = aws_sdk_s3::config::Builder::from(&standard)
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).build())
        // A reader that pauses is not a stalled server. Reads time their own waits.
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
    let mut name = "S3".to_owned();
    if let Some(url) = url {
        if url.starts_with("http://") {
            config = config.http_client(aws_smithy_http_client::Builder::new().build_http());
        }
        name = match url::Url::parse(&url) {
            Ok(parsed) if parsed.has_host() => parsed.origin().ascii_serialization(),
            _ => url.clone(),
        };
        // Other stores seldom have a host name per bucket, and several reject the newer checksums.
        config = config
            .endpoint_url(url)
            .force_path_style(true)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
    }
    Endpoint { client: Client::from_conf(config.build()), name }
}

async fn standard_settings(settings: &Access) -> SdkConfig {
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(lazy_https());
    let mut profile = ProfileFileRegionProvider::builder();
    if let Some(name) = &settings.profile {
        loader = loader.profile_name(name);
        profile = profile.profile_name(name);
    }
    if let Some((id, secret)) = &settings.keys {
        loader =
            loader.credentials_provider(Credentials::new(id, secret, None, None, "connection"));
    }
    // The SDK's own chain ends at the instance metadata service, which costs a wait anywhere else.
    let region = RegionProviderChain::first_try(settings.region.clone().map(Region::new))
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(profile.build())
        .or_else(DEFAULT_REGION);
    loader.region(region).load().await
}

/// `AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL`, or the same in the profile.
fn standard_endpoint(standard: &SdkConfig) -> Option<String> {
    let key = ServiceConfigKey::builder()
        .service_id("S3")
        .env("AWS_ENDPOINT_URL")
        .profile("endpoint_url");
    let for_s3 = standard.service_config().zip(key.build().ok());
    for_s3
        .and_then(|(config, key)| config.load_config(key))
        .or_else(|| standard.endpoint_url().map(str::to_owned))
}

/// An HTTPS client that loads the trusted roots at its first request. The SDK's loads them when it is
/// handed over, though static credentials and a plain endpoint never need them.
fn lazy_https() -> SharedHttpClient {
    let client = aws_smithy_http_client::Builder::new()
        .tls_provider(tls::Provider::Rustls(CryptoMode::Ring))
        .build_https();
    http_client_fn(move |settings, components| client.http_connector(settings, components))
}
