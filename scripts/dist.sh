#!/bin/sh
# Packs a built `workbook` and the rendered book. Run it from the course's root.
# Usage: dist.sh BINARY FOLDER
set -eu

version=$("$1" --version)
name=cache-and-effect-${version##* }-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$stage/$name" "$2"
cp "$1" "$stage/$name/workbook"
cp -RL book LICENSE "$stage/$name"
cat > "$stage/$name/README.txt" <<'END'
Cache and Effect: a lab workbook on Kubernetes caches and controllers, in Rust.

To read it, open book/index.html.

For the exercises you need Rust, a C compiler and make. Put `workbook` on your PATH, and then:

    workbook init course
    cd course
    workbook doctor
    workbook watch
END
tar -C "$stage" -czf "$2/$name.tar.gz" "$name"
echo "The archive is $2/$name.tar.gz"
