apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tickets.hunt.lab.example
spec:
  group: hunt.lab.example
  names: { kind: Ticket, plural: tickets }
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [subject]
              properties:
                subject: { type: string }
            status:
              type: object
              properties:
                observedGeneration: { type: integer }
