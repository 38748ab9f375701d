//! The parts of the controller that are not this chapter's subject. Nothing here needs to change.

use std::{fmt, sync::Arc, time::Duration};

use futures::StreamExt;
use kube::{
    Api, Client,
    runtime::{
        Controller,
        controller::Action,
        finalizer::{self, Event, finalizer},
        watcher,
    },
};
use probe::{
    cloud::{Cloud, Volume},
    settings,
};

use crate::{clean_up, provide};

const FINALIZER: &str = "lab.example/disk";

pub struct Context {
    pub volumes: Api<Volume>,
    pub cloud: Cloud,
    /// How often to compare a disk with its Volume.
    pub poll: Duration,
    retry: Duration,
}

/// Runs the controller until the process ends. After any error, it retries in `LAB_RETRY_MS`.
pub async fn run() -> anyhow::Result<()> {
    let context = Arc::new(Context {
        volumes: Api::default_namespaced(Client::try_default().await?),
        cloud: Cloud::from_env()?,
        poll: settings::millis("LAB_POLL_MS", 10_000)?,
        retry: settings::millis("LAB_RETRY_MS", 2000)?,
    });
    Controller::new(context.volumes.clone(), watcher::Config::default())
        .run(reconcile, |_, _, context| Action::requeue(context.retry), context)
        .for_each(async |outcome| {
            if let Err(error) = outcome {
                probe::log::error(error);
            }
        })
        .await;
    Ok(())
}

/// Adds the finalizer before `provide` is first called, and removes it when `clean_up` returns `Ok`.
async fn reconcile(
    volume: Arc<Volume>,
    context: Arc<Context>,
) -> Result<Action, finalizer::Error<Error>> {
    finalizer(&context.volumes, FINALIZER, volume, async |event| match event {
        Event::Apply(volume) => provide(&volume, &context).await,
        Event::Cleanup(volume) => {
            clean_up(&volume, &context).await.map(|()| Action::await_change())
        }
    })
    .await
}

#[derive(Debug)]
pub enum Error {
    /// From the API server, or from the cloud.
    Request(kube::Error),
    /// No request failed, but the work is not finished, for this reason.
    NotYet(&'static str),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        Self::Request(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(error) => error.fmt(f),
            Self::NotYet(reason) => f.write_str(reason),
        }
    }
}

impl std::error::Error for Error {}
