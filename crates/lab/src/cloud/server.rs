//! The HTTP interface of the cloud service.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{Method, Request, Response, StatusCode};
use hyper::body::Bytes;
use serde_json::{Value, json};
use tokio::sync::RwLock;
use trace::{Recorder, locked};

use super::store::{Answer, Path, Store};
use crate::http_server::json_response;

const TIME_TO_DELETE: Duration = Duration::from_millis(100);

pub struct Server {
    pub recorder: Recorder,
    pub store: Mutex<Store>,
    /// No deletion finishes while this is locked for writing.
    pub deletions: RwLock<()>,
}

impl Server {
    pub fn respond(self: &Arc<Self>, request: &Request<Bytes>) -> Response<Bytes> {
        let (status, body) = self.answer(request).unwrap_or_else(|(status, message)| {
            (status, json!({ "code": status.as_u16(), "message": message }))
        });
        json_response(status, &body)
    }

    fn answer(self: &Arc<Self>, request: &Request<Bytes>) -> Answer {
        let path = request.uri().path().trim_matches('/');
        let (collection, id) = path.split_once('/').unwrap_or((path, ""));
        let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
        let (mut store, path) = (locked(&self.store), (collection.to_owned(), id.to_owned()));
        match (request.method(), id) {
            (&Method::POST, "") => {
                let key = request.headers().get(proxy::IDEMPOTENCY_KEY);
                store.create(collection, key.and_then(|it| it.to_str().ok()), body)
            }
            (&Method::GET, "") => {
                let name = request.uri().query().and_then(|it| it.strip_prefix("name="));
                let items = store
                    .listed(collection)
                    .filter(|it| name.is_none_or(|name| it["name"] == name));
                Ok((StatusCode::OK, json!({ "items": Vec::from_iter(items) })))
            }
            (&Method::GET, _) => store.get(&path),
            (&Method::PATCH, _) => store.edit(&path, &body),
            (&Method::DELETE, _) => store.begin_deletion(&path).inspect(|_| {
                tokio::spawn(self.clone().finish_deletion(path));
            }),
            (method, _) => {
                Err((StatusCode::METHOD_NOT_ALLOWED, format!("{method} is not allowed here")))
            }
        }
    }

    async fn finish_deletion(self: Arc<Self>, path: Path) {
        self.recorder.sleep(TIME_TO_DELETE).await;
        let _not_held = self.deletions.read().await;
        // An earlier request for the same deletion may have finished it.
        if locked(&self.store).remove(&path).is_ok() {
            let text = format!("finishes deleting {}", path.1);
            self.recorder.record(trace::EventKind::Note { text });
        }
    }
}
