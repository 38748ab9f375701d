apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: fixed-namespace
spec:
  namespace: chainsaw-fixed
  steps:
    - try:
        - apply:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: applied}, data: {home: ($namespace)}}
        - script:
            content: kubectl -n chainsaw-fixed create configmap scripted --from-literal=home=$NAMESPACE
        - assert:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: scripted}, data: {home: chainsaw-fixed}}
