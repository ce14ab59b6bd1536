//! The sources whose URL is `SCHEME://[USER@]HOST[:PORT]/PATH`, and the settings that they share.

use std::{fmt, net::IpAddr, sync::Arc, time::Duration};

use mirage_types::{Access, Errno, Result, path};

use crate::{
    Variables,
    location::invalid,
    network::{Provider, Remote},
    plain::{Files, Plain},
    remote::REPLY_TIMEOUT,
    source::check_key,
};

/// A kind of source that has an [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scheme {
    Provider,
    Mirage,
    Gcs,
    Azure,
    WebDav,
    Sftp,
}

impl Scheme {
    const ALL: [Self; 6] =
        [Self::Provider, Self::Mirage, Self::Gcs, Self::Azure, Self::WebDav, Self::Sftp];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scheme| scheme.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        self.form().split(':').next().unwrap_or_default()
    }

    fn form(self) -> &'static str {
        match self {
            Self::Provider => "provider://HOST:PORT[/PATH]",
            Self::Mirage => "mirage://HOST[:PORT]/WORKSPACE[/PATH]",
            Self::Gcs => "gs://BUCKET[/PREFIX]",
            Self::Azure => "azure://ACCOUNT/CONTAINER[/PREFIX]",
            Self::WebDav => "webdav://[USER@]HOST[:PORT][/PATH]",
            Self::Sftp => "sftp://[USER@]HOST[:PORT][/PATH]",
        }
    }
}

/// Where a provider, another Mirage, or a store behind OpenDAL is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub(crate) scheme: Scheme,
    pub(crate) user: Option<String>,
    /// A name or an IP address, or else a bucket or an account. IPv6 is in brackets.
    pub(crate) host: String,
    pub(crate) port: Option<u16>,
    /// With no slash at either end, and nothing escaped.
    pub(crate) path: String,
}

/// Whether text is safe as a part of a URL, and as an argument of `ssh`.
fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

impl Address {
    /// Reads what follows `SCHEME://`.
    pub(crate) fn parse(scheme: Scheme, rest: &str) -> Result<Self> {
        use Scheme::{Azure, Gcs, Mirage, Provider, Sftp, WebDav};
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (user, place) = authority.rsplit_once('@').unzip();
        let place = place.unwrap_or(authority);
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| invalid("port", port))?)),
            None => (place, None),
        };
        let path = path.trim_end_matches('/');
        check_key(path).map_err(|_| invalid("path", path))?;
        let first = path.split('/').next().unwrap_or_default();
        let is_v6 = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let is_server = is_word(host) || is_v6.is_some_and(|it| it.parse::<IpAddr>().is_ok());
        let is_valid = match scheme {
            Provider => is_server && user.is_none() && port.is_some(),
            Mirage => is_server && user.is_none() && is_word(first),
            Gcs => is_word(authority),
            // The account becomes one label of a host name.
            Azure => is_word(authority) && !host.contains('.') && is_word(first),
            WebDav => is_server && user.is_none_or(|it| !it.is_empty()),
            Sftp => is_server && user.is_none_or(is_word),
        };
        if !is_valid {
            return Err(Errno::Invalid.because(format_args!("expected {}", scheme.form())));
        }
        let (user, host) = (user.map(str::to_owned), host.to_ascii_lowercase());
        Ok(Self { scheme, user, host, port, path: path.to_owned() })
    }

    pub(crate) fn variables(&self) -> Variables {
        let secrets: &[_] = match self.scheme {
            Scheme::Provider => &[("token", "MIRAGE_PROVIDER_TOKEN")],
            Scheme::Mirage => &[("token", "MIRAGE_SOURCE_TOKEN")],
            Scheme::WebDav => &[("password", "WEBDAV_PASSWORD")],
            Scheme::Gcs | Scheme::Azure | Scheme::Sftp => &[],
        };
        Variables { secrets, ..Variables::NONE }
    }

    /// `HOST[:PORT]`.
    pub(crate) fn server(&self) -> String {
        self.port.map_or(self.host.clone(), |port| format!("{}:{port}", self.host))
    }

    /// The first name of the path, and the rest.
    pub(crate) fn split_path(&self) -> (&str, &str) {
        self.path.split_once('/').unwrap_or((&self.path, ""))
    }

    /// Whether to use TLS: as the option `tls` says, or else unless the host is this machine.
    pub(crate) fn is_secure(&self, access: &Access) -> Result<bool> {
        let ip = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_here = self.host == "localhost" || ip.is_ok_and(|ip| ip.is_loopback());
        Ok(switch(access, "tls")?.unwrap_or(!is_here))
    }

    pub(crate) fn open(&self, access: &Access) -> Result<Plain> {
        let seconds = |text: &String| {
            let seconds = text.parse().ok().filter(|seconds| (0.001..=3600.0).contains(seconds));
            let wrong = || Errno::Invalid.because("the option 'timeout' is in seconds, up to 3600");
            seconds.map(Duration::from_secs_f64).ok_or_else(wrong)
        };
        let timeout = access.options.get("timeout").map_or(Ok(REPLY_TIMEOUT), seconds)?;
        let files: Arc<dyn Files> = match self.scheme {
            Scheme::Provider => Arc::new(Provider::new(self, access)?),
            Scheme::Mirage => Arc::new(Remote::new(self, access)?),
            #[cfg(feature = "sftp")]
            Scheme::Sftp => Arc::new(crate::sftp::Server::new(self, access)?),
            _ => crate::stores::open(self, access)?,
        };
        Ok(Plain::new(files, &self.to_string(), timeout))
    }
}

/// An option that is `true` or `false`.
pub(crate) fn switch(access: &Access, name: &str) -> Result<Option<bool>> {
    let wrong = |_| Errno::Invalid.because(format_args!("the option '{name}' is true or false"));
    access.options.get(name).map(|text| text.parse().map_err(wrong)).transpose()
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user.as_ref().map(|user| format!("{user}@")).unwrap_or_default();
        write!(f, "{}://{user}{}", self.scheme.name(), path::join(&self.server(), &self.path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Location;

    #[test]
    fn prints_in_a_form_that_reads_back() {
        for (text, canonical) in [
            ("provider://[::1]:9000/", "provider://[::1]:9000"),
            ("mirage://Hub.example/job/s3/a b", "mirage://hub.example/job/s3/a b"),
            ("gs://logs/x/", "gs://logs/x"),
            ("azure://acme/logs", "azure://acme/logs"),
            ("webdav://me@example.com@host:81/dav", "webdav://me@example.com@host:81/dav"),
            ("sftp://me@host/~/in", "sftp://me@host/~/in"),
        ] {
            let location: Location = text.parse().unwrap();
            assert_eq!(location.to_string(), canonical);
            assert_eq!(canonical.parse(), Ok(location));
        }
    }

    #[test]
    fn names_what_is_wrong() {
        for (text, cause) in [
            ("provider://host", "expected provider://HOST:PORT"),
            ("provider://host:99999", "invalid port"),
            ("provider://a,b:1", "expected"),
            ("mirage://host", "WORKSPACE"),
            ("mirage://host/job/../other", "invalid path"),
            ("gs://logs:1", "expected"),
            ("azure://other.example#/logs", "expected"),
            ("azure://acme", "CONTAINER"),
            ("sftp://-oOption", "expected"),
            ("sftp://-l@host", "expected"),
        ] {
            let message = text.parse::<Location>().unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }

    #[test]
    fn only_this_machine_goes_without_tls_unasked() {
        let is_secure = |host, options: &[(&str, &str)]| {
            let options = options.iter().map(|&(name, it)| (name.into(), it.into())).collect();
            let address = Address::parse(Scheme::WebDav, host).unwrap();
            address.is_secure(&Access { options, ..Access::default() })
        };
        assert_eq!(is_secure("[::1]:1", &[]), Ok(false));
        assert_eq!(is_secure("localhost.example", &[]), Ok(true));
        assert_eq!(is_secure("localhost", &[("tls", "true")]), Ok(true));
        assert!(is_secure("host", &[("tls", "no")]).is_err());
    }
}
