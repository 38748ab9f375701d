//! Compiles a student's code for an exercise in the sandbox, and returns a program (the probe) that
//! also runs in the sandbox. The starter is the exercise's unedited code.
//!
//! It calls rustc and not cargo, in a new directory each time, against read-only libraries. So a
//! student's `Cargo.toml` and build script are never used, and one student's binary cannot be
//! mistaken for another's.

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
use course::{Course, Exercise, builds};
use host::{
    files::{file_name, write},
    last_lines,
    process::ProcessGroup,
};
use lab::{CLOCK_LINK, CLOCK_VARIABLES, Program, SandboxFiles};
use tokio::{
    io::AsyncReadExt,
    sync::{OnceCell, Semaphore},
};

use crate::sandbox::{BUILD_LIMITS, RUN_LIMITS, Sandbox};

const BUILD_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_MESSAGE_BYTES: u64 = 32 << 10;

/// A shell script that runs rustc in the sandbox, and then the command in `$1`, which writes the
/// result to standard output. That way nothing outside the sandbox has to be writable. `nice` keeps
/// a build from disturbing the timing of checks that run at the same time. Exit code 3 tells a
/// failure of the script from a compile error, which is 1.
const SCRIPT: &str = r#"
[ ! -f incremental.tar ] || tar xf incremental.tar || exit 3
output_command=$1
shift
nice "$@" >&2 || exit
$output_command || exit 3
"#;

pub struct Compiler<'a> {
    course: &'a Course,
    sandbox: Arc<Sandbox>,
    /// The setup of each exercise, by its number. It is made for the exercise's first build.
    setups: HashMap<u32, OnceCell<BuildSetup>>,
    build_slots: Semaphore,
}

/// What all builds of one exercise share.
struct BuildSetup {
    /// rustc's `--extern` arguments.
    externs: Vec<String>,
    /// A tar file of rustc's incremental state for the exercise's starting code, which is mostly
    /// the same as a student's.
    incremental_state: Option<PathBuf>,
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
        let setups = course.exercises.iter().map(|it| (it.number, OnceCell::new())).collect();
        let build_slots =
            Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from));
        Self { course, sandbox: Arc::new(sandbox), setups, build_slots }
    }

    /// Returns the program, or the compiler's error output. An outer `Err` is a failure of the
    /// grader, and does not count against the student.
    pub async fn build(
        &self,
        exercise: &Exercise,
        sources: &BTreeMap<String, String>,
    ) -> Result<Result<Program, String>> {
        let setup = self.setups[&exercise.number].get_or_try_init(|| self.setup(exercise)).await?;
        let binary = match self.rustc(exercise, setup, sources, "cat probe").await? {
            Ok(binary) => binary,
            Err(message) => return Ok(Err(message)),
        };
        fs::set_permissions(&binary.0, fs::Permissions::from_mode(0o755))?;
        let (sandbox, work_dirs) = (self.sandbox.clone(), Temporary(self.sandbox.new_path()?));
        fs::create_dir(&work_dirs.0)?;
        Ok(Ok(Program::Sandboxed(Arc::new(move |given: &SandboxFiles| {
            // Make the closure own these values and not only their paths, so that the files live as
            // long as it does.
            let (binary, work_dirs) = (&binary, &work_dirs);
            let mut files = vec![
                ("probe", &*binary.0),
                ("kubeconfig", given.kubeconfig),
                ("endpoints", given.sockets),
            ];
            files.extend(given.clock.map(|folder| (CLOCK_LINK, folder)));
            let mut command =
                sandbox.command(&work_dirs.0.join(host::random_token()?), &files, &RUN_LIMITS)?;
            // Set these through `env`, so that the sandbox's own programs keep the real time.
            let clock = given.clock.into_iter().flat_map(|_| CLOCK_VARIABLES);
            command.arg("env").args(clock.map(|(name, value)| format!("{name}={value}")));
            command.arg("./probe").env("KUBECONFIG", "kubeconfig");
            Ok(command)
        }))))
    }

    async fn setup(&self, exercise: &Exercise) -> Result<BuildSetup> {
        let starter = self.course.starter_sources(exercise)?;
        let libraries = builds::libraries(self.course, &starter.0["Cargo.toml"]).await?;
        let starter = starter.code();
        // Expose only the libraries to the sandbox. The rest of cargo's output folder holds
        // compiled solutions.
        fs::create_dir_all(self.libraries_dir())?;
        for file in &libraries.files {
            let link = self.libraries_dir().join(file_name(file));
            if !link.exists() {
                fs::hard_link(file, &link).or_else(|_| fs::copy(file, &link).map(drop))?;
            }
        }
        let externs =
            libraries.direct.iter().map(|(name, file)| format!("--extern={name}=deps/{file}"));
        let mut setup = BuildSetup { externs: externs.collect(), incremental_state: None };
        let incremental_state =
            match self.rustc(exercise, &setup, &starter, "tar cf - incremental").await? {
                Ok(incremental_state) => incremental_state,
                Err(diagnostics) => {
                    bail!(
                        "the starter of exercise {} does not compile:\n{diagnostics}",
                        exercise.number
                    )
                }
            };
        let saved = self.sandbox.new_path()?;
        fs::rename(&incremental_state.0, &saved)?;
        setup.incremental_state = Some(saved);
        Ok(setup)
    }

    fn libraries_dir(&self) -> PathBuf {
        self.sandbox.folder().join("deps")
    }

    /// Compiles `sources`. Returns a file with the output of `output_command`, or the compile
    /// errors.
    async fn rustc(
        &self,
        exercise: &Exercise,
        setup: &BuildSetup,
        sources: &BTreeMap<String, String>,
        output_command: &str,
    ) -> Result<Result<Temporary, String>> {
        if !sources.contains_key("src/main.rs") {
            return Ok(Err("error: there is no src/main.rs".into()));
        }
        let _slot = self.build_slots.acquire().await?;
        let new = || self.sandbox.new_path().map(Temporary);
        let (copy, work_dir, output) = (new()?, new()?, new()?);
        for (path, text) in sources {
            write(&copy.0.join(path), text)?;
        }
        let (source, libraries) = (copy.0.join("src"), self.libraries_dir());
        let mut files: Vec<(&str, &Path)> = vec![("src", &source), ("deps", &libraries)];
        files.extend(setup.incremental_state.as_deref().map(|tar| ("incremental.tar", tar)));

        let mut command = self.sandbox.command(&work_dir.0, &files, &BUILD_LIMITS)?;
        command.args(["sh", "-c", SCRIPT, "sh", output_command]).arg(self.sandbox.rustc());
        command.args(["src/main.rs", "-o", "probe", "--crate-name=exercise", "--edition=2024"]);
        command.args(["-Cincremental=incremental", "-Cstrip=symbols", "-Ldependency=deps"]);
        command.args(["-Awarnings", "-Dunsafe_code", "--color=never"]).args(&setup.externs);
        command.env("CARGO_PKG_NAME", format!("exercise-{:02}", exercise.number));
        command.env("CARGO_PKG_VERSION", env!("CARGO_PKG_VERSION")).env("CARGO_MANIFEST_DIR", "..");
        command.stdin(Stdio::null()).stdout(File::create(&output.0)?).stderr(Stdio::piped());
        let group = ProcessGroup::new()?;
        let mut child = group.spawn(&mut command)?;
        // Close our handle on the output file: a program cannot be run while it is open for
        // writing.
        drop(command);

        let (mut stderr, mut diagnostics) = (child.stderr.take().context("no output")?, Vec::new());
        let finished = async {
            (&mut stderr).take(MAX_MESSAGE_BYTES).read_to_end(&mut diagnostics).await?;
            tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
            child.wait().await
        };
        let status = tokio::time::timeout(BUILD_TIMEOUT, finished).await;
        let status = status
            .ok()
            .with_context(|| format!("the build took over {} s", BUILD_TIMEOUT.as_secs()))??;
        let diagnostics = String::from_utf8_lossy(&diagnostics);
        // Safe Rust cannot make the linker fail or a write fail, so those are not the student's
        // errors.
        let is_machine_failure = |line: &str| {
            let is_write_error = line.contains("(os error") && !line.contains("couldn't read");
            line.starts_with("error") && (is_write_error || line.contains("error: link"))
                || line.starts_with("error: could not exec the linker")
        };
        match status.code() {
            Some(0) => Ok(Ok(output)),
            Some(1)
                if diagnostics.starts_with("error")
                    && !diagnostics.lines().any(is_machine_failure) =>
            {
                Ok(Err(diagnostics.into_owned()))
            }
            _ => bail!("the build ended with {status}:\n{}", last_lines(&diagnostics, 5)),
        }
    }
}
