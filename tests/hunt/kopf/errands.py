"""An operator on kopf: each Errand is run once, by a Pod.

Without the line that ends in "the guard", a handler that runs again makes another Pod.
"""

from typing import Any

import kopf
from kubernetes import client, config


@kopf.on.startup()
def configure(settings: kopf.OperatorSettings, **_: Any) -> None:
    config.load_kube_config()
    settings.posting.enabled = False


@kopf.on.create("hunt.example", "v1", "errands", backoff=1)
def run(name: str, namespace: str | None, uid: str, spec: kopf.Spec, **_: Any) -> None:
    metadata = {"generateName": f"{name}-"}
    metadata = {"name": f"{name}-{uid[:8]}"}  # the guard
    container = {"name": "main", "image": spec["image"]}
    pod = {"metadata": metadata, "spec": {"restartPolicy": "Never", "containers": [container]}}
    kopf.append_owner_reference(pod)
    try:
        client.CoreV1Api().create_namespaced_pod(namespace, pod)
    except client.ApiException as refusal:
        if refusal.status != 409:
            raise
