//! Tests that an update of the course can be interrupted at any step and then repeated.

use std::collections::BTreeMap;

use host::files::{entries, temporary_path};

use super::*;

fn tree(files: &[(&str, &str)]) -> FileTree {
    let entry = |(path, text): &(&str, &str)| {
        (
            path.to_string(),
            FileData { is_executable: path.ends_with(".sh"), ..FileData::text(*text) },
        )
    };
    FileTree(files.iter().map(entry).collect())
}

/// One exercise is untouched. The other is edited, and uses a crate that the learner added.
fn earlier_course() -> FileTree {
    tree(&[
        ("course.toml", "format = 1\nrevision = 1\n"),
        ("Cargo.toml", "[workspace]\nmembers = [\n]\n[workspace.dependencies]\nextra = \"1\"\n"),
        ("Cargo.lock", "version = 4\n\n[[package]]\nname = \"extra\"\nsource = \"a\"\n"),
        ("README.md", "old"),
        ("README.md.tmp", "the learner's"),
        ("crates/dropped/lib.rs", "old"),
        ("exercises/01-a/.starter/src/dropped.rs", "old"),
        ("exercises/01-a/.starter/src/main.rs", "old"),
        ("exercises/01-a/src/dropped.rs", "old"),
        ("exercises/01-a/src/main.rs", "old"),
        ("exercises/02-b/.starter/notes.md", "old"),
        ("exercises/02-b/.starter/src/main.rs", "old"),
        ("exercises/02-b/Cargo.toml", "[dependencies]\nextra.workspace = true\n"),
        ("exercises/02-b/notes.md", "the learner's"),
        ("exercises/02-b/src/main.rs", "the learner's"),
        ("scripts/changed.sh", "old"),
    ])
}

fn later_course() -> FileTree {
    let mut course = tree(&[
        ("course.toml", "format = 1\nrevision = 2\n"),
        ("Cargo.toml", "[workspace]\nmembers = [\n]\n[workspace.dependencies]\n"),
        ("Cargo.lock", "version = 4\n"),
        ("README.md", "new"),
        ("crates/added/lib.rs", "new"),
        ("scripts/added.sh", "new"),
        ("scripts/changed.sh", "new"),
    ]);
    for name in ["01-a", "02-b", "03-c"] {
        course.set_text(format!("exercises/{name}/exercise.toml"), "");
        for file in ["src/main.rs", "src/added.rs", "notes.md"] {
            course.set_text(format!("exercises/{name}/{file}"), "new");
            course.set_text(format!("exercises/{name}/.starter/{file}"), "new");
        }
    }
    course
}

/// Every file and folder below `folder`, hidden ones too, with each file's text and mode.
fn listing(root: &Path, folder: &Path) -> BTreeMap<PathBuf, Option<(String, bool)>> {
    let mut all = BTreeMap::new();
    for path in entries(folder).unwrap() {
        let file =
            FileData::read_from(&path).unwrap().map(|it| (decode(&it.bytes), it.is_executable));
        if file.is_none() {
            all.extend(listing(root, &path));
        }
        all.insert(path.strip_prefix(root).unwrap().to_owned(), file);
    }
    all
}

/// Applies `count` steps of an update, and leaves the next one half done, as a killed process
/// would.
fn stop_after(root: &Path, count: usize) {
    let (_, steps) = prepare(root, &root.join(".state"), later_course()).unwrap();
    steps.iter().take(count).for_each(|step| step.apply().unwrap());
    if let Some(Step::Write(path, _)) = steps.get(count) {
        host::files::write(&temporary_path(path), "half written").unwrap();
    }
}

#[test]
fn an_update_that_is_stopped_at_any_step_ends_like_one_that_is_not() {
    let update_after = |stops: &[usize]| {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        earlier_course().write_into(root).unwrap();
        stops.iter().for_each(|count| stop_after(root, *count));
        let summary = update(root, &root.join(".state"), later_course()).unwrap();
        ((summary.added, summary.replaced, summary.kept), listing(root, root))
    };
    let uninterrupted = update_after(&[]);
    let text = |path: &str| uninterrupted.1[Path::new(path)].clone().unwrap().0;
    for path in ["README.md.tmp", "exercises/02-b/notes.md", "exercises/02-b/src/main.rs"] {
        assert_eq!(text(path), "the learner's");
    }
    assert_eq!(text("exercises/01-a/src/main.rs"), "new");
    assert_eq!(text(".state/backups/before-update/crates/dropped/lib.rs"), "old");

    let folder = tempfile::tempdir().unwrap();
    earlier_course().write_into(folder.path()).unwrap();
    let steps = prepare(folder.path(), &folder.path().join(".state"), later_course()).unwrap().1;
    for count in 0..steps.len() {
        assert_eq!(update_after(&[count]), uninterrupted, "stopped after {count} steps");
    }
    assert_eq!(update_after(&vec![1; steps.len() - 1]), uninterrupted, "stopped after each step");
}
