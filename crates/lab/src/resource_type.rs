//! Identifies a type of Kubernetes resource at run time, builds requests for it, and reads its
//! objects as JSON.

use std::borrow::Cow;

use anyhow::Result;
use kube::{
    Client,
    api::{Patch, PatchParams},
    core::Request,
};
use proxy::Filter;
use serde_json::Value;

/// A built-in or custom resource type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceType {
    /// Empty for the core API group.
    pub group: Cow<'static, str>,
    pub version: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

impl ResourceType {
    pub const NAMESPACES: Self = Self::v1("", "namespaces").cluster_wide();

    /// A namespaced type in version `v1` of its group.
    pub const fn v1(group: &'static str, plural: &'static str) -> Self {
        let (group, plural) = (Cow::Borrowed(group), Cow::Borrowed(plural));
        Self { group, version: Cow::Borrowed("v1"), plural, namespaced: true }
    }

    pub const fn cluster_wide(mut self) -> Self {
        self.namespaced = false;
        self
    }

    /// Matches the requests for this type that the program under test sends through the proxy.
    pub fn filter(&self) -> Filter {
        Filter::resource(&self.group, &self.plural)
    }

    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version).trim_start_matches('/').to_owned()
    }

    /// Builds requests for this type in `namespace`, or in all namespaces if that is empty.
    pub fn request_builder(&self, namespace: &str) -> Request {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let within = match self.namespaced && !namespace.is_empty() {
            true => format!("namespaces/{namespace}/"),
            false => String::new(),
        };
        Request::new(format!("/{root}/{}/{within}{}", self.api_version(), self.plural))
    }

    /// Creates `object` by server-side apply. A POST would be slower: for five seconds after a CRD
    /// is installed, the server delays each POST of that type by two seconds.
    pub(crate) async fn apply(
        &self,
        client: &Client,
        namespace: &str,
        object: &Value,
    ) -> Result<Value> {
        let params = PatchParams::apply("drill").force();
        let request =
            self.request_builder(namespace).patch(name_of(object), &params, &Patch::Apply(object));
        Ok(client.request(request?).await?)
    }
}

/// The object's name. Empty for an object that only has a `generateName`.
pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// The object's resourceVersion. Empty for an object that has not been stored.
pub fn version_of(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default()
}

/// The items of a list. The server may send `null` for the items of an empty list.
pub fn items_of(mut list: Value) -> Vec<Value> {
    list["items"].as_array_mut().map(std::mem::take).unwrap_or_default()
}
