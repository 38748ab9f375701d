#!/usr/bin/env bash
# Runs the tests in tests/hunt/chainsaw with the real Chainsaw and as a hunt reads them, on one
# cluster, and compares the results. Usage: test-chainsaw.sh [NAME]...
set -euo pipefail
cd "$(dirname "$0")/.."

version=v0.2.15
folder=$PWD/target/chainsaw/$version
if [ ! -x "$folder/chainsaw" ]; then
    command -v go >/dev/null || { echo "Go is needed: https://go.dev/doc/install" >&2 && exit 2; }
    # Chainsaw implements an internal interface of Go's `testing`, which changes between releases.
    toolchain=local
    [[ $(go env GOVERSION) = go1.26* ]] || toolchain=go1.26.0
    GOTOOLCHAIN=$toolchain GOBIN=$folder CGO_ENABLED=0 go install "github.com/kyverno/chainsaw@$version"
fi

CHAINSAW=$folder/chainsaw CASES="$*" exec cargo test --package hunt --lib -- \
    --ignored --nocapture a_hunt_agrees_with_chainsaw
