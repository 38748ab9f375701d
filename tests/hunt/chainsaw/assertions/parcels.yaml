apiVersion: lab.example/v1
kind: Parcel
metadata: {name: large, labels: {size: large}}
spec:
  weight: 3
  items: [{name: cup, count: 2, position: 0}, {name: jug, count: 5, position: 1}]
  route: {from: from-here, to: to-there}
  json: '{"a": [1, 2]}'
  yaml: "a:\n  b: yes\n"
  (odd): \(odd)\
  lines: "(one\ntwo)"
---
apiVersion: lab.example/v1
kind: Parcel
metadata: {name: small, labels: {size: small}}
spec: {weight: 1}
