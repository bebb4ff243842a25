//! Holds a proposal to the errors of `sm-prd-lint`, and each task to having a gate.

use std::path::Path;

use crate::config::Config;
use crate::intake::create::lint;
use crate::prd::{self, Severity, Spec, plans};
use crate::util::error::with_hint;

/// Lint only warns of it, and a plan with no other fault is better than none.
const NO_GATE: &str = "no-gate";

pub struct Checked {
    /// In an order in which they can be queued, unless there is a fault other than a missing gate.
    pub specs: Option<Vec<Spec>>,
    /// A sentence for each.
    pub faults: Vec<String>,
}

pub fn check(answer: &str, cwd: &Path, config: &Config) -> Checked {
    let proposed = plans::proposed(answer).unwrap_or_else(|error| vec![Err(error)]);
    let mut specs = Vec::new();
    let mut faults = Vec::new();
    for spec in proposed {
        match spec {
            Ok(spec) => specs.push(Spec { cwd: Some(cwd.to_owned()), ..spec }),
            Err(error) => faults.push(with_hint(&error)),
        }
    }
    // With a task missing, a dependency on it would seem to be a fault too.
    let is_whole = faults.is_empty();
    let mut ungated = Vec::new();
    for spec in &specs {
        let name = spec.slug.as_deref().unwrap_or_default();
        let findings = prd::write::render(spec).and_then(|file| lint::of_file(&file, config));
        faults.extend(findings.as_ref().err().map(|error| format!("{name}: {}", with_hint(error))));
        for finding in findings.unwrap_or_default() {
            if finding.severity == Severity::Error {
                faults.push(format!("{name}: {} [{}]", finding.message, finding.rule));
            } else if finding.rule == NO_GATE {
                ungated.push(format!("{name}: it has no `gate`, and the project has none"));
            }
        }
    }
    let ordered = plans::in_order(specs);
    faults.extend(ordered.as_ref().err().filter(|_| is_whole).map(with_hint));
    Checked {
        specs: ordered.ok().filter(|_| faults.is_empty()),
        faults: [faults, ungated].concat(),
    }
}
