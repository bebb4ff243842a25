//! The kinds of agent, with one row of facts for each.
//!
//! The config, the scheduling policy and the sandbox need these facts, and sit below `agent` in the
//! import order. Each kind's code is in its folder under `agent/`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum AgentKind {
    #[default]
    Claude,
    Codex,
    Opencode,
    Command,
}

/// Facts about one kind of agent. Paths are written as in `sandbox::known`, and lists of them are
/// separated by spaces.
pub struct Profile {
    kind: AgentKind,
    /// The program to run when the config names none.
    pub program: &'static str,
    /// The model for a job that names none. `None` leaves the choice to the CLI.
    pub default_model: Option<&'static str>,
    /// The variable that makes the CLI bill an API key even when logged in to a subscription.
    pub api_key: Option<&'static str>,
    login_command: &'static str,
    /// The argument that precedes a session id to open that session interactively.
    resume_argument: Option<&'static str>,
    /// The variable that moves the CLI's own directory, and that directory's default.
    pub home: Option<(&'static str, &'static str)>,
    pub login_file: Option<&'static str>,
    /// The files that the CLI's next session runs or obeys, which a sandbox keeps read-only.
    pub startup_files: &'static str,
    /// The agent prints events, keeps a session, commits its own work and ends with a verdict.
    pub follows_protocol: bool,
    /// The agent can be restricted to a list of tools.
    can_limit_tools: bool,
    /// The agent understands the model and effort that a persona names.
    #[expect(dead_code)] // FOLLOW-UP: use it in holds/choice.rs and run/brief.rs.
    pub takes_persona_model: bool,
    /// A resumed launch reports the cost and tokens of the whole session, not just its own.
    #[expect(dead_code)] // FOLLOW-UP: use it in lifecycle/accounts.rs.
    pub reports_session_totals: bool,
}

const CLAUDE: Profile = Profile {
    kind: AgentKind::Claude,
    program: "claude",
    default_model: Some("sonnet"),
    api_key: Some("ANTHROPIC_API_KEY"),
    login_command: "claude auth login",
    resume_argument: Some("--resume"),
    home: Some(("CLAUDE_CONFIG_DIR", "~/.claude")),
    login_file: Some("$CLAUDE_CONFIG_DIR/.credentials.json"),
    startup_files: "$CLAUDE_CONFIG_DIR ~/.claude.json",
    follows_protocol: true,
    can_limit_tools: true,
    takes_persona_model: true,
    reports_session_totals: true,
};

/// In the order of [`AgentKind`]'s variants.
const PROFILES: &[Profile] = &[
    CLAUDE,
    Profile {
        kind: AgentKind::Codex,
        program: "codex",
        default_model: None,
        api_key: Some("CODEX_API_KEY"),
        login_command: "codex login",
        resume_argument: Some("resume"),
        home: Some(("CODEX_HOME", "~/.codex")),
        login_file: Some("$CODEX_HOME/auth.json"),
        startup_files: "$CODEX_HOME",
        follows_protocol: true,
        // Codex reads and searches through its shell.
        can_limit_tools: false,
        takes_persona_model: false,
        reports_session_totals: true,
    },
    Profile {
        kind: AgentKind::Opencode,
        program: "opencode",
        default_model: None,
        api_key: None,
        login_command: "opencode auth login",
        resume_argument: Some("--session"),
        home: None,
        login_file: Some("$XDG_DATA_HOME/opencode/auth.json"),
        startup_files: "$XDG_CONFIG_HOME/opencode ~/.opencode",
        follows_protocol: true,
        can_limit_tools: true,
        takes_persona_model: false,
        reports_session_totals: false,
    },
    // A `command` often wraps Claude Code, so it shares those defaults.
    Profile {
        kind: AgentKind::Command,
        resume_argument: None,
        home: None,
        login_file: None,
        startup_files: "",
        follows_protocol: false,
        can_limit_tools: false,
        takes_persona_model: false,
        ..CLAUDE
    },
];

const _: () = {
    let mut row = 0;
    while row < PROFILES.len() {
        assert!(PROFILES[row].kind as usize == row, "PROFILES is not in AgentKind's order");
        row += 1;
    }
};

impl AgentKind {
    pub fn profile(self) -> &'static Profile {
        &PROFILES[self as usize]
    }

    /// The kinds that stand for a particular CLI, the default first.
    pub fn clis() -> impl Iterator<Item = AgentKind> {
        PROFILES.iter().filter(|profile| profile.follows_protocol).map(|profile| profile.kind)
    }

    // FOLLOW-UP: have callers read these four from `profile()`, and make the fields public.
    pub fn program(self) -> &'static str {
        self.profile().program
    }

    pub fn login_command(self) -> &'static str {
        self.profile().login_command
    }

    pub fn resume_argument(self) -> Option<&'static str> {
        self.profile().resume_argument
    }

    pub fn can_limit_tools(self) -> bool {
        self.profile().can_limit_tools
    }
}
