apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: controller
spec:
  timeouts: {assert: 30s, error: 30s}
  forceTerminationGracePeriod: 7s
  bindings:
    - {name: app, value: web}
  steps:
    - name: scale
      try:
        - apply:
            resource:
              apiVersion: apps/v1
              kind: Deployment
              metadata: {name: ($app), labels: {home: ($namespace)}}
              spec:
                replicas: 2
                selector: {matchLabels: {app: ($app)}}
                template:
                  metadata: {labels: {app: ($app)}}
                  spec: {containers: [{name: web, image: web}]}
        - wait: {apiVersion: apps/v1, kind: Deployment, name: ($app), for: {creation: {}}}
        - wait: {apiVersion: apps/v1, kind: Deployment, name: ($app), for: {condition: {name: Progressing, value: "true"}}}
        - wait: {apiVersion: apps/v1, kind: Deployment, for: {jsonPath: {path: "{.status.replicas}", value: "2"}}}
        - assert:
            resource:
              apiVersion: apps/v1
              kind: ReplicaSet
              metadata: {labels: {app: ($app)}}
              status: {replicas: 2}
        - patch:
            resource: {apiVersion: apps/v1, kind: Deployment, metadata: {name: ($app)}, spec: {replicas: 0}}
        - error:
            resource: {apiVersion: v1, kind: Pod}
        - wait: {apiVersion: v1, kind: Pod, selector: app=web, for: {deletion: {}}}
