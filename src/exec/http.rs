//! Runs `gh` or `curl` for one HTTP call, and tells a refusal of that call from a server that can't
//! be used at all. Both programs bring the person's own proxies and certificates.

use std::io::{Seek, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::{Error, Result};
use serde_json::Value;

use super::{child, crash, output};
use crate::job::{Hold, Reason};
use crate::util::mask;
use crate::util::text::{clip, one_line};
use crate::util::time::Time;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// Of a longer reply, which only a log is, this many bytes are kept from each end.
const MOST_BYTES: u64 = 32 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// The server can't be used just now, whatever the call.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Unavailable(pub Box<Hold>);

impl Unavailable {
    pub fn error(hold: Hold) -> Error {
        Unavailable(Box::new(hold)).into()
    }

    pub fn because(reason: Reason, detail: impl Into<String>) -> Error {
        Unavailable::error(Hold::new(reason, detail))
    }

    /// For a reply that lacks what it must have, as a proxy's own page does.
    pub fn garbled(what: &str) -> Error {
        Unavailable::because(Reason::Transient, format!("the server's reply lacks {what}"))
    }
}

/// Whether `error` is an outage or a rate limit.
pub fn passes_by_itself(error: &Error) -> bool {
    let passes = |Unavailable(hold): &Unavailable| {
        matches!(hold.reason, Reason::Transient | Reason::RateLimited)
    };
    error.downcast_ref().is_some_and(passes)
}

/// Whether `error` is an outage, which may be of one call alone.
pub fn is_transient(error: &Error) -> bool {
    error.downcast_ref().is_some_and(|Unavailable(hold)| hold.reason == Reason::Transient)
}

/// The server said no to one call.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refused {
    pub status: u16,
    pub message: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    head: String,
    pub body: String,
}

/// A program that ended without a reply.
pub struct NoReply {
    pub code: Option<i32>,
    pub said: String,
}

impl NoReply {
    pub fn into_error(self, host: &str) -> Error {
        Unavailable::because(Reason::Transient, format!("{host} does not answer: {}", self.said))
    }
}

/// A `curl` for [`run`], which ignores the person's `.curlrc` and speaks only HTTP.
pub fn curl() -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--silent", "--show-error", "--include", "--suppress-connect-headers"]);
    curl.args(["--globoff", "--proto", "=http,https"]);
    curl
}

/// Runs a program that prints a reply with its headers. `call` names the call.
pub fn run(mut command: Command, input: &str, call: &str) -> Result<Result<Reply, NoReply>> {
    let (mut stdin, stdout, stderr) =
        (child::scratch_file()?, child::scratch_file()?, child::scratch_file()?);
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    crash::point("call", call);
    let mut program = child::in_own_session(&mut command).spawn().map_err(|error| {
        let name = command.get_program().display();
        Unavailable::because(
            Reason::LaunchFailed,
            format!("cannot run {name}: {error}; install it, on PATH"),
        )
    })?;
    let has_flooded = || stdout.metadata().is_ok_and(|it| it.len() > 16 * MOST_BYTES);
    let status = child::wait_unless(&mut program, Some(TIME_LIMIT), has_flooded)?;
    crash::point("called", call);
    let Some(status) = status else {
        return Ok(Err(NoReply {
            code: None,
            said: "it took over a minute, or said too much".into(),
        }));
    };
    let reply = Reply::parse(&String::from_utf8_lossy(&output::ends(&stdout, MOST_BYTES)?));
    let said = brief(&output::said(&stderr)?);
    Ok(reply.ok_or(NoReply { code: status.code(), said }))
}

fn brief(words: &str) -> String {
    clip(&one_line(&mask::secrets(words)), 300).into_owned()
}

impl Reply {
    /// The last reply in `printed`, which may begin with redirections.
    fn parse(printed: &str) -> Option<Reply> {
        let (head, body) = printed.split_once("\r\n\r\n").or(printed.split_once("\n\r\n"))?;
        let status = head.strip_prefix("HTTP/")?.split_whitespace().nth(1)?.parse().ok()?;
        let next = matches!(status, 100..200 | 300..400).then(|| Reply::parse(body)).flatten();
        next.or_else(|| Some(Reply { status, head: head.into(), body: body.into() }))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.body).map_err(|_| Unavailable::garbled("JSON"))
    }

    /// The reply, if it is a success. `log_in` says how to replace a login that the server refuses.
    pub fn checked(self, host: &str, log_in: &str, now: Time) -> Result<Reply> {
        if matches!(self.status, 200..300) {
            return Ok(self);
        }
        let json = self.json().unwrap_or_default();
        let errors = json["errors"].as_array().into_iter().flatten();
        let details = errors.map(|it| it["message"].as_str().or(it.as_str()));
        let summary = json["message"].as_str().or(json["error"].as_str());
        let words = Vec::from_iter([summary].into_iter().chain(details).flatten());
        let message =
            format!("{} (HTTP {})", brief(&words.join(": ")), self.status).trim().to_owned();
        let is_limited = self.header("x-ratelimit-remaining") == Some("0")
            || self.header("retry-after").is_some()
            || message.contains("rate limit");
        Err(match self.status {
            401 => Unavailable::because(
                Reason::Auth,
                format!("{host} refuses the login: {message}; {log_in}"),
            ),
            429 => self.rate_limit(host, now),
            403 if is_limited => self.rate_limit(host, now),
            408 | 500.. => {
                Unavailable::because(Reason::Transient, format!("{host} is in trouble: {message}"))
            }
            status => Refused { status, message }.into(),
        })
    }

    /// The wait is the one that GitHub's "Rate limits for the REST API" asks for.
    pub fn rate_limit(&self, host: &str, now: Time) -> Error {
        let seconds = |name| self.header(name)?.parse().ok().map(Duration::from_secs);
        let reset = seconds("x-ratelimit-reset")
            .filter(|_| self.header("x-ratelimit-remaining") == Some("0"));
        let reset = reset.map(|at| Time(jiff::Timestamp::UNIX_EPOCH).plus(at).since(now));
        let wait = seconds("retry-after").or(reset).unwrap_or(Duration::from_secs(60));
        let hold = Hold::new(Reason::RateLimited, format!("{host} has limited our calls"));
        Unavailable::error(hold.until(now.plus(wait.min(LONGEST_WAIT))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_is_the_servers_or_only_the_calls() {
        let now = Time(jiff::Timestamp::UNIX_EPOCH);
        for (head, body, expected) in [
            ("HTTP/2 301\r\n\r\nHTTP/2 200", "HTTP/1.1 500\r\n\r\n", "ok"),
            ("HTTP/1.1 401 Unauthorized", "{}", "auth"),
            ("HTTP/2 502", "<html>", "transient"),
            ("HTTP/2 429", "", "rate_limited 60"),
            ("HTTP/2.0 403 Forbidden\nRetry-After: 7", "{}", "rate_limited 7"),
            (
                "HTTP/2 403\r\nx-ratelimit-remaining: 0\r\nx-ratelimit-reset: 90",
                "{}",
                "rate_limited 90",
            ),
            ("HTTP/2 403\r\nretry-after: 999999", "{}", "rate_limited 3600"),
            ("HTTP/2 403\r\nx-ratelimit-remaining: 9", r#"{"message": "No"}"#, "No (HTTP 403)"),
            (
                "HTTP/2 422",
                r#"{"message": "Bad", "errors": [{"message": "twice"}]}"#,
                "Bad: twice (HTTP 422)",
            ),
        ] {
            let reply = Reply::parse(&format!("{head}\r\n\r\n{body}")).unwrap();
            let found = match reply.checked("h", "", now).map_err(Error::downcast::<Unavailable>) {
                Ok(_) => "ok".into(),
                Err(Err(refused)) => refused.to_string(),
                Err(Ok(Unavailable(hold))) => {
                    let wait = hold.until.map(|until| format!(" {}", until.since(now).as_secs()));
                    format!("{}{}", hold.reason, wait.unwrap_or_default())
                }
            };
            assert_eq!(found, expected);
        }
    }
}
