//! A secret from a file or a variable.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

use mirage_types::{Errno, Error, Result, SecretSource};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// Text that is never printed. In a configuration file it is `{file: PATH}` or `{env: NAME}`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "SecretSource")]
pub struct Secret {
    text: String,
    file: Option<PathBuf>,
}

impl TryFrom<SecretSource> for Secret {
    type Error = Error;

    fn try_from(source: SecretSource) -> Result<Self> {
        match source {
            SecretSource::File { file } => Self::from_file(file.as_ref()),
            SecretSource::Variable { env } => Self::from_variable(&env)?
                .ok_or_else(|| Errno::NotFound.because(format_args!("{env} is not set"))),
        }
    }
}

/// For a flag. The text is taken as it is.
impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self { text, file: None }
    }
}

impl Secret {
    fn new(text: &str) -> Result<Self> {
        match text.trim() {
            "" => Err(Errno::Invalid.because("the secret is empty")),
            text => Ok(Self { text: text.to_owned(), file: None }),
        }
    }

    /// A file's text, without the space around it.
    pub fn from_file(path: &Path) -> Result<Self> {
        let read = || Self::new(&fs::read_to_string(path)?);
        let secret = read().map_err(|error| error.about(path.display()))?;
        Ok(Self { file: Some(path.to_owned()), ..secret })
    }

    fn from_variable(name: &str) -> Result<Option<Self>> {
        let Ok(text) = env::var(name) else { return Ok(None) };
        let secret = Self::new(&text).map_err(|error| error.about(name))?;
        Ok(Some(secret))
    }

    /// The secret in a file that a flag names, or else in a variable.
    pub fn from_file_or_variable(path: Option<&Path>, name: &str) -> Result<Option<Self>> {
        match path {
            Some(path) => Self::from_file(path).map(Some),
            None => Self::from_variable(name),
        }
    }

    /// The text, for sending it where it belongs.
    pub fn expose(&self) -> &str {
        &self.text
    }

    /// The text that its file has now. While the file cannot be read, the text that it had at first.
    pub fn current(&self) -> String {
        match self.file.as_deref().map(Self::from_file) {
            Some(Ok(fresh)) => fresh.text,
            Some(Err(_)) | None => self.text.clone(),
        }
    }

    /// The file that it was read from, if any.
    pub fn file(&self) -> Option<PathBuf> {
        self.file.clone()
    }

    /// Compares in constant time. Hashing first hides the length too.
    pub fn matches(&self, given: impl AsRef<[u8]>) -> bool {
        Sha256::digest(&self.text).as_slice().ct_eq(Sha256::digest(given).as_slice()).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_written_in_place_is_refused_and_not_repeated() {
        let options = serde_saphyr::options! { with_snippet: false };
        let error = serde_saphyr::from_str_with_options::<Secret>("hunter2", options).unwrap_err();
        let text = error.to_string();
        assert!(text.contains("{file: PATH}") && !text.contains("hunter2"), "{text}");
    }
}
