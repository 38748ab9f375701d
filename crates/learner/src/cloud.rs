//! `cloud`: runs the service that stands for a cloud provider, for a learner who works by hand.

use anyhow::{Context, Result};
use course::Exit;
use lab::Cloud;
use probe::cloud::PORT;
use trace::Recorder;

pub async fn serve() -> Result<Exit> {
    let cloud = Cloud::start(PORT, &Recorder::default()).await;
    let cloud = cloud
        .with_context(|| format!("cannot listen on port {PORT}. Is the cloud running already?"))?;
    anstream::println!(
        "The cloud is at http://{}/disks. Ctrl-C stops it, and discards its disks.",
        cloud.address
    );
    std::future::pending().await
}
