//! Reads each profile back with a small model of Seatbelt, since only a Mac has the real one.

use proptest::prelude::*;
use regex_lite::Regex;

use super::*;
use crate::sandbox::Access::{Hidden, Read, Write};
use crate::sandbox::fence::Fence;

const READ: &str = "file-read-data";
const WRITE: &str = "file-write*";
const CONNECT: &str = "network-outbound";
const USER: &str = "/private/var/folders/ab/id";

/// A parenthesised form: its words and strings, and the forms nested in it.
#[derive(Default)]
struct Form {
    words: Vec<String>,
    forms: Vec<Form>,
}

fn parse(profile: &str) -> Vec<Form> {
    let token = Regex::new(r##";.*|#"([^"]*)"|"((?:\\.|[^"\\])*)"|([^\s()]+)|[()]"##).unwrap();
    let escape = Regex::new(r"\\(.)").unwrap();
    let mut open = vec![Form::default()];
    for found in token.captures_iter(profile) {
        let string = found.get(2).map(|it| escape.replace_all(it.as_str(), "$1").into_owned());
        let word = found.get(1).or(found.get(3)).map(|it| it.as_str().to_owned());
        open.last_mut().unwrap().words.extend(string.or(word));
        if &found[0] == "(" {
            open.push(Form::default());
        } else if &found[0] == ")" {
            let form = open.pop().unwrap();
            open.last_mut().expect("a parenthesis too many").forms.push(form);
        }
    }
    assert_eq!(open.len(), 1, "a parenthesis is left open");
    open.remove(0).forms
}

/// `target` is a path, a service, or `PROTOCOL HOST:PORT`. A directory's path ends with a slash.
fn matches(filter: &Form, target: &str) -> bool {
    let words = Vec::from_iter(filter.words.iter().map(String::as_str));
    let all = || filter.forms.iter().all(|inner| matches(inner, target));
    match words[..] {
        ["require-all"] | ["remote", "unix-socket"] => all(),
        ["require-not"] => !all(),
        ["subpath", path] => Path::new(target).starts_with(path),
        ["literal" | "global-name", name] => Path::new(target) == Path::new(name),
        ["regex", pattern] => Regex::new(pattern).unwrap().is_match(target.trim_end_matches('/')),
        ["vnode-type", "DIRECTORY"] => target.ends_with('/'),
        ["remote", "ip"] => !target.starts_with('/'),
        ["remote", "ip", "localhost:*"] => target.contains(" localhost:"),
        ["remote", protocol, address] => target == format!("{protocol} {address}"),
        _ => false,
    }
}

fn allows(profile: &[Form], operation: &str, target: &str) -> bool {
    let applies = |rule: &&Form| {
        rule.words.iter().any(|word| word == operation)
            && (rule.forms.is_empty() || rule.forms.iter().any(|filter| matches(filter, target)))
    };
    profile.iter().rfind(applies).is_none_or(|rule| rule.words[0] == "allow")
}

fn policy(rules: &[(&str, Access)]) -> Policy {
    let rules = rules.iter().map(|(path, access)| (path.replace('$', USER).into(), *access));
    Policy { rules: Rules(rules.collect()), ..Policy::default() }
}

/// Each row has an operation, and the comma-separated targets that it is allowed and denied.
#[track_caller]
fn check(policy: &Policy, table: &[(&str, &str, &str)]) {
    let listeners = [("tcp", 5432), ("tcp", 6379), ("udp", 53)];
    let listeners = listeners.map(|(protocol, port)| Listener { protocol, port }).into();
    let profile = parse(&profile(policy, &listeners));
    for (operation, allowed, denied) in table {
        for (targets, expected) in [(allowed, true), (denied, false)] {
            for target in targets.split_terminator(", ").map(|it| it.replace('$', USER)) {
                assert_eq!(allows(&profile, operation, &target), expected, "{operation} {target}");
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_last_rule_that_matches_says_what_the_policy_does(
        rules in prop::collection::vec(("(/(a|a-b|b)){1,3}", 0..3usize), 0..8),
        path in "(/(a|a-b|b)){1,4}",
    ) {
        let rules = rules.iter().map(|(path, access)| (&**path, [Hidden, Read, Write][*access]));
        let policy = policy(&Vec::from_iter(rules));
        let profile = parse(&profile(&policy, &BTreeSet::new()));
        for (operation, needed) in [(READ, Read), (WRITE, Write), (CONNECT, Write)] {
            let is_granted = policy.rules.access(Path::new(&path)) >= needed;
            prop_assert_eq!(allows(&profile, operation, &path), is_granted, "{}", operation);
        }
    }
}

#[test]
fn a_path_stays_text() {
    let odd = r#"/h\")) (allow default) ;"#;
    check(&policy(&[(odd, Read)]), &[(READ, odd, "/h"), (WRITE, "", odd)]);
}

#[test]
fn a_directory_that_holds_a_secret_stays_put() {
    let policy = policy(&[("/w", Write), ("/w/a/key", Hidden)]);
    check(&policy, &[("file-write-unlink", "/w/b/", "/w/, /w/a/")]);
}

#[test]
fn a_hidden_directory_is_listable_only_above_what_may_be_read() {
    let mut policy = policy(&[("/", Read), ("/h", Hidden), ("/h/code/app/.git", Read)]);
    policy.links.insert("/h/links/tool".into(), "/opt/tool".into());
    let hidden = "/h/Documents/, /h/.ssh/, /h/code/other/, /h/code/app/.env";
    check(&policy, &[(READ, "/usr/, /h/, /h/code/, /h/code/app/, /h/links/", hidden)]);
}

#[test]
fn the_usual_devices_and_here_documents_work_and_terminals_are_closed() {
    let policy = policy(&[("/", Read), ("/private/var/tmp", Hidden)]);
    let open = "/dev/null, /dev/fd/1, /dev/ptmx, /private/var/tmp/sh-thd-1700000000";
    let closed = "/dev/ttys003, /private/var/tmp/notes";
    check(&policy, &[(READ, open, closed), (WRITE, open, closed), (WRITE, "", "/dev/disk0")]);
}

#[test]
fn the_users_folders_open_only_for_names_that_mktemp_and_the_system_make() {
    let policy = policy(&[
        ("/", Read),
        (USER_FOLDERS, Hidden),
        ("$/T/tmp.Store00000/rooms/1", Write),
        ("$/T/tmp.Store00000/input", Read),
    ]);
    let open = "$/T/tmp.3weETi2UK3, $/T/build.sh.p9ZBhkfR/a/b, $/C/mds/mds.lock, \
                $/T/TemporaryItems/NSIRD_swift_a1B2c3/x, $/T/tmp.Store00000/rooms/1/x";
    let closed = "$/T/, $/T/xcrun_db, $/C/clang/ModuleCache/x, $/T/com.apple.sharingd/x, \
                  $/T/sm-501/0123456789/t/x, $/T/tmp.Store00000/rooms/2/x";
    check(&policy, &[(READ, open, closed), (WRITE, open, closed)]);
    check(&policy, &[(WRITE, "", "$/T/tmp.Store00000/input"), (CONNECT, "", "$/T/a.3weETi2U/s")]);
}

#[test]
fn a_fence_leaves_only_loopback_less_the_unlisted_ports_in_use() {
    let mut policy = policy(&[("/", Read)]);
    let outside = "tcp 192.0.2.1:443, udp 192.0.2.1:53, /private/var/run/mDNSResponder";
    let in_use = "tcp localhost:6379, udp localhost:53";
    let (resolver, socket) = ("com.apple.dnssd.service", "/private/var/run/docker.sock");
    check(
        &policy,
        &[(CONNECT, outside, socket), (CONNECT, in_use, ""), ("mach-lookup", resolver, "")],
    );

    let allowed = ["localhost:5432", "a.example:6379"].map(|it| it.parse().unwrap()).into();
    policy.network = Network::Fenced(Fence { allowed, ..Fence::default() });
    check(
        &policy,
        &[
            (CONNECT, "tcp localhost:5432, tcp localhost:3000, tcp localhost:53", outside),
            (CONNECT, "", in_use),
            ("mach-lookup", "com.apple.trustd.agent", resolver),
        ],
    );
}

#[test]
fn no_service_starts_a_program_and_the_keychains_opens_only_with_its_files() {
    let keychain = "com.apple.securityd.xpc";
    let closed = "com.apple.coreservices.launchservicesd, com.apple.coreservices.appleevents, \
                  com.apple.pasteboard.1";
    let agent = policy(&[("/h/Library/Keychains", Write)]);
    check(&agent, &[("mach-lookup", keychain, closed)]);
    check(&agent, &["lsopen", "appleevent-send", "job-creation"].map(|it| (it, "", "anything")));
    check(&policy(&[("/h/Library/Keychains", Hidden)]), &[("mach-lookup", "", keychain)]);
}
