//! One man page a tool, with its subcommands in place, in roff that `mandoc -T lint` accepts.

use clap::builder::StyledStr;
use clap::{Arg, Command};

use crate::cli::shared::Manual;

/// The date of the last revision. The build date would make builds unreproducible.
const DATE: &str = "2026-12-25";

/// The page of a command that has been built.
pub fn page(manual: &Manual) -> String {
    let command = &manual.command;
    let name = command.get_name();
    let mut page = Page::default();
    let version = command.get_version().unwrap_or_default();
    page.raw(&format!(".TH {} 1 {DATE} \"sm-tools {version}\"", name.to_uppercase()));
    page.raw(".nh\n.ad l\n.SH NAME");
    page.filled(&format!("{name} - {}", plain(command.get_about())));
    page.raw(".SH SYNOPSIS");
    page.usage(command);
    page.raw(".SH DESCRIPTION");
    // Skip the first paragraph, which is already in the NAME section.
    let about = about(command);
    page.paragraphs(about.split_once("\n\n").map_or(&about, |(_, rest)| rest), ".PP");
    page.raw(".SH OPTIONS");
    command.get_arguments().for_each(|arg| page.option(arg));
    if visible(command).next().is_some() {
        page.raw(".SH COMMANDS");
        visible(command).for_each(|subcommand| page.subcommand(subcommand));
    }
    page.exit_codes(manual.exit_codes);
    page.examples(manual.examples);
    page.raw(".SH SEE ALSO\n.BR sm (7)");
    page.0
}

fn visible(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set())
}

fn about(command: &Command) -> String {
    plain(command.get_long_about().or(command.get_about()))
}

fn plain(text: Option<&StyledStr>) -> String {
    text.map(ToString::to_string).unwrap_or_default()
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn raw(&mut self, roff: &str) {
        self.0.extend([roff, "\n"]);
    }

    fn line(&mut self, text: &str) {
        let guard = if text.starts_with('.') { r"\&" } else { "" };
        self.raw(&format!("{guard}{}", escape(text.trim_end())));
    }

    /// Text for the formatter to fill, on source lines of less than 80 bytes.
    fn filled(&mut self, text: &str) {
        let mut line = String::new();
        for word in text.split_whitespace() {
            if !line.is_empty() && escape(&line).len() + escape(word).len() > 76 {
                self.line(&std::mem::take(&mut line));
            }
            line.extend([word, " "]);
        }
        if !line.is_empty() {
            self.line(&line);
        }
    }

    fn verbatim<'a>(&mut self, lines: impl IntoIterator<Item = &'a str>) {
        self.raw(".nf");
        lines.into_iter().for_each(|line| self.line(line));
        self.raw(".fi");
    }

    /// Writes paragraphs. One with an indented line or a list item keeps its line breaks.
    fn paragraphs(&mut self, text: &str, separator: &str) {
        for (index, paragraph) in text.split("\n\n").filter(|p| !p.trim().is_empty()).enumerate() {
            if index > 0 {
                self.raw(separator);
            }
            if paragraph.lines().any(|line| line.starts_with(' ') || line.starts_with("- ")) {
                self.verbatim(paragraph.lines());
            } else {
                self.filled(paragraph);
            }
        }
    }

    fn item(&mut self, tag: &str, text: &str) {
        self.raw(&format!(".TP\n\\fB{}\\fR", escape(tag)));
        self.paragraphs(text, ".IP");
    }

    fn usage(&mut self, command: &Command) {
        let usage = command.clone().render_usage().to_string();
        self.verbatim(usage.trim_start_matches("Usage:").lines().map(str::trim));
    }

    fn option(&mut self, arg: &Arg) {
        if arg.is_hide_set() {
            return;
        }
        let short = arg.get_short().filter(|_| arg.get_long().is_some());
        let tag = short.map_or_else(|| arg.to_string(), |short| format!("-{short}, {arg}"));
        let mut text = plain(arg.get_long_help().or(arg.get_help()));
        let mut notes = Vec::new();
        if arg.get_action().takes_values() {
            let defaults = arg.get_default_values().iter();
            notes.extend(defaults.map(|value| format!("[default: {}]", value.display())));
        }
        notes.extend(arg.get_env().map(|name| format!("[env: {}]", name.display())));
        let mut values = Vec::new();
        let mut explained = String::new();
        for value in arg.get_possible_values().iter().filter(|value| !value.is_hide_set()) {
            match value.get_help() {
                Some(help) => explained += &format!("\n\n{}: {help}", value.get_name()),
                None => values.push(value.get_name().to_owned()),
            }
        }
        notes.extend((!values.is_empty()).then(|| format!("[values: {}]", values.join(", "))));
        text.extend([" ", &notes.join(" "), &explained]);
        self.item(&tag, &text);
    }

    fn subcommand(&mut self, command: &Command) {
        self.raw(&format!(".SS {}", escape(command.get_name())));
        self.usage(command);
        self.raw(".PP");
        self.paragraphs(&about(command), ".PP");
        let own = command.get_arguments().filter(|a| a.get_id() != "help" && !a.is_global_set());
        own.for_each(|arg| self.option(arg));
        visible(command).for_each(|subcommand| self.subcommand(subcommand));
    }

    fn exit_codes(&mut self, meanings: [&str; 3]) {
        self.raw(".SH EXIT STATUS");
        for (status, meaning) in meanings.iter().enumerate() {
            self.item(&status.to_string(), meaning);
        }
    }

    fn examples(&mut self, examples: &str) {
        self.raw(".SH EXAMPLES");
        for (index, line) in examples.lines().map(str::trim).enumerate() {
            if let Some(comment) = line.strip_prefix("# ") {
                if index > 0 {
                    self.raw(".PP");
                }
                self.filled(comment);
            } else if !line.is_empty() {
                self.raw(".RS 4");
                self.verbatim([line]);
                self.raw(".RE");
            }
        }
    }
}

/// Escapes text for roff, so that a command copied from the page works in a shell.
fn escape(text: &str) -> String {
    let spell = |c| match c {
        '\\' => r"\e".into(),
        '-' => r"\-".into(),
        '\'' => r"\(aq".into(),
        '`' => r"\(ga".into(),
        '~' => r"\(ti".into(),
        '^' => r"\(ha".into(),
        ' '..='~' => String::from(c),
        _ => format!(r"\[u{:04X}]", u32::from(c)),
    };
    text.chars().map(spell).collect()
}
