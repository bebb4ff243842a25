//! Decides which connections the proxy makes for a sandbox, and reads the log of its decisions.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Destination;

/// The most of a log that is read. A proxy logs each destination once, so this holds thousands.
const MOST_LOG_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fence {
    pub allowed: Vec<Destination>,
    /// Any other machine may be reached too, and is logged.
    pub is_learning: bool,
    pub log: Option<PathBuf>,
}

/// How near to the person an address is. A nearer one needs a more exact entry, so that whoever
/// controls a name can't point it at the person's own services.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Nearness {
    Public,
    LocalNetwork,
    ThisMachine,
    /// Link-local addresses, where a cloud keeps a machine's credentials.
    Link,
}

impl Nearness {
    fn of(address: IpAddr) -> Nearness {
        match address.to_canonical() {
            address if address.is_loopback() || address.is_unspecified() => Nearness::ThisMachine,
            IpAddr::V4(address) if address.is_link_local() => Nearness::Link,
            IpAddr::V6(address) if address.is_unicast_link_local() => Nearness::Link,
            IpAddr::V6(address) if address.is_unique_local() => Nearness::LocalNetwork,
            IpAddr::V4(address) => match address.octets() {
                // The ranges of carrier-grade NAT, which VPNs use, and "this network".
                [100, 64..128, ..] | [0, ..] => Nearness::LocalNetwork,
                _ if address.is_private() => Nearness::LocalNetwork,
                _ => Nearness::Public,
            },
            IpAddr::V6(_) => Nearness::Public,
        }
    }
}

impl Fence {
    /// Whether the proxy may look `target` up at all, since a name alone can carry data out.
    pub fn admits(&self, target: &Destination) -> bool {
        self.nearest(target).is_some()
    }

    /// Whether the proxy may connect to `address`, which the name of `target` resolved to.
    pub fn admits_address(&self, target: &Destination, address: IpAddr) -> bool {
        let literal = Destination::of_authority(&address.to_canonical().to_string());
        let literal = literal.map(|literal| Destination { port: target.port, ..literal });
        let is_listed =
            literal.is_some_and(|it| self.allowed.iter().any(|entry| entry.covers(&it)));
        self.nearest(target).is_some_and(|nearest| is_listed || Nearness::of(address) <= nearest)
    }

    /// The nearest kind of address that `target` may resolve to.
    fn nearest(&self, target: &Destination) -> Option<Nearness> {
        let of_entry = |entry: &Destination| match entry.port {
            _ if entry.is_pattern() => Nearness::Public,
            None => Nearness::LocalNetwork,
            Some(_) => Nearness::ThisMachine,
        };
        let listed = self.allowed.iter().filter(|entry| entry.covers(target)).map(of_entry);
        let is_own = target.local_port().is_some()
            || target.host.parse().is_ok_and(|it| Nearness::of(it) >= Nearness::ThisMachine);
        let learning = (self.is_learning && !is_own).then_some(Nearness::ThisMachine);
        listed.chain(learning).reduce(|a, b| if a < b { b } else { a })
    }
}

/// One line of a proxy's log.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Attempt {
    Refused(Destination),
    /// These two are logged only while learning.
    Reached(Destination),
    Unreachable(Destination),
}

/// The attempts that were logged from the byte `start` on. A log that isn't there has none.
pub fn attempts(log: &Path, start: u64) -> Vec<Attempt> {
    let Ok(mut file) = File::open(log) else { return Vec::new() };
    let _ = file.seek(SeekFrom::Start(start));
    let lines = BufReader::new(file.take(MOST_LOG_BYTES)).lines().map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_str(&line).ok()).collect()
}

/// The hosts that were refused from the byte `start` on, each as a person would list it.
pub fn refused(log: &Path, start: u64) -> Vec<String> {
    let host =
        |attempt| if let Attempt::Refused(host) = attempt { Some(host.short()) } else { None };
    itertools::Itertools::unique(attempts(log, start).into_iter().filter_map(host)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nearer_address_needs_a_more_exact_entry() {
        for (entries, target, address, is_admitted) in [
            ("", "a.example:443", "192.0.2.1", false),
            ("192.0.2.1", "a.example:443", "192.0.2.1", false),
            ("*.example", "a.example:443", "192.0.2.1", true),
            ("*.example", "a.example:443", "10.0.0.7", false),
            ("*.example", "a.example:443", "100.100.0.7", false),
            ("*.example", "a.example:443", "::ffff:192.168.0.7", false),
            ("*.example", "a.example:443", "fd00::7", false),
            ("*.example 10.0.0.7", "a.example:443", "10.0.0.7", true),
            ("a.example", "a.example:443", "10.0.0.7", true),
            ("a.example", "a.example:5432", "127.0.0.1", false),
            ("a.example", "a.example:5432", "0.0.0.0", false),
            ("a.example localhost:5432", "a.example:5432", "::1", true),
            ("a.example:5432", "a.example:5432", "127.0.0.1", true),
            ("a.example:80", "a.example:80", "169.254.0.7", false),
            ("learning", "a.example:443", "10.0.0.7", true),
            ("learning", "a.example:80", "169.254.0.7", false),
            ("learning", "localhost:5432", "127.0.0.1", false),
            ("learning", "127.0.0.2:5432", "127.0.0.2", false),
        ] {
            let allowed = entries.split_whitespace().map(|entry| entry.parse().unwrap()).collect();
            let fence = Fence { allowed, is_learning: entries == "learning", log: None };
            let verdict = fence.admits_address(&target.parse().unwrap(), address.parse().unwrap());
            assert_eq!(verdict, is_admitted, "{entries}: {target} at {address}");
        }
    }
}
