//! A certificate authority for one test.

use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::Scratch;

/// An authority, with a directory of the PEM files that it has issued.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    files: Scratch,
}

impl Default for Authority {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, format!("CA {}", fastrand::u64(..)));
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let files = Scratch::default();
        files.write("ca.crt", issuer.pem());
        Self { issuer, files }
    }
}

fn text(path: PathBuf) -> String {
    path.into_os_string().into_string().unwrap()
}

impl Authority {
    /// The path of its own certificate.
    pub fn certificate(&self) -> String {
        text(self.files.path().join("ca.crt"))
    }

    /// The paths of a new certificate for these names or addresses, and of its key.
    pub fn issue(&self, names: &[&str]) -> [String; 2] {
        let key = KeyPair::generate().unwrap();
        let id = fastrand::u64(..);
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        let signed = CertificateParams::new(names).unwrap().signed_by(&key, &self.issuer).unwrap();
        [("crt", signed.pem()), ("key", key.serialize_pem())]
            .map(|(kind, pem)| text(self.files.write(&format!("{id}.{kind}"), pem)))
    }
}
