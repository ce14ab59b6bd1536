//! The client for an endpoint: made at the first request, and shared by the buckets behind it.
//!
//! The SDK reads AWS's files once. So the client is made again when one of them has changed, and when
//! its credentials have expired.

use std::{
    collections::HashMap,
    env,
    path::PathBuf,
    sync::{Arc, LazyLock, Mutex, PoisonError, Weak},
};

use aws_config::{
    BehaviorVersion, SdkConfig, environment::EnvironmentVariableRegionProvider,
    meta::region::RegionProviderChain, profile::ProfileFileRegionProvider,
};
use aws_sdk_s3::{
    Client,
    config::{
        Credentials, Region, RequestChecksumCalculation, ResponseChecksumValidation,
        StalledStreamProtectionConfig, retry::RetryConfig, timeout::TimeoutConfig,
    },
};
use aws_types::service_config::ServiceConfigKey;
use mirage_types::{Access, Result};

use super::{options, transport};
use crate::{FileStamps, remote::CONNECT_TIMEOUT};

/// Where to start when no region is set. S3 answers from there with the bucket's own.
const DEFAULT_REGION: &str = "us-east-1";

const R2_DOMAIN: &str = ".r2.cloudflarestorage.com";

pub(super) struct Connection {
    settings: Access,
    endpoint: tokio::sync::Mutex<Option<Arc<Endpoint>>>,
}

pub(super) struct Endpoint {
    pub(super) client: Client,
    /// What to call it in a message.
    pub(super) name: String,
    /// AWS's files, as they were before the client read them.
    files: FileStamps,
}

impl Endpoint {
    pub(super) fn is_r2(&self) -> bool {
        self.name.ends_with(R2_DOMAIN)
    }
}

/// The endpoint of a Cloudflare account.
pub(super) fn r2_endpoint(account: &str) -> String {
    format!("https://{account}{R2_DOMAIN}")
}

impl Connection {
    /// The one connection with these settings. It lasts while any bucket uses it.
    pub(super) fn shared(settings: &Access) -> Arc<Self> {
        static OPEN: LazyLock<Mutex<HashMap<Access, Weak<Connection>>>> =
            LazyLock::new(Mutex::default);
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|_, connection| connection.strong_count() > 0);
        open.get(settings).and_then(Weak::upgrade).unwrap_or_else(|| {
            let made = Arc::new(Self { settings: settings.clone(), endpoint: None.into() });
            open.insert(settings.clone(), Arc::downgrade(&made));
            made
        })
    }

    pub(super) async fn endpoint(&self) -> Result<Arc<Endpoint>> {
        let mut current = self.endpoint.lock().await;
        if let Some(endpoint) = &*current {
            if !endpoint.files.have_changed() {
                return Ok(endpoint.clone());
            }
            tracing::info!("reading AWS's settings again, since a file of them has changed");
        }
        let endpoint = Box::pin(connect(&self.settings)).await?;
        Ok(current.insert(Arc::new(endpoint)).clone())
    }

    /// Has the next request load its credentials anew.
    pub(super) async fn expire(&self, endpoint: &Arc<Endpoint>) {
        self.endpoint.lock().await.take_if(|current| Arc::ptr_eq(current, endpoint));
    }
}

fn standard_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for (variable, usual) in [
        ("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
        ("AWS_CONFIG_FILE", "~/.aws/config"),
    ] {
        let file = PathBuf::from(env::var_os(variable).unwrap_or(usual.into()));
        match (file.strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => files.push(home.join(rest)),
            _ => files.push(file),
        }
    }
    files
}

async fn connect(settings: &Access) -> Result<Endpoint> {
    let files = FileStamps::of(standard_files());
    let standard = standard_settings(settings).await?;
    let url = settings.endpoint.clone().or_else(|| standard_endpoint(&standard));
    let mut config = aws_sdk_s3::config::Builder::from(&standard)
        .retry_config(RetryConfig::disabled())
        .timeout_config(TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).build())
        // A reader that pauses is not a stalled server. Reads time their own waits.
        .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
    let mut name = "S3".to_owned();
    if let Some(url) = url {
        name = match url::Url::parse(&url) {
            Ok(parsed) if parsed.has_host() => parsed.origin().ascii_serialization(),
            _ => url.clone(),
        };
        // Other stores seldom have a host name per bucket or sessions, and several reject the newer checksums.
        config = config
            .endpoint_url(url)
            .force_path_style(true)
            .disable_s3_express_session_auth(true)
            .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
    }
    Ok(Endpoint { client: Client::from_conf(config.build()), name, files })
}

async fn standard_settings(settings: &Access) -> Result<SdkConfig> {
    let mut loader =
        aws_config::defaults(BehaviorVersion::latest()).http_client(transport::client()?);
    let mut profile = ProfileFileRegionProvider::builder();
    if let Some(name) = &settings.profile {
        loader = loader.profile_name(name);
        profile = profile.profile_name(name);
    }
    if let Some((id, secret)) = &settings.keys {
        loader =
            loader.credentials_provider(Credentials::new(id, secret, None, None, "connection"));
    }
    if options::is_anonymous(settings)? {
        loader = loader.no_credentials();
    }
    // The SDK's own chain ends at the instance metadata service, which costs a wait anywhere else.
    let region = RegionProviderChain::first_try(settings.region.clone().map(Region::new))
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(profile.build())
        .or_else(DEFAULT_REGION);
    Ok(loader.region(region).load().await)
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
