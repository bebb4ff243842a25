//! `sm-prd-lint`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use super::shared::Tool;
use crate::config::{Config, Paths};
use crate::intake::create::{lint, read_bounded};
use crate::prd::{self, Finding, Severity, Spec};
use crate::sandbox::prepared::real;
use crate::util::error::{self, or_report};
use crate::util::stream;

/// Check task files
///
/// Prints one finding a line, as {file, line, rule, severity, message}, and nothing for a clean file.
///
/// Errors: missing-title, missing-cwd, misspelt-key, duplicate-key, bad-front-matter, bad-value,
/// empty-gate, bad-gate, unbounded-until, unbounded-while, unbounded-seq, cannot-run, unreadable,
/// unknown-agent (in a task that is already stored, a warning).
///
/// Warnings: no-gate, replaced-gate, long-estimate, no-verify, needs-screen, ignored-path,
/// ignored-value, missing-base, config-mismatch.
#[derive(clap::Parser)]
pub struct Args {
    /// The PRDs; `-` is stdin
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// Print each file as the spec that is read from it, which sm-prd-create takes
    #[arg(long)]
    parse: bool,
}

#[derive(Serialize)]
struct Printed<'a> {
    file: &'a str,
    #[serde(flatten)]
    finding: &'a Finding,
}

impl Tool for Args {
    const NAME: &str = "sm-prd-lint";
    const EXAMPLES: &str = r#"# Check a file before queueing it
sm-prd-create "Speed up the import" --gate 'make bench' --dry-run >task.md && sm-prd-lint task.md
# See which commands its gate will run
sm-prd-lint --parse task.md | jq .gate"#;
    const EXIT_CODES: [&str; 3] = [
        "No file has an error, though some may have warnings",
        "A file has an error or could not be read; the others were still checked",
        "Bad usage",
    ];

    fn run(self) -> Result<()> {
        let config = if self.parse { None } else { Some(Config::load()?) };
        for path in &self.files {
            let Some(bytes) = or_report(read_bounded(path)) else { continue };
            match &config {
                Some(config) => check(path, &bytes, config)?,
                None => {
                    let spec = parse(&bytes).with_context(|| path.display().to_string());
                    stream::print_all(or_report(spec))?;
                }
            }
        }
        Ok(())
    }
}

fn parse(bytes: &[u8]) -> Result<Spec> {
    let spec = prd::parse(bytes)?.spec;
    lint::check_branch_here(&spec)?;
    Ok(spec)
}

fn check(path: &Path, bytes: &[u8], config: &Config) -> Result<()> {
    let file = &path.to_string_lossy();
    let mut findings = match prd::decode(bytes) {
        Ok(text) => {
            or_report(lint::of_file(&text, config).context(file.to_string())).unwrap_or_default()
        }
        Err(error) => vec![lint::finding(1, "unreadable", &error)],
    };
    let store = real(&Paths::from_env()?.store);
    if path.canonicalize().is_ok_and(|path| path.starts_with(store)) {
        let unknown = findings.iter_mut().filter(|finding| finding.rule == lint::UNKNOWN_AGENT);
        unknown.for_each(|finding| finding.severity = Severity::Warning);
    }
    if findings.iter().any(|finding| finding.severity == Severity::Error) {
        error::set_failed();
    }
    stream::print_all(findings.iter().map(|finding| Printed { file, finding }))
}
