//! Decides where a script and its programs may connect.
//!
//! A pattern is `HOST` or `HOST:PORT`. `HOST` is a name, an address, `*.domain` or `*`. An address
//! that is not public is allowed only by a pattern that spells it out, so that neither a wildcard nor
//! a name's owner can lead a script into the operator's network. `localhost` spells out loopback.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use url::Host;

/// The IPv4 networks that do not lead to the public internet, from IANA's special-purpose registry.
const SPECIAL: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

fn is_public_v4(address: Ipv4Addr) -> bool {
    let within = |&(network, length): &([u8; 4], u32)| {
        (address.to_bits() ^ u32::from_be_bytes(network)).leading_zeros() >= length
    };
    !SPECIAL.iter().any(within)
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 leads to the IPv4 address at its end.
        [0x64, 0xff9b, 0, 0, 0, 0, _, _] => {
            is_public_v4(Ipv4Addr::from_bits(address.to_bits() as u32))
        }
        // Teredo and other assignments of the IETF, documentation, and 6to4.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x2002 | 0x3fff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

/// The address that a host spells, if it is not a name.
fn address_of(host: &Host) -> Option<IpAddr> {
    match *host {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
    }
}

/// Whether a host is `localhost`, or spells an address of the loopback.
pub fn is_loopback(host: &Host) -> bool {
    matches!(host, Host::Domain(name) if name == "localhost")
        || address_of(host).is_some_and(|address| address.is_loopback())
}

/// A header that the operator has attached to the requests for one host.
#[derive(Clone)]
pub struct Credential {
    /// A pattern without a wildcard.
    pub host: String,
    /// The header's name.
    pub header: String,
    /// Reads its value, which must never reach the script.
    pub value: Arc<dyn Fn() -> mirage_types::Result<String> + Send + Sync>,
}

/// Why no connection is made. Each has what it is about.
#[derive(Debug)]
pub enum Unreachable {
    /// The guard refuses it.
    NotAllowed(String),
    /// Its name has no address.
    NoAddress(String),
}

impl fmt::Display for Unreachable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAllowed(what) => {
                write!(
                    f,
                    "{what} is not among the workspace's allowed hosts (setting: --allow-host)"
                )
            }
            Self::NoAddress(host) => write!(f, "Could not resolve host: {host}"),
        }
    }
}

/// A workspace's allowed hosts.
#[derive(Clone, Copy)]
pub struct Guard<'a>(pub &'a [String]);

impl Guard<'_> {
    /// The hosts of the patterns that cover `port`. A pattern that cannot be read allows nothing.
    fn hosts(self, port: u16) -> impl Iterator<Item = Host> {
        self.0.iter().filter_map(move |pattern| match (pattern.parse(), pattern.rsplit_once(':')) {
            (Ok(bare), _) => Some(Host::Ipv6(bare)),
            (_, Some((host, only))) if !pattern.ends_with(']') => {
                Host::parse(host).ok().filter(|_| only.parse() == Ok(port))
            }
            _ => Host::parse(pattern).ok(),
        })
    }

    /// Whether a URL may name this host. A name that may not is never looked up.
    pub fn allows_host(self, host: &Host, port: u16) -> bool {
        self.hosts(port).any(|listed| match (&listed, host) {
            (Host::Domain(any), _) if any == "*" => true,
            (Host::Domain(listed), Host::Domain(name)) => {
                let name = name.strip_suffix('.').unwrap_or(name);
                let suffix = listed.strip_prefix('*').filter(|suffix| suffix.starts_with('.'));
                suffix.map_or(name == listed, |suffix| name.ends_with(suffix))
            }
            _ => address_of(&listed) == address_of(host),
        })
    }

    /// Whether a connection for an allowed `host` may go to `address`.
    fn allows_address(self, host: &Host, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let spells_it_out = |listed: Host| match &listed {
            Host::Domain(name) => name == "localhost" && listed == *host && ip.is_loopback(),
            _ => address_of(&listed) == Some(ip),
        };
        is_public(ip) || self.hosts(address.port()).any(spells_it_out)
    }

    /// The addresses of a host that it allows. There is at least one. Connect to these and no others.
    pub async fn addresses(self, host: &Host, port: u16) -> Result<Vec<SocketAddr>, Unreachable> {
        if !self.allows_host(host, port) {
            return Err(Unreachable::NotAllowed(format!("{host}:{port}")));
        }
        let mut addresses: Vec<SocketAddr> = match address_of(host) {
            Some(address) => vec![(address, port).into()],
            None => {
                let found = tokio::net::lookup_host((host.to_string(), port)).await;
                found.map_err(|_| Unreachable::NoAddress(host.to_string()))?.collect()
            }
        };
        addresses.retain(|&address| self.allows_address(host, address));
        if addresses.is_empty() {
            return Err(Unreachable::NotAllowed(format!("The private address of {host}")));
        }
        Ok(addresses)
    }

    /// The ports of this machine's loopback that a pattern names, each once and with its host.
    pub fn loopback_ports(self) -> Vec<(Host, u16)> {
        let named = |pattern: &String| {
            let (host, port) =
                pattern.rsplit_once(':').filter(|_| pattern.parse::<Ipv6Addr>().is_err())?;
            Some((Host::parse(host).ok().filter(is_loopback)?, port.parse().ok()?))
        };
        let mut ports: Vec<(Host, u16)> = self.0.iter().filter_map(named).collect();
        ports.retain(|(_, port)| *port != 0);
        ports.sort_by_key(|(_, port)| *port);
        ports.dedup_by_key(|(_, port)| *port);
        ports
    }
}

#[cfg(test)]
mod tests {
    use url::Url;

    use super::*;

    /// The verdict on `url`, were its host to have `address`. Nothing is looked up or contacted.
    fn allows(patterns: &str, url: &str, address: &str) -> bool {
        let patterns: Vec<_> = patterns.split_whitespace().map(String::from).collect();
        let guard = Guard(&patterns);
        let url = Url::parse(url).unwrap();
        let host = url.host().unwrap().to_owned();
        let port = url.port_or_known_default().unwrap();
        let address = address_of(&host).unwrap_or_else(|| address.parse().unwrap());
        guard.allows_host(&host, port) && guard.allows_address(&host, (address, port).into())
    }

    #[test]
    fn a_host_and_its_port_must_be_listed() {
        for (patterns, url, allowed) in [
            ("", "http://a.test", false),
            ("A.test", "https://a.TEST.:8443/x", true),
            ("a.test", "http://b.a.test", false),
            ("a.test", "http://a.test@b.test", false),
            ("a.test:443", "https://a.test", true),
            ("a.test:443", "http://a.test", false),
            ("a.test:x", "http://a.test", false),
            ("*.a.test", "http://b.c.a.test", true),
            ("*.a.test", "http://a.test", false),
            ("*.a.test *a.test", "http://ba.test", false),
            ("*:443", "https://b.test", true),
            ("11.0.0.1", "http://a.test", false),
            ("a.test", "http://11.0.0.1", false),
        ] {
            assert_eq!(allows(patterns, url, "11.0.0.1"), allowed, "{patterns} {url}");
        }
    }

    #[test]
    fn neither_a_name_nor_a_wildcard_allows_an_inner_address() {
        let inner = "127.0.0.1 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 \
                     255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        for address in inner.split(' ') {
            assert!(!allows("* a.test localhost", "http://a.test", address), "{address}");
            assert!(allows(&format!("a.test {address}"), "http://a.test", address), "{address}");
        }
        for address in ["172.32.0.1", "100.128.0.1", "2600::1", "64:ff9b::b00:1"] {
            assert!(allows("a.test", "http://a.test", address), "{address}");
        }
    }

    #[test]
    fn every_spelling_of_an_address_is_that_address() {
        for url in
            ["http://127.1", "http://0x7f000001", "http://2130706433", "http://[::ffff:7f00:1]"]
        {
            assert!(!allows("* 127.0.0.1:81", url, ""), "{url}");
            assert!(allows("127.0.0.1:80", url, ""), "{url}");
        }
        assert!(allows("[::1]:80", "http://[::1]", "") && allows("[::1]", "http://[::1]:9", ""));
        assert!(allows("localhost", "http://localhost", "::1"));
        assert!(!allows("localhost", "http://localhost", "10.0.0.1"));
    }
}
