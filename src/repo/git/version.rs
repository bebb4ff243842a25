//! The oldest git that we work with.

use anyhow::Result;

use super::Repo;
use crate::util::error::refusal;

/// It brought `rebase --no-update-refs`.
const OLDEST: (u32, u32) = (2, 38);

/// What git says its version is, unless that is too old.
pub fn check_version(git: &Repo) -> Result<String> {
    let said = git.run(["--version"])?;
    if is_too_old(&said) {
        let oldest = format!("git {}.{} or later", OLDEST.0, OLDEST.1);
        return Err(refusal(
            format!("{said} is too old: sm-tools needs {oldest}"),
            format!("install {oldest}, and put it first on PATH"),
        ));
    }
    Ok(said)
}

fn is_too_old(said: &str) -> bool {
    let mut numbers = said.split([' ', '.']).filter_map(|word| word.parse().ok());
    numbers.next().zip(numbers.next()).is_some_and(|version| version < OLDEST)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        for old in ["1.8.3.1", "2.9.5", "2.37.1 (Apple Git-137.1)"] {
            assert!(is_too_old(&format!("git version {old}")), "{old}");
        }
        for new in ["2.38.0", "2.38.0.rc1", "2.100.1", "3.0.0", "unknown"] {
            assert!(!is_too_old(&format!("git version {new}")), "{new}");
        }
    }
}
