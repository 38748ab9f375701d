# shellcheck shell=bash
# For scripts that run programs in Python and in Go. Source it from the root, with $work set.
#
# Python's packages go into target/python. Go and client-go are Debian's, and go into target/debian-go.

if [ ! -x target/python/bin/kopf ]; then
    python3 -m venv target/python
    target/python/bin/pip install --quiet --disable-pip-version-check \
        'kubernetes~=34.1' 'kopf~=1.45.2' 'mypy~=1.15'
fi

check_types() {
    # The Kubernetes client has no types of its own.
    target/python/bin/mypy --strict --ignore-missing-imports --cache-dir target/mypy "$1"
}

# Fails where there are no such packages.
find_go() {
    grep -qsx ID=debian /etc/os-release || {
        echo "Leaving out client-go, whose packages come from Debian."
        return 1
    }
    local debian
    debian=$(scripts/debian-packages.sh target/debian-go golang-go golang-k8s-client-go-dev) || exit 2
    export GOROOT=$debian/usr/lib/go GOPATH=$debian/usr/share/gocode GOCACHE=$PWD/target/debian-go/cache
    export GO111MODULE=off GOENV=off GOTOOLCHAIN=local CGO_ENABLED=0
    PATH=$GOROOT/bin:$PATH
}

# Go would keep its usage counters in the user's own folder.
go() { XDG_CONFIG_HOME=${work:?} command go "$@"; }
