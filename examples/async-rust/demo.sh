#!/usr/bin/env bash
# Does what src/lesson-async-rust.md asks of the reader.

# shellcheck source=examples/demo-lib.sh
source "$(dirname "$0")/../demo-lib.sh"

"$PROGRAM" >"$log" || fail "the program failed"

in_order "$log" 'about to await' 'asking for pods' 'got pods'
in_order "$log" 'asking for secrets' 'got nodes' 'joined nodes and secrets'
in_order "$log" 'hare won' 'gave up on snail'
if grep -qE 'got (tortoise|snail)' "$log"; then fail "a dropped future went on"; fi
in_order "$log" 'event 1' 'event 2' 'event 3' 'the stream ended'
in_order "$log" 'queued 2' 'handled 1' 'handled 2' 'handled 3' 'the worker ended'

# Each numbered heading begins a piece.
awk '$3 ~ /^[0-9]\.$/ { if (step) print "ANCHOR_END: step" step; print "ANCHOR: step" ++step }
    { print }
    END { print "ANCHOR_END: step" step }' "$log"
