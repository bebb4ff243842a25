//! A browser test, against a server that the job starts.

use super::registry::{Registry, Route};
use super::{assert_landed, commit_with_gate, drain_leaving_home_alone, lands_offline, with_tools};

#[test]
fn chromium_runs_a_page_from_the_jobs_own_server() {
    let Some(world) = with_tools(&[], "chromium python3") else { return };
    // As the person's proxy, it would let whatever Chromium asks for be learned as a source.
    let registry = Registry::start(&world, Route::Loopback);
    world.write("repo/index.html", "<body><script>document.write(6 * 7)</script>");
    // The job's port is its own, though the machine's is taken.
    let gate = format!("$FIXTURES/browse.py {} | grep '</script>42'", registry.port);
    lands_offline(&world, &gate, &gate);
}

#[test]
fn chromium_loads_a_script_from_a_host_that_the_config_lists() {
    let Some(world) = with_tools(&[], "chromium python3") else { return };
    let _registry = Registry::start(&world, Route::Loopback);
    world.write("registry/answer.js", "document.write(6 * 7)");
    world.write("repo/index.html", "<body><script src='http://files.test/answer.js'></script>");
    commit_with_gate(&world, "true");
    world.config("project.network = ['files.test']");
    world.task("a", "$FIXTURES/browse.py 8000 >page", "");
    drain_leaving_home_alone(&world);
    assert_landed(&world, "a");
    assert!(world.read("repo/page").contains("</script>42"), "{}", world.read("repo/page"));
}
