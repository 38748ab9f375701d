//! The webhooks that the controller under test serves, as its manifests declare them.

use explore::text;
use lab::name_of;
use serde_json::Value;

use super::documents::items;

/// The port on which controller-runtime serves webhooks.
const USUAL_PORT: u16 = 9443;

#[derive(Default)]
pub struct Webhooks {
    /// The MutatingWebhookConfigurations and ValidatingWebhookConfigurations.
    pub admission: Vec<Value>,
    /// The port on which the controller listens. `None` if it serves no webhook of any sort.
    pub port: Option<u16>,
}

pub fn is_definition(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
}

pub fn is_admission_configuration(object: &Value) -> bool {
    matches!(
        text(&object["kind"]),
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration"
    )
}

/// Whether the server would ever call a webhook to convert the objects of this definition.
pub fn needs_conversion(definition: &Value) -> bool {
    let spec = &definition["spec"];
    spec["conversion"]["strategy"] == "Webhook" && spec["versions"][1].is_object()
}

impl Webhooks {
    /// `objects` may also have the Service and the Deployment that the webhooks lead to.
    pub fn new(objects: &[Value], definitions: &[Value], port: Option<u16>) -> Self {
        let mut admission = Vec::<Value>::new();
        for new in objects.iter().filter(|it| is_admission_configuration(it)) {
            admission.retain(|old| old["kind"] != new["kind"] || name_of(old) != name_of(new));
            admission.push(new.clone());
        }
        let conversions = definitions.iter().filter(|it| needs_conversion(it));
        let webhooks = admission.iter().flat_map(|it| items(&it["webhooks"]));
        let first =
            webhooks.chain(conversions.map(|it| &it["spec"]["conversion"]["webhook"])).next();
        let declared = |webhook: &Value| declared_port(&webhook["clientConfig"], objects);
        let port = first.map(|webhook| port.or(declared(webhook)).unwrap_or(USUAL_PORT));
        Self { admission, port }
    }
}

/// The port in the webhook's URL, or the one that its Service forwards to.
fn declared_port(client: &Value, objects: &[Value]) -> Option<u16> {
    if let Some(url) = client["url"].as_str() {
        return url.parse::<http::Uri>().ok()?.port_u16();
    }
    let wanted = &client["service"];
    let service =
        objects.iter().find(|it| it["kind"] == "Service" && wanted["name"] == name_of(it))?;
    let mut ports = items(&service["spec"]["ports"]);
    let mut target =
        &ports.find(|it| it["port"] == wanted["port"].as_u64().unwrap_or(443))?["targetPort"];
    if target.is_string() {
        let containers =
            objects.iter().flat_map(|it| items(&it["spec"]["template"]["spec"]["containers"]));
        target = &containers.flat_map(|it| items(&it["ports"])).find(|it| it["name"] == *target)?["containerPort"];
    }
    target.as_u64()?.try_into().ok()
}
