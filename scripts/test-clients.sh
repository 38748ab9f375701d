#!/usr/bin/env bash
# Runs the answers that use the official Python client and client-go. Each must pass, and without its
# line that ends in "the guard" it must earn what the Rust starter earns.
#
# Python's client goes into target/python. Go and client-go are Debian's, and go into target/debian-go.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
export WORKBOOK_STATE=$PWD/target/clients-state
trap 'target/debug/workbook cluster down >/dev/null; rm -rf "$work"' EXIT

if [ ! -x target/python/bin/mypy ]; then
    python3 -m venv target/python
    target/python/bin/pip install --quiet --disable-pip-version-check 'kubernetes~=34.1' 'mypy~=1.15'
fi
for answer in solutions/*/python/probe.py; do
    # The client has no types of its own.
    target/python/bin/mypy --strict --ignore-missing-imports --cache-dir target/mypy "$answer"
done

# Prints the command that runs the source $1.
command_for() {
    case $1 in
    *.py) echo "target/python/bin/python $1" ;;
    *.go) go build -o "${1%.go}" "$1" && echo "${1%.go}" ;;
    esac
}

answers=(solutions/*/python/probe.py)
if grep -qsx ID=debian /etc/os-release; then
    debian=$(scripts/debian-packages.sh target/debian-go golang-go golang-k8s-client-go-dev)
    export GOROOT=$debian/usr/lib/go GOPATH=$debian/usr/share/gocode GOCACHE=$PWD/target/debian-go/cache
    export GO111MODULE=off GOENV=off GOTOOLCHAIN=local CGO_ENABLED=0
    PATH=$GOROOT/bin:$PATH
    # Go would keep its usage counters in the user's own folder.
    go() { XDG_CONFIG_HOME=$work command go "$@"; }
    answers+=(solutions/*/go/main.go)
    diff /dev/null <(gofmt -d solutions/*/go)
else
    echo "Leaving out client-go, whose packages come from Debian."
fi

target/debug/workbook cluster up >/dev/null
failed=0
# Checks the source $2 in the drill of the exercise $1, and compares its first finding with $3.
expect() {
    local probe json got
    probe=$(command_for "$2")
    for seed in 1 $(seq 2 "${SEEDS:-1}"); do
        json=$(target/debug/workbook check "$1" --json --seed "$seed" --probe "$probe" 2>"$work/said") ||
            [ -n "$json" ] || { cat "$work/said" >&2 && exit 2; }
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
for answer in "${answers[@]}"; do
    exercise=$(cut -d/ -f2 <<<"$answer")
    ending=${answer##*.}
    cp "$answer" "$work/guarded.$ending"
    grep -v 'the guard$' "$answer" >"$work/unguarded.$ending"
    expect "$exercise" "$work/guarded.$ending" pass
    expect "$exercise" "$work/unguarded.$ending" \
        "$(sed -n 's/^starter-earns = "\(.*\)"/\1/p' "exercises/$exercise/exercise.toml")"
done
exit $failed
