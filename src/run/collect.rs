//! `Collect`: commits what was left for us to commit, and says what is in the site.

use anyhow::Result;

use super::{Run, record_usage};
use crate::job::{Occasion, Said, Site};
use crate::policy::lifecycle::Report;
use crate::repo::room::branch;
use crate::repo::room::inspect::{self, How};
use crate::util::error::or_report;

pub fn collect(run: &mut Run, site: &mut Site, occasion: &Occasion) -> Result<Report> {
    if let Some(room) = site.room() {
        let tree = run.worktree(room);
        if room.path.is_none() || !tree.is_whole() {
            let tip = or_report(branch::catch_up(&tree)).flatten();
            return Ok(Report::SiteLost { has_work: tip.is_some() && tip != room.fork });
        }
    }
    let how = match occasion {
        Occasion::Ended(ending) => How { commits: ending.needs_commit, vouched: false },
        Occasion::Approved(approval) => {
            let covers_all = approval.is_by_person() && approval.commit.is_none();
            How { commits: covers_all, vouched: covers_all }
        }
        Occasion::Spent(_) => How::default(),
    };
    let mut found = inspect::site(run.store, &run.repo, &run.job, site, how)?;
    if !found.has_result && matches!(occasion, Occasion::Ended(ending) if ending.said == Said::Pass)
    {
        let has_them = inspect::base_has_its_files(&run.repo, &run.job, site);
        found.base_has_its_files = or_report(has_them) == Some(true);
    }
    if let Occasion::Ended(ending) = occasion {
        found.is_agents_fault = record_usage::for_author(run, ending, &found)?;
    }
    Ok(Report::Collected(Box::new(found)))
}
