#!/usr/bin/env bash
# Runs the answers that use the official Python client and client-go. Each must pass. Without its line
# whose comment ends in "the guard", it must get the same finding as the Rust starter. Then this runs
# the examples in Go, whose own scripts assert their results.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
export WORKBOOK_STATE=$PWD/target/clients-state
trap 'target/debug/workbook cluster down >/dev/null; rm -rf "$work"' EXIT

source scripts/clients.sh
for answer in solutions/*/python/probe.py; do
    check_types "$answer"
done

# Prints the command that runs the source $1.
command_for() {
    case $1 in
    *.py) echo "target/python/bin/python $1" ;;
    *.go) scripts/build-go.sh "$1" "${1%.go}" && echo "${1%.go}" ;;
    esac
}

check_go_format solutions/*/go examples/*/main.go

target/debug/workbook cluster up >/dev/null
failed=0
# Checks the source $2 in the drill of the exercise $1, and compares its first finding with $3.
expect() {
    local probe json got
    probe=$(command_for "$2")
    for seed in 1 $(seq 2 "${SEEDS:-1}"); do
        json=$(target/debug/workbook check "$1" --json --seed "$seed" --probe "$probe" 2>"$work/stderr") ||
            [ -n "$json" ] || { cat "$work/stderr" >&2 && exit 2; }
        got=$(python3 -c 'import json, sys
it = json.load(sys.stdin)
print(it["findings"][0]["code"] if it["findings"] else it["verdict"])' <<<"$json")
        if [ "$got" = "$3" ]; then
            printf 'ok    %-28s %-14s %s\n' "$1" "${2##*/}" "$got"
        else
            echo "WRONG $1 ${2##*/} should get $3: $json"
            failed=1
        fi
    done
}
for answer in solutions/*/python/probe.py solutions/*/go/main.go; do
    exercise=$(cut -d/ -f2 <<<"$answer")
    ending=${answer##*.}
    cp "$answer" "$work/guarded.$ending"
    grep -v 'the guard$' "$answer" >"$work/unguarded.$ending"
    expect "$exercise" "$work/guarded.$ending" pass
    expect "$exercise" "$work/unguarded.$ending" \
        "$(sed -n 's/^starter-earns = "\(.*\)"/\1/p' "exercises/$exercise/exercise.toml")"
done

for example in examples/*/main.go; do
    target/debug/workbook dev lessons "$(cut -d/ -f2 <<<"$example")" || failed=1
done
exit $failed
