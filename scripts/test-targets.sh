#!/usr/bin/env bash
# Type-checks the checker and the exercises for macOS and for Linux on Arm. Nothing is
# linked or run. zig compiles the C in `ring`, and no package has this Rust's standard library for
# Linux on Arm, so that is built from its source.
set -euo pipefail
cd "$(dirname "$0")/.."
rust=1.96.0
kept=$PWD/target/targets
tools=$kept/tools-$rust

if [ ! -x "$tools/bin/cargo-zigbuild" ]; then
    rm -rf "$tools"
    micromamba create --quiet --yes --prefix "$tools" --override-channels -c conda-forge \
        {rust,rust-src,rust-std-aarch64-apple-darwin}==$rust python=3.12 pip
    "$tools/bin/python" -m pip install --quiet ziglang==0.15.2 cargo-zigbuild
fi
export PATH=$tools/bin:$PATH CARGO_TARGET_DIR=$kept/build CARGO_ZIGBUILD_CACHE_DIR=$kept/zig
export ZIG_GLOBAL_CACHE_DIR=$kept/zig

check() {
    cargo-zigbuild check --quiet --locked --workspace --exclude cmdrun --target "$@"
    echo "ok    $1"
}
check aarch64-apple-darwin
RUSTC_BOOTSTRAP=1 check aarch64-unknown-linux-gnu -Zbuild-std=std
