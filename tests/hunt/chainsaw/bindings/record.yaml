apiVersion: chainsaw.kyverno.io/v1alpha1
kind: StepTemplate
metadata:
  name: record
spec:
  bindings:
    - {name: name, value: from-template}
    - {name: level, value: template}
  try:
    - apply:
        resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: ($name)}, data: {level: ($level)}}
