#!/bin/sh
# Packs a built `workbook` and the rendered book into FOLDER/NAME.tar.gz, and writes its checksum
# beside it. Run it from the course's root.
# Usage: pack.sh BINARY FOLDER NAME
set -eu
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$stage/$3" "$2"
cp "$1" "$stage/$3/workbook"
cp -RL book LICENSE "$stage/$3"
cat > "$stage/$3/README.txt" <<'END'
Cache and Effect: a lab workbook on Kubernetes caches and controllers, in Rust.

To read it, open book/index.html.

Put `workbook` on your PATH. To hunt for bugs in a controller of your own, it needs nothing else:

    workbook hunt SCENARIO --probe ./bin/manager

For the exercises you need Rust, a C compiler and make:

    workbook init course
    cd course
    workbook doctor
    workbook watch
END
tar -C "$stage" -czf "$2/$3.tar.gz" "$3"
(cd "$2" && shasum --algorithm 256 "$3.tar.gz" >"$3.tar.gz.sha256")
echo "The archive is $2/$3.tar.gz"
