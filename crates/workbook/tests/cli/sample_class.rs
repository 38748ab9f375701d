//! Generates the uploads of a made-up class for the grading tests, and the grades that they should
//! get.

use std::{
    fs::{self, File},
    io::{Cursor, Write},
    path::{Path, PathBuf},
    time::SystemTime,
};

use crate::test_env::{TestEnv, read, root};

pub const EXERCISES: [&str; 3] =
    ["01-list-then-watch", "09-empty-is-not-absent", "14-someone-wrote-first"];
pub const RUBRIC: &str = "late-penalty = 50\n[exercises]\n1 = 1\n9 = 2\n14 = 4\n";
const POINTS: [f64; 3] = [1.0, 2.0, 4.0];
/// For each exercise, the name of a patch to its solution that passes, and of one that fails.
const RIGHT_VARIANTS: [&str; 3] = ["paged-list", "own-task", "put"];
const WRONG_VARIANTS: [&str; 3] = ["watch-from-zero", "sleep-first", "fresh-version"];

/// What a student submits for one exercise.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Solution,
    RightVariant,
    WrongVariant,
    Starter,
    EditedStarter,
    Typo,
    Nothing,
}

/// How the uploads of a class are arranged: a plain folder, or the download of Canvas or Moodle.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Layout {
    Folder,
    Canvas,
    Moodle,
}

/// A file in an upload or a folder.
#[derive(Clone)]
pub struct Entry {
    pub path: String,
    pub bytes: Vec<u8>,
}

pub fn file(path: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Entry {
    Entry { path: path.into(), bytes: bytes.into() }
}

pub struct Student {
    pub id: usize,
    /// One for each of [`EXERCISES`]. `None` for an upload that is a truncated zip.
    pub answers: Option<[Answer; 3]>,
}

pub fn zip(files: &[Entry]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for Entry { path, bytes } in files {
        zip.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Gives every file the same old modification time. A grader that relied on cargo's freshness check
/// would then run one student's binary for the next student.
pub fn write_files(folder: &Path, files: &[Entry]) {
    for Entry { path, bytes } in files {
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

/// The `main.rs` of an exercise's solution, with one of its variant patches applied.
pub fn variant(exercise: &str, name: &str) -> String {
    let patch = read(format!("solutions/{exercise}/variants/{name}.patch"));
    let patch = diffy::Patch::from_str(&patch[patch.find("--- a/").unwrap()..]).unwrap();
    diffy::apply(&read(format!("solutions/{exercise}/src/main.rs")), &patch).unwrap()
}

impl Student {
    fn is_late(&self, layout: Layout) -> bool {
        layout == Layout::Canvas && self.id % 4 == 2
    }

    fn course(&self, answers: [Answer; 3]) -> Vec<Entry> {
        let mut files = Vec::new();
        for (index, name) in
            EXERCISES.iter().enumerate().filter(|(index, _)| answers[*index] != Answer::Nothing)
        {
            let from = match answers[index] {
                Answer::Starter | Answer::EditedStarter => format!("exercises/{name}/.starter"),
                _ => format!("solutions/{name}"),
            };
            for entry in fs::read_dir(root().join(&from).join("src")).unwrap() {
                let path = format!("src/{}", entry.unwrap().file_name().display());
                let text = read(format!("{from}/{path}"));
                // No two students' sources are alike, so that each is built and run.
                let text = match answers[index] {
                    _ if path != "src/main.rs" => text,
                    Answer::Starter => text,
                    Answer::RightVariant => {
                        variant(name, RIGHT_VARIANTS[index]) + &format!("// {}\n", self.id)
                    }
                    Answer::WrongVariant => {
                        variant(name, WRONG_VARIANTS[index]) + &format!("// {}\n", self.id)
                    }
                    Answer::Typo => {
                        text + &format!("fn student_{}() -> u8 {{ \"<b>\" }}\n", self.id)
                    }
                    _ => text + &format!("// {}\n", self.id),
                };
                let text = if self.id.is_multiple_of(3) {
                    format!("\u{feff}{}", text.replace('\n', "\r\n"))
                } else {
                    text
                };
                files.push(file(format!("exercises/{name}/{path}"), text));
            }
            let notes = read(format!("{from}/notes.md")).replacen(
                "- [ ]",
                if self.id % 5 == 1 { "- [x]" } else { "- [ ]" },
                1,
            );
            files.push(file(
                format!("exercises/{name}/notes.md"),
                notes.replacen("<!-- Your answer. -->", "<script>no idea</script>", 1),
            ));
        }
        files.push(file("target/debug/big", vec![0; 1000]));
        let prefix = ["", "my course/", "a/b/"][self.id % 3];
        files
            .into_iter()
            .map(|Entry { path, bytes }| file(format!("{prefix}{path}"), bytes))
            .collect()
    }

    fn upload(&self, layout: Layout) -> Vec<Entry> {
        let (id, late) = (self.id, if self.is_late(layout) { "_LATE" } else { "" });
        let files = self.course(self.answers.unwrap_or([Answer::Solution; 3]));
        // On Canvas each student also has an earlier attempt, in which nothing new compiles.
        let with_typo = |answer| match answer {
            Answer::Nothing | Answer::Starter | Answer::EditedStarter => answer,
            _ => Answer::Typo,
        };
        let first_try = self.answers.map_or([Answer::Typo; 3], |answers| answers.map(with_typo));
        let mut archive = zip(&files);
        archive.truncate(if self.answers.is_some() { archive.len() } else { 100 });
        match layout {
            Layout::Folder if id.is_multiple_of(2) && self.answers.is_some() => files
                .into_iter()
                .map(|Entry { path, bytes }| file(format!("{id}/{path}"), bytes))
                .collect(),
            Layout::Folder => vec![file(format!("{id}.zip"), archive)],
            Layout::Moodle => {
                vec![file(format!("Étudiant {id}_{id}_assignsubmission_file/work.zip"), archive)]
            }
            Layout::Canvas => vec![
                file(format!("student_{id}_1{id}_work.zip"), zip(&self.course(first_try))),
                file(format!("student{late}_{id}_2{id}_work-1.zip"), archive),
            ],
        }
    }

    /// Their row of `grades.csv`, without the name and the reason for a status.
    pub fn expected(&self, layout: Layout) -> String {
        let (id, is_late) = (self.id, self.is_late(layout));
        let late = if is_late { "yes" } else { "no" };
        let Some(answers) = self.answers else { return format!("{id},,,,{late},,unreadable") };
        let [a, b, c] = [0, 1, 2].map(|index| {
            if matches!(answers[index], Answer::Solution | Answer::RightVariant) {
                POINTS[index]
            } else {
                0.0
            }
        });
        // Without its worksheet, Moodle's download does not say who was late.
        let status = if matches!(layout, Layout::Moodle) { "review" } else { "graded" };
        format!(
            "{id},{a},{b},{c},{late},{},{status}",
            (a + b + c) / if is_late { 2.0 } else { 1.0 }
        )
    }
}

pub fn write_submissions(env: &TestEnv, class: &[Student], layout: Layout) -> PathBuf {
    let files: Vec<_> = class.iter().flat_map(|student| student.upload(layout)).collect();
    let path = env.path(if layout == Layout::Folder { "class" } else { "download.zip" });
    match layout {
        Layout::Folder => write_files(&path, &files),
        _ => fs::write(&path, zip(&files)).unwrap(),
    }
    path
}

/// The rows of `grades.csv`, in the form of [`Student::expected`].
pub fn grades(out: &Path) -> Vec<String> {
    let Ok(table) = csv::Reader::from_path(out.join("grades.csv")) else { return Vec::new() };
    let row = |record: csv::StringRecord| {
        let cells = record.iter().enumerate().filter(|(index, _)| *index != 1);
        cells.map(|(_, cell)| cell.split(':').next().unwrap()).collect::<Vec<_>>().join(",")
    };
    table.into_records().map(|record| row(record.unwrap())).collect()
}
