//! The course on disk: where it is, and which exercises it has.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use cluster::ClusterStore;
use drills::Drill;
use host::{
    files::{entries, file_name, files_below, read},
    tools::Tools,
};
use serde::Deserialize;

/// What a sealed handout's `exercise.toml` has in place of a hint.
pub const SEALED_HINT: &str = "This hint is sealed until the exercise is due.";

pub struct Course {
    pub root: PathBuf,
    /// In order of number.
    pub exercises: Vec<Exercise>,
}

pub struct Exercise {
    pub number: u32,
    /// Its folder's name, such as `09-empty-is-not-absent`.
    pub name: String,
    pub about: About,
}

/// An `exercise.toml`.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct About {
    pub title: String,
    pub minutes: u32,
    pub topology: String,
    /// The names of chapters and lessons.
    pub rests_on: Vec<String>,
    /// The finding that the untouched starter must get.
    pub starter_earns: String,
    /// Other exercises whose drills the solution must pass as well.
    #[serde(default)]
    pub also_passes: Vec<u32>,
    pub hints: [String; 3],
    /// What is wanted of each `FILE:FUNCTION` that the blank start leaves empty.
    #[serde(default)]
    pub blank: BTreeMap<String, String>,
}

impl Course {
    /// The course that holds the current folder, or else the one that holds this program.
    pub fn find() -> Result<Self> {
        Self::open(&Self::root()?)
    }

    pub fn root() -> Result<PathBuf> {
        let starts = [env::current_dir(), env::current_exe()];
        let root =
            starts.iter().flatten().find_map(|start| start.ancestors().find(|it| Self::is_at(it)));
        root.map(Path::to_owned).context(
            "this is not the course's folder. Change to it, or make one with `workbook init DIR`.",
        )
    }

    pub fn is_at(folder: &Path) -> bool {
        folder.join("exercises").is_dir() && folder.join("crates/probe").is_dir()
    }

    pub fn open(root: &Path) -> Result<Self> {
        let mut exercises = Vec::new();
        for folder in entries(&root.join("exercises"))? {
            let (name, file) = (file_name(&folder), folder.join("exercise.toml"));
            let number = name.split('-').next().and_then(|digits| digits.parse().ok());
            // A learner's `09-empty-is-not-absent copy` or `.bak` is no exercise.
            let is_slug = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            let Some(number) = number.filter(|_| is_slug && file.exists()) else { continue };
            let about = toml::from_str(&read(&file)?).with_context(|| {
                format!("exercises/{name}/exercise.toml is damaged. `git restore` brings it back, or delete it and run `workbook init .`")
            })?;
            exercises.push(Exercise { number, name, about });
        }
        exercises.dedup_by_key(|exercise| exercise.number);
        Ok(Self { root: root.to_owned(), exercises })
    }

    /// Takes `8`, `08`, `N=8`, a slug with or without its number, or a folder's path.
    pub fn exercise(&self, wanted: &str) -> Result<&Exercise> {
        let word = wanted.trim().trim_start_matches("N=").trim_end_matches('/');
        let word = word.rsplit('/').next().unwrap_or(word).to_lowercase();
        let is_it = |exercise: &&Exercise| {
            word.parse() == Ok(exercise.number) || word == exercise.name || word == exercise.slug()
        };
        if let Some(exercise) = self.exercises.iter().find(is_it) {
            return Ok(exercise);
        }
        let lines = self.exercises.iter().map(|it| format!("\n  {:>2}  {}", it.number, it.slug()));
        bail!("there is no exercise {wanted:?}. Choose one of these:{}", lines.collect::<String>())
    }

    /// The exercises named, or all of them if none is.
    pub fn select(&self, wanted: &[String]) -> Result<Vec<&Exercise>> {
        match wanted {
            [] => Ok(self.exercises.iter().collect()),
            _ => wanted.iter().map(|word| self.exercise(word)).collect(),
        }
    }

    /// The order in which to work: by number, with each case after the last chapter that it rests on.
    pub fn in_order(&self) -> Vec<&Exercise> {
        let mut all: Vec<&Exercise> = self.exercises.iter().collect();
        all.sort_by_key(|exercise| {
            let earlier = exercise.about.rests_on.iter().filter_map(|it| it.get(..2)?.parse().ok());
            (
                earlier.max().filter(|_| exercise.is_case()).unwrap_or(exercise.number),
                exercise.number,
            )
        });
        all
    }

    /// Where the checker keeps traces, progress and the cluster that stays.
    pub fn state(&self) -> PathBuf {
        self.folder_from_env("WORKBOOK_STATE", ".workbook")
    }

    pub fn traces(&self) -> PathBuf {
        self.state().join("traces")
    }

    /// Whether the dependencies of a probe have been compiled.
    pub fn is_built(&self) -> bool {
        let built = fs::read_dir(self.target().join("debug/deps")).into_iter().flatten().flatten();
        built.into_iter().any(|file| file.file_name().to_string_lossy().starts_with("libprobe-"))
    }

    pub fn target(&self) -> PathBuf {
        self.folder_from_env("CARGO_TARGET_DIR", "target")
    }

    fn folder_from_env(&self, variable: &str, default: &str) -> PathBuf {
        let set = env::var_os(variable).and_then(|path| std::path::absolute(path).ok());
        set.unwrap_or_else(|| self.root.join(default))
    }

    pub fn tools(&self) -> Result<Tools> {
        Tools::of_course(&self.root, &self.target())
    }

    pub fn home(&self) -> Result<ClusterStore> {
        Ok(ClusterStore::new(&self.state(), &self.tools()?))
    }

    /// The files in which the starter has its gaps: the first by its path, and any others by name.
    pub fn files_to_edit(&self, exercise: &Exercise) -> String {
        let files = files_below(&self.starter(exercise).join("src")).unwrap_or_default();
        let has_gap = |file: &&PathBuf| read(file).is_ok_and(|text| text.contains("TODO"));
        let gaps = files.iter().filter(|file| exercise.is_case() || has_gap(file));
        let names: Vec<String> = gaps.map(|file| file_name(file)).collect();
        format!("{}/src/{}", exercise.path(), names.join(", "))
    }

    /// The crates that `manifest` depends on and the starter does not. A grader will not have them.
    pub fn added_crates(&self, exercise: &Exercise, manifest: &str) -> Vec<String> {
        let crates = |text: &str| -> Vec<String> {
            let manifest: toml::Table = text.parse().unwrap_or_default();
            let all = manifest.get("dependencies").and_then(toml::Value::as_table);
            all.into_iter().flat_map(toml::Table::keys).cloned().collect()
        };
        let ours = crates(&read(&self.starter(exercise).join("Cargo.toml")).unwrap_or_default());
        crates(manifest).into_iter().filter(|name| !ours.contains(name)).collect()
    }

    pub fn starter(&self, exercise: &Exercise) -> PathBuf {
        self.root.join(exercise.path()).join(".starter")
    }

    pub fn has_scenario(&self, exercise: &Exercise) -> bool {
        self.root.join(exercise.path()).join("scenario").is_dir()
    }

    pub fn solution(&self, exercise: &Exercise) -> Result<PathBuf> {
        self.need_solutions()?;
        ensure!(
            self.has_solution(exercise),
            "the solution of exercise {} is still sealed.",
            exercise.number
        );
        Ok(self.root.join("solutions").join(&exercise.name))
    }

    pub fn has_solution(&self, exercise: &Exercise) -> bool {
        self.root.join("solutions").join(&exercise.name).is_dir()
    }

    pub fn has_solutions(&self) -> bool {
        self.root.join("solutions").is_dir()
    }

    pub fn need_solutions(&self) -> Result<()> {
        ensure!(
            self.has_solutions(),
            "that needs the solutions, and this copy of the course has none."
        );
        Ok(())
    }
}

impl Exercise {
    pub fn slug(&self) -> &str {
        self.name.split_once('-').map_or("", |(_, slug)| slug)
    }

    /// A case has no gap to fill, and bugs to find.
    pub fn is_case(&self) -> bool {
        self.slug().starts_with("case-")
    }

    /// The learner's crate, from the course's root.
    pub fn path(&self) -> String {
        format!("exercises/{}", self.name)
    }

    pub fn drill(&self) -> Result<&'static Drill> {
        drills::exercises::drill_of(self.number).with_context(|| {
            format!("exercise {} has no drill in crates/drills/src/exercises/mod.rs", self.number)
        })
    }
}
