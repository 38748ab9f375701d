apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: writes
spec:
  steps:
    - name: files
      try:
        - apply: {file: parts/*.yaml}
        - create: {file: brief.yaml}
        - delete: {file: brief.yaml}
        - delete:
            ref: {apiVersion: v1, kind: ConfigMap, labels: {colour: red}}
        - delete:
            ref: {apiVersion: v1, kind: ConfigMap, name: never-there}
    - name: verbs
      try:
        - create:
            resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: patched}, spec: {weight: 1, list: [a, b]}}
        - patch:
            resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: patched}, spec: {list: [c]}}
        - patch:
            subresource: status
            resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: patched}, status: {phase: Sent}}
        - create:
            resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: updated}, spec: {weight: 1, list: [a]}}
        - update:
            resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: updated}, spec: {weight: 2}}
    - name: refusals
      try:
        - apply:
            resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: weightless}, spec: {weight: 0}}
            expect:
              - match: {kind: ConfigMap}
                check: {($error): null}
              - match: {kind: Parcel}
                check:
                  (starts_with($error, 'Parcel.lab.example "weightless" is invalid')): true
    - name: owners
      try:
        - create:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: owner}}
            outputs: [{name: owner, value: (@)}]
        - apply:
            resource:
              apiVersion: v1
              kind: ConfigMap
              metadata:
                name: orphan
                ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: ($owner.metadata.uid)}]
        - delete:
            deletionPropagationPolicy: Orphan
            ref: {apiVersion: v1, kind: ConfigMap, name: owner}
        # The server's own default for a Job is to orphan its children.
        - create:
            resource:
              apiVersion: batch/v1
              kind: Job
              metadata: {name: job}
              spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
            outputs: [{name: job, value: (metadata.uid)}]
        - apply:
            resource:
              apiVersion: v1
              kind: ConfigMap
              metadata:
                name: collected
                ownerReferences: [{apiVersion: batch/v1, kind: Job, name: job, uid: ($job)}]
        - delete:
            ref: {apiVersion: batch/v1, kind: Job, name: job}
        - error:
            timeout: 20s
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: collected}}
      catch:
        - events: {}
      finally:
        - script: {content: kubectl -n $NAMESPACE create configmap finally}
