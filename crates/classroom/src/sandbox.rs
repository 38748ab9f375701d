//! Where a student's code is compiled and run: a room that holds a few named files and nothing else.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, chown, symlink},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use course::Course;
use host::{
    files::find_on_path,
    last_lines,
    process::{ProcessGroup, TempFolder},
    tools::BUBBLEWRAP,
};
use tokio::process::Command;

const SYSTEM: [&str; 7] =
    ["/usr", "/bin", "/lib", "/lib64", "/sbin", "/etc/alternatives", "/etc/ld.so.cache"];

pub struct Limits {
    pub tasks: u64,
    pub memory_megabytes: u64,
    pub disk_megabytes: u64,
}

pub const TO_BUILD: Limits = Limits { tasks: 512, memory_megabytes: 2048, disk_megabytes: 512 };
pub const TO_RUN: Limits = Limits { tasks: 128, memory_megabytes: 512, disk_megabytes: 16 };

pub enum Wanted<'a> {
    /// With the folders to hide, should they lie within the system's.
    Bubblewrap {
        private: Vec<&'a Path>,
    },
    User(&'a str),
    Nothing,
}

enum Walls {
    Bubblewrap { program: PathBuf, hidden: Vec<PathBuf> },
    User { user: u32, group: u32 },
    None,
}

pub struct Sandbox {
    walls: Walls,
    sysroot: PathBuf,
    /// Beside the build's own files, so that they can be linked into it. Others may pass through
    /// it, and may not list it.
    folder: TempFolder,
}

async fn output_of(command: &mut Command) -> Result<String> {
    let output = ProcessGroup::new()?.output(command).await?;
    ensure!(
        output.status.success(),
        "\n{}",
        last_lines(&String::from_utf8_lossy(&output.stderr), 5)
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

impl Sandbox {
    pub async fn new(course: &Course, wanted: &Wanted<'_>) -> Result<Self> {
        let sysroot =
            output_of(Command::new("rustc").args(["--print", "sysroot"]).current_dir(&course.root))
                .await;
        let sysroot = sysroot.context("Rust is needed. `make doctor` says more")?.into();
        fs::create_dir_all(course.target())?;
        let folder = TempFolder::within(&course.target())?;
        let mut sandbox = Self { walls: Walls::None, sysroot, folder };
        match wanted {
            Wanted::Nothing => {}
            Wanted::User(name) => {
                let id = async |which| {
                    anyhow::Ok(
                        output_of(Command::new("id").args([which, "--", name])).await?.parse()?,
                    )
                };
                sandbox.walls = Walls::User { user: id("-u").await?, group: id("-g").await? };
                fs::set_permissions(sandbox.folder(), fs::Permissions::from_mode(0o711))?;
                sandbox.try_out().await.with_context(|| format!("cannot run rustc as {name}"))?;
            }
            Wanted::Bubblewrap { private } => {
                if let Err(why) = sandbox.raise_walls(course, private).await {
                    bail!(
                        "students' code cannot be sandboxed here, so none has been run: {why:#}\n\
                         The instructor's guide has the cures. If this machine holds nothing that \
                         you value, --no-sandbox (NO_SANDBOX=1) does without."
                    );
                }
            }
        }
        Ok(sandbox)
    }

    async fn raise_walls(&mut self, course: &Course, private: &[&Path]) -> Result<()> {
        ensure!(cfg!(target_os = "linux"), "bubblewrap needs Linux");
        ensure!(
            find_on_path("prlimit").is_some(),
            "there is no prlimit, which comes with util-linux"
        );
        // The system's own comes first: Ubuntu's AppArmor allows namespaces by a program's path.
        let program = match find_on_path("bwrap") {
            Some(program) => program,
            None => course.tools()?.program(&BUBBLEWRAP).await?,
        };
        let ours = [course.root.clone(), course.target(), course.state()];
        let hidden = ours
            .into_iter()
            .chain(private.iter().map(|it| it.to_path_buf()))
            .chain(std::env::home_dir());
        let hidden = hidden.flat_map(|path| path.canonicalize());
        let hidden = hidden.filter(|path| SYSTEM.iter().any(|system| path.starts_with(system)));
        let hidden =
            hidden.filter_map(
                |path| if path.is_dir() { Some(path) } else { Some(path.parent()?.into()) },
            );

        let mut rustc = Command::new(self.rustc());
        rustc
            .args(["--edition=2024", "-O", "-Cstrip=symbols"])
            .arg(course.root.join("crates/warden/src/main.rs"));
        output_of(rustc.arg("-o").arg(self.folder().join("warden"))).await?;
        self.walls = Walls::Bubblewrap { program, hidden: hidden.collect() };
        self.try_out().await
    }

    async fn try_out(&self) -> Result<()> {
        let mut command = self.command(&self.new_room()?, &[], &TO_BUILD)?;
        output_of(command.arg(self.rustc()).arg("--version")).await.map(drop)
    }

    pub fn rustc(&self) -> PathBuf {
        self.sysroot.join("bin/rustc")
    }

    /// For files that rooms will hold. It goes when the sandbox does.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A path in that folder that nobody can guess.
    pub fn new_room(&self) -> Result<PathBuf> {
        Ok(self.folder().join(host::random_token()?))
    }

    /// A command to which the program and its arguments are still to be added. It starts in a
    /// folder with `files`, which is `room` unless the sandbox has a file system of its own.
    pub fn command(
        &self,
        room: &Path,
        files: &[(&str, &Path)],
        limits: &Limits,
    ) -> Result<Command> {
        let mut command = match &self.walls {
            Walls::Bubblewrap { program, hidden } => {
                self.bubblewrap(program, hidden, files, limits)
            }
            Walls::User { user, group } => {
                furnish(room, files)?;
                for path in
                    [room.to_owned(), room.join("kubeconfig")].iter().filter(|it| it.exists())
                {
                    chown(path, Some(*user), Some(*group))?;
                }
                let mut command = Command::new("prlimit");
                command.uid(*user).gid(*group).current_dir(room).args(rlimits(limits));
                command
            }
            Walls::None => {
                furnish(room, files)?;
                let mut command = Command::new("env");
                command.current_dir(room);
                command
            }
        };
        let path = match self.walls {
            Walls::Bubblewrap { .. } => "/usr/local/bin:/usr/bin:/bin".into(),
            _ => std::env::var_os("PATH").unwrap_or_default(),
        };
        // The same on any machine, and well within the limit on threads.
        command.env_clear().env("PATH", path).env("TMPDIR", ".").env("TOKIO_WORKER_THREADS", "4");
        Ok(command)
    }

    fn bubblewrap(
        &self,
        program: &Path,
        hidden: &[PathBuf],
        files: &[(&str, &Path)],
        limits: &Limits,
    ) -> Command {
        let mut command = Command::new(program);
        command.args(["--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]);
        command.args(["--die-with-parent", "--new-session", "--as-pid-1"]);
        for path in SYSTEM {
            command.args(["--ro-bind-try", path, path]);
        }
        for path in hidden {
            command.args(["--size", "4096", "--tmpfs"]).arg(path);
        }
        if self.sysroot != Path::new("/usr") {
            command.arg("--ro-bind").args([&self.sysroot, &self.sysroot]);
        }
        let size = (limits.disk_megabytes << 20).to_string();
        command.args(["--proc", "/proc", "--dev", "/dev", "--size", &size, "--tmpfs", "/room"]);
        for (name, path) in files {
            command.arg("--ro-bind").arg(path).arg(format!("/room/{name}"));
        }
        command.arg("--ro-bind").arg(self.folder().join("warden")).arg("/warden");
        command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/room", "/warden"]);
        command.args([limits.tasks, limits.memory_megabytes].map(|number| number.to_string()));
        command.arg("prlimit").args(rlimits(limits));
        command
    }
}

/// These bound what can happen between two looks of the warden, so they are set well above its limits.
fn rlimits(limits: &Limits) -> [String; 6] {
    [
        format!("--data={}", limits.memory_megabytes << 22),
        format!("--fsize={}", limits.disk_megabytes << 20),
        "--nproc=4096".into(),
        "--nofile=512".into(),
        "--core=0".into(),
        "--".into(),
    ]
}

fn furnish(room: &Path, files: &[(&str, &Path)]) -> Result<()> {
    fs::create_dir(room)?;
    for (name, path) in files {
        match *name {
            // It lies in a folder that is private to us.
            "kubeconfig" => fs::copy(path, room.join(name)).map(drop)?,
            _ => symlink(path, room.join(name))?,
        }
    }
    Ok(())
}
