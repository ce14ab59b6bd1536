//! Programs and credentials on the wire.

use mirage_types::{Errno, Error, HostCredential, Programs, Result, SecretSource};

use crate::{
    given,
    v1::{self, secret_source::Place},
};

impl From<Programs> for v1::Programs {
    fn from(Programs { all, names, path }: Programs) -> Self {
        Self { all, names, path }
    }
}

impl From<v1::Programs> for Programs {
    fn from(v1::Programs { all, names, path }: v1::Programs) -> Self {
        Self { all, names, path }
    }
}

impl From<SecretSource> for v1::SecretSource {
    fn from(source: SecretSource) -> Self {
        let place = match source {
            SecretSource::File { file } => Place::File(file),
            SecretSource::Variable { env } => Place::Env(env),
        };
        Self { place: Some(place) }
    }
}

impl TryFrom<v1::SecretSource> for SecretSource {
    type Error = Error;

    fn try_from(source: v1::SecretSource) -> Result<Self> {
        match source.place {
            Some(Place::File(file)) => Ok(Self::File { file }),
            Some(Place::Env(env)) => Ok(Self::Variable { env }),
            None => Err(Errno::Invalid.because("a secret needs a file or a variable")),
        }
    }
}

impl From<HostCredential> for v1::HostCredential {
    fn from(HostCredential { host, secret, header }: HostCredential) -> Self {
        Self { host, secret: Some(secret.into()), header: header.unwrap_or_default() }
    }
}

impl TryFrom<v1::HostCredential> for HostCredential {
    type Error = Error;

    fn try_from(v1::HostCredential { host, secret, header }: v1::HostCredential) -> Result<Self> {
        Ok(Self { host, secret: secret.unwrap_or_default().try_into()?, header: given(header) })
    }
}
