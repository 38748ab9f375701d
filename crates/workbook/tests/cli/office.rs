//! An instructor's folder, with uploads that are put together file by file.

use std::{fs, process::Command};

use serde_json::Value;

use crate::{
    class::{Files, read, zip},
    desk::{Desk, Ran, run},
};

type File = (String, Vec<u8>);

pub const ONE: &str = "exercises/01-list-then-watch";

pub fn file(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> (String, Vec<u8>) {
    (path.into(), bytes.into())
}

pub fn starter(path: &str) -> String {
    read(format!("{ONE}/.starter/{path}"))
}

/// A zip of exercise 1 with this `main.rs`, and `more`.
pub fn upload(main: &str, more: &[(String, Vec<u8>)]) -> Vec<u8> {
    zip(&[&[file(format!("{ONE}/src/main.rs"), main)], more].concat())
}

/// The notes of exercise 1, with the right choice ticked or none, and an answer to question 2.
pub fn notes(is_right: bool, answer: &str) -> (String, Vec<u8>) {
    let key = read("solutions/01-list-then-watch/notes.md".into());
    let tick = key.lines().find(|line| is_right && line.starts_with("- [x]")).unwrap_or_default();
    file(format!("{ONE}/notes.md"), format!("## 1.\n{tick}\n## 2.\n{answer}\n"))
}

pub struct Office(pub Desk);

impl Office {
    pub fn with(rubric: &str, download: &Files) -> Self {
        let office = Self(Desk::new());
        office.write("rubric.toml", rubric);
        office.write("download.zip", zip(download));
        office
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        host::files::replace(&self.0.path(path), bytes).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.0.path(path)).unwrap()
    }

    /// Each word of `line` that begins with `./` is a path on the desk.
    pub fn command(&self, line: &str) -> Command {
        let word = |it: &str| it.strip_prefix("./").map_or(it.into(), |path| self.0.path(path));
        let mut command = self.0.workbook(&[]);
        command.args(line.split_whitespace().map(word));
        command
    }

    pub fn grade(&self, more: &str) -> Ran {
        run(&mut self
            .command(&format!("grade ./download.zip --rubric ./rubric.toml --out ./out {more}")))
    }

    /// Puts a new download in place, with a zip of these files under each name.
    pub fn download(&self, uploads: &[(&str, &[File])]) {
        let files = uploads.iter().map(|(name, files)| file(*name, zip(&files.to_vec())));
        self.write("download.zip", zip(&files.collect()));
    }

    /// Such as `1001 2.0 graded`.
    pub fn rows(&self, out: &str) -> Vec<String> {
        let results: Value =
            serde_json::from_str(&self.read(&format!("{out}/results.json"))).unwrap();
        let row =
            |it: &Value| format!("{} {} {}", it["id"], it["total"], it["status"]).replace('"', "");
        results["students"].as_array().unwrap().iter().map(row).collect()
    }
}
