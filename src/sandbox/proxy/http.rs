//! Answers a client of the proxy, which sends a `CONNECT` or plain HTTP requests. It ends no TLS.

use std::io::{self, BufReader, ErrorKind, Write};
use std::net::TcpStream;

use httparse::{EMPTY_HEADER, Request, Response, Status};

use super::connect::{BUFFER_BYTES, Connection, Connector, relay};
use super::message::{Body, MOST_HEADERS, has_word, passed_on, read_head};
use crate::config::{Destination, line_to_allow};

/// The connection that the client's last request went to.
struct Server {
    target: Destination,
    replies: BufReader<TcpStream>,
    /// As in [`Connection`].
    proxy_headers: Option<String>,
}

/// Each request is checked by itself, as a client may use one connection for several hosts.
pub fn answer(client: &TcpStream, connector: &Connector) -> io::Result<()> {
    let mut input = BufReader::new(client);
    let mut kept: Option<Server> = None;
    loop {
        let head = read_head(&mut input)?;
        if head.is_empty() {
            return Ok(());
        }
        let mut headers = [EMPTY_HEADER; MOST_HEADERS];
        let mut request = Request::new(&mut headers);
        let is_whole = matches!(request.parse(&head), Ok(Status::Complete(_)));
        let (is_tunnel, url) =
            (request.method == Some("CONNECT"), request.path.unwrap_or_default());
        let target = match is_tunnel {
            true => Destination::of_authority(url).filter(|target| target.port.is_some()),
            false => Destination::of_url(url).filter(|_| url.starts_with("http://")),
        };
        let body = Body::of(request.headers, Body::Sized(0));
        let Some((target, body)) = target.zip(body).filter(|_| is_whole) else {
            return refuse(client, "400 Bad Request", "this is the sandbox's proxy");
        };
        let open = kept.take().filter(|it| !is_tunnel && it.target == target && it.is_idle());
        let mut server = match open.map_or_else(|| Server::connect(&target, connector), Ok) {
            Ok(server) => server,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                let line = line_to_allow(&[target.short()]);
                let why =
                    format!("the sandbox refused {target}; `{line}` in its config allows that");
                return refuse(client, "403 Forbidden by the sandbox", &why);
            }
            Err(error) => {
                return refuse(
                    client,
                    "502 Bad Gateway",
                    &format!("cannot reach {target}: {error}"),
                );
            }
        };
        if is_tunnel {
            return server.tunnel(input, client);
        }
        server.send(&request, body, &mut input)?;
        match server.pass_response(&request, client)? {
            Reusable::Both if body == Body::Sized(0) => kept = Some(server),
            Reusable::Both | Reusable::Client => {}
            Reusable::Neither => return Ok(()),
        }
    }
}

/// Which connections can carry another request after a response.
enum Reusable {
    Both,
    Client,
    Neither,
}

impl Server {
    fn connect(target: &Destination, connector: &Connector) -> io::Result<Server> {
        let Connection { stream, proxy_headers } = connector.connect(target)?;
        let replies = BufReader::with_capacity(BUFFER_BYTES, stream);
        Ok(Server { target: target.clone(), replies, proxy_headers })
    }

    /// Whether the server has neither closed the connection nor sent anything unasked.
    fn is_idle(&self) -> bool {
        let stream = self.replies.get_ref();
        let peeked = stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0]));
        let is_silent = peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        stream.set_nonblocking(false).is_ok() && is_silent && self.replies.buffer().is_empty()
    }

    fn tunnel(mut self, input: BufReader<&TcpStream>, mut client: &TcpStream) -> io::Result<()> {
        if let Some(own) = &self.proxy_headers {
            let target = &self.target;
            let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{own}\r\n");
            self.replies.get_ref().write_all(request.as_bytes())?;
            let reply = String::from_utf8_lossy(&read_head(&mut self.replies)?).into_owned();
            // After a refusal, the client could send the person's proxy a request of its own.
            if !reply.split(' ').nth(1).is_some_and(|status| status.starts_with('2')) {
                let why = format!("your proxy said {}", reply.lines().next().unwrap_or_default());
                return refuse(client, "502 Bad Gateway", &why);
            }
        }
        client.write_all(
            &[b"HTTP/1.1 200 Connection established\r\n\r\n", self.replies.buffer()].concat(),
        )?;
        relay(input, client, self.replies.get_ref())
    }

    fn send(
        &self,
        request: &Request,
        body: Body,
        input: &mut BufReader<&TcpStream>,
    ) -> io::Result<()> {
        let url = request.path.unwrap_or_default().trim_start_matches("http://");
        let path = url.find('/').map_or("/", |at| &url[at..]);
        let (origin, own) = match &self.proxy_headers {
            Some(own) => (format!("http://{}", self.target), &**own),
            None => (String::new(), ""),
        };
        // A server that ignored the body would read it as a second request, which we never checked.
        let closing = if body == Body::Sized(0) { "" } else { "Connection: close\r\n" };
        let (method, version) = (request.method.unwrap_or_default(), request.version.unwrap_or(0));
        let start = format!("{method} {origin}{path} HTTP/1.{version}\r\n{own}{closing}");
        self.replies.get_ref().write_all(&passed_on(start, request.headers))?;
        if has_word(request.headers, "expect", "100-continue") {
            input.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        body.copy(input, self.replies.get_ref())
    }

    fn pass_response(&mut self, request: &Request, mut client: &TcpStream) -> io::Result<Reusable> {
        let is_interim = |head: &[u8]| head.get(8..).is_some_and(|code| code.starts_with(b" 1"));
        let mut head = read_head(&mut self.replies)?;
        while is_interim(&head) {
            head = read_head(&mut self.replies)?;
        }
        let mut headers = [EMPTY_HEADER; MOST_HEADERS];
        let mut response = Response::new(&mut headers);
        let is_whole = matches!(response.parse(&head), Ok(Status::Complete(_)));
        let code = response.code.filter(|_| is_whole).ok_or(ErrorKind::InvalidData)?;
        let body = match code {
            204 | 304 => Body::Sized(0),
            _ if request.method == Some("HEAD") => Body::Sized(0),
            _ => Body::of(response.headers, Body::UntilClosed).ok_or(ErrorKind::InvalidData)?,
        };
        let closes =
            |version, headers| version != Some(1) || has_word(headers, "connection", "close");
        let is_last = body == Body::UntilClosed || closes(request.version, request.headers);
        let closing = if is_last { "Connection: close\r\n" } else { "" };
        let start = format!("HTTP/1.1 {code} {}\r\n{closing}", response.reason.unwrap_or_default());
        client.write_all(&passed_on(start, response.headers))?;
        body.copy(&mut self.replies, client)?;
        Ok(match closes(response.version, response.headers) {
            _ if is_last => Reusable::Neither,
            true => Reusable::Client,
            false => Reusable::Both,
        })
    }
}

fn refuse(mut client: &TcpStream, status: &str, why: &str) -> io::Result<()> {
    let length = why.len() + 1;
    let headers =
        format!("Content-Type: text/plain\r\nContent-Length: {length}\r\nConnection: close");
    client.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{why}\n").as_bytes())
}
