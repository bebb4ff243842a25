//! Changes a job through its PRD.
//!
//! A new text is checked as a new task is, and replaces the file only if it passes and nobody else
//! has changed the file meanwhile. A job never leaves its project, where its number, its branch
//! and its dependents are.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};

use crate::config::Config;
use crate::exec::editor;
use crate::intake::create::place::{Place, real_directory};
use crate::intake::create::{self, links, lint, locate, mark_as_read, place_of, stamp_of};
use crate::job::{Job, Status};
use crate::policy::lifecycle::{Input, Request, refuse};
use crate::prd::{self, Spec};
use crate::store::{Store, file};
use crate::util::error::{hint_of, misuse, refusal, warn};
use crate::util::text::shell_word;

pub enum Change {
    /// Keys of the front matter, and their values as they would be written there.
    Set(Vec<(String, String)>),
    Replace(Vec<u8>),
    InEditor,
}

pub fn edit(store: &Store, config: &Config, job: &Job, change: &Change) -> Result<Job> {
    let job = &editable(store, job)?;
    let project = store.project(job.project());
    let (path, stamp) = match locate(&project, job)? {
        Some((path, stamp)) => (path, Some(stamp)),
        None if matches!(change, Change::Replace(_)) => (project.prd_file(&job.slug), None),
        None => return Err(no_file(job)),
    };
    let old = if stamp.is_some() { create::read_bounded(&path)? } else { Vec::new() };
    let save = |new: &[u8]| {
        let spec = prd::parse(new)?.spec;
        let before = prd::parse(&old).ok().map(|old| old.spec);
        check_runnable(job, &spec, before.as_ref())?;
        // With `base` taken out of the file, it is the branch that is checked out, as at creation.
        let had_base = before.is_some_and(|before| before.base.is_some());
        let place = place_of(job, &spec, job.base.as_deref().filter(|_| !had_base))?;

        let txn = store.lock()?;
        let mut job = editable(&txn, job)?;
        if stamp_of(&path)? != stamp {
            return Err(refusal("its PRD was changed by someone else meanwhile", "edit it again"));
        }
        let had = job.depends_on.clone();
        create::apply(&spec, &mut job);
        place.apply(&mut job);
        if job.depends_on != had {
            links::check(store, &job)?;
        }
        file::write(&path, new)?;
        mark_as_read(&mut job, path.clone(), stamp_of(&path)?)?;
        // The next claim takes the gate, the files and the artifacts from the PRD again.
        job.gate = None;
        txn.save(&job)?;
        drop(txn);
        lint::warn_about(&job, &prd::decode(new)?, config);
        Ok(job)
    };
    let save = |new: &[u8]| save(new).with_context(|| format!("{} is unchanged", job.slug));
    match change {
        Change::Set(pairs) => save(&with_pairs(&old, pairs)?),
        Change::Replace(new) => save(new),
        Change::InEditor => {
            // The editor works on a copy, so that a tick never sees a half-made edit. The copy is
            // in the store, where not even a reboot loses it.
            let draft = draft_file(store, job);
            file::write(&draft, &old)?;
            let saved = run_editor(&draft).and_then(|new| save(&new));
            let is_edited = || create::read_bounded(&draft).map_or(draft.exists(), |it| it != old);
            match saved {
                Err(error) if is_edited() => Err(kept(&error, job, &draft)),
                _ => file::remove(&draft).and(saved),
            }
        }
    }
}

/// A missing persona or agent is refused only if the edit introduces it. An imported job may
/// already name one.
fn check_runnable(job: &Job, spec: &Spec, old: Option<&Spec>) -> Result<()> {
    let mut spec = spec.clone();
    if old.is_some_and(|old| old.agent == spec.agent) {
        spec.agent = None;
    }
    if let Some(name) = job.agent_type.as_ref().filter(|_| spec.agent_type == job.agent_type)
        && create::find_persona(job.project(), name)?.is_none()
    {
        warn(format_args!("there is no persona `{name}`, so {} will run without it", job.slug));
        spec.agent_type = None;
    }
    create::check_runnable(&spec, job.project())
}

/// The job's live row, if it may be edited now.
fn editable(store: &Store, job: &Job) -> Result<Job> {
    let archived = || refuse(job, "is archived", "bring it back with `sm retry JOB`");
    let job = store.job(&job.id())?.ok_or_else(archived)?;
    if job.status.is_active() {
        let what = format!("is {}, and cannot be edited", job.status);
        return Err(refuse(&job, &what, "wait for it, or stop it with `sm cancel JOB`"));
    }
    Ok(job)
}

fn with_pairs(old: &[u8], pairs: &[(String, String)]) -> Result<Vec<u8>> {
    let mut text = prd::decode(old)?;
    for (key, value) in pairs {
        // On a command line a relative path starts from here, and in the file from the project.
        let cwd = (key == "cwd" && !value.is_empty()).then(|| real_directory(Path::new(value)));
        let cwd = cwd.transpose()?;
        text = prd::write::set(&text, key, cwd.as_deref().and_then(Path::to_str).unwrap_or(value))?;
    }
    let mark = if old.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" };
    Ok([mark, &text].concat().into_bytes())
}

fn kept(error: &Error, job: &Job, draft: &Path) -> Error {
    let draft = draft.to_string_lossy();
    let draft = shell_word(&draft);
    let slug = shell_word(job.slug.as_str());
    let first = hint_of(error).map(|hint| format!("{hint}\n      ")).unwrap_or_default();
    let next = format!("once it is right, run `sm queue edit {slug} --from {draft}`");
    refusal(format!("{error:#}"), format!("{first}your edit is kept; {next}"))
}

fn no_file(job: &Job) -> Error {
    refuse(job, "has no PRD", "give it one with `sm queue edit JOB --from FILE`")
}

/// A quarantined job's file, which has been found fit to run.
pub struct Adoptable {
    path: PathBuf,
    stamp: String,
    bytes: Vec<u8>,
    spec: Spec,
    place: Place,
}

/// Fails as [`adopt`] would, and changes nothing.
pub fn check_adopt(store: &Store, job: &Job) -> Result<Adoptable> {
    if job.status != Status::Quarantined {
        let hint = "only a quarantined job is adopted; see `sm show JOB`";
        return Err(refuse(job, &format!("is {}", job.status), hint));
    }
    let (path, stamp) = locate(&store.project(job.project()), job)?.ok_or_else(|| no_file(job))?;
    let bytes = create::read_bounded(&path)?;
    let named = || path.display().to_string();
    let spec = prd::parse(&bytes).with_context(named)?.spec;
    check_runnable(job, &spec, Some(&spec)).with_context(named)?;
    let place = place_of(job, &spec, job.base.as_deref()).with_context(named)?;
    Ok(Adoptable { path, stamp, bytes, spec, place })
}

/// Lets a quarantined job run, as its file now is.
pub fn adopt(store: &Store, config: &Config, job: &Job) -> Result<Job> {
    let Adoptable { path, stamp, bytes, spec, place } = check_adopt(store, job)?;
    let txn = store.lock()?;
    let mut job = txn.existing(&job.id())?;
    if job.status != Status::Quarantined || stamp_of(&path)?.as_ref() != Some(&stamp) {
        return Err(refuse(&job, "changed meanwhile", "look at it, then adopt it again"));
    }
    create::apply(&spec, &mut job);
    place.apply(&mut job);
    mark_as_read(&mut job, path, Some(stamp))?;
    txn.advance(&mut job, Input::Person(Request::Adopt))?;
    drop(txn);
    lint::warn_about(&job, &prd::decode(&bytes)?, config);
    Ok(job)
}

/// A new name for a file that a person writes about `job`.
pub fn draft_file(store: &Store, job: &Job) -> PathBuf {
    let unique = uuid::Uuid::new_v4().as_fields().0;
    store.project(job.project()).path.join(format!("edits/{}.{unique:08x}.md", job.slug))
}

/// Runs the editor, and returns the file's contents afterwards.
fn run_editor(path: &Path) -> Result<Vec<u8>> {
    let editor = editor::chosen().or_else(|| io::stderr().is_terminal().then(|| "vi".into()));
    let hint = "set EDITOR, or use --set KEY=VALUE";
    editor::open(&editor.ok_or_else(|| misuse("there is no editor to run", hint))?, path)?;
    create::read_bounded(path)
}
