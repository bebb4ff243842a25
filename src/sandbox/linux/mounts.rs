//! Makes the mounts of a [`View`], in a mount namespace that this process has to itself.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::libc;
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
    move_mount, open_tree,
};

use super::view::{Mount, View};
use crate::sandbox::prepared::real;
use crate::sandbox::temporary::TemporaryLayout;

pub fn lay_out(view: &View, temporary: &TemporaryLayout) -> Result<()> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    let root = open(CWD, Path::new("/"))?;
    set_read_only(&root, true, true).context("cannot make the file system read-only")?;
    let mut layer = Layer {
        above: vec![Above { path: Path::new("/"), original: Some(root), is_made: false }],
        closed_file: open(CWD, &real(&temporary.closed_file()))?,
        system_tmp: open(CWD, &real(&temporary.system_tmp()))?,
        made: BTreeMap::new(),
    };
    for (path, kind) in view.mounts.iter().filter(|(path, _)| path.parent().is_some()) {
        layer.add(path, *kind).with_context(|| format!("cannot mount {}", path.display()))?;
    }
    let is_in_made = |path: &Path| {
        let holder = path.ancestors().skip(1).find_map(|above| layer.made.get(above));
        holder.is_some_and(|kind| !matches!(kind, Mount::Own { .. }))
    };
    for (link, target) in view.links.iter().filter(|(link, _)| is_in_made(link)) {
        let _ = link.parent().map(fs::create_dir_all);
        let _ = symlink(target, link);
    }
    // Many programs fail without a home directory, even one that holds nothing.
    let _ = crate::config::home().ok().filter(|home| is_in_made(home)).map(fs::create_dir_all);
    for (path, _) in layer.made.iter().filter(|(_, kind)| **kind == Mount::Hidden) {
        set_read_only(&open(CWD, path)?, true, false)?;
    }
    Ok(())
}

struct Layer<'a> {
    /// The mounts above the latest path, outermost first.
    above: Vec<Above<'a>>,
    closed_file: OwnedFd,
    system_tmp: OwnedFd,
    made: BTreeMap<&'a Path, Mount>,
}

struct Above<'a> {
    path: &'a Path,
    /// What the mount covers, through which the machine's own files below it are still found.
    original: Option<OwnedFd>,
    /// The mount is not the machine's own tree, so the mounts below it need their places made.
    is_made: bool,
}

impl<'a> Layer<'a> {
    fn add(&mut self, path: &'a Path, kind: Mount) -> Result<()> {
        self.above.retain(|above| path.starts_with(above.path));
        let above = self.above.last().context("it is not an absolute path")?;
        let below = path.strip_prefix(above.path)?;
        let original = above.original.as_ref().and_then(|it| open(it, below).ok());
        let is_hidden_already = self.made.get(above.path) == Some(&Mount::Hidden);
        let is_directory = match (&original, kind) {
            (_, Mount::Hidden) if is_hidden_already => return Ok(()),
            (Some(file), _) => FileType::from_raw_mode(fstat(file)?.st_mode).is_dir(),
            (None, Mount::Terminals | Mount::SharedMemory) => true,
            // There is nothing to show, or to hide.
            (None, _) => return Ok(()),
        };
        if above.is_made {
            make_place(path, is_directory)?;
        }
        let flags = MountFlags::NOSUID;
        match (kind, &original) {
            (Mount::Own { is_writable }, Some(file)) => bind(file, path, is_writable)?,
            (Mount::Temporary, _) => bind(&self.system_tmp, path, true)?,
            (Mount::Hidden, _) if !is_directory => bind(&self.closed_file, path, false)?,
            (Mount::Terminals, _) => {
                mount("devpts", path, "devpts", flags, c"newinstance,ptmxmode=0666,mode=0620")?;
            }
            (Mount::SharedMemory, _) => mount("tmpfs", path, "tmpfs", flags, c"mode=1777")?,
            _ => mount("tmpfs", path, "tmpfs", flags, c"mode=0700")?,
        }
        self.made.insert(path, kind);
        self.above.push(Above { path, original, is_made: !matches!(kind, Mount::Own { .. }) });
        Ok(())
    }
}

/// Follows no symbolic link, since another job may have made one since the rules were planned.
fn open(directory: impl AsFd, path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    Ok(openat2(directory, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

fn make_place(path: &Path, is_directory: bool) -> io::Result<()> {
    let make =
        || if is_directory { fs::create_dir(path) } else { File::create_new(path).map(drop) };
    match make() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| make())
        }
        // An earlier command made it in the private `/tmp`, or put something else in its place.
        Err(error) if error.kind() == ErrorKind::AlreadyExists => open(CWD, path).map(drop),
        made => made,
    }
}

/// Mounts `source`, and the mounts below it, at `path`. They are read-only to begin with.
fn bind(source: &OwnedFd, path: &Path, is_writable: bool) -> io::Result<()> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = open_tree(source, "", flags)?;
    // What was read-only before we made it so has to stay that way.
    if is_writable && set_read_only(&tree, false, true).is_err() {
        let _ = set_read_only(&tree, false, false);
    }
    Ok(move_mount(&tree, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

#[allow(unsafe_code)]
fn set_read_only(mount: &OwnedFd, is_read_only: bool, is_recursive: bool) -> io::Result<()> {
    let only_if = |is_wanted| if is_wanted { libc::MOUNT_ATTR_RDONLY } else { 0 };
    let change = libc::mount_attr {
        attr_set: only_if(is_read_only),
        attr_clr: only_if(!is_read_only),
        propagation: 0,
        userns_fd: 0,
    };
    let flags = libc::AT_EMPTY_PATH | if is_recursive { libc::AT_RECURSIVE } else { 0 };
    let (descriptor, size) = (mount.as_raw_fd(), size_of_val(&change));
    // SAFETY: the kernel only reads the path and `change`, whose size it is given.
    let status = unsafe {
        libc::syscall(libc::SYS_mount_setattr, descriptor, c"".as_ptr(), flags, &change, size)
    };
    Ok(Errno::result(status).map(drop)?)
}
