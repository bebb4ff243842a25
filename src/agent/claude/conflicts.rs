//! Detects settings of Claude Code's own that override ours.
//!
//! They come from files that we don't read and can't always override, so we rely on what the CLI
//! reports when it starts.

use crate::agent::adapter::SettingsConflict;
use crate::job::{Opening, Outcome, Terms};
use crate::util::text::{clip, one_line};

pub fn find(terms: &Terms, opening: &Opening) -> Option<SettingsConflict> {
    of_billing(terms, opening).or_else(|| of_mode(terms, opening))
}

pub fn of_billing(terms: &Terms, opening: &Opening) -> Option<SettingsConflict> {
    let source = opening.key_source.as_deref().filter(|_| terms.on_subscription)?;
    let removal = match source {
        "/login managed key" => "run `claude auth logout`, and log in with your subscription",
        _ => "remove it from Claude Code's settings",
    };
    Some(SettingsConflict {
        outcome: Outcome::Billing,
        what: format!("Claude Code bills an API key from {}, not your subscription", shown(source)),
        fix: format!(
            "{removal}; or, to pay with it, add `billing = \"api\"` to its table in the config, such as [agent]"
        ),
    })
}

pub fn of_mode(terms: &Terms, opening: &Opening) -> Option<SettingsConflict> {
    let asked = terms.permission_mode.as_deref()?;
    let given = opening.permission_mode.as_deref()?;
    // The flag says `manual` for the mode that the event calls `default`.
    if asked == given || (asked == "manual" && given == "default") {
        return None;
    }
    let setting = match asked {
        "bypassPermissions" => "permissions.disableBypassPermissionsMode",
        _ => "what forbids that mode",
    };
    Some(SettingsConflict {
        outcome: Outcome::LaunchFailed,
        what: format!(
            "Claude Code does not allow the permission mode {asked}, and falls back to {}",
            shown(given)
        ),
        fix: format!(
            "remove {setting} from its settings, or set agent.permission_mode to a mode that they allow"
        ),
    })
}

fn shown(word: &str) -> String {
    clip(&one_line(word), 100).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conflict_is_a_key_on_a_subscription_or_another_mode_than_was_asked() {
        let bypass = Some("bypassPermissions");
        let cases = [
            (true, Some("apiKeyHelper"), bypass, bypass, Some(Outcome::Billing)),
            (false, Some("apiKeyHelper"), bypass, bypass, None),
            (true, None, bypass, Some("acceptEdits"), Some(Outcome::LaunchFailed)),
            (true, None, Some("auto"), Some("default"), Some(Outcome::LaunchFailed)),
            (true, None, Some("manual"), Some("default"), None),
            (true, None, None, Some("default"), None),
            (true, None, bypass, None, None),
        ];
        for (on_subscription, key, asked, given, outcome) in cases {
            let terms = Terms { on_subscription, permission_mode: asked.map(String::from) };
            let opening = Opening {
                key_source: key.map(String::from),
                permission_mode: given.map(String::from),
            };
            let found = find(&terms, &opening).map(|conflict| conflict.outcome);
            assert_eq!(found, outcome, "{terms:?} {opening:?}");
        }
    }
}
