#!/usr/bin/env bash
# Gradescope runs this as root for each submission. It has no user namespaces, so in place of the
# sandbox the student's code runs as `nobody`, who can neither read the rubric nor write the results.
set -euo pipefail
root=${AUTOGRADER:-/autograder}
work=${AUTOGRADER_WORK:-/opt/cache-and-effect}

export PATH=$work/rust/bin:$PATH CARGO_HOME=$work/cargo CARGO_TARGET_DIR=$work/target
export WORKBOOK_CACHE=$work/cache CARGO_NET_OFFLINE=true
umask 022
mkdir -p "$root/results"
chmod 700 "$root/source" "$root/results"
results=$root/results/results.json
echo '{"score": 0, "output": "The autograder did not start. This is NO GRADE: tell your instructor."}' > "$results"

# Past its time limit Gradescope gives zero, so the grader stops sooner, and keeps the points
# so far. Status 3 says that it did, or that a run was inconclusive, which the results say as well.
cd "$root/source/course"
"$CARGO_TARGET_DIR/debug/workbook" grade "$root/submission" --rubric ../rubric.toml \
    --out "$root/results/grades" --gradescope "$results" --no-sandbox --as-user nobody --jobs 2 \
    --minutes "$(cat ../minutes)" ||
    [ $? = 3 ]
