//! The calls that we make to an ntfy server.

use anyhow::Result;
use serde_json::{Value, json};

use crate::config::{Phone, Topic};
use crate::exec::http::{self, Refused, Reply, Unavailable};
use crate::job::Reason;
use crate::policy::phone::message::{Message, OWN_TAG};
use crate::policy::phone::record::Heard;
use crate::policy::phone::reply::Verb;
use crate::util::time::Time;

const LOG_IN: &str =
    "give a token that may read and write the topic to `sm setup phone --token-stdin`";
const SECONDS_A_CALL: &str = "20";

pub struct Ntfy<'a> {
    phone: &'a Phone,
    pub topic: &'a Topic,
}

/// Whether a call has the token.
#[derive(Clone, Copy, PartialEq)]
enum Caller {
    Owner,
    Anyone,
}

impl<'a> Ntfy<'a> {
    /// `None` if no phone is set up.
    pub fn of(phone: &'a Phone) -> Option<Ntfy<'a>> {
        Some(Ntfy { phone, topic: phone.url.as_ref()? })
    }

    /// The messages after the one with the id `cursor`. A server that has forgotten that one gives all
    /// that it has.
    pub fn poll(&self, cursor: Option<&str>) -> Result<Vec<Heard>> {
        let since = cursor.filter(|id| id.chars().all(|c| c.is_ascii_alphanumeric()));
        let path = format!("{}/json?poll=1&since={}", self.topic.name, since.unwrap_or("all"));
        let reply = self.checked(self.call("poll", &path, None, Caller::Owner)?)?;
        Ok(reply.body.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }

    /// Sends a message as JSON, in which no text can turn into a header or into markup.
    pub fn publish(&self, message: &Message, has_buttons: bool) -> Result<()> {
        let Message { title, text, link, is_quiet, reply } = message.sealed(self.phone);
        let buttons = reply.iter().filter(|_| has_buttons).flat_map(|(code, verbs)| {
            verbs.iter().map(move |verb| {
                let label = match verb {
                    Verb::Accept => "Accept",
                    Verb::Retry => "Retry",
                    Verb::Cancel => "Cancel job",
                };
                let (url, body) = (self.topic.url(), format!("{code} /{verb}"));
                json!({"action": "http", "label": label, "url": url, "body": body, "clear": true})
            })
        });
        let body = json!({
            "topic": self.topic.name, "title": title, "message": text, "click": link,
            "tags": [OWN_TAG], "priority": if is_quiet { 2 } else { 3 },
            "actions": Vec::from_iter(buttons),
        });
        let reply = self.checked(self.call("publish", "", Some(&body), Caller::Owner)?)?;
        // The sign-in page of a hotel's network is a success too.
        let is_stored = reply.json().is_ok_and(|stored| stored["id"].is_string());
        if is_stored { Ok(()) } else { Err(self.is_not_ntfy()) }
    }

    /// Checks that we may read and write the topic. It publishes nothing.
    pub fn check(&self) -> Result<()> {
        self.got_past_login(self.probe(Caller::Owner)?)?;
        self.poll(Some("none")).map(drop)
    }

    /// Whether a button would work. It publishes as anyone may, since a token in it would go to
    /// everyone who gets the message.
    pub fn takes_buttons(&self) -> Result<bool> {
        if self.phone.token.is_none() {
            return Ok(true);
        }
        let reply = self.probe(Caller::Anyone)?;
        match reply.status {
            401 | 403 => Ok(false),
            _ => self.got_past_login(reply).map(|()| true),
        }
    }

    /// The server checks who may write before it refuses this message for its priority.
    fn probe(&self, caller: Caller) -> Result<Reply> {
        self.call("probe", "", Some(&json!({"topic": self.topic.name, "priority": 99})), caller)
    }

    fn got_past_login(&self, reply: Reply) -> Result<()> {
        if reply.status == 400 && reply.json().is_ok_and(|error| error["code"].is_u64()) {
            return Ok(());
        }
        self.checked(reply).and_then(|_| Err(self.is_not_ntfy()))
    }

    fn is_not_ntfy(&self) -> anyhow::Error {
        let what = format!("{} does not answer as an ntfy server does", self.topic.server);
        Unavailable::because(Reason::Transient, what)
    }

    fn checked(&self, reply: Reply) -> Result<Reply> {
        let server = self.topic.server.to_string();
        reply.checked(&server, LOG_IN, Time::now()).map_err(|error| match error.downcast() {
            Ok(Refused { status: 403, message }) => {
                Unavailable::because(Reason::Auth, format!("{server} refuses: {message}; {LOG_IN}"))
            }
            Ok(Refused { message, .. }) => Unavailable::because(
                Reason::ConfigMismatch,
                format!("{server} refuses: {message}; check the server's address"),
            ),
            Err(error) => error,
        })
    }

    /// All of a call goes on curl's stdin, where `ps` can't see it. No redirection is followed.
    fn call(&self, name: &str, path: &str, body: Option<&Value>, caller: Caller) -> Result<Reply> {
        let token = self.phone.token.as_ref().filter(|_| caller == Caller::Owner);
        let options = [
            ("url", Some(format!("{}/{path}", self.topic.server))),
            ("header", token.map(|token| format!("Authorization: Bearer {}", token.reveal()))),
            ("header", Some("Expect:".into())),
            ("header", body.map(|_| "Content-Type: application/json".into())),
            ("data-raw", body.map(Value::to_string)),
        ];
        let line = |(option, value): (&str, Option<String>)| {
            Some(format!("{option} = \"{}\"\n", value?.replace('\\', r"\\").replace('"', "\\\"")))
        };
        let mut curl = http::curl();
        curl.args(["--max-time", SECONDS_A_CALL, "--config", "-"]);
        let reply =
            http::run(curl, &String::from_iter(options.into_iter().filter_map(line)), name)?;
        reply.map_err(|none| none.into_error(&self.topic.server.to_string()))
    }
}
