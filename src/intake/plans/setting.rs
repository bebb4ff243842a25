//! Where a plan's jobs work, and how they find the plan from there.

use std::path::Path;

use anyhow::Result;

use super::find::Found;
use crate::prd::plans::{Format, Setting};
use crate::repo::git::{Checkout, Repo};
use crate::util::error::warn;

/// A tool's paths start from the folder that holds its own, which may be one package of many.
const TOOL_FOLDERS: [&str; 5] = [".specify", ".kiro", "openspec", ".taskmaster", "backlog"];

pub fn of(Found { format, path, .. }: &Found) -> Result<Setting> {
    let has_own_places = matches!(format, Format::ClaudeCodeQueue | Format::Github);
    let Some(path) =
        path.as_ref().filter(|_| !has_own_places).and_then(|it| it.canonicalize().ok())
    else {
        return Ok(Setting { scope: format!("{format}:"), ..Setting::default() });
    };
    let folder = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
    let top = checkout_to_work_in(folder)?;
    let root = top.as_deref().map(|top| {
        let mut above = folder.ancestors().take_while(|above| above.starts_with(top));
        above.find(|above| TOOL_FOLDERS.iter().any(|name| above.join(name).is_dir())).unwrap_or(top)
    });
    // A job's room has only what is committed.
    let from_a_job = |path: &Path| {
        let inside = root.and_then(|root| Some((root, path.strip_prefix(root).ok()?)));
        let is_committed = |(root, path): &(&Path, &Path)| {
            matches!(Repo::new(root).object_id(&format!("HEAD:./{}", path.display())), Ok(Some(_)))
        };
        inside.filter(is_committed).map_or(path, |(_, path)| path).display().to_string()
    };
    let documents = format.documents().iter().map(|name| folder.join(name));
    let scope = top.as_ref().and_then(|top| path.strip_prefix(top).ok()).unwrap_or(&path);
    Ok(Setting {
        scope: scope.display().to_string(),
        cwd: root.map(Path::to_owned),
        file: Some(from_a_job(&path)),
        documents: documents.filter(|path| path.exists()).map(|path| from_a_job(&path)).collect(),
    })
}

/// The top of the checkout that holds the plan, unless the person is in another project's.
fn checkout_to_work_in(folder: &Path) -> Result<Option<std::path::PathBuf>> {
    let Some(own) = Checkout::of(folder)? else { return Ok(None) };
    match Checkout::of(&std::env::current_dir()?)? {
        Some(here) if here.project != own.project => {
            warn(format_args!(
                "the plan is in {}, but its jobs will work here; `sm-prd-create --cwd` changes that",
                own.top.display()
            ));
            Ok(None)
        }
        _ => Ok(Some(own.top)),
    }
}
