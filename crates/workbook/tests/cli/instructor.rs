//! A temporary folder in which a test plays an instructor: it has a rubric and the class's uploads,
//! and runs `workbook grade` on them.

use std::{fs, process::Command};

use serde_json::Value;

use crate::{
    sample_class::{Entry, file, write_files, zip},
    small_course::EXERCISE_1,
    test_env::{CommandOutput, TestEnv, read, root, run},
};

/// A file of exercise 1's starter, the code that a student begins with.
pub fn starter(path: &str) -> String {
    read(format!("{EXERCISE_1}/.starter/{path}"))
}

/// A zip of exercise 1 with this `main.rs`, and `more`.
pub fn upload(main: &str, more: &[Entry]) -> Vec<u8> {
    zip(&[&[file(format!("{EXERCISE_1}/src/main.rs"), main)], more].concat())
}

/// The notes of exercise 1, with the right choice ticked or none, and an answer to question 2.
pub fn notes(is_right: bool, answer: &str) -> Entry {
    let key = read("solutions/01-list-then-watch/notes.md");
    let tick = key.lines().find(|line| is_right && line.starts_with("- [x]")).unwrap_or_default();
    file(format!("{EXERCISE_1}/notes.md"), format!("## 1.\n{tick}\n## 2.\n{answer}\n"))
}

pub struct Instructor {
    pub env: TestEnv,
}

impl Instructor {
    /// Writes `rubric.toml`, and `download.zip` with the uploads of the class.
    pub fn new(rubric: &str, download: &[Entry]) -> Self {
        let instructor = Self { env: TestEnv::new() };
        instructor.write("rubric.toml", rubric);
        instructor.write("download.zip", zip(download));
        instructor
    }

    /// A copy of a folder in `tests/fixtures`.
    pub fn from_fixture(name: &str) -> Self {
        let instructor = Self::new("", &[]);
        let folder = root().join("crates/workbook/tests/fixtures").join(name);
        let files = host::files::files_below(&folder).unwrap().into_iter().map(|path| {
            file(path.strip_prefix(&folder).unwrap().to_str().unwrap(), fs::read(&path).unwrap())
        });
        write_files(&instructor.env.path(""), &files.collect::<Vec<_>>());
        instructor
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        host::files::replace(&self.env.path(path), bytes).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        self.env.read(path)
    }

    /// Each word of `line` that begins with `./` is a path in this folder.
    pub fn command(&self, line: &str) -> Command {
        let word = |it: &str| it.strip_prefix("./").map_or(it.into(), |path| self.env.path(path));
        let mut command = self.env.workbook(&[]);
        command.args(line.split_whitespace().map(word));
        command
    }

    pub fn grade(&self, more: &str) -> CommandOutput {
        run(&mut self
            .command(&format!("grade ./download.zip --rubric ./rubric.toml --out ./out {more}")))
    }

    /// Puts a new download in place, with a zip of these files under each name.
    pub fn download(&self, uploads: &[(&str, &[Entry])]) {
        let files = uploads.iter().map(|(name, files)| file(*name, zip(files)));
        self.write("download.zip", zip(&files.collect::<Vec<_>>()));
    }

    /// Each student's id, total and status in the results folder `out`, such as `1001 2.0 graded`.
    pub fn rows(&self, out: &str) -> Vec<String> {
        let results: Value =
            serde_json::from_str(&self.read(&format!("{out}/results.json"))).unwrap();
        let row =
            |it: &Value| format!("{} {} {}", it["id"], it["total"], it["status"]).replace('"', "");
        results["students"].as_array().unwrap().iter().map(row).collect()
    }
}
