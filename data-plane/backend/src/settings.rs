//! Which settings a kind of source takes, and which variables stand in for them.

use std::env;

use mirage_types::{Access, Errno, Result, SecretSource};

use crate::metadata::Loss;

/// The names of the settings that a kind of source takes. Any other is refused, not ignored.
pub(crate) struct Takes<'a> {
    /// Of `endpoint`, `region`, `profile`, `headers` and `access_key_id`.
    pub(crate) fields: &'a [&'a str],
    pub(crate) options: &'a [&'a str],
    pub(crate) secrets: &'a [&'a str],
}

impl Takes<'_> {
    /// What directories and web servers take.
    pub(crate) const STANDARD: Self = Self {
        fields: &["endpoint", "region", "profile", "headers", "access_key_id"],
        options: &[],
        secrets: &[],
    };

    /// What S3 and R2 take.
    pub(crate) const BUCKET: Self = Self { options: &[Loss::OPTION], ..Self::STANDARD };

    pub(crate) fn check(&self, access: &Access) -> Result<()> {
        if let Some(name) = self.secrets.iter().find(|name| access.options.contains_key(**name)) {
            return Err(Errno::Invalid.because(format_args!(
                "options are stored: give '{name}' under secrets, as {{env: NAME}} or {{file: PATH}}"
            )));
        }
        let fields = [
            ("endpoint", access.endpoint.is_some()),
            ("region", access.region.is_some()),
            ("profile", access.profile.is_some()),
            ("headers", !access.headers.is_empty()),
            ("access_key_id", access.keys.is_some()),
        ];
        let fields = fields.into_iter().filter_map(|(name, is_given)| is_given.then_some(name));
        only("setting", self.fields, fields)?;
        only("option", self.options, access.options.keys().map(String::as_str))?;
        only("secret", self.secrets, access.secrets.keys().map(String::as_str))
    }
}

fn only<'a>(what: &str, known: &[&str], mut given: impl Iterator<Item = &'a str>) -> Result<()> {
    let Some(name) = given.find(|name| !known.contains(name)) else { return Ok(()) };
    let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    Err(Errno::Invalid.because(format_args!(
        "this source has no {what} '{}' (it takes: {known})",
        name.escape_debug()
    )))
}

/// The usual variables of a kind of source. They count only for a mount that the operator makes
/// without a connection.
#[derive(Clone, Copy, Debug)]
pub struct Variables {
    /// The one that names its API. A source without one has its host in its URL.
    pub(crate) endpoint: Option<&'static str>,
    /// A secret's name, and a variable that may hold it. The first that is set counts.
    pub(crate) secrets: &'static [(&'static str, &'static str)],
}

fn value(variable: &str) -> Option<String> {
    env::var(variable).ok().filter(|value| !value.trim().is_empty())
}

impl Variables {
    pub(crate) const NONE: Self = Self { endpoint: None, secrets: &[] };

    /// Adds what this process's variables say where `access` is silent, so that the mount keeps its
    /// endpoint whichever process opens it later. Of a secret, only the variable's name is added.
    pub fn fill(self, access: &mut Access) {
        access.endpoint = access.endpoint.take().or_else(|| value(self.endpoint?));
        for (name, variable) in self.secrets.iter().filter(|(_, it)| value(it).is_some()) {
            let source = SecretSource::Variable { env: (*variable).to_owned() };
            access.secret_sources.entry((*name).to_owned()).or_insert(source);
        }
    }

    /// A variable whose secret would go to whichever host the source's URL names.
    pub fn exposed_to_host(self) -> Option<&'static str> {
        let mut variables = self.secrets.iter().map(|(_, variable)| *variable);
        variables.find(|variable| self.endpoint.is_none() && value(variable).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_does_not_apply_is_refused_without_its_value() {
        let takes = Takes { fields: &["endpoint"], options: &["since"], secrets: &["token"] };
        let one = |name: &str| [(name.to_owned(), "hunter2".to_owned())].into();
        for (access, cause) in [
            (Access { options: one("token"), ..Access::default() }, "under secrets"),
            (Access { options: one("sinse"), ..Access::default() }, "takes: since"),
            (Access { secrets: one("key"), ..Access::default() }, "no secret 'key'"),
            (Access { headers: one("a"), ..Access::default() }, "no setting 'headers'"),
        ] {
            let message = takes.check(&access).unwrap_err().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
        let good = Access { options: one("since"), secrets: one("token"), ..Access::default() };
        assert_eq!(takes.check(&good), Ok(()));
    }
}
