//! Finds where an HTTP/1 message ends, and copies it. See RFC 9112.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use httparse::{Header, Status};

pub const MOST_HEADERS: usize = 200;
const MOST_HEAD_BYTES: u64 = 64 << 10;

/// The headers that are meant for us, and not for the next server or the client.
const HOP_BY_HOP: [&str; 5] =
    ["connection", "expect", "keep-alive", "proxy-authorization", "proxy-connection"];

/// Reads up to the first empty line.
pub fn read_head(input: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut input = input.take(MOST_HEAD_BYTES);
    let mut head = Vec::new();
    while input.read_until(b'\n', &mut head)? > "\r\n".len() {}
    Ok(head)
}

/// A whole head: the lines of `start`, and those of `headers` that are not meant for us.
pub fn passed_on(start: String, headers: &[Header]) -> Vec<u8> {
    let mut head = start.into_bytes();
    for Header { name, value } in headers {
        if !HOP_BY_HOP.iter().any(|ours| name.eq_ignore_ascii_case(ours)) {
            head.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
    }
    head.extend(b"\r\n");
    head
}

/// Whether the header called `name` lists `word`.
pub fn has_word(headers: &[Header], name: &str, word: &str) -> bool {
    let named = headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
    let mut words = named.flat_map(|header| header.value.split(|byte| *byte == b','));
    words.any(|listed| listed.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body {
    Sized(u64),
    Chunked,
    UntilClosed,
}

impl Body {
    /// `None` if two readers could disagree on where the body ends. `usual` applies if no header says.
    pub fn of(headers: &[Header], usual: Body) -> Option<Body> {
        let values = |name| {
            let named = headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
            Vec::from_iter(named.map(|header| header.value.trim_ascii()))
        };
        match (&values("content-length")[..], &values("transfer-encoding")[..]) {
            ([], []) => Some(usual),
            ([], [coding]) => coding.eq_ignore_ascii_case(b"chunked").then_some(Body::Chunked),
            ([length], []) if length.iter().all(u8::is_ascii_digit) => {
                str::from_utf8(length).ok()?.parse().ok().map(Body::Sized)
            }
            _ => None,
        }
    }

    /// Copies the body as it arrives, and nothing that follows it.
    pub fn copy(self, from: &mut impl BufRead, mut to: impl Write) -> io::Result<()> {
        match self {
            Body::UntilClosed => io::copy(from, &mut to).map(drop),
            Body::Sized(length) => copy_exactly(length, from, &mut to),
            Body::Chunked => loop {
                let mut line = Vec::new();
                from.take(MOST_HEAD_BYTES).read_until(b'\n', &mut line)?;
                let Ok(Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
                    return Err(ErrorKind::InvalidData.into());
                };
                // The framing is written anew, with no extension or trailer, so that it has one reading.
                to.write_all(format!("{size:x}\r\n").as_bytes())?;
                copy_exactly(size, from, &mut to)?;
                read_head(from)?;
                to.write_all(b"\r\n")?;
                if size == 0 {
                    return Ok(());
                }
            },
        }
    }
}

fn copy_exactly(length: u64, from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
    let mut rest = from.take(length);
    while rest.limit() > 0 {
        let piece = Some(rest.fill_buf()?).filter(|piece| !piece.is_empty());
        let piece = piece.ok_or(ErrorKind::UnexpectedEof)?;
        let count = to.write_all(piece).map(|()| piece.len())?;
        rest.consume(count);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_copied_to_its_end_and_an_ambiguous_one_is_refused() {
        let chunks = "3;a=b\r\nabc\r\n0\r\nTrailer: x\r\n\r\nnext";
        for (head, input, expected) in [
            ("", "next", Some("")),
            ("content-LENGTH: 3\n", "abcnext", Some("abc")),
            ("Transfer-Encoding: Chunked\n", chunks, Some("3\r\nabc\r\n0\r\n\r\n")),
            ("Content-Length: 9\n", "abc", None),
            ("Content-Length: +3\n", "abcnext", None),
            ("Content-Length: 3\nContent-Length: 0\n", "abcnext", None),
            ("Content-Length: 3\nTransfer-Encoding: chunked\n", chunks, None),
            ("Transfer-Encoding: gzip, chunked\n", chunks, None),
        ] {
            let (head, mut headers) = (format!("{head}\n"), [httparse::EMPTY_HEADER; 2]);
            let (_, headers) =
                httparse::parse_headers(head.as_bytes(), &mut headers).unwrap().unwrap();
            let (mut rest, mut sent) = (input.as_bytes(), Vec::new());
            let copied =
                Body::of(headers, Body::Sized(0)).and_then(|it| it.copy(&mut rest, &mut sent).ok());
            assert_eq!(copied.map(|()| str::from_utf8(&sent).unwrap()), expected, "{head}");
            assert!(expected.is_none() || rest == b"next", "{head}");
        }
    }
}
