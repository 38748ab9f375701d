use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use host::tools::{KUBECTL, Package, Tools};
use serde_json::Value;
use tempfile::TempDir;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// A user's own state and temporary folders. Their paths have a space and a quote in them.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::Builder::new().prefix("a user's desk ").tempdir().unwrap());
        fs::create_dir(desk.path("tmp")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: &str, words: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(words).current_dir(root()).stdin(Stdio::null());
        command.env("WORKBOOK_STATE", self.path("state")).env("TMPDIR", self.path("tmp"));
        command.env_remove("MAKEFLAGS").env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn workbook(&self, words: &[&str]) -> Command {
        self.command(env!("CARGO_BIN_EXE_workbook"), words)
    }

    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Written by a child. A file that this process had open for writing could be "busy".
        let write = ["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$2""#, "sh", body];
        assert!(Command::new("sh").args(write).arg(&path).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// The ids and command lines of the processes that were given a path on this desk.
    pub fn processes(&self) -> Vec<(String, String)> {
        let desk = self.0.path().to_str().unwrap();
        let describe = |entry: fs::DirEntry| {
            let read = |name| {
                String::from_utf8_lossy(&fs::read(entry.path().join(name)).unwrap_or_default())
                    .into_owned()
            };
            let folder = fs::read_link(entry.path().join("cwd")).unwrap_or_default();
            let ours =
                folder.starts_with(desk) || (read("environ") + &read("cmdline")).contains(desk);
            ours.then(|| {
                (entry.file_name().into_string().unwrap(), read("cmdline").replace('\0', " "))
            })
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
    }

    pub fn wait_for_process(&self, name: &str) -> String {
        let find = || {
            self.processes()
                .into_iter()
                .find(|(_, line)| line.split(' ').next().unwrap().ends_with(name))
        };
        wait_for(name, find).0
    }

    pub fn assert_nothing_is_left(&self) {
        let clean =
            || self.processes().is_empty() && fs::read_dir(self.path("tmp")).unwrap().count() == 0;
        wait_for("the last process and folder to go", || clean().then_some(()));
    }
}

impl Drop for Desk {
    /// A test that failed may have left its cluster up.
    fn drop(&mut self) {
        if self.path("state/embedded").exists() {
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

/// The folder of a package in the real cache.
pub fn fetched(package: &Package) -> PathBuf {
    let tools = Tools::from_env().unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(tools.fetch(&[*package])).unwrap();
    tools.folder(package)
}

pub fn kubectl() -> String {
    host::shell_quote(fetched(&KUBECTL).join("kubectl"))
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

pub fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

impl Ran {
    /// Asserts the exit code, and that each of `words` was printed, however it was wrapped.
    #[track_caller]
    pub fn ends(&self, code: i32, words: &[&str]) -> &Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        let flat = printed.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!(self.code, Some(code), "{printed}");
        words.iter().for_each(|word| assert!(flat.contains(word), "no {word:?} in:\n{printed}"));
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}
