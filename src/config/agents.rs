//! `[agent]` and each `[agents.NAME]`.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use super::AgentKind;
use super::paths::expand_home;

/// The name of `[agent]` in a task, a row, a `fallback` and an `escalate`.
pub const DEFAULT_AGENT: &str = "default";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Billing {
    Subscription,
    Api,
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "AgentTable", inline))]
#[serde(from = "AgentTable")]
pub struct Agent {
    pub name: String,
    pub kind: AgentKind,
    pub command: Vec<String>,
    pub launcher: Vec<String>,
    /// The model that the config names, if any; see [`Agent::usual_model`].
    pub model: Option<String>,
    pub permission_mode: String,
    pub billing: Billing,
    pub env: Env,
    pub fallback: Vec<String>,
    /// The agents that its stuck jobs move up to, in order.
    pub escalate: Vec<String>,
}

/// The account that limits, logins and spending belong to. Changing an agent's kind changes its
/// account.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Account<'a> {
    /// `None` for `[agent]`.
    pub name: Option<&'a str>,
    pub kind: AgentKind,
}

impl Agent {
    pub fn account(&self) -> Account<'_> {
        Account { name: Some(&*self.name).filter(|name| *name != DEFAULT_AGENT), kind: self.kind }
    }

    /// The name of the agent's table: `agent` or `agents.NAME`.
    pub fn table(&self) -> String {
        self.account().name.map_or("agent".into(), |name| format!("agents.{name}"))
    }

    /// The model for a job that names none. `None` leaves the choice to the CLI's own config.
    pub fn usual_model(&self) -> Option<&str> {
        self.model.as_deref().or(self.kind.profile().default_model)
    }

    /// Whether the agent's usual model is `model`, or one of the two is an alias such as `opus`.
    pub fn runs(&self, model: &str) -> bool {
        let stands_for =
            |alias: &str, name: &str| name.split(['-', '/', '.']).any(|it| it == alias);
        self.usual_model()
            .is_some_and(|own| own == model || stands_for(own, model) || stands_for(model, own))
    }

    /// The API key variable to remove from the agent's environment, so that its subscription pays.
    pub fn withheld_key(&self) -> Option<&'static str> {
        self.kind.profile().api_key.filter(|_| self.billing == Billing::Subscription)
    }

    fn from_table(name: String, table: AgentTable) -> Agent {
        let by_name = AgentKind::clis().find(|kind| kind.profile().program == name);
        let kind = table.kind.or(by_name).unwrap_or_default();
        let has_own_key = kind.profile().api_key.is_none_or(|key| table.env.get(key).is_some());
        let usual_billing = if has_own_key { Billing::Api } else { Billing::Subscription };
        Agent {
            name,
            kind,
            command: table.command.unwrap_or_else(|| vec![kind.profile().program.into()]),
            launcher: table.launcher,
            model: table.model,
            permission_mode: table.permission_mode.unwrap_or_else(|| "bypassPermissions".into()),
            billing: table.billing.unwrap_or(usual_billing),
            env: table.env,
            fallback: table.fallback,
            escalate: table.escalate,
        }
    }
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Agent"))]
#[serde(default, deny_unknown_fields)]
struct AgentTable {
    kind: Option<AgentKind>,
    command: Option<Vec<String>>,
    launcher: Vec<String>,
    model: Option<String>,
    permission_mode: Option<String>,
    billing: Option<Billing>,
    env: Env,
    fallback: Vec<String>,
    escalate: Vec<String>,
}

impl From<AgentTable> for Agent {
    fn from(table: AgentTable) -> Agent {
        Agent::from_table(DEFAULT_AGENT.into(), table)
    }
}

impl Default for Agent {
    fn default() -> Agent {
        AgentTable::default().into()
    }
}

/// Each `[agents.NAME]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(
    test,
    derive(schemars::JsonSchema),
    schemars(with = "BTreeMap<String, AgentTable>", inline)
)]
#[serde(from = "BTreeMap<String, AgentTable>")]
pub struct NamedAgents(pub(super) Vec<Agent>);

impl From<BTreeMap<String, AgentTable>> for NamedAgents {
    fn from(tables: BTreeMap<String, AgentTable>) -> NamedAgents {
        NamedAgents(
            tables.into_iter().map(|(name, table)| Agent::from_table(name, table)).collect(),
        )
    }
}

/// An agent's environment variables. Values may be secret, so no message quotes one.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Env(BTreeMap<String, String>);

impl Env {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for Env {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl TryFrom<toml::Value> for Env {
    type Error = String;

    fn try_from(table: toml::Value) -> Result<Env, String> {
        let toml::Value::Table(table) = table else {
            return Err(r#"expected a table, such as { NAME = "value" }"#.into());
        };
        let variable = |(name, value): (String, toml::Value)| {
            if name.is_empty() || name.contains(['=', '\0']) {
                return Err("a variable's name is empty, or holds `=` or a NUL".to_owned());
            }
            let value = match value {
                toml::Value::String(path) if path.starts_with("~/") => {
                    expand_home(path.as_ref()).to_string_lossy().into_owned()
                }
                toml::Value::String(text) if !text.contains('\0') => text,
                toml::Value::Integer(_) | toml::Value::Boolean(_) => value.to_string(),
                _ => return Err(format!("the value of {name} must be a string, with no NUL")),
            };
            Ok((name, value))
        };
        table.into_iter().map(variable).collect::<Result<_, _>>().map(Env)
    }
}
