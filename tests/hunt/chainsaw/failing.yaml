# Each test must fail, in Chainsaw and in a hunt. Its description is part of the hunt's message.
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: wrong-value}
spec:
  description: 'spec.weight of Parcel a is 2, but should be 3'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - assert: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 3}}}
        - apply: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: never-reached}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: shorter-list}
spec:
  description: 'is a list of 2, but should be a list of 1'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - assert: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {list: [1]}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: null-is-not-absent}
spec:
  description: 'is absent, but should be null'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - assert: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {other: null}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: false-expression}
spec:
  description: 'is false, but should be true'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - assert: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {(weight > `2`): true}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: one-item-differs}
spec:
  description: 'spec.~.list[1] of Parcel a is 2'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - assert: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {~.list: 1}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: nothing-to-iterate}
spec:
  description: 'cannot iterate over'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - assert: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {~.(other): 1}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: no-object}
spec:
  description: 'there is no Parcel'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - assert: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {labels: {a: b}}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: error-matches}
spec:
  description: 'Parcel a matches it'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - error: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: error-with-wrong-type}
spec:
  description: 'it is a number, and the test has a string'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - error: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {list: [], weight: "2"}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: error-with-failed-function}
spec:
  description: 'cannot evaluate'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - error: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {(length(other)): 0}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: bindings-alone}
spec:
  description: '($namespace) is'
  steps:
    - try:
        - assert: {resource: {($namespace): other}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: undefined-binding}
spec:
  description: 'Undefined variable: $nothing'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: ($nothing)}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: refused}
spec:
  description: 'Parcel a was refused'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 0}}}
        - apply: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: never-reached}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: expected-refusal}
spec:
  description: 'Its `expect` does not hold'
  steps:
    - try:
        - create: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 1}}, expect: [check: {($error != null): true}]}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: expect-selects-nothing}
spec:
  description: 'Parcel a was refused'
  steps:
    - try:
        - create: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 0}}, expect: [{match: {kind: Pod}, check: {($error != null): true}}]}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: create-twice}
spec:
  description: 'Parcel a exists already'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - create: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 3}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: patch-nothing}
spec:
  description: 'there is no Parcel a'
  steps:
    - try:
        - patch: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 3}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: update-nothing}
spec:
  description: 'there is no Parcel a'
  steps:
    - try:
        - update: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 3}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: exit-code}
spec:
  description: 'exit status: 4'
  steps:
    - try:
        - script: {content: exit 4}
        - apply: {resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: never-reached}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: check}
spec:
  description: 'is "no", but should be "yes"'
  steps:
    - try:
        - command: {entrypoint: printf, args: ['no'], check: {($stdout): 'yes'}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: timeout}
spec:
  description: 'it took more than 1 s'
  steps:
    - try:
        - script: {content: exec sleep 30, timeout: 1s}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: variable-is-no-string}
spec:
  description: 'cannot set the variable COUNT'
  steps:
    - try:
        - script: {content: 'true', env: [{name: COUNT, value: 1}]}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: wait}
spec:
  description: '`kubectl wait` failed'
  steps:
    - try:
        - apply: {resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: a}, spec: {weight: 2, list: [1, 2]}}}
        - wait: {apiVersion: lab.example/v1, kind: Parcel, name: a, timeout: 1s, for: {condition: {name: Ready}}}
---
apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata: {name: secret-value}
spec:
  description: 'is another, but should be one value'
  steps:
    - try:
        - apply: {resource: {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2}}}
        - assert: {resource: {apiVersion: v1, kind: Secret, metadata: {name: s}, data: {"(a == 'hunter2')": true}}}
