//! `sm-sandbox`

use std::path::Path;

use super::world::{guarded, without_namespaces};
use crate::world::wait_until;

#[test]
fn it_writes_here_and_nowhere_else_and_reads_no_secret() {
    let Some(world) = guarded() else { return };
    let script = r#"
        mkdir a b; echo new >a/f; mv a/f b/f; ln b/f a/f; cat ~/.bashrc >/dev/null; ls ~ / >/dev/null
        for file in ~/notes ~/.bashrc ~/.cargo/bin/x ~/new $T/new $T/bin/agent; do
            denied "echo x >>$file"
        done
        for file in ~/notes $(cat hidden) ~/.ssh/id ~/.config/gh/hosts.yml ~/.netrc $SM_HOME/config.toml; do
            denied "cat $file"
        done
        denied "rm ~/.bashrc"; denied "mkdir ~/.aws"; denied "ln ~/.bashrc here"
        denied "chmod 777 ~/.bashrc"; denied "touch ~/.bashrc"; denied "chmod 600 /dev/null"
        ln -s ~/.ssh/id key; denied "cat key""#;
    let hidden = "Documents/tax other-project/.env .claude.json .claude/history.jsonl .config/sm/env \
                  .local/share/opencode/opencode.db .codex/auth.json .profile";
    let hidden = hidden
        .split_whitespace()
        .map(|file| world.write(format!("home/{file}"), "export API_KEY=mine"));
    world.write(
        "repo/hidden",
        hidden.map(|path| format!("{}\n", path.display())).collect::<String>(),
    );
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
        denied "cat ~/.bashrc"; denied "cat ~/.aws/key"; denied "cat $T/vault/aws/key""#;
    let run = "ln -s $T/vault/aws ~/.aws; ln -s ~/.bashrc alias
        sm-sandbox --write ../out/new --read '~/.netrc' --hide alias -- bash -e";
    assert_eq!(world.pipe(script, run).ok().stdout, "mine\n");

    world.write("repo/.env", "secret");
    world.sh("sm-sandbox --hide .env -- sh -ec 'denied \"cat .env\"; touch new'").ok();
    let in_home = "cd; sm-sandbox sh -ec 'echo x >>notes; denied \"touch .profile\"'";
    assert!(world.sh(in_home).ok().stderr.contains("nothing can be added"));
}

#[test]
fn a_program_and_its_installation_are_readable_wherever_they_lie() {
    let Some(world) = guarded() else { return };
    let script = r#"for prefix in ~/tools/a $T/b ~/tools/c; do
            mkdir -p $prefix/{bin,data}; echo found >$prefix/data/word
            printf '#!/bin/sh\ncat "$(dirname $(realpath $0))/../data/word"\n' >$prefix/bin/${prefix##*/}
            chmod +x $prefix/bin/*
        done
        mkdir ~/Documents; touch ~/Documents/{script,tax}; ln -s ~/Documents/script $T/bin/script
        ln -s ~/tools/c/bin/c $T/bin/c; git init -q ~/code/team/project; mkdir ~/code/bin; touch ~/code/team/project/.env
        PATH=~/tools/a/bin:$T/b/bin:~/code/bin:$PATH sm-sandbox sh -ec 'a; b; c; cat ~/Documents/script
            denied "cat ~/Documents/tax"; denied "cat ~/code/team/project/.env"'"#;
    assert_eq!(world.out(script), "found\nfound\nfound");
}

#[test]
fn it_has_terminals_of_its_own_and_cannot_type_into_the_persons() {
    let Some(world) = guarded() else { return };
    world.write(
        "repo/type.py",
        "import fcntl, os, termios
print('terminals', len(os.listdir('/dev/pts')) - 1, os.ttyname(os.openpty()[1]))
fcntl.ioctl(0, termios.TIOCSTI, b'x')",
    );
    let screen = world.sh("script -qec 'sm-sandbox python3 type.py' /dev/null").stdout;
    assert!(screen.contains("terminals 0 /dev/pts/0") && screen.contains("[Errno 1]"), "{screen}");
}

#[test]
fn no_mount_can_be_undone_from_inside() {
    let Some(world) = guarded() else { return };
    let script = r#"for start in '' 'unshare --map-root-user --mount'; do
            $start sh -c 'umount -l ~ /tmp; mount -o remount,bind,rw ~/.bashrc; cat ~/.ssh/id; echo x >>~/.bashrc'
            $start sh -c "cat /proc/$1/root$HOME/.ssh/id"
        done; echo tried"#;
    assert_eq!(world.pipe(script, "sm-sandbox bash -s $$; :").stdout, "tried\n");
    assert_eq!(world.read("home/.bashrc"), "mine\n");
}

#[test]
fn a_secret_that_appears_or_is_replaced_later_is_hidden_and_a_replaced_setting_is_not() {
    let Some(world) = guarded() else { return };
    let script = r#"mkfifo started go
        sm-sandbox -- sh -c 'echo >started; read x <go; denied "cat ~/.aws/key"; denied "cat ~/.netrc"; git status -s' &
        read -r <started; mkdir ~/.aws; echo secret >~/.aws/key; cp ~/.netrc new; mv new ~/.netrc
        git config --global alias.st status; echo >go; wait $!"#;
    world.sh(script).ok();
}

#[test]
fn its_tmpdir_is_private_fits_a_socket_and_is_removed() {
    let Some(world) = guarded() else { return };
    let script = r#"
        python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).bind(sys.argv[1])' $TMPDIR/$(printf %070d 0)
        touch /tmp/${T##*/}.mine /var/tmp/${T##*/}.mine; mkdir $TMPDIR/d; touch $TMPDIR/d/f; chmod 500 $TMPDIR/d
        sm-sandbox -- denied "echo x >$TMPDIR/f"
        echo $TMPDIR"#;
    let run = "long=$T/$(printf %090d 0); mkdir $long; TMPDIR=$long sm-sandbox bash -e";
    let path = world.pipe(script, run).ok().stdout;
    world.sh("test ! -e /tmp/${T##*/}.mine -a ! -e /var/tmp/${T##*/}.mine").ok();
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
    world
        .sh(&without_namespaces("sm-sandbox touch ran"))
        .fails(1, &["cannot confine", "hint: ", "AppArmor"]);
    assert!(!world.repo.join("ran").exists());
}
