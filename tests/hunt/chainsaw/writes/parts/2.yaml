apiVersion: v1
kind: ConfigMap
metadata: {name: merged}
data: {order: second, removed: null}
