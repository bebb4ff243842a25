//! Checks a proposed plan: no `sm-prd-lint` errors, and a gate for every task.

use std::path::Path;

use crate::config::Config;
use crate::intake::create::lint;
use crate::prd::{self, Severity, Spec, plans};
use crate::util::error::with_hint;

/// The lint rule for a missing gate. A plan whose only fault is this one is still usable.
const NO_GATE: &str = "no-gate";

pub struct Checked {
    /// The specs in dependency order, or `None` if there is any fault other than a missing gate.
    pub specs: Option<Vec<Spec>>,
    /// One sentence for each fault.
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
    // If a task failed to parse, don't also report dependencies on it as missing.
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
