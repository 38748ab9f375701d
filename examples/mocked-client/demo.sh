#!/usr/bin/env bash
# Makes the transcript that chapter 44 shows.

# shellcheck source=examples/demo-lib.sh
source "$(dirname "$0")/../demo-lib.sh"

piece both
run './lab cargo run -p example-mocked-client' 'With the API server, the test fails.'
end_piece both
grep -qF 'With the mock, the test passes.' "$work/output" || fail "the mock should hide the bug"
