apiVersion: v1
kind: Pod
spec:
  containers:
    - args: [orders]
status:
  phase: Succeeded
