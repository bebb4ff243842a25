//! Edits the text of the user's config.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use crate::config::expand_home;

/// Sets one of a project's keys in the config's text, preserving the user's comments and layout.
pub fn set_for_project(
    document: &mut DocumentMut,
    project: &Path,
    name: &str,
    value: impl Into<Value>,
) -> Result<()> {
    let projects = parent_table(document, "projects")?;
    let names_it =
        |key: &str| expand_home(Path::new(key)).canonicalize().is_ok_and(|p| p == project);
    let known = projects.iter().map(|(key, _)| key).find(|key| names_it(key));
    let key = known.or(project.to_str()).context("the project's path is not UTF-8")?.to_owned();
    if !projects.contains_key(&key) {
        projects.insert(&key, toml_edit::table());
    }
    let own = projects.get_mut(&key).and_then(Item::as_table_like_mut);
    let own = own.context("a project's settings are not a table")?;
    own.insert(name, toml_edit::value(value));
    Ok(())
}

/// The table of tables called `name`. If it is new, it gets no heading of its own.
pub fn parent_table<'a>(
    document: &'a mut DocumentMut,
    name: &str,
) -> Result<&'a mut dyn TableLike> {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let table = document.entry(name).or_insert(Item::Table(implicit)).as_table_like_mut();
    table.with_context(|| format!("`{name}` is not a table"))
}

#[cfg(test)]
mod tests {
    use toml_edit::Array;

    use super::*;
    use crate::config::Config;

    #[test]
    fn setting_a_gate_keeps_the_rest_of_any_layout() {
        let sources = [
            "",
            "# mine\n[schedule]\nslots = 1 # one\n",
            "projects = { '/a' = { land = 'review' } }\n",
            "projects.'/a'.land = 'review'\n",
            "[projects.'/'] # root\nland = 'review'\ngate = ['old']\n",
        ];
        let gate = ["echo \"it's\"".to_owned()];
        for source in sources {
            let mut document = source.parse().unwrap();
            set_for_project(&mut document, Path::new("/"), "gate", Array::from_iter(&gate))
                .unwrap();
            let changed = document.to_string();
            assert_eq!(Config::parse(&changed).unwrap().project(Path::new("/")).gate, gate);
            for kept in ["# mine", "# one", "# root", "land = 'review'"] {
                assert_eq!(changed.contains(kept), source.contains(kept), "{changed}");
            }
        }
    }
}
