//! What every test needs to run the `workbook` binary: a temporary folder of its own, assertions on
//! a finished command, and a control plane that tests can share.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use host::{
    process::TempFolder,
    shell_quote,
    tools::{KUBECTL, Package, Tools},
};
use serde_json::Value;
use tempfile::TempDir;

pub const WORKBOOK: &str = env!("CARGO_BIN_EXE_workbook");

/// The root of the repository.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Reads a file of the repository.
pub fn read(path: impl AsRef<Path>) -> String {
    host::files::read(&root().join(path)).unwrap()
}

/// The state folder of the control plane that tests share. It starts on first use. A static is
/// never dropped, so the folder's cleanup process stops the servers when the test process exits.
static SHARED_STATE: LazyLock<TempFolder> = LazyLock::new(|| {
    let down = format!("WORKBOOK_STATE=$PWD {} cluster down", shell_quote(WORKBOOK));
    let state = TempFolder::with_cleanup_script(&std::env::temp_dir(), &down).unwrap();
    let mut up = Command::new(WORKBOOK);
    up.args(["cluster", "up", "--cluster=embedded"]).env("WORKBOOK_STATE", state.path());
    run(&mut up).assert_exit(0, &[]);
    state
});

/// The folder that has the shared control plane's kubeconfig.
pub fn shared_cluster() -> PathBuf {
    SHARED_STATE.path().join("embedded")
}

/// A temporary folder that holds the workbook's state and temporary files for one test. Its path has
/// a space and a quote in it, to catch mistakes in quoting.
pub struct TestEnv(TempDir);

pub struct Process {
    pub id: String,
    pub command_line: String,
}

impl TestEnv {
    pub fn new() -> Self {
        let env = Self(tempfile::Builder::new().prefix("a user's folder ").tempdir().unwrap());
        fs::create_dir(env.path("tmp")).unwrap();
        env
    }

    /// Commands in this environment use the shared control plane, as if `cluster up` had started it.
    /// Not for a test that stops, kills or overloads its cluster.
    pub fn with_shared_cluster() -> Self {
        let env = Self::new();
        env.use_shared_cluster();
        env
    }

    pub fn use_shared_cluster(&self) {
        fs::create_dir(self.path("state")).unwrap();
        symlink(shared_cluster(), self.path("state/embedded")).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        host::files::read(&self.path(name)).unwrap()
    }

    /// A command that runs in the root of the repository, with this environment's folders.
    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(root()).stdin(Stdio::null());
        command.env("WORKBOOK_STATE", self.path("state")).env("TMPDIR", self.path("tmp"));
        command.env_remove("MAKEFLAGS").env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn workbook(&self, args: &[&str]) -> Command {
        self.command(WORKBOOK, args)
    }

    /// Runs make with the binary under test. `-o` stops make from rebuilding it while tests use it.
    pub fn make(&self, args: &[&str]) -> CommandOutput {
        let no_rebuild = ["LEARNER=target/debug/workbook", "-o", "target/debug/workbook"];
        run(self.command("make", &no_rebuild).args(args))
    }

    /// Writes an executable shell script.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // A child process writes it. If this process had it open while another thread forked,
        // running the script could fail with "text file busy".
        let write = ["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$2""#, "sh", body];
        assert!(Command::new("sh").args(write).arg(&path).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// The processes whose working directory, environment or arguments name this folder.
    pub fn processes(&self) -> Vec<Process> {
        let folder = self.0.path().to_str().unwrap();
        // A read fails if the entry is not a process, or if the process has just exited.
        let describe = |entry: fs::DirEntry| {
            let read = |name| {
                let bytes = fs::read(entry.path().join(name)).ok()?;
                Some(String::from_utf8_lossy(&bytes).replace('\0', " "))
            };
            let (command_line, variables) = (read("cmdline")?, read("environ")?);
            let is_ours = fs::read_link(entry.path().join("cwd")).ok()?.starts_with(folder)
                || variables.contains(folder)
                || command_line.contains(folder);
            is_ours.then(|| Process { id: entry.file_name().into_string().unwrap(), command_line })
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
    }

    /// Waits for a process that runs `program`, and returns its id.
    pub fn wait_for_process(&self, program: &str) -> String {
        let is_it = |it: &Process| it.command_line.split(' ').next().unwrap().ends_with(program);
        wait_for(program, || self.processes().into_iter().find(is_it)).id
    }

    /// Asserts that no process and no temporary file outlives the commands that were run.
    pub fn assert_nothing_is_left(&self) {
        let clean =
            || self.processes().is_empty() && fs::read_dir(self.path("tmp")).unwrap().count() == 0;
        wait_for("the last process and folder to go", || clean().then_some(()));
    }
}

impl Drop for TestEnv {
    /// A test that failed may have left a cluster of its own up.
    fn drop(&mut self) {
        let cluster = self.path("state/embedded");
        if cluster.exists() && !cluster.is_symlink() {
            run(&mut self.workbook(&["cluster", "down", "--cluster=embedded"]));
        }
    }
}

pub fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Downloads a tool into the user's real cache if it is not there yet, and returns its folder.
pub fn tool_folder(package: &Package) -> PathBuf {
    let tools = Tools::from_env().unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(tools.fetch(&[*package])).unwrap();
    tools.folder(package)
}

/// The path of the pinned kubectl, quoted for a shell.
pub fn kubectl() -> String {
    shell_quote(tool_folder(&KUBECTL).join("kubectl"))
}

/// The exit code and the output of a finished command.
#[derive(Debug)]
pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for CommandOutput {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

pub fn run(command: &mut Command) -> CommandOutput {
    command.output().unwrap().into()
}

impl CommandOutput {
    /// Asserts the exit code, and that each `expected` text was printed, however it was wrapped.
    #[track_caller]
    pub fn assert_exit(&self, code: i32, expected: &[&str]) -> &Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        let flat = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(self.code, Some(code), "{printed}");
        for text in expected {
            assert!(flat.contains(text), "no {text:?} in:\n{printed}");
        }
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
