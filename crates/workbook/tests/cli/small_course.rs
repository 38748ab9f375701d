//! A course of a desk's own, in which exercise 1 can be edited and built.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard},
};

use crate::desk::{Desk, root};

pub const CRATE: &str = "exercises/01-list-then-watch";

/// All such courses build to one `target/debug/exercise-01`, so they take turns.
static TURN: Mutex<()> = Mutex::new(());

pub struct SmallCourse<'a> {
    pub root: PathBuf,
    desk: &'a Desk,
    _turn: MutexGuard<'static, ()>,
}

pub fn target() -> PathBuf {
    Path::new(env!("CARGO_BIN_EXE_workbook")).ancestors().nth(2).unwrap().to_owned()
}

impl<'a> SmallCourse<'a> {
    /// The crate gets the version `0.0.patch`, or cargo would take its build for another course's.
    pub fn new(desk: &'a Desk, patch: u32) -> Self {
        let _turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let course = desk.path("my course");
        let copy = |from: &str, to: &str| {
            let text = fs::read_to_string(root().join(from)).unwrap();
            let version = format!("\nversion = \"0.0.{patch}\"");
            fs::create_dir_all(course.join(to).parent().unwrap()).unwrap();
            fs::write(course.join(to), text.replace("\nversion.workspace = true", &version))
                .unwrap();
        };
        for name in [CRATE, "exercises/02-watches-end"] {
            copy(&format!("{name}/exercise.toml"), &format!("{name}/exercise.toml"));
            for file in ["Cargo.toml", "notes.md", "src/main.rs"] {
                let shipped = format!("{name}/.starter/{file}");
                copy(&shipped, &shipped);
                copy(&shipped, &format!("{name}/{file}"));
            }
        }
        copy("Cargo.lock", "Cargo.lock");
        for shared in ["crates", "solutions", "src"] {
            symlink(root().join(shared), course.join(shared)).unwrap();
        }
        let mut workspace: toml::Table =
            fs::read_to_string(root().join("Cargo.toml")).unwrap().parse().unwrap();
        workspace["workspace"]["members"] = vec![CRATE].into();
        workspace["workspace"]["default-members"] = vec![CRATE].into();
        fs::write(course.join("Cargo.toml"), workspace.to_string()).unwrap();
        Self { root: course, desk, _turn }
    }

    pub fn workbook(&self, words: &[&str]) -> Command {
        let mut command = self.desk.workbook(words);
        command.current_dir(&self.root).env("CARGO_TARGET_DIR", target());
        command
    }

    pub fn file(&self, path: &str) -> PathBuf {
        self.root.join(CRATE).join(path)
    }

    /// Saves as careful editors do: under another name, which is then renamed.
    pub fn save(&self, path: &str, text: &str) {
        fs::write(self.file("draft"), text).unwrap();
        fs::rename(self.file("draft"), self.file(path)).unwrap();
    }

    pub fn solve(&self) {
        self.save("src/main.rs", &solution("src/main.rs"));
    }
}

pub fn solution(path: &str) -> String {
    fs::read_to_string(root().join("solutions/01-list-then-watch").join(path)).unwrap()
}
