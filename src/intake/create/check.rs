//! Refuses a task whose job could not run.

use std::path::Path;

use anyhow::Result;

use super::read::find_persona;
use crate::base::error::refusal;
use crate::prd::Spec;

pub fn check_title(spec: &Spec) -> Result<()> {
    if spec.title.is_empty() {
        return Err(refusal("the task has no title", "give it a `title`"));
    }
    Ok(())
}

/// Refuses a spec whose job could not run at all.
pub fn check_runnable(spec: &Spec, project: &Path) -> Result<()> {
    check_title(spec)?;
    for (key, word) in [("base", &spec.base), ("model", &spec.model), ("effort", &spec.effort)] {
        if let Some(word) = word.as_ref().filter(|word| word.starts_with('-') || word.contains(' '))
        {
            return Err(refusal(
                format!("`{word}` cannot be a {key}"),
                "give one name, such as main, opus or high",
            ));
        }
    }
    if spec.is_artifact() && spec.artifact_paths.is_empty() {
        let hint = "list the files that the job must write in artifactPaths";
        return Err(refusal("the deliverable is an artifact, but none is named", hint));
    }
    match &spec.agent_type {
        Some(name) if find_persona(project, name)?.is_none() => Err(refusal(
            format!("there is no persona `{name}`"),
            format!("write .claude/agents/{name}.md in the project or in your home directory"),
        )),
        _ => Ok(()),
    }
}
