//! The parts of the program that are not this chapter's subject. Nothing here needs to change.

use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client,
    runtime::{
        Controller, WatchStreamExt,
        controller::Action,
        reflector::{self, ObjectRef},
        watcher::{self, Event},
    },
};
use probe::{
    quota::{Quota, Runner},
    settings,
};

use crate::{context::Context, controller::reconcile, webhook};

/// Runs the webhook and the controller until the process ends.
pub async fn run() -> Result<()> {
    let client = Client::try_default().await?;
    let controller =
        Controller::new(Api::default_namespaced(client.clone()), watcher::Config::default());
    let (quotas, (runners, writer)) = (controller.store(), reflector::store());
    let retry = settings::millis("LAB_RETRY_MS", 2000)?;
    let context = Arc::new(Context { client: client.clone(), quotas, runners, retry });

    // Each Runner event updates the store, and then triggers a reconcile of the Runner's Quota.
    let shared = context.clone();
    let triggers = watcher::watcher(Api::default_namespaced(client), watcher::Config::default())
        .reflect(writer)
        .map_ok(move |event| stream::iter(quotas_to_reconcile(&event, &shared)).map(Ok))
        .try_flatten();
    let reconciles = controller
        .watches_stream(triggers, |quota: Quota| [ObjectRef::from_obj(&quota)])
        .run(reconcile, |_, _, context| Action::requeue(context.retry), context.clone())
        .for_each(async |outcome| {
            if let Err(error) = outcome {
                probe::log::error(error);
            }
        });
    tokio::spawn(reconciles);
    probe::webhook::serve(webhook::is_ready, webhook::review, context).await
}

fn quotas_to_reconcile(event: &Event<Runner>, context: &Context) -> Vec<Quota> {
    let concerned = match event {
        Event::Apply(runner) | Event::Delete(runner) => {
            Vec::from_iter(context.quota(&runner.spec.quota))
        }
        // A list updates the store only at `InitDone`, and does not say which Runners changed.
        Event::Init | Event::InitApply(_) => Vec::new(),
        Event::InitDone => context.quotas.state(),
    };
    concerned.into_iter().map(Arc::unwrap_or_clone).collect()
}
