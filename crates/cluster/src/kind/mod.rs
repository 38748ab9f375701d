//! The kind back end: one single-node cluster, which stays up until it is taken down.
//!
//! We act only on the cluster whose random name we recorded before making it, and kind is always
//! given our private kubeconfig.

mod docker;
mod trouble;

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use host::{
    announce,
    files::{on_path, private_folder, remove_folder, replace},
    process::{Group, Scratch},
    shell_quote,
    tools::{KIND, Tools},
};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use crate::Access;

pub use self::docker::check as check_docker;

/// The image that kind 0.31 publishes for the Kubernetes version of the embedded cluster.
pub const STOCK_IMAGE: &str =
    "kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48";

/// `docker save` and `docker load` drop a digest, so the stock image travels under this tag. No
/// registry serves it, and it is never pulled.
pub const CARRIED_IMAGE: &str = "localhost/cache-and-effect-node:08497ee19eac";

const PREFIX: &str = "cache-and-effect-";
const TIME_TO_BOOT: Duration = Duration::from_secs(300);

/// The stored format of `cluster.json`.
#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    name: String,
    image: String,
    /// False from before `kind create` begins until it has succeeded.
    complete: bool,
}

pub struct Kind<'a> {
    pub folder: PathBuf,
    /// Where all that kind said is kept, if it fails to make the cluster.
    pub log: PathBuf,
    pub tools: &'a Tools,
}

impl<'a> Kind<'a> {
    pub fn within(home: &Path, tools: &'a Tools) -> Self {
        Self { folder: home.join("kind"), log: home.join("kind.log"), tools }
    }

    /// A home that deletes the cluster recorded in it before it goes, however the checker ends.
    pub async fn scratch(tools: &Tools) -> Result<Scratch> {
        docker::check().await?;
        let delete = Kind::within(Path::new("."), tools).command("delete").await?;
        let delete = delete.as_std();
        let words = [delete.get_program()].into_iter().chain(delete.get_args()).map(shell_quote);
        let set = |(name, to): (&OsStr, Option<&OsStr>)| match to {
            Some(to) => format!("export {}={}; ", name.display(), shell_quote(to)),
            None => format!("unset {}; ", name.display()),
        };
        let line =
            delete.get_envs().map(set).collect::<String>() + &Vec::from_iter(words).join(" ");
        let script = format!(
            "name=$(grep -o '{PREFIX}[0-9a-f]*' kind/cluster.json) && ({line} --name \"$name\")"
        );
        Scratch::ending_with(&env::temp_dir(), &script)
    }

    fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    fn record(&self) -> Result<Option<Record>> {
        let path = self.folder.join("cluster.json");
        let Ok(text) = std::fs::read_to_string(&path) else { return Ok(None) };
        let record = serde_json::from_str::<Record>(&text).ok();
        let ours = record.filter(|record| record.format == 1 && record.name.starts_with(PREFIX));
        ours.map(Some).with_context(|| {
            format!(
                "{} does not name a cluster of this workbook's. Remove that file. If \
                 `kind get clusters` lists a {PREFIX}… that you no longer use, delete it too.",
                path.display()
            )
        })
    }

    fn save(&self, record: &Record) -> Result<()> {
        replace(&self.folder.join("cluster.json"), serde_json::to_string(record)?)
    }

    pub fn name(&self) -> Result<String> {
        Ok(self.record()?.context("no kind cluster is recorded")?.name)
    }

    /// Whether there may be a cluster to remove, even half of one.
    pub fn is_recorded(&self) -> bool {
        matches!(self.record(), Ok(Some(_)))
    }

    /// Whether a cluster was made to the end, whatever has become of it since.
    pub fn was_made(&self) -> bool {
        matches!(self.record(), Ok(Some(Record { complete: true, .. })))
    }

    /// The cluster, which is made, started or made anew as need be.
    pub async fn up(&self) -> Result<Access> {
        let image = env::var("KIND_IMAGE").ok().filter(|image| !image.is_empty());
        let record = self.record()?;
        if let (Some(record @ Record { complete: true, .. }), Some(image)) = (&record, &image) {
            ensure!(
                record.image == *image,
                "the kind cluster that is up runs {}, and KIND_IMAGE asks for {image}.\n\
                 Run `make cluster-down` first, or leave KIND_IMAGE out.",
                record.image
            );
        }
        // The usual case, which asks nothing of Docker.
        let access = Access::read_kubeconfig(&self.kubeconfig()).ok().filter(|_| self.was_made());
        if let Some(access) = &access
            && access.is_ready().await
        {
            return Ok(access.clone());
        }

        docker::check().await?;
        let bar = ProgressBar::new_spinner();
        let outcome = self.mend_or_make(record, access, image, &bar).await;
        bar.finish_and_clear();
        outcome
    }

    async fn mend_or_make(
        &self,
        record: Option<Record>,
        access: Option<Access>,
        image: Option<String>,
        bar: &ProgressBar,
    ) -> Result<Access> {
        let Some(record) = record else {
            return self.create(image.as_deref().unwrap_or(STOCK_IMAGE), bar).await;
        };
        if let Some(access) = access {
            announce(bar, "The kind cluster does not answer. Starting its node".into());
            if docker::start(&format!("{}-control-plane", record.name)).await?
                && boots(&access).await
            {
                return Ok(access);
            }
        }
        let state = if record.complete { "is beyond repair" } else { "was left half made" };
        bar.suspend(|| eprintln!("The kind cluster {} {state}. Making a new one.", record.name));
        self.delete(&record).await?;
        let kept = record.complete.then_some(record.image);
        self.create(image.or(kept).as_deref().unwrap_or(STOCK_IMAGE), bar).await
    }

    async fn create(&self, image: &str, bar: &ProgressBar) -> Result<Access> {
        let mut command = self.command("create").await?;
        let at_hand = obtain(image, bar).await?;
        let name = format!("{PREFIX}{}", &host::secret()?[..8]);
        let record = Record { format: 1, name, image: image.to_owned(), complete: false };
        remove_folder(&self.folder)?;
        private_folder(&self.folder)?;
        self.save(&record)?;

        let group = Group::new()?;
        command.args(["--name", &record.name, "--image", at_hand]);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = group.spawn(&mut command)?;
        let mut lines = BufReader::new(child.stderr.take().context("no output")?).split(b'\n');
        let mut log = String::new();
        while let Some(line) = lines.next_segment().await? {
            let line = String::from_utf8_lossy(&line);
            if let Some(step) = line.strip_prefix(" • ") {
                announce(bar, format!("kind: {step}"));
            }
            log += &format!("{line}\n");
        }
        if !child.wait().await?.success() {
            // kind removes its node when it fails. If even that failed, the record stays for later.
            let _ = self.delete(&record).await;
            let (trouble, kept) = (
                trouble::of_create(
                    &log,
                    cfg!(target_os = "linux").then(host::linux::inotify_is_low),
                ),
                &self.log,
            );
            match replace(kept, &log) {
                Ok(()) => bail!("{trouble}\nAll that kind said is in {}", shell_quote(kept)),
                Err(error) => bail!("{trouble}\nIts log is lost: {error:#}"),
            }
        }

        let access = Access::read_kubeconfig(&self.kubeconfig())?;
        ensure!(
            boots(&access).await,
            "the new kind cluster does not answer. Run this again to remake it."
        );
        self.save(&Record { complete: true, ..record })?;
        Ok(access)
    }

    /// Says whether there was a cluster.
    pub async fn down(&self) -> Result<bool> {
        let Some(record) = self.record()? else { return Ok(false) };
        docker::check().await?;
        self.delete(&record).await?;
        Ok(true)
    }

    async fn delete(&self, record: &Record) -> Result<()> {
        // A kind that was killed leaves this behind, and the next would fail on it.
        let _ = std::fs::remove_file(self.folder.join("kubeconfig.lock"));
        let mut command = self.command("delete").await?;
        let output = Group::new()?.output(command.args(["--name", &record.name])).await?;
        let said = host::last_lines(&String::from_utf8_lossy(&output.stderr), 5);
        ensure!(
            output.status.success(),
            "kind could not delete {}. It said:\n{said}\nMend that, then run `make cluster-down`.",
            record.name
        );
        remove_folder(&self.folder)
    }

    /// `kind VERB cluster`, with the kind on the `PATH` if there is one.
    async fn command(&self, verb: &str) -> Result<Command> {
        let mut command = Command::new(match on_path("kind") {
            Some(program) => program,
            None => self.tools.program(&KIND).await?,
        });
        command.args([verb, "cluster", "--kubeconfig"]).arg(self.kubeconfig());
        // With no provider named, kind takes Docker, which is what we have checked.
        command.env("KUBECONFIG", self.kubeconfig()).env_remove("KIND_EXPERIMENTAL_PROVIDER");
        Ok(command)
    }
}

/// The name by which Docker has `image`, which is pulled if need be.
async fn obtain<'a>(image: &'a str, bar: &ProgressBar) -> Result<&'a str> {
    if docker::has_image(image).await? {
        return Ok(image);
    }
    if image == STOCK_IMAGE && docker::has_image(CARRIED_IMAGE).await? {
        return Ok(CARRIED_IMAGE);
    }
    announce(bar, "Pulling kind's node image (once). It is large".into());
    docker::pull(image).await?;
    Ok(image)
}

async fn boots(access: &Access) -> bool {
    let deadline = Instant::now() + TIME_TO_BOOT;
    while !access.is_ready().await {
        if Instant::now() > deadline {
            return false;
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    true
}
