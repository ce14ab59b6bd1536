//! Signing in to a server with OAuth, and keeping its token fresh.
//!
//! A sign-in is a file that only its owner can read. A refresh token may be good only once, so a refresh
//! holds a lock on the file's directory, which other processes share.

use std::{fs::File, io::Write, path::Path};

use jiff::Timestamp;
use mirage_types::{Errno, Error, Result};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest,
    AuthorizationSession, CredentialStore, InMemoryCredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::remote::one_line;

/// A token is refreshed so many seconds before it expires.
const MARGIN: u64 = 60;

/// The content of the file.
#[derive(Serialize, Deserialize)]
struct Saved {
    /// The server that the token is for. It is sent to no other.
    url: String,
    metadata: AuthorizationMetadata,
    credentials: StoredCredentials,
}

/// The parts of a token's response that are needed.
#[derive(Deserialize)]
struct Token {
    access_token: String,
    expires_in: Option<u64>,
    refresh_token: Option<String>,
}

fn explain(error: AuthError) -> Error {
    Errno::AccessDenied.because(format_args!("OAuth: {}", one_line(&error.to_string())))
}

async fn manager(url: &str, store: &InMemoryCredentialStore) -> Result<AuthorizationManager> {
    mirage_tls::install_provider();
    let mut manager =
        AuthorizationManager::new_allowing_private_addresses(url).await.map_err(explain)?;
    manager.set_credential_store(store.clone());
    Ok(manager)
}

fn directory_of(file: &Path) -> &Path {
    file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

impl Saved {
    async fn load(url: &str, file: &str) -> Result<Self> {
        let text = tokio::fs::read(file).await.map_err(|error| Error::from(error).about(file))?;
        // The parser's message could quote a token.
        match serde_json::from_slice::<Self>(&text) {
            Ok(saved) if saved.url == url => Ok(saved),
            _ => Err(Errno::Invalid.because(format_args!("{file} is not a sign-in for {url}"))),
        }
    }

    async fn of(
        url: &str,
        metadata: AuthorizationMetadata,
        store: &InMemoryCredentialStore,
    ) -> Result<Self> {
        let credentials = store.load().await.map_err(explain)?.ok_or(Errno::AccessDenied)?;
        Ok(Self { url: url.to_owned(), metadata, credentials })
    }

    fn save(&self, file: &Path) -> Result<()> {
        let write = || {
            let mut new = tempfile::NamedTempFile::new_in(directory_of(file))?;
            new.write_all(&serde_json::to_vec(self)?)?;
            new.as_file().sync_all()?;
            new.persist(file)?;
            Ok(())
        };
        write().map_err(|error: std::io::Error| Error::from(error).about(file.display()))
    }

    fn token(&self) -> Result<Token> {
        let response = serde_json::to_value(&self.credentials.token_response).unwrap_or_default();
        serde_json::from_value(response)
            .map_err(|_| Errno::AccessDenied.because("the sign-in has no token"))
    }

    /// The access token, unless it is about to expire or is the one that was `refused`.
    fn usable_token(&self, refused: Option<&str>) -> Result<Option<String>> {
        let Token { access_token, expires_in, refresh_token } = self.token()?;
        let now = Timestamp::now().as_second().unsigned_abs();
        let age = now.saturating_sub(self.credentials.token_received_at.unwrap_or(now));
        let is_old = expires_in.is_some_and(|lifetime| age + MARGIN.min(lifetime / 2) >= lifetime);
        let needs_refresh = (is_old || refused == Some(&access_token)) && refresh_token.is_some();
        Ok((!needs_refresh).then_some(access_token))
    }
}

/// The access token of a sign-in, refreshed if need be.
pub(super) async fn access_token(url: &str, file: &str, refused: Option<&str>) -> Result<String> {
    if let Some(token) = Saved::load(url, file).await?.usable_token(refused)? {
        return Ok(token);
    }
    // A task of its own: if the caller leaves, the new refresh token must still be saved.
    let refreshed =
        tokio::spawn(refresh(url.to_owned(), file.to_owned(), refused.map(str::to_owned)));
    refreshed.await.map_err(|error| Errno::Io.because(error))?
}

async fn refresh(url: String, file: String, refused: Option<String>) -> Result<String> {
    let directory = File::open(directory_of(Path::new(&file)))?;
    let lock = spawn_blocking(move || directory.lock().map(|()| directory));
    let _lock = lock.await.map_err(|error| Errno::Io.because(error))??;
    let old = Saved::load(&url, &file).await?;
    if let Some(token) = old.usable_token(refused.as_deref())? {
        return Ok(token);
    }
    // The old refresh token must not be spent if the new one could not be kept.
    old.save(Path::new(&file))?;
    let store = InMemoryCredentialStore::new();
    let mut manager = manager(&url, &store).await?;
    manager.set_metadata(old.metadata.clone());
    store.save(old.credentials).await.map_err(explain)?;
    manager.initialize_from_store().await.map_err(explain)?;
    let advice = "the token cannot be refreshed, so the operator must run `mirage service login`";
    manager.refresh_token().await.map_err(|error| explain(error).about(advice))?;
    let new = Saved::of(&url, old.metadata, &store).await?;
    new.save(Path::new(&file))?;
    tracing::info!(url, "refreshed an OAuth token");
    Ok(new.token()?.access_token)
}

/// A sign-in that waits for its user.
pub struct SignIn {
    url: String,
    metadata: AuthorizationMetadata,
    session: AuthorizationSession,
    store: InMemoryCredentialStore,
}

impl SignIn {
    /// Finds the server's authority, and registers with it unless there is a `client_id`.
    pub async fn begin(
        url: &str,
        redirect: &str,
        client_id: Option<String>,
        scopes: Vec<String>,
    ) -> Result<Self> {
        let store = InMemoryCredentialStore::new();
        let mut manager = manager(url, &store).await?;
        let metadata = manager.resolve_metadata().await.map_err(explain)?.metadata;
        manager.set_metadata(metadata.clone());
        let mut request =
            AuthorizationRequest::new(redirect).with_client_name("Mirage").with_scopes(scopes);
        if let Some(id) = client_id {
            request = request.with_preregistered_client(id);
        }
        let session =
            AuthorizationSession::new(manager, request).await.map_err(|(_, it)| explain(it))?;
        Ok(Self { url: url.to_owned(), metadata, session, store })
    }

    /// The page that the user is to open.
    pub fn page(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// Takes the URL that the user's browser was sent back to, and writes the file.
    pub async fn finish(self, callback: &str, file: &Path) -> Result<()> {
        self.session.handle_callback_url(callback).await.map_err(explain)?;
        Saved::of(&self.url, self.metadata, &self.store).await?.save(file)
    }
}
