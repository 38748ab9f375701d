apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: alias
spec:
  namespace: chainsaw-alias
  steps:
    - try:
        - apply:
            resource: {apiVersion: v1, kind: Namespace, metadata: {name: chainsaw-alias, labels: {tier: gold}}}
        - apply:
            resource:
              apiVersion: lab.example/v1
              kind: Parcel
              metadata: {name: named, namespace: chainsaw-alias}
              spec: {sender: {namespace: chainsaw-alias}}
        - assert:
            resource: {apiVersion: lab.example/v1, kind: Parcel, spec: {sender: {namespace: ($namespace)}}}
        - assert:
            resource: {apiVersion: v1, kind: Namespace, metadata: {name: ($namespace), labels: {tier: gold}}}
        - wait: {apiVersion: lab.example/v1, kind: Parcel, name: named, namespace: chainsaw-alias, for: {creation: {}}}
