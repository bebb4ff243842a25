//! Finds the ports that are in use on a Mac.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::Listener;

/// `netstat` is the faster, but from macOS 27 on it may be shown no other process's sockets.
#[cfg(target_os = "macos")]
pub const LISTERS: [&[&str]; 2] =
    [&["/usr/sbin/netstat", "-an"], &["/usr/bin/nettop", "-n", "-x", "-L", "1", "-J", "state"]];

/// Asks each of the commands in turn. A list is believed only if it has a port that this function
/// opened, since an empty list would leave all the person's services open.
pub fn find(listers: &[&[&str]]) -> Result<BTreeSet<Listener>> {
    let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot open a local port")?;
    let control = Listener { protocol: "tcp", port: socket.local_addr()?.port() };
    let ask = |words: &&[&str]| {
        let (program, arguments) = words.split_first()?;
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).output().ok()?;
        let mut found: BTreeSet<_> =
            String::from_utf8_lossy(&output.stdout).lines().filter_map(parse).collect();
        found.remove(&control).then_some(found)
    };
    listers.iter().find_map(ask).context("neither netstat nor nettop lists the ports in use")
}

/// Reads a line of either command. A socket listens if its peer's address is a wildcard.
fn parse(line: &str) -> Option<Listener> {
    let mut words = line.split("<->").flat_map(|half| half.split([' ', ',']));
    let protocol_of = |word: &str| ["tcp", "udp"].into_iter().find(|it| word.starts_with(it));
    let protocol = words.find_map(protocol_of)?;
    let mut addresses = words.filter(|word| word.contains(['.', ':']));
    let (own, peer) = (addresses.next()?, addresses.next()?);
    let port = own.rsplit(['.', ':']).next()?.parse().ok().filter(|port| *port > 0)?;
    peer.starts_with('*').then_some(Listener { protocol, port })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_is_read_from_a_line_of_netstat_or_nettop() {
        for (line, expected) in [
            ("tcp4       0      0  127.0.0.1.5432    *.*     LISTEN", Some(("tcp", 5432))),
            ("tcp46      0      0  *.7000            *.*     LISTEN", Some(("tcp", 7000))),
            ("udp6       0      0  fe80::1%lo0.53    *.*", Some(("udp", 53))),
            ("tcp4 127.0.0.1:8021<->*:*,Listen,", Some(("tcp", 8021))),
            ("22:19:32.543951,tcp6 ::1.8021<->*.*,Listen,", Some(("tcp", 8021))),
            ("udp4 *:5353<->*:*,,", Some(("udp", 5353))),
            ("tcp4       0      0  192.0.2.1.50000   192.0.2.2.443   ESTABLISHED", None),
            ("tcp4 192.0.2.1:50000<->192.0.2.2:443,Established,", None),
            ("udp4       0      0  *.*               *.*", None),
            ("tcpdump.401,,", None),
            ("Proto Recv-Q Send-Q  Local Address     Foreign Address  (state)", None),
        ] {
            assert_eq!(parse(line).map(|it| (it.protocol, it.port)), expected, "{line}");
        }
    }

    #[test]
    fn a_list_that_lacks_our_own_port_is_not_believed() {
        let blind: &[&str] = &["echo", "udp4 *:53<->*:*"];
        let error = find(&[&["/missing"], blind]).unwrap_err();
        assert!(error.to_string().contains("lists the ports in use"), "{error}");

        let every_port: &[&str] = &["seq", "-f", "tcp4 *:%g<->*:*", "65535"];
        let found = find(&[blind, every_port]).unwrap();
        assert!(found.iter().all(|listener| listener.protocol == "tcp"));
        assert_eq!(found.len(), 65_534, "all but our own");
    }
}
