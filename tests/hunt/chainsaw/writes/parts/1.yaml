apiVersion: v1
kind: ConfigMap
metadata: {name: merged}
data: {order: first, kept: "1", removed: "1"}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: red, labels: {colour: red}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: blue, labels: {colour: blue}}}
