#!/usr/bin/env bash
# Unpacks Debian 13's etcd into the folder $1, without installing it, and prints the program's path.
#
# kind's API server has its watch cache on, and then streaming lists need a newer etcd than
# conda-forge has. The mirror is the one in this machine's own apt settings.
set -euo pipefail

mkdir -p "$1"
folder=$(cd "$1" && pwd)
etcd=$folder/unpacked/usr/bin/etcd
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

if [ ! -x "$etcd" ]; then
    # shellcheck disable=SC2016 # apt fills these in.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p) || true
    if [ -z "$mirror" ]; then
        echo "This needs Debian, after 'apt-get update'. Elsewhere, set ETCD to an etcd of 3.5.13 or later." >&2
        exit 2
    fi
    mkdir -p "$folder/lists/partial"
    echo "deb [signed-by=$keyring] $mirror trixie main" >"$folder/sources.list"
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o "APT::Sandbox::User=$(id -un)")
    (cd "$folder" && "${apt[@]}" update && "${apt[@]}" download etcd-server) >&2
    dpkg-deb --extract "$folder"/etcd-server_*.deb "$folder/unpacking"
    mv "$folder/unpacking" "$folder/unpacked"
fi
echo "$etcd"
