//! Turns watch events, from the host and from every member, into one queue of Fleets to visit.

use std::{fmt::Debug, hash::Hash, time::Duration};

use futures::{Stream, StreamExt, TryStreamExt, channel::mpsc, future::ready, stream};
use kube::{
    Api, Resource, ResourceExt,
    runtime::{
        WatchStreamExt,
        reflector::{ObjectRef, Store, store::Writer},
        scheduler::{ScheduleRequest, scheduler},
        watcher::{self, Event, watcher},
    },
};
use probe::fleet::Fleet;
use serde::de::DeserializeOwned;
use tokio::{task::AbortHandle, time::Instant};

/// What to look at again. A copy has the name of its Fleet, so one name serves for both.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Wake {
    One(String),
    All,
}

// ANCHOR: queue
#[derive(Clone)]
pub struct Queue(mpsc::UnboundedSender<ScheduleRequest<Wake>>);

impl Queue {
    pub fn now(&self, wake: Wake) {
        self.after(Duration::ZERO, wake);
    }

    /// Of several requests for the same wake-up, the one that is due first serves for all.
    pub fn after(&self, delay: Duration, wake: Wake) {
        let request = ScheduleRequest { message: wake, run_at: Instant::now() + delay };
        // This fails only if the controller has gone, and then there is nobody to wake.
        let _ = self.0.unbounded_send(request);
    }
}

/// The queue, and the keys that come out of it.
pub fn queue(
    fleets: Store<Fleet>,
    namespace: &str,
) -> (Queue, impl Stream<Item = ObjectRef<Fleet>> + use<>) {
    let (sender, requests) = mpsc::unbounded();
    let namespace = namespace.to_owned();
    let keys = move |wake| match wake {
        Wake::One(name) => vec![ObjectRef::new(&name).within(&namespace)],
        Wake::All => fleets.state().iter().map(|fleet| ObjectRef::from_obj(&**fleet)).collect(),
    };
    (Queue(sender), scheduler(requests).map(keys).flat_map(stream::iter))
}
// ANCHOR_END: queue

/// Fills a store in a task of its own, and calls `changed` once each change is in it.
pub fn follow<K>(
    api: Api<K>,
    config: watcher::Config,
    writer: Writer<K>,
    changed: impl Fn(Wake) + Send + 'static,
) -> AbortHandle
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
    K::DynamicType: Clone + Eq + Hash + Send + Sync,
{
    let wakes = watcher(api, config).reflect(writer).try_filter_map(|event| {
        ready(Ok(match event {
            Event::Apply(object) | Event::Delete(object) => Some(Wake::One(object.name_any())),
            // A list does not say what has gone, so after one everything is looked at again.
            Event::InitDone => Some(Wake::All),
            Event::Init | Event::InitApply(_) => None,
        }))
    });
    let following = wakes.default_backoff().for_each(move |wake| {
        wake.map_or_else(probe::log::error, &changed);
        ready(())
    });
    tokio::spawn(following).abort_handle()
}
