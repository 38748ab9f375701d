//! Prints each event of a watcher, beside what the store holds at that moment.

use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Config, ResourceExt,
    runtime::{
        reflector::{self, ObjectRef, Store},
        watcher,
    },
};

#[tokio::main]
async fn main() -> Result<()> {
    let client = connect().await?;
    let namespace = client.default_namespace().to_owned();

    // ANCHOR: watcher
    let api = Api::<ConfigMap>::default_namespaced(client);
    let config = watcher::Config::default().labels("lesson=fruit");
    let events = watcher::watcher(api, config);
    // ANCHOR_END: watcher

    // ANCHOR: reflector
    let (store, writer) = reflector::store();
    let mut events = reflector::reflector(writer, events).boxed();
    // ANCHOR_END: reflector

    // ANCHOR: loop
    while let Some(item) = events.next().await {
        match item {
            Ok(event) => println!("{:<18} {}", event.to_string(), describe(&store, &namespace)),
            Err(error) => {
                println!("error: {error}");
                // The watcher tries again as soon as it is polled, so the pause is up to us.
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        }
    }
    // ANCHOR_END: loop
    Ok(())
}

// ANCHOR: describe
fn describe(store: &Store<ConfigMap>, namespace: &str) -> String {
    let mut names: Vec<String> = store.state().iter().map(|fruit| fruit.name_any()).collect();
    names.sort();

    let apple = store.get(&ObjectRef::new("apple").within(namespace));
    let colour = apple.as_ref().and_then(|apple| apple.data.as_ref()?.get("colour"));
    format!("store: [{}]  apple: {}", names.join(" "), colour.map_or("?", String::as_str))
}
// ANCHOR_END: describe

/// Connects as the kubeconfig says. Given an argument, acts as that user, as `kubectl --as` does.
async fn connect() -> Result<Client> {
    let mut config = Config::infer().await?;
    config.auth_info.impersonate = std::env::args().nth(1);
    Ok(Client::try_from(config)?)
}
