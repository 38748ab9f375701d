apiVersion: lab.example/v1
kind: Mirror
metadata:
  name: menu
status:
  conditions:
    - type: Ready
      status: "False"
