//! `sm-sandbox`

use std::path::Path;

use super::world::{guarded, without_namespaces};
use crate::world::wait_until;

#[test]
fn it_writes_here_and_nowhere_else_and_reads_no_secret() {
    let Some(world) = guarded() else { return };
    let script = r#"
        mkdir a b; echo new >a/f; mv a/f b/f; ln b/f a/f; cat ~/notes >/dev/null; ls ~ / >/dev/null
        for file in ~/notes ~/.bashrc ~/.cargo/bin/x ~/new $T/new $T/bin/agent; do
            denied "echo x >>$file"
        done
        for file in ~/.ssh/id ~/.config/gh/hosts.yml ~/.netrc $SM_HOME/config.toml; do
            denied "cat $file"
        done
        denied "rm ~/notes"; denied "mkdir ~/.aws"; denied "ln ~/notes here"
        ln -s ~/.ssh/id key; denied "cat key""#;
    world.pipe(script, "sm-sandbox -- bash -e").ok();
    assert_eq!(world.read("repo/b/f"), "new\n");
    assert_eq!(world.read("home/notes"), "mine\n");
}

#[test]
fn flags_add_reveal_and_hide_paths_through_links_too() {
    let Some(world) = guarded() else { return };
    world.write("vault/aws/key", "secret");
    let script = r#"
        echo x >../out/new/f; cat ~/.netrc; denied "echo x >>~/.netrc"
        denied "cat ~/notes"; denied "cat ~/.aws/key"; denied "cat $T/vault/aws/key""#;
    let run = "ln -s $T/vault/aws ~/.aws; ln -s ~/notes alias
        sm-sandbox --write ../out/new --read '~/.netrc' --hide alias -- bash -e";
    assert_eq!(world.pipe(script, run).ok().stdout, "mine\n");

    world.write("repo/.env", "secret");
    let ran = world.sh("sm-sandbox --hide .env -- sh -ec 'denied \"cat .env\"; echo x >>README'");
    assert!(ran.ok().stderr.contains("nothing can be added"));
}

#[test]
fn a_secret_that_appears_later_is_hidden_too() {
    let Some(world) = guarded() else { return };
    let script = r#"mkfifo started go
        sm-sandbox -- sh -c 'echo >started; read x <go; denied "cat ~/.aws/key"' &
        read -r <started; mkdir ~/.aws; echo secret >~/.aws/key; echo >go; wait $!"#;
    world.sh(script).ok();
}

#[test]
fn its_tmpdir_is_private_fits_a_socket_and_is_removed() {
    let Some(world) = guarded() else { return };
    let script = r#"
        python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' $TMPDIR/$(printf %070d 0)
        mkdir $TMPDIR/d; touch $TMPDIR/d/f; chmod 500 $TMPDIR/d
        sm-sandbox -- denied "echo x >$TMPDIR/f"
        echo $TMPDIR"#;
    let run = "long=$T/$(printf %090d 0); mkdir $long; TMPDIR=$long sm-sandbox bash -e";
    let path = world.pipe(script, run).ok().stdout;
    assert!(path.starts_with("/tmp/sm-") && !Path::new(path.trim()).exists(), "{path}");
}

#[test]
fn it_passes_on_streams_statuses_and_signals() {
    let Some(world) = guarded() else { return };
    world.sh("sm-sandbox sh -c 'cat /dev/stdin >/dev/stdout' <~/.netrc >~/copy").ok();
    assert_eq!(world.read("home/copy"), "mine\n");
    assert_eq!(world.sh("sm-sandbox sh -c 'exit 42'").code, 42);
    assert_eq!(world.sh("sm-sandbox sh -c 'kill -9 $$'").code, 137);
    world.sh("sm-sandbox absent").fails(127, &["cannot run absent"]);
    world.sh("sm-sandbox ./README").fails(126, &["cannot run ./README"]);
    world.sh("sm-sandbox").fails(2, &["COMMAND"]);

    let script = "exec sm-sandbox sh -c 'echo $TMPDIR >up; exec sleep 600'";
    let mut child = world.command(script).spawn().unwrap();
    wait_until("it has started", || world.read("repo/up").ends_with('\n'));
    world.sh(&format!("kill {}", child.id())).ok();
    assert_eq!(child.wait().unwrap().code(), Some(143));
    assert!(!Path::new(world.read("repo/up").trim()).exists());
}

#[test]
fn from_linux_6_12_it_cannot_signal_a_process_outside() {
    let Some(world) = guarded() else { return };
    if world.sh("printf '6.12\\n%s\\n' $(uname -r) | sort -VC").code != 0 {
        return crate::world::skip("it needs Linux 6.12");
    }
    world.sh(r#"sm-sandbox denied "kill -0 $$"; sm-sandbox sh -c 'sleep 600 & kill $!'"#).ok();
}

#[test]
fn where_it_cannot_confine_it_runs_nothing() {
    let Some(world) = guarded() else { return };
    world.sh(&without_namespaces("sm-sandbox touch ran")).fails(1, &["Landlock", "hint: "]);
    assert!(!world.repo.join("ran").exists());
}
