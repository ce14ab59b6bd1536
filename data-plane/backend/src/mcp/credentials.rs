//! Reading a server's secrets. That is done for each call, so that they can be rotated.

use std::collections::BTreeMap;

use mirage_types::{Errno, Error, McpServer, Result, SecretSource};
use rmcp::ServiceError;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::oauth;

/// Shorter secrets are not looked for in what a server says, since they would be found by chance.
const SHORTEST_MASKED: usize = 6;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Credentials {
    pub(super) token: Option<String>,
    /// Variables or headers.
    pub(super) named: BTreeMap<String, String>,
}

async fn read(source: &SecretSource) -> Result<String> {
    let text = match source {
        SecretSource::File { file } => {
            tokio::fs::read_to_string(file).await.map_err(|error| Error::from(error).about(file))?
        }
        SecretSource::Variable { env } => std::env::var(env).unwrap_or_default(),
    };
    match text.trim() {
        "" => Err(Errno::AccessDenied.because("the data plane finds its secret empty or not set")),
        text => Ok(text.to_owned()),
    }
}

impl Credentials {
    /// `refused` is a token that the server has just refused.
    pub(super) async fn of(server: &McpServer, refused: Option<&str>) -> Result<Self> {
        let token = match (&server.token, &server.oauth_file, &server.url) {
            (Some(source), ..) => Some(read(source).await?),
            (None, Some(file), Some(url)) => Some(oauth::access_token(url, file, refused).await?),
            _ => None,
        };
        let mut named = BTreeMap::new();
        for (name, source) in &server.secrets {
            named.insert(name.clone(), read(source).await?);
        }
        Ok(Self { token, named })
    }

    /// An answer whose texts are all [masked](Self::masked).
    pub(super) fn mask_answer<T: Serialize + DeserializeOwned>(
        &self,
        answer: T,
    ) -> Result<T, ServiceError> {
        if self.token.is_none() && self.named.is_empty() {
            return Ok(answer);
        }
        let mut value =
            serde_json::to_value(answer).map_err(|_| ServiceError::UnexpectedResponse)?;
        self.mask_texts(&mut value);
        serde_json::from_value(value).map_err(|_| ServiceError::UnexpectedResponse)
    }

    fn mask_texts(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.masked(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_texts(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_texts(field)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// A server's words, without the secrets if it has echoed them.
    pub(super) fn masked(&self, text: &str) -> String {
        let secrets = self.token.iter().chain(self.named.values());
        let long = secrets.filter(|secret| secret.len() >= SHORTEST_MASKED);
        long.fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}
