#!/usr/bin/env bash
# Builds a release archive for each platform that is named, into target/dist, with a checksum beside
# it. An archive holds `workbook` and the book, which must be built already.
# Usage: dist.sh [linux-x86_64|linux-aarch64|darwin-arm64|darwin-x86_64]...
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=$PWD/target
version=$(cargo pkgid --package workbook | sed 's/.*[#@]//')

# Linking for macOS needs Apple's SDK, so only a Mac can do it.
if [ $# = 0 ]; then
    case $(uname -s) in
    Darwin) set -- "darwin-$(uname -m)" ;;
    *) set -- linux-x86_64 linux-aarch64 ;;
    esac
fi

for platform; do
    case $platform in
    linux-x86_64 | linux-aarch64)
        source scripts/cross-compiler.sh
        target=${platform#linux-}-unknown-linux-gnu
        build=(cargo-zigbuild zigbuild --target "$target.2.17")
        ;;
    darwin-arm64 | darwin-x86_64)
        processor=${platform#darwin-}
        target=${processor/arm64/aarch64}-apple-darwin
        build=(cargo build --target "$target")
        ;;
    *) echo "There is no platform $platform. Choose linux-x86_64, linux-aarch64, darwin-arm64 or darwin-x86_64." >&2 && exit 2 ;;
    esac
    rustup --quiet target add "$target"
    "${build[@]}" --release --locked --manifest-path crates/fetch/Cargo.toml
    WORKBOOK_FETCHER=$PWD/target/$target/release/fetch \
        "${build[@]}" --release --locked --package workbook --features host/built-in-fetcher
    scripts/pack.sh "target/$target/release/workbook" target/dist "cache-and-effect-$version-$platform"
done
