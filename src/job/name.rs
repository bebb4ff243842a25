//! The names of jobs and runs, which are safe as file names, and of commits and sessions.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use derive_more::{AsRef, Deref, Display};
use serde::{Deserialize, Serialize};

use crate::util::text;
use crate::util::time::Time;

macro_rules! file_name {
    ($name:ident, $what:literal) => {
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(name: String) -> Result<Self, String> {
                check($what, name).map($name)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                name.to_owned().try_into()
            }
        }
    };
}

fn check(what: &str, name: String) -> Result<String, String> {
    let fault = if name.is_empty() {
        "is empty"
    } else if name.len() > 240 {
        "is longer than 240 bytes"
    } else if name.starts_with('.') {
        "starts with a dot"
    } else if name.contains(|c: char| c == '/' || c.is_control()) {
        "holds a slash or a control character"
    } else {
        return Ok(name);
    };
    Err(format!("the {what} `{}` {fault}", text::clip(&name, 60)))
}

/// A job's name within its project: `NN-name`, though rows from elsewhere may have no number.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display,
)]
#[serde(try_from = "String")]
pub struct Slug(String);
file_name!(Slug, "slug");

impl Slug {
    /// Splits `NN-name` into its number, if it has one, and its bare name.
    pub fn split(slug: &str) -> (Option<u64>, &str) {
        let numbered = slug.split_once('-').filter(|(n, _)| n.bytes().all(|b| b.is_ascii_digit()));
        match numbered.and_then(|(number, name)| Some((number.parse().ok()?, name))) {
            Some((number, name)) => (Some(number), name),
            None => (None, slug),
        }
    }

    pub fn number(&self) -> Option<u64> {
        Slug::split(&self.0).0
    }

    pub fn bare(&self) -> &str {
        Slug::split(&self.0).1
    }

    /// Sorts `9-a` before `10-a`.
    pub fn order(&self) -> (u64, &str) {
        (self.number().unwrap_or(u64::MAX), &self.0)
    }

    /// The branch that holds the job's work. If the slug is not a valid ref name, a digest keeps
    /// the branch unique.
    pub fn branch(&self) -> String {
        let allowed = |c: char| c.is_alphanumeric() || "-_".contains(c) || !c.is_ascii();
        if self.0.chars().all(allowed) {
            return format!("sm-job/{self}");
        }
        format!("sm-job/{}-{}", self.0.replace(|c| !allowed(c), "-"), &text::digest(&self.0)[..6])
    }

    /// The folder of the refs that last as long as the job's room does.
    pub fn pins_ref(&self) -> String {
        self.branch().replacen("sm-job/", "refs/sm-room/", 1)
    }

    /// The folder of refs under which the job's work is saved, with no final slash.
    pub fn saves_ref(&self) -> String {
        self.branch().replacen("sm-job/", "refs/sm/", 1)
    }
}

/// A job's identity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobId {
    pub project: PathBuf,
    pub slug: Slug,
}

impl JobId {
    /// The name that a job of `project` uses for this job in `dependsOn`: the slug, or `ROOT/SLUG`
    /// from another project.
    pub fn name_from(&self, project: &Path) -> String {
        match self.project == project {
            true => self.slug.to_string(),
            false => self.project.join(self.slug.as_str()).display().to_string(),
        }
    }

    /// Splits a `dependsOn` name, as written in `project`, into the project that it refers to and
    /// the name there.
    pub fn split<'a>(name: &'a str, project: &'a Path) -> (&'a Path, &'a str) {
        let parts = name.rsplit_once('/').filter(|(root, _)| root.starts_with('/'));
        parts.map_or((project, name), |(root, name)| (Path::new(root), name))
    }
}

/// Names a run and its directory. Ours sort by age.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display)]
#[serde(try_from = "String")]
pub struct RunId(String);
file_name!(RunId, "run id");

impl RunId {
    pub fn new(now: Time, random: u32) -> RunId {
        RunId(format!("{}-{random:08x}", now.0.strftime("%Y%m%dT%H%M%S%.3fZ")))
    }
}

/// A commit's full id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, AsRef, Deref, Display)]
#[as_ref(OsStr)]
#[deref(forward)]
pub struct Commit(String);

impl Commit {
    pub fn new(id: impl Into<String>) -> Commit {
        Commit(id.into())
    }
}

/// An agent's conversation, which a later launch can resume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, AsRef, Deref, Display)]
#[as_ref(OsStr)]
#[deref(forward)]
pub struct SessionId(String);

impl SessionId {
    pub fn new(id: impl Into<String>) -> SessionId {
        SessionId(id.into())
    }
}

/// The commits after `from`, up to and including `to`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Display)]
#[display("{from}..{to}")]
pub struct Range {
    pub from: Commit,
    pub to: Commit,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slug_cannot_leave_its_directory() {
        for name in ["", "..", "../x", "a/b", "a\nb", "a\0"] {
            assert!(name.parse::<Slug>().is_err(), "{name:?}");
        }
    }

    #[test]
    fn only_a_leading_run_of_digits_is_a_number() {
        assert_eq!(Slug::split("07-2fa-login"), (Some(7), "2fa-login"));
        assert_eq!(Slug::split("2fa-login"), (None, "2fa-login"));
        assert_eq!(Slug::split("-x"), (None, "-x"));
    }

    #[test]
    fn a_slug_that_git_would_refuse_still_gets_a_branch_of_its_own() {
        let branch = |slug: &str| slug.parse::<Slug>().unwrap().branch();
        assert_eq!(branch("01-名前"), "sm-job/01-名前");
        assert!(branch("01-a b.lock").starts_with("sm-job/01-a-b-lock-"));
        assert_ne!(branch("01-a b"), branch("01-a:b"));
    }
}
