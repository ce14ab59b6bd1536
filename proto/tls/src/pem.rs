//! Certificates and keys in PEM files.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use mirage_types::{Errno, Error, Result};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

/// What one side shows to the other.
#[derive(Clone, Debug)]
pub struct Identity {
    /// A PEM file of its certificate, followed by any intermediate ones.
    pub certificate: PathBuf,
    /// A PEM file of its private key.
    pub key: PathBuf,
}

impl Identity {
    /// Gives the chain and the key to `install`, which checks that they belong together.
    pub(crate) fn load<T>(
        &self,
        install: impl FnOnce(
            Vec<CertificateDer<'static>>,
            PrivateKeyDer<'static>,
        ) -> Result<T, rustls::Error>,
    ) -> Result<T> {
        let chain = certificates(&self.certificate)?;
        // The parser's own message may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&read(&self.key)?)
            .map_err(|_| invalid("holds no unencrypted PEM key").about(self.key.display()))?;
        install(chain, key).map_err(|error| {
            let key = self.key.display();
            let certificate = self.certificate.display();
            invalid(format_args!("{key} cannot be used with {certificate}: {error}"))
        })
    }

    pub(crate) fn paths(&self) -> [PathBuf; 2] {
        [self.certificate.clone(), self.key.clone()]
    }
}

pub(crate) fn invalid(cause: impl Display) -> Error {
    Errno::Invalid.because(cause)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| Error::from(error).about(path.display()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    parse_certificates(&read(path)?, path)
}

fn parse_certificates(pem: &[u8], path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    match parsed {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(invalid("holds no PEM certificate").about(path.display())),
    }
}

/// The authorities in a file.
pub(crate) fn authorities(path: &Path) -> Result<RootCertStore> {
    parse_authorities(&read(path)?, path)
}

/// The text of a file of authorities, all of which can be parsed, for a library that takes it so.
pub fn authorities_as_pem(path: &Path) -> Result<Vec<u8>> {
    let pem = read(path)?;
    parse_authorities(&pem, path)?;
    Ok(pem)
}

fn parse_authorities(pem: &[u8], path: &Path) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in parse_certificates(pem, path)? {
        roots.add(certificate).map_err(|error| invalid(error).about(path.display()))?;
    }
    Ok(roots)
}

/// As [`authorities`], but a certificate that cannot be read is skipped. No error names the file.
pub(crate) fn readable_authorities(path: &Path) -> Result<RootCertStore> {
    let certificates = CertificateDer::pem_file_iter(path).map_err(invalid)?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates.flatten());
    if roots.is_empty() {
        return Err(invalid("it holds no certificate"));
    }
    Ok(roots)
}
