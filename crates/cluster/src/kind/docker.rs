//! The few `docker` commands that are run directly, and not through kind.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use host::process::ProcessGroup;
use tokio::process::Command;

use super::errors;

/// Runs `docker`. The outer error means that it could not be run, and the inner one holds the
/// stderr of a command that failed.
async fn docker(arguments: &[&str]) -> Result<Result<(), String>> {
    let output = ProcessGroup::new()?.output(Command::new("docker").args(arguments)).await;
    let output = output.map_err(|_| anyhow!(errors::docker_missing()))?;
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    Ok(if output.status.success() { Ok(()) } else { Err(stderr) })
}

/// Fails unless the Docker engine is running and this user may use it.
pub async fn check() -> Result<()> {
    match tokio::time::timeout(Duration::from_secs(30), docker(&["ps", "--quiet"])).await {
        Ok(answer) => answer?.map_err(|stderr| anyhow!(errors::engine_unavailable(&stderr))),
        Err(_) => bail!(errors::engine_unavailable("(no answer for 30 s)")),
    }
}

pub async fn has_image(image: &str) -> Result<bool> {
    Ok(docker(&["image", "inspect", "--", image]).await?.is_ok())
}

pub async fn pull(image: &str) -> Result<()> {
    docker(&["pull", "--quiet", "--", image])
        .await?
        .map_err(|stderr| anyhow!(errors::pull_failed(image, &stderr)))
}

/// Starts a container if it is stopped, and returns whether it is now running.
pub async fn start(container: &str) -> Result<bool> {
    Ok(docker(&["start", container]).await?.is_ok())
}
