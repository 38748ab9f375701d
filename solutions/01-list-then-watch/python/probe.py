"""Keeps a cache of the input ConfigMaps with one list and one watch, and publishes it."""

# ANCHOR: start
from kubernetes import client, config, watch

INPUTS = "lab.example/input"

config.load_kube_config()
namespace: str = config.list_kube_config_contexts()[1]["context"]["namespace"]
api = client.CoreV1Api()


def publish(inputs: dict[str, client.V1ConfigMap]) -> None:
    """Makes the Roster list exactly these inputs."""
    data = {name: f"{it.metadata.uid} {it.data['value']}" for name, it in inputs.items()}
    roster = {"metadata": {"name": "roster"}, "data": data}
    try:
        api.replace_namespaced_config_map("roster", namespace, roster)
    except client.ApiException as error:
        if error.status != 404:
            raise
        api.create_namespaced_config_map(namespace, roster)
# ANCHOR_END: start


def main() -> None:
    listed = api.list_namespaced_config_map(namespace, label_selector=INPUTS)
    cache = {it.metadata.name: it for it in listed.items}
    publish(cache)

    events = watch.Watch().stream(
        api.list_namespaced_config_map,
        namespace,
        label_selector=INPUTS,
        resource_version=listed.metadata.resource_version,  # the guard
    )
    for event in events:
        name = event["object"].metadata.name
        if event["type"] == "DELETED":
            cache.pop(name, None)
        else:
            cache[name] = event["object"]
        publish(cache)


main()
