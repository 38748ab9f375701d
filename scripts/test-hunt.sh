#!/usr/bin/env bash
# Runs `workbook dev hunts` with the arguments. First it makes two versions of the test operators on
# kopf and client-go: a correct one, and one without the line whose comment ends in "the guard".
set -euo pipefail
cd "$(dirname "$0")/.."

work=$PWD/target/hunt-operators
mkdir -p "$work"
source scripts/clients.sh

check_types tests/hunt/kopf/errands.py
cp tests/hunt/kopf/errands.py "$work/guarded.py"
grep -v 'the guard$' tests/hunt/kopf/errands.py >"$work/unguarded.py"

check_go_format tests/hunt/client-go
grep -v 'the guard$' tests/hunt/client-go/main.go >"$work/unguarded.go"
scripts/build-go.sh tests/hunt/client-go "$work/guarded"
scripts/build-go.sh "$work/unguarded.go" "$work/unguarded"

scripts/build-hunt-operators.sh

exec target/debug/workbook dev hunts "$@"
