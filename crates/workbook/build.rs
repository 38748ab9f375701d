//! Generates the list of the course's files, with an `include_bytes!` for each. They are bundled
//! into the binary, so that `workbook init` needs no checkout.

#[path = "../course/src/shipped.rs"]
mod shipped;

use std::{env, fs, io, path::PathBuf};

fn main() -> io::Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).ok_or(io::ErrorKind::NotFound);
    let mut list = String::new();
    for part in shipped::parts(&folder("CARGO_MANIFEST_DIR")?.join("../.."))? {
        println!("cargo::rerun-if-changed={}", part.source.display());
        for file in part.files()? {
            let (path, is_executable, source) = (&file.path, file.is_executable()?, &file.source);
            list += &format!(
                "File {{ path: {path:?}, is_executable: {is_executable}, bytes: include_bytes!({source:?}) }},\n"
            );
        }
    }
    fs::write(folder("OUT_DIR")?.join("course.rs"), format!("&[\n{list}]"))
}
