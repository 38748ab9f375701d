apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: assertions
spec:
  bindings:
    - {name: size, value: large}
  steps:
    - try:
        - apply: {file: parcels.yaml}
    - name: trees
      try:
        - assert:
            resource:
              apiVersion: lab.example/v1
              kind: Parcel
              metadata: {name: ($size), namespace: ($namespace)}
              spec:
                weight: 3.0
                items: [{name: cup}, {}]
                route: "({to: 'to-there'})"
                (weight > `2` && weight < `4`): true
                (items[?name == 'jug']): [{count: 5}]
                (items[*].name | join('+', @)): cup+jug
                (length(items)): 2
                (absent): null
                (absent.[a]): null
                (absent != null): false
                ~.items: {(count > `1`): true}
                ~i.items: {position: ($i)}
                ~key.route: {"(starts_with(@, $key))": true}
                (@)->whole:
                  route: {($whole.weight): 3}
                \(odd)\: \\(odd)\\
                lines: "(one\ntwo)"
                (json_parse(json).a[1]): 2
                (parse_yaml(yaml)): {a: {b: true}}
                (split(route.to, '-')): [to, there]
                (split('ab', '')): [a, b]
                (replace_all(route.to, 't', 'T')): To-There
                (wildcard('f?om-*', route.from)): true
                (wildcard('f.om*', route.from)): false
                (jp;concat('a', 'b')): ab
                (let $n = weight in $n): 3
    - name: selection
      try:
        - assert:
            resource: {apiVersion: lab.example/v1, kind: Parcel, spec: {weight: 1}}
        - assert:
            resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {labels: {size: ($size)}}}
        - error:
            resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {labels: {size: small}}, spec: {weight: 3}}
        - error:
            resource: {apiVersion: lab.example/v1, kind: Parcel, metadata: {name: absent}}
        - error:
            resource: {apiVersion: lab.example/v1, kind: Parcel, spec: {absent: null}}
        - assert:
            resource: {($size): large}
        - error:
            resource: {($size): small}
