//! Judges the checks of a request's head.

/// One check of one commit, at its latest run.
#[derive(Clone, Debug)]
pub struct CiCheck {
    pub name: String,
    pub state: CiState,
    pub description: String,
    /// What the forge needs in order to find the check's log, if it keeps one.
    pub log_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CiState {
    Green,
    /// Waiting, running or cancelled, and so no sign of a fault.
    Pending,
    Red,
}

/// Whose fault a red check is. Of several, the first in this order is acted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Blame {
    Work,
    /// The check was red where the work began, and the base has been repaired since.
    OldBase,
    /// The base's own run of the check has yet to end.
    Undecided,
    Base,
}

impl CiCheck {
    /// Gitea ends a name with the event that ran the check, which differs on the base.
    fn is_like(&self, other: &CiCheck) -> bool {
        fn bare(name: &str) -> &str {
            let events = [" (push)", " (pull_request)", " (pull_request_target)"];
            events.iter().find_map(|event| name.strip_suffix(event)).unwrap_or(name)
        }
        bare(&self.name) == bare(&other.name)
    }

    /// The worst state that this check has among the `checks` of another commit.
    fn state_in(&self, checks: &[CiCheck]) -> Option<CiState> {
        let has = |state: &CiState| checks.iter().any(|it| it.state == *state && it.is_like(self));
        [CiState::Red, CiState::Pending, CiState::Green].into_iter().find(has)
    }

    /// `on_base` is the checks of the base's tip, and `on_fork` of the commit that the work is built on.
    pub fn blame(&self, on_base: &[CiCheck], on_fork: &[CiCheck]) -> Blame {
        match (self.state_in(on_base), self.state_in(on_fork)) {
            (Some(CiState::Red), _) | (None, Some(CiState::Red)) => Blame::Base,
            (Some(CiState::Green), Some(CiState::Red)) => Blame::OldBase,
            (Some(CiState::Green), _) | (_, Some(CiState::Green)) | (None, None) => Blame::Work,
            (Some(CiState::Pending), _) | (None, Some(CiState::Pending)) => Blame::Undecided,
        }
    }
}

/// Whether all of `checks` are green. A commit that has just been pushed has none yet, so it must also
/// have those that an earlier version of it had.
pub fn is_green(checks: &[CiCheck], earlier: &[CiCheck]) -> bool {
    checks.iter().all(|check| check.state == CiState::Green)
        && earlier.iter().all(|check| check.state_in(checks).is_some())
}

#[cfg(test)]
mod tests {
    use super::CiState::*;
    use super::*;

    fn check(name: &str, state: CiState) -> CiCheck {
        CiCheck { name: name.into(), state, description: String::new(), log_key: None }
    }

    #[test]
    fn the_work_is_blamed_only_for_what_its_base_passes_or_never_ran() {
        for (base, fork, expected) in [
            (None, None, Blame::Work),
            (Some(Green), Some(Green), Blame::Work),
            (Some(Pending), Some(Green), Blame::Work),
            (Some(Red), Some(Green), Blame::Base),
            (None, Some(Red), Blame::Base),
            (Some(Green), Some(Red), Blame::OldBase),
            (Some(Pending), Some(Pending), Blame::Undecided),
            (Some(Pending), Some(Red), Blame::Undecided),
        ] {
            let on = |state: Option<CiState>| {
                let own = state.map(|state| check("ci / test (push)", state));
                Vec::from_iter(own.into_iter().chain([check("lint", Red)]))
            };
            let red = check("ci / test (pull_request)", Red);
            assert_eq!(red.blame(&on(base), &on(fork)), expected, "{base:?} {fork:?}");
        }
    }

    #[test]
    fn a_new_commit_is_green_only_once_it_has_the_checks_of_the_old_one() {
        let [a, b] = [check("a", Green), check("b", Green)];
        assert!(is_green(&[], &[]) && is_green(&[a.clone(), b.clone()], &[check("a", Red)]));
        assert!(!is_green(std::slice::from_ref(&a), &[b]));
        assert!(!is_green(&[a, check("b", Pending)], &[]));
    }
}
