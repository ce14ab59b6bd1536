//! The table of the sources that have a URL. A new one is a line here.

use crate::{
    SourceKind, mcp, mongodb, mysql, network, opendal, postgres, redis, s3, sftp, web_api,
};

/// Every kind of source that has a URL, in the order that `mirage --help` lists them.
pub static SOURCES: &[&SourceKind] = &[
    &s3::S3,
    &s3::R2,
    &network::http::KIND,
    &web_api::github::KIND,
    &web_api::slack::KIND,
    &web_api::linear::KIND,
    &postgres::KIND,
    &mysql::KIND,
    &mongodb::KIND,
    &redis::KIND,
    &mcp::KIND,
    &network::mirage::KIND,
    &network::provider::KIND,
    &opendal::GCS,
    &opendal::AZURE,
    &opendal::WEBDAV,
    &sftp::KIND,
];

/// The kind of source whose URLs have this scheme.
pub fn kind_of_scheme(scheme: &str) -> Option<&'static SourceKind> {
    SOURCES.iter().copied().find(|kind| kind.schemes.contains(&scheme))
}

/// Every variable from which a source may take a secret.
pub fn secret_variables() -> impl Iterator<Item = &'static str> {
    SOURCES.iter().flat_map(|kind| kind.variables.secrets).map(|&(_, variable)| variable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_scheme_belongs_to_one_kind() {
        for kind in SOURCES {
            for scheme in kind.schemes {
                assert_eq!(kind_of_scheme(scheme).unwrap().example, kind.example);
            }
        }
    }

    #[test]
    fn a_variable_stands_only_for_a_secret_that_the_source_takes() {
        for kind in SOURCES {
            for (secret, variable) in kind.variables.secrets {
                assert!(kind.settings.secrets.contains(secret), "{variable}");
            }
        }
    }
}
