#!/usr/bin/env bash
# Unpacks packages of Debian 13 into the folder $1, without installing them, and prints the folder
# that stands for their root.
#
# The mirror is the one in this machine's own apt settings.
set -euo pipefail

mkdir -p "$1"
folder=$(cd "$1" && pwd)
shift
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

if [ ! -d "$folder/unpacked" ]; then
    # shellcheck disable=SC2016 # apt fills these in.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p) || true
    if [ -z "$mirror" ]; then
        echo "Fetching $* needs Debian, after 'apt-get update'." >&2
        exit 2
    fi
    cd "$folder"
    mkdir -p lists/partial
    echo "deb [signed-by=$keyring] $mirror trixie main" >sources.list
    apt=(apt-get -q -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$folder/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$folder"
        -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" -q update >&2
    "${apt[@]}" -q download "$@" >&2
    for package in *.deb; do dpkg-deb --extract "$package" unpacking; done
    rm ./*.deb
    mv unpacking unpacked
fi
echo "$folder/unpacked"
