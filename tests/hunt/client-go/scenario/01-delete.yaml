apiVersion: kuttl.dev/v1beta1
kind: TestStep
commands:
  - command: kubectl delete configmap blue
    namespaced: true
