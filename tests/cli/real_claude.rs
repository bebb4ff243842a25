//! The npm builds of Claude Code, Codex and OpenCode, talking to a scripted model and to nothing else.
//!
//! In `tests/real-claude` and `tests/real-agents`, the mock describes scenarios, and the wrapper the
//! sandbox.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::world::{self, Ran, World};

/// Where `scripts/test` keeps the programs that it fetches. Any user can read it.
pub fn cache() -> PathBuf {
    std::env::var_os("SM_TEST_CACHE").unwrap_or("/var/tmp/sm-tools-test-cache".into()).into()
}

/// Whether this process may make namespaces of its own. If not, the test is skipped.
#[track_caller]
pub fn has_namespaces(world: &World) -> bool {
    let probe = "[ $(id -u) = 0 ]; unshare --net --uts --mount --pid --fork --mount-proc true";
    let allowed = world.sh(probe).code == 0;
    if !allowed {
        world::skip("it needs root, to make private namespaces");
    }
    allowed
}

/// A [`World`] that belongs to an unprivileged user, whose agent is the real CLI.
pub struct Real {
    /// `$T` in scripts. It holds `home`, `store` and `repo`.
    pub root: PathBuf,
    world: World,
    wrapper: &'static str,
}

impl Real {
    /// `None`, after saying that the test is skipped, where the CLI can't run.
    #[track_caller]
    pub fn new() -> Option<Real> {
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        let package = format!("claude/node_modules/@anthropic-ai/claude-code-linux-{arch}");
        let cli = cache().join(package).join("claude");
        Real::with("real-claude", "with-real-claude", "claude", &[("REAL_CLAUDE", cli)])
    }

    /// The same with Codex and OpenCode on PATH, of which `kind` is the agent.
    #[track_caller]
    pub fn of_kind(kind: &str) -> Option<Real> {
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
        let modules = cache().join("agents/node_modules");
        let target = format!("{}-unknown-linux-musl", std::env::consts::ARCH);
        let codex = modules.join(format!("@openai/codex-linux-{arch}/vendor/{target}/bin/codex"));
        let opencode = modules.join(format!("opencode-linux-{arch}/bin/opencode"));
        let clis = [("REAL_CODEX", codex), ("REAL_OPENCODE", opencode)];
        Real::with("real-agents", "with-real-agent", kind, &clis)
    }

    #[track_caller]
    fn with(
        folder: &str,
        wrapper: &'static str,
        kind: &str,
        clis: &[(&str, PathBuf)],
    ) -> Option<Real> {
        if !clis.iter().all(|(_, cli)| cli.exists()) {
            world::skip("it needs the CLI's npm build, which scripts/test --all fetches");
            return None;
        }
        let world = World::new();
        if !has_namespaces(&world) {
            return None;
        }
        world.use_agent(kind);
        let folder = world::source("tests").join(folder);
        let paths = [("PROGRAMS", world::programs().to_owned()), ("WRAPPER", folder)];
        for (name, path) in paths.iter().chain(clis) {
            world.set_env(name, path.to_str().unwrap());
        }
        // Copies, because the checkout may be where that user can't read.
        let copy = r#"
            mkdir "$T/scenarios"
            find "$PROGRAMS" -maxdepth 1 -name 'sm*' ! -name '*.d' -exec install -t "$T/bin" {} +
            install -t "$T/bin" "$WRAPPER"/with-real-* "$WRAPPER"/mock_*.py"#;
        world.sh(copy).ok();
        Some(Real { root: world.root.clone(), world, wrapper })
    }

    /// What the model answers to a prompt that holds `MOCK_SCENARIO=name`. The scenario named
    /// `default` answers every other prompt.
    pub fn scenario(&self, name: &str, turns: Value) {
        self.write(format!("scenarios/{name}.json"), turns.to_string());
    }

    /// Lays TOML over the config, key by key.
    pub fn config(&self, source: &str) {
        self.world.config(source);
    }

    /// Has the default choose what is reviewed.
    pub fn unset_reviewer(&self) {
        self.world.unset_reviewer();
    }

    /// Writes a file, given relative to the root.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        self.world.write(path, contents)
    }

    /// Reads a file, given relative to the root. One that isn't there is empty.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        self.world.read(path)
    }

    /// Runs `bash -e -o pipefail` in `repo`. `auth` is `oauth` (a subscription), `key`, `token` or
    /// `none`, and for the other CLIs `plan`, `key` or `none`. Files last from one call to the next; no process does.
    pub fn sh(&self, auth: &str, script: &str) -> Ran {
        self.write("script", format!("cd \"$T/repo\"\n{script}"));
        let wrapper = self.wrapper;
        self.world.sh(&format!(
            r#"chown -hR 65534:65534 "$T"
            {wrapper} -d "$T" -s "$T/scenarios" -a {auth} -t 170 \
                -e "T=$T" -e "SM_HOME=$SM_HOME" -e GIT_CONFIG_NOSYSTEM=1 \
                bash -e -o pipefail "$T/script""#
        ))
    }

    /// Every request that the model has had, oldest first: `{time, scenario, turn, request}`.
    pub fn requests(&self) -> Vec<Value> {
        let log = self.read("requests.jsonl");
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[test]
fn the_real_cli_follows_the_scripted_model_as_an_unprivileged_user() {
    let Some(real) = Real::new() else { return };
    let commit = "id -u >who; git add who; git commit -qm who";
    real.scenario("who", json!([{"bash": commit}, {"text": "Committed."}]));
    let ask = "echo MOCK_SCENARIO=who | claude -p --permission-mode bypassPermissions";
    assert_eq!(real.sh("oauth", ask).ok().stdout, "Committed.\n");

    let later = real.sh("none", "git show main:who; sm-tick --version; test -w $SM_HOME").ok();
    assert!(later.stdout.starts_with("65534\nsm-tick "), "{later:#?}");
    let turns: Vec<_> = real.requests().iter().map(|request| request["turn"].clone()).collect();
    assert_eq!(turns, [0, 1]);
}
