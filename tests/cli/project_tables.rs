//! `[projects."PATH"]` applies, or the person is told.

use crate::world::World;

const WORK: &str = "echo a >a; git add a; git commit -qm a";

/// A repository with a subfolder, a linked worktree, a neighbour and a symbolic link to it.
fn world() -> World {
    let world = World::new();
    world
        .sh("mkdir web; git worktree add -q $T/linked; git init -q $T/other; ln -s $T/repo ~/app")
        .ok();
    world
}

/// Leaves these as the config's only tables, each asking for review.
fn review(world: &World, paths: &[&str]) {
    let tables: String = paths.iter().map(|path| format!("'{path}'.land = 'review'\n")).collect();
    let tables = tables.replace("$T", world.root.to_str().unwrap());
    world.config("projects = false");
    world.config(&format!("[projects]\n{tables}"));
}

#[test]
fn any_path_that_leads_to_the_root_applies() {
    for path in ["$T/repo/", "~/app", "$T//repo/web/.."] {
        let world = world();
        review(&world, &[path]);
        world.write("tasks/a", WORK);
        assert_eq!(world.sh("sm-prd-create a --gate true").ok().stderr, "");
        world.drain();
        assert_eq!(world.state("a"), "needs_review awaiting_approval", "{path}");
    }
}

#[test]
fn a_table_that_nearly_names_the_project_holds_its_jobs() {
    let world = world();
    world.task("a", WORK, "--gate true");
    for (paths, words) in [
        (&["$T/Repo"][..], "differs in letter case"),
        (&["~/APP/"], "differs in letter case"),
        (&["$T/repo/web"], "is a folder inside"),
        (&["$T/repo/.git"], "is a folder inside"),
        (&["$T/REPO/gone"], "is a path inside"),
        (&["$T/linked"], "is a linked worktree"),
        (&["$T"], "is a folder above"),
        (&["$T/rpeo"], "is nearly the path"),
        (&["$T/repo.git"], "is nearly the path"),
        (&["$T/*"], "is a pattern"),
        (&["$T/repo", "$T/repo/web"], "is a folder inside"),
        (&["$T/repo", "$T/repo/"], "name one project"),
    ] {
        review(&world, paths);
        world.drain();
        let hold = &world.job("a")["hold"];
        assert_eq!(hold["reason"], "config_mismatch", "{paths:?}");
        assert!(hold["detail"].as_str().unwrap().contains(words), "{paths:?}: {hold}");
        assert!(world.sh("sm-prd-create b --dry-run").ok().stderr.contains(words), "{paths:?}");
    }
    assert!(world.out("sm-status").contains("1 needs you"));
    assert_eq!(world.read("launches"), "");

    review(&world, &["$T", "$T/repo"]);
    world.drain();
    assert_eq!(world.state("a"), "needs_review awaiting_approval");
}

#[test]
fn a_job_that_only_needs_to_land_is_held_too() {
    let world = world();
    world.task("a", WORK, "--gate true");
    review(&world, &["$T/repo"]);
    world.drain();
    review(&world, &["$T/Repo"]);
    world.sh("sm-queue accept a; sm-tick --drain");
    assert_eq!(world.job("a")["hold"]["reason"], "config_mismatch");
    assert!(!world.repo.join("a").exists());
}

#[test]
fn a_table_that_matches_nothing_is_reported_and_holds_no_job() {
    let world = world();
    review(&world, &["/no/such/place", "$T/other"]);
    world.write("tasks/a", WORK);
    for command in ["sm-prd-create a --gate true 2>&1", "sm-setup doctor", "sm-status --json"] {
        let said = world.sh(command).stdout;
        assert_eq!(said.matches("matches no repository").count(), 1, "{command}: {said}");
        assert!(said.contains("/no/such/place"), "{command}: {said}");
    }
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
}

#[test]
fn a_directory_outside_git_may_have_a_table() {
    let world = World::plain();
    review(&world, &["$T/repo"]);
    assert_eq!(world.sh("sm-prd-create a --gate true").ok().stderr, "");
    assert!(!world.out("sm-status --json").contains("config_mismatch"));
}

#[test]
fn copy_and_link_take_globs() {
    let world = World::new();
    world.sh("touch .env.example; echo '.env*\ndata*\n?id?' >.gitignore; git add -f .; git commit -qm a").ok();
    world.sh("touch .env .env.local '[id]'; mkdir data1").ok();
    world.config("project = { copy = ['.env*', '[id]'], link = ['data?'] }");
    world.task("a", WORK, "--gate 'test -f .env -a -f .env.local -a -f \"[id]\" -a -L data1'");
    world.drain();
    assert_eq!(world.state("a"), "completed landed");
    assert_eq!(world.out("git ls-files | xargs"), ".env.example .gitignore README a");
}
