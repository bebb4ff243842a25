//! `sm-status tonight`

use anyhow::Result;

use crate::config::Config;
use crate::job::{Job, Reason};
use crate::queue::filter::Filter;
use crate::report::terminal::Screen;
use crate::report::tonight::{self, Tonight};
use crate::report::trouble::Trouble;
use crate::run::recheck::Checker;
use crate::setup::doctor::{self, Finding, Level};
use crate::store::Store;
use crate::util::error::set_failed;
use crate::util::stream;
use crate::util::time::Time;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: Filter,
    /// Also run each gate on its base
    #[arg(long)]
    gate: bool,
    /// Print it as one JSON line
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(&self, store: &Store, now: Time) -> Result<()> {
        let config = Config::load()?;
        let mut tonight = Tonight::gather(store, &config, now, &self.filter.test(store)?)?;
        if !tonight.jobs.is_empty() {
            doctor::findings(Time::now())?
                .into_iter()
                .for_each(|finding| add(&mut tonight, &config, finding));
        }
        if self.gate {
            let mut checker = Checker::new(store, &config);
            let mut run = |job: &Job| Ok(checker.check(job)?.and_then(|checked| checked.red));
            tonight::try_gates(&mut tonight, &config, &mut run);
        }
        if tonight.obstacle_count() > 0 {
            set_failed();
        }
        if self.json {
            return stream::print(&tonight);
        }
        let mut screen = Screen::for_stdout();
        tonight::write(&tonight, &mut screen);
        stream::print_text(screen.take())
    }
}

fn add(tonight: &mut Tonight, config: &Config, finding: Finding) {
    let Finding { check, level, detail, fix, stops } = finding;
    let is_needed = stops.is_some_and(|agent| tonight.asks_for(&agent, config));
    let list = match (&*check, level) {
        (_, Level::Ok) => return,
        _ if is_needed => &mut tonight.obstacles,
        // Whether one has run lately says little: the entry may be a minute old.
        ("tick", Level::Warning) => return,
        ("tick", Level::Error) => &mut tonight.warnings,
        ("scheduler", _) | (_, Level::Error) => &mut tonight.obstacles,
        (_, Level::Warning) => &mut tonight.warnings,
    };
    let detail = [detail].into_iter().chain(fix).collect::<Vec<_>>().join("; ");
    list.push(Trouble { subject: check.clone(), ..Trouble::plain(Reason::Other(check), detail) });
}
