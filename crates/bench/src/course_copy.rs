//! A temporary copy of the course, in which the benchmark edits exercises as a learner does, and
//! times commands.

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

/// A harmless change to a solution, which forces the compiler to generate code again.
struct Edit {
    exercise: &'static str,
    old: &'static str,
    /// The `#` is replaced by a number that is new each time.
    new: &'static str,
}

const EDITS: [Edit; 3] = [
    Edit { exercise: "01-list-then-watch", old: "has no version", new: "has no version #" },
    Edit { exercise: "09-empty-is-not-absent", old: "all is well", new: "all is well #" },
    Edit {
        exercise: "14-someone-wrote-first",
        old: "    let client = ",
        new: "    eprintln!(\"#\");\n    let client = ",
    },
];

pub struct CourseCopy {
    pub root: PathBuf,
    edits: Cell<u32>,
    is_up: Cell<bool>,
    pub temp: TempFolder,
}

pub struct Timed {
    pub seconds: f64,
    pub stdout: String,
}

impl CourseCopy {
    /// Copies what a fresh clone of the course at `original` holds and, if `built` is set, its
    /// build output too.
    pub fn copy(original: &Path, built: bool) -> Result<Self> {
        let course = Self::empty(original)?;
        run(Command::new(original.join(WORKBOOK)).arg("init").arg(&course.root))?;
        if built {
            course.copy_build_of(original)?;
            course.make(&["target/debug/learners-workbook"])?;
        }
        Ok(course)
    }

    /// The course as it was at `commit`. It starts with the libraries that `built` has compiled.
    pub fn of_commit(repository: &Path, commit: &str, built: &Self) -> Result<Self> {
        let course = Self::empty(repository)?;
        run(Command::new("git").args(["clone", "--no-checkout"]).args([repository, &course.root]))?;
        course.copy_build_of(&built.root)?;
        // The files are now newer than the build, so cargo compiles our own crates again.
        run(&mut course.command("git", &["checkout", commit]))?;
        Ok(course)
    }

    fn empty(original: &Path) -> Result<Self> {
        // The cluster of `make cluster-up` would otherwise keep running after a Ctrl-C.
        let down = format!("cd course && HOME=$PWD {WORKBOOK} cluster down");
        let temp = TempFolder::with_cleanup_script(&original.join("target"), &down)?;
        let root = temp.path().join("course");
        Ok(Self { root, edits: Cell::new(0), is_up: Cell::new(false), temp })
    }

    fn copy_build_of(&self, other: &Path) -> Result<()> {
        fs::create_dir(self.root.join("target"))?;
        run(self.command("cp", &["-a"]).arg(other.join("target/debug")).arg("target")).map(drop)
    }

    /// A command as a user would type it, without the variables of the make and cargo that started
    /// the benchmark.
    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = match program {
            WORKBOOK => Command::new(self.root.join(program)),
            _ => Command::new(program),
        };
        let inherited =
            ["MAKE", "MFLAGS", "CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_TARGET_", "WORKBOOK_STATE"];
        for (name, _) in std::env::vars_os() {
            if inherited.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.args(args).current_dir(&self.root).stdin(Stdio::null());
        command
    }

    pub fn make(&self, args: &[&str]) -> Result<Timed> {
        run(&mut self.command("make", args))
    }

    pub fn cluster_up(&self) -> Result<()> {
        if !self.is_up.replace(true) {
            self.make(&["cluster-up"])?;
        }
        Ok(())
    }

    pub fn edited() -> [&'static str; 3] {
        EDITS.map(|edit| edit.exercise)
    }

    /// The solution's `main.rs`, with an edit that makes it differ from every earlier one.
    pub fn new_answer(&self, name: &str) -> Result<String> {
        let Edit { old, new, .. } =
            EDITS.iter().find(|edit| edit.exercise == name).context("no such edit")?;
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
pub fn run(command: &mut Command) -> Result<Timed> {
    run_expecting(0, command)
}

pub fn run_expecting(code: i32, command: &mut Command) -> Result<Timed> {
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
    Ok(Timed { seconds, stdout })
}
