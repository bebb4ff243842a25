//! Each job's diff on the page.

use maud::{Markup, html};

use super::syntax::{Lexer, Side};
use crate::report::changes::styled;
use crate::report::entry::JobRow;
use crate::report::terminal::Style;
use crate::util::mask;
use crate::util::text::shell_word;
use crate::verify::diff::is_env_name;

const JOB_KB: usize = 200;
const PAGE_KB: usize = 4000;
const STAT_COLUMNS: usize = 100;

/// Renders the diffs of one page within a size budget, first come first served. Secrets are masked,
/// because people share the page.
#[derive(Default)]
pub struct Diffs {
    bytes_shown: usize,
}

impl Diffs {
    pub fn write(&mut self, entry: &JobRow) -> Markup {
        let Some((changes, stat)) = entry.changes.as_ref().zip(entry.diffstat) else {
            return Markup::default();
        };
        let patch = changes.patch(STAT_COLUMNS);
        let (shown, omission) = match &patch {
            Ok(patch) => self.take(patch),
            Err(error) => ("", Some(format!("The diff can't be read: {error}."))),
        };
        html! {
            details {
                summary { "Diff: " (stat) }
                @if patch.is_ok() { (patch_lines(&masked(shown))) }
                @if let Some(why) = omission {
                    p.note { (why) " See " kbd { "sm diff " (shell_word(entry.job.slug.as_str())) } }
                }
            }
        }
    }

    /// The part of a patch that fits the budget, and a note if some was cut. Only whole lines are
    /// kept, because half a token would not be masked.
    fn take<'a>(&mut self, patch: &'a str) -> (&'a str, Option<String>) {
        let room = (PAGE_KB * 1000 - self.bytes_shown).min(JOB_KB * 1000);
        if patch.len() <= room {
            self.bytes_shown += patch.len();
            return (patch, None);
        }
        let why = if room < JOB_KB * 1000 {
            format!("The rest is left out: a page shows {PAGE_KB} kB of diffs.")
        } else {
            format!("The rest is left out: a page shows {JOB_KB} kB of a job's diff.")
        };
        let end = memchr::memrchr(b'\n', &patch.as_bytes()[..room]).unwrap_or(0);
        self.bytes_shown += end;
        (&patch[..end], Some(why))
    }
}

/// Each hunk is masked alone, so that a private key with no end can't hide the hunks after it.
fn masked(patch: &str) -> String {
    let lines: Vec<_> = patch.split_inclusive('\n').collect();
    let mut masked = String::with_capacity(patch.len());
    for file in lines.chunk_by(|_, next| !next.starts_with("diff ")) {
        let is_env = is_env_file(file[0]);
        for hunk in file.chunk_by(|_, next| !next.starts_with("@@")) {
            let text = hunk.concat();
            let is_secret = is_env && text.starts_with("@@");
            let shown = if is_secret { mask::MASK.into() } else { mask::secrets(&text) };
            masked.extend([shown.trim_end_matches('\n'), "\n"]);
        }
    }
    masked
}

/// Any value in a `.env` may be a secret, whatever it looks like.
fn is_env_file(header: &str) -> bool {
    let mut names = header.split(['/', ' ', '"', '\n']);
    header.starts_with("diff ") && names.any(is_env_name)
}

fn patch_lines(patch: &str) -> Markup {
    let mut lexer = Lexer::default();
    let mut line_of = |(style, line): (Style, &str)| {
        if line.starts_with("diff ") {
            lexer = Lexer::for_file(line.trim_end_matches('"'));
        }
        let (sign, rest) = line.split_at_checked(1).unwrap_or((line, ""));
        let mut code = |side| {
            html! {
                (sign)
                @for (class, text) in lexer.line(rest, side) {
                    @if let Some(class) = class { span class=(class) { (text) } } @else { (text) }
                }
            }
        };
        match style {
            Style::Bold => html! { b { (line) "\n" } },
            Style::Cyan => {
                lexer.skip();
                html! { em { (line) "\n" } }
            }
            Style::Green => html! { ins { (code(Side::New)) "\n" } },
            Style::Red => html! { del { (code(Side::Old)) "\n" } },
            _ => html! { (code(Side::Both)) "\n" },
        }
    };
    html! { pre { @for line in styled(patch) { (line_of(line)) } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_and_a_page_each_have_a_limit() {
        let patch = "+é\n".repeat(JOB_KB * 1000);
        let mut diffs = Diffs::default();
        assert_eq!(diffs.take("+a\n+b"), ("+a\n+b", None));
        let taken: Vec<_> = (0..30).map(|_| diffs.take(&patch)).collect();
        assert!(taken[0].0.ends_with("+é") && taken[0].0.len() == JOB_KB * 1000 - 1);
        assert!(taken[0].1.as_ref().unwrap().contains("200 kB of a job's diff"));
        assert!(taken[29].0.is_empty() && taken[29].1.as_ref().unwrap().contains("4000 kB"));
        assert!(taken.iter().map(|(shown, _)| shown.len()).sum::<usize>() <= PAGE_KB * 1000);
    }

    #[test]
    fn a_key_with_no_end_hides_only_its_own_hunk() {
        let patch = format!("@@ -1 +1 @@\n+-----BEGIN {} KEY-----\n+abc\n", "PRIVATE");
        let masked = masked(&format!("{patch}@@ -9 +9 @@\n+seen\n"));
        assert_eq!(masked, "@@ -1 +1 @@\n+[masked]\n@@ -9 +9 @@\n+seen\n");
    }
}
