apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: configured
spec:
  steps:
    - try:
        - apply:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: verbatim}, data: {home: ($namespace)}}
    - template: true
      try:
        - apply:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: rendered}, data: {home: ($namespace)}}
        - assert:
            resource: {apiVersion: v1, kind: Namespace, metadata: {name: ($namespace), labels: {from: configuration}}}
