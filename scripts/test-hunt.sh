#!/usr/bin/env bash
# Makes the operators on kopf and client-go, each with its line that ends in "the guard" and without
# it, and then runs `workbook dev hunts` with the arguments.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/target/hunt-operators
mkdir -p "$work"
source scripts/clients.sh

check_types tests/hunt/kopf/errands.py
cp tests/hunt/kopf/errands.py "$work/guarded.py"
grep -v 'the guard$' tests/hunt/kopf/errands.py >"$work/unguarded.py"

if find_go; then
    diff /dev/null <(gofmt -d tests/hunt/client-go)
    grep -v 'the guard$' tests/hunt/client-go/main.go >"$work/unguarded.go"
    go build -o "$work/guarded" tests/hunt/client-go/main.go
    go build -o "$work/unguarded" "$work/unguarded.go"
fi

exec target/debug/workbook dev hunts "$@"
