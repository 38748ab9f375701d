#!/bin/sh
# Prints one piece of the transcript of "Ship it", for the book. A command that was recorded with
# plain kubectl is shown with ./lab before it, so that it is safe to copy. Output is left as it is.
# Usage: transcript.sh PIECE
set -eu
awk -v piece="$1" '
    $0 == "ANCHOR_END: " piece { found = 1; exit }
    inside && /^\$ / { gsub(/(\.\/lab )?kubectl /, "./lab kubectl ") }
    inside { print }
    $0 == "ANCHOR: " piece { inside = 1 }
    END { exit !found }
' "$(dirname "$0")/../../src/recorded/ship-it.txt"
