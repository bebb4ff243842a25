//! A job's gate.

use serde::{Deserialize, Serialize};

/// A job's gate. In JSON it is a list of commands, one command, or `"none"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "GateForm", into = "GateForm")]
pub enum Gate {
    /// The person chose to land on the agent's word.
    None,
    Commands(Vec<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a list of commands, or \"none\"")]
enum GateForm {
    One(String),
    Many(Vec<String>),
}

impl From<GateForm> for Gate {
    fn from(form: GateForm) -> Gate {
        match form {
            GateForm::One(word) if word.trim().eq_ignore_ascii_case("none") => Gate::None,
            GateForm::One(command) => Gate::Commands(vec![command]),
            GateForm::Many(commands) => Gate::Commands(commands),
        }
    }
}

impl From<Gate> for GateForm {
    fn from(gate: Gate) -> GateForm {
        match gate {
            Gate::None => GateForm::One("none".into()),
            Gate::Commands(commands) => GateForm::Many(commands),
        }
    }
}
