//! JSON Web Tokens, such as those of Kubernetes' service accounts.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::Duration};

use jiff::Timestamp;
use jsonwebtoken::{DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use mirage_types::{DEFAULT_TENANT, Errno, Error, Identity, Result, Right};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::Instant;

use super::{Secret, credential::rejected};

/// How long a key set is used before it is fetched again.
const FRESH: Duration = Duration::from_secs(300);

/// A token that names an unknown key has the set fetched again, but no more often than this.
const PAUSE: Duration = Duration::from_secs(5);

/// How far the issuer's clock may be from ours, in seconds.
const LEEWAY: u64 = 5;

/// One entry of `auth.jwt`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct IssuerSettings {
    issuer: String,
    audience: String,
    /// For HMAC.
    secret: Option<Secret>,
    /// A PEM file.
    public_key: Option<PathBuf>,
    jwks: Option<KeySource>,
    subjects: Vec<Subject>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct KeySource {
    file: Option<PathBuf>,
    url: Option<String>,
    /// For the URL: the authority to trust, and a bearer token to send.
    ca_file: Option<PathBuf>,
    token_file: Option<PathBuf>,
}

/// What the subjects that fit a pattern are granted.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Subject {
    /// A subject, or its start and a `*`.
    subject: String,
    tenant: Option<String>,
    rights: BTreeSet<Right>,
    #[serde(default)]
    workspaces: Vec<String>,
}

/// Each key with its id.
type Keys = Arc<[(Option<String>, DecodingKey)]>;

pub(super) struct Issuer {
    settings: IssuerSettings,
    keys: Mutex<Keys>,
    /// When a fetch was last tried. It is held during one.
    fetched: tokio::sync::Mutex<Option<Instant>>,
}

fn invalid(why: impl std::fmt::Display) -> Error {
    Errno::Invalid.because(why)
}

impl IssuerSettings {
    /// The files that hold its keys, and the token that fetches them.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.secret.as_ref().and_then(Secret::file), self.public_key.clone()];
        if let Some(source) = &self.jwks {
            files.extend([source.file.clone(), source.token_file.clone()]);
        }
        files.into_iter().flatten().collect()
    }

    fn fixed_key(&self) -> Result<Option<DecodingKey>> {
        match (&self.secret, &self.public_key, &self.jwks) {
            (Some(secret), None, None) => {
                DecodingKey::from_secret(secret.expose().as_bytes()).map(Some).map_err(invalid)
            }
            (None, Some(path), None) => {
                let pem =
                    std::fs::read(path).map_err(|it| Error::from(it).about(path.display()))?;
                [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem]
                    .iter()
                    .find_map(|read| read(&pem).ok())
                    .map(Some)
                    .ok_or_else(|| invalid(format_args!("{}: no public key", path.display())))
            }
            (None, None, Some(source)) if source.file.is_some() != source.url.is_some() => Ok(None),
            _ => Err(invalid("give one of secret, public_key, jwks.file and jwks.url")),
        }
    }
}

impl KeySource {
    async fn download(&self, url: &str) -> Result<Vec<u8>> {
        let failed = |error: reqwest::Error| Errno::Unreachable.because(error.without_url());
        mirage_tls::install_provider();
        let mut client = reqwest::Client::builder().timeout(PAUSE);
        if let Some(path) = &self.ca_file {
            let bundle = reqwest::Certificate::from_pem_bundle(&tokio::fs::read(path).await?);
            client = client.tls_certs_only(bundle.map_err(failed)?);
        }
        let mut request = client.build().map_err(failed)?.get(url);
        if let Some(path) = &self.token_file {
            request = request.bearer_auth(Secret::from_file(path)?.expose());
        }
        let reply = request.send().await.and_then(reqwest::Response::error_for_status);
        Ok(reply.map_err(failed)?.bytes().await.map_err(failed)?.into())
    }

    async fn fetch(&self) -> Result<Keys> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<serde_json::Value>,
        }
        let text = match &self.file {
            Some(path) => tokio::fs::read(path).await?,
            None => self.download(self.url.as_deref().unwrap_or_default()).await?,
        };
        // RFC 7517 has a reader pass over the keys that it does not understand.
        let understood = |key| {
            let key: Jwk = serde_json::from_value(key).ok()?;
            Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))
        };
        let set: Set = serde_json::from_slice(&text).map_err(invalid)?;
        Ok(set.keys.into_iter().filter_map(understood).collect())
    }
}

impl Issuer {
    pub(super) fn new(settings: IssuerSettings) -> Result<Self> {
        let key = settings.fixed_key().map_err(|error| error.about(&settings.issuer))?;
        let keys = Mutex::new(key.into_iter().map(|key| (None, key)).collect());
        Ok(Self { settings, keys, fetched: None.into() })
    }

    /// The issuer that a token claims to be from.
    pub(super) fn of<'a>(token: &str, issuers: &'a [Self]) -> Option<&'a Self> {
        #[derive(Deserialize)]
        struct Claim {
            iss: String,
        }
        let Claim { iss } = jsonwebtoken::dangerous::insecure_decode_claims(token).ok()?;
        issuers.iter().find(|issuer| issuer.settings.issuer == iss)
    }

    /// The keys. While a source cannot be reached, those that it last gave stay in use.
    async fn keys(&self, is_wanted: impl Fn(&Option<String>) -> bool) -> Keys {
        let Some(source) = &self.settings.jwks else { return self.keys.lock().clone() };
        let has_it = self.keys.lock().iter().any(|(id, _)| is_wanted(id));
        let turn =
            if has_it { self.fetched.try_lock().ok() } else { Some(self.fetched.lock().await) };
        if let Some(mut fetched) = turn
            && fetched.is_none_or(|time| time.elapsed() > if has_it { FRESH } else { PAUSE })
        {
            match source.fetch().await {
                Ok(keys) => *self.keys.lock() = keys,
                Err(error) => tracing::warn!(self.settings.issuer, %error, "no key set"),
            }
            *fetched = Some(Instant::now());
        }
        self.keys.lock().clone()
    }

    pub(super) async fn identify(&self, token: &str) -> Result<Identity> {
        #[derive(Deserialize)]
        struct Claims {
            sub: String,
            exp: f64,
        }
        let named = jsonwebtoken::decode_header(token).map_err(refusal)?.kid;
        let is_wanted = |id: &Option<String>| id.is_none() || named.is_none() || *id == named;
        let mut claims = Err(rejected("the JWT is signed with no key that the server has"));
        for (_, key) in self.keys(&is_wanted).await.iter().filter(|(id, _)| is_wanted(id)) {
            // The key decides the kind of algorithm, so a public key never serves as an HMAC secret.
            let mut validation = Validation::new_for_family(key.family());
            validation.set_issuer(&[&self.settings.issuer]);
            validation.set_audience(&[&self.settings.audience]);
            validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
            validation.validate_nbf = true;
            validation.leeway = LEEWAY;
            claims =
                claims.or_else(|_| jsonwebtoken::decode(token, key, &validation).map_err(refusal));
        }
        let Claims { sub, exp } = claims?.claims;
        let identity = self.granted_to(&sub).ok_or_else(|| {
            rejected(format_args!("the subject '{}' is granted nothing", sub.escape_debug()))
        })?;
        Ok(Identity { expires: Timestamp::from_second(exp as i64).ok(), ..identity })
    }

    /// What a subject is granted, by the first rule that fits it.
    pub(super) fn granted_to(&self, subject: &str) -> Option<Identity> {
        let fits = |rule: &&Subject| match rule.subject.strip_suffix('*') {
            Some(start) => subject.starts_with(start),
            None => rule.subject == subject,
        };
        let rule = self.settings.subjects.iter().find(fits)?;
        Some(Identity {
            id: format!("jwt:{subject}"),
            tenant: rule.tenant.as_deref().unwrap_or(DEFAULT_TENANT).to_owned(),
            workspaces: rule.workspaces.clone(),
            ..Identity::named(subject, rule.rights.clone())
        })
    }

    /// The settings that a JWT is checked against, but for public keys, which rotate as a routine.
    pub(super) fn proofs(&self) -> impl Iterator<Item = &str> {
        let IssuerSettings { issuer, audience, secret, .. } = &self.settings;
        [issuer.as_str(), audience.as_str()].into_iter().chain(secret.as_ref().map(Secret::expose))
    }
}

fn refusal(error: jsonwebtoken::errors::Error) -> Error {
    match error.kind() {
        ErrorKind::ExpiredSignature => rejected("the JWT has expired"),
        ErrorKind::ImmatureSignature => rejected("the JWT is not valid yet"),
        ErrorKind::InvalidAudience => rejected("the JWT is for another audience"),
        ErrorKind::MissingRequiredClaim(name) => rejected(format_args!("the JWT lacks '{name}'")),
        _ => rejected("the JWT is malformed, or its signature is wrong"),
    }
}
