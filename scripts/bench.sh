#!/usr/bin/env bash
# Measures what a check costs beyond its build and its drill, and the memory that it takes. It edits
# an exercise, so it works in a course of its own. Linux only. Run it on an idle machine.
set -euo pipefail
cd "$(dirname "$0")/.."
course=$PWD/target/bench
unset CARGO_TARGET_DIR MAKEFLAGS MAKELEVEL WORKBOOK_STATE

rm -rf "$course"
target/debug/workbook init "$course" >/dev/null
mkdir "$course/target"
cp -a target/debug "$course/target"
cd "$course"
trap 'target/debug/workbook cluster down >/dev/null; rm -rf "$course"' EXIT
cargo build --quiet --package workbook
touch target/debug/workbook

# The most that the checker and all its descendants had resident at once, in MB.
peak_memory() {
    target/debug/workbook check "$1" --solution >/dev/null 2>&1 # So that no compiler is counted.
    target/debug/workbook check "$1" --solution >/dev/null 2>&1 &
    local checker=$!
    while kill -0 $checker 2>/dev/null; do
        ps -eo pid=,ppid=,rss= | awk -v top=$checker '
            { parent[$1] = $2; size[$1] = $3 }
            END {
                for (id in size) for (up = id; up in parent; up = parent[up]) if (up == top) sum += size[id]
                print int(sum / 1024)
            }'
        sleep 0.1
    done > sizes
    wait $checker
    sort -n sizes | tail -1
}
for exercise in 9 21 27; do
    megabytes=$(peak_memory $exercise)
    echo "memory of check $exercise: $megabytes MB"
done

main=exercises/09-empty-is-not-absent/src/main.rs
edit() { sed "s/\"LAB_PRUNE_EVERY_MS\", [0-9_]*/\"LAB_PRUNE_EVERY_MS\", 1$RANDOM/" solutions/09-*/src/main.rs > $main; }
make cluster-up >/dev/null
edit
cargo build --quiet --package exercise-09
for _ in 1 2 3 4 5; do
    edit
    start=$EPOCHREALTIME
    cargo build --quiet --package exercise-09
    built=$EPOCHREALTIME
    edit
    begun=$EPOCHREALTIME
    drill=$(make -s check-exercise 9 JSON=1 2>/dev/null | sed 's/.*"seconds":\([0-9.]*\).*/\1/')
    echo "$start $built $begun $EPOCHREALTIME $drill"
done | awk '{
    printf "%.2f = a check of %.2f s, over a build of %.2f s and a drill of %.2f s\n",
        ($4 - $3) / ($2 - $1 + $5), $4 - $3, $2 - $1, $5
}' | sort -n | sed -n '3s/^/warm check, median of five: /p'
