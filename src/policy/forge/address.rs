//! Reads a remote's URL. See "GIT URLS" in git-fetch(1).

/// Where a repository is on a forge. It holds no user name or password.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    /// The forge's own address, such as `https://example.org/git`. `None` for an SSH remote.
    pub site: Option<String>,
    /// `OWNER/NAME`.
    pub repository: String,
}

impl Address {
    /// `None` for a path on this machine, and for a URL that names no owner.
    pub fn parse(url: &str) -> Option<Address> {
        let (scheme, authority, path) = match url.split_once("://") {
            Some((scheme, rest)) => {
                rest.split_once('/').map(|(host, path)| (scheme, host, path))?
            }
            None => url
                .split_once(':')
                .filter(|it| !it.0.contains('/'))
                .map(|it| ("ssh", it.0, it.1))?,
        };
        let authority = authority.rsplit('@').next()?.to_lowercase();
        let host = host_of(&authority);
        let path = path.trim_matches('/');
        let mut parts = path.strip_suffix(".git").unwrap_or(path).rsplitn(3, '/');
        let (name, owner) = parts.next().zip(parts.next())?;
        let is_name = |word: &str| {
            word.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
                && !word.trim_matches('.').is_empty()
        };
        let folder = parts.next().map(|folder| format!("/{folder}")).unwrap_or_default();
        let site =
            ["http", "https"].contains(&scheme).then(|| format!("{scheme}://{authority}{folder}"));
        let repository = format!("{owner}/{name}");
        let is_host = !host.is_empty() && !host.starts_with('-');
        (is_host && is_name(owner) && is_name(name)).then(|| Address {
            host: host.into(),
            site,
            repository,
        })
    }
}

/// The host of a URL, or of its authority alone.
pub fn host_of(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split('/').next().unwrap_or_default();
    authority.rsplit_once(':').filter(|it| !it.1.ends_with(']')).map_or(authority, |it| it.0)
}

/// The number of the issue at `link`, if that is one of the repository at `site`.
pub fn issue_number(link: &str, site: &str) -> Option<u64> {
    let (repository, number) = link.rsplit_once("/issues/")?;
    repository.eq_ignore_ascii_case(site).then(|| number.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_gives_its_repository_and_no_password() {
        for (url, host, site) in [
            ("git@github.com:o/r.git", "github.com", None),
            ("ssh://git@Example.org:2222/o/r.git/", "example.org", None),
            ("work:/o/r", "work", None),
            ("https://me:p@ss@example.org/o/r", "example.org", Some("https://example.org")),
            ("http://[::1]:3000/a/b/o/r.git", "[::1]", Some("http://[::1]:3000/a/b")),
        ] {
            let (host, site) = (host.into(), site.map(String::from));
            assert_eq!(Address::parse(url), Some(Address { host, site, repository: "o/r".into() }));
        }
        for url in [
            "/srv/o/r.git",
            "../o/r",
            "./a:o/r",
            "file:///o/r",
            "h:r",
            "h:../r",
            "h:o/r?x",
            "-h:o/r",
        ] {
            assert_eq!(Address::parse(url), None, "{url}");
        }
    }

    #[test]
    fn only_an_issue_of_the_same_repository_has_a_number() {
        let number = |link| issue_number(link, "https://h/o/r");
        assert_eq!(number("https://h/O/r/issues/12"), Some(12));
        for other in ["https://h/fork/r/issues/12", "https://g/o/r/issues/12", "issue#12"] {
            assert_eq!(number(other), None, "{other}");
        }
    }
}
