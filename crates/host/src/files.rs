//! Reading, writing and listing files, with errors that name them.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};

/// Text as an editor or a spreadsheet may have saved it, in any encoding, without a byte order mark
/// and with plain line ends.
pub fn decode(bytes: &[u8]) -> String {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let (text, ..) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// A text file, as [`decode`] gives it.
pub fn read(path: &Path) -> Result<String> {
    Ok(decode(&fs::read(path).with_context(|| format!("cannot read {}", path.display()))?))
}

/// Writes a file, and makes its folder if need be.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let written = fs::create_dir_all(folder).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// What a folder holds, in order of name.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let list = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>();
    let mut paths = list().with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

/// Every file below a folder, in order of name.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in entries(folder)? {
        files.extend(if path.is_dir() { files_below(&path)? } else { vec![path] });
    }
    Ok(files)
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `path`, or if something has that name, the first of `path.2`, `path.3` and so on that is free.
pub fn unused(path: &Path) -> PathBuf {
    let others = (2..).map(|number: u32| path.with_added_extension(number.to_string()));
    let free =
        [path.to_owned()].into_iter().chain(others).find(|it| it.symlink_metadata().is_err());
    free.expect("there is no end to the names")
}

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

/// Like [`replace`], for a file that must be executable as soon as it exists.
pub fn replace_executable(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    by_way_of_a_draft(path, |draft| {
        draft.write_all(contents.as_ref())?;
        draft.set_permissions(fs::Permissions::from_mode(0o755))
    })
}

/// The temporary file through which `path` is replaced. No user would choose this name, and it is
/// always the same, so the next attempt reuses the file that a killed one left.
pub fn draft_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.workbook-draft", file_name(path)))
}

fn by_way_of_a_draft(path: &Path, fill: impl Fn(&mut File) -> std::io::Result<()>) -> Result<()> {
    let draft = draft_of(path);
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        fill(&mut File::create(&draft)?)?;
        fs::rename(&draft, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Makes a folder, and its parents, that only the user can enter.
pub fn private_folder(path: &Path) -> Result<()> {
    use std::os::unix::fs::DirBuilderExt;
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.with_context(|| format!("cannot make the folder {}", path.display()))
}

/// A folder that is not there counts as removed.
pub fn remove_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Waits for the lock on the file at `path`, and holds it until the result is dropped. The
/// kernel lets go if the holder dies, so a lock is never left behind.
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

/// The file that a shell would run for `program`.
pub fn on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn text_is_the_same_however_it_was_saved() {
        let text = "Name,Note\nMüller,très bien\n";
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
        let latin = text.chars().map(|letter| letter as u8).collect();
        let old_mac = text.replace('\n', "\r").into();
        let saved: [Vec<u8>; 7] = [
            format!("\u{feff}{marked}").into(),
            text.into(),
            old_mac,
            latin,
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
            marked.clone().into(),
        ];
        for bytes in saved {
            assert_eq!(decode(&bytes), text);
        }
        assert_eq!(decode(b"\x93It\x92s late\x94 \x96 5 \x80"), "“It’s late” – 5 €");
    }
}
