//! JSON Schemas for the config values that have custom deserializers.

use serde_json::json;

use super::agents::Env;
use super::network::Destination;
use super::phone::{AccessToken, Topic};
use super::project::{Glob, SandboxMode};
use super::settings::Hours;
use crate::util::schema::described_as;

described_as!(
    Env,
    json!({"type": "object", "additionalProperties": {"type": ["string", "integer", "boolean"]}})
);
described_as!(Destination, json!({"type": "string"}));
described_as!(Glob, json!({"type": "string"}));
described_as!(
    Hours,
    json!({"type": "string", "pattern": r"^ *\d\d?:\d\d? *[-–] *\d\d?:\d\d? *$", "examples": ["22:00-07:00"]})
);
described_as!(SandboxMode, json!({"enum": [true, false, "auto"]}));
described_as!(Topic, json!({"type": "string", "pattern": "^https?://.+/.+"}));
described_as!(AccessToken, json!({"type": "string"}));
