//! A policy as a profile for macOS's `sandbox-exec`, in which the last rule that matches holds.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Access, Policy};

const START: &str = "\
(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny file-read-data file-write*)
";

/// Every directory can be listed, because build tools list their ancestors, which contain hidden
/// paths. The system's bash keeps its here-documents in a fixed place.
const END: &str = r#"(allow file-read-data (vnode-type DIRECTORY))
(allow file-write* (subpath "/dev/fd") (literal "/dev/dtracehelper") (regex #"^/dev/ttys[0-9]+$"))
(allow file-write* (regex #"^/private(/var)?/tmp/sh-thd[-.0-9A-Za-z]+$"))
"#;

pub fn profile(policy: &Policy) -> String {
    let mut profile = START.to_owned();
    // The map is sorted, so each path comes before those below it.
    for (path, access) in &policy.rules.0 {
        for (operation, needs) in [("file-read-data", Access::Read), ("file-write*", Access::Write)]
        {
            let verdict = if *access >= needs { "allow" } else { "deny" };
            profile += &format!("({verdict} {operation} (subpath {}))\n", quoted(path));
        }
    }
    // Rules match by path, so renaming an ancestor would move a guarded file out from under its
    // rule.
    let guarded = policy.rules.0.iter().filter(|(_, access)| **access < Access::Write);
    let above = guarded.flat_map(|(path, _)| path.ancestors());
    let fixed: BTreeSet<&Path> =
        above.filter(|it| policy.rules.access(it) == Access::Write).collect();
    for directory in fixed {
        profile += &format!("(deny file-write-unlink (literal {}))\n", quoted(directory));
    }
    profile + END
}

fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::sandbox::Rules;

    fn allows(profile: &str, operation: &str, path: &Path) -> bool {
        let verdict = |line: &str| {
            let (verdict, rest) = line.strip_prefix('(')?.split_once(' ')?;
            let above =
                rest.strip_prefix(operation)?.strip_prefix(" (subpath \"")?.strip_suffix("\"))")?;
            path.starts_with(above).then_some(verdict == "allow")
        };
        profile.lines().rev().find_map(verdict).unwrap_or(false)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_last_rule_that_matches_says_what_the_policy_does(
            rules in prop::collection::vec(("(/(a|a-b|b)){1,3}", 0..3usize), 0..8),
            path in "(/(a|a-b|b)){1,4}",
        ) {
            let all = [Access::Hidden, Access::Read, Access::Write];
            let rules = rules.into_iter().map(|(path, access)| (path.into(), all[access])).collect();
            let policy = Policy { rules: Rules(rules), ..Policy::default() };
            let path = Path::new(&path);
            let profile = profile(&policy);
            prop_assert_eq!(allows(&profile, "file-read-data", path), policy.rules.access(path) >= Access::Read);
            prop_assert_eq!(allows(&profile, "file-write*", path), policy.rules.access(path) == Access::Write);
        }
    }

    #[test]
    fn a_path_stays_text_and_a_directory_that_holds_a_secret_stays_put() {
        let rules = [
            (r#"/h\")) (allow"#, Access::Read),
            ("/w", Access::Write),
            ("/w/a/key", Access::Hidden),
        ];
        let rules = rules.into_iter().map(|(path, access)| (path.into(), access)).collect();
        let profile = profile(&Policy { rules: Rules(rules), ..Policy::default() });
        assert!(profile.contains(r#"(deny file-write* (subpath "/h\\\")) (allow"))"#), "{profile}");
        assert!(profile.contains("(deny file-write-unlink (literal \"/w/a\"))"), "{profile}");
    }
}
