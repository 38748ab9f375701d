//! What the name of a file says: whether it is an archive, litter, part of an exercise, or a way out of its upload.

use anyhow::{Result, ensure};
use unicode_normalization::UnicodeNormalization;

pub const DEEPEST_PATH: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Zip,
    Tar,
    TarGz,
    Unreadable,
}

const ARCHIVES: [(&str, Kind); 8] = [
    (".zip", Kind::Zip),
    (".tar.gz", Kind::TarGz),
    (".tgz", Kind::TarGz),
    (".tar", Kind::Tar),
    (".7z", Kind::Unreadable),
    (".rar", Kind::Unreadable),
    (".tar.bz2", Kind::Unreadable),
    (".tar.xz", Kind::Unreadable),
];

pub fn archive(name: &str) -> Option<(&str, Kind)> {
    // Canvas numbers a second upload of one name, as in `work.tar-1.gz`.
    let numbered = name.strip_suffix(".gz").and_then(|rest| rest.rsplit_once(".tar-"));
    let plain = ARCHIVES.iter().find_map(|(ending, kind)| {
        let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        end.eq_ignore_ascii_case(ending).then_some((stem, *kind))
    });
    plain.or(numbered.map(|(stem, _)| (stem, Kind::TarGz)))
}

pub fn archive_stem(name: &str) -> Option<&str> {
    archive(name).map(|(stem, _)| stem)
}

/// The folder in each exercise with the copy that shipped. Some students edit it by mistake.
pub const STARTER: &str = ".starter";

/// Build output, installed packages, version control, and what editors and systems leave about.
pub fn is_litter(name: &str) -> bool {
    let of_tools = ["target", "venv", "site-packages", "node_modules", "__pycache__"];
    let of_systems = ["__MACOSX", "Thumbs.db", "desktop.ini"];
    (name.starts_with('.') && name != STARTER)
        || name.ends_with('~')
        || of_tools.contains(&name)
        || of_systems.contains(&name)
}

/// The parts of an entry's name, or `None` if it is litter.
pub fn inner_path(name: &str) -> Result<Option<Vec<String>>> {
    let parts = name.split(['/', '\\']).filter(|part| !["", "."].contains(part));
    let parts: Vec<String> =
        parts.take(DEEPEST_PATH + 1).map(|part| part.nfc().collect()).collect();
    let is_absolute =
        name.starts_with(['/', '\\']) || name.get(1..3).is_some_and(|it| it == ":/" || it == ":\\");
    let shown: String = name.chars().take(200).collect();
    ensure!(
        !is_absolute && !parts.contains(&"..".into()),
        "has a path that leads outside it: {shown}"
    );
    if parts.is_empty() || parts.iter().any(|part| is_litter(part)) {
        return Ok(None);
    }
    ensure!(parts.len() <= DEEPEST_PATH, "is more than {DEEPEST_PATH} folders deep");
    ensure!(name.len() <= 4096, "has a name that is too long: {shown}");
    Ok(Some(parts))
}

/// Where a file of an exercise lies.
pub struct Place<'a> {
    /// The course's own folder.
    pub root: &'a [String],
    /// False if the exercise's folder was handed in without `exercises` round it.
    pub is_in_course: bool,
    pub exercise: &'a str,
    pub within: String,
}

/// Whether a file that has no [`place`] might be given one, and so is worth reading.
pub fn may_be_work(path: &[String]) -> bool {
    let name = path.last().map(|name| name.to_lowercase()).unwrap_or_default();
    let is_notes = name.contains("notes") && (name.ends_with(".md") || name.ends_with(".txt"));
    (name.ends_with(".rs") || is_notes) && !is_the_courses(path)
}

/// Whether the file is in a folder of the course where students keep no work.
pub fn is_the_courses(path: &[String]) -> bool {
    path.iter().any(|it| ["book", "crates", "docs", "examples", "solutions"].contains(&&**it))
}

/// Whether the name is that of source code, in Rust or another language.
pub fn is_a_program(name: &str) -> bool {
    let endings = ["rs", "py", "go", "js", "ts", "java", "kt", "cs", "c", "cpp", "rb", "sh"];
    name.rsplit_once('.').is_some_and(|(_, ending)| endings.contains(&&*ending.to_lowercase()))
}

/// `None` unless `path` is a source of an exercise, its notes, its manifest or its report.
pub fn place<'a>(path: &'a [String], exercises: &[&'a str]) -> Option<Place<'a>> {
    (0..path.len()).find_map(|at| {
        let exercise = exercises.iter().find(|name| name.eq_ignore_ascii_case(&path[at]))?;
        let within = match &path[at + 1..] {
            [file] if file.eq_ignore_ascii_case("notes.md") => "notes.md".to_owned(),
            [file] if file == "Cargo.toml" || file == "report.md" => file.clone(),
            [folder, _, ..] if folder == "src" => path[at + 1..].join("/"),
            _ => return None,
        };
        let parent = path[..at].last().map(|folder| folder.to_lowercase());
        let is_in_course = parent.as_deref() == Some("exercises");
        let root = &path[..at - usize::from(is_in_course)];
        (parent.as_deref() != Some("solutions")).then_some(Place {
            root,
            is_in_course,
            exercise,
            within,
        })
    })
}
