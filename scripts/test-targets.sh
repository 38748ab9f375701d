#!/usr/bin/env bash
# Type-checks the checker, the fetcher and the exercises for macOS and for Linux on Arm. Nothing is
# linked or run.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/cross-compiler.sh
export CARGO_TARGET_DIR=$PWD/target/targets

for target in aarch64-apple-darwin aarch64-unknown-linux-gnu; do
    rustup --quiet target add $target
    cargo-zigbuild check --quiet --locked --target $target --workspace --exclude cmdrun
    cargo-zigbuild check --quiet --locked --target $target --manifest-path crates/fetch/Cargo.toml
    echo "ok    $target"
done
