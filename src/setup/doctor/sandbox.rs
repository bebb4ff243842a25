//! Whether jobs will be confined.

use super::finding::Finding;
use crate::base::error::refusal;
use crate::config::{Config, SandboxMode};
use crate::exec::sys::confinement;

pub fn finding(config: &Config) -> Finding {
    let tables = |mode| config.tables_with_sandbox(mode).join(", ");
    let [off, on] = [SandboxMode::Off, SandboxMode::On].map(tables);
    match confinement::check() {
        Err(why) if !on.is_empty() => {
            let what = format!("the jobs of {on} will wait: {why}");
            let fix = "enable Landlock, or set `sandbox = \"auto\"` to run them unconfined";
            Finding::of("sandbox", Err(refusal(what, fix)))
        }
        Err(why) => {
            let what = format!("jobs run unconfined: {why}");
            let fix = "enable Landlock, and set `sandbox = true` under [project] in the config";
            Finding::mild("sandbox", Err(refusal(what, fix)))
        }
        Ok(()) if !off.is_empty() => {
            let what = format!("it is off for {off}, so a job can change any file that you can");
            Finding::mild("sandbox", Err(refusal(what, "set `sandbox = true` there in the config")))
        }
        Ok(()) => Finding::of("sandbox", Ok("jobs are confined".into())),
    }
}
