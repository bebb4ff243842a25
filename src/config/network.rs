//! The entries of `network`: the hosts that a sandboxed job may reach.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

const OPEN: &str = "open";
const LOCALHOST: &str = "localhost";

/// `docs.example.org`, `*.example.com`, `localhost:5432`, `10.0.0.7` or `open`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, SerializeDisplay, DeserializeFromStr)]
pub struct Destination {
    /// In lower case. Every name and address of the loopback interface is spelt `localhost`, except
    /// the rest of 127.0.0.0/8.
    pub host: String,
    /// `None` means any port.
    pub port: Option<u16>,
}

impl Destination {
    /// The host and port of an `http`, `https`, `ws` or `wss` URL.
    pub fn of_url(url: &str) -> Option<Destination> {
        let (scheme, rest) = url.trim().split_once("://")?;
        // Cargo and pip write `sparse+https` and `git+https`.
        let usual_port = match scheme.rsplit('+').next()?.to_lowercase().as_str() {
            "http" | "ws" => 80,
            "https" | "wss" => 443,
            _ => return None,
        };
        let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
        let found = Destination::of_authority(authority)?;
        Some(Destination { port: found.port.or(Some(usual_port)), ..found })
    }

    /// Reads `host` or `host:port`, where the host is no pattern.
    pub fn of_authority(authority: &str) -> Option<Destination> {
        let authority = authority.to_lowercase();
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                (host, Some(port.parse().ok().filter(|port| *port != 0)?))
            }
            _ => (&*authority, None),
        };
        let host = host.trim_start_matches('[').trim_end_matches([']', '.']);
        let is_label = |label: &str| {
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            (1..64).contains(&label.len()) && label.bytes().all(is_allowed)
        };
        let host = match host.parse::<IpAddr>().map(|it| it.to_canonical().to_string()) {
            Ok(address) if ["127.0.0.1", "::1", "0.0.0.0"].contains(&&*address) => LOCALHOST.into(),
            Ok(address) => address,
            Err(_) if host.len() < 254 && host.split('.').all(is_label) => host.to_owned(),
            Err(_) => return None,
        };
        Some(Destination { host, port })
    }

    /// Whether this is `open`, which takes the fence away.
    pub fn is_open(&self) -> bool {
        self.host == OPEN && self.port.is_none()
    }

    /// The port, if this is one of the person's own services.
    pub fn local_port(&self) -> Option<u16> {
        self.port.filter(|_| self.host == LOCALHOST)
    }

    pub fn is_pattern(&self) -> bool {
        self.host.starts_with('*')
    }

    pub fn covers(&self, target: &Destination) -> bool {
        let has_host = match self.host.strip_prefix('*') {
            Some(suffix) => target.host.ends_with(suffix),
            None => self.host == target.host,
        };
        has_host && self.port.is_none_or(|port| target.port == Some(port))
    }

    /// The entry that a person would write for this, which leaves out the web's usual ports.
    pub fn short(&self) -> String {
        let is_usual = matches!(self.port, Some(80 | 443)) && self.local_port().is_none();
        Destination { port: self.port.filter(|_| !is_usual), ..self.clone() }.to_string()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]", self.host)?,
            false => f.write_str(&self.host)?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Destination, String> {
        let entry = text.trim();
        let found = match entry.strip_prefix("*.") {
            Some(domain) => Destination::of_authority(domain)
                .map(|it| Destination { host: format!("*.{}", it.host), ..it }),
            None => Destination::of_authority(entry).or_else(|| Destination::of_url(entry)),
        };
        match found {
            Some(found) if found.host == LOCALHOST && found.port.is_none() => {
                Err(format!("{text:?} needs a port, as in \"localhost:5432\""))
            }
            Some(found) => Ok(found),
            None => Err(format!(
                "{text:?} is no host; write \"example.org\", \"*.example.org\", \"localhost:5432\" or \"open\""
            )),
        }
    }
}

/// The config line that allows these hosts.
pub fn line_to_allow(hosts: &[String]) -> String {
    format!("network = {}", toml::Value::from(hosts.to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_read_as_people_type_it_and_reads_back_the_same() {
        for (typed, stored) in [
            (" Docs.Example.ORG. ", "docs.example.org"),
            ("*.example.com:8443", "*.example.com:8443"),
            ("https://me:pw@example.org/simple/?a=b", "example.org:443"),
            ("sparse+http://127.0.0.1:81/index/", "localhost:81"),
            ("[::1]:5432", "localhost:5432"),
            ("[::ffff:10.0.0.7]", "10.0.0.7"),
            ("fd00::7", "[fd00::7]"),
            ("OPEN", "open"),
        ] {
            let entry: Destination = typed.parse().unwrap();
            assert_eq!(entry.to_string(), stored);
            assert_eq!(stored.parse(), Ok(entry));
        }
        for typed in ["", "*", "a.*.org", "a b", "a:0", "a:x", "10.0.0.0/8", "ssh://a", "a\u{1b}"] {
            assert!(typed.parse::<Destination>().unwrap_err().contains("is no host"), "{typed}");
        }
        assert!("127.0.0.1".parse::<Destination>().unwrap_err().contains("needs a port"));
    }

    #[test]
    fn a_pattern_covers_subdomains_only_and_a_port_only_itself() {
        for (entry, target, is_covered) in [
            ("example.org", "example.org:22", true),
            ("example.org", "a.example.org:443", false),
            ("*.example.org", "a.b.example.org:443", true),
            ("*.example.org", "example.org:443", false),
            ("*.example.org", "badexample.org:443", false),
            ("localhost:5432", "127.0.0.1:5432", true),
            ("localhost:5432", "localhost:5433", false),
        ] {
            let [entry, target] = [entry, target].map(|it| it.parse::<Destination>().unwrap());
            assert_eq!(entry.covers(&target), is_covered, "{entry} {target}");
        }
    }
}
