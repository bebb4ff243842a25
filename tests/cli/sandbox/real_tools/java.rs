//! What Java and Gradle do besides fetching packages.

use super::{assert_landed, commit_with_gate, lands_offline, with_tools};
use crate::world::wait_until;

#[test]
fn java_makes_a_temporary_file() {
    let Some(world) = with_tools(&[], "javac") else { return };
    let make = r#"System.out.print(java.nio.file.Files.createTempFile("made", ""));"#;
    let main = format!("public static void main(String[] all) throws Exception {{ {make} }}");
    world.write("repo/Temporary.java", format!("class Temporary {{ {main} }}"));
    lands_offline(&world, "java Temporary.java >made", "java Temporary.java");
    world.sh("test -s made; test ! -e $(cat made)").ok();
}

/// The task `meet` notes its daemon's pid, and then waits until the file `go` exists. So the builds
/// that run it hold their daemons and their locks at the same time.
const BUILD: &str = r#"
tasks.register('note') { doLast { file(project.property('into')).text = ProcessHandle.current().pid() } }
tasks.register('meet') {
    dependsOn 'note'
    doLast { while (!new File(System.getenv('T'), 'share/go').exists()) sleep(50) }
}
"#;

#[test]
fn two_jobs_run_gradle_at_once_and_share_no_daemon_with_each_other_or_the_person() {
    let Some(world) = with_tools(&["toolchains"], "gradle") else { return };
    world.write("home/.gradle/gradle.properties", "org.gradle.jvmargs=-Xmx256m\n");
    world.write("repo/.gitignore", ".gradle\nbuild\n");
    world.write("repo/settings.gradle", "");
    world.write("repo/build.gradle", BUILD);
    commit_with_gate(&world, "true");
    // The person's daemon is idle, and so free for any build that can find it.
    world.sh("gradle note -Pinto=$T/before.pid").ok();
    for name in ["a", "b"] {
        world.task(name, &format!("gradle meet -Pinto={name}.pid"), "");
    }

    world.sh("sm-tick").ok();
    let noted = || world.out("find $T -name '[ab].pid' -size +0").lines().count();
    wait_until("both jobs are in a build", || noted() == 2);
    world.sh("gradle note -Pinto=$T/during.pid; touch $T/share/go").ok();
    world.drain();

    assert_landed(&world, "a");
    assert_landed(&world, "b");
    let [theirs, a, b] = ["before.pid", "repo/a.pid", "repo/b.pid"].map(|file| world.read(file));
    assert!(a != b && a != theirs && b != theirs, "{a} {b} {theirs}");
    assert_eq!(world.read("during.pid"), theirs);
    assert_eq!(world.out("ls ~/.gradle/daemon/*/*.log | wc -l"), "1");
    let living = world.processes();
    assert!([a, b].iter().all(|pid| !living.contains(&pid.parse().unwrap())), "{living:?}");
}
