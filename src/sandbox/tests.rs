use std::path::{Path, PathBuf};

use super::Access::{self, Hidden, Read, Write};
use super::denial::{Facts, explain};
use super::fence::Fence;
use super::plan::{Host, plan};
use super::temporary::TemporaryLayout;
use super::{Needs, Network, Policy, Rules};
use crate::job::{CommandFailure, Denial};

const ROOM: &str = "/h/.local/state/sm/worktrees/app/1-a";

/// A machine whose HOME is `/h`, and a job on it.
struct Case {
    needs: Needs,
    variables: Vec<(&'static str, &'static str)>,
    programs: Vec<PathBuf>,
    /// Each symbolic link, and where it leads.
    links: Vec<(&'static str, &'static str)>,
}

fn paths(list: &[&str]) -> Vec<PathBuf> {
    list.iter().map(PathBuf::from).collect()
}

fn job() -> Case {
    let needs = Needs {
        own: paths(&[ROOM]),
        inputs: paths(&["/h/app/.git"]),
        private: paths(&["/h/.local/state/sm", "/h/app"]),
        caches: Some("/h/.local/state/sm/caches/app".into()),
        ..Needs::default()
    };
    let variables = vec![("HOME", "/h"), ("PATH", "/usr/bin:.")];
    Case { needs, variables, programs: Vec::new(), links: Vec::new() }
}

impl Case {
    fn rules(&self) -> Rules {
        let real = |path: &Path| {
            let follow = |(from, to): &(&str, &str)| {
                let rest = path.strip_prefix(from).ok()?.components();
                Some(Path::new(to).components().chain(rest).collect())
            };
            self.links.iter().find_map(follow).unwrap_or(path.to_owned())
        };
        let names = ".bashrc .cache .cargo .claude .claude.json .config .gitconfig .local .netrc \
                     .npm .npmrc .profile .ssh";
        let host = Host {
            variables: &self.variables.iter().map(|(k, v)| (k.to_string(), v.into())).collect(),
            temporary: &TemporaryLayout { top: "/tmp/sm-1/own".into() },
            programs: &self.programs,
            dotfiles: &|| Vec::from_iter(names.split(' ').map(|name| Path::new("/h").join(name))),
            real: &real,
            exists: &|path| !path.ends_with("missing"),
        };
        plan(&self.needs, &host)
    }

    #[track_caller]
    fn gives(&self, table: &[(Access, &str)]) {
        let rules = self.rules();
        for (access, list) in table {
            for path in list.split_whitespace() {
                assert_eq!(rules.access(Path::new(path)), *access, "{path}");
            }
        }
    }
}

#[test]
fn a_job_writes_its_room_and_its_own_caches_and_reads_only_the_system_and_settings() {
    job().gives(&[
        (Write, ROOM),
        (Write, "/tmp/sm-1/own/t/x /h/.local/state/sm/caches/app/x"),
        (Read, "/etc/passwd /opt/x /h/app/.git/config /h/.bashrc /h/.cache/pip/x /h/.npm/x"),
        (Read, "/h/.cargo/bin/x /h/.cargo/registry/x /h/.cargo/config.toml /h/.npmrc"),
        (Hidden, "/h/notes /h/Documents/x /h/app/.env /tmp/x /run/docker.sock /tmp/sm-1/other/x"),
        (Hidden, "/h/.ssh/id /h/.aws/x /h/.gnupg/x /h/.config/gh/hosts.yml /h/.netrc"),
        (Hidden, "/h/.cargo/credentials.toml /h/.config/sm/env /h/.local/share/opencode/x.db"),
        (Hidden, "/h/.claude.json /h/.claude/history.jsonl /h/.claude/.credentials.json"),
        (Hidden, "/h/.local/state/sm/machine.json /h/.local/state/sm/worktrees/app/2-b/x"),
        (Hidden, "/h/.local/state/sm/caches/other/x"),
    ]);
}

#[test]
fn variables_move_settings_and_secrets() {
    let mut case = job();
    case.variables.extend([
        ("CARGO_HOME", "/c"),
        ("XDG_CONFIG_HOME", "/h/x"),
        ("CLAUDE_CONFIG_DIR", "/claude"),
        ("JAVA_HOME", "/h/jdk"),
        ("GOROOT", "/h"),
        ("GOENV", "off"),
    ]);
    case.gives(&[
        (Read, "/c/bin/x /h/x/git/config /h/jdk/lib/x"),
        (Hidden, "/c/credentials.toml /h/x/gh/hosts.yml /h/.config/gh/hosts.yml /h/notes"),
        (Hidden, "/claude/x /h/.claude/x"),
    ]);
    assert!(case.rules().0.keys().all(|path| path.is_absolute()));
}

#[test]
fn a_program_is_readable_anywhere_but_among_secrets_and_opens_no_whole_area() {
    let mut case = job();
    case.programs = paths(&["/h/tools", "/tmp/a/bin", "/h/.claude/local", "/h/app/bin"]);
    case.programs.extend(paths(&["/h/.ssh/bin", "/h", "/tmp", "/h/.claude", "/h/app"]));
    case.gives(&[
        (Read, "/h/tools/x /tmp/a/bin/x /h/.claude/local/x /h/app/bin/x"),
        (Hidden, "/h/.ssh/bin/x /h/notes /tmp/x /h/.claude/x /h/app/.env"),
    ]);
}

#[test]
fn a_wide_grant_opens_nothing_that_it_does_not_name() {
    let mut case = job();
    case.needs.asked.write = paths(&["/h", "/h/.cargo/bin", "/tmp"]);
    case.needs.asked.read = paths(&["/h/.config", "/h/.ssh/known_hosts", "/h/.aws"]);
    case.gives(&[
        (Write, "/h/notes /h/.cache/x /h/.cargo/bin/x /tmp/x"),
        (Read, "/h/.bashrc /h/.gitconfig /h/app/.git/x /h/.ssh/known_hosts /h/.aws/config"),
        (Hidden, "/h/.ssh/id /h/.config/gh/x /h/.local/state/sm/machine.json /h/app/.env"),
    ]);
}

#[test]
fn hiding_takes_the_settings_below_it_and_spares_the_job_its_own() {
    let mut case = job();
    case.needs.shared = paths(&["/h/app/data"]);
    case.needs.asked.hide = paths(&["/h", "/h/app/data/key"]);
    case.gives(&[
        (Write, ROOM),
        (Write, "/h/app/data/x"),
        (Read, "/h/app/.git/objects/x"),
        (Hidden, "/h/notes /h/.npm/x /h/.bashrc /h/app/data/key"),
    ]);
}

#[test]
fn rules_are_for_where_links_lead_unless_a_job_could_have_made_the_link() {
    let mut case = job();
    case.needs.shared = paths(&["/h/app/data", "/h/app/keys", "/h/app/rc", "/h/app/data/out"]);
    case.needs.asked.write = paths(&["/w", "/w/sub"]);
    case.links = vec![
        ("/h/.ssh", "/vault/ssh"),
        ("/h/.gitconfig", "/h/dotfiles/git"),
        ("/h/app/data/out", "/h/notes"),
        ("/h/app/data", "/big/data"),
        ("/h/app/keys", "/vault/ssh/keys"),
        ("/h/app/rc", "/h/.bashrc"),
        ("/w/sub", "/h/.aws"),
    ];
    case.gives(&[
        (Write, "/big/data/x /w/x"),
        (Read, "/h/.bashrc /h/dotfiles/git"),
        (Hidden, "/h/notes /h/dotfiles/other /vault/ssh/id /vault/ssh/keys/x /h/.aws/x"),
    ]);
}

#[test]
fn a_directory_of_ones_own_holds_its_programs_unless_it_is_home() {
    let mut case = job();
    case.variables.push(("PATH", "/h/app/.venv/bin:/h/tools"));
    case.needs.own = paths(&["/h/app"]);
    case.gives(&[(Write, "/h/app/x /h/app/.venv/bin/x")]);
    case.needs.own = paths(&["/h"]);
    case.gives(&[(Write, "/h/notes"), (Read, "/h/tools/x /h/.profile"), (Hidden, "/h/.ssh/id")]);
}

#[test]
fn an_agent_has_its_state_less_what_exists_to_be_hidden() {
    let mut case = job();
    case.needs.state = paths(&["/h/.claude"]);
    case.needs.agent_folders = paths(&["/h/.claude/work"]);
    case.needs.asked.hide = paths(&["/h/.claude/notes", "/h/.claude/missing"]);
    case.gives(&[
        (Write, "/h/.claude/.credentials.json /h/.claude/missing"),
        (Hidden, "/h/.claude/work/.credentials.json /h/.claude/notes"),
    ]);
}

#[test]
fn a_denial_names_what_was_denied_and_the_line_that_allows_it() {
    let far_back = format!("touch: /srv/old: Read-only file system{}", "\nFAILED".repeat(80));
    let cases = [
        ("cat: /h/.ssh/id: No such file or directory", "", r#"sandbox_read = ["/h/.ssh/id"]"#),
        ("/usr/bin/bash: line 1: /srv/a b: Read-only file system", "", r#"write = ["/srv"]"#),
        ("touch: cannot touch '/srv/old': Read-only file system", "", r#"write = ["/srv/old"]"#),
        ("mkdir: cannot create directory ‘/h/x’: Read-only file system", "", r#"write = ["/h/x"]"#),
        ("Error: EROFS: read-only file system, open '/h/x/y/z'", "", r#"write = ["/h/x"]"#),
        ("OSError: [Errno 30] Read-only file system: '/h/f'", "", "create it and add"),
        ("error: failed to open `/srv/old`\n\nCaused by:\n  Read-only file system", "", "/srv/old"),
        ("open /srv/old: operation not permitted", "", r#"write = ["/srv/old"]"#),
        ("dial unix /run/d.sock: connect: no such file", "", r#"write = ["/run/d.sock"]"#),
        ("curl: (56) CONNECT tunnel failed, response 403", "a.example", r#"["a.example"]`"#),
        ("cannot download from a.example", "a.example b.example", r#"network = ["a.example"]`"#),
        ("", "a.example", r#"network = ["a.example"]"#),
        // The base must show these too.
        ("KeyError: 'DATABASE_URL'", "", r#"?pass_env = ["DATABASE_URL"]"#),
        ("HTTP error 401 while getting a package", "", r#"?sandbox_read = ["/h/.netrc"]"#),
        ("Error: getaddrinfo EAI_AGAIN a.example", "", r#"?network = "open""#),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", "", r#"network = ["localhost:5432"]"#),
        (
            "server at \"localhost\" (::1), port 5432 failed: Connection refused",
            "",
            "localhost:5432",
        ),
        // The job broke these itself.
        ("src/proxy.js:403 expected 2, got 3", "telemetry.example", ""),
        ("FAIL rolePermissions: GET /api/roles expected 200, got 500", "", ""),
        ("GET /run: not found", "", ""),
        ("DATABASE_URL_PARSER is missing a case", "", ""),
        ("Error: connect ECONNREFUSED 127.0.0.1:3000", "", ""),
        ("bash: ./run.sh: Permission denied", "", ""),
        ("cat: /etc/shadow: Permission denied", "", ""),
        ("cat: /h/.ssh/absent: No such file or directory", "", ""),
        ("cat: /srv/x: No such file or directory", "", ""),
        (&far_back, "", ""),
    ];
    let network = Network::Fenced(Fence::default());
    let policy = Policy { rules: job().rules(), network, ..Policy::default() };
    let present = "/ /h /h/.netrc /h/.ssh/id /srv /srv/old /run /run/d.sock /etc/shadow";
    let explained = |output: &str, refused: &str, status| {
        let facts = Facts {
            refused: &Vec::from_iter(refused.split_whitespace().map(String::from)),
            removed: &["DATABASE_URL".into()],
            netrc: Some("/h/.netrc".into()),
            real: &|path| Path::new(ROOM).join(path),
            exists: &|path| present.split(' ').any(|it| path == Path::new(it)),
            is_listening: &|port| port == 5432,
        };
        let (how, output) = (format!("exited with status {status}"), output.to_owned());
        explain(&CommandFailure { how, output, ..Default::default() }, &policy, &facts)
    };
    for (output, refused, words) in cases {
        let (denial, said) = explained(output, refused, 22).unzip();
        let expected = if words.starts_with('?') { Denial::Possible } else { Denial::Certain };
        assert_eq!(denial, (!words.is_empty()).then_some(expected), "{output}: {said:?}");
        assert!(said.unwrap_or_default().contains(words.trim_start_matches('?')), "{output}");
    }
    // A silent `test` is no downloader.
    assert_eq!(explained("", "telemetry.example", 1), None);
}
