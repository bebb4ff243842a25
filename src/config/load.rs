//! Reads and validates the config, and applies overrides from the environment.

use std::path::Path;
use std::{env, fs, io};

use anyhow::{Context, Result};
use itertools::Itertools;

use super::agents::DEFAULT_AGENT;
use super::paths::{Paths, is_inside, is_outside};
use super::project::{SandboxConfig, is_passed};
use super::settings::Config;
use super::shared_file::Trusted;
use crate::util::error::refusal;
use crate::util::{mask, text};

const SLOTS_VARIABLE: &str = "SM_SCHEDULER_MAX_CONCURRENCY";
const HINT: &str = "correct it; `man 7 sm` lists every key";

impl Config {
    pub fn load() -> Result<Config> {
        Config::load_from(&Paths::from_env()?.config)
    }

    pub fn load_from(path: &Path) -> Result<Config> {
        let trusted = Trusted::load()?;
        let mut config =
            Config::read(path, &trusted).with_context(|| path.display().to_string())?;
        if let Some(slots) = env::var(SLOTS_VARIABLE).ok().filter(|slots| !slots.is_empty()) {
            config.schedule.slots = slots.trim().parse().map_err(|_| {
                refusal(format!("{SLOTS_VARIABLE} is `{slots}`"), "set it to a whole number")
            })?;
        }
        let passed = config.passed_variables();
        let passed = passed.iter().map(|(name, value)| (&**name, &**value));
        mask::also(config.agents().flat_map(|agent| agent.env.iter()).chain(passed));
        config.withhold_forge_tokens();
        Ok(config)
    }

    /// The variables of this process that any project's `pass_env` names.
    fn passed_variables(&self) -> Vec<(String, String)> {
        let tables = self.projects.iter().map(|table| &table.overrides).chain([&self.project]);
        let patterns = Vec::from_iter(tables.flat_map(|it| it.over(it).sandbox_config().pass_env));
        let all = env::vars_os().filter(|_| !patterns.is_empty());
        let texts =
            all.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        texts.filter(|(name, _)| is_passed(&patterns, name)).collect()
    }

    fn read(path: &Path, trusted: &Trusted) -> Result<Config> {
        let source = match fs::read(path) {
            Ok(bytes) => text::decode(&bytes)?,
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            Err(error) => return Err(error.into()),
        };
        let mut config = Config::parse(&source)?;
        config.projects.locate();
        if !trusted.0.is_empty() {
            config.projects.add_trusted(trusted, &source.parse()?)?;
        }
        Ok(config)
    }

    pub fn parse(source: &str) -> Result<Config> {
        Config::parse_unchecked(source)?.checked()
    }

    /// Parses a `.sm.toml` as a whole config, with this config's agents.
    pub fn parse_shared(&self, source: &str) -> Result<Config> {
        Config {
            agents: self.agents.clone(),
            agent: self.agent.clone(),
            ..Config::parse_unchecked(source)?
        }
        .checked()
    }

    fn parse_unchecked(source: &str) -> Result<Config> {
        toml::from_str(source).map_err(|error| {
            let before = error.span().and_then(|span| source.get(..span.start)).unwrap_or_default();
            let index = before.matches('\n').count();
            let line = text::clip(quotable(source, index), 60);
            let message = match line == "phone" && error.message().starts_with("invalid type") {
                true => "expected a table, which has the topic as its `url`",
                false => error.message(),
            };
            let what = format!("line {} ({line}): {message}", index + 1);
            refusal(what, text::suggestion(error.message()).unwrap_or_else(|| HINT.into()))
        })
    }

    fn checked(self) -> Result<Config> {
        self.check().map_err(|what| refusal(what, HINT))?;
        Ok(self)
    }

    /// Checks the constraints that the keys' types don't express.
    fn check(&self) -> Result<(), String> {
        let limits = &self.limits;
        self.check_agents()?;
        self.phone.check()?;
        let numbers = [
            ("limits.five_hour_share", Some(limits.five_hour_share), 1.0),
            ("limits.weekly_share", Some(limits.weekly_share), 1.0),
            ("limits.job_usd", limits.job_usd, f64::INFINITY),
            ("limits.daily_usd", limits.daily_usd, f64::INFINITY),
            ("machine.max_load_per_core", Some(self.machine.max_load_per_core), f64::INFINITY),
        ];
        for (key, value, most) in numbers {
            if let Some(value) = value.filter(|value| !(0.0..=most).contains(value)) {
                let range = if most.is_finite() { "from 0 to 1" } else { "0 or more" };
                return Err(format!("{key} is {value}, and must be {range}"));
            }
        }
        let is_rooted = |key: &str| key.starts_with('/') || Path::new(key).starts_with("~");
        if let Some(table) = self.projects.iter().find(|table| !is_rooted(&table.key)) {
            return Err(format!(
                "projects.{:?} must be a path that starts with / or ~/",
                table.key
            ));
        }
        let tables = self.projects.iter().map(|table| &table.overrides).chain([&self.project]);
        // The sandbox takes paths literally, so a pattern would silently hide nothing.
        for SandboxConfig { write, read, hide, pass_env, .. } in
            tables.clone().map(|it| it.over(it).sandbox_config())
        {
            let is_name = |name: &str| {
                name.contains(char::is_alphanumeric)
                    && name.chars().all(|c| c.is_alphanumeric() || "_*".contains(c))
            };
            // The entry is not quoted, as it may be a `NAME=secret`.
            if !pass_env.iter().all(|name| is_name(name)) {
                return Err(r#"pass_env takes names, such as "DATABASE_URL" or "NPM_*""#.into());
            }
            let mut paths = write.iter().chain(&read).chain(&hide);
            if let Some(path) = paths.find(|path| path.to_string_lossy().contains(['*', '$'])) {
                return Err(format!("the sandbox takes no pattern or variable, such as {path:?}"));
            }
        }
        let copies = tables.clone().flat_map(|table| table.copy.iter().flatten());
        let links = tables.flat_map(|table| table.link.iter().flatten());
        match copies.chain(links.filter(|path| !is_outside(path))).find(|path| !is_inside(path)) {
            Some(path) => Err(format!(
                "copy and link take paths inside the project, or for link beside it as in \"../lib\", not {path:?}"
            )),
            None => Ok(()),
        }
    }

    fn check_agents(&self) -> Result<(), String> {
        let known = |key: &str, name: &str| match self.agent_named(Some(name)) {
            Some(_) => Ok(()),
            None => Err(format!("{key}: {}", self.no_agent(name))),
        };
        let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
        for name in self.agents.0.iter().map(|agent| &agent.name) {
            if name == DEFAULT_AGENT {
                return Err(format!("[agents.{name}] has the name of [agent]"));
            } else if !name.starts_with(char::is_alphanumeric) || !name.chars().all(is_plain) {
                return Err(format!("agents.{name:?} must be a name of letters, digits, - and _"));
            }
        }
        for agent in self.agents() {
            let table = agent.table();
            if agent.command.first().is_none_or(String::is_empty) {
                return Err(format!("{table}.command names no program"));
            }
            agent.fallback.iter().try_for_each(|name| known(&format!("{table}.fallback"), name))?;
            agent.escalate.iter().try_for_each(|name| known(&format!("{table}.escalate"), name))?;
            if let Some(name) = [&agent.name].into_iter().chain(&agent.escalate).duplicates().next()
            {
                return Err(format!("{table}.escalate puts `{name}` on two steps of one ladder"));
            }
        }
        let tables = self.projects.iter().map(|table| &table.overrides).chain([&self.project]);
        let mut reviewers = tables.filter_map(|table| table.over(table).reviewer_agent);
        reviewers.try_for_each(|name| known("reviewer_agent", name))
    }
}

/// A line of the config to quote in an error, without any value that might be a secret from an
/// agent's `env`, or from `[phone]`.
fn quotable(source: &str, index: usize) -> &str {
    let lines: Vec<_> = source.lines().take(index + 1).map(str::trim).collect();
    let line = lines.get(index).copied().unwrap_or_default();
    let heading = lines.iter().rev().find(|line| line.starts_with('[')).unwrap_or(&line);
    let is_private = text::has_any(heading, &["agent", "phone"])
        || ["agent", "phone", "url", "token"].iter().any(|key| line.starts_with(key));
    if line.starts_with('[') || !is_private {
        return line;
    }
    let key = line.split_once('=').map_or("", |(key, _)| key.trim());
    let key = if key.contains('/') { "" } else { key };
    if ["kind", "billing", "fallback", "escalate"].contains(&key) && !heading.contains("env") {
        line
    } else {
        key
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Land;
    use crate::util::error::hint_of;

    #[test]
    fn an_unknown_key_is_an_error_with_a_suggestion() {
        let error = Config::parse("[schedule]\nslot = 2").unwrap_err();
        assert!(
            error.to_string().starts_with("line 2 (slot = 2): unknown field `slot`"),
            "{error}"
        );
        assert_eq!(hint_of(&error), Some("did you mean `slots`?"));
    }

    #[test]
    fn a_value_out_of_range_names_its_key() {
        let cases = [
            ("[limits]\nweekly_share = 80", "weekly_share"),
            ("[limits]\njob_usd = nan", "job_usd"),
            ("[limits]\nidle = 20", "idle"),
            ("[agent]\ncommand = []", "agent.command"),
            ("[agents.a]\ncommand = []", "agents.a.command"),
            ("[agent]\nfallback = ['b']\n[agents.a]", "no agent `b`; the config has default, a"),
            ("[agents.a]\nescalate = ['b']", "agents.a.escalate: there is no agent `b`"),
            ("[agent]\nescalate = ['a', 'default']\n[agents.a]", "`default` on two steps"),
            ("project.reviewer_agent = 'b'", "reviewer_agent: there is no agent `b`"),
            ("[agents.default]", "the name of [agent]"),
            ("[agents.'a b']", "a name of letters"),
            ("[project]\ncopy = ['../secret']", "../secret"),
            ("[projects.app]", "app"),
            ("project.sandbox_hide = ['~/*.pem']", "no pattern"),
            ("project.network = ['localhost']", "needs a port"),
            ("project.network = '*'", "or \"open\""),
            ("project.pass_env = ['A=b']", "pass_env takes names"),
            ("project.sandbox = 'yes'", "true, false or \"auto\""),
        ];
        for (source, named) in cases {
            assert!(Config::parse(source).unwrap_err().to_string().contains(named), "{source}");
        }
    }

    #[test]
    fn an_agents_defaults_follow_from_its_kind_and_its_name() {
        let source = "[agent]\nmodel = 'opus'\n[agents.codex]\n[agents.o]\nkind = 'opencode'\n\
                      [agents.paid]\nenv = { ANTHROPIC_API_KEY = 'k', N = 1 }";
        let config = Config::parse(source).unwrap();
        let found: Vec<_> = config
            .agents()
            .map(|it| (&*it.command[0], it.usual_model(), it.withheld_key()))
            .collect();
        let expected = [
            ("claude", Some("opus"), Some("ANTHROPIC_API_KEY")),
            ("codex", None, Some("CODEX_API_KEY")),
            ("opencode", None, None),
            ("claude", Some("sonnet"), None),
        ];
        assert_eq!(found, expected);
    }

    #[test]
    fn no_error_quotes_a_value_that_is_meant_for_env() {
        for source in [
            "[agents.a]\nenv = { KEY = hunter22 }",
            "[agents.a]\nenv = 'KEY=hunter22'",
            "[agents.a]\nenv = ['KEY=hunter22']",
            "[agents.a]\nenv = { 'KEY=hunter22' = '' }",
            "[agents.a.env]\nKEY = \"hunter22",
            "[agents.a]\nKEY = 'hunter22'",
            "agents.a = { knd = 'codex', env = { KEY = 'hunter22' } }",
        ] {
            let error = format!("{:?}", Config::parse(source).unwrap_err());
            assert!(error.starts_with("line ") && !error.contains("hunter22"), "{error}");
        }
    }

    #[test]
    fn one_string_will_do_for_a_list() {
        let source = "[project]\ngate = 'npm test'\nsetup = \"a\\nb\\n\"\ncopy = '.env'\nlink = ''";
        let config = Config::parse(source).unwrap();
        let project = config.project(Path::new("/app"));
        assert_eq!(project.gate, ["npm test"]);
        assert_eq!(project.setup.unwrap(), ["a", "b"]);
        assert_eq!(project.copy, [Path::new(".env")]);
        assert!(project.link.unwrap().is_empty());
        let error = Config::parse("project.gate = 5").unwrap_err().to_string();
        assert!(error.contains("a string or a list of strings"), "{error}");
    }

    #[test]
    fn a_project_overrides_only_the_keys_it_sets() {
        let source = "[project]\ngate = ['make']\n[projects.'/app']\nland = 'review'";
        let config = Config::parse(source).unwrap();
        let app = config.project(Path::new("/app"));
        assert_eq!((app.land, app.gate), (Land::Review, &["make".to_owned()][..]));
        assert_eq!(config.project(Path::new("/other")).land, Land::Auto);
    }
}
