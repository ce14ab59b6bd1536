//! The credentials that a server's configuration names.

use std::{collections::BTreeSet, path::PathBuf};

use mirage_types::{DEFAULT_TENANT, Errno, Identity, Result, Right};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{
    Credential, Secret,
    credential::rejected,
    jwt::{Issuer, IssuerSettings},
};

/// The `auth` section of a configuration file.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthSettings {
    /// A bearer token that makes its holder the operator.
    pub admin_token: Option<Secret>,
    /// What a command plane proves itself with.
    pub service_token: Option<Secret>,
    keys: Vec<Key>,
    jwt: Vec<IssuerSettings>,
}

impl AuthSettings {
    /// The files whose reader could sign in, or whose writer could let anyone in.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut secrets = vec![&self.admin_token, &self.service_token];
        secrets.extend(self.keys.iter().flat_map(Key::secrets));
        let mut files: Vec<_> = secrets.into_iter().flatten().filter_map(Secret::file).collect();
        files.extend(self.jwt.iter().flat_map(IssuerSettings::files));
        files
    }
}

/// A fixed credential, and what it grants.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct Key {
    /// The agent, and for a password the user.
    name: String,
    bearer: Option<Secret>,
    api_key: Option<Secret>,
    password: Option<Secret>,
    tenant: Option<String>,
    rights: BTreeSet<Right>,
    #[serde(default)]
    workspaces: Vec<String>,
}

impl Key {
    fn secrets(&self) -> [&Option<Secret>; 3] {
        [&self.bearer, &self.api_key, &self.password]
    }

    fn matches(&self, credential: &Credential) -> bool {
        let is =
            |secret: &Option<Secret>, given| secret.as_ref().is_some_and(|it| it.matches(given));
        match credential {
            Credential::Bearer(token) => is(&self.bearer, token),
            Credential::ApiKey(key) => is(&self.api_key, key),
            Credential::Basic(user, password) => {
                is(&self.password, password) & (*user == self.name)
            }
        }
    }

    fn identity(&self) -> Identity {
        Identity {
            id: format!("key:{}", self.name),
            tenant: self.tenant.as_deref().unwrap_or(DEFAULT_TENANT).to_owned(),
            workspaces: self.workspaces.clone(),
            ..Identity::named(&self.name, self.rights.clone())
        }
    }
}

/// Checks credentials against [`AuthSettings`].
pub struct Configured {
    keys: Vec<Key>,
    issuers: Vec<Issuer>,
    service: Option<Secret>,
}

impl Configured {
    /// Refuses settings that are incomplete or ambiguous.
    pub fn new(settings: AuthSettings) -> Result<Self> {
        let AuthSettings { admin_token, service_token, mut keys, jwt } = settings;
        keys.extend(admin_token.map(|token| Key {
            name: "admin".to_owned(),
            bearer: Some(token),
            api_key: None,
            password: None,
            tenant: None,
            rights: [Right::Admin].into(),
            workspaces: Vec::new(),
        }));
        let mut names = BTreeSet::new();
        let mut secrets = BTreeSet::new();
        secrets.extend(service_token.as_ref().map(Secret::expose));
        for key in &keys {
            let mut own = [&key.bearer, &key.api_key].into_iter().flatten();
            let fault = if key.bearer.is_none() && key.api_key.is_none() && key.password.is_none() {
                "it needs a bearer, an api_key or a password"
            } else if !names.insert(&key.name) {
                "another key has that name"
            } else if own.any(|secret| !secrets.insert(secret.expose())) {
                "another key, or the service token, has the same secret"
            } else if key.rights.contains(&Right::Admin) && !key.workspaces.is_empty() {
                "the right 'admin' cannot be limited to workspaces"
            } else {
                continue;
            };
            return Err(Errno::Invalid.because(format_args!("key '{}': {fault}", key.name)));
        }
        let issuers = jwt.into_iter().map(Issuer::new).collect::<Result<_>>()?;
        Ok(Self { keys, issuers, service: service_token })
    }

    /// Whether anything is configured, which turns authentication on.
    pub fn is_on(&self) -> bool {
        !self.keys.is_empty() || !self.issuers.is_empty() || self.service.is_some()
    }

    /// Whether this is the service token.
    pub fn is_service(&self, given: &[u8]) -> bool {
        self.service.as_ref().is_some_and(|secret| secret.matches(given))
    }

    fn key(&self, id: &str) -> Option<&Key> {
        let name = id.strip_prefix("key:")?;
        self.keys.iter().find(|key| key.name == name)
    }

    /// What the credential with an id, `key:NAME` or `jwt:SUBJECT`, is granted. A subject has one answer
    /// for each issuer that knows it.
    pub fn granted_to(&self, id: &str) -> Vec<Identity> {
        match id.strip_prefix("jwt:") {
            Some(subject) => self.issuers.iter().filter_map(|it| it.granted_to(subject)).collect(),
            None => self.key(id).map(Key::identity).into_iter().collect(),
        }
    }

    /// A hash of what proves the credential with an id. It is as secret as a password.
    pub fn fingerprint(&self, id: &str) -> [u8; 32] {
        let mut proofs = BTreeSet::new();
        if let Some(key) = self.key(id) {
            proofs.extend(key.secrets().into_iter().flatten().map(Secret::expose));
        }
        if let Some(subject) = id.strip_prefix("jwt:") {
            let issuers = self.issuers.iter().filter(|it| it.granted_to(subject).is_some());
            proofs.extend(issuers.flat_map(Issuer::proofs));
        }
        let mut hash = Sha256::new();
        for proof in proofs {
            hash.update(Sha256::digest(proof));
        }
        hash.finalize().into()
    }

    /// Who holds a credential.
    pub async fn identify(&self, credential: &Credential) -> Result<Identity> {
        if let Some(key) = self.keys.iter().find(|key| key.matches(credential)) {
            return Ok(key.identity());
        }
        if let Credential::Bearer(token) = credential
            && let Some(issuer) = Issuer::of(token, &self.issuers)
        {
            return issuer.identify(token).await;
        }
        Err(rejected("the server does not know this credential"))
    }
}
