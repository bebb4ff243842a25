//! `sm-kg`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::civil::Date;
use serde_json::json;

use super::shared::Tool;
use crate::config::Config;
use crate::kg::{self, Format, Item, Journal, Overview, Period, View};
use crate::repo::Checkout;
use crate::store::Store;
use crate::util::error::{misuse, or_report, refusal, say, warn};
use crate::util::stream;
use crate::util::time::{Time, parse_duration, zone};

/// Look at and question the graphs of your prompts and jobs
///
/// A project's graph holds its jobs, and the prompts that `sm-kg-ingest` has read. The subcommands use the graph
/// of the current directory's project, or of --cwd, and print JSON lines unless they say otherwise.
#[derive(clap::Parser)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print each graph's project and totals
    List,
    /// Print a graph, as data or as a picture
    Show {
        #[command(flatten)]
        project: ProjectArg,
        /// How to write it
        #[arg(long, default_value = "json")]
        format: Format,
        /// Show the top N nodes [default: all as JSON, 300 in HTML, 100 in DOT, 50 in Mermaid]
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Print a graph's nodes, best first by recency, degree and count
    Nodes(ProjectArg),
    /// Print a graph's edges, heaviest first
    Edges(ProjectArg),
    /// Print the nodes, then the dated prompts, that hold every word
    Search {
        /// Matched in any case, also as parts of words
        #[arg(required = true)]
        words: Vec<String>,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        dates: Dates,
    },
    /// Print what to know before working somewhere, best first, as text
    ///
    /// That is earlier jobs and what went wrong in them, what you asked for, and the files that change
    /// along with these. It uses no model.
    Context {
        /// Files, folders or words
        #[arg(required = true, value_name = "PATH|TEXT", value_hint = clap::ValueHint::AnyPath)]
        subject: Vec<String>,
        #[command(flatten)]
        project: ProjectArg,
        /// Leave out what would make the output longer than this
        #[arg(long, value_name = "N", default_value_t = kg::MAX_BYTES)]
        max_bytes: usize,
        /// Print a JSON line for each job, prompt and file
        #[arg(long)]
        json: bool,
    },
    /// Answer a question, as text that cites dated prompts
    ///
    /// With `extractor = "lexical"` in the config, or when the model can't be reached, it prints the
    /// matching prompts alone.
    Ask {
        /// The question, in quotes or not
        #[arg(required = true)]
        question: Vec<String>,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        dates: Dates,
        /// Print {answer, prompts} instead of text
        #[arg(long)]
        json: bool,
    },
    /// Delete a graph and its copy of the prompts
    ///
    /// Logs and jobs are left alone. After --all-projects, the next ingest reads each from its start.
    Clear(Scope),
    /// Log a prompt; this is Claude Code's UserPromptSubmit hook
    ///
    /// Reads the hook's payload on stdin, prints nothing and exits 0 whatever happens. Headless runs
    /// are not recorded. `sm-setup claude-hook` installs it.
    Record,
}

#[derive(clap::Args)]
struct ProjectArg {
    /// A directory of the project [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Scope {
    #[command(flatten)]
    project: ProjectArg,
    /// Use every project's graph
    #[arg(long, conflicts_with = "cwd")]
    all_projects: bool,
}

#[derive(clap::Args)]
struct Dates {
    /// From this time, local date (2026-01-31) or length of time ago (7d)
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Up to this time, the end of this local date, or this length of time ago
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Take this as the present time
    #[arg(long, value_name = "TIME")]
    now: Option<Time>,
}

impl Tool for Args {
    const NAME: &str = "sm-kg";
    const EXAMPLES: &str = r#"# Start this project's graph with one prompt
jq -nc '{ts: (now | todate), cwd: env.PWD, prompt: "Cache UserCard in Redis"}' | sm-kg-ingest --extractor lexical
# A page to open in a browser
sm-kg show --format html >graph.html
# Where Redis came up this month, in any project
sm-kg search redis --since 30d --all-projects
# What to know before changing a file
sm-kg context README.md "cache the user card"
# An answer that cites your prompts
sm-kg ask "What did I want to cache?""#;
    const EXIT_CODES: [&str; 3] = [
        "Done, even if nothing matched",
        "The project has no graph, or a graph is damaged; the others were still used",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        match self.command {
            Command::List => {
                let journals = kg::all(&Store::open()?)?;
                stream::print_all(journals.iter().filter_map(|one| or_report(Overview::of(one))))
            }
            Command::Show { project, format, limit } => project
                .view(limit.or(format.room()), |view| stream::print_text(view.render(format)?)),
            Command::Nodes(project) => project.view(None, |view| stream::print_all(view.nodes())),
            Command::Edges(project) => project.view(None, |view| stream::print_all(view.edges())),
            Command::Search { words, scope, dates } => {
                let period = dates.period()?;
                kg::search(&scope.journals(&Store::open()?)?, &words.join(" "), period)
            }
            Command::Context { subject, project, max_bytes, json } => {
                let items = project.context(&subject)?;
                if items.is_empty() {
                    say("nothing is known of that; try a folder, or other words");
                }
                let as_json = |item: &Item| format!("{}\n", json!(item));
                stream::print_text(match json {
                    true => kg::within(&items, max_bytes, as_json),
                    false => kg::within(&items, max_bytes, Item::text),
                })
            }
            Command::Ask { question, scope, dates, json } => {
                let period = dates.period()?;
                let store = Store::open()?;
                let config = Config::load()?;
                let journals = scope.journals(&store)?;
                let question = question.join(" ");
                let answer = kg::ask(&store, &config, &journals, &question, period, dates.now())?;
                if answer.is_empty() {
                    say("no prompt matches; try other words, other dates or --all-projects");
                }
                match json {
                    true => stream::print(&answer),
                    false => stream::print_text(answer.for_people(scope.all_projects)),
                }
            }
            Command::Clear(scope) => {
                let store = Store::open()?;
                let journals = match scope.all_projects {
                    true => kg::clear_all(&store)?,
                    false => {
                        let journal = scope.project.journal(&store)?;
                        kg::clear(&store, &journal)?;
                        vec![journal]
                    }
                };
                stream::print_all(
                    journals.iter().map(|one| json!({"cwd": one.cwd, "cleared": true})),
                )
            }
            Command::Record if io::stdin().is_terminal() => Err(misuse(
                "record expects a UserPromptSubmit payload on stdin",
                "`sm-setup claude-hook` makes Claude Code send one with each prompt",
            )),
            Command::Record => {
                if let Err(error) = kg::record(io::stdin().lock()) {
                    warn(format!("the prompt was not recorded: {error:#}"));
                }
                Ok(())
            }
        }
    }
}

impl ProjectArg {
    fn journal(&self, store: &Store) -> Result<Journal> {
        let root = kg::project(self.cwd.as_deref().unwrap_or(".".as_ref()));
        let journal = Journal::of(store, &root);
        if journal.path.exists() || journal.graph_file.exists() || store.knows(&root) {
            return Ok(journal);
        }
        Err(refusal(
            format!("there is no graph for {}", root.display()),
            "`sm-kg list` shows the graphs, and `sm-kg-ingest` builds them",
        ))
    }

    fn context(&self, subject: &[String]) -> Result<Vec<Item>> {
        let store = Store::open()?;
        if !store.exists() {
            store.create()?;
        }
        let dir = self.cwd.as_deref().unwrap_or(".".as_ref());
        let dir = dir.canonicalize().or_else(|_| std::path::absolute(dir))?;
        let checkout = Checkout::of(&dir)?;
        let subdir = checkout.as_ref().and_then(|checkout| dir.strip_prefix(&checkout.top).ok());
        let query = kg::Query {
            project: checkout.as_ref().map_or(&dir, |checkout| &checkout.project),
            subdir: subdir.unwrap_or(Path::new("")),
            paths: Vec::new(),
            texts: subject.iter().map(String::as_str).collect(),
            details: "",
            asker: None,
        };
        kg::context(&store, &query, true)
    }

    fn view(&self, limit: Option<usize>, print: impl FnOnce(View) -> Result<()>) -> Result<()> {
        print(View::top(&kg::load(&self.journal(&Store::open()?)?)?, limit))
    }
}

impl Scope {
    fn journals(&self, store: &Store) -> Result<Vec<Journal>> {
        if self.all_projects { kg::all(store) } else { Ok(vec![self.project.journal(store)?]) }
    }
}

impl Dates {
    fn now(&self) -> Time {
        self.now.unwrap_or_else(Time::now)
    }

    fn period(&self) -> Result<Period> {
        use jiff::civil::Time as Clock;
        let read = |when: &String, on_a_date: Clock| {
            let local = || {
                // A date's parser would also take the start of a whole time.
                let date: Date = when.parse().ok().filter(|_| !when.contains(':'))?;
                zone().to_timestamp(date.to_datetime(on_a_date)).ok().map(Time)
            };
            let ago = || parse_duration(when).ok().map(|length| self.now().minus(length));
            when.parse().ok().or_else(local).or_else(ago).ok_or_else(|| {
                let hint = "write it as 2026-01-31, 2026-01-31T22:00:00Z or 7d";
                misuse(format!("`{when}` is not a date, a time or a length of time"), hint)
            })
        };
        Ok(Period {
            since: self.since.as_ref().map(|when| read(when, Clock::MIN)).transpose()?,
            until: self.until.as_ref().map(|when| read(when, Clock::MAX)).transpose()?,
        })
    }
}
