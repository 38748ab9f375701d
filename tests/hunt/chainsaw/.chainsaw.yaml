apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Configuration
metadata:
  name: short
spec:
  timeouts: {apply: 2s, assert: 2s, error: 2s, exec: 30s}
