apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: bindings
spec:
  namespaceTemplate:
    metadata: {annotations: {own-name: ($namespace)}}
  bindings:
    - {name: level, value: test}
    - {name: host, value: "(join('.', ['web', $namespace, 'svc']))"}
    - {name: nested, value: {level: ($level), list: [($level)]}}
  steps:
    - name: templates
      bindings:
        - {name: level, value: "(concat($level, '-step'))"}
      try:
        - assert:
            resource: {apiVersion: v1, kind: Namespace, metadata: {name: ($namespace), annotations: {own-name: ($namespace)}}}
        - apply:
            bindings:
              - {name: level, value: "(concat($level, '-operation'))"}
            resource:
              apiVersion: lab.example/v1
              kind: Parcel
              metadata: {name: "(join('-', [$namespace, 'parcel']))"}
              spec:
                weight: (to_number('2'))
                text: (to_string(length('abc')))
                parsed: (to_string(to_number('2')))
                json: '(to_string({"level": $level}))'
                host: ($host)
                nested: ($nested)
                shop: ($values.shop.name)
                unset: ($values.unset || 'default')
                region: (env('REGION'))
                embedded: a ($level) stays
                escaped: \($level)\
                empty: []
        - apply:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: known}, data: {level: ($level)}}
        - apply:
            template: false
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: verbatim}, data: {level: ($level)}}
        - apply:
            resource: {apiVersion: v1, kind: Secret, metadata: {name: secret}, stringData: {level: ($level)}}
        - script:
            content: printf output
            outputs: [{name: level, value: ($stdout)}]
        - apply:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: after-output}, data: {level: ($level)}}
        - assert:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: after-output}, data: {level: ($level)}}
        - apply:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: after-assert}, data: {level: ($level)}}
    - name: an output ends with its step
      try:
        - apply:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: next-step}, data: {level: ($level), host: ($host)}}
    - use:
        template: record.yaml
        with:
          bindings: [{name: name, value: from-with}]
