//! `sm-plan`

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::ProgressBar;

use super::shared::Tool;
use crate::config::Config;
use crate::exec::interrupt;
use crate::intake::create::{read_bounded, refuse_inside_a_job};
use crate::intake::propose::{Goal, PlanningEvent, propose};
use crate::prd;
use crate::report::log::latest_step;
use crate::report::table;
use crate::store::Store;
use crate::util::error::{misuse, or_report, say, warn};
use crate::util::{progress, stream, text};

/// Have an agent split a goal into tasks
///
/// The agent reads a copy of what is committed, and proposes small tasks with files, acceptance
/// criteria, gates and dependencies. What the linter finds is sent back to it, up to limits.attempts
/// answers in all. Prints the specs in an order that sm-prd-create takes, and queues nothing. On a
/// terminal it lists the tasks instead, and saves their specs in a temporary file.
///
/// It doesn't start while the queue is paused or the agent is held, but ignores schedule.hours. It may
/// spend limits.job_usd, which counts towards limits.daily_usd.
#[derive(clap::Parser)]
pub struct Args {
    /// What you want done, in as many words as it takes; `-` is stdin
    goal: String,
    /// Where the jobs will work
    #[arg(long, value_name = "DIR", default_value = ".", value_hint = clap::ValueHint::DirPath)]
    cwd: PathBuf,
    /// The planner: the NAME of an [agents.NAME] in the config [default: that of [agent]]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The planner's model, instead of the configured one
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    model: Option<String>,
}

impl Tool for Args {
    const NAME: &str = "sm-plan";
    const EXAMPLES: &str = r#"# Queue drafts to read and adopt
sm-plan "Let users export their orders" | sm-prd-create --draft
# Keep the plan in a file, to edit first
sm-plan "Move the settings to TOML" >plan.jsonl && sm-prd-create <plan.jsonl"#;
    const EXIT_CODES: [&str; 3] = [
        "The specs were printed",
        "The agent is held, or gave no plan that passes; nothing was printed",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        refuse_inside_a_job()?;
        let text = match &*self.goal {
            "-" => prd::decode(&read_bounded(Path::new("-"))?)?,
            _ => self.goal,
        };
        if text.trim().is_empty() {
            return Err(misuse("the goal is empty", "try `sm plan \"Add CSV export\"`"));
        }
        let store = Store::open()?;
        let config = Config::load()?;
        let goal = Goal {
            text: &text,
            cwd: &self.cwd,
            agent: self.agent.as_deref(),
            model: self.model.as_deref(),
        };
        interrupt::defer()?;
        let spinner = progress::spinner().inspect(|bar| {
            bar.suspend(|| say("an agent is reading the repository; this takes minutes"))
        });
        let proposal = propose(&store, &config, &goal, &|event| show(spinner.as_ref(), event));
        spinner.inspect(ProgressBar::finish_and_clear);
        interrupt::raise_deferred()?;
        let proposal = proposal?;
        proposal.warnings.iter().for_each(warn);
        if io::stderr().is_terminal() {
            let free = proposal.specs.iter().filter(|spec| spec.depends_on.is_empty()).count();
            let cost = (proposal.cost_usd > 0.0)
                .then(|| format!("; planning cost ${:.2}", proposal.cost_usd));
            let all = proposal.specs.len();
            say(format_args!(
                "{free} of {all} tasks can start at once{}",
                cost.unwrap_or_default()
            ));
        }
        if !io::stdout().is_terminal() {
            return stream::print_all(proposal.specs);
        }
        // The plan has cost money, and a list on a screen can't be queued.
        let saved = || -> Result<PathBuf> {
            let mut file = tempfile::Builder::new().prefix("plan-").suffix(".json").tempfile()?;
            serde_json::to_writer_pretty(&mut file, &proposal.specs)?;
            Ok(file.keep()?.1)
        };
        let Some(path) = or_report(saved()) else { return stream::print_all(&proposal.specs) };
        let command = format!("cat {} | sm add", text::shell_word(&path.to_string_lossy()));
        stream::print_text(table::proposed(&proposal.specs, command))
    }
}

fn show(spinner: Option<&ProgressBar>, event: PlanningEvent) {
    let Some(bar) = spinner else { return };
    match event {
        PlanningEvent::Working(log) => {
            let step = text::one_line(&latest_step(log).unwrap_or_default());
            bar.set_message(text::printable(&step).into_owned());
        }
        PlanningEvent::SentBack(faults) => {
            bar.suspend(|| say(format_args!("the plan was sent back:\n  {}", faults.join("\n  "))));
        }
    }
}
