use std::path::{Path, PathBuf};

use super::Access::{self, Hidden, Read, Write};
use super::{Host, Needs, Policy, explain, plan};

const ROOM: &str = "/h/.local/state/sm/worktrees/app/1-a";

/// A machine whose HOME is `/h`, and a job on it.
struct Case {
    needs: Needs,
    variables: Vec<(&'static str, &'static str)>,
    /// Each symbolic link, and where it leads.
    links: Vec<(&'static str, &'static str)>,
}

fn paths(list: &[&str]) -> Vec<PathBuf> {
    list.iter().map(PathBuf::from).collect()
}

fn job() -> Case {
    let needs = Needs {
        own: paths(&[ROOM]),
        inputs: paths(&["/h/app"]),
        store: Some("/h/.local/state/sm".into()),
        ..Needs::default()
    };
    Case { needs, variables: vec![("HOME", "/h"), ("PATH", "/usr/bin:.")], links: Vec::new() }
}

impl Case {
    fn policy(&self) -> Policy {
        let real = |path: &Path| {
            let follow = |(from, to): &(&str, &str)| {
                let rest = path.strip_prefix(from).ok()?.components();
                Some(Path::new(to).components().chain(rest).collect())
            };
            self.links.iter().find_map(follow).unwrap_or(path.to_owned())
        };
        let variables = self.variables.iter().map(|(k, v)| (k.to_string(), v.into())).collect();
        let temporary = Path::new("/tmp/sm-1/own");
        plan(&self.needs, &Host { variables: &variables, temporary, real: &real })
    }

    #[track_caller]
    fn gives(&self, table: &[(Access, &str)]) {
        let policy = self.policy();
        for (access, list) in table {
            for path in list.split_whitespace() {
                assert_eq!(policy.access(Path::new(path)), *access, "{path}");
            }
        }
    }
}

#[test]
fn a_job_writes_its_room_and_caches_and_reads_all_but_secrets_and_the_store() {
    job().gives(&[
        (Write, ROOM),
        (Write, "/tmp/sm-1/own/x /dev/null /h/.cargo/registry/x /h/.npm/x /h/.cache/pip/x"),
        (Read, "/etc/passwd /tmp/x /dev/sda /h/notes /h/app/.git/config /h/.bashrc /h/.cache/x"),
        (Read, "/h/.cargo/bin/x /h/.cargo/config.toml /h/.claude/settings.json /h/.npmrc"),
        (Hidden, "/h/.ssh/id /h/.aws/x /h/.gnupg/x /h/.config/gh/hosts.yml /h/.netrc"),
        (Hidden, "/h/.cargo/credentials.toml /h/.claude/.credentials.json /tmp/sm-1/other/x"),
        (Hidden, "/h/.local/state/sm/machine.json /h/.local/state/sm/worktrees/app/2-b/x"),
    ]);
}

#[test]
fn variables_move_caches_and_secrets() {
    let mut case = job();
    case.variables.extend([("CARGO_HOME", "/c"), ("XDG_CONFIG_HOME", "/x"), ("GOCACHE", "off")]);
    case.gives(&[
        (Write, "/c/registry/x"),
        (Read, "/c/bin/x /h/.cargo/registry/x"),
        (Hidden, "/c/credentials.toml /x/gh/hosts.yml /h/.config/gh/hosts.yml"),
    ]);
    assert!(case.policy().rules.keys().all(|path| path.is_absolute()));
}

#[test]
fn what_is_on_the_path_is_not_written_even_in_a_cache() {
    let mut case = job();
    case.variables
        .push(("PATH", "/h/.npm/tools/bin:/h/.cache/uv:/h/.local/share/pnpm:/h/.ssh/bin"));
    case.gives(&[
        (Write, "/h/.npm/_cacache/x /h/.local/share/pnpm/store/x"),
        (Read, "/h/.npm/tools/bin/x /h/.cache/uv/x /h/.local/share/pnpm/pnpm"),
        (Hidden, "/h/.ssh/bin/x"),
    ]);
}

#[test]
fn a_wide_grant_opens_nothing_that_it_does_not_name() {
    let mut case = job();
    case.needs.asked.write = paths(&["/h", "/h/.cargo/bin", "/tmp"]);
    case.needs.asked.read = paths(&["/h/.config", "/h/.ssh/known_hosts", "/h/.aws"]);
    case.gives(&[
        (Write, "/h/notes /h/.cargo/bin/x /tmp/x"),
        (Read, "/h/.bashrc /h/.gitconfig /h/app/x /h/.ssh/known_hosts /h/.aws/config"),
        (Hidden, "/h/.ssh/id /h/.config/gh/x /h/.local/state/sm/machine.json"),
    ]);
    assert_eq!(case.policy().exceptions(Path::new("/tmp"), Write).count(), 0);
}

#[test]
fn hiding_takes_the_caches_below_it_and_spares_the_job_its_own() {
    let mut case = job();
    case.needs.shared = paths(&["/h/app/data"]);
    case.needs.asked.hide = paths(&["/h", "/h/app/.env"]);
    case.gives(&[
        (Write, ROOM),
        (Write, "/h/app/data/x"),
        (Read, "/h/app/.git/objects/x"),
        (Hidden, "/h/notes /h/.npm/x /h/.bashrc /h/app/.env"),
    ]);
}

#[test]
fn rules_are_for_where_links_lead_unless_a_job_could_have_made_the_link() {
    let mut case = job();
    case.needs.shared = paths(&["/h/app/data", "/h/app/keys", "/h/app/rc", "/h/app/data/out"]);
    case.needs.asked.write = paths(&["/w", "/w/sub"]);
    case.links = vec![
        ("/h/.ssh", "/vault/ssh"),
        ("/h/.npm", "/big/npm"),
        ("/h/app/data/out", "/h/notes"),
        ("/h/app/data", "/big/data"),
        ("/h/app/keys", "/vault/ssh/keys"),
        ("/h/app/rc", "/h/.bashrc"),
        ("/w/sub", "/h/.aws"),
    ];
    case.gives(&[
        (Write, "/big/npm/x /big/data/x /w/x"),
        (Read, "/h/.bashrc /h/notes"),
        (Hidden, "/vault/ssh/id /vault/ssh/keys/x /h/.aws/x"),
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
fn an_agent_has_its_state_and_its_login() {
    let mut case = job();
    case.needs.state = paths(&["/h/.claude"]);
    case.gives(&[(Write, "/h/.claude/x /h/.claude/.credentials.json"), (Read, "/h/.claude.json")]);
}

#[test]
fn a_denial_names_its_path_and_the_line_that_allows_it() {
    let cases = [
        ("cat: /h/.ssh/id: Permission denied", r#"sandbox_read = ["/h/.ssh/id"]"#),
        ("/usr/bin/bash: line 1: /srv/a b: Permission denied", r#"sandbox_write = ["/srv"]"#),
        ("touch: cannot touch '/srv/old': Permission denied", r#"sandbox_write = ["/srv/old"]"#),
        ("mkdir: cannot create directory ‘/h/x’: Permission denied", r#"write = ["/h/x"]"#),
        ("Error: EACCES: permission denied, open '/h/x/y/z'", r#"write = ["/h/x"]"#),
        ("PermissionError: [Errno 13] Permission denied: '/h/f'", "create it and add"),
        (
            "error: failed to open `/srv/old`\n\nCaused by:\n  Permission denied (os error 13)",
            "/srv/old",
        ),
        ("open /srv/old: permission denied", r#"write = ["/srv/old"]"#),
        ("bash: ./run.sh: Permission denied", ""),
        ("/usr/bin/bash: line 1: run.sh: Permission denied", ""),
        ("git@example.invalid: Permission denied (publickey).", ""),
        ("cat: /srv/x: No such file or directory", ""),
    ];
    let policy = job().policy();
    let real = |path: &Path| Path::new(ROOM).join(path);
    let exists = |path: &Path| ["/", "/h", "/srv", "/srv/old"].map(Path::new).contains(&path);
    for (output, words) in cases {
        let said = explain(output, &policy, &real, &exists).unwrap_or_default();
        assert!(said.contains(words) && said.is_empty() == words.is_empty(), "{output}: {said}");
    }
}
