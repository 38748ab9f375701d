#!/usr/bin/env bash
# Gradescope runs this once, as root, to make the autograder's image. All that is slow or needs the
# network happens here.
set -euo pipefail
root=${AUTOGRADER:-/autograder}
work=${AUTOGRADER_WORK:-/opt/cache-and-effect}

if ! command -v cc >/dev/null; then
    apt-get update
    apt-get install --yes build-essential ca-certificates curl
fi
if ! command -v rustc >/dev/null; then
    curl --proto '=https' --silent --show-error --fail https://sh.rustup.rs |
        sh -s -- -y --no-modify-path --profile minimal --default-toolchain 1.95
    PATH=$HOME/.cargo/bin:$PATH
fi

# Students' code is compiled by another user, who cannot enter root's home.
mkdir -p "$work"
cp -R "$(rustc --print sysroot)" "$work/rust"
export PATH=$work/rust/bin:$PATH CARGO_HOME=$work/cargo CARGO_TARGET_DIR=$work/target
export WORKBOOK_CACHE=$work/cache
cd "$root/source/course"
cargo build --locked --package workbook
"$CARGO_TARGET_DIR/debug/workbook" fetch
rm -rf "$CARGO_TARGET_DIR/fetch" "$CARGO_TARGET_DIR/debug/incremental"
chmod -R go+rX "$work"
