//! A made-up class, its uploads in each shape, and the grades that it should get.

use std::{
    fs::{self, File},
    io::{Cursor, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::desk::{Desk, root};

pub const EXERCISES: [&str; 3] =
    ["01-list-then-watch", "09-empty-is-not-absent", "14-someone-wrote-first"];
pub const RUBRIC: &str = "late-penalty = 50\n[exercises]\n1 = 1\n9 = 2\n14 = 4\n";
const POINTS: [f64; 3] = [1.0, 2.0, 4.0];
const RIGHT: [&str; 3] = ["paged-list", "own-task", "put"];
const WRONG: [&str; 3] = ["watch-from-zero", "sleep-first", "fresh-version"];

#[derive(Clone, Copy, PartialEq)]
pub enum Did {
    Solution,
    RightVariant,
    WrongVariant,
    Starter,
    EditedStarter,
    Typo,
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Shape {
    Folder,
    Canvas,
    Moodle,
}

pub type Files = Vec<(String, Vec<u8>)>;

pub struct Student {
    pub id: usize,
    /// `None` for an upload that was cut short.
    pub did: Option<[Did; 3]>,
}

pub fn zip(files: &Files) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in files {
        zip.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// All with the same old time, which would make cargo take one student's build for the next's.
pub fn lay(folder: &Path, files: &Files) {
    for (path, bytes) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
    }
}

pub fn read(path: String) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

impl Student {
    fn is_late(&self, shape: Shape) -> bool {
        shape == Shape::Canvas && self.id % 4 == 2
    }

    fn course(&self, did: [Did; 3]) -> Files {
        let mut files = Files::new();
        for (at, name) in EXERCISES.iter().enumerate().filter(|(at, _)| did[*at] != Did::Nothing) {
            let from = match did[at] {
                Did::Starter | Did::EditedStarter => format!("exercises/{name}/.starter"),
                _ => format!("solutions/{name}"),
            };
            for file in fs::read_dir(root().join(&from).join("src")).unwrap() {
                let file = format!("src/{}", file.unwrap().file_name().display());
                let text = read(format!("{from}/{file}"));
                let varied = |variant: &str| {
                    let patch = read(format!("{from}/variants/{variant}.patch"));
                    diffy::apply(
                        &text,
                        &diffy::Patch::from_str(&patch[patch.find("--- a/").unwrap()..]).unwrap(),
                    )
                    .unwrap()
                };
                // No two students' sources are alike, so that each is built and run.
                let text = match did[at] {
                    _ if file != "src/main.rs" => text,
                    Did::Starter => text,
                    Did::RightVariant => varied(RIGHT[at]) + &format!("// {}\n", self.id),
                    Did::WrongVariant => varied(WRONG[at]) + &format!("// {}\n", self.id),
                    Did::Typo => text + &format!("fn student_{}() -> u8 {{ \"<b>\" }}\n", self.id),
                    _ => text + &format!("// {}\n", self.id),
                };
                let text = if self.id.is_multiple_of(3) {
                    format!("\u{feff}{}", text.replace('\n', "\r\n"))
                } else {
                    text
                };
                files.push((format!("exercises/{name}/{file}"), text.into()));
            }
            let notes = read(format!("{from}/notes.md")).replacen(
                "- [ ]",
                if self.id % 5 == 1 { "- [x]" } else { "- [ ]" },
                1,
            );
            files.push((
                format!("exercises/{name}/notes.md"),
                notes.replacen("<!-- Your answer. -->", "<script>no idea</script>", 1).into(),
            ));
        }
        files.push(("target/debug/big".into(), vec![0; 1000]));
        let within = ["", "my course/", "a/b/"][self.id % 3];
        files.into_iter().map(|(path, bytes)| (format!("{within}{path}"), bytes)).collect()
    }

    fn upload(&self, shape: Shape) -> Files {
        let (id, late) = (self.id, if self.is_late(shape) { "_LATE" } else { "" });
        let files = self.course(self.did.unwrap_or([Did::Solution; 3]));
        let spoil = |did| {
            if matches!(did, Did::Nothing | Did::Starter | Did::EditedStarter) {
                did
            } else {
                Did::Typo
            }
        };
        let first_try = self.did.map_or([Did::Typo; 3], |did| did.map(spoil));
        let mut archive = zip(&files);
        archive.truncate(if self.did.is_some() { archive.len() } else { 100 });
        match shape {
            Shape::Folder if id.is_multiple_of(2) && self.did.is_some() => {
                files.into_iter().map(|(path, bytes)| (format!("{id}/{path}"), bytes)).collect()
            }
            Shape::Folder => vec![(format!("{id}.zip"), archive)],
            Shape::Moodle => {
                vec![(format!("Étudiant {id}_{id}_assignsubmission_file/work.zip"), archive)]
            }
            Shape::Canvas => vec![
                (format!("student_{id}_1{id}_work.zip"), zip(&self.course(first_try))),
                (format!("student{late}_{id}_2{id}_work-1.zip"), archive),
            ],
        }
    }

    /// Their row of `grades.csv`, without the name and the reason for a status.
    pub fn expected(&self, shape: Shape) -> String {
        let (id, is_late) = (self.id, self.is_late(shape));
        let late = if is_late { "yes" } else { "no" };
        let Some(did) = self.did else { return format!("{id},,,,{late},,unreadable") };
        let [a, b, c] = [0, 1, 2].map(|at| {
            if matches!(did[at], Did::Solution | Did::RightVariant) { POINTS[at] } else { 0.0 }
        });
        format!("{id},{a},{b},{c},{late},{},graded", (a + b + c) / if is_late { 2.0 } else { 1.0 })
    }
}

pub fn hand_in(desk: &Desk, class: &[Student], shape: Shape) -> PathBuf {
    let files = class.iter().flat_map(|student| student.upload(shape)).collect();
    let path = desk.path(if shape == Shape::Folder { "class" } else { "download.zip" });
    match shape {
        Shape::Folder => lay(&path, &files),
        _ => fs::write(&path, zip(&files)).unwrap(),
    }
    path
}

/// The rows of `grades.csv`, in the form of [`Student::expected`].
pub fn grades(out: &Path) -> Vec<String> {
    let Ok(table) = csv::Reader::from_path(out.join("grades.csv")) else { return Vec::new() };
    let row = |record: csv::StringRecord| {
        let cells = record.iter().enumerate().filter(|(at, _)| *at != 1);
        cells.map(|(_, cell)| cell.split(':').next().unwrap()).collect::<Vec<_>>().join(",")
    };
    table.into_records().map(|record| row(record.unwrap())).collect()
}
