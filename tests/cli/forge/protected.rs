//! What `sm-status tonight` learns from a forge.

use super::Team;

on_each_forge!(tonight_warns_of_landing_on_a_protected_branch);

fn tonight_warns_of_landing_on_a_protected_branch(team: Team) {
    team.config("project = { land = 'auto', base = 'main' }");
    team.does("git reset -q --hard origin/main");
    team.task("a", "true", "");
    let warnings = || team.sh("sm-status tonight --json").rows()[0]["warnings"].to_string();
    assert!(!warnings().contains("unpushable"), "{}", warnings());
    team.does("protect");
    assert!(warnings().contains("the forge protects origin/main"), "{}", warnings());
}
