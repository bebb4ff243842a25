//! How a JSON Schema describes the values that the config reads in a way of its own.

use serde_json::json;

use super::agents::Env;
use super::checks::Glob;
use super::hours::Hours;
use super::sandbox::SandboxMode;
use crate::util::schema::described_as;

described_as!(
    Env,
    json!({"type": "object", "additionalProperties": {"type": ["string", "integer", "boolean"]}})
);
described_as!(Glob, json!({"type": "string"}));
described_as!(
    Hours,
    json!({"type": "string", "pattern": r"^ *\d\d?:\d\d? *[-–] *\d\d?:\d\d? *$", "examples": ["22:00-07:00"]})
);
described_as!(SandboxMode, json!({"enum": [true, false, "auto"]}));
