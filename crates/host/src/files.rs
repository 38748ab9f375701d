//! Reads, writes and lists files, with errors that name the path.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

/// Decodes text in whatever encoding an editor or a spreadsheet saved it. Removes the byte order
/// mark, and converts line endings to `\n`.
pub fn decode(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let (text, ..) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Reads a text file, and converts it with [`decode`].
pub fn read(path: &Path) -> Result<String> {
    Ok(decode(&fs::read(path).with_context(|| format!("cannot read {}", path.display()))?))
}

/// Writes a file, and creates its folder if needed.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// The paths directly inside `folder`, sorted.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
    let mut paths = list().with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// The files in `folder` and all its subfolders, sorted.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in entries(folder)? {
        files.extend(if path.is_dir() { files_below(&path)? } else { vec![path] });
    }
    Ok(files)
}

/// The last component of `path`, or an empty string for a path such as `/`.
pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Returns the first of `path`, `path.2`, `path.3` and so on that does not exist.
pub fn unused_path(path: &Path) -> PathBuf {
    let others = (2..).map(|number: u32| path.with_added_extension(number.to_string()));
    let free =
        [path.to_owned()].into_iter().chain(others).find(|it| it.symlink_metadata().is_err());
    free.expect("the sequence of names is infinite")
}

/// Writes a file atomically: a reader sees the old contents or the new, even if this process is
/// killed.
pub fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_then_rename(path, |temporary| temporary.write_all(contents.as_ref()))
}

/// Like [`replace`], but also flushes the file to disk, so that it survives a power failure.
pub fn replace_durably(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_then_rename(path, |temporary| {
        temporary.write_all(contents.as_ref())?;
        temporary.sync_all()
    })
}

/// Like [`replace`], for a file that must be executable as soon as it exists.
pub fn replace_executable(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_then_rename(path, |temporary| {
        temporary.write_all(contents.as_ref())?;
        temporary.set_permissions(fs::Permissions::from_mode(0o755))
    })
}

/// The temporary file that [`replace`] renames to `path`. The name is fixed, so the next attempt
/// overwrites a file that a killed process left.
pub fn temporary_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.workbook-draft", file_name(path)))
}

fn write_then_rename(path: &Path, fill: impl Fn(&mut File) -> std::io::Result<()>) -> Result<()> {
    let temporary = temporary_path(path);
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        fill(&mut File::create(&temporary)?)?;
        fs::rename(&temporary, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Creates a folder and its parents, accessible only to the current user.
pub fn create_private_folder(path: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.with_context(|| format!("cannot make the folder {}", path.display()))
}

/// Removes a folder tree. It is not an error if the folder does not exist.
pub fn remove_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Waits for an exclusive lock on the file at `path`, and holds it until the result is dropped. The
/// kernel releases the lock if the process dies.
pub async fn lock(path: &Path) -> Result<File> {
    let failed = || format!("cannot lock {}", path.display());
    fs::create_dir_all(path.parent().with_context(failed)?).with_context(failed)?;
    let file = File::create(path).with_context(failed)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(fs::TryLockError::WouldBlock) => {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
            Err(fs::TryLockError::Error(error)) => return Err(error).with_context(failed),
        }
    }
}

/// Finds `program` in the folders of `PATH`.
pub fn find_on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn text_is_the_same_however_it_was_saved() {
        let text = "Name,Note\nMüller,très bien\n";
        let with_bom = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = |unit: fn(u16) -> [u8; 2]| with_bom.encode_utf16().flat_map(unit).collect();
        let latin = text.chars().map(|letter| letter as u8).collect();
        let old_mac = text.replace('\n', "\r").into();
        let saved: [Vec<u8>; 7] = [
            format!("\u{feff}{with_bom}").into(),
            text.into(),
            old_mac,
            latin,
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
            with_bom.clone().into(),
        ];
        for bytes in saved {
            assert_eq!(decode(&bytes), text);
        }
        assert_eq!(decode(b"\x93It\x92s late\x94 \x96 5 \x80"), "“It’s late” – 5 €");
    }
}
