apiVersion: kuttl.dev/v1beta1
kind: TestStep
delete:
  - apiVersion: v1
    kind: ConfigMap
    name: lunch
commands:
  - command: sleep 0.2
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: lunch
data:
  text: stew
