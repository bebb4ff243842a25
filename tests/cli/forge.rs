//! Pull requests, with a real Gitea, and with the real `gh` against a mock of GitHub. The scripts in
//! `tests/forges` start those and play the team.

/// Makes two tests of each function that takes a [`Team`], one for each forge.
macro_rules! on_each_forge {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn gitea() {
                crate::forge::Team::on("gitea").into_iter().for_each(super::$name);
            }

            #[test]
            fn github() {
                crate::forge::Team::on("github").into_iter().for_each(super::$name);
            }
        }
    )*};
}

mod branches;
mod issues;
mod only_one;
mod protected;
mod reviews;
mod stacks;
mod trouble;

use std::os::unix::fs::symlink;

use crate::landing::strict;
use crate::real_claude::cache;
use crate::setup::has;
use crate::world::{Ran, World, skip, source, wait_until};

/// A project on a forge. Its ticks leave the forge alone, so that each test says when that is asked.
#[derive(derive_more::Deref)]
pub struct Team {
    #[deref]
    world: World,
    forge: &'static str,
}

impl Team {
    fn on(forge: &'static str) -> Option<Team> {
        let (programs, modules) =
            (cache().join("forges/bin"), cache().join("github-schema/node_modules"));
        if !programs.exists() || !modules.exists() {
            skip("it needs the Gitea, gh and schema that .ci/install fetches");
            return None;
        }
        let team = Team { world: strict(), forge };
        if !has(&team, &["curl", "node"]) {
            return None;
        }
        for name in ["gitea", "gh"] {
            symlink(programs.join(name), team.root.join("bin").join(name)).unwrap();
        }
        team.set_env("NODE_PATH", modules.to_str().unwrap());
        team.set_env("FORGES", source("tests/forges").to_str().unwrap());
        // Whatever is not for the test's own forge ends at a closed port.
        team.set_env("HTTPS_PROXY", "http://127.0.0.1:1");
        team.set_env("GH_TELEMETRY", "false");
        team.does("mkdir $T/forge; start; git fetch -q origin; sm-tick --print | grep -v sm-forge >$T/tick; mv $T/tick $SM_HOME/tick.sh");
        team.log_in("owner");
        team.config(
            "limits.attempts = 2\nproject = { land = 'pr', base = 'origin/main', gate = 'true' }",
        );
        if forge == "gitea" {
            team.config("project.forge = 'gitea'");
        }
        Some(team)
    }

    fn token_variable(&self) -> &str {
        if self.forge == "gitea" { "GITEA_TOKEN" } else { "GH_TOKEN" }
    }

    fn log_in(&self, user: &str) {
        self.set_env(self.token_variable(), self.read(format!("forge/{user}.token")).trim());
    }

    /// Runs a script that has the functions of `tests/forges`.
    fn script(&self, script: &str) -> Ran {
        self.sh(&format!(". $FORGES/common.sh; . $FORGES/{}.sh\n{script}", self.forge))
    }

    /// The trimmed output of such a script, which must succeed.
    #[track_caller]
    fn does(&self, script: &str) -> String {
        self.script(script).ok().stdout.trim().to_owned()
    }

    /// What a sync did, such as `pushed opened`.
    #[track_caller]
    fn sync(&self) -> String {
        self.out("sm-forge sync | jq -r .action | xargs")
    }

    /// Runs the queue and syncs, until neither has anything left to do.
    #[track_caller]
    fn settle(&self) {
        wait_until("the jobs and the forge are at rest", || {
            self.drain();
            self.sync().is_empty()
        });
    }

    /// Settles until a script succeeds, as a forge does some things in the background.
    #[track_caller]
    fn settle_until(&self, script: &str) {
        wait_until(script, || {
            self.settle();
            self.script(script).code == 0
        });
    }

    /// Queues the job `01-a`, and opens its request. Each launch adds a line to the file `a`.
    fn open(&self) {
        self.task("a", "echo line >>a; git add a; git commit -qm more; echo Added a line.", "");
        self.settle();
    }

    fn launches(&self) -> usize {
        self.read("launches").lines().count()
    }

    #[track_caller]
    fn says(&self, job: &str, words: &str) {
        let job = self.job(job);
        assert!(job["error"].as_str().is_some_and(|error| error.contains(words)), "{job:#}");
    }
}
