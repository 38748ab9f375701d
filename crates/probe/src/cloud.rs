//! The Volume, a custom resource invented for the course's exercises, and a client for the cloud
//! service in which each Volume has a disk.

use hyper::{Method, Request, header};
use kube::{Client, Config, CustomResource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// The port of `make cloud`.
pub const PORT: u16 = 8642;

// ANCHOR: resource
/// Asks for one disk in the cloud.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(group = "lab.example", version = "v1", kind = "Volume", namespaced)]
#[kube(status = "VolumeStatus")]
pub struct VolumeSpec {
    pub gigabytes: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VolumeStatus {
    /// The ID of the Volume's disk.
    pub disk_id: Option<String>,
    /// For the controller's own use. The checker does not read it.
    pub pending_key: Option<String>,
}
// ANCHOR_END: resource

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Disk {
    /// Chosen by the cloud.
    pub id: String,
    /// Chosen by the client. Several disks may have the same name.
    pub name: String,
    pub gigabytes: u32,
    pub state: DiskState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DiskState {
    Ready,
    Deleting,
}

/// A random string, which no earlier call has returned.
pub fn random_key() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// The cloud's API. Each method sends one request, and never retries. kube serves only as the HTTP
/// client, so an error status becomes a [`kube::Error::Api`].
#[derive(Clone)]
pub struct Cloud(Client);

impl Cloud {
    /// A client for the address in `LAB_CLOUD_URL`, or else for that of `make cloud`.
    pub fn from_env() -> anyhow::Result<Self> {
        let url = crate::settings::get("LAB_CLOUD_URL", format!("http://127.0.0.1:{PORT}"))?;
        let mut config = Config::new(url.parse()?);
        config.default_retry = false;
        // Even for plain HTTP, kube would load the system's certificates, and fail if there are none.
        config.root_cert = Some(Vec::new());
        Ok(Self(config.try_into()?))
    }

    /// Creates a disk. If the idempotency `key` has been used before, this creates nothing and returns
    /// the first reply again, even if that disk has since changed or gone.
    pub async fn create(
        &self,
        name: &str,
        gigabytes: u32,
        key: Option<&str>,
    ) -> kube::Result<Disk> {
        self.send(Method::POST, "", key, Some(json!({ "name": name, "gigabytes": gigabytes })))
            .await
    }

    /// The disk as it is now, or `None` if it does not exist.
    pub async fn get(&self, id: &str) -> kube::Result<Option<Disk>> {
        none_if_404(self.send(Method::GET, &format!("/{id}"), None, None).await)
    }

    /// The disks that had this name a minute ago.
    pub async fn list(&self, name: &str) -> kube::Result<Vec<Disk>> {
        let mut list: Value = self.send(Method::GET, &format!("?name={name}"), None, None).await?;
        serde_json::from_value(list["items"].take()).map_err(kube::Error::SerdeError)
    }

    pub async fn resize(&self, id: &str, gigabytes: u32) -> kube::Result<Disk> {
        self.send(Method::PATCH, &format!("/{id}"), None, Some(json!({ "gigabytes": gigabytes })))
            .await
    }

    /// Begins to delete a disk. Returns the disk if it still exists, and otherwise `None`.
    pub async fn delete(&self, id: &str) -> kube::Result<Option<Disk>> {
        none_if_404(self.send(Method::DELETE, &format!("/{id}"), None, None).await)
    }

    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        key: Option<&str>,
        body: Option<Value>,
    ) -> kube::Result<T> {
        let mut request = Request::builder().method(method).uri(format!("/disks{path}"));
        if let Some(key) = key {
            request = request.header("Idempotency-Key", key);
        }
        let body = body.map_or(Vec::new(), |it| it.to_string().into_bytes());
        let request = request.header(header::CONTENT_TYPE, "application/json").body(body);
        self.0.request(request.map_err(kube::Error::HttpError)?).await
    }
}

fn none_if_404(outcome: kube::Result<Disk>) -> kube::Result<Option<Disk>> {
    match outcome {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        outcome => outcome.map(Some),
    }
}
