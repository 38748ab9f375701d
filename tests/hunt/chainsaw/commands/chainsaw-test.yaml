apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: commands
spec:
  steps:
    - try:
        - command:
            entrypoint: kubectl
            env: [{name: WORDS, value: "(join(' ', ['two', 'words']))"}]
            args:
              - create
              - configmap
              - arguments
              - --namespace=$NAMESPACE
              - --from-literal=set=${WORDS}
              - --from-literal=unset=${NOT_SET_ANYWHERE}
              - --from-literal=quotes='$$WORDS'
        - script:
            workDir: inner
            content: kubectl -n $NAMESPACE create configmap folder --from-file=note.txt
        - script:
            shell: bash
            shellArgs: [-o, pipefail, -c]
            content: echo out; echo err >&2; exit 3 | cat
            check: {($error): exit status 3, ($stdout): "out\n", ($stderr): "err\n"}
        - script:
            content: exec sleep 30
            timeout: 1s
            check: {($error): "signal: killed"}
        - description: With no namespace, kubectl uses `default`.
          script:
            content: kubectl create configmap probe --dry-run=server -o json
            outputs:
              - {name: where, value: (json_parse($stdout).metadata.namespace)}
              - {name: where, value: wrong, match: {($error != null): true}}
              - {name: twice, value: "(concat($where, $where))"}
        - sleep: {duration: 100ms}
        - apply:
            resource: {apiVersion: v1, kind: ConfigMap, metadata: {name: outputs}, data: {twice: ($twice)}}
      finally:
        - get: {apiVersion: v1, kind: ConfigMap}
