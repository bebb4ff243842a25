//! Reading git's config, and writing a config file.

use std::path::Path;

use anyhow::Result;

use super::Repo;

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// As git prints it: the section and the name are in lower case.
    pub key: String,
    /// A key with no value is true.
    pub value: Option<String>,
}

impl Setting {
    pub fn new(key: &str, value: impl Into<String>) -> Setting {
        Setting { key: key.into(), value: Some(value.into()) }
    }

    fn parse(entry: &str) -> Setting {
        match entry.split_once('\n') {
            Some((key, value)) => Setting::new(key, value),
            None => Setting { key: entry.into(), value: None },
        }
    }

    pub fn section(&self) -> &str {
        self.key.split('.').next().unwrap_or_default()
    }

    /// Its lines in a config file.
    pub fn text(&self) -> String {
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
        };
        let (path, name) = self.key.rsplit_once('.').unwrap_or_default();
        let header = match path.split_once('.') {
            Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
            None => path.to_owned(),
        };
        let value = self.value.as_deref().map(|value| format!(" = {}", quoted(value)));
        format!("[{header}]\n\t{name}{}\n", value.unwrap_or_default())
    }
}

/// Every setting that is in force in a repository, in order, each after the name of its scope.
pub fn in_force(git: &Repo) -> Result<Vec<(String, Setting)>> {
    let list = git.run(["config", "--list", "--show-scope", "-z"])?;
    let fields: Vec<&str> = list.split_terminator('\0').collect();
    let pairs = fields.as_chunks().0.iter();
    Ok(pairs.map(|[scope, entry]| ((*scope).to_owned(), Setting::parse(entry))).collect())
}

/// The settings of one file, with none that it includes. One that can't be read has none.
pub fn in_file(git: &Repo, path: &Path) -> Result<Vec<Setting>> {
    let list = git.try_run([
        "config".as_ref(),
        "-z".as_ref(),
        "--list".as_ref(),
        "--file".as_ref(),
        path,
    ])?;
    Ok(list.text().split_terminator('\0').map(Setting::parse).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_reads_back_what_was_written() {
        let settings = [
            Setting::new("url.https://a.b/\"c\"\\.insteadof", " a\t\"b\" \\ #c\n[core]\n;d "),
            Setting::new("user.name", ""),
            Setting { key: "core.flag".into(), value: None },
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, settings.iter().map(Setting::text).collect::<String>()).unwrap();
        assert_eq!(in_file(&Repo::new("/"), file.path()).unwrap(), settings);
    }
}
