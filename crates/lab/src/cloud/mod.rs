//! A small HTTP service outside the cluster, which behaves as a cloud provider's API does. It
//! assigns IDs, takes idempotency keys, lists late, deletes slowly, and has no watch.
//!
//! It stores JSON items in any collection. The probe (the program under test) reaches it through the
//! proxy, and the trace (the record of the run) shows it as the cluster [`trace::CLOUD`].

mod server;
mod store;

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Result, anyhow};
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinSet};
use trace::{CLOUD, DrillWrite, EventKind, Recorder, Reply, Verb, locked};

use self::{
    server::Server,
    store::{Answer, Path, Store},
};
use crate::http_server;

/// A running service, which stops when this is dropped. The methods are the test script's own
/// access, which is not delayed.
pub struct Cloud {
    pub address: SocketAddr,
    server: Arc<Server>,
    _listener: JoinSet<()>,
}

impl Cloud {
    /// Listens on loopback. A `port` of 0 picks a free one.
    pub async fn start(port: u16, recorder: &Recorder) -> Result<Self> {
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        let (address, store) = (listener.local_addr()?, Store::new(recorder.clone()).into());
        let server = Arc::new(Server { recorder: recorder.clone(), store, deletions: ().into() });
        let shared = server.clone();
        let respond = move |request| std::future::ready(shared.respond(&request));
        Ok(Self { address, server, _listener: http_server::spawn(listener, None, respond) })
    }

    /// The items that exist, in the form of [`proxy::as_object`].
    pub fn objects(&self, collection: &str) -> Vec<Value> {
        locked(&self.server.store).current(collection).map(proxy::as_object).collect()
    }

    pub fn edit(&self, collection: &str, id: &str, fields: &Value) -> Result<Value> {
        self.write(Verb::Patch, collection, id, |store, path| store.edit(path, fields))
    }

    /// Removes an item at once.
    pub fn remove(&self, collection: &str, id: &str) -> Result<Value> {
        self.write(Verb::Delete, collection, id, Store::remove)
    }

    /// No deletion finishes until the result is dropped.
    pub async fn hold_deletions(&self) -> impl Sized {
        self.server.deletions.write().await
    }

    fn write(
        &self,
        verb: Verb,
        collection: &str,
        id: &str,
        change: impl FnOnce(&mut Store, &Path) -> Answer,
    ) -> Result<Value> {
        let (recorder, resource, name) = (&self.server.recorder, collection.into(), id.into());
        let write =
            DrillWrite { cluster: CLOUD.into(), verb, resource, name, ..DrillWrite::default() };
        let request = recorder.record(EventKind::DrillWrite(write));
        let answer = change(&mut locked(&self.server.store), &(collection.into(), id.into()));
        let (status, object) = match &answer {
            Ok((status, item)) => (status.as_u16(), Some(proxy::as_object(item))),
            Err((status, _)) => (status.as_u16(), None),
        };
        recorder.record(EventKind::Reply(Reply { request, status, object, ..Reply::default() }));
        answer.map(|(_, item)| proxy::as_object(&item)).map_err(|(_, message)| anyhow!(message))
    }
}
