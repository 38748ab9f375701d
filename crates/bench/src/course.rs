//! A copy of the course to measure in, since the benchmark edits exercises as a learner does.

use std::{
    cell::Cell,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use host::{last_lines, process::TempFolder};

pub const WORKBOOK: &str = "target/debug/workbook";

/// Each exercise that is edited here, with a piece of its solution and what an edit makes of that.
/// The `#` becomes a new number, so the compiler has code to make and the verdict stays a pass.
const EDITS: [(&str, &str, &str); 3] = [
    ("01-list-then-watch", "has no version", "has no version #"),
    ("09-empty-is-not-absent", "all is well", "all is well #"),
    ("14-someone-wrote-first", "    let client = ", "    eprintln!(\"#\");\n    let client = "),
];

pub struct Course {
    pub root: PathBuf,
    edits: Cell<u32>,
    is_up: Cell<bool>,
    pub scratch: TempFolder,
}

pub struct Ran {
    pub seconds: f64,
    pub stdout: String,
}

impl Course {
    /// What a fresh clone of the course at `original` holds, and if `built`, its build too.
    pub fn copy(original: &Path, built: bool) -> Result<Self> {
        // A cluster that stays would outlast even a Ctrl-C.
        let down = format!("cd course && HOME=$PWD {WORKBOOK} cluster down");
        let scratch = TempFolder::with_cleanup_script(&original.join("target"), &down)?;
        let root = scratch.path().join("course");
        run(Command::new(original.join(WORKBOOK)).arg("init").arg(&root))?;
        let course = Self { root, edits: Cell::new(0), is_up: Cell::new(false), scratch };
        if built {
            fs::create_dir(course.root.join("target"))?;
            run(course.command("cp", &["-a"]).arg(original.join("target/debug")).arg("target"))?;
            course.make(&["target/debug/learners-workbook"])?;
        }
        Ok(course)
    }

    /// As a user would type it, with nothing of the make and the cargo that started us.
    pub fn command(&self, program: &str, words: &[&str]) -> Command {
        let mut command = match program {
            WORKBOOK => Command::new(self.root.join(program)),
            _ => Command::new(program),
        };
        let ours =
            ["MAKE", "MFLAGS", "CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_TARGET_", "WORKBOOK_STATE"];
        for (name, _) in std::env::vars_os() {
            if ours.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.args(words).current_dir(&self.root).stdin(Stdio::null());
        command
    }

    pub fn make(&self, words: &[&str]) -> Result<Ran> {
        run(&mut self.command("make", words))
    }

    pub fn cluster_up(&self) -> Result<()> {
        if !self.is_up.replace(true) {
            self.make(&["cluster-up"])?;
        }
        Ok(())
    }

    pub fn edited() -> [&'static str; 3] {
        EDITS.map(|(name, ..)| name)
    }

    /// The solution's `main.rs`, unlike any before it.
    pub fn new_answer(&self, name: &str) -> Result<String> {
        let (_, old, new) = EDITS.iter().find(|edit| edit.0 == name).context("no such edit")?;
        let solution = fs::read_to_string(self.root.join(format!("solutions/{name}/src/main.rs")))?;
        self.edits.set(self.edits.get() + 1);
        replaced(&solution, old, &new.replace('#', &self.edits.get().to_string()))
    }

    pub fn write_answer(&self, name: &str, main: &str) -> Result<()> {
        Ok(fs::write(self.root.join(format!("exercises/{name}/src/main.rs")), main)?)
    }

    pub fn edit(&self, name: &str) -> Result<()> {
        self.write_answer(name, &self.new_answer(name)?)
    }
}

pub fn replaced(text: &str, old: &str, new: &str) -> Result<String> {
    ensure!(text.contains(old), "the solution no longer has {old:?}, which the benchmark edits");
    Ok(text.replacen(old, new, 1))
}

/// Times a command, which must succeed.
pub fn run(command: &mut Command) -> Result<Ran> {
    run_to(0, command)
}

pub fn run_to(code: i32, command: &mut Command) -> Result<Ran> {
    let began = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let seconds = began.elapsed().as_secs_f64();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(
        output.status.code() == Some(code),
        "{} ended with {}:\n{}",
        command.get_program().display(),
        output.status,
        last_lines(&(stdout + &stderr), 30)
    );
    Ok(Ran { seconds, stdout })
}
