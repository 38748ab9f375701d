#!/usr/bin/env bash
# Does what src/lesson-custom-resources.md asks of the reader.

# shellcheck source=examples/demo-lib.sh
source "$(dirname "$0")/../demo-lib.sh"

piece install
run 'cargo run -p example-custom-resources -- crd | kubectl apply -f -'
end_piece install
eventually kubectl get lamps
eventually kubectl explain lamp.spec

piece explain
run 'kubectl explain lamp.spec' 'In percent.'
end_piece explain

piece create
run 'kubectl apply -f examples/custom-resources/desk.yaml'
refused "kubectl patch lamp desk --type=merge -p '{\"spec\":{\"brightness\":140}}'" \
    'less than or equal to 100'
end_piece create

piece report
columns=SPEC:.spec.brightness,GENERATION:.metadata.generation
columns+=,OBSERVED:.status.observedGeneration,MESSAGE:.status.message
echo "\$ columns=$columns"
show="kubectl get lamp desk -o custom-columns=\$columns"
run 'cargo run -p example-custom-resources -- report' 'desk: white at 40%'
run "$show" 'white at 40%'
has lamp/desk .metadata.generation 1 || fail "writing status changed the generation"
end_piece report

piece generation
run "kubectl patch lamp desk --type=merge -p '{\"spec\":{\"brightness\":75}}'"
run "$show" 'white at 40%'
has lamp/desk .metadata.generation 2 || fail "the generation did not follow the spec"
has lamp/desk .status.observedGeneration 1 || fail "the status should be behind"
run 'cargo run -p example-custom-resources -- report'
run "$show" 'white at 75%'
has lamp/desk .status.observedGeneration 2 || fail "the status did not catch up"
end_piece generation

# The lesson ends by saying that the cluster knows Mirrors already.
kubectl get mirrors >/dev/null 2>&1 || fail "the Mirror is not installed"
