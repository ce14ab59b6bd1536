//! The HTTP client under S3, STS and SSO.
//!
//! It obeys `HTTPS_PROXY`, `HTTP_PROXY`, `NO_PROXY` and `AWS_CA_BUNDLE`. Plain HTTP to this machine or its link
//! never goes through a proxy, since that is where a role's credentials come from.

use std::{
    env,
    net::Ipv6Addr,
    path::Path,
    sync::{Arc, OnceLock},
};

use aws_sdk_s3::config::{HttpClient, SharedHttpClient, http::HttpRequest};
use aws_smithy_http_client::{
    Builder, Connector,
    proxy::ProxyConfig,
    tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector, http_client_fn,
};
use mirage_types::{Errno, Result};
use url::{Host, Url};

use crate::remote::CONNECT_TIMEOUT;

const CA_BUNDLE: &str = "AWS_CA_BUNDLE";

/// The first groups of the IPv6 addresses at which EC2 and EKS give credentials.
const CREDENTIALS_PREFIX: [u16; 2] = [0xfd00, 0xec2];

pub(super) fn client() -> Result<SharedHttpClient> {
    let outward = Arc::new(Outward { trust: trust()?, connector: OnceLock::new() });
    let direct = Builder::new().build_http();
    Ok(http_client_fn(move |settings, components| {
        let direct = direct.http_connector(settings, components);
        SharedHttpConnector::new(Router { direct, outward: outward.clone() })
    }))
}

/// As in AWS's own tools, a bundle takes the place of the system's authorities.
fn trust() -> Result<TlsContext> {
    let Some(path) = env::var_os(CA_BUNDLE).filter(|path| !path.is_empty()) else {
        return Ok(TlsContext::default());
    };
    // The SDK panics on a certificate that it cannot parse.
    let pem = mirage_tls::authorities_as_pem(Path::new(&path)).map_err(|it| it.about(CA_BUNDLE))?;
    let store = TrustStore::empty().with_pem_certificate(pem);
    let context = TlsContext::builder().with_trust_store(store).build();
    context.map_err(|error| Errno::Invalid.because(error).about(CA_BUNDLE))
}

/// The connector for all other requests. It is made late, since it loads the system's authorities.
#[derive(Debug)]
struct Outward {
    trust: TlsContext,
    connector: OnceLock<Connector>,
}

impl Outward {
    fn connector(&self) -> &Connector {
        self.connector.get_or_init(|| {
            let settings =
                HttpConnectorSettings::builder().connect_timeout(CONNECT_TIMEOUT).build();
            Connector::builder()
                .connector_settings(settings)
                .proxy_config(ProxyConfig::from_env())
                .tls_provider(Provider::Rustls(CryptoMode::Ring))
                .tls_context(self.trust.clone())
                .build()
        })
    }
}

#[derive(Debug)]
struct Router {
    direct: SharedHttpConnector,
    outward: Arc<Outward>,
}

impl HttpConnector for Router {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        if is_plain_and_nearby(request.uri()) {
            return self.direct.call(request);
        }
        self.outward.connector().call(request)
    }
}

fn is_plain_and_nearby(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let is_nearby = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_link_local(),
        Some(Host::Ipv6(address)) => {
            address == Ipv6Addr::LOCALHOST || address.segments().starts_with(&CREDENTIALS_PREFIX)
        }
        None => false,
    };
    is_nearby && url.scheme() == "http"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_requests_to_this_machine_or_its_link_pass_by_a_proxy() {
        for url in ["http://localhost:9000/a", "http://169.254.1.1/a", "http://[fd00:ec2::1]/"] {
            assert!(is_plain_and_nearby(url), "{url}");
        }
        for url in ["https://127.0.0.1/a", "http://minio:9000/", "http://10.0.0.1/"] {
            assert!(!is_plain_and_nearby(url), "{url}");
        }
    }
}
