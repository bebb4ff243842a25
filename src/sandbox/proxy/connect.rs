//! Makes the connections that a fence admits, through the person's own proxy if they have one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{env, thread};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use crate::config::Destination;
use crate::sandbox::fence::{Attempt, Fence};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A larger buffer would be mapped afresh for each connection, which slows an install.
pub const BUFFER_BYTES: usize = 64 << 10;

/// The most destinations that one proxy logs.
const MOST_LOGGED: usize = 200;

pub struct Connector {
    fence: Fence,
    logged: Mutex<BTreeSet<Attempt>>,
}

pub struct Connection {
    pub stream: TcpStream,
    /// Set if `stream` leads to the person's proxy. Holds the header lines that it must be sent.
    pub proxy_headers: Option<String>,
}

impl Connector {
    pub fn new(fence: Fence) -> Connector {
        Connector { fence, logged: Mutex::default() }
    }

    /// Fails with `PermissionDenied` if the fence refuses.
    pub fn connect(&self, target: &Destination) -> io::Result<Connection> {
        let connection = self.try_connect(target);
        match &connection {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.log(Attempt::Refused(target.clone()));
            }
            _ if !self.fence.is_learning => {}
            Ok(_) => self.log(Attempt::Reached(target.clone())),
            Err(_) => self.log(Attempt::Unreachable(target.clone())),
        }
        connection
    }

    fn try_connect(&self, target: &Destination) -> io::Result<Connection> {
        if !self.fence.admits(target) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        if let Some(url) = proxy_for(target, |name| env::var(name).ok()) {
            let proxy = Destination::of_url(&url).filter(|_| url.starts_with("http://"));
            let proxy = proxy.ok_or(io::Error::other("your own proxy must be an http:// one"))?;
            let stream = first_to_answer(&addresses(&proxy)?)?;
            return Ok(Connection { stream, proxy_headers: Some(authorization(&url)) });
        }
        let mut found = addresses(target)?;
        found.retain(|address| self.fence.admits_address(target, address.ip()));
        if found.is_empty() {
            return Err(ErrorKind::PermissionDenied.into());
        }
        Ok(Connection { stream: first_to_answer(&found)?, proxy_headers: None })
    }

    fn log(&self, attempt: Attempt) {
        let mut logged = self.logged.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(path) = self.fence.log.as_ref().filter(|_| logged.len() < MOST_LOGGED)
            && let Ok(line) = serde_json::to_string(&attempt)
            && logged.insert(attempt)
        {
            let file = File::options().create(true).append(true).mode(0o600).open(path);
            let _ = file.and_then(|mut file| file.write_all((line + "\n").as_bytes()));
        }
    }
}

fn addresses(destination: &Destination) -> io::Result<Vec<SocketAddr>> {
    let port = destination.port.unwrap_or_default();
    if destination.local_port().is_some() {
        let both: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
        return Ok(both.map(|address| SocketAddr::new(address, port)).into());
    }
    Ok((&*destination.host, port).to_socket_addrs()?.collect())
}

fn first_to_answer(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("it has no address");
    for address in addresses {
        match TcpStream::connect_timeout(address, CONNECT_TIMEOUT) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            // A firewall's refusal must not pass for ours.
            Err(error) => failure = io::Error::other(error),
        }
    }
    Err(failure)
}

/// The URL of the person's proxy for `target`, going by the variables that curl reads.
fn proxy_for(target: &Destination, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let set = |name: &str| {
        let mut values = [variable(name), variable(&name.to_uppercase())].into_iter().flatten();
        values.find(|value| !value.trim().is_empty())
    };
    let is_exempt = |entry: &str| {
        let domain = entry.trim().trim_start_matches(['*', '.']);
        let forms = [domain.to_owned(), format!("*.{domain}")];
        let covers = |form: &String| form.parse().is_ok_and(|it: Destination| it.covers(target));
        entry.trim() == "*" || forms.iter().any(covers)
    };
    if target.local_port().is_some()
        || set("no_proxy").is_some_and(|it| it.split(',').any(is_exempt))
    {
        return None;
    }
    let own = if target.port == Some(80) { "http_proxy" } else { "https_proxy" };
    let url = [own, "all_proxy"].into_iter().find_map(set)?;
    Some(if url.contains("://") { url } else { format!("http://{url}") })
}

/// The header line for the user and password in a proxy's URL, or nothing if it has none.
fn authorization(url: &str) -> String {
    let credentials = url.trim_start_matches("http://").rsplit_once('@');
    let encoded = |(given, _)| BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(given)));
    let line = |encoded| format!("Proxy-Authorization: Basic {encoded}\r\n");
    credentials.map(encoded).map(line).unwrap_or_default()
}

/// Copies both ways until both sides have finished. `from_client` reads what `client` sends.
pub fn relay(
    from_client: impl Read + Send,
    client: &TcpStream,
    server: &TcpStream,
) -> io::Result<()> {
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || pour(from_client, server))?;
        pour(server, client);
        Ok(())
    })
}

/// Copies until `from` ends, and passes that end on. After an error, `to` is closed both ways.
fn pour(from: impl Read, mut to: &TcpStream) {
    let copied = io::copy(&mut io::BufReader::with_capacity(BUFFER_BYTES, from), &mut to);
    let _ = to.shutdown(if copied.is_ok() { Shutdown::Write } else { Shutdown::Both });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_persons_proxy_is_chosen_as_curl_chooses_it() {
        let variable = |name: &str| match name {
            "HTTPS_PROXY" => Some("secure:3128".into()),
            "http_proxy" => Some("http://plain".into()),
            "no_proxy" => Some("localhost, .corp.example,b.example:8443".into()),
            _ => None,
        };
        for (target, expected) in [
            ("a.example:443", Some("http://secure:3128")),
            ("a.example:80", Some("http://plain")),
            ("b.example:443", Some("http://secure:3128")),
            ("b.example:8443", None),
            ("corp.example:443", None),
            ("a.corp.example:443", None),
            ("127.0.0.1:5432", None),
        ] {
            let found = proxy_for(&target.parse().unwrap(), variable);
            assert_eq!(found.as_deref(), expected, "{target}");
        }
        assert_eq!(authorization("http://a:b%40@p:1"), "Proxy-Authorization: Basic YTpiQA==\r\n");
        assert_eq!(authorization("http://p:1"), "");
    }
}
