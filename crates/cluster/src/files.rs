//! Files and folders that other users, other commands and crashes must not spoil.

use std::{fs::File, io::Write, path::Path, time::Duration};

use anyhow::{Context, Result};

/// Writes a file so that a reader, or a kill, finds either the old one or the new one.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    by_way_of_a_draft(path, |draft| draft.write_all(contents.as_ref()))
}

/// Like [`replace`], and so does a power cut. It waits for the disk.
pub fn replace_for_good(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    by_way_of_a_draft(path, |draft| {
        draft.write_all(contents.as_ref())?;
        draft.sync_all()
    })
}

fn by_way_of_a_draft(path: &Path, fill: impl Fn(&mut File) -> std::io::Result<()>) -> Result<()> {
    let draft = path.with_added_extension("tmp");
    let write = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        fill(&mut File::create(&draft)?)?;
        std::fs::rename(&draft, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a folder, and its parents, that only the user can enter.
pub fn private_folder(path: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.with_context(|| format!("cannot make the folder {}", path.display()))
}

pub(crate) fn remove_folder(path: &Path) -> Result<()> {
    match std::fs::remove_dir_all(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Waits for the lock on the file at `path`, and holds it until the result is dropped. The
/// kernel lets go if the holder dies, so a lock is never left behind.
pub async fn lock(path: &Path) -> Result<File> {
    let failed = || format!("cannot lock {}", path.display());
    std::fs::create_dir_all(path.parent().with_context(failed)?).with_context(failed)?;
    let file = File::create(path).with_context(failed)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(std::fs::TryLockError::WouldBlock) => {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
            Err(std::fs::TryLockError::Error(error)) => return Err(error).with_context(failed),
        }
    }
}
