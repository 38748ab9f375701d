//! Lists the files of the course, so that the binary carries them and `workbook init` needs no
//! checkout.

use std::{
    env, fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

const CARRIED: &str = ".ci .devcontainer .github .gitignore Cargo.lock Cargo.toml LICENSE Makefile \
    README.md book.toml crates docs examples rustfmt.toml scripts solutions src tests theme";

fn main() -> io::Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).ok_or(io::ErrorKind::NotFound);
    let root = folder("CARGO_MANIFEST_DIR")?.join("../..").canonicalize()?;

    // Each is a path in the course, and where its contents come from.
    let mut parts: Vec<(String, String)> =
        CARRIED.split(' ').map(|name| (name.into(), name.into())).collect();
    for name in names_in(&root.join("solutions"))? {
        // From `.starter`: whoever builds this may have solved the exercise, or broken it.
        let [crate_, starter, about] =
            ["", "/.starter", "/exercise.toml"].map(|rest| format!("exercises/{name}{rest}"));
        parts.extend([
            (crate_, starter.clone()),
            (starter.clone(), starter),
            (about.clone(), about),
        ]);
    }

    let mut list = String::new();
    // To watch a path that is missing would mean building again every time.
    for (path, from) in parts.iter().filter(|(_, from)| root.join(from).exists()) {
        println!("cargo::rerun-if-changed=../../{from}");
        add(path, &root.join(from), &mut list)?;
    }
    fs::write(folder("OUT_DIR")?.join("course.rs"), format!("&[\n{list}]"))
}

fn add(path: &str, from: &Path, list: &mut String) -> io::Result<()> {
    if from.is_file() {
        let runs = from.metadata()?.permissions().mode() & 0o100 != 0;
        *list +=
            &format!("File {{ path: {path:?}, runs: {runs}, bytes: include_bytes!({from:?}) }},\n");
    } else if from.is_dir() {
        for name in names_in(from)? {
            add(&format!("{path}/{name}"), &from.join(name), list)?;
        }
    }
    Ok(())
}

/// In order, and without what editors and builds leave about.
fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|it| Ok(it?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    let is_litter = |name: &str| name.starts_with('.') || name.ends_with('~');
    names.retain(|name| !is_litter(name) && name != "target" && name != "__pycache__");
    names.sort();
    Ok(names)
}
