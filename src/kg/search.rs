//! Finds nodes and dated prompts by their words.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::graph::{KeyedNode, Node};
use super::journal::Journal;
use super::memory;
use super::prompt::Prompt;
use crate::util::error::or_report;
use crate::util::stream;
use crate::util::time::Time;

/// A time range that includes both ends.
#[derive(Clone, Copy, Default)]
pub struct Period {
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Period {
    fn overlaps(self, first: Time, last: Time) -> bool {
        self.since.is_none_or(|since| since <= last)
            && self.until.is_none_or(|until| first <= until)
    }

    pub(super) fn has_node(self, node: &Node) -> bool {
        self.overlaps(node.first_ts.into(), node.last_ts.into())
    }
}

/// A prompt, with its project.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DatedPrompt {
    pub ts: Time,
    pub cwd: PathBuf,
    pub prompt: String,
}

impl DatedPrompt {
    pub fn new(cwd: &Path, prompt: Prompt) -> DatedPrompt {
        DatedPrompt { ts: prompt.ts, cwd: cwd.to_owned(), prompt: prompt.text }
    }
}

/// Visits each counted prompt of the period.
pub fn each_prompt(journal: &Journal, period: Period, mut visit: impl FnMut(Prompt)) -> Result<()> {
    let mut batches = journal.batches(0)?;
    while let Some(batch) = batches.next()? {
        if batch.is_counted() {
            let within = |prompt: &Prompt| period.overlaps(prompt.ts, prompt.ts);
            batch.prompts.into_iter().filter(within).for_each(&mut visit);
        }
    }
    Ok(())
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Hit<'a> {
    Node {
        cwd: &'a Path,
        #[serde(flatten)]
        node: KeyedNode<'a>,
    },
    Prompt(DatedPrompt),
}

/// Prints the nodes that have every word, best first, then the prompts that do, newest first.
pub fn search(journals: &[Journal], words: &str, period: Period) -> Result<()> {
    let words = words.to_lowercase();
    let matches = |text: &str| {
        let text = text.to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    };
    let mut prompts = Vec::new();
    for journal in journals {
        let Some(graph) = or_report(memory::load(journal)) else { continue };
        let found = graph.ranked().into_iter().filter(|id| {
            let node = graph.node(*id);
            period.has_node(node) && matches(&format!("{} {}", node.name, node.description))
        });
        stream::print_all(found.map(|id| Hit::Node { cwd: &journal.cwd, node: graph.keyed(id) }))?;
        or_report(each_prompt(journal, period, |prompt| {
            if matches(&prompt.text) {
                prompts.push(DatedPrompt::new(&journal.cwd, prompt));
            }
        }));
    }
    prompts.sort_by_key(|prompt| Reverse(prompt.ts));
    stream::print_all(prompts.into_iter().map(Hit::Prompt))
}
