//! The step of `Publish`: runs the project's `publish` command, outside the sandbox.

use std::path::Path;

use super::Run;
use crate::exec::env::RunEnv;
use crate::job::{Cleared, CommandFailure, Room, StepResult};
use crate::policy::lifecycle::StepOutcome;
use crate::repo::Base;
use crate::repo::publish_checkout::PublishCheckout;
use crate::repo::room::clean;
use crate::repo::shell::Shell;
use crate::util::text;

pub fn publish(run: &Run, room: &Room, cleared: &Cleared) -> StepResult<StepOutcome> {
    let tree = run.worktree(room);
    let base = Base::known(&run.repo, run.job())?;
    let (branch, tip) = (tree.branch(), &cleared.candidate().tip);
    let title = text::subject(run.job().title());
    let ours = [("SM_BRANCH", &*branch), ("SM_BASE", &base.name), ("SM_TITLE", &title)];
    // A team's command is likely to name a script of the project's, which the job may have changed.
    let red = if run.config.projects.is_shared(run.job().project(), "publish") {
        let checkout = PublishCheckout::create(&tree, run.dir.path.join("publish"), &base, tip)?;
        // The room's variables would put its programs on PATH.
        let env = RunEnv { room: Vec::new(), ..run.env.clone() };
        run_command(run, &env, &checkout.top, &ours, checkout.git_settings()?)?
    } else {
        tree.enter()?;
        let red = run_command(run, &run.env, tree.top(), &ours, hidden_logins(run)?)?;
        clean::restore(&tree, room, tip)?;
        red
    };
    Ok(StepOutcome::Ran(red))
}

/// The settings that give back the logins which the room's config leaves out.
fn hidden_logins(run: &Run) -> anyhow::Result<Vec<(String, String)>> {
    let config = run.repo.config()?;
    let hidden = config.logins().filter(|_| run.job().work.grants.hides_logins);
    let settings = hidden.filter_map(|entry| match entry.without_login() {
        Some(bare) => Some((format!("url.{}.insteadOf", entry.value.as_ref()?), bare.value?)),
        None => Some((entry.key.clone(), entry.value.clone()?)),
    });
    Ok(settings.collect())
}

/// Any git that the command starts has `git_settings`, and the person's hooks rather than the job's.
fn run_command(
    run: &Run,
    env: &RunEnv,
    cwd: &Path,
    variables: &[(&str, &str)],
    mut git_settings: Vec<(String, String)>,
) -> StepResult<Option<CommandFailure>> {
    git_settings.push(("core.hooksPath".into(), run.repo.hooks_dir()?.display().to_string()));
    let mut for_git = vec![("GIT_CONFIG_COUNT".to_owned(), git_settings.len().to_string())];
    for (number, (key, value)) in git_settings.into_iter().enumerate() {
        for_git.push((format!("GIT_CONFIG_KEY_{number}"), key));
        for_git.push((format!("GIT_CONFIG_VALUE_{number}"), value));
    }
    let for_git = for_git.iter().map(|(name, value)| (&**name, &**value));
    let variables = Vec::from_iter(variables.iter().copied().chain(for_git));
    let command = run.settings().publish;
    run.with_shell(|shell| Shell { env, ..*shell }.program("publish", command, cwd, &variables))
}
