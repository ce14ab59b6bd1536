//! Which settings a kind of source takes, and which variables stand in for them.

use std::env;

use mirage_types::{Access, Errno, Result, SecretSource};

/// The names of the settings that a kind of source takes. Any other is refused, not ignored.
pub(crate) struct Settings {
    /// Of `endpoint`, `region`, `profile`, `headers` and `access_key_id`.
    pub(crate) fields: &'static [&'static str],
    pub(crate) options: &'static [&'static str],
    pub(crate) secrets: &'static [&'static str],
}

impl Settings {
    pub(crate) const NONE: Self = Self { fields: &[], options: &[], secrets: &[] };

    /// What directories and web servers take.
    pub(crate) const STANDARD: Self = Self {
        fields: &["endpoint", "region", "profile", "headers", "access_key_id"],
        options: &[],
        secrets: &[],
    };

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
        refuse_unknown("setting", self.fields, fields)?;
        refuse_unknown("option", self.options, access.options.keys().map(String::as_str))?;
        refuse_unknown("secret", self.secrets, access.secrets.keys().map(String::as_str))
    }
}

/// Refuses the first of the `given` names that is not `known`.
fn refuse_unknown<'a>(
    what: &str,
    known: &[&str],
    mut given: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let Some(name) = given.find(|name| !known.contains(name)) else { return Ok(()) };
    let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
    Err(Errno::Invalid.because(format_args!(
        "this source has no {what} '{}' (it takes: {known})",
        name.escape_debug()
    )))
}

/// An option that is `true` or `false`.
pub(crate) fn switch(access: &Access, name: &str) -> Result<Option<bool>> {
    let Some(text) = access.options.get(name) else { return Ok(None) };
    match text.parse() {
        Ok(is_on) => Ok(Some(is_on)),
        Err(_) => Err(Errno::Invalid.because(format_args!("the option '{name}' is true or false"))),
    }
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
        if access.endpoint.is_none() {
            access.endpoint = self.endpoint.and_then(value);
        }
        for &(name, variable) in self.secrets {
            if value(variable).is_some() {
                let source = SecretSource::Variable { env: variable.to_owned() };
                access.secret_sources.entry(name.to_owned()).or_insert(source);
            }
        }
    }

    /// A variable whose secret would go to whichever host the source's URL names.
    pub fn exposed_to_host(self) -> Option<&'static str> {
        if self.endpoint.is_some() {
            return None;
        }
        let mut variables = self.secrets.iter().map(|(_, variable)| *variable);
        variables.find(|variable| value(variable).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_does_not_apply_is_refused_without_its_value() {
        let settings = Settings { fields: &["endpoint"], options: &["since"], secrets: &["token"] };
        let one = |name: &str| [(name.to_owned(), "hunter2".to_owned())].into();
        for (access, cause) in [
            (Access { options: one("token"), ..Access::default() }, "under secrets"),
            (Access { options: one("sinse"), ..Access::default() }, "takes: since"),
            (Access { secrets: one("key"), ..Access::default() }, "no secret 'key'"),
            (Access { headers: one("a"), ..Access::default() }, "no setting 'headers'"),
        ] {
            let message = settings.check(&access).unwrap_err().to_string();
            assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        }
        let good = Access { options: one("since"), secrets: one("token"), ..Access::default() };
        assert_eq!(settings.check(&good), Ok(()));
    }
}
