//! The person's installations and settings still work for a job, which changes none of them.

use super::{assert_landed, commit_with_gate, lands_offline, with_tools};
use crate::world::World;

/// Installs, under `prefix`, a program `greet` that prints `words` from a file beside its `bin`.
fn install_greeter(world: &World, prefix: &str, words: &str) {
    world.write(format!("{prefix}/share/words"), words);
    let script = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../share/words\"\n";
    world.write(format!("{prefix}/bin/greet"), script);
    world.sh(&format!("chmod +x $T/{prefix}/bin/greet")).ok();
}

fn add_to_path(world: &World, folder: &str) {
    world.set_env("PATH", &world.out(&format!("echo {folder}:$PATH")));
}

#[test]
fn mise_gives_a_room_the_version_that_it_names_through_shims_and_exec() {
    let Some(world) = with_tools(&["toolchains"], "mise") else { return };
    for version in ["20.0.0", "22.0.0"] {
        install_greeter(
            &world,
            &format!("home/.local/share/mise/installs/node/{version}"),
            version,
        );
    }
    world.write("home/.config/mise/config.toml", "[tools]\nnode = '22'\n");
    // Mise obeys `[env]` only in a file that is trusted.
    world.write("repo/mise.toml", "[tools]\nnode = '20'\n[env]\nGREETING = 'hello'\n");
    world.sh("export MISE_OFFLINE=1; mise trust; mise reshim").ok();
    add_to_path(&world, "~/.local/share/mise/shims");
    let check = "[ $(greet) = 20.0.0 ] && [ $(mise exec -- greet) = 20.0.0 ] && \
        [ $(mise exec -- printenv GREETING) = hello ]";
    lands_offline(&world, &format!("{check} || exit; mise ls; mise --version"), check);
}

#[test]
fn a_tool_runs_from_a_folder_of_home_that_is_not_hidden_and_its_neighbours_stay_closed() {
    let Some(world) = with_tools(&[], "sh") else { return };
    install_greeter(&world, "home/tools/on-path", "hello");
    install_greeter(&world, "home/tools/linked", "linked");
    world.write("home/tools/notes", "mine");
    world.sh("mkdir ~/bin; ln -s ../tools/linked/bin/greet ~/bin/greet-too").ok();
    add_to_path(&world, "~/tools/on-path/bin:$HOME/bin");
    let gate = "[ $(greet) = hello ] && [ $(greet-too) = linked ]";
    lands_offline(&world, "denied 'cat ~/tools/notes'; denied 'cat ~/notes'", gate);
}

#[test]
fn a_program_that_go_installed_is_still_in_gopath() {
    let Some(world) = with_tools(&[], "go") else { return };
    world.write("home/go/bin/greet", "#!/bin/sh\necho hello\n");
    world.sh("chmod +x ~/go/bin/greet").ok();
    lands_offline(&world, "", "[ $($(go env GOPATH)/bin/greet) = hello ]");
}

#[test]
fn ccache_obeys_the_persons_config_and_hits_in_the_projects_cache() {
    let Some(world) = with_tools(&["toolchains"], "ccache gcc") else { return };
    world.set_env("XDG_RUNTIME_DIR", &world.out("mkdir -m700 ~/run; echo ~/run"));
    world.write("home/.config/ccache/ccache.conf", "max_files = 77\n");
    world.write("repo/.gitignore", "*.o\n");
    world.write("repo/a.c", "int a;\n");
    let script =
        "ccache gcc -c a.c; ccache --get-config max_files >limit; ccache --print-stats >stats";
    lands_offline(&world, script, "ccache gcc -c a.c");
    assert_eq!(world.read("repo/limit"), "77\n");
    // The gate compiled it first, while the project's sources were learned.
    world.sh(r"grep -E '^(direct|preprocessed)_cache_hit\s1$' stats").ok();
}

#[test]
fn cargos_config_applies_once_wherever_the_room_and_the_checkout_lie() {
    for (store, checkout) in [("store", "home/app"), ("home/.store", "repo")] {
        let Some(world) = with_tools(&[], "cargo") else { return };
        // Cargo joins the lists of all the files that it reads.
        world.write("home/.cargo/config.toml", "build.rustflags = ['--cfg=theirs']\n");
        world.sh("cargo init --quiet --lib --name app; cargo generate-lockfile").ok();
        commit_with_gate(&world, "true");
        world.sh(&format!("[ -e $T/{checkout} ] || git worktree add -q $T/{checkout}")).ok();
        world.sh(&format!("[ -e $T/{store} ] || cp -r $T/store $T/{store}")).ok();
        world.set_env("SM_HOME", &world.root.join(store).to_string_lossy());
        let count = "cargo check -v 2>&1 | grep -o cfg=theirs | wc -l";

        // The person's own trial shares the project's caches, from the other side of HOME.
        let by_hand = format!("cd $T/{checkout}; sm-sandbox sh -c '{count}; rm -r target'");
        assert_eq!(world.out(&by_hand), "1", "in {checkout}");
        world.task("a", &format!("{count} >count"), "");
        world.drain();
        assert_landed(&world, "a");
        assert_eq!(world.read("repo/count"), "1\n", "in {store}");
    }
}
