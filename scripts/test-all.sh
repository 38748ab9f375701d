#!/usr/bin/env bash
# Runs every test suite, and goes on after a failure so that one run shows them all. A step that has
# passed on the same files is not run again, so the same command resumes after a stop.
# Usage: test-all.sh [STEP]...   where a step is the arguments of one call of make.
set -euo pipefail
cd "$(dirname "$0")/.."

steps=(lint test test-slow test-pages test-fetch test-clients test-chainsaw test-targets replay-upstream)
# The long suites are split, so that a stop loses little.
for shard in 1 2 3 4 5 6; do
    steps+=("test-variants SHARD=$shard/6" "test-full-plane SHARD=$shard/6")
done
steps+=(test-cheats test-mutants test-hunt test-class test-term "test-install WAY=git" "test-install WAY=archive"
    test-archive test-gradescope test-kind test-kind-vm)
[ $# = 0 ] || steps=("$@")

# A hash of the working tree, with its uncommitted changes. It uses an index of its own.
tree_hash() (
    mkdir -p target/test-all
    export GIT_INDEX_FILE=$PWD/target/test-all/index
    git add --all
    git write-tree
)
passed=target/test-all/passed-$(tree_hash)
touch "$passed"

failed=()
for step in "${steps[@]}"; do
    if grep -qxF "$step" "$passed"; then
        echo "== make $step: passed earlier on these files"
        continue
    fi
    echo "== make $step"
    read -ra arguments <<<"$step"
    if ! make "${arguments[@]}"; then
        failed+=("$step")
    elif [ "$passed" = "target/test-all/passed-$(tree_hash)" ]; then
        echo "$step" >>"$passed"
    else
        echo "Files changed during that step. Run this again to test them." >&2
        exit 2
    fi
done

if [ ${#failed[@]} != 0 ]; then
    printf 'FAILED: make %s\n' "${failed[@]}" >&2
    exit 1
fi
echo "Every step passed."
