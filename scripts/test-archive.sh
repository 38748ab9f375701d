#!/usr/bin/env bash
# Has the release archive's binary hunt in a minimal Debian, with no compiler, no micromamba and no
# course. It must download its tools, and find the bug in the starter of exercise 9. It needs root,
# mmdebstrap and the network.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

version=$(cargo pkgid --package workbook | sed 's/.*[#@]//')
archive=cache-and-effect-$version-linux-$(uname -m).tar.gz
(cd target/dist && shasum --check "$archive.sha256")
tar -xzf "target/dist/$archive" -C "$scratch" --strip-components 1
cargo build --quiet --package exercise-09
cp -r target/debug/exercise-09 exercises/09-empty-is-not-absent/scenario "$scratch"
mkdir "$scratch/scenario/crds"
cat >"$scratch/scenario/crds/mirrors.yaml" <<'END'
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mirrors.lab.example}
spec:
  group: lab.example
  scope: Namespaced
  names: {kind: Mirror, plural: mirrors}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
END
cp /etc/ssl/certs/ca-certificates.crt "$scratch"

cat >"$scratch/hunt.sh" <<'END'
set -eu
for program in cc cargo make micromamba; do
    if command -v $program; then exit 1; fi
done
cd /opt
status=0
./workbook hunt scenario --probe ./exercise-09 --kinds late-list --out results || status=$?
[ $status = 1 ] && grep -q '<failure' results/junit.xml
END
# Of the environment, only the proxy's variables reach the hunt.
# shellcheck disable=SC2016
mmdebstrap --quiet --variant=essential --customize-hook="sync-in $scratch /opt" \
    --customize-hook='chroot "$1" env -i HOME=/root PATH=/usr/bin SSL_CERT_FILE=/opt/ca-certificates.crt \
        ${HTTPS_PROXY:+"HTTPS_PROXY=$HTTPS_PROXY"} ${NO_PROXY:+"NO_PROXY=$NO_PROXY"} sh /opt/hunt.sh >&2' \
    trixie /dev/null
echo "The archive's binary found the bug."
