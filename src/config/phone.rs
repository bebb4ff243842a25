//! The `[phone]` table. Its values are secrets, so no error and no `Debug` shows them.

use std::fmt;

use serde::Deserialize;

use super::settings::NotifyOn;
use crate::util::mask::MASK;

/// With no token, the topic's name is the only password, so it must be at least this long.
const SHORTEST_OPEN_NAME: usize = 16;

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Phone {
    pub url: Option<Topic>,
    pub token: Option<AccessToken>,
    pub notify_on: NotifyOn,
}

impl Default for Phone {
    fn default() -> Phone {
        Phone { url: None, token: None, notify_on: NotifyOn::NeedsYou }
    }
}

impl Phone {
    pub(super) fn check(&self) -> Result<(), String> {
        let is_short = |topic: &Topic| topic.name.len() < SHORTEST_OPEN_NAME;
        if self.token.is_none() && self.url.as_ref().is_some_and(is_short) {
            return Err(format!(
                "phone.url has a topic that could be guessed: it needs {SHORTEST_OPEN_NAME} characters, or a token"
            ));
        }
        Ok(())
    }

    /// Masks the topic and the token in `text`. They are not given to `mask::also`, whose values go
    /// into the environment of each job's keeper.
    pub fn hide_in(&self, text: &str) -> String {
        let topic = self.url.iter().map(|topic| match topic.name.len() < SHORTEST_OPEN_NAME {
            true => topic.url(),
            false => topic.name.clone(),
        });
        let secrets = topic.chain(self.token.iter().map(|token| token.0.clone()));
        secrets.fold(text.to_owned(), |text, secret| text.replace(&secret, MASK))
    }
}

/// The address of an ntfy server, with no `/` at its end.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub struct Server(String);

impl Server {
    pub fn parse(text: &str) -> Result<Server, &'static str> {
        let text = text.trim().trim_end_matches('/');
        let rest = text.strip_prefix("https://").or(text.strip_prefix("http://"));
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~:/[]".contains(c);
        match rest {
            Some(rest) if !rest.starts_with(['/', ':']) && rest.chars().all(is_plain) => {
                Ok(Server(text.to_owned()))
            }
            _ => {
                Err("expected an address such as https://ntfy.example.org, with no login or query")
            }
        }
    }

    /// Whether what is sent to it crosses a network in the clear.
    pub fn is_unencrypted(&self) -> bool {
        let host = self.0.strip_prefix("http://");
        let is_local = |host: &str| {
            let rests = ["localhost", "127.0.0.1", "[::1]"].map(|it| host.strip_prefix(it));
            rests.iter().flatten().any(|rest| rest.is_empty() || rest.starts_with([':', '/']))
        };
        host.is_some_and(|host| !is_local(host))
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Topic {
    pub server: Server,
    pub name: String,
}

impl Topic {
    pub fn url(&self) -> String {
        format!("{}/{}", self.server, self.name)
    }
}

impl TryFrom<String> for Topic {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Topic, Self::Error> {
        let parts = url.trim().trim_end_matches('/').rsplit_once('/');
        let topic = parts.filter(|(_, name)| name.len() <= 64 && is_word(name));
        let topic = topic.and_then(|(server, name)| {
            Some(Topic { server: Server::parse(server).ok()?, name: name.to_owned() })
        });
        topic
            .ok_or("expected https://SERVER/TOPIC, with up to 64 letters, digits, - and _ in TOPIC")
    }
}

impl fmt::Debug for Topic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{MASK}", self.server)
    }
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct AccessToken(String);

impl AccessToken {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for AccessToken {
    type Error = &'static str;

    fn try_from(text: String) -> Result<AccessToken, Self::Error> {
        let token = Some(text.trim()).filter(|token| token.len() >= 8 && is_word(token));
        token
            .map(|token| AccessToken(token.into()))
            .ok_or("expected an access token, such as tk_...")
    }
}

impl fmt::Debug for AccessToken {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(MASK)
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn a_topic_is_a_server_and_one_plain_name() {
        for (url, server) in [
            ("https://n.example/topic", Some("https://n.example")),
            (" http://[::1]:80/ntfy/topic/ ", Some("http://[::1]:80/ntfy")),
            ("https://topic", None),
            ("https:///topic", None),
            ("n.example/topic", None),
            ("file:///etc/topic", None),
            ("https://me:pw@n.example/topic", None),
            ("https://n.example/topic?auth=x", None),
            ("https://n.example/a,b", None),
            ("https://n.example\"\noutput=/topic", None),
        ] {
            let found = Topic::try_from(url.to_owned()).ok().map(|it| it.server.to_string());
            assert_eq!(found.as_deref(), server, "{url}");
        }
    }

    #[test]
    fn only_http_to_another_machine_is_unencrypted() {
        let is_open = |server| Server::parse(server).unwrap().is_unencrypted();
        assert!(is_open("http://n.example") && is_open("http://localhost.example"));
        assert!(!is_open("https://n.example") && !is_open("http://127.0.0.1:80"));
    }

    #[test]
    fn no_error_or_dump_quotes_the_topic_or_the_token() {
        for source in [
            "[phone]\nurl = 'https://n.example/hunter22'",
            "[phone]\nurl = 'n.example/hunter22'",
            "[phone]\nurl = https://n.example/hunter22",
            "[phone]\nurl = ['https://n.example/hunter22']",
            "[phone]\nuri = 'https://n.example/hunter22'",
            "[phone]\nhttps://n.example/hunter22?a=b",
            "[phone]\ntoken = 'hunter22 x'",
            "[limits]\ntoken = 'hunter22'",
            "url = 'https://n.example/hunter22'",
            "phone = 'https://n.example/hunter22'",
            "phone = { token = 'hunter22', x = 1 }",
        ] {
            let error = format!("{:?}", Config::parse(source).unwrap_err());
            assert!(!error.contains("hunter22"), "{error}");
        }
        let source = "[phone]\nurl = 'https://n.example/hunter22'\ntoken = 'tk_hunter22'";
        let config = Config::parse(source).unwrap();
        assert!(!format!("{config:?}").contains("hunter22"));
        assert_eq!(config.phone.hide_in(source), "[phone]\nurl = '[masked]'\ntoken = '[masked]'");
    }
}
