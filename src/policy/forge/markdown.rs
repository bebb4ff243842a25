//! Writes markdown for a forge, in which other people's and agents' text stays text.

use std::ops::Range;

use itertools::Itertools;
use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::util::mask;
use crate::util::text::{abridge, has_any, one_line, printable};

/// A word joiner, which is invisible and which no forge's patterns skip. A code block would not do: a
/// squash copies the text into a commit message, where `Fixes #1` counts wherever it stands.
const JOINER: char = '\u{2060}';

const MARK: [&str; 2] = ["<!-- sm-tools: ", " -->"];
const SECTION: [&str; 2] = ["<!-- sm-tools begins -->", "<!-- sm-tools ends -->"];

/// Breaks up all that would mention someone, refer to an issue, give a command, load an image or be
/// read as HTML. Secrets are masked.
pub fn inert(text: &str) -> String {
    let text = printable(&mask::secrets(text)).into_owned();
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        safe.push(c);
        let (before, after) = text.split_at(at + c.len_utf8());
        let Some(next) = after.chars().next().filter(|next| !next.is_whitespace()) else {
            continue;
        };
        let ends_with = |end: &str| {
            before
                .get(before.len().saturating_sub(end.len())..)
                .is_some_and(|it| it.eq_ignore_ascii_case(end))
        };
        let is_live = match c {
            '@' | '<' => true,
            '#' => next != '#',
            '!' => next == '[' || next.is_ascii_digit(),
            '[' => next == '[',
            '&' => after
                .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#')
                .starts_with(';'),
            '-' => ends_with("gh-"),
            '/' => {
                ["/issues/", "/pull/", "/pulls/"].into_iter().any(ends_with)
                    || before[..at].chars().next_back().is_none_or(char::is_whitespace)
            }
            _ => false,
        };
        safe.extend(is_live.then_some(JOINER));
    }
    safe
}

/// At most `longest` characters of `text`, inert and on one line.
pub fn line(text: &str, longest: usize) -> String {
    inert(&abridge(&one_line(&mask::secrets(text)), longest))
}

/// At most `longest` characters of `text`, inert and as a quotation, which ends any block left open.
pub fn quoted(text: &str, longest: usize) -> String {
    let text = inert(&abridge(mask::secrets(text).trim(), longest));
    text.lines().map(|line| format!("> {line}").trim_end().to_owned()).join("\n")
}

/// A comment of ours, which starts with an invisible mark that is its own.
pub fn marked(mark: &str, text: &str) -> String {
    format!("{}{mark}{}\n{text}", MARK[0], MARK[1])
}

pub fn mark_of(comment: &str) -> Option<&str> {
    Some(comment.strip_prefix(MARK[0])?.split_once(MARK[1])?.0)
}

/// Puts our description in the project's template: under its heading for one, or else at its end.
pub fn in_template(template: &str, description: &str) -> String {
    let mut start = 0;
    let mut headings: Vec<Range<usize>> = Vec::new();
    for (event, range) in
        Parser::new_ext(template, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match event {
            // Gitea's templates may begin with settings.
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => start = range.end,
            Event::Start(Tag::Heading { .. }) => headings.push(range),
            _ => {}
        }
    }
    let is_for_it = |heading: &Range<usize>| {
        let words = ["descri", "summary", "what", "changes", "overview", "purpose"];
        has_any(&template[heading.clone()].to_lowercase(), &words)
    };
    let next = headings.iter().skip_while(|it| !is_for_it(it)).nth(1);
    let at = next.map_or(template.len(), |heading| heading.start);
    let parts = [template[start..at].trim(), &section(description), template[at..].trim()];
    parts.iter().filter(|part| !part.is_empty()).join("\n\n") + "\n"
}

/// Replaces our part of a request's body, and keeps what people wrote around it. `None` if they have
/// removed our part.
pub fn rewritten(body: &str, description: &str) -> Option<String> {
    let (before, rest) = body.split_once(SECTION[0])?;
    let (_, after) = rest.split_once(SECTION[1])?;
    Some([before, &section(description), after].concat())
}

fn section(description: &str) -> String {
    [SECTION[0], description, SECTION[1]].join("\n\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_a_forge_would_act_on_is_broken_up_and_reads_the_same() {
        for live in [
            "@ann",
            "@org/team",
            "#12",
            "o/r#12",
            "!12",
            "GH-12",
            "https://h/o/r/issues/12",
            "/sm go",
            "![x](https://h/x)",
            "<img src=x>",
            "<!-- sm-tools ends -->",
            "&#64;ann",
            "&commat;ann",
            "[[x.png]]",
        ] {
            let safe = inert(&format!("Fixes {live}"));
            assert!(!safe.contains(live), "{live}");
            assert_eq!(safe.replace(JOINER, ""), format!("Fixes {live}"));
        }
        let plain = "## Done\n- `a && b < c`, in src/a.rs (see [the docs](https://h/x?a=1&b=2))!";
        assert_eq!(inert(plain), plain);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn nothing_leaves_its_quotation(text in "(```|~~~|<!--|<div>|\r|\n|  |é|/sm |@a|#1|---|\\$\\$){0,12}") {
            let page = format!("{}\n\nFixes #1", quoted(&text, 100));
            let events = Vec::from_iter(Parser::new(&page));
            prop_assert!(!events.iter().any(|it| matches!(it, Event::Html(_) | Event::InlineHtml(_))));
            prop_assert_eq!(&events[events.len() - 2], &Event::Text("Fixes #1".into()));
            prop_assert!(page.matches("#1").count() == 1 && !page.contains("@a") && !page.contains("\n/"));
        }
    }

    #[test]
    fn the_description_goes_where_the_template_asks_for_one() {
        let ours = section("OURS");
        for (template, expected) in [
            ("", format!("{ours}\n")),
            ("Thanks!\r\n", format!("Thanks!\n\n{ours}\n")),
            ("---\nname: a\n---\n# List\n- [ ] a", format!("# List\n- [ ] a\n\n{ours}\n")),
            (
                "## What?\n<!--\n# no\n-->\n## List\n",
                format!("## What?\n<!--\n# no\n-->\n\n{ours}\n\n## List\n"),
            ),
        ] {
            assert_eq!(in_template(template, "OURS"), expected);
        }
        let edited = in_template("# What\n# List\n- [ ] a", "OLD").replace("[ ]", "[x]");
        assert_eq!(
            rewritten(&edited, "OURS").unwrap(),
            in_template("# What\n# List\n- [x] a", "OURS")
        );
        assert_eq!(rewritten("Their own words", "OURS"), None);
    }
}
