//! URLs of the form `SCHEME://[USER@]HOST[:PORT]/PATH`, which several sources have.

use std::{fmt, net::IpAddr};

use mirage_types::{Access, Errno, Result, path};

use crate::{
    kind::{invalid, split_first_name, split_scheme},
    settings::switch,
    source::check_key,
};

/// The parts of a URL. Each source says which of them it needs and allows.
#[derive(Clone, Debug)]
pub(crate) struct Address {
    pub(crate) scheme: String,
    pub(crate) user: Option<String>,
    /// A name or an IP address, or else a bucket or an account. IPv6 is in brackets.
    pub(crate) host: String,
    pub(crate) port: Option<u16>,
    /// With no slash at either end, and nothing escaped.
    pub(crate) path: String,
}

/// Whether text is safe as a part of a URL, and as an argument of `ssh`.
pub(crate) fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn split_port(server: &str) -> Result<(&str, Option<u16>)> {
    let is_bare_ipv6 = server.ends_with(']');
    match server.rsplit_once(':') {
        Some((host, port)) if !is_bare_ipv6 => {
            let port = port.parse().map_err(|_| invalid("port", port))?;
            Ok((host, Some(port)))
        }
        _ => Ok((server, None)),
    }
}

impl Address {
    /// Takes a URL apart. Only its port and its path are checked.
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = split_scheme(url);
        let (authority, path) = split_first_name(rest);
        let (user, server) = match authority.rsplit_once('@') {
            Some((user, server)) => (Some(user.to_owned()), server),
            None => (None, authority),
        };
        let (host, port) = split_port(server)?;
        let path = path.trim_end_matches('/');
        check_key(path).map_err(|_| invalid("path", path))?;
        Ok(Self {
            scheme: scheme.to_owned(),
            user,
            host: host.to_ascii_lowercase(),
            port,
            path: path.to_owned(),
        })
    }

    /// As [`Address::parse`], for a server whose users are used to putting a password in the URL. One with a
    /// slash in it would be taken for a port and a path, and quoted.
    pub(crate) fn parse_without_password(url: &str, form: &str) -> Result<Self> {
        let (_, path) = split_first_name(split_scheme(url).1);
        if path.contains('@') {
            return Err(Errno::Invalid.because(format_args!("expected {form}, with no password")));
        }
        Self::parse(url)
    }

    /// The canonical URL if the source finds it valid, and else an error that shows the right `form`.
    pub(crate) fn canonical_if(&self, is_valid: bool, form: &str) -> Result<String> {
        if !is_valid {
            return Err(Errno::Invalid.because(format_args!("expected {form}")));
        }
        Ok(self.to_string())
    }

    /// Whether the host is a well-formed name or IP address.
    pub(crate) fn has_valid_host(&self) -> bool {
        let in_brackets = self.host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        match in_brackets {
            Some(ip) => ip.parse::<IpAddr>().is_ok(),
            None => is_word(&self.host),
        }
    }

    /// Whether one word stands before the path, with no user and no port, as a bucket's name does.
    pub(crate) fn has_only_a_name(&self) -> bool {
        is_word(&self.host) && self.user.is_none() && self.port.is_none()
    }

    /// `HOST[:PORT]`.
    pub(crate) fn server(&self) -> String {
        match self.port {
            Some(port) => format!("{}:{port}", self.host),
            None => self.host.clone(),
        }
    }

    /// The first name of the path, and the rest.
    pub(crate) fn split_path(&self) -> (&str, &str) {
        split_first_name(&self.path)
    }

    /// Whether to use TLS: as the option `tls` says, or else unless the host is this machine.
    pub(crate) fn is_secure(&self, access: &Access) -> Result<bool> {
        let is_here = is_loopback(self.host.trim_matches(['[', ']']));
        Ok(switch(access, "tls")?.unwrap_or(!is_here))
    }
}

/// Whether a name or an IP address is this machine, which needs no TLS.
pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://", self.scheme)?;
        if let Some(user) = &self.user {
            write!(f, "{user}@")?;
        }
        f.write_str(&path::join(&self.server(), &self.path))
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
        let is_secure = |host: &str, options: &[(&str, &str)]| {
            let options = options.iter().map(|&(name, it)| (name.into(), it.into())).collect();
            let address = Address::parse(&format!("webdav://{host}")).unwrap();
            address.is_secure(&Access { options, ..Access::default() })
        };
        assert_eq!(is_secure("[::1]:1", &[]), Ok(false));
        assert_eq!(is_secure("localhost.example", &[]), Ok(true));
        assert_eq!(is_secure("localhost", &[("tls", "true")]), Ok(true));
        assert!(is_secure("host", &[("tls", "no")]).is_err());
    }
}
