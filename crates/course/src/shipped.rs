//! Lists the files that make up a fresh copy of the course. The build script of `workbook`, the
//! course's command-line program, includes this module too, to compile those files into the
//! program. So this module may use only `std`.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// The files and folders to take from the course's root, except `exercises`, separated by spaces.
const TOP_LEVEL: &str = ".cargo .ci .devcontainer .github .gitignore CHANGELOG.md CONTRIBUTING.md Cargo.lock Cargo.toml \
    LICENSE Makefile README.md book.toml course.toml crates docs examples go.mod go.sum lab rustfmt.toml scripts solutions src tests theme";

/// A file or a folder of the course.
pub struct Entry {
    /// Its path in a new copy of the course.
    pub path: String,
    /// Where to read it from.
    pub source: PathBuf,
}

impl Entry {
    pub fn is_executable(&self) -> io::Result<bool> {
        Ok(self.source.metadata()?.permissions().mode() & 0o100 != 0)
    }

    /// All the files of this entry, sorted, without editors' backups and build output.
    pub fn files(self) -> io::Result<Vec<Self>> {
        if !self.source.is_dir() {
            return Ok(self.source.is_file().then_some(self).into_iter().collect());
        }
        let mut files = Vec::new();
        for name in names_in(&self.source)? {
            files.extend(
                Self { path: format!("{}/{name}", self.path), source: self.source.join(name) }
                    .files()?,
            );
        }
        Ok(files)
    }
}

/// The top-level entries of the course at `root`, and the entries of each exercise.
pub fn parts(root: &Path) -> io::Result<Vec<Entry>> {
    let entry = |path: &str, source: &str| Entry { path: path.into(), source: root.join(source) };
    let mut parts: Vec<Entry> = TOP_LEVEL.split(' ').map(|name| entry(name, name)).collect();
    // Skip a learner's backups, such as `09-empty-is-not-absent copy`.
    for name in names_in(&root.join("exercises"))?.iter().filter(|name| !name.contains([' ', '.']))
    {
        // Take the crate from its unedited copy in `.starter`, because the learner may have changed
        // it.
        let path = |rest: &str| format!("exercises/{name}{rest}");
        parts.push(entry(&path(""), &path("/.starter")));
        // `scenario` holds the steps and manifests with which a hunt tests the exercise.
        parts.extend(
            ["/.starter", "/exercise.toml", "/scenario"].map(path).map(|it| entry(&it, &it)),
        );
    }
    parts.retain(|entry| entry.source.exists());
    Ok(parts)
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|it| Ok(it?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    let is_hidden = |name: &str| name.starts_with('.') && name != ".chainsaw.yaml";
    let is_hidden_or_backup = |name: &str| is_hidden(name) || name.ends_with('~');
    names.retain(|name| !is_hidden_or_backup(name) && name != "target" && name != "__pycache__");
    names.sort();
    Ok(names)
}
