//! Keeps Runners within their Quota, with a validating webhook and a controller.

mod context;
mod controller;
mod webhook;
mod wiring;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    wiring::run().await
}
