apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: errands.hunt.example
spec:
  group: hunt.example
  scope: Namespaced
  names:
    kind: Errand
    plural: errands
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                image:
                  type: string
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
