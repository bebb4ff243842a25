//! A diff laid out for a person to write between its lines, and what they wrote, placed by file and line.

use std::collections::HashMap;

use itertools::Itertools;

use super::changes::styled;
use super::terminal::Style;
use crate::util::text::{clip, printable};

const HOW: &str = "Write on lines of your own: at the top, or under the line that you mean.\n\
                   What you leave unchanged is not sent. To go back, write nothing.";

/// A line that we wrote. Each but the headings says where it is from, so that it is known again even if
/// the person deletes the lines around it.
struct Quoted {
    text: String,
    /// What a remark under this line is about. `None` is the whole job.
    place: Option<String>,
}

pub struct Margin(Vec<Quoted>);

impl Margin {
    /// `about` is what the person replies to, such as a question.
    pub fn new(about: &str, patch: &str) -> Margin {
        let quote = |text: &str, place| Quoted {
            text: format!("> {}", printable(text)).trim_end().to_owned(),
            place,
        };
        let heading = about.lines().chain([""]).chain(HOW.lines());
        let mut lines = Vec::from_iter(heading.map(|line| quote(line, None)));
        let (mut file, mut old, mut new) = (None, 0, 0);
        for (style, line) in styled(patch) {
            if let Some(names) = line.strip_prefix("diff ") {
                let name = names.rsplit_once(" b/").or(names.rsplit_once(" \"b/"));
                let name = name.map_or(names, |(_, name)| name.trim_end_matches('"'));
                file = Some(name);
                lines.extend([
                    quote("", None),
                    quote(&format!("## {name}"), Some(format!("On {name}:"))),
                ]);
            }
            let Some(file) = file.filter(|_| style != Style::Bold) else { continue };
            if style == Style::Cyan {
                let start = |sign| {
                    let range = line.split(' ').find_map(|word| word.strip_prefix(sign))?;
                    range.split(',').next()?.parse::<usize>().ok()
                };
                (old, new) = (start('-').unwrap_or(0), start('+').unwrap_or(0));
                lines.push(quote(line, Some(format!("On {file}, from line {new}:"))));
                continue;
            }
            if line.starts_with('\\') {
                continue;
            }
            let (number, which) = match style {
                Style::Red => (old, ", which was removed"),
                _ => (new, ""),
            };
            let code = clip(line.get(1..).unwrap_or_default().trim(), 200);
            let place = format!("On {file}:{number}{which} (`{code}`):");
            lines.push(quote(&format!("{number:>5} {line}"), Some(place)));
            old += usize::from(style != Style::Green);
            new += usize::from(style != Style::Red);
        }
        Margin(lines)
    }

    /// The file to edit. It begins with an empty line, where the cursor is.
    pub fn text(&self) -> String {
        self.0.iter().fold("\n".to_owned(), |text, line| text + &line.text + "\n")
    }

    /// All that is not our own in the `edited` file, with the place of each remark. A line of ours that the
    /// person has changed is theirs.
    pub fn remarks(&self, edited: &str) -> Option<String> {
        let ours: HashMap<&str, Vec<usize>> =
            self.0.iter().enumerate().map(|(at, line)| (&*line.text, at)).into_group_map();
        let mut above: Option<usize> = None;
        let mut theirs = Vec::new();
        for line in edited.lines().map(str::trim_end) {
            match ours.get(line) {
                Some(places) => {
                    let next = places.partition_point(|at| Some(*at) <= above);
                    above = places.get(next).or(places.first()).copied();
                }
                None => theirs.push((above, line)),
            }
        }
        let remarks = theirs.chunk_by(|a, b| a.0 == b.0).filter_map(|lines| {
            let words = lines.iter().map(|(_, line)| line).join("\n");
            let words = Some(words.trim_matches('\n')).filter(|words| !words.is_empty())?;
            let place = lines[0].0.and_then(|at| self.0[at].place.as_deref());
            Some(place.into_iter().chain([words]).join("\n"))
        });
        Some(Vec::from_iter(remarks).join("\n\n")).filter(|text| !text.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = " a.py | 2 +-\n\ndiff --git a/a.py b/a.py\nindex 1..2\n--- a/a.py\n+++ b/a.py\n\
        @@ -7,3 +9,3 @@ def f():\n keep\n--- old\n+new\r\n }\n\\ No newline at end of file\n\
        diff --git a/my b.py b/my b.py\n--- /dev/null\n+++ b/my b.py\n@@ -0,0 +11 @@\n }\n";

    fn remarks(edit: impl Fn(String) -> String) -> Option<String> {
        let margin = Margin::new("Cents?", PATCH);
        margin.remarks(&edit(margin.text()))
    }

    #[test]
    fn a_file_with_no_words_of_the_persons_sends_nothing() {
        assert_eq!(remarks(|text| text), None);
        assert_eq!(remarks(|text| text.replace('\n', "  \r\n\r\n")), None);
        assert_eq!(remarks(|_| String::new()), None);
    }

    #[test]
    fn each_remark_is_placed_at_the_line_above_it() {
        let edit = |text: String| {
            let text = text.replace("--- old\n", "--- old\n# keep it\n\n> as the task says\n");
            format!("Cents.{}the last", text.replace("+new\\r\n", "+new\\r\n- why?\n"))
        };
        let expected = "Cents.\n\nOn a.py:8, which was removed (`-- old`):\n# keep it\n\n\
            > as the task says\n\nOn a.py:10 (`new`):\n- why?\n\nOn my b.py:11 (`}`):\nthe last";
        assert_eq!(remarks(edit).unwrap(), expected);
    }

    #[test]
    fn words_at_the_end_of_our_line_are_not_lost_and_deleted_lines_move_nothing() {
        assert!(
            remarks(|text| text.replace("9  keep", "9  keep NO")).unwrap().ends_with("keep NO")
        );
        let only = |_| ">    10 +new\\r\nhere".to_owned();
        assert_eq!(remarks(only).unwrap(), "On a.py:10 (`new`):\nhere");
    }
}
