//! `handout`: the course on disk, without its solutions.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result, ensure};
use course::{
    Course, Exit, report,
    shipped::{self, Part},
};

use crate::packing::Packed;

const NOTICE: &str = "> This is a handout, with no solutions. Open `book/index.html` to read it, run `make watch` to\n\
    > work, and `make submit` to hand in. `make demo`, `make serve` and `make test` need the full course.\n\n";

/// `build_the_book` is awaited once `folder` is known to be free.
pub async fn handout(
    course: &Course,
    folder: &Path,
    build_the_book: impl Future<Output = Result<Exit>>,
) -> Result<Exit> {
    let is_free =
        folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none());
    ensure!(
        is_free,
        "{} is in the way. Remove it, or choose another folder.",
        report::shown(folder)
    );
    build_the_book.await?;
    let mut files = without_solutions(course)?;
    let book = Part { path: "book".into(), source: course.root.join("book") };
    files.extend(book.files()?.iter().map(pack).collect::<Result<Vec<_>>>()?);

    for Packed { path, bytes, runs } in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        if runs {
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
        }
    }
    anstream::println!(
        "The handout is in {}\nIts book still shows parts of each solution, under Expect and Wrong turns.",
        report::shown(folder)
    );
    Ok(Exit::Pass)
}

fn pack(file: &Part) -> Result<Packed> {
    Ok(Packed { path: file.path.clone(), bytes: fs::read(&file.source)?, runs: file.runs()? })
}

pub fn without_solutions(course: &Course) -> Result<Vec<Packed>> {
    let mut files = Vec::new();
    let left_out = ["solutions", ".ci", ".github"];
    for part in
        shipped::parts(&course.root)?.into_iter().filter(|it| !left_out.contains(&&*it.path))
    {
        for file in part.files()? {
            let packed = pack(&file)?;
            let text = String::from_utf8_lossy(&packed.bytes);
            let without = |separator: &str, unwanted: &str| {
                text.split_inclusive(separator)
                    .filter(|it| !it.contains(unwanted))
                    .collect::<String>()
            };
            files.push(match file.path.as_str() {
                "Cargo.toml" => Packed::text(&file.path, without("\n", "\"solutions/")),
                "Cargo.lock" => Packed::text(&file.path, without("\n\n", "name = \"solution-")),
                ".gitignore" => Packed::text(&file.path, without("\n", "/book")),
                "README.md" => {
                    Packed::text(&file.path, text.replacen("\n\n", &format!("\n\n{NOTICE}"), 1))
                }
                _ => packed,
            });
        }
    }
    Ok(files)
}
