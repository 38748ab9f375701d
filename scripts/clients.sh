# shellcheck shell=bash
# For scripts that run programs in Python and in Go. Source it from the root.
#
# Python's packages go into target/python.

if [ ! -x target/python/bin/kopf ]; then
    python3 -m venv target/python
    target/python/bin/pip install --quiet --disable-pip-version-check \
        'kubernetes~=34.1' 'kopf~=1.45.2' 'mypy~=1.15'
fi

check_types() {
    # The Kubernetes client has no types of its own.
    target/python/bin/mypy --strict --ignore-missing-imports --cache-dir target/mypy "$1"
}

check_go_format() { gofmt -d "$@" | diff /dev/null -; }
