//! The few things that we ask of Docker ourselves.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use host::process::Group;
use tokio::process::Command;

use super::trouble;

/// `Ok(Err(words))` if Docker ran and refused.
async fn docker(arguments: &[&str]) -> Result<Result<(), String>> {
    let output = Group::new()?.output(Command::new("docker").args(arguments)).await;
    let output = output.map_err(|_| anyhow!(trouble::no_docker()))?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    Ok(if output.status.success() { Ok(()) } else { Err(said) })
}

/// Fails unless the engine is there and will talk to us.
pub async fn check() -> Result<()> {
    match tokio::time::timeout(Duration::from_secs(30), docker(&["ps", "--quiet"])).await {
        Ok(answer) => answer?.map_err(|said| anyhow!(trouble::of_engine(&said))),
        Err(_) => bail!(trouble::of_engine("(no answer for 30 s)")),
    }
}

pub async fn has_image(image: &str) -> Result<bool> {
    Ok(docker(&["image", "inspect", "--", image]).await?.is_ok())
}

pub async fn pull(image: &str) -> Result<()> {
    docker(&["pull", "--quiet", "--", image])
        .await?
        .map_err(|said| anyhow!(trouble::of_pull(image, &said)))
}

/// Says whether the container runs now. One that was running already does.
pub async fn start(container: &str) -> Result<bool> {
    Ok(docker(&["start", container]).await?.is_ok())
}
