//! Checks that the phone can be reached. It publishes nothing.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use super::Finding;
use crate::config::Config;
use crate::phone::Ntfy;
use crate::setup::phone::{check_buttons, check_script};
use crate::store::Store;
use crate::util::error::refusal;
use crate::util::text::shell_word;
use crate::util::time::Time;

/// A fault is only a warning, because jobs run without a phone.
pub fn finding(config: &Config, file: &Path) -> Option<Finding> {
    let ntfy = Ntfy::of(&config.phone)?;
    let finding = Finding::mild("phone", check(&ntfy, file));
    Some(Finding { detail: config.phone.hide_in(&finding.detail), ..finding })
}

fn check(ntfy: &Ntfy, file: &Path) -> Result<String> {
    check_script()?;
    if file.metadata()?.permissions().mode() & 0o044 != 0 {
        let fix = format!("chmod 600 {}", shell_word(&file.to_string_lossy()));
        return Err(refusal("other users can read the topic in the config", fix));
    }
    let record = Store::open()?.phone_record()?.for_topic(&ntfy.topic.url());
    ntfy.check()?;
    // A daily limit shows only when a message is published.
    let is_limited = record.must_wait(true, Time::now());
    if let Some(hold) = record.hold.filter(|_| is_limited) {
        return Err(refusal(hold.detail, "wait, or use a server or a token with higher limits"));
    }
    check_buttons(ntfy.takes_buttons()?)?;
    Ok(format!("{} takes messages and gives replies", ntfy.topic.server))
}
