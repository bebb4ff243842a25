//! Finds the rows and PRDs to import from a path.
//!
//! claude-code-session-manager keeps a project's queue in `session-manager-operations/scheduler/`:
//! `state/queue.json`, `state/history.jsonl`, and PRDs in `prds/` and `epics/*/prds/`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{Value, json};

use super::row::{self, ImportedJob, PlaceCache};
use crate::config::expand_home;
use crate::intake::create::read_bounded;
use crate::store::names_in;
use crate::util::error::{or_report, refusal, report};
use crate::util::stream::{self, Object, Record};

const SCHEDULER: &str = "session-manager-operations/scheduler";

/// PRD files by slug.
type Prds = BTreeMap<String, PathBuf>;

/// Reads every source before anything is written.
pub fn read(sources: &[PathBuf]) -> Result<Vec<ImportedJob>> {
    let mut reader = Reader::default();
    let mut loose = Vec::new();
    for source in sources {
        if source == Path::new("-") {
            let records = stream::read_stdin("job rows", "sm queue import - <queue.json")?;
            reader.rows(records, Path::new("stdin"), &std::env::current_dir()?)?;
            continue;
        }
        let path =
            source.canonicalize().with_context(|| format!("cannot read {}", source.display()))?;
        if path.is_dir() {
            loose.extend(reader.directory(&path)?);
        } else if let Some(slug) = prd_slug(&path) {
            loose.push((slug, path));
        } else {
            reader.file(&path)?;
        }
    }
    // A PRD becomes a job of its own only if no imported row refers to it.
    let mut rows: HashSet<_> = reader.arrivals.iter().map(|arrival| arrival.job.id()).collect();
    for (slug, path) in loose {
        let Value::Object(object) = json!({"slug": slug, "status": "pending"}) else { continue };
        if reader.used.contains(&path) {
            continue;
        }
        let arrival = reader.foreign(object, Some(&path), &path);
        let arrival = or_report(arrival.with_context(|| path.display().to_string()));
        reader.arrivals.extend(arrival.filter(|arrival| rows.insert(arrival.job.id())));
    }
    Ok(reader.arrivals)
}

#[derive(Default)]
struct Reader {
    arrivals: Vec<ImportedJob>,
    places: PlaceCache,
    /// By scheduler directory.
    prds: HashMap<PathBuf, Prds>,
    /// The PRDs that belong to an imported row.
    used: HashSet<PathBuf>,
}

impl Reader {
    /// Reads a project, its scheduler directory, or a folder of PRDs. Returns the PRDs that are
    /// queued there.
    fn directory(&mut self, path: &Path) -> Result<Prds> {
        let scheduler = Some(path.join(SCHEDULER)).filter(|inner| inner.is_dir());
        let scheduler = scheduler.as_deref().unwrap_or(path);
        let names = ["state/history.jsonl", "history.jsonl", "state/queue.json", "queue.json"];
        let files: Vec<_> =
            names.iter().map(|name| scheduler.join(name)).filter(|file| file.is_file()).collect();
        files.iter().try_for_each(|file| self.file(file))?;
        let mut prds = prds_under(scheduler, &["prds"])?;
        // Don't treat the markdown files at the top of a repository as PRDs.
        if files.is_empty() && prds.is_empty() && !path.join(".git").exists() {
            prds = prds_in(scheduler)?;
        }
        if files.is_empty() && prds.is_empty() {
            return Err(refusal(
                format!("{} holds no queue.json, history.jsonl or PRDs", path.display()),
                format!("name a backup file, or a project that has {SCHEDULER}/"),
            ));
        }
        Ok(prds)
    }

    fn file(&mut self, path: &Path) -> Result<()> {
        let name = || path.display().to_string();
        let input = BufReader::new(File::open(path).with_context(name)?);
        let is_appended = is_history(path) && path.extension().is_none_or(|kind| kind != "json");
        let records = if is_appended { lines(input, path) } else { stream::read(input) };
        let directory = path.parent().unwrap_or(path);
        let scheduler = directory.parent().filter(|_| directory.ends_with("state"));
        self.rows(records.with_context(name)?, path, scheduler.unwrap_or(directory))
    }

    fn rows(&mut self, records: Vec<Record>, file: &Path, scheduler: &Path) -> Result<()> {
        let from_history = is_history(file);
        for Record { line, object } in records {
            // claude-code-session-manager also writes notes to its history, which have no status.
            if from_history && object.get("status").is_none_or(Value::is_null) {
                continue;
            }
            let arrival = if row::is_ours(&object) {
                row::restore(object, from_history)
            } else {
                let prd = self.prd_of(&object, scheduler)?;
                self.foreign(object, prd.as_deref(), scheduler)
                    .map(|it| ImportedJob { from_history, ..it })
            };
            let arrival = arrival.with_context(|| format!("{}, line {line}", file.display()));
            self.arrivals.extend(or_report(arrival));
        }
        Ok(())
    }

    /// A row's PRD is in its own project, or else beside the file that holds the row.
    fn prd_of(&mut self, row: &Object, scheduler: &Path) -> Result<Option<PathBuf>> {
        let text = |key| row.get(key).and_then(Value::as_str);
        let own = text("cwd").map(|cwd| expand_home(Path::new(cwd)).join(SCHEDULER));
        for directory in own.into_iter().chain([scheduler.to_owned()]) {
            if !self.prds.contains_key(&directory) {
                let prds = prds_under(&directory, &["prds-archived", "prds"])?;
                self.prds.insert(directory.clone(), prds);
            }
            if let Some(path) = text("slug").and_then(|slug| self.prds[&directory].get(slug)) {
                return Ok(Some(path.clone()));
            }
        }
        Ok(None)
    }

    fn foreign(&mut self, row: Object, prd: Option<&Path>, found_in: &Path) -> Result<ImportedJob> {
        let text = prd.map(read_bounded).transpose()?;
        self.used.extend(prd.and_then(|path| path.canonicalize().ok()));
        let enclosing = found_in.ancestors().find(|directory| directory.ends_with(SCHEDULER));
        let default_cwd = match enclosing.and_then(|scheduler| scheduler.ancestors().nth(2)) {
            Some(project) => project.to_owned(),
            None => std::env::current_dir()?,
        };
        row::convert(row, text, &default_cwd, &mut self.places)
    }
}

fn is_history(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains("history"))
}

/// Reads a history file line by line, so that one torn line does not lose the others.
fn lines(input: impl BufRead, path: &Path) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for (bytes, line) in input.split(b'\n').zip(1..) {
        match stream::read(&bytes?[..]) {
            Ok(read) => records.extend(read.into_iter().map(|record| Record { line, ..record })),
            Err(_) => report(&refusal(
                format!("{}, line {line} is not JSON", path.display()),
                "the other lines were read; repair this one and import again, if it matters",
            )),
        }
    }
    Ok(records)
}

/// The PRDs in `folders` of a scheduler directory and of each of its epics. A later folder wins.
fn prds_under(scheduler: &Path, folders: &[&str]) -> Result<Prds> {
    let epics = scheduler.join("epics");
    let mut parents = vec![scheduler.to_owned()];
    if epics.is_dir() {
        parents.extend(names_in(&epics)?.iter().map(|epic| epics.join(epic)));
    }
    let all = folders.iter().flat_map(|folder| parents.iter().map(move |it| it.join(folder)));
    all.filter(|it| it.is_dir()).map(|it| prds_in(&it)).flatten_ok().collect()
}

fn prds_in(directory: &Path) -> Result<Prds> {
    let paths = names_in(directory)?.into_iter().map(|name| directory.join(name));
    Ok(paths.filter_map(|path| Some((prd_slug(&path)?, path))).collect())
}

fn prd_slug(path: &Path) -> Option<String> {
    let stem = path.file_name()?.to_str()?.strip_suffix(".md")?;
    (path.is_file() && !stem.eq_ignore_ascii_case("readme")).then(|| stem.to_owned())
}
