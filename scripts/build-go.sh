#!/usr/bin/env bash
# Builds the Go program whose source is the folder or the file $1, as the file $2. The versions of
# its dependencies are in the go.mod at the root of the course.
set -euo pipefail
source=${1:?which folder or file?}
[ ! -d "$source" ] || source=$source/main.go
[[ $source = /* ]] || source=$PWD/$source
program=${2:?which file to make?}
[[ $program = /* ]] || program=$PWD/$program
cd "$(dirname "$0")/.."

command -v go >/dev/null || { echo "Go is needed: https://go.dev/doc/install" >&2 && exit 2; }
CGO_ENABLED=0 go build -o "$program" "$source"
