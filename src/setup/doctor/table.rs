//! The findings for a person at a terminal.

use super::finding::{Finding, Level};
use crate::job::word;
use crate::report::terminal::{Ink, Screen};

pub fn of(findings: &[Finding]) -> String {
    const LEVEL: usize = 9;
    let mut screen = Screen::for_stdout();
    let widest = findings.iter().map(|finding| finding.check.len() + 2).max().unwrap_or(0);
    for Finding { check, level, detail, fix, .. } in findings {
        let ink = match level {
            Level::Ok => Ink::Green,
            Level::Warning => Ink::Yellow,
            Level::Error => Ink::Red,
        };
        let lead = [ink.on(&word(level)).padded(LEVEL), Ink::Bold.on(check).padded(widest)];
        screen.line(0, lead.into_iter().chain([Ink::Plain.on(detail)]));
        // It holds commands and paths, so it is not wrapped.
        fix.iter()
            .for_each(|fix| screen.line(LEVEL + widest, [Ink::Cyan.on(&format!("fix: {fix}"))]));
    }
    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    let verdict = match [Level::Error, Level::Warning].map(count) {
        [0, 0] => "All is well.",
        [0, _] => "Jobs can run, but see the warnings.",
        _ => "Jobs will not run well until the errors are put right.",
    };
    screen.blank();
    screen.paragraph(0, Ink::Plain, verdict, 2);
    screen.take()
}
