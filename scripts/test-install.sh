#!/usr/bin/env bash
# Installs the last commit with cargo, and the archive that `make dist` left, each into an empty
# home with no micromamba, and solves exercise 1 there. It builds everything afresh, and downloads
# the crates and the tools, so it takes a quarter of an hour.
# Usage: test-install.sh [git|archive]...
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The toolchain, and all of the system's programs but micromamba.
mkdir "$scratch/bin"
for program in "$(rustc --print sysroot)"/bin/* /usr/bin/* /bin/*; do
    name=${program##*/}
    [ "$name" = micromamba ] || [ -L "$scratch/bin/$name" ] || ln -s "$program" "$scratch/bin/$name"
done
unset CARGO_HOME CARGO_TARGET_DIR MAKEFLAGS MAKELEVEL WORKBOOK_CACHE WORKBOOK_STATE XDG_CACHE_HOME

install_from_git() {
    cargo install --quiet --locked --git "file://$root" workbook
    rm -rf "$HOME/.cargo/git"
}

install_from_archive() {
    tar xzf "$root"/target/dist/cache-and-effect-*-"$(uname -m)".tar.gz
    test -s cache-and-effect-*/book/01-list-then-watch.html
    mkdir -p "$HOME/.cargo/bin"
    mv cache-and-effect-*/workbook "$HOME/.cargo/bin"
}

try() (
    export HOME=$scratch/$1
    export PATH=$HOME/.cargo/bin:$scratch/bin
    mkdir "$HOME"
    cd
    "install_from_$1"
    workbook init course
    cd course
    workbook check 1 --solution
    { workbook check 1 || true; } | grep missed-delete
    cp solutions/01-list-then-watch/src/main.rs exercises/01-list-then-watch/src
    make check-exercise 1
    all=(exercises/*/exercise.toml)
    workbook progress | grep -w "1 of ${#all[@]} passed"
    echo "Installing from $1 works."
)

[ $# != 0 ] || set -- git archive
for way; do try "$way"; done
