//! `workbook init`: writes the course that is bundled in this binary into a folder.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use anstream::println;
use anyhow::{Context, Result, ensure};
use course::{Course, Exit, bundled::File};
use host::shell_quote;

use crate::bundled::FILES;

/// In a folder that is a course already, this adds whatever is missing.
pub fn init(folder: &Path) -> Result<Exit> {
    let shown = shell_quote(folder);
    let (present, missing): (Vec<&File>, Vec<&File>) =
        FILES.iter().partition(|file| folder.join(file.path).symlink_metadata().is_ok());
    let differs = |file: &&File| !fs::read(folder.join(file.path)).is_ok_and(|it| it == file.bytes);
    let differing: Vec<&str> = present.into_iter().filter(differs).map(|file| file.path).collect();
    ensure!(
        differing.is_empty() || Course::is_at(folder),
        "{shown} has files of its own where the course's would go: {}.\n\
         Nothing was written. Choose a new or empty folder.",
        differing[..differing.len().min(5)].join(", ")
    );

    for file in &missing {
        let path = folder.join(file.path);
        create(&path, file).with_context(|| format!("cannot write {}", path.display()))?;
    }
    match (missing.len(), differing.len()) {
        (written, _) if written == FILES.len() => println!("The course is in {shown}."),
        (written, 0) => println!("The course in {shown} is complete. Files added: {written}."),
        (written, kept) => println!(
            "The course in {shown} is complete. Files added: {written}. Files left as they are, \
             though they differ from this release's: {kept}."
        ),
    }
    println!(
        "\nTo read the book at http://127.0.0.1:3000:\n\n    cd {shown}\n    make serve\n\n\
         To check exercise 1 on each save, in another terminal:\n\n    cd {shown}\n    make watch"
    );
    Ok(Exit::Pass)
}

fn create(path: &Path, file: &File) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mode = if file.is_executable { 0o777 } else { 0o666 };
    let mut new = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    // The next `init` would treat a partly written file as the user's own, and keep it.
    new.write_all(file.bytes).inspect_err(|_| drop(fs::remove_file(path)))
}
