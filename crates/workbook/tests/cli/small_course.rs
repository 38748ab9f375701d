//! A temporary copy of the course with two exercises, in which a test can edit and build exercise 1
//! as a learner would.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::{Mutex, MutexGuard},
};

use crate::test_env::{TestEnv, WORKBOOK, root};

pub const EXERCISE_1: &str = "exercises/01-list-then-watch";

/// All such courses build to one `target/debug/exercise-01`, so only one may exist at a time.
static BUILD_LOCK: Mutex<()> = Mutex::new(());

pub struct SmallCourse<'a> {
    pub root: PathBuf,
    env: &'a TestEnv,
    _lock: MutexGuard<'static, ()>,
}

/// cargo's target folder.
pub fn target() -> PathBuf {
    Path::new(WORKBOOK).ancestors().nth(2).unwrap().to_owned()
}

impl<'a> SmallCourse<'a> {
    /// The crate gets the version `0.0.patch`, which must be unique to the test.
    /// Otherwise cargo would reuse the binary that another test built.
    pub fn new(env: &'a TestEnv, patch: u32) -> Self {
        let _lock = BUILD_LOCK.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let course = env.path("my course");
        let copy = |from: &str, to: &str| {
            let text = fs::read_to_string(root().join(from)).unwrap();
            let version = format!("\nversion = \"0.0.{patch}\"");
            fs::create_dir_all(course.join(to).parent().unwrap()).unwrap();
            fs::write(course.join(to), text.replace("\nversion.workspace = true", &version))
                .unwrap();
        };
        for name in [EXERCISE_1, "exercises/02-watches-end"] {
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
        workspace["workspace"]["members"] = vec![EXERCISE_1].into();
        workspace["workspace"]["default-members"] = vec![EXERCISE_1].into();
        fs::write(course.join("Cargo.toml"), workspace.to_string()).unwrap();
        Self { root: course, env, _lock }
    }

    pub fn workbook(&self, args: &[&str]) -> Command {
        let mut command = self.env.workbook(args);
        command.current_dir(&self.root).env("CARGO_TARGET_DIR", target());
        command
    }

    pub fn file(&self, path: &str) -> PathBuf {
        self.root.join(EXERCISE_1).join(path)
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

/// A file of the solution to exercise 1.
pub fn solution(path: &str) -> String {
    fs::read_to_string(root().join("solutions/01-list-then-watch").join(path)).unwrap()
}
