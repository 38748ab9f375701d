//! Which files make up the course as it ships. The binary's build script uses this too.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

const AT_THE_ROOT: &str = ".ci .devcontainer .github .gitignore CHANGELOG.md Cargo.lock Cargo.toml \
    LICENSE Makefile README.md book.toml course.toml crates docs examples lab rustfmt.toml scripts solutions src tests theme";

/// A file or a folder.
pub struct Part {
    /// From the root of a new course.
    pub path: String,
    pub source: PathBuf,
}

impl Part {
    pub fn runs(&self) -> io::Result<bool> {
        Ok(self.source.metadata()?.permissions().mode() & 0o100 != 0)
    }

    /// The files in it, in order, without what editors and builds leave about.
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

pub fn parts(root: &Path) -> io::Result<Vec<Part>> {
    let part = |path: &str, source: &str| Part { path: path.into(), source: root.join(source) };
    let mut parts: Vec<Part> = AT_THE_ROOT.split(' ').map(|name| part(name, name)).collect();
    // A learner's `09-empty-is-not-absent copy` is no exercise.
    for name in names_in(&root.join("exercises"))?.iter().filter(|name| !name.contains([' ', '.']))
    {
        // From `.starter`, since the exercise itself may have been solved, or broken.
        let path = |rest: &str| format!("exercises/{name}{rest}");
        parts.push(part(&path(""), &path("/.starter")));
        parts.extend(
            ["/.starter", "/exercise.toml", "/scenario"].map(path).map(|it| part(&it, &it)),
        );
    }
    parts.retain(|part| part.source.exists());
    Ok(parts)
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|it| Ok(it?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    let is_litter = |name: &str| name.starts_with('.') || name.ends_with('~');
    names.retain(|name| !is_litter(name) && name != "target" && name != "__pycache__");
    names.sort();
    Ok(names)
}
