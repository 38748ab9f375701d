//! Classifies the files in a student's upload by their paths: archives, files to ignore, files of
//! an exercise, and unsafe paths that lead out of an archive.

use anyhow::{Result, ensure};
use unicode_normalization::UnicodeNormalization;

pub const MAX_PATH_DEPTH: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum ArchiveFormat {
    Zip,
    Tar,
    TarGz,
    Unsupported,
}

const ARCHIVES: [(&str, ArchiveFormat); 8] = [
    (".zip", ArchiveFormat::Zip),
    (".tar.gz", ArchiveFormat::TarGz),
    (".tgz", ArchiveFormat::TarGz),
    (".tar", ArchiveFormat::Tar),
    (".7z", ArchiveFormat::Unsupported),
    (".rar", ArchiveFormat::Unsupported),
    (".tar.bz2", ArchiveFormat::Unsupported),
    (".tar.xz", ArchiveFormat::Unsupported),
];

/// If `name` is that of an archive, returns it without the extension, and the format.
pub fn archive(name: &str) -> Option<(&str, ArchiveFormat)> {
    // The learning management system Canvas numbers a second upload with the same name, as in
    // `work.tar-1.gz`.
    let numbered = name.strip_suffix(".gz").and_then(|rest| rest.rsplit_once(".tar-"));
    let plain = ARCHIVES.iter().find_map(|(ending, kind)| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some((stem, *kind))
    });
    plain.or(numbered.map(|(stem, _)| (stem, ArchiveFormat::TarGz)))
}

pub fn archive_stem(name: &str) -> Option<&str> {
    archive(name).map(|(stem, _)| stem)
}

/// The folder in each exercise with its unedited copy. Some students edit it by mistake.
pub const STARTER: &str = ".starter";

/// Whether `name` is build output, an installed package, or a hidden or backup file.
pub fn is_ignored(name: &str) -> bool {
    let of_tools = ["target", "venv", "site-packages", "node_modules", "__pycache__"];
    let of_systems = ["__MACOSX", "Thumbs.db", "desktop.ini"];
    (name.starts_with('.') && name != STARTER)
        || name.ends_with('~')
        || of_tools.contains(&name)
        || of_systems.contains(&name)
}

/// Splits the name of an archive's entry into its parts. Returns `None` for a file to ignore, and
/// an error for a name that is unsafe or too long.
pub fn split_entry_name(name: &str) -> Result<Option<Vec<String>>> {
    let parts = name.split(['/', '\\']).filter(|part| !["", "."].contains(part));
    let parts: Vec<String> =
        parts.take(MAX_PATH_DEPTH + 1).map(|part| part.nfc().collect()).collect();
    let is_absolute =
        name.starts_with(['/', '\\']) || name.get(1..3).is_some_and(|it| it == ":/" || it == ":\\");
    let shown: String = name.chars().take(200).collect();
    ensure!(
        !is_absolute && !parts.contains(&"..".into()),
        "has a path that leads outside it: {shown}"
    );
    if parts.is_empty() || parts.iter().any(|part| is_ignored(part)) {
        return Ok(None);
    }
    ensure!(parts.len() <= MAX_PATH_DEPTH, "is more than {MAX_PATH_DEPTH} folders deep");
    ensure!(name.len() <= 4096, "has a name that is too long: {shown}");
    Ok(Some(parts))
}

/// The location of a file that belongs to an exercise.
pub struct ExerciseFile<'a> {
    /// The path of the student's copy of the course.
    pub root: &'a [String],
    /// False if the exercise's folder is not inside a folder called `exercises`.
    pub is_in_course: bool,
    pub exercise: &'a str,
    pub path_in_exercise: String,
}

/// Whether a file that [`locate`] does not recognise could still be misplaced work, and so should
/// be read.
pub fn may_be_work(path: &[String]) -> bool {
    let name = path.last().map(|name| name.to_lowercase()).unwrap_or_default();
    let is_notes = name.contains("notes") && (name.ends_with(".md") || name.ends_with(".txt"));
    (name.ends_with(".rs") || is_notes) && !is_in_course_owned_folder(path)
}

/// Whether the file is in a folder of the course where students keep no work.
pub fn is_in_course_owned_folder(path: &[String]) -> bool {
    path.iter().any(|it| ["book", "crates", "docs", "examples", "solutions"].contains(&&**it))
}

/// Whether the name is that of source code, in Rust or another language.
pub fn is_source_file(name: &str) -> bool {
    let endings = ["rs", "py", "go", "js", "ts", "java", "kt", "cs", "c", "cpp", "rb", "sh"];
    name.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&&*ending.to_lowercase()))
}

/// Where in a copy of the course `path` is. Returns `None` unless it is an exercise's source file,
/// `notes.md`, `Cargo.toml` or `report.md`. `exercises` are the exercises' folder names.
pub fn locate<'a>(path: &'a [String], exercises: &[&'a str]) -> Option<ExerciseFile<'a>> {
    (0..path.len()).find_map(|index| {
        let exercise = exercises.iter().find(|name| name.eq_ignore_ascii_case(&path[index]))?;
        let path_in_exercise = match &path[index + 1..] {
            [file] if file.eq_ignore_ascii_case("notes.md") => "notes.md".to_owned(),
            [file] if file == "Cargo.toml" || file == "report.md" => file.clone(),
            [folder, _, ..] if folder == "src" => path[index + 1..].join("/"),
            _ => return None,
        };
        let parent = path[..index].last().map(|folder| folder.to_lowercase());
        let is_in_course = parent.as_deref() == Some("exercises");
        let root = &path[..index - usize::from(is_in_course)];
        (parent.as_deref() != Some("solutions")).then_some(ExerciseFile {
            root,
            is_in_course,
            exercise,
            path_in_exercise,
        })
    })
}
