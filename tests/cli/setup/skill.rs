//! `sm-setup skill`

use crate::docs::fences;
use crate::setup::world;

const SKILL: &str = "home/.claude/skills/sm-tools/SKILL.md";

#[test]
fn the_skill_is_installed_once_its_commands_run_and_uninstall_removes_it() {
    let world = world();
    let action = || world.sh("sm-setup skill").ok().rows()[0]["action"].clone();
    assert_eq!([action(), action()], ["install", "keep"]);
    let skill = world.read(SKILL);
    assert!(skill.starts_with("---\nname: sm-tools\ndescription: "), "{skill}");
    assert!(world.out(&fences(&skill, "sh").concat()).contains("02-document-csv-export"));

    world.sh("CLAUDE_CONFIG_DIR=$T/other sm-setup skill; sm-setup uninstall").ok();
    assert_eq!(world.out("find ~/.claude/skills $T/other/skills -mindepth 1"), "");
}

#[test]
fn a_skill_of_the_persons_own_is_left_alone() {
    let world = world();
    world.write(SKILL, "mine");
    world.sh("sm-setup skill").fails(1, &["is your own"]);
    world.sh("sm-setup uninstall").ok();
    assert_eq!(world.read(SKILL), "mine");
}
