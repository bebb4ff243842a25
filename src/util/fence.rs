//! Finds markdown's fenced code blocks.
//!
//! Unlike in CommonMark, a fence may be indented by any amount, and an HTML tag does not hide one.

/// A line of three or more backticks or tildes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fence<'a> {
    marks: &'a str,
    /// The text after the marks, such as a language's name.
    pub info: &'a str,
}

impl<'a> Fence<'a> {
    pub fn parse(line: &'a str) -> Option<Fence<'a>> {
        let line = line.trim();
        let mark = line.chars().next().filter(|mark| "`~".contains(*mark))?;
        let (marks, info) = line.split_at(line.len() - line.trim_start_matches(mark).len());
        (marks.len() >= 3 && !info.contains('`')).then_some(Fence { marks, info: info.trim() })
    }

    /// Whether this fence has the same character as `opening`, and at least as many.
    pub fn matches(self, opening: Fence) -> bool {
        self.marks.starts_with(opening.marks)
    }
}

/// Where a line is in relation to a code block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Position<'a> {
    Outside,
    Opening(Fence<'a>),
    /// Contains the fence that opened the block.
    Inside(Fence<'a>),
    Closing,
}

/// Each line of `text` with its position. A block that is never closed runs to the end.
pub fn scan(text: &str) -> impl Iterator<Item = (&str, Position<'_>)> {
    let mut open = None;
    text.lines().map(move |line| {
        let position = match (open, Fence::parse(line)) {
            (None, None) => Position::Outside,
            (None, Some(fence)) => Position::Opening(*open.insert(fence)),
            (Some(opening), Some(fence)) if fence.matches(opening) && fence.info.is_empty() => {
                open = None;
                Position::Closing
            }
            (Some(opening), _) => Position::Inside(opening),
        };
        (line, position)
    })
}

/// The contents of each code block in `text`.
pub fn blocks(text: &str) -> Vec<String> {
    let mut blocks: Vec<String> = Vec::new();
    for (line, position) in scan(text) {
        match (position, blocks.last_mut()) {
            (Position::Opening(_), _) => blocks.push(String::new()),
            (Position::Inside(_), Some(block)) => block.extend([line, "\n"]),
            _ => {}
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_matching_bare_fence_closes_a_block() {
        let text = "a ```\n  ````sh\n```\n~~~~\n````x\n`````\nb\n~~~\nopen";
        assert_eq!(blocks(text), ["```\n~~~~\n````x\n", "open\n"]);
    }
}
