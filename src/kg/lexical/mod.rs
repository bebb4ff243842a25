//! The extractor that needs no model.
//!
//! Identifiers, paths and names count at once. A phrase counts once a second prompt has it, and a
//! lone word once a third has. What a prompt adds depends only on the prompts before it, never on
//! where a batch or a run ended.

pub mod pasted;
mod paths;
mod tokens;
mod words;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize, Serializer};

use super::graph::{ByDigest, Edge, Graph, Id, Node, NodeKind, Stamp, digest, key};
use super::prompt::Prompt;
use tokens::{Shape, Token};
use words::Class;

pub use paths::without_lines;
pub use tokens::{Terms, words_in};
pub use words::{singular, stem};

const RELATION: &str = "mentioned with";

/// A pasted list must not relate everything to everything: among a prompt's first few names, each
/// is related to the next two.
const RELATED: usize = 8;
const NEIGHBOURS: usize = 2;

/// Whether a word, in lower case, says nothing about a prompt's subject.
pub fn is_stop_word(word: &str) -> bool {
    words::class(word) == Some(Class::Stop)
}

/// Recent phrases that are not yet nodes, keyed by digest, with their count and first time. To
/// bound memory, the older half is dropped when the newer half fills.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Candidates {
    #[serde(serialize_with = "in_order")]
    newer: ByDigest<(u32, i64)>,
    #[serde(serialize_with = "in_order")]
    older: ByDigest<(u32, i64)>,
}

fn in_order<S: Serializer>(half: &ByDigest<(u32, i64)>, out: S) -> Result<S::Ok, S::Error> {
    half.iter().collect::<BTreeMap<_, _>>().serialize(out)
}

impl Candidates {
    const HALF: usize = 2048;

    fn get(&self, phrase: u64) -> Option<(u32, i64)> {
        self.newer.get(&phrase).or_else(|| self.older.get(&phrase)).copied()
    }

    fn note(&mut self, phrase: u64, ts: Stamp) {
        let (count, first) = self.get(phrase).unwrap_or((0, ts.0));
        self.newer.insert(phrase, (count.saturating_add(1), first.min(ts.0)));
        if self.newer.len() == Self::HALF {
            self.older = std::mem::take(&mut self.newer);
        }
    }
}

pub fn add_to(graph: &mut Graph, candidates: &mut Candidates, prompts: &[Prompt]) {
    let project = graph.header.cwd.file_name().unwrap_or_default();
    let project = project.to_string_lossy().to_lowercase();
    let mut pairs = Vec::new();
    for prompt in prompts {
        let found = add_nodes(graph, &project, candidates, prompt);
        let related = &found[..found.len().min(RELATED)];
        let ts = Stamp::from(prompt.ts);
        for (index, &a) in related.iter().enumerate() {
            let next = related[index + 1..].iter().take(NEIGHBOURS);
            pairs.extend(next.map(|&b| (a.min(b), a.max(b), ts)));
        }
    }
    // Sorting makes the insertions cache-friendly.
    pairs.sort_unstable_by_key(|&(src, dst, _)| (src, dst));
    for (src, dst, last_ts) in pairs {
        graph.relate(Edge { src, dst, relation: RELATION, weight: 1, last_ts });
    }
}

/// Counts the nodes that a prompt mentions, and returns them in order of appearance.
fn add_nodes(
    graph: &mut Graph,
    project: &str,
    candidates: &mut Candidates,
    prompt: &Prompt,
) -> Vec<Id> {
    let text = pasted::without(&prompt.text, pasted::PLACEHOLDERS);
    let tokens = tokens::tokens(&text);
    let ts = prompt.ts.into();
    let found = Vec::with_capacity(32);
    let unproven = Vec::with_capacity(32);
    let mut scan = PromptScan { graph, project, candidates, ts, found, unproven };
    let in_phrase = |token: &Token| !matches!(token.shape, Shape::Gap | Shape::Code | Shape::Path);
    let mut rest = &tokens[..];
    for run in tokens.chunk_by(|a, b| b.adjoins && in_phrase(a) && in_phrase(b)) {
        rest = &rest[run.len()..];
        if run[0].shape != Shape::Gap {
            scan.names(run, rest.first());
        }
        if in_phrase(&run[0]) {
            scan.phrases(run);
        }
    }
    let PromptScan { found, unproven, .. } = scan;
    unproven.into_iter().sorted_unstable().dedup().for_each(|phrase| candidates.note(phrase, ts));
    found
}

/// The state for adding one prompt to the graph. A "run" is a sequence of words with no punctuation
/// or stop word between them.
struct PromptScan<'a> {
    graph: &'a mut Graph,
    /// The name of the project's directory, in lower case.
    project: &'a str,
    candidates: &'a Candidates,
    ts: Stamp,
    found: Vec<Id>,
    unproven: Vec<u64>,
}

impl PromptScan<'_> {
    fn names(&mut self, run: &[Token], after: Option<&Token>) {
        let speaks = after.is_some_and(|next| {
            next.adjoins
                && ["said", "asked", "thinks", "wants", "suggested"].contains(&&*next.lower)
        });
        let unlisted = if speaks { NodeKind::Person } else { NodeKind::Concept };
        for words in run.chunk_by(|a, b| a.shape == Shape::Proper && b.shape == Shape::Proper) {
            let listed = |token: &Token| matches!(token.class, Some(Class::Tool | Class::Tech));
            // `React Native` is one name; `Redis Postgres` and a heading in title case are not.
            if (2..=3).contains(&words.len()) && !words[1..].iter().any(listed) {
                let kind = self.kind(&words[0]).unwrap_or(unlisted);
                self.mention(&joined(words.iter().map(|word| word.text)), kind);
                continue;
            }
            for word in words {
                let free = word.class.is_none() && !matches!(word.shape, Shape::Code | Shape::Path);
                let known = free.then(|| self.known(&word.lower)).flatten();
                let kind = self.kind(word).or(match word.shape {
                    Shape::Code | Shape::Path => Some(NodeKind::Concept),
                    Shape::Acronym => Some(NodeKind::Tech),
                    Shape::Proper if free && words.len() <= 3 => Some(unlisted),
                    _ => None,
                });
                match (known, kind) {
                    (Some(id), _) => self.again(id),
                    (None, Some(kind)) => self.mention(word.text, kind),
                    (None, None) => {}
                }
            }
        }
    }

    /// The node kind of a word that is always a name, whatever its case.
    fn kind(&self, word: &Token) -> Option<NodeKind> {
        match word.class {
            Some(Class::Tool) => Some(NodeKind::Tool),
            Some(Class::Tech) => Some(NodeKind::Tech),
            None => (word.lower == self.project).then_some(NodeKind::Project),
            Some(_) => None,
        }
    }

    fn phrases(&mut self, mut run: &[Token]) {
        if let [word] = run {
            let inflected = ["ed", "ly", "ing"].iter().any(|ending| word.lower.ends_with(ending));
            let telling = word.class.is_none() && word.lower.len() >= 4 && !inflected;
            if word.shape == Shape::Plain && telling {
                self.repeated(run, if word.text.contains('-') { 1 } else { 2 }, NodeKind::Concept);
            }
        }
        while run.len() > 1 {
            let is_generic = |word: &Token| word.class == Some(Class::Generic);
            let starts = [3, 2].into_iter().filter_map(|length| run.get(..length));
            let mut telling = starts.filter(|words| !words.iter().all(is_generic));
            let taken = telling.find(|words| self.repeated(words, 1, NodeKind::Feature));
            run = &run[taken.map_or(1, |words| words.len())..];
        }
    }

    /// Mentions the phrase if it is a node, or if `needed` earlier prompts have had it. Otherwise it
    /// becomes a candidate.
    fn repeated(&mut self, words: &[Token], needed: u32, kind: NodeKind) -> bool {
        let lower = joined(words.iter().map(|word| &*word.lower));
        if let Some(id) = self.known(&lower) {
            self.again(id);
            return true;
        }
        let phrase = digest(singular(&lower));
        let earlier = self.candidates.get(phrase).filter(|(count, _)| *count >= needed);
        let Some((count, first)) = earlier else {
            self.unproven.push(phrase);
            return false;
        };
        let once = Node::once(&joined(words.iter().map(|word| word.text)), kind, self.ts);
        let (count, first_ts) = (count.saturating_add(1), Stamp(first).min(self.ts));
        self.found.extend(self.graph.add(Node { count, first_ts, ..once }));
        true
    }

    /// The node for a word or a phrase, in the singular or the plural.
    fn known(&self, lower: &str) -> Option<Id> {
        let one = singular(lower);
        self.graph.find(one).or_else(|| self.graph.find(&[one, "s"].concat()))
    }

    fn mention(&mut self, name: &str, kind: NodeKind) {
        match self.graph.find(&key(name)) {
            Some(id) => self.again(id),
            None => self.found.extend(self.graph.add(Node::once(name, kind, self.ts))),
        }
    }

    /// Counts a node once, however often the prompt names it.
    fn again(&mut self, id: Id) {
        if !self.found.contains(&id) {
            self.found.push(id);
            self.graph.mention(id, self.ts);
        }
    }
}

fn joined<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let mut text = String::with_capacity(64);
    words.for_each(|word| text.extend([word, " "]));
    text.pop();
    text
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;

    fn graph_of(prompts: &[&str]) -> Graph {
        let mut graph = Graph::new(Path::new("/code/acme"));
        let mut candidates = Candidates::default();
        for (ms, text) in (0..).zip(prompts) {
            add_to(&mut graph, &mut candidates, &[Prompt::at(ms, text)]);
        }
        graph
    }

    fn nodes<T>(prompts: &[&str], part: impl Fn(&Node) -> T) -> Vec<T> {
        let graph = graph_of(prompts);
        graph.ids().map(|id| part(graph.node(id))).collect()
    }

    #[test]
    fn identifiers_paths_and_names_count_at_once_and_stay_whole() {
        for (prompt, names) in [
            (
                "Fix parse_row() in @./src/csv.rs:12:3, then Store::open.",
                "parse_row|src/csv.rs|Store::open",
            ),
            ("Why is UserCard's `on click` calling flush()?", "UserCard|on click|flush"),
            ("Rework it for Apple Pay, with JWT and redis. Tidy up", "Apple Pay|JWT|redis"),
            ("see https://example.invalid/a/b.js and/or me@example.invalid, v2, a1b2c3d, 3rd", ""),
            ("It’s WRONG, I don’t want that on Monday; use [masked]", ""),
            ("NO HACKS THIS ROUND", ""),
            ("look:\n```\nat Foo.barBaz(Foo.java)\n```\nin C++", "C++"),
            ("把UserCard改成React组件", "UserCard|React"),
            ("read @\"docs/my notes.md\" and @web/hooks/", "docs/my notes.md|web/hooks"),
            ("@\"a b/c.ts\":L23 and L60:C15, with --config=etc/app.toml", "a b/c.ts|etc/app.toml"),
            ("LOG_DEBUG is noisy", "LOG_DEBUG"),
            ("@01-intro.md, +layout.svelte and [id].tsx", "01-intro.md|+layout.svelte|[id].tsx"),
            ("run tests/test_a.py::test_b, then [it](docs/a.md)", "tests/test_a.py|docs/a.md"),
            (
                "os.path.join(a) in __init__, with user.firstName",
                "os.path.join|__init__|user.firstName",
            ),
            (
                "`an_identifier_that_is_longer_than_forty_bytes`",
                "an_identifier_that_is_longer_than_forty_bytes",
            ),
        ] {
            assert_eq!(nodes(&[prompt], |node| node.name.clone()).join("|"), names, "{prompt}");
        }
    }

    #[test]
    fn a_path_stays_whole_however_it_is_mentioned() {
        let route = "web/src/routes/(shop)/orders/[id=number]/[...rest]/+page.server.ts";
        let long = format!("{}leaf.rs", "a_rather_deep_folder/".repeat(8));
        for path in [route, &long, "db/2026-01-02_init.sql", "app/$id.tsx", "pkg/@acme/ui/é.elm"] {
            for form in [
                "@{}",
                "see {}.",
                "in `{}`",
                "({})",
                "(see @{}), ok?",
                "{}:12",
                "{}:12:3: why",
                "@{}#L4-19",
                "\"{}\"",
                "**{}**",
                "把@{}改",
                "@./{}, please",
                "{}:10-20",
                "{}'s",
            ] {
                let prompt = form.replace("{}", path);
                assert_eq!(nodes(&[&prompt], |node| node.name.to_string()), [path], "{prompt}");
            }
        }
    }

    #[test]
    fn logs_placeholders_and_filler_make_no_nodes_however_often_they_come() {
        for noise in [
            "[...Truncated text #1 +40 lines...] [Pasted text #2 +3 lines] [Image #3]",
            "[...Truncated text #1]",
            "ultrathink. hmmm, okkk, gonna, kinda, yup, thx, idk, haha, dude",
            "TypeError: rowCount is undefined\n    at loadRows (/srv/app/rows.js:10:5)",
            "Traceback (most recent call last):\n  File \"app/x.py\", line 3\n    load_rows()\nKeyError: 'row_id'",
            "error[E0308]: mismatched types\n --> src/x.rs:4:5\n  |\n4 |     load_rows()",
            "why? 2026-01-02T10:11:12Z worker_pool lost RowLoader",
            "[INFO] RowLoader started\nnpm ERR! code ELIFECYCLE\n$ make load_rows",
            "src/x.ts(4,5): error TS2322: RowLoader\nFAILED tests/test_x.py::test_rows",
            "see https://example.invalid/a_(b)?row_id=RowLoader",
        ] {
            let prompt = format!("{noise}\nfix parse_row");
            let names = nodes(&[&*prompt; 4], |node| node.name.to_string());
            assert_eq!(names, ["parse_row"], "{noise}");
        }
    }

    #[test]
    fn a_phrase_counts_from_its_first_prompt_once_another_repeats_it() {
        for (prompts, wanted) in [
            ("a credit note, yes, a credit note|fix the test file|the test file", None),
            ("add a credit note|list credit notes|the credit note", Some("credit notes 3 0")),
            ("the dead letter queue|a dead letter queue", Some("dead letter queue 2 0")),
            ("the invoice|an invoice", None),
            ("no|the invoice|an invoice|my invoice", Some("invoice 3 1")),
        ] {
            let prompts = Vec::from_iter(prompts.split('|'));
            let counted = nodes(&prompts, |n| format!("{} {} {}", n.name, n.count, n.first_ts.0));
            assert_eq!(counted, wanted.as_slice(), "{prompts:?}");
        }
    }

    #[test]
    fn types_follow_from_the_word_and_its_neighbours() {
        use NodeKind::{Concept, Feature, Person, Project, Tech, Tool};
        let prompts = ["in acme, Alice wants docker, Redis and dark mode in App.tsx", "dark mode"];
        let kinds = nodes(&prompts, |node| node.kind);
        assert_eq!(kinds, [Project, Person, Tool, Tech, Concept, Feature]);
    }

    #[test]
    fn names_in_one_prompt_are_related_whatever_their_order() {
        let graph = graph_of(&["redis or kafka, or redis", "kafka, not redis", "only nginx"]);
        assert_eq!(graph.edges().map(|edge| edge.weight).collect::<Vec<_>>(), [2]);
        assert_eq!(graph.node(graph.find("redis").unwrap()).count, 2);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_node_is_counted_more_often_than_there_are_prompts(
            prompts in prop::collection::vec("(ab|Cd|İß|名|s|the|[ `_./:'’()@\"#\\[\\]\n-]| | ){0,30}", 0..8),
        ) {
            let prompts: Vec<&str> = prompts.iter().map(String::as_str).collect();
            prop_assert!(nodes(&prompts, |node| node.count as usize).iter().all(|n| *n <= prompts.len()));
        }
    }
}
