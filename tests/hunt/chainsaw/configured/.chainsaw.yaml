apiVersion: chainsaw.kyverno.io/v1alpha2
kind: Configuration
metadata:
  name: no-templates
spec:
  templating: {enabled: false}
  namespace:
    template: {metadata: {labels: {from: configuration}}}
