//! Holds a launch to its terms. The agent's settings come from files that we don't read and can't
//! all overrule, so we go by what it says as it starts.

use super::adapter::Request;
use super::claude_settings::permission_mode;
use crate::config::{AgentKind, Billing, Config};
use crate::job::Terms;
use crate::job::{Classification, Opening, Outcome};
use crate::util::text::{clip, one_line};

pub fn terms(config: &Config, request: &Request) -> Terms {
    // No other agent says how it has started.
    if config.agent.kind != AgentKind::Claude {
        return Terms::default();
    }
    Terms {
        on_subscription: config.agent.billing == Billing::Subscription,
        permission_mode: request.has_tools().then(|| permission_mode(config, request).to_owned()),
    }
}

/// A term that the agent does not keep.
#[derive(Debug, PartialEq)]
pub struct Breach {
    outcome: Outcome,
    pub what: String,
    pub fix: String,
}

impl Breach {
    pub fn of(terms: &Terms, opening: &Opening) -> Option<Breach> {
        Breach::of_billing(terms, opening).or_else(|| Breach::of_mode(terms, opening))
    }

    pub fn of_billing(terms: &Terms, opening: &Opening) -> Option<Breach> {
        let source = opening.key_source.as_deref().filter(|_| terms.on_subscription)?;
        let removal = match source {
            "/login managed key" => "run `claude auth logout`, and log in with your subscription",
            _ => "remove it from Claude Code's settings",
        };
        Some(Breach {
            outcome: Outcome::Billing,
            what: format!(
                "Claude Code bills an API key from {}, not your subscription",
                shown(source)
            ),
            fix: format!(
                "{removal}; or, to pay with it, add `billing = \"api\"` to its table in the config, such as [agent]"
            ),
        })
    }

    pub fn of_mode(terms: &Terms, opening: &Opening) -> Option<Breach> {
        let asked = terms.permission_mode.as_deref()?;
        let given = opening.permission_mode.as_deref()?;
        // The flag and the event have different names for that mode.
        if asked == given || (asked == "manual" && given == "default") {
            return None;
        }
        let setting = match asked {
            "bypassPermissions" => "permissions.disableBypassPermissionsMode",
            _ => "what forbids that mode",
        };
        Some(Breach {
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

    /// What a run that began with this breach comes to, however it ended.
    pub(super) fn overrule(self, run: Classification) -> Classification {
        Classification {
            outcome: self.outcome,
            error: Some(format!("{}: {}", self.what, self.fix)),
            // Work is no worse for who paid, but an agent that was denied its tools had no fair try.
            verdict: run.verdict.filter(|_| self.outcome == Outcome::Billing),
            is_misconfigured: true,
            // No reply of its own shows that the trouble is over, and no limit of its own is ours.
            replied: false,
            resets_at: None,
            limit_model: None,
            ..run
        }
    }
}

fn shown(word: &str) -> String {
    clip(&one_line(word), 100).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_breach_is_a_key_on_a_subscription_or_another_mode_than_was_asked() {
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
            let found = Breach::of(&terms, &opening).map(|breach| breach.outcome);
            assert_eq!(found, outcome, "{terms:?} {opening:?}");
        }
    }
}
