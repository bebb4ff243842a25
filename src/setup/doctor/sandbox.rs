//! Whether jobs will be confined.

use std::fs;
use std::process::Stdio;

use anyhow::Result;

use super::finding::Finding;
use crate::config::{Config, SandboxMode};
use crate::exec::spec::Spec;
use crate::sandbox::Needs;
use crate::sandbox::backend::{self, REMEDY};
use crate::sandbox::prepared::{Sandbox, Temporary};
use crate::util::error::refusal;

pub fn finding(config: &Config) -> Finding {
    let tables = |mode| config.tables_with_sandbox(mode).join(", ");
    let [off, on] = [SandboxMode::Off, SandboxMode::On].map(tables);
    match backend::check() {
        Err(why) if !on.is_empty() => {
            let what = format!("the jobs of {on} will wait: {why}");
            let fix = format!("{REMEDY}, or set `sandbox = \"auto\"` to run them unconfined");
            Finding::of("sandbox", Err(refusal(what, fix)))
        }
        Err(why) => {
            let what = format!("jobs run unconfined: {why}");
            let fix = format!("{REMEDY}, and set `sandbox = true` under [project] in the config");
            Finding::mild("sandbox", Err(refusal(what, fix)))
        }
        Ok(()) if !off.is_empty() => {
            let what = format!("it is off for {off}, so a job can change any file that you can");
            Finding::mild("sandbox", Err(refusal(what, "set `sandbox = true` there in the config")))
        }
        Ok(()) => Finding::of("sandbox", prove()),
    }
}

/// Has a confined shell write one file that it may, and one that it must not.
fn prove() -> Result<String> {
    let scratch = tempfile::Builder::new().prefix("sm-doctor-").tempdir()?;
    let room = scratch.path().join("room");
    fs::create_dir(&room)?;
    let temporary = Temporary::unique();
    let sandbox =
        Sandbox::open(&Needs { own: vec![room.clone()], ..Needs::default() }, &temporary)?;
    let shell = Spec::at(&room).args(["/bin/sh", "-c", "echo >inside; echo >../outside"]);
    let output = shell.confined(Some(&sandbox)).command().stdin(Stdio::null()).output()?;
    if scratch.path().join("outside").exists() {
        let fix = "don't leave jobs to run on this machine until that is put right";
        return Err(refusal("a confined process wrote outside its room", fix));
    }
    if !room.join("inside").exists() {
        let said = String::from_utf8_lossy(&output.stderr);
        let what = format!("a confined process cannot work in its room: {}", said.trim());
        return Err(refusal(what, "set `sandbox = false` to run jobs unconfined"));
    }
    Ok("jobs are confined: a write outside a room was refused".into())
}
