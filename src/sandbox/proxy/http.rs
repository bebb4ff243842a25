//! Answers one request to the proxy: a `CONNECT`, or a plain HTTP request. It ends no TLS.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::thread;

use httparse::{EMPTY_HEADER, Request, Status};

use super::connect::{Connection, Connector, pour, relay};
use crate::config::{Destination, line_to_allow};

const MOST_HEAD_BYTES: u64 = 64 << 10;
const MOST_HEADERS: usize = 200;

/// The headers that are meant for us, and not for the next server.
const HOP_BY_HOP: [&str; 4] =
    ["connection", "keep-alive", "proxy-authorization", "proxy-connection"];

pub fn answer(mut client: &TcpStream, connector: &Connector) -> io::Result<()> {
    let mut input = BufReader::new(client);
    let head = read_head(&mut input)?;
    let mut headers = [EMPTY_HEADER; MOST_HEADERS];
    let mut request = Request::new(&mut headers);
    let is_whole = matches!(request.parse(&head), Ok(Status::Complete(_)));
    let (method, url) = (request.method.unwrap_or_default(), request.path.unwrap_or_default());
    let is_tunnel = method == "CONNECT";
    let target = match is_tunnel {
        true => Destination::of_authority(url).filter(|target| target.port.is_some()),
        false => Destination::of_url(url).filter(|_| url.starts_with("http://")),
    };
    let Some(target) = target.filter(|_| is_whole) else {
        return refuse(client, "400 Bad Request", "this is the sandbox's proxy");
    };
    let Connection { stream, proxy_headers } = match connector.connect(&target) {
        Ok(connection) => connection,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let line = line_to_allow(&[target.short()]);
            let why = format!("the sandbox refused {target}; `{line}` in its config allows that");
            return refuse(client, "403 Forbidden by the sandbox", &why);
        }
        Err(error) => {
            return refuse(client, "502 Bad Gateway", &format!("cannot reach {target}: {error}"));
        }
    };
    let mut server = &stream;
    if is_tunnel {
        match proxy_headers {
            // The person's proxy answers the client itself. If it refuses, the client could send it
            // another request, so nothing more is passed on.
            Some(own) => {
                write!(server, "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{own}\r\n")?;
                let reply = read_head(&mut BufReader::with_capacity(1, server))?;
                if !reply.get(8..).is_some_and(|status| status.starts_with(b" 2")) {
                    let status = String::from_utf8_lossy(&reply);
                    let why =
                        format!("your proxy said {}", status.lines().next().unwrap_or_default());
                    return refuse(client, "502 Bad Gateway", &why);
                }
                client.write_all(&reply)?;
            }
            None => client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")?,
        }
        return relay(input, client, server);
    }

    // The client's next request may be for another host, so this connection carries only one.
    let path = url["http://".len()..].find('/').map_or("/", |at| &url["http://".len() + at..]);
    let resource = match proxy_headers {
        Some(_) => format!("http://{target}{path}"),
        None => path.to_owned(),
    };
    let own = proxy_headers.unwrap_or_default();
    let version = request.version.unwrap_or_default();
    let mut head = format!("{method} {resource} HTTP/1.{version}\r\n{own}").into_bytes();
    for header in request.headers.iter() {
        if !HOP_BY_HOP.iter().any(|name| header.name.eq_ignore_ascii_case(name)) {
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
    }
    head.extend(b"Connection: close\r\n\r\n");
    server.write_all(&head)?;
    thread::scope(|scope| {
        // The server may answer before it has the body, as it does with `100 Continue`.
        thread::Builder::new().spawn_scoped(scope, || copy_body(&request, &mut input, server))?;
        let mut response = BufReader::new(server);
        let _ = copy_response_head(&mut response, client);
        pour(response, client);
        Ok(())
    })
}

/// Copies the head of a response, and makes it say that the connection closes. Not every server says
/// so, and a client that sends a second request then fails, or waits seconds to try again.
fn copy_response_head(response: &mut impl BufRead, mut client: impl Write) -> io::Result<()> {
    loop {
        let head = read_head(response)?;
        let mut lines = head.split_inclusive(|byte| *byte == b'\n');
        let Some(status) = lines.next() else { return Ok(()) };
        // The real response follows an interim one, such as `100 Continue`.
        if status.get(8..).is_some_and(|code| code.starts_with(b" 1")) {
            client.write_all(&head)?;
            continue;
        }
        let is_kept = |line: &&[u8]| {
            let name = line.split(|byte| *byte == b':').next().unwrap_or_default();
            !HOP_BY_HOP.iter().any(|ours| name.eq_ignore_ascii_case(ours.as_bytes()))
        };
        let all = [status, b"Connection: close\r\n"].into_iter().chain(lines.filter(is_kept));
        return client.write_all(&Vec::from_iter(all).concat());
    }
}

/// Reads up to the first empty line.
fn read_head(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut input = input.take(MOST_HEAD_BYTES);
    let mut head = Vec::new();
    while input.read_until(b'\n', &mut head)? > "\r\n".len() {}
    Ok(head)
}

/// Copies the body of `request`, and nothing that follows it.
fn copy_body(
    request: &Request,
    input: &mut impl BufRead,
    mut server: &TcpStream,
) -> io::Result<()> {
    let header = |name| request.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    if header("transfer-encoding").is_none() {
        let length = header("content-length").and_then(|it| str::from_utf8(it.value).ok());
        let length = length.and_then(|length| length.trim().parse().ok()).unwrap_or(0);
        return io::copy(&mut input.take(length), &mut server).map(drop);
    }
    loop {
        let mut line = Vec::new();
        input.take(MOST_HEAD_BYTES).read_until(b'\n', &mut line)?;
        let Ok(Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
            return Err(ErrorKind::InvalidData.into());
        };
        server.write_all(&line)?;
        if size == 0 {
            return server.write_all(&read_head(input)?);
        }
        io::copy(&mut input.take(size.saturating_add("\r\n".len() as u64)), &mut server)?;
    }
}

fn refuse(mut client: &TcpStream, status: &str, why: &str) -> io::Result<()> {
    let length = why.len() + 1;
    let headers =
        format!("Content-Type: text/plain\r\nContent-Length: {length}\r\nConnection: close");
    client.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{why}\n").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_always_says_that_the_connection_closes() {
        let interim = "HTTP/1.1 100 Continue\r\n\r\n";
        for own in ["", "connection: keep-alive\r\nKeep-Alive: timeout=5\r\n"] {
            let response = format!("{interim}HTTP/1.1 200 OK\r\n{own}A: b\r\n\r\nbody");
            let (mut rest, mut sent) = (response.as_bytes(), Vec::new());
            copy_response_head(&mut rest, &mut sent).unwrap();
            let expected = format!("{interim}HTTP/1.1 200 OK\r\nConnection: close\r\nA: b\r\n\r\n");
            assert_eq!((str::from_utf8(&sent).unwrap(), rest), (&*expected, &b"body"[..]));
        }
    }
}
