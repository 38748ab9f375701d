#!/bin/sh
# Brings the course in the current folder up to the one in DIR, or with no DIR, up to the branch that this
# clone follows. The later course's own checker does the work, so this serves a course of any age.
# Usage: update.sh [DIR]
set -eu

# A function is read whole before it runs, and the update replaces this file.
update() {
    [ -d exercises ] || { echo "Run this in the course's folder." >&2; exit 2; }
    export CARGO_TARGET_DIR="$PWD/target"
    later=$CARGO_TARGET_DIR/later-course
    rm -rf "$later"
    mkdir -p "$later"
    trap 'rm -rf "$later" "$later.tar"' EXIT

    if [ $# != 0 ]; then
        [ -f "$1/course.toml" ] || { echo "$1 is not the folder of a later course." >&2; exit 2; }
        tar -C "$1" --exclude=./target --exclude=./.git --exclude=./.workbook -cf "$later.tar" .
    elif [ -e .git ] && git rev-parse '@{upstream}' >/dev/null 2>&1; then
        git fetch --quiet
        git archive --output "$later.tar" '@{upstream}'
    else
        echo "This course follows no branch of a repository. Name a later copy, with make update FROM=DIR," >&2
        echo "or install a later workbook, and run: workbook update" >&2
        exit 2
    fi

    # With -m the files get new times, or cargo would take its old build for theirs.
    tar -C "$later" -xmf "$later.tar"

    echo "Building the later checker. That takes a minute or two." >&2
    cargo run --quiet --manifest-path "$later/Cargo.toml" --package workbook -- update --from "$later"

    [ $# = 0 ] || return 0
    if git merge-base --is-ancestor HEAD '@{upstream}' && git diff --cached --quiet; then
        git reset --quiet '@{upstream}'
    elif ! git merge-base --is-ancestor '@{upstream}' HEAD; then
        echo "You have work of your own in git, so nothing was committed. Commit what changed when you like."
    fi
}

update "$@"; exit
