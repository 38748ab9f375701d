#!/usr/bin/env bash
# Does what src/lesson-custom-resources.md asks of the reader.

# shellcheck source=examples/demo-lib.sh
source "$(dirname "$0")/../demo-lib.sh"

piece install
run './lab cargo run -p example-custom-resources -- crd | ./lab kubectl apply -f -'
end_piece install
eventually ./lab kubectl get lamps
eventually ./lab kubectl explain lamp.spec

piece explain
run './lab kubectl explain lamp.spec' 'In percent.'
end_piece explain

piece create
run './lab kubectl apply -f examples/custom-resources/desk.yaml'
refused "./lab kubectl patch lamp desk --type=merge -p '{\"spec\":{\"brightness\":140}}'" \
    'less than or equal to 100'
end_piece create

piece report
columns=SPEC:.spec.brightness,GENERATION:.metadata.generation
columns+=,OBSERVED:.status.observedGeneration,MESSAGE:.status.message
echo "\$ columns=$columns"
show="./lab kubectl get lamp desk -o custom-columns=\$columns"
run './lab cargo run -p example-custom-resources -- report' 'desk: white at 40%'
run "$show" 'white at 40%'
has lamp/desk .metadata.generation 1 || fail "writing status changed the generation"
end_piece report

piece generation
run "./lab kubectl patch lamp desk --type=merge -p '{\"spec\":{\"brightness\":75}}'"
run "$show" 'white at 40%'
has lamp/desk .metadata.generation 2 || fail "the generation did not follow the spec"
has lamp/desk .status.observedGeneration 1 || fail "the status should be behind"
run './lab cargo run -p example-custom-resources -- report'
run "$show" 'white at 75%'
has lamp/desk .status.observedGeneration 2 || fail "the status did not catch up"
end_piece generation

# The lesson ends by saying that the cluster knows Mirrors already.
./lab kubectl get mirrors >/dev/null 2>&1 || fail "the Mirror is not installed"
