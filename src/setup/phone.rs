//! `sm-setup phone`: puts an ntfy topic in the config, or takes it out.

use std::fs::{self, Permissions};
use std::io::{self, IsTerminal};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use nix::sys::termios::{LocalFlags, SetArg, tcgetattr, tcsetattr};
use toml_edit::{DocumentMut, table, value};
use uuid::Uuid;

use super::change::{Change, ChangeKind, Part, apply};
use crate::config::{AccessToken, Config, Paths, Phone, Server, Topic};
use crate::phone::Ntfy;
use crate::policy::phone::message::Message;
use crate::store::{Store, file};
use crate::tick::Ticker;
use crate::util::error::{misuse, refusal, say, warn, with_hint};
use crate::util::text;

const PUBLIC_SERVER: &str = "https://ntfy.sh";
/// Lets a server's owner grant access to our topics before they know the name.
const TOPIC_PREFIX: &str = "sm-";

/// Send what needs you to your phone, through an ntfy topic, and take replies from it
///
/// It makes a topic with a name that can't be guessed, checks the server, and says how to subscribe.
/// Run again, it keeps the topic and shows it. Whoever can read the topic can answer for you.
#[derive(clap::Args)]
#[group(id = "phone")]
pub struct Options {
    /// The ntfy server [default: the one in the config, or else https://ntfy.sh]
    #[arg(long, value_name = "URL", value_parser = Server::parse)]
    server: Option<Server>,
    /// Read an access token for the server from stdin
    #[arg(long)]
    token_stdin: bool,
    /// Forget the access token
    #[arg(long, conflicts_with = "token_stdin")]
    no_token: bool,
    /// Replace the topic, which ends every code that was sent to it
    #[arg(long)]
    new_topic: bool,
    /// Remove the topic and the token from the config
    #[arg(long, conflicts_with_all = ["server", "token_stdin", "no_token", "new_topic"])]
    off: bool,
}

pub fn run(options: &Options, dry_run: bool) -> Result<()> {
    if options.off {
        return apply([uninstall()?], dry_run);
    }
    let old = Config::load()?.phone;
    let new = chosen(&old, options, options.token_stdin.then(read_token).transpose()?)?;
    let ntfy = Ntfy::of(&new).context("no topic was chosen")?;
    let path = Paths::from_env()?.config;
    let change = install(&path, &old, &new, ntfy.topic)?;
    if dry_run {
        return apply([change], true);
    }

    let not_saved = |error| refusal(new.hide_in(&with_hint(&error)), "the config was not changed");
    ntfy.check().map_err(not_saved)?;
    let has_buttons = ntfy.takes_buttons().map_err(not_saved)?;
    if new.url != old.url {
        let hello = Message::new("sm is set up", "What needs you will arrive here.");
        ntfy.publish(&hello, false).map_err(not_saved)?;
    }
    apply([change], false)?;

    let Topic { server, name } = ntfy.topic;
    let login = if new.token.is_some() { ", logged in as the token's user" } else { "" };
    say(format_args!(
        "in the ntfy app, add this subscription{login}:\n  topic   {name}\n  server  {server}\n\
         or open {}\nKeep it to yourself: whoever can read the topic can answer for you.",
        ntfy.topic.url()
    ));
    let faults = [check_script(), check_buttons(has_buttons)];
    faults.iter().filter_map(|it| it.as_ref().err()).for_each(|it| warn(with_hint(it)));
    if server.is_unencrypted() {
        warn(format_args!(
            "{server} is not https, so the network can read the topic and any token"
        ));
    }
    if path.is_symlink() {
        warn(format_args!("{} is a link; don't publish the file that it leads to", path.display()));
    }
    Ok(())
}

/// A topic and a token stay with their server.
fn chosen(old: &Phone, options: &Options, token: Option<AccessToken>) -> Result<Phone> {
    let old_server = old.url.as_ref().map(|topic| &topic.server);
    let server = match options.server.as_ref().or(old_server) {
        Some(server) => server.clone(),
        None => Server::parse(PUBLIC_SERVER).map_err(|what| anyhow!(what))?,
    };
    let is_same_server = old_server == Some(&server);
    // A token may have been all that protected the old topic.
    let loses_token = options.no_token && old.token.is_some();
    let kept = old.url.clone().filter(|_| is_same_server && !options.new_topic && !loses_token);
    let fresh = || Topic { server, name: format!("{TOPIC_PREFIX}{}", Uuid::new_v4().simple()) };
    let token = token.or(old.token.clone().filter(|_| is_same_server && !options.no_token));
    Ok(Phone { url: Some(kept.unwrap_or_else(fresh)), token, ..old.clone() })
}

/// On a terminal, the token is asked for and not shown.
fn read_token() -> Result<AccessToken> {
    let stdin = io::stdin();
    let usual = stdin.is_terminal().then(|| tcgetattr(&stdin)).transpose()?;
    if let Some(mut silent) = usual.clone() {
        silent.local_flags.remove(LocalFlags::ECHO);
        tcsetattr(&stdin, SetArg::TCSANOW, &silent)?;
        say("paste the access token, and press Enter");
    }
    let mut line = String::new();
    let read = stdin.read_line(&mut line);
    usual.iter().try_for_each(|usual| tcsetattr(&stdin, SetArg::TCSANOW, usual))?;
    read.context("cannot read the token")?;
    let hint = "`ntfy token add USER` makes one, as does the Account page of the server's web app";
    line.try_into().map_err(|what| misuse(format!("stdin: {what}"), hint))
}

fn read_config(path: &Path) -> Result<String> {
    text::decode(&file::read(path)?.unwrap_or_default())
}

fn install(path: &Path, old: &Phone, new: &Phone, topic: &Topic) -> Result<Change> {
    let detail = format!("a topic on {}", topic.server);
    let mut change = Change::new(Part::Phone, ChangeKind::Install, detail).at(path);
    // The file is closed to others before it holds a secret.
    if fs::metadata(path).is_ok_and(|file| file.permissions().mode() & 0o077 != 0) {
        let path = path.to_owned();
        change.then(move || {
            fs::set_permissions(&path, Permissions::from_mode(0o600))
                .with_context(|| format!("cannot make {} private", path.display()))
        });
    }
    if (&old.url, &old.token) != (&new.url, &new.token) {
        let mut document: DocumentMut = read_config(path)?.parse()?;
        let phone = document.entry("phone").or_insert(table()).as_table_like_mut();
        let phone = phone.context("`phone` is not a table")?;
        phone.insert("url", value(topic.url()));
        match &new.token {
            Some(token) => phone.insert("token", value(token.reveal())),
            None => phone.remove("token"),
        };
        change.write(path, document.to_string(), 0o600)?;
    }
    Ok(change)
}

/// Removes `[phone]` and the codes. A config that can't be parsed is left as it is.
pub fn uninstall() -> Result<Change> {
    let path = Paths::from_env()?.config;
    let detail = "the topic, its token and its codes";
    let mut change = Change::new(Part::Phone, ChangeKind::Remove, detail).at(&path);
    match read_config(&path).ok().and_then(|source| source.parse::<DocumentMut>().ok()) {
        Some(mut document) if document.contains_key("phone") => {
            document.remove("phone");
            change.write(&path, document.to_string(), 0o600)?;
        }
        Some(_) => {}
        None => warn(format_args!("{} is not TOML; remove any [phone] by hand", path.display())),
    }
    change.remove(Store::open()?.phone_file());
    Ok(change)
}

pub(super) fn check_script() -> Result<()> {
    if Ticker::new()?.runs("sm-phone") {
        return Ok(());
    }
    let what = "your own tick.sh never runs sm-phone, so nothing is sent";
    Err(refusal(what, "add the line `sm-phone sync --background` to it"))
}

pub(super) fn check_buttons(has_buttons: bool) -> Result<()> {
    let what = "messages have no buttons, since those publish without a login; typed replies work";
    let fix = format!("on the server, run `ntfy access everyone '{TOPIC_PREFIX}*' write-only`");
    if has_buttons { Ok(()) } else { Err(refusal(what, fix)) }
}
