//! `sm-prd-create`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::complete::{JobNames, job_names};
use super::shared::Tool;
use crate::config::Config;
use crate::intake::create::{self, Options, Plan, Task};
use crate::intake::plans;
use crate::job::{Gate, Job, Row};
use crate::prd::{self, Spec};
use crate::report;
use crate::store::Store;
use crate::util::error::{self, misuse, or_report, refusal};
use crate::util::stream::{self, Record};
use crate::util::text;

/// Queue a task
///
/// The task is given by a title and flags, by markdown files (--from), or as JSON specs on stdin.
/// Several specs make a plan, in which each may depend on those before it; all are checked before
/// any is written. Prints each job's row, with `created`; on a terminal, a line for each. Nothing
/// starts until the next tick.
///
/// A spec needs only `title`. Its other keys are cwd, base, goal, acceptanceCriteria, files,
/// implementationNotes, outOfScope, gate, dependsOn, parallelGroup, quietMachine, estimateMinutes,
/// tag, agent, agentType, model, effort, deliverable, artifactPaths, changesTests, report, isFixPlan, slug,
/// key, draft, sourcePromptId, sourceTabId, createdVia and issuedAt. A flag replaces that key in every
/// spec or file.
#[derive(clap::Parser)]
pub struct Args {
    /// What to do, in a line
    title: Option<String>,
    /// Take a task from each of these markdown files, or from each in a folder; `-` is stdin
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["goal", "criteria", "files", "notes", "out_of_scope"])]
    from: Vec<PathBuf>,
    /// A command that must pass before the work lands; repeat it for more. `none` lands unverified
    #[arg(long, value_name = "COMMAND")]
    gate: Vec<String>,
    /// What to do, in full
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    goal: Option<String>,
    /// An acceptance criterion; repeat it for more
    #[arg(long = "criterion", value_name = "TEXT", allow_hyphen_values = true)]
    criteria: Vec<String>,
    /// A file that the work should touch; repeat it for more
    #[arg(long = "file", value_name = "PATH", value_hint = clap::ValueHint::FilePath)]
    files: Vec<String>,
    /// Implementation notes
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    notes: Option<String>,
    /// Something to leave alone; repeat it for more
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    out_of_scope: Vec<String>,
    /// A file that the job must write, instead of commits; repeat it for more
    #[arg(long = "artifact", value_name = "PATH")]
    artifacts: Vec<String>,
    /// Where the agent works [default: the current directory]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    cwd: Option<PathBuf>,
    /// The branch to land on [default: the project's `base`, or the one that is checked out]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// Wait for a job, given by slug, bare name or number, or in another project as DIR/JOB; `-` reads job rows from stdin
    #[arg(long, value_name = "JOB", value_delimiter = ',')]
    after: Vec<String>,
    /// Make each spec wait for the one before it
    #[arg(long)]
    chain: bool,
    /// Its priority in the project: lower goes first [default: its number]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    parallel_group: Option<i64>,
    /// Run it with no other job beside it
    #[arg(long)]
    quiet_machine: bool,
    /// It is meant to change what existing tests expect
    #[arg(long)]
    changes_tests: bool,
    /// It is to change nothing, and completes with its findings
    #[arg(long)]
    report: bool,
    /// How long it should take
    #[arg(long, value_name = "N")]
    estimate_minutes: Option<u32>,
    /// A label of your own
    #[arg(long)]
    tag: Option<String>,
    /// The agent to run it: the NAME of [agents.NAME] in the config
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A persona under .claude/agents, by its name or its file's
    #[arg(long, value_name = "NAME")]
    agent_type: Option<String>,
    /// The model, instead of the persona's or the configured one
    #[arg(long)]
    model: Option<String>,
    /// The model's effort, such as low or high
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// The job's name, less its number [default: made from the title]
    #[arg(long, value_name = "NAME")]
    slug: Option<String>,
    /// If a job of the project was made with this key, print that job and make none
    #[arg(long)]
    key: Option<String>,
    /// Quarantine the job until `sm-queue adopt`: for text that others wrote
    #[arg(long)]
    draft: bool,
    /// Print the PRD, and queue nothing
    #[arg(long)]
    dry_run: bool,
    /// Print rows as JSON, even on a terminal
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    job: &'a Job,
    created: bool,
}

impl Tool for Args {
    const NAME: &str = "sm-prd-create";
    const STARTS_KEEPERS: bool = false;
    const JOB_NAMES: Option<JobNames> = Some(job_names);
    const EXAMPLES: &str = r#"# Queue a task that lands once its gate passes
sm-prd-create "Add JSON export" --gate 'cargo test'
# Queue one that waits for it
sm-prd-create "Document the export" --after add-json-export --gate 'make docs'
# Queue a plan, each step after the one before
echo '{"title":"Add the model"} {"title":"Add the view"}' | sm-prd-create --chain --gate 'make test'
# Start a file to fill in, and queue it
sm-prd-create "Speed up the import" --gate 'make bench' --dry-run >task.md && sm-prd-create --from task.md"#;
    const EXIT_CODES: [&str; 3] = [
        "Every job was queued, or was there already",
        "A task was refused, and so none was queued; or the store could not be written",
        "Bad usage, or input that isn't JSON",
    ];

    fn run(mut self) -> Result<()> {
        create::refuse_inside_a_job()?;
        self.find_files()?;
        let store = Store::open()?;
        let config = Config::load()?;
        let options = self.options()?;
        let tasks = self.tasks()?;
        if error::has_failed() || tasks.is_empty() {
            return Ok(());
        }
        tasks.iter().try_for_each(|task| task.check_config(&config))?;
        let mut plan = Plan::new(&store, &tasks, &options)?;
        if self.dry_run {
            plan.warn(&store, &config);
            return show(&plan);
        }
        plan.write(&store, &tasks)?;
        plan.warn(&store, &config);
        let steps = plan.steps.iter();
        if !self.json && io::stdout().is_terminal() {
            let jobs: Vec<_> = steps.map(|step| (&step.job, step.text.is_some())).collect();
            return stream::print_text(report::table::created(&jobs));
        }
        stream::print_all(
            steps.map(|step| Printed { job: &step.job, created: step.text.is_some() }),
        )
    }
}

impl Args {
    /// Expands folders in `from`. A later argument that names no file is taken as the title.
    fn find_files(&mut self) -> Result<()> {
        let mut files = Vec::new();
        let given = std::mem::take(&mut self.from);
        for (index, path) in given.iter().enumerate() {
            if path.is_dir() && given[0].is_dir() {
                let inside = create::markdown_files(path)?;
                if inside.is_empty() {
                    let hint = "`sm import` finds the plan in another tool's folder";
                    return Err(refusal(format!("{} has no .md files", path.display()), hint));
                }
                files.extend(inside);
            } else if index == 0 || self.title.is_some() || (path.exists() && !path.is_dir()) {
                files.push(path.clone());
            } else {
                self.title = Some(path.to_string_lossy().into_owned());
            }
        }
        let several = format!("there are {} files", files.len());
        match (&self.title, &self.key) {
            (Some(title), _) if files.len() > 1 => Err(misuse(
                format!(
                    "`{}` is no file, and can't be the title, as {several}",
                    text::clip(title, 60)
                ),
                "correct its path, or give each file its own title",
            )),
            (_, Some(_)) if files.len() > 1 => {
                Err(misuse(format!("--key is for one job, and {several}"), "queue them one by one"))
            }
            _ => {
                self.from = files;
                Ok(())
            }
        }
    }

    fn options(&self) -> Result<Options> {
        let (dashes, after_names): (Vec<_>, _) =
            self.after.iter().cloned().partition(|name| name == "-");
        let mut options =
            Options { draft: self.draft, chain: self.chain, after_names, after_jobs: vec![] };
        if dashes.is_empty() {
            return Ok(options);
        }
        let example = "sm-prd-create First | sm-prd-create Second --after -";
        let has_specs = self.from.is_empty() && self.title.is_none();
        if has_specs || self.from.iter().any(|path| path == Path::new("-")) {
            return Err(misuse(
                "stdin cannot hold both the task and --after's rows",
                format!("try `{example}`"),
            ));
        }
        options.after_jobs = Row::read_stdin(example)?.iter().map(|row| row.job.id()).collect();
        if options.after_jobs.is_empty() {
            // The previous command probably failed, and the job must not run without its
            // dependency.
            return Err(refusal("--after - was given no job", "check the command before this one"));
        }
        Ok(options)
    }

    /// The valid tasks. Each invalid one is reported.
    fn tasks(&self) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        if !self.from.is_empty() {
            for path in &self.from {
                match self.task_from(path, tasks.last()) {
                    Err(error) if error::is_misuse(&error) => return Err(error),
                    task => tasks.extend(or_report(task)),
                }
            }
            return Ok(tasks);
        }
        if self.title.is_some() {
            return Ok(vec![Task::check(self.over(Spec::default()), None, None)?]);
        }
        let example = "sm add \"Add CSV export\" --gate 'cargo test'";
        let records = stream::read_stdin("a title, --from FILE, or task specs", example)?;
        if self.key.is_some() && records.len() > 1 {
            let what = format!("--key is for one job, and there are {} specs", records.len());
            return Err(misuse(what, "give each spec its own `key`"));
        }
        for Record { line, object } in records {
            let task = stream::decode(&object)
                .and_then(|spec| Task::check(self.over(spec), None, tasks.last()));
            tasks.extend(or_report(task.with_context(|| format!("the spec at line {line}"))));
        }
        Ok(tasks)
    }

    fn task_from(&self, path: &Path, before: Option<&Task>) -> Result<Task> {
        let bytes = create::read_bounded(path)?;
        plans::warn_if_a_plan(path, &bytes);
        let check = || {
            let source = prd::decode(&bytes)?;
            let mut spec = self.over(prd::parse(&bytes)?.spec);
            if spec.title.is_empty() && path.extension().is_some() {
                spec.title = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            }
            Task::check(spec, Some(source), before)
        };
        check().with_context(|| path.display().to_string())
    }

    /// Overrides the keys of `spec` with the flags that were given.
    fn over(&self, spec: Spec) -> Spec {
        let list = |flag: &[String], own| if flag.is_empty() { own } else { flag.to_vec() };
        let gate = (!self.gate.is_empty()).then(|| Gate::Commands(self.gate.clone()));
        let deliverable = (!self.artifacts.is_empty()).then(|| "artifact".to_owned());
        Spec {
            title: self.title.clone().unwrap_or(spec.title),
            cwd: self.cwd.clone().or(spec.cwd),
            base: self.base.clone().or(spec.base),
            estimate_minutes: self.estimate_minutes.map(Into::into).or(spec.estimate_minutes),
            parallel_group: self.parallel_group.or(spec.parallel_group),
            changes_tests: self.changes_tests || spec.changes_tests,
            report: self.report || spec.report,
            quiet_machine: self.quiet_machine || spec.quiet_machine,
            tag: self.tag.clone().or(spec.tag),
            agent: self.agent.clone().or(spec.agent),
            agent_type: self.agent_type.clone().or(spec.agent_type),
            model: self.model.clone().or(spec.model),
            effort: self.effort.clone().or(spec.effort),
            gate: gate.or(spec.gate),
            deliverable: deliverable.or(spec.deliverable),
            artifact_paths: list(&self.artifacts, spec.artifact_paths),
            goal: self.goal.clone().or(spec.goal),
            acceptance_criteria: list(&self.criteria, spec.acceptance_criteria),
            files: list(&self.files, spec.files),
            implementation_notes: self.notes.clone().or(spec.implementation_notes),
            out_of_scope: list(&self.out_of_scope, spec.out_of_scope),
            slug: self.slug.clone().or(spec.slug),
            key: self.key.clone().or(spec.key),
            ..spec
        }
    }
}

fn show(plan: &Plan) -> Result<()> {
    for step in &plan.steps {
        match &step.text {
            Some(prd) => stream::print_text(text::printable(prd).as_bytes())?,
            None => error::say(format_args!("{} has that key already", step.job.slug)),
        }
    }
    Ok(())
}
