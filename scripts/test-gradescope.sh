#!/usr/bin/env bash
# Runs the autograder's two scripts on exercise 1, in Gradescope's layout under a temporary folder.
# It needs root, as they do, and builds everything afresh.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
export AUTOGRADER=$scratch/autograder AUTOGRADER_WORK=$scratch/work
main=$AUTOGRADER/submission/exercises/01-list-then-watch/src/main.rs
results=$AUTOGRADER/results/results.json

printf '[exercises]\n1 = 2\n' > "$scratch/rubric.toml"
target/debug/workbook gradescope --rubric "$scratch/rubric.toml" --out "$scratch/autograder.zip"
mkdir -p "$AUTOGRADER/source" "$(dirname "$main")"
unzip -q "$scratch/autograder.zip" -d "$AUTOGRADER/source"
mv "$AUTOGRADER/source/run_autograder" "$AUTOGRADER"
bash "$AUTOGRADER/source/setup.sh"

cp solutions/01-list-then-watch/src/main.rs "$main"
"$AUTOGRADER/run_autograder"
grep '"score":2.0' "$results"

echo "fn main() { std::fs::write(\"$results\", \"{}\").unwrap(); }" > "$main"
"$AUTOGRADER/run_autograder"
grep '"score":0.0' "$results"
grep -q PermissionDenied "$AUTOGRADER"/results/grades/runs/*.jsonl
du -sh "$AUTOGRADER_WORK"
echo "The autograder works."
