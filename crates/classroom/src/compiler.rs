//! Compiles a student's sources in the sandbox.
//!
//! It calls rustc and not cargo, in a new room each time, against libraries that cannot be written.
//! So no manifest or build script of the student's is read, and no file time can make one
//! student's binary stand for another's.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use course::{Course, Exercise, builds, sources::Sources};
use host::{files::write, last_lines, process::ProcessGroup};
use lab::Program;
use tokio::{
    io::AsyncReadExt,
    sync::{OnceCell, Semaphore},
};

use crate::sandbox::{Sandbox, TO_BUILD, TO_RUN};

const LONGEST_BUILD: Duration = Duration::from_secs(300);
const LONGEST_MESSAGE: u64 = 32 << 10;

/// The product leaves by standard output, so that nothing outside the room need be writable.
/// `nice`, because the drills beside a build are measuring time.
const SCRIPT: &str = r#"
[ ! -f warm.tar ] || tar xf warm.tar || exit 3
deliver=$1
shift
nice "$@" >&2 || exit
$deliver || exit 3
"#;

pub struct Compiler<'a> {
    course: &'a Course,
    sandbox: Arc<Sandbox>,
    recipes: HashMap<u32, OnceCell<Recipe>>,
    turns: Semaphore,
}

struct Recipe {
    externs: Vec<String>,
    /// rustc's incremental state for the starter. A student's code is mostly the same.
    warm: Option<PathBuf>,
}

/// A file or a folder that is removed when this is dropped.
struct Temporary(PathBuf);

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0).or_else(|_| fs::remove_file(&self.0));
    }
}

impl<'a> Compiler<'a> {
    pub fn new(course: &'a Course, sandbox: Sandbox) -> Self {
        let recipes = course.exercises.iter().map(|it| (it.number, OnceCell::new())).collect();
        let turns = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from));
        Self { course, sandbox: Arc::new(sandbox), recipes, turns }
    }

    /// The program, or the compiler's reasons for rejecting it. An error is not held against the
    /// student.
    pub async fn build(
        &self,
        exercise: &Exercise,
        sources: &BTreeMap<String, String>,
    ) -> Result<Result<Program, String>> {
        let recipe =
            self.recipes[&exercise.number].get_or_try_init(|| self.recipe(exercise)).await?;
        let binary = match self.rustc(exercise, recipe, sources, "cat probe").await? {
            Ok(binary) => binary,
            Err(message) => return Ok(Err(message)),
        };
        fs::set_permissions(&binary.0, fs::Permissions::from_mode(0o755))?;
        let (sandbox, rooms) = (self.sandbox.clone(), Temporary(self.sandbox.new_room()?));
        fs::create_dir(&rooms.0)?;
        Ok(Ok(Program::Sandboxed(Arc::new(move |kubeconfig, doors| {
            // Named whole, so that the closure keeps them and not just their paths.
            let (binary, rooms) = (&binary, &rooms);
            let files = [("probe", &*binary.0), ("kubeconfig", kubeconfig), ("doors", doors)];
            let mut command =
                sandbox.command(&rooms.0.join(host::random_token()?), &files, &TO_RUN)?;
            command.arg("./probe").env("KUBECONFIG", "kubeconfig");
            Ok(command)
        }))))
    }

    async fn recipe(&self, exercise: &Exercise) -> Result<Recipe> {
        let mut starter = Sources::read(&self.course.starter(exercise))?.0;
        let manifest = starter.remove("Cargo.toml").unwrap_or_default();
        let libraries = builds::libraries(self.course, &manifest).await?;
        // Not the whole of cargo's folder, which also has solutions that were built there.
        fs::create_dir_all(self.libraries())?;
        for file in &libraries.files {
            let link = self.libraries().join(file.file_name().unwrap_or_default());
            if !link.exists() {
                fs::hard_link(file, &link).or_else(|_| fs::copy(file, &link).map(drop))?;
            }
        }
        let externs =
            libraries.direct.iter().map(|(name, file)| format!("--extern={name}=deps/{file}"));
        let mut recipe = Recipe { externs: externs.collect(), warm: None };
        let warm = match self.rustc(exercise, &recipe, &starter, "tar cf - incremental").await? {
            Ok(warm) => warm,
            Err(said) => {
                bail!("the starter of exercise {} does not compile:\n{said}", exercise.number)
            }
        };
        let kept = self.sandbox.new_room()?;
        fs::rename(&warm.0, &kept)?;
        recipe.warm = Some(kept);
        Ok(recipe)
    }

    fn libraries(&self) -> PathBuf {
        self.sandbox.folder().join("deps")
    }

    async fn rustc(
        &self,
        exercise: &Exercise,
        recipe: &Recipe,
        sources: &BTreeMap<String, String>,
        deliver: &str,
    ) -> Result<Result<Temporary, String>> {
        if !sources.contains_key("src/main.rs") {
            return Ok(Err("error: there is no src/main.rs".into()));
        }
        let _turn = self.turns.acquire().await?;
        let new = || self.sandbox.new_room().map(Temporary);
        let (copy, room, product) = (new()?, new()?, new()?);
        for (path, text) in sources {
            write(&copy.0.join(path), text)?;
        }
        let (source, libraries) = (copy.0.join("src"), self.libraries());
        let mut files: Vec<(&str, &Path)> = vec![("src", &source), ("deps", &libraries)];
        files.extend(recipe.warm.as_deref().map(|warm| ("warm.tar", warm)));

        let mut command = self.sandbox.command(&room.0, &files, &TO_BUILD)?;
        command.args(["sh", "-c", SCRIPT, "sh", deliver]).arg(self.sandbox.rustc());
        command.args(["src/main.rs", "-o", "probe", "--crate-name=exercise", "--edition=2024"]);
        command.args(["-Cincremental=incremental", "-Cstrip=symbols", "-Ldependency=deps"]);
        command.args(["-Awarnings", "-Dunsafe_code", "--color=never"]).args(&recipe.externs);
        command.env("CARGO_PKG_NAME", format!("exercise-{:02}", exercise.number));
        command.env("CARGO_PKG_VERSION", env!("CARGO_PKG_VERSION")).env("CARGO_MANIFEST_DIR", "..");
        command.stdin(Stdio::null()).stdout(File::create(&product.0)?).stderr(Stdio::piped());
        let group = ProcessGroup::new()?;
        let mut child = group.spawn(&mut command)?;
        // A program cannot be started while we have it open for writing.
        drop(command);

        let (mut stderr, mut said) = (child.stderr.take().context("no output")?, Vec::new());
        let finished = async {
            (&mut stderr).take(LONGEST_MESSAGE).read_to_end(&mut said).await?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
            child.wait().await
        };
        let status = tokio::time::timeout(LONGEST_BUILD, finished).await;
        let status = status
            .ok()
            .with_context(|| format!("the build took over {} s", LONGEST_BUILD.as_secs()))??;
        let said = String::from_utf8_lossy(&said);
        // With no unsafe code there is no way to make the linker fail, or to leave a file unwritten.
        let is_the_machine = |line: &str| {
            let is_unwritten = line.contains("(os error") && !line.contains("couldn't read");
            line.starts_with("error") && (is_unwritten || line.contains("error: link"))
                || line.starts_with("error: could not exec the linker")
        };
        match status.code() {
            Some(0) => Ok(Ok(product)),
            Some(1) if said.starts_with("error") && !said.lines().any(is_the_machine) => {
                Ok(Err(said.into_owned()))
            }
            _ => bail!("the build ended with {status}:\n{}", last_lines(&said, 5)),
        }
    }
}
