# The validating webhook refuses this sample.
apiVersion: hunt.lab.example/v1
kind: Notice
metadata:
  name: blank
spec:
  text: ""
